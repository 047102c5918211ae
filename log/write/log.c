#include "log/write/log.h"

#include "base/arena.h"
#include "log/common/files.h"
#include "log/records/encode.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { EVERYONE_READS_AND_WRITES = 0666, EVERYONE_ENTERS = 0777 };

static bool give_up(struct log *log)
{
    say("cannot write the log %s: %s; checking goes on without it", log->path, strerror(errno));
    log_close(log);
    return false;
}

static bool open_descriptor(struct log *log)
{
    /* Non-blocking, so that a pipe with no reader fails instead of hanging the program. */
    int descriptor =
        open(log->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, EVERYONE_READS_AND_WRITES);
    /* If the program has closed stdout or stderr, what it prints must not land in the log. */
    if (descriptor >= 0 && descriptor <= STDERR_FILENO) {
        int low = descriptor;
        descriptor = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(low);
    }
    log->descriptor = descriptor;
    log->is_open = descriptor >= 0;
    return log->is_open && fcntl(descriptor, F_SETFL, O_APPEND) == 0 && fstat(descriptor, &log->identity) == 0;
}

/* The program may close descriptors that it does not know, and get their numbers again for files of its own. */
static bool still_ours(const struct log *log)
{
    struct stat now;
    return fstat(log->descriptor, &now) == 0 && now.st_dev == log->identity.st_dev &&
           now.st_ino == log->identity.st_ino;
}

static bool ends_within_a_line(const struct log *log)
{
    int descriptor = log->identity.st_size ? open(log->path, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0)
        return false;
    char last;
    bool cut = pread(descriptor, &last, 1, log->identity.st_size - 1) == 1 && last != '\n';
    close(descriptor);
    return cut;
}

bool log_open(struct log *log, const char *path, int64_t pid)
{
    *log = (struct log){.pid = pid};
    if (!path_format(log->path, "%s", path) || !path_make_parents(path, EVERYONE_ENTERS) || !open_descriptor(log))
        return give_up(log);
    if (!S_ISREG(log->identity.st_mode))
        return true;
    char absolute[PATH_MAX];
    if (realpath(path, absolute))
        path_format(log->path, "%s", absolute);
    return !ends_within_a_line(log) || output_write(log->descriptor, "\n", 1) || give_up(log);
}

void log_close(struct log *log)
{
    if (log->is_open && still_ours(log))
        close(log->descriptor);
    log->is_open = false;
    if (log->record.stream)
        fclose(log->record.stream);
    free(log->record.text);
    log->record = (struct memstream){0};
}

bool log_start(struct log *log, const char *type)
{
    assert(!log->json.depth);
    if (!log->is_open || !(log->record.stream || memstream_open(&log->record)))
        return false;
    rewind(log->record.stream);
    log->json = (json_writer){.out = log->record.stream};
    json_open_object(&log->json, NULL);
    json_put_text(&log->json, "type", type);
    json_put_integer(&log->json, "pid", log->pid);
    return true;
}

void log_commit(struct log *log)
{
    json_close_object(&log->json);
    if (fflush(log->record.stream) != 0 || ferror(log->record.stream) || !(still_ours(log) || open_descriptor(log)) ||
        !output_write(log->descriptor, log->record.text, log->record.length))
        give_up(log);
}

void log_launch(struct log *log, const struct launch_record *launch)
{
    LOG_RECORD(log, "launch", encode_launch, launch);
}

void log_flight(struct log *log, const struct flight_entry *entries, size_t count)
{
    for (size_t i = count > FLIGHT_SLOTS ? count - FLIGHT_SLOTS : 0; i < count && log_start(log, "flight"); i++) {
        encode_flight(&log->json, &entries[i]);
        log_commit(log);
    }
}

size_t log_cut_rehearsals(struct log *log, const struct flight *flight)
{
    struct cut_rehearsal cuts[FLIGHT_LANES];
    size_t count = flight_cut_rehearsals(flight, cuts);
    for (size_t i = 0; i < count; i++) {
        cuts[i].launch.id = UINT32_MAX - i; /* The process counts up from 1. */
        log_launch(log, &cuts[i].launch);
    }
    return count;
}

void log_unfinished(struct log *log, const struct flight *flight, int signal_number)
{
    size_t cut_count = log_cut_rehearsals(log, flight);
    if (!log_start(log, flight->exited ? "exit" : "unfinished"))
        return;
    struct totals totals = {0};
    flight_count(flight, totals.outcomes);
    totals.outcomes[VERDICT_PARTIAL] += cut_count;
    encode_outcomes(&log->json, &totals);
    if (signal_number)
        json_put_integer(&log->json, "signal", signal_number);
    log_commit(log);

    if (flight->exited)
        return;
    struct arena arena = {0};
    struct flight_entry *entries;
    size_t count = flight_read(flight, &arena, &entries);
    log_flight(log, entries, count);
    arena_release(&arena);
}
