/* The files of one checked process: its log, which starts with the `run` record, and its flight ring. */
#include "log/write/parts.h"

#include "log/records/records.h"
#include "log/settings/places.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MOST_COMMAND_WORDS = 256 };

static void choose_run_folder(char *folder)
{
    const char *inherited = getenv(RUN_FOLDER_VARIABLE);
    if (!*folder && inherited)
        path_format(folder, "%s", inherited);
    if (!*folder || access(folder, W_OK) != 0)
        run_folder_create(folder);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return path_has_suffix(path, "/") || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static void open_log(struct process_files *files, const char *pattern)
{
    char chosen[PATH_MAX], own[PATH_MAX];
    struct reason why;
    int pid = getpid();
    if (pattern && log_path_expand(pattern, chosen, &why)) {
        const char *slash = path_has_suffix(chosen, "/") ? "" : "/";
        bool in_folder = is_folder(chosen) && path_format(own, "%s%s%d" LOG_SUFFIX, chosen, slash, pid);
        if (log_open(&files->log, in_folder ? own : chosen, pid) && S_ISREG(files->log.identity.st_mode) &&
            *files->run_folder && path_format(own, "%s/%d" LOG_SUFFIX, files->run_folder, pid) &&
            symlink(files->log.path, own) != 0)
            errno = 0; /* Without the link, the log must be named to `asynccheck report`. */
    } else if (*files->run_folder && path_format(own, "%s/%d" LOG_SUFFIX, files->run_folder, pid)) {
        log_open(&files->log, own, pid);
    } else {
        say("cannot make a folder for the log; checking goes on without it (name a place with --log)");
    }
}

static void encode_command(json_writer *json)
{
    FILE *file = fopen("/proc/self/cmdline", "re");
    char *word = NULL;
    size_t capacity = 0;
    json_open_array(json, "command");
    for (int i = 0; file && i < MOST_COMMAND_WORDS && getdelim(&word, &capacity, '\0', file) > 0; i++)
        json_put_text(json, NULL, word);
    json_close_array(json);
    free(word);
    if (file)
        fclose(file);
}

static void log_run(struct process_files *files, const struct options *options)
{
    json_writer *json = &files->log.json;
    if (!log_start(&files->log, "run"))
        return;
    char started[32];
    struct tm parts;
    time_t now = time(NULL);
    strftime(started, sizeof started, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
    json_put_count(json, "format", LOG_FORMAT);
    encode_command(json);
    json_put_text(json, "version", ASYNCCHECK_VERSION);
    json_put_text(json, "started", started);
    json_put_flag(json, "strict", options->strict);
    json_put_text_if_any(json, "flight", files->flight ? files->flight_path : NULL);
    log_commit(&files->log);
}

void process_files_open(struct process_files *files, const struct options *options)
{
    choose_run_folder(files->run_folder);
    open_log(files, options->log);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    /* A ring can only be read with its log. The clock is in its name because a process keeps its id across exec. */
    if (files->log.is_open && S_ISREG(files->log.identity.st_mode) && *files->run_folder &&
        path_format(files->flight_path, "%s/%d-%" PRIx64 FLIGHT_SUFFIX, files->run_folder, (int)getpid(),
                    (uint64_t)now.tv_sec << 32 | (uint64_t)now.tv_nsec))
        files->flight = flight_create(files->flight_path, files->log.path);
    if (!files->flight)
        files->flight_path[0] = '\0';
    log_run(files, options);
}
