/* `asynccheck report`: reads logs, and writes one report of them to stdout. */
#include "log/common/output.h"
#include "log/read/reader.h"
#include "log/render/render.h"
#include "log/settings/places.h"
#include "tools/cli/usage.h"

#include <unistd.h>

static int write_report(const struct history *history, enum report_format format)
{
    static void (*const renderers[])(FILE *, const struct history *) = {[FORMAT_JSON] = render_json,
                                                                        [FORMAT_JUNIT] = render_junit,
                                                                        [FORMAT_SARIF] = render_sarif,
                                                                        [FORMAT_HTML] = render_html};
    if (!history) {
        say("ran out of memory while reading the logs");
        return STATUS_FAILED;
    }
    if (format == FORMAT_TEXT)
        render_text(&(struct terminal){stdout, output_wants_colour(STDOUT_FILENO)}, history);
    else
        renderers[format](stdout, history);
    fflush(stdout);
    for (size_t i = 0; i < history->problems.count; i++)
        say("%s", history->problems.at[i]);
    return history->unreadable ? STATUS_FAILED : 0;
}

int report_main(int argc, char **argv)
{
    struct report_options options = {.severity = WANT_ALL};
    char **paths = argv + usage_parse(COMMAND_REPORT, argc, argv, &options, NULL), latest[PATH_MAX];
    if (!*paths && !run_folder_latest(latest)) {
        say("there is no run to report on; check a program first (`asynccheck ./app`), or name a log");
        return STATUS_FAILED;
    }
    struct history_filter filter = {.rules = options.rules,
                                    .hide_errors = options.severity == WANT_WARNINGS,
                                    .hide_warnings = options.severity == WANT_ERRORS};
    kernel_filter_compile(&filter.kernels, options.kernel, options.kernel_exclude);
    struct reader *reader = reader_create(&filter);
    if (!reader)
        return write_report(NULL, options.format);
    if (!*paths)
        reader_add_path(reader, latest);
    for (; *paths; paths++)
        reader_add_path(reader, *paths);
    int status = write_report(reader_finish(reader), options.format);
    reader_free(reader);
    return status;
}
