/* The report as text: findings, kernels, what was not checked, and how unfinished processes ended. */
#include "log/common/text.h"
#include "log/render/render.h"
#include "log/render/wording.h"

#include <inttypes.h>

enum { LAST_LAUNCHES_SHOWN = 16, TRAFFIC_LINES_SHOWN = 10 };

static void put_heading(const struct terminal *terminal, const char *title)
{
    terminal_put(terminal, STYLE_MARGIN, title);
    fputs("\n\n", terminal->out);
}

static void put_shared(FILE *out, const struct launch_record *launch)
{
    if (!launch->static_shared_bytes && !launch->dynamic_shared_bytes)
        return;
    fprintf(out, "    shared:    %u bytes static, %u dynamic\n", launch->static_shared_bytes,
            launch->dynamic_shared_bytes);
    for (size_t i = 0; i < launch->variable_count; i++) {
        const struct logged_variable *variable = &launch->variables[i];
        put_within(out, "               `", variable->name, "");
        fprintf(out, "` at %u: %u bytes, aligned to %u\n", variable->offset, variable->size_bytes, variable->align);
    }
}

static void put_time(FILE *out, const struct shape *shape)
{
    if (!shape->timed_count)
        return;
    fprintf(out, "    GPU time:  %s", duration(shape->total_ns / shape->timed_count).text);
    if (shape->timed_count > 1)
        fprintf(out, " (mean of %" PRIu64 ")", shape->timed_count);
    fputc('\n', out);
}

static void put_shape(const struct terminal *terminal, const struct shape *shape)
{
    FILE *out = terminal->out;
    const struct launch_record *launch = &shape->launch;
    enum style style = launch->verdict == VERDICT_CLEAN    ? STYLE_GOOD
                       : launch->verdict == VERDICT_HAZARD ? STYLE_ERROR
                                                           : STYLE_WARNING;
    fputs("  ", out);
    put_geometry(out, launch, ", ");
    fputs(": ", out);
    terminal_put(terminal, style, outcome_word(outcome_of(launch)));
    fputs(launch->rejected ? ", refused\n" : "\n", out);
    if (launch->blocks_rehearsed) {
        fputs("    covered: ", out);
        put_coverage(out, launch);
        fprintf(out, "%s in %.3g ms\n", launch->recalled ? " earlier, and recalled" : "", launch->rehearsal_ms);
    }
    fputs("    occupancy: ", out);
    put_occupancy(out, launch, ", ");
    fputc('\n', out);
    put_shared(out, launch);
    put_time(out, shape);
}

static void put_kernel(const struct terminal *terminal, const struct kernel_history *kernel)
{
    terminal_put(terminal, STYLE_STRONG, kernel->name);
    fputc('\n', terminal->out);
    for (size_t i = 0; i < kernel->shapes.count; i++)
        put_shape(terminal, kernel->shapes.at[i]);
    if (kernel->others.record_count) {
        fprintf(terminal->out, "  and %s\n",
                counted(kernel->others.record_count, "more launch shape", "more launch shapes").text);
        put_time(terminal->out, &kernel->others);
    }
    fputc('\n', terminal->out);
}

static void put_traffic(const struct terminal *terminal, const struct history *history)
{
    size_t shown = 0;
    if (!history->traffic.count)
        return;
    put_heading(terminal, "TRAFFIC");
    for (; shown < history->traffic.count && shown < TRAFFIC_LINES_SHOWN &&
           traffic_has_excess(&history->traffic.at[shown]->traffic);
         shown++) {
        terminal_traffic(terminal, history->traffic.at[shown]);
        fputc('\n', terminal->out);
    }
    if (!shown)
        fputs("No line has a bank conflict, or a sector to spare.\n\n", terminal->out);
}

static void put_gaps(const struct terminal *terminal, const struct history *history)
{
    FILE *out = terminal->out;
    if (history->gaps.count || history->notes.count)
        put_heading(terminal, "NOT FULLY CHECKED");
    for (size_t i = 0; i < history->gaps.count; i++) {
        put_within(out, "", history->gaps.at[i]->reason, "\n  ");
        put_names(out, &history->gaps.at[i]->kernels, true);
        fputs("\n\n", out);
    }
    for (size_t i = 0; i < history->notes.count; i++)
        put_within(out, "", history->notes.at[i], "\n\n");
}

static void put_endings(const struct terminal *terminal, const struct history *history)
{
    bool first = true;
    for (size_t i = 0; i < history->processes.count; i++) {
        const struct process *process = history->processes.at[i];
        if (!process_is_notable(process))
            continue;
        if (first)
            put_heading(terminal, "LAST LAUNCHES");
        first = false;
        put_process_fate(terminal->out, process);
        fputc('\n', terminal->out);
        put_last_launches(terminal->out, process, LAST_LAUNCHES_SHOWN);
        fputc('\n', terminal->out);
    }
}

void render_text(const struct terminal *terminal, const struct history *history)
{
    FILE *out = terminal->out;
    if (!history->processes.count) {
        put_omissions(out, history);
        return;
    }
    if (history->causes.count)
        put_heading(terminal, "FINDINGS");
    for (size_t i = 0; i < history->causes.count; i++) {
        put_cause(terminal, history->causes.at[i]);
        fputc('\n', out);
    }
    if (history->kernels.count)
        put_heading(terminal, "KERNELS");
    for (size_t i = 0; i < history->kernels.count; i++)
        put_kernel(terminal, history->kernels.at[i]);
    put_traffic(terminal, history);
    put_gaps(terminal, history);
    put_endings(terminal, history);
    put_heading(terminal, "SUMMARY");
    put_command(out, history->processes.at[0]);
    if (history->processes.at[0]->started)
        put_within(out, ", started ", history->processes.at[0]->started, "");
    fputc('\n', out);
    put_omissions(out, history);
    put_partial_coverage(out, "", &history->totals, "\n");
    put_totals(out, &history->totals);
    const char *warning = why_nothing_was_rehearsed(&history->totals);
    fprintf(out, "\n%s%s", warning ? warning : "", warning ? "\n" : "");
}
