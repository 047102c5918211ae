/* The report as one self-contained page. It has no script, and its policy forbids scripts and loads. */
#include "log/render/html/html.h"

#include "log/common/text.h"
#include "log/render/render.h"
#include "log/render/wording.h"

#include <inttypes.h>

extern const char page_style[];
__asm__(".pushsection .rodata\npage_style: .incbin \"log/render/html/page.css\"\n.byte 0\n.popsection");

void html_prose(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    for (const char *opening, *closing; (opening = strchr(text, '`')) && (closing = strchr(opening + 1, '`'));
         text = closing + 1) {
        PUT_BETWEEN(out, "", "", fprintf, "%.*s", (int)(opening - text), text);
        PUT_BETWEEN(out, "<code>", "</code>", fprintf, "%.*s", (int)(closing - opening - 1), opening + 1);
    }
    put_between(out, "", text, after);
}

static void put_notice(FILE *out, const char *text)
{
    html_prose(out, "<p class=\"notice\">", text, "</p>\n");
}

static size_t notable_processes(const struct history *history)
{
    size_t count = 0;
    for (size_t i = 0; i < history->processes.count; i++)
        count += process_is_notable(history->processes.at[i]);
    return count;
}

/* Never "no errors" alone, unless all was checked and every process finished. */
static void put_verdict(FILE *out, const struct history *history)
{
    const uint64_t *counts = history->totals.counts;
    if (counts[COUNT_ERRORS])
        fprintf(out, "<h1 class=\"error\">%s", counted(counts[COUNT_ERRORS], "error", "errors").text);
    else if (history->findings_filtered)
        fputs("<h1 class=\"warning\">No error passes the filters", out);
    else if (why_nothing_was_rehearsed(&history->totals))
        fputs("<h1 class=\"warning\">No kernel was rehearsed", out);
    else if (notable_processes(history))
        fputs("<h1 class=\"warning\">No error was found, but the run did not end well", out);
    else if (history->gaps.count || history_has_gaps(history) || history->problems.count)
        fputs("<h1 class=\"warning\">No errors in what was checked", out);
    else
        fprintf(out, "<h1 class=\"%s\">No errors", counts[COUNT_WARNINGS] ? "warning" : "clean");
    if (counts[COUNT_WARNINGS])
        fprintf(out, ", %s", counted(counts[COUNT_WARNINGS], "warning", "warnings").text);
    if (history->causes.count < counts[COUNT_ERRORS] + counts[COUNT_WARNINGS] && !history->findings_past_limit)
        fprintf(out, " <small>from %s</small>", counted(history->causes.count, "cause", "causes").text);
    fputs("</h1>\n", out);
}

static void put_outcomes(FILE *out, const struct totals *totals)
{
    fputs("<div class=\"bar outcomes\">", out);
    for (unsigned outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (totals->outcomes[outcome])
            fprintf(out, "<span class=\"%s\" style=\"flex-grow:%" PRIu64 "\"></span>", outcome_word(outcome),
                    totals->outcomes[outcome]);
    fprintf(out, "</div><p class=\"legend\">%s", counted(totals_launches(totals), "launch", "launches").text);
    for (unsigned outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (totals->outcomes[outcome])
            fprintf(out, " <span><i class=\"%s\"></i>%" PRIu64 " %s</span>", outcome_word(outcome),
                    totals->outcomes[outcome], outcome_word(outcome));
    if (totals->counts[COUNT_SUPPRESSED])
        fprintf(out, " <span>%s suppressed</span>",
                counted(totals->counts[COUNT_SUPPRESSED], "finding", "findings").text);
    fputs("</p>\n", out);
}

static void put_header(FILE *out, const struct history *history)
{
    fputs("<header><p class=\"brand\">asynccheck " ASYNCCHECK_VERSION "</p>\n", out);
    put_verdict(out, history);
    if (history->processes.count) {
        const struct process *first = history->processes.at[0];
        PUT_BETWEEN(out, "<p class=\"faint\"><code>", "</code>", put_command, first);
        if (history->processes.count > 1)
            fprintf(out, " and %s", counted(history->processes.count - 1, "more process", "more processes").text);
        if (history->kernels.count && history->kernels.at[0]->others.launch.device)
            put_between(out, " on ", history->kernels.at[0]->others.launch.device, "");
        if (first->started)
            put_between(out, ", started <time>", first->started, "</time>");
        fputs("</p>\n", out);
    }
    put_outcomes(out, &history->totals);
    put_partial_coverage(out, "<p class=\"notice\">Not every block was checked: ", &history->totals, ".</p>\n");
    for (size_t i = 0; i < history->problems.count; i++)
        put_notice(out, history->problems.at[i]);
    if (why_nothing_was_rehearsed(&history->totals))
        put_notice(out, why_nothing_was_rehearsed(&history->totals));
    if (notable_processes(history))
        fprintf(out, "<p class=\"notice\">%s not end well: see the <a href=\"#last-launches\">last launches</a>.</p>\n",
                counted(notable_processes(history), "process did", "processes did").text);
    fputs("<p class=\"faint\">", out);
    put_omissions(out, history);
    fputs("</p></header>\n", out);
}

static void put_index_row(FILE *out, const struct diagnostic *diagnostic, size_t number)
{
    const struct finding *finding = &diagnostic->finding;
    fprintf(out, "<tr><td><a class=\"%s\" href=\"#finding-%zu\">", severity_name(finding->severity), number);
    put_between(out, "", diagnostic->rule, "</a></td>");
    fprintf(out, "<td>%s</td><td>", severity_name(finding->severity));
    put_between(out, "<code>", diagnostic->kernel ? kernel_short_name(diagnostic->kernel).text : "",
                "</code></td><td>");
    const struct host_frame *host = launch_frame(diagnostic);
    if (finding->site_count && finding->sites[0].frame_count) {
        put_markup(out, basename(finding->sites[0].frames[0].file));
        fprintf(out, ":%u", finding->sites[0].frames[0].line);
    } else if (host) {
        put_between(out, "launched in <code>", kernel_short_name(host->function).text, "</code>");
    }
    fputs("</td></tr>\n", out);
}

static void put_findings(FILE *out, const struct history *history)
{
    if (history->causes.count)
        fputs("<h2 id=\"findings\">Findings</h2>\n", out);
    if (history->causes.count > 2) {
        fputs("<div class=\"panel\"><table "
              "class=\"data\"><tr><th>Rule</th><th>Severity</th><th>Kernel</th><th>Place</th></tr>\n",
              out);
        for (size_t i = 0; i < history->causes.count; i++)
            put_index_row(out, &history->causes.at[i]->diagnostic, i + 1);
        fputs("</table></div>\n", out);
    }
    for (size_t i = 0; i < history->causes.count; i++)
        html_cause(out, history->causes.at[i], i + 1);
}

static void put_shared(FILE *out, const struct launch_record *launch)
{
    fprintf(out, "%u B static, %u B dynamic", launch->static_shared_bytes, launch->dynamic_shared_bytes);
    for (size_t i = 0; i < launch->variable_count; i++) {
        const struct logged_variable *variable = &launch->variables[i];
        fprintf(out, "<br><i class=\"colour%zu\"></i>", i % PICTURE_COLOURS);
        put_between(out, "<code>", variable->name, "</code>");
        fprintf(out, " <span class=\"faint\">at %u, %u B</span>", variable->offset,
                variable->size_bytes ? variable->size_bytes : launch->dynamic_shared_bytes);
    }
}

static void put_shape(FILE *out, const struct shape *shape)
{
    const struct launch_record *launch = &shape->launch;
    const char *verdict = outcome_word(outcome_of(launch));
    fprintf(out, "<tr><td><span class=\"tag %s\">%s</span>%s</td><td>", verdict, verdict,
            launch->rejected ? "<br>refused" : "");
    put_geometry(out, launch, "\n");
    fputs("</td><td>", out);
    put_coverage(out, launch);
    PUT_BETWEEN(out, "</td><td>", "</td><td>", put_occupancy, launch, "\n");
    put_shared(out, launch);
    fprintf(out, "</td><td>%s</td></tr>\n",
            shape->timed_count ? duration(shape->total_ns / shape->timed_count).text : "&ndash;");
}

static void put_kernels(FILE *out, const struct history *history)
{
    if (!history->kernels.count)
        return;
    fputs("<h2 id=\"kernels\">Kernels</h2><div class=\"panel\"><table class=\"data "
          "kernels\"><tr><th>Verdict</th><th>Launch</th>"
          "<th>Covered</th><th>Occupancy</th><th>Shared memory</th><th>GPU time</th></tr>\n",
          out);
    for (size_t i = 0; i < history->kernels.count; i++) {
        const struct kernel_history *kernel = history->kernels.at[i];
        put_between(out, "<tr class=\"name\"><td colspan=\"6\"><code>", kernel->name, "</code></td></tr>\n");
        for (size_t shape = 0; shape < kernel->shapes.count; shape++)
            put_shape(out, kernel->shapes.at[shape]);
        if (kernel->others.record_count)
            fprintf(out, "<tr><td></td><td colspan=\"5\" class=\"faint\">and %s</td></tr>\n",
                    counted(kernel->others.record_count, "more launch shape", "more launch shapes").text);
    }
    fputs("</table></div>\n", out);
}

static void put_gaps(FILE *out, const struct history *history)
{
    if (history->gaps.count || history->notes.count)
        fputs("<h2 id=\"not-checked\">Not fully checked</h2>\n", out);
    for (size_t i = 0; i < history->gaps.count; i++) {
        const struct history_gap *gap = history->gaps.at[i];
        html_prose(out, "<div class=\"panel\"><p>", gap->reason, "</p><p class=\"faint\">");
        for (size_t name = 0; name < name_list_held(&gap->kernels); name++)
            put_between(out, name ? ", <code>" : "<code>", kernel_short_name(gap->kernels.at[name]).text, "</code>");
        if (gap->kernels.count > HISTORY_MOST_NAMES)
            fprintf(out, " and %" PRIu64 " more", gap->kernels.count - HISTORY_MOST_NAMES);
        fputs("</p></div>\n", out);
    }
    for (size_t i = 0; i < history->notes.count; i++)
        put_notice(out, history->notes.at[i]);
}

static void put_endings(FILE *out, const struct history *history)
{
    if (notable_processes(history))
        fputs("<h2 id=\"last-launches\">Last launches</h2>\n", out);
    for (size_t i = 0; i < history->processes.count; i++) {
        const struct process *process = history->processes.at[i];
        if (!process_is_notable(process))
            continue;
        PUT_BETWEEN(out, "<div class=\"panel\"><p>", "</p><pre>", put_process_fate, process);
        PUT_BETWEEN(out, "", "</pre></div>\n", put_last_launches, process, FLIGHT_SLOTS);
    }
}

void render_html(FILE *out, const struct history *history)
{
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<title>asynccheck report</title>\n<style>\n%s</style></head><body>\n",
            page_style);
    put_header(out, history);
    fputs("<main>\n", out);
    put_findings(out, history);
    put_kernels(out, history);
    html_traffic(out, history);
    put_gaps(out, history);
    put_endings(out, history);
    fputs("</main></body></html>\n", out);
}
