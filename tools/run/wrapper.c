/* `asynccheck PROGRAM`: runs a program with the library preloaded, and gives one summary for its whole process tree. */
#include "log/common/output.h"
#include "log/settings/places.h"
#include "log/settings/suppressions.h"
#include "log/terminal/terminal.h"
#include "tools/cli/usage.h"
#include "tools/run/run.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void export_rules(const char *variable, uint32_t rules)
{
    unsetenv(variable);
    for (enum rule_id rule = 0; rule < RULE_COUNT; rule++)
        if (rules >> rule & 1)
            environment_append(variable, ",", rule_name(rule));
}

/* Processes change their folders, so a relative path is anchored to ours. In a pattern, our % must stay one. */
static void export_path(const char *variable, const char *path, bool is_pattern)
{
    char folder[PATH_MAX], anchored[3 * PATH_MAX], expanded[PATH_MAX];
    struct reason why;
    size_t length = 0;
    bool absolute = (is_pattern && log_path_expand(path, expanded, &why) ? expanded : path)[0] == '/';
    if (!absolute && getcwd(folder, sizeof folder)) {
        for (const char *at = folder; *at; at++) {
            anchored[length++] = *at;
            if (is_pattern && *at == '%')
                anchored[length++] = '%';
        }
        anchored[length++] = '/';
    }
    snprintf(anchored + length, sizeof anchored - length, "%s", path);
    setenv(variable, anchored, 1);
}

/* The library reads its settings from the environment alone. */
static void export_options(const struct options *options, const char **given)
{
    for (size_t i = 0; i < option_row_count; i++) {
        const struct option_row *row = &option_rows[i];
        char variable[OPTION_VARIABLE_BYTES];
        option_variable(row, variable);
        const char *value = given[i] ? given[i] : getenv(variable);
        if (!value || !*value)
            continue;
        if (row->kind == OPTION_RULES)
            export_rules(variable, options->disabled_rules);
        else if (row->kind == OPTION_PATH)
            export_path(variable, value, row->offset == offsetof(struct options, log));
        else
            setenv(variable, value, 1);
    }
}

static char **read_settings(int argc, char **argv, struct options *options)
{
    const char *given[MOST_OPTIONS] = {0};
    bool valid = options_from_environment(options, true);
    char **program = argv + usage_parse(COMMAND_RUN, argc, argv, options, given);
    if (!*program)
        usage_fail(COMMAND_RUN, "name a program to run, as in `asynccheck ./app`");
    struct stat file;
    if (options->suppressions && stat(options->suppressions, &file) == 0 &&
        (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode))) {
        say("the suppression file %s is a pipe, and every process must read it: save it to a file",
            options->suppressions);
        valid = false;
    }
    struct suppressions suppressions = {0};
    if (!valid || (options->suppressions && !suppressions_load(&suppressions, options->suppressions)))
        exit(STATUS_USAGE);
    arena_release(&suppressions.arena);
    export_options(options, given);
    return program;
}

static bool preload_library(char *libraries)
{
    struct reason why;
    char library[PATH_MAX];
    if (!installation_folder(libraries, &why)) {
        say("%s", why.text);
        return false;
    }
    path_format(library, "%s/" LIBRARY_NAME, libraries);
    environment_append("LD_PRELOAD", ":", library);
    /* AddressSanitizer's runtime refuses to start behind a preloaded library. We replace nothing that it does. */
    environment_append("ASAN_OPTIONS", ":", "verify_asan_link_order=0");
    return true;
}

static void print_summary(const struct tally *tally, const struct options *options, const char *logs)
{
    struct memstream buffer;
    if (!memstream_open(&buffer))
        return;
    terminal_summary(&(struct terminal){buffer.stream, output_wants_colour(STDERR_FILENO)}, tally, options->strict,
                     logs);
    memstream_print(&buffer);
}

static int final_status(const struct ending *ending, const struct options *options, bool has_errors, bool unserved)
{
    /* With no results to go on, a program's own verdict means nothing. That it was killed still does. */
    bool ignored = options->check_only && (!ending->signal_number || ending->signal_number == SIGABRT);
    if (ending->status && !ignored)
        return ending->status;
    if (has_errors && options->error_exitcode)
        return (int)options->error_exitcode;
    return unserved ? STATUS_CANNOT_RUN : 0;
}

static int run_and_summarise(char **program, const struct options *options, const struct device_choice *device)
{
    /* Under another wrapper we are part of its run: it gets our counts, and looks after the folder. */
    struct tally *outer = tally_join();
    const char *outer_folder = outer ? getenv(RUN_FOLDER_VARIABLE) : NULL;
    char run_folder[PATH_MAX];
    if (outer_folder ? path_format(run_folder, "%s", outer_folder) : run_folder_create(run_folder))
        setenv(RUN_FOLDER_VARIABLE, run_folder, 1);
    struct tally *tally = tally_share();
    if (!tally)
        say("cannot share memory with the program (%s): each process gives its own summary and status",
            strerror(errno));
    struct background background = background_watch();
    struct ending ending = child_run(program);
    if (tally) {
        /* Whoever ended the program wants the run to end, and it has failed anyway. */
        background_await(&background, tally, ending.signal_number ? 0 : options->background_wait_seconds);
        tally_count_cut_rehearsals(tally);
    }
    bool has_logs = outer_folder || postmortem_collect(run_folder, &ending);
    if (outer && tally)
        tally_add(outer, tally);
    if (!ending.started)
        return ending.status;
    if (ending.signal_number)
        say("%s was ended by signal %d (%s)", program[0], ending.signal_number, strsignal(ending.signal_number));
    struct totals totals = tally ? tally_totals(tally) : (struct totals){0};
    if (!totals_launches(&totals))
        device_say_if_absent(device);
    if (tally)
        print_summary(tally, options, has_logs ? run_folder : NULL);
    bool unserved = device_failed(device);
    /* A program that fails before any launch has not been checked, whatever the mode. */
    if (options->check_only && tally && !totals_launches(&totals) && ending.status)
        return ending.status;
    return final_status(&ending, options, tally && totals_fail(&totals, options->strict), unserved);
}

int wrapper_main(int argc, char **argv)
{
    struct options options;
    char **program = read_settings(argc, argv, &options);
    struct device_choice device = device_choose(COMMAND_RUN, &options);
    char path[PATH_MAX], libraries[PATH_MAX];
    if (!child_find(program[0], path))
        return child_cannot_start(program[0]);
    if (!preload_library(libraries) || !device_prepare(&device, path, libraries))
        return STATUS_CANNOT_RUN;
    jit_ask_for_lines();
    return run_and_summarise(program, &options, &device);
}
