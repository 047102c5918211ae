/* One cause in the HTML report: headline, source, pictures, notes and help. */
#include "log/common/text.h"
#include "log/render/html/html.h"
#include "log/render/wording.h"
#include "log/settings/suppressions.h"

#include <inttypes.h>

enum { MOST_SITES = 16, MOST_ROWS = 16 * MOST_SITES };

/* A line of source, from whichever site's excerpt has it. */
struct row {
    const char *file, *code; /* `file` is NULL for PTX */
    uint32_t line;
    size_t file_rank;
};

struct listing {
    struct row rows[MOST_ROWS];
    size_t count;
};

static void add_row(struct listing *listing, struct row row)
{
    size_t at = 0;
    while (at < listing->count && (listing->rows[at].file_rank < row.file_rank ||
                                   (listing->rows[at].file_rank == row.file_rank && listing->rows[at].line < row.line)))
        at++;
    bool present =
        at < listing->count && listing->rows[at].file_rank == row.file_rank && listing->rows[at].line == row.line;
    if (present || listing->count == MOST_ROWS)
        return;
    memmove(&listing->rows[at + 1], &listing->rows[at], (listing->count++ - at) * sizeof row);
    listing->rows[at] = row;
}

static void add_site(struct listing *listing, const struct diagnostic *diagnostic, size_t index)
{
    const struct site *sites = diagnostic->finding.sites, *site = &sites[index];
    size_t rank = 0;
    while (!same_file(site_file(&sites[rank]), site_file(site)))
        rank++;
    if (!diagnostic_source_line(diagnostic, index)) {
        add_row(listing, (struct row){site_file(site), site->ptx ? site->ptx : "", site_line(site), rank});
        return;
    }
    const struct excerpt *excerpt = &diagnostic->excerpts[index];
    for (size_t i = 0; i < excerpt->line_count && i < MOST_ROWS; i++)
        add_row(listing, (struct row){site_file(site), excerpt->lines[i], excerpt->first_line + (uint32_t)i, rank});
}

static bool is_at(const struct site *site, const struct row *row)
{
    return site_line(site) == row->line && same_file(site_file(site), row->file);
}

static void put_label(FILE *out, const struct finding *finding, size_t index)
{
    const struct site *site = &finding->sites[index];
    fprintf(out, "<tr class=\"label %s\"><th></th><td><b>", index ? "other" : "blamed");
    PUT_BETWEEN(out, "", "</b>", put_site_label, finding, site);
    if (site->ptx && site->frame_count)
        put_between(out, " <span class=\"ptx\">", site->ptx, "</span>");
    for (size_t i = 1; i < site->frame_count; i++) {
        put_between(out, "<br>inlined at ", site->frames[i].file, "");
        fprintf(out, ":%u", site->frames[i].line);
        if (site->frames[i].code)
            put_between(out, ": <code>", site->frames[i].code + strspn(site->frames[i].code, " \t"), "</code>");
    }
    fputs("</td></tr>\n", out);
}

static void put_row(FILE *out, const struct finding *finding, size_t site_count, const struct row *row)
{
    size_t first = 0;
    while (first < site_count && !is_at(&finding->sites[first], row))
        first++;
    fprintf(out, "<tr class=\"%s\"><th>%u</th>", first == site_count ? "" : first ? "other" : "blamed", row->line);
    put_between(out, "<td><code>", row->code, "</code></td></tr>\n");
    for (size_t i = first; i < site_count; i++)
        if (is_at(&finding->sites[i], row))
            put_label(out, finding, i);
}

static void put_listing(FILE *out, const struct diagnostic *diagnostic)
{
    size_t site_count = diagnostic->finding.site_count < MOST_SITES ? diagnostic->finding.site_count : MOST_SITES;
    struct listing listing = {0};
    for (size_t i = 0; i < site_count; i++)
        add_site(&listing, diagnostic, i);
    for (size_t i = 0; i < listing.count; i++) {
        const struct row *row = &listing.rows[i];
        if (!i || row->file_rank != row[-1].file_rank)
            put_between(out, "<div class=\"source\"><div class=\"file\">",
                        row->file ? row->file : "PTX (build with -lineinfo to see source lines)", "</div><table>\n");
        else if (row->line != row[-1].line + 1)
            fputs("<tr><th>&#8942;</th><td></td></tr>\n", out);
        put_row(out, &diagnostic->finding, site_count, row);
        if (i + 1 == listing.count || row[1].file_rank != row->file_rank)
            fputs("</table></div>\n", out);
    }
}

static void put_facts(FILE *out, const struct cause *cause)
{
    const struct diagnostic *diagnostic = &cause->diagnostic;
    fputs("<dl>", out);
    if (diagnostic->kernel)
        put_between(out, "<dt>Kernel</dt><dd><code>", diagnostic->kernel, "</code></dd>\n");
    if (cause->shape && cause->shape != &cause->shape->kernel->others) {
        fputs("<dt>Launch</dt><dd>", out);
        put_geometry(out, &cause->shape->launch, ", ");
        fputs("</dd>\n", out);
    }
    if (launch_frame(diagnostic))
        PUT_BETWEEN(out, "<dt>From</dt><dd><code>", "</code></dd>\n", put_host_frame, launch_frame(diagnostic));
    if (cause->process)
        PUT_BETWEEN(out, "<dt>Process</dt><dd><code>", "</code></dd>\n", put_command, cause->process);
    if (diagnostic->finding.site_count)
        fprintf(out, "<dt>Seen</dt><dd>%s, first in block %s</dd>\n",
                counted(diagnostic->finding.count, "time", "times").text,
                dimensions(diagnostic->finding.sites[0].block).text);
    for (size_t i = 0; i < name_list_held(&cause->tests); i++)
        put_between(out, i ? "<dd><code>" : "<dt>Test</dt><dd><code>", cause->tests.at[i], "</code></dd>\n");
    if (cause->tests.count > HISTORY_MOST_NAMES)
        fprintf(out, "<dd>and %" PRIu64 " more</dd>\n", cause->tests.count - HISTORY_MOST_NAMES);
    PUT_BETWEEN(out, "<dt>Suppress</dt><dd><code class=\"paste\">", "</code></dd></dl>\n", suppression_write,
                diagnostic);
}

static void put_stack(FILE *out, const struct diagnostic *diagnostic)
{
    if (!diagnostic->stack_depth)
        return;
    fputs("<details><summary>Host call stack</summary><ol class=\"stack\">\n", out);
    for (size_t i = 0; i < diagnostic->stack_depth; i++) {
        fputs(host_frame_is_users(&diagnostic->stack[i], diagnostic->kernel) ? "<li>" : "<li class=\"faint\">", out);
        PUT_BETWEEN(out, "", "</li>\n", put_host_frame, &diagnostic->stack[i]);
    }
    fputs("</ol></details>\n", out);
}

static void put_paragraph(FILE *out, const char *kind, const char *text)
{
    fprintf(out, "<p class=\"%s\"><b>%s</b> ", kind, kind);
    html_prose(out, "", text, "</p>\n");
}

void html_cause(FILE *out, const struct cause *cause, size_t number)
{
    const struct diagnostic *diagnostic = &cause->diagnostic;
    const struct finding *finding = &diagnostic->finding;
    const char *severity = severity_name(finding->severity);
    fprintf(out, "<article class=\"finding %s\" id=\"finding-%zu\"><p class=\"tags\"><span class=\"tag %s\">%s</span> ",
            severity, number, severity, severity);
    put_between(out, "<span class=\"tag rule\">", diagnostic->rule,
                diagnostic->rejected ? "</span> <span class=\"tag\">launch refused</span>" : "</span>");
    html_prose(out, "</p><h3>", finding->message, "</h3>\n");
    put_listing(out, diagnostic);
    picture_timeline(out, finding->timeline, finding->timeline_count);
    if (finding->memory)
        picture_memory(out, finding->memory, cause->shape ? &cause->shape->launch : NULL);

    if (finding->residency)
        picture_residency(out, finding->residency);
    for (size_t i = 0; i < finding->note_count; i++)
        put_paragraph(out, "note", finding->notes[i]);
    if (finding->help)
        put_paragraph(out, "help", finding->help);
    put_facts(out, cause);
    put_stack(out, diagnostic);
    fputs("</article>\n", out);
}
