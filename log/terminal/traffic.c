/* A source line's bank conflicts or spare sectors, in words. */
#include "log/common/text.h"
#include "log/terminal/terminal.h"

#include <inttypes.h>

void put_traffic_cost(FILE *out, const struct traffic *traffic)
{
    const double requests = traffic->requests ? (double)traffic->requests : 1;
    const uint64_t tenths = (uint64_t)(10 * (double)traffic->transactions / requests + 0.5),
                   ideal_tenths = (uint64_t)(10 * (double)traffic->ideal_transactions / requests + 0.5);
    fprintf(out, "%s %s: %" PRIu64 ".%" PRIu64 " %s for each of %s", traffic->worst.is_shared ? "shared" : "global",
            traffic->is_store ? "store" : "load", tenths / 10, tenths % 10,
            traffic->worst.is_shared ? "wavefronts" : "sectors",
            counted(traffic->requests, "request", "requests").text);
    if (traffic_has_excess(traffic))
        fprintf(out, ", where %" PRIu64 ".%" PRIu64 " would do", ideal_tenths / 10, ideal_tenths % 10);
}

const char *traffic_advice(const struct traffic *traffic)
{
    if (!traffic_has_excess(traffic))
        return NULL;
    return traffic->worst.is_shared ? traffic->remedy : "let neighbouring lanes touch neighbouring, aligned bytes";
}

void terminal_traffic(const struct terminal *terminal, const struct traffic_record *record)
{
    FILE *out = terminal->out;
    const struct traffic *traffic = &record->traffic;
    terminal_put(terminal, STYLE_STRONG, "traffic");
    put_within(out, " in `", kernel_short_name(record->kernel ? record->kernel : "?").text, "`: ");
    put_traffic_cost(out, traffic);
    put_within(out, "\n  --> ", traffic->file ? traffic->file : "PTX", "");
    fprintf(out, ":%u\n", traffic->line);
    if (record->code) {
        fputs("   | ", out);
        put_code(out, record->code + strspn(record->code, " \t"), 0);
        fputc('\n', out);
    }
    if (traffic_advice(traffic))
        put_within(out, "   = help: ", traffic_advice(traffic), "\n");
}
