/* The report as SARIF 2.1.0, for code-scanning views. Files under the current folder are given relative to it. */
#include "log/common/text.h"
#include "log/render/escape.h"
#include "log/render/render.h"
#include "log/render/wording.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define URI_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/"
#define SOURCE_ROOT "SRCROOT"

struct sarif {
    json_writer *json;
    const struct history *history;
    char root[PATH_MAX + 1]; /* with its last slash; empty if not known */
};

static void put_uri(json_writer *json, const char *path)
{
    struct memstream buffer;
    FILE *text = escape_begin(&buffer);
    fputs(*path == '/' ? "file://" : "", text);
    for (; *path; path++)
        fprintf(text, strchr(URI_SAFE, *path) ? "%c" : "%%%02X", (unsigned char)*path);
    escape_as_json(&buffer, json, "uri");
}

static void put_text_object(json_writer *json, const char *key, const char *text)
{
    json_open_object(json, key);
    json_put_text(json, "text", text);
    json_close_object(json);
}

/* In a message, text such as `a[i](x)` would be taken for a link unless its brackets are escaped. */
static void put_message(json_writer *json, struct memstream *plain)
{
    struct memstream escaped;
    FILE *text = escape_begin(&escaped);
    bool whole = memstream_close(plain), could_link = whole && strstr(plain->text, "](");
    for (const char *at = whole ? plain->text : ""; *at; at++) {
        if (could_link && strchr("[]\\", *at))
            fputc('\\', text);
        fputc(*at, text);
    }
    free(plain->text);
    json_open_object(json, "message");
    escape_as_json(&escaped, json, "text");
    json_close_object(json);
}

/* The compiler counts a line's bytes, and SARIF its characters. */
static uint64_t column_in_characters(uint32_t column, const char *line)
{
    uint64_t characters = column;
    for (size_t at = 0, length; line && at + 1 < column && line[at]; at += length) {
        length = utf8_length(line + at) ? utf8_length(line + at) : 1;
        characters -= at + length < column ? length - 1 : column - at - 1;
    }
    return characters;
}

static void put_physical_location(const struct sarif *sarif, const struct frame *frame, const char *snippet)
{
    json_writer *json = sarif->json;
    size_t root_length = strlen(sarif->root);
    const char *path = frame->file + (strncmp(frame->file, sarif->root, root_length) == 0 ? root_length : 0);
    json_open_object(json, "physicalLocation");
    json_open_object(json, "artifactLocation");
    put_uri(json, path);
    if (*path != '/' && root_length)
        json_put_text(json, "uriBaseId", SOURCE_ROOT);
    json_close_object(json);
    if (frame->line) {
        json_open_object(json, "region");
        json_put_count(json, "startLine", frame->line);
        if (frame->column)
            json_put_count(json, "startColumn", column_in_characters(frame->column, snippet));
        if (snippet)
            put_text_object(json, "snippet", snippet);
        json_close_object(json);
    }
    json_close_object(json);
}

/*
 * GitHub refuses a whole file for one location that names no file. So a finding with no source line in the kernel is
 * placed at the host's launch, or else in the program.
 */
static struct frame host_place(const struct sarif *sarif, const struct cause *cause)
{
    const struct host_frame *frame = launch_frame(&cause->diagnostic);
    const struct process *process = cause->process ? cause->process : sarif->history->processes.at[0];
    if (frame && frame->file)
        return (struct frame){.file = frame->file, .line = frame->line};
    if (frame && frame->object)
        return (struct frame){.file = frame->object};
    return (struct frame){.file = process->word_count ? process->command[0] : "unknown-program"};
}

static void put_location(const struct sarif *sarif, const struct cause *cause, size_t index)
{
    const struct diagnostic *diagnostic = &cause->diagnostic;
    json_writer *json = sarif->json;
    const struct site *site = index < diagnostic->finding.site_count ? &diagnostic->finding.sites[index] : NULL;
    json_open_object(json, NULL);
    json_put_count(json, "id", index);
    bool has_source = site && site->frame_count;
    struct frame place = has_source ? site->frames[0] : host_place(sarif, cause);
    put_physical_location(sarif, &place, has_source ? diagnostic_source_line(diagnostic, index) : NULL);
    if (diagnostic->kernel) {
        json_open_array(json, "logicalLocations");
        json_open_object(json, NULL);
        json_put_text(json, "fullyQualifiedName", diagnostic->kernel);
        json_put_text(json, "kind", "function");
        json_close_object(json);
        json_close_array(json);
    }
    if (site) {
        struct memstream buffer;
        put_site_label(escape_begin(&buffer), &diagnostic->finding, site);
        put_message(json, &buffer);
    }
    json_close_object(json);
}

static void put_result(const struct sarif *sarif, const struct cause *cause)
{
    json_writer *json = sarif->json;
    const struct diagnostic *diagnostic = &cause->diagnostic;
    const struct finding *finding = &diagnostic->finding;
    json_open_object(json, NULL);
    json_put_text(json, "ruleId", diagnostic->rule);
    if (finding->rule < RULE_COUNT)
        json_put_count(json, "ruleIndex", finding->rule);
    json_put_text(json, "level", severity_name(finding->severity));
    struct memstream buffer;
    FILE *text = escape_begin(&buffer);
    fputs(finding->message, text);
    for (size_t i = 0; i < finding->note_count; i++)
        fprintf(text, "\nnote: %s", finding->notes[i]);
    if (finding->help)
        fprintf(text, "\nhelp: %s", finding->help);
    put_message(json, &buffer);
    json_open_array(json, "locations");
    put_location(sarif, cause, 0);
    json_close_array(json);
    json_open_array(json, "relatedLocations");
    for (size_t i = 1; i < finding->site_count; i++)
        put_location(sarif, cause, i);
    json_close_array(json);
    json_put_count(json, "occurrenceCount", finding->count ? finding->count : 1);
    json_open_object(json, "properties");
    json_put_flag(json, "rejected", diagnostic->rejected);
    json_put_texts(json, "tests", cause->tests.at, name_list_held(&cause->tests));
    json_close_object(json);
    json_close_object(json);
}

static void put_tool(json_writer *json)
{
    json_open_object(json, "tool");
    json_open_object(json, "driver");
    json_put_text(json, "name", "asynccheck");
    json_put_text(json, "version", ASYNCCHECK_VERSION);
    json_open_array(json, "rules");
    for (enum rule_id rule = 0; rule < RULE_COUNT; rule++) {
        char help[128];
        snprintf(help, sizeof help, "Run `asynccheck explain %s` for a faulty and a corrected example.",
                 rule_name(rule));
        json_open_object(json, NULL);
        json_put_text(json, "id", rule_name(rule));
        put_text_object(json, "shortDescription", rule_fault(rule));
        put_text_object(json, "fullDescription", rule_fault(rule));
        put_text_object(json, "help", help);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
    json_close_object(json);
}

static void put_notification(json_writer *json, const char *level, struct memstream *message)
{
    json_open_object(json, NULL);
    json_put_text(json, "level", level);
    put_message(json, message);
    json_close_object(json);
}

static void put_notifications(json_writer *json, const struct history *history)
{
    struct memstream buffer;
    for (size_t i = 0; i < history->problems.count; i++) {
        fputs(history->problems.at[i], escape_begin(&buffer));
        put_notification(json, "error", &buffer);
    }
    for (size_t i = 0; i < history->processes.count; i++) {
        if (!process_is_notable(history->processes.at[i]))
            continue;
        put_process_fate(escape_begin(&buffer), history->processes.at[i]);
        fputc('\n', buffer.stream);
        put_last_launches(buffer.stream, history->processes.at[i], FLIGHT_SLOTS);
        put_notification(json, "error", &buffer);
    }
    for (size_t i = 0; i < history->gaps.count; i++) {
        fprintf(escape_begin(&buffer), "not fully checked: %s: ", history->gaps.at[i]->reason);
        put_names(buffer.stream, &history->gaps.at[i]->kernels, true);
        put_notification(json, history->gaps.at[i]->excluded ? "note" : "warning", &buffer);
    }
    put_omissions(escape_begin(&buffer), history);
    put_totals(buffer.stream, &history->totals);
    put_partial_coverage(buffer.stream, "; ", &history->totals, "");
    put_notification(json, "note", &buffer);
}

static void put_run(const struct sarif *sarif)
{
    const struct history *history = sarif->history;
    json_writer *json = sarif->json;
    json_open_object(json, NULL);
    put_tool(json);
    if (*sarif->root) {
        json_open_object(json, "originalUriBaseIds");
        json_open_object(json, SOURCE_ROOT);
        put_uri(json, sarif->root);
        json_close_object(json);
        json_close_object(json);
    }
    json_open_array(json, "invocations");
    json_open_object(json, NULL);
    json_put_flag(json, "executionSuccessful", !history->unreadable && history->processes.count);
    json_open_array(json, "toolExecutionNotifications");
    put_notifications(json, history);
    json_close_array(json);
    json_close_object(json);
    json_close_array(json);
    json_put_text(json, "columnKind", "unicodeCodePoints");
    json_open_array(json, "results");
    for (size_t i = 0; i < history->causes.count; i++)
        put_result(sarif, history->causes.at[i]);
    json_close_array(json);
    json_close_object(json);
}

void render_sarif(FILE *out, const struct history *history)
{
    struct sarif sarif = {.json = &(json_writer){out, .indented = true}, .history = history};
    char folder[PATH_MAX];
    if (getcwd(folder, sizeof folder))
        snprintf(sarif.root, sizeof sarif.root, "%s%s", folder, folder[1] ? "/" : "");
    json_open_object(sarif.json, NULL);
    json_put_text(sarif.json, "$schema", "https://json.schemastore.org/sarif-2.1.0.json");
    json_put_text(sarif.json, "version", "2.1.0");
    json_open_array(sarif.json, "runs");
    put_run(&sarif);
    json_close_array(sarif.json);
    json_close_object(sarif.json);
}
