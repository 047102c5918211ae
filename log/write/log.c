#include "log/write/log.h"

#include "base/arena.h"
#include "log/records/encode.h"
#include "log/settings/places.h"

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
}

bool log_start(struct log *log, struct log_record *record, const char *type)
{
    if (!log->is_open || !draft_open(&record->draft))
        return false;
    record->json = json_start(record->draft.stream, false);
    if (!record->json) {
        draft_close(&record->draft);
        free(record->draft.text);
        return false;
    }
    json_open_object(record->json, NULL);
    json_put_text(record->json, "type", type);
    json_put_integer(record->json, "pid", log->pid);
    return true;
}

void log_commit(struct log *log, struct log_record *record)
{
    json_close_object(record->json);
    json_finish(record->json);
    fputc('\n', record->draft.stream);
    if (!draft_close(&record->draft) || !(still_ours(log) || open_descriptor(log)) ||
        !output_write(log->descriptor, record->draft.text, record->draft.length))
        give_up(log);
    free(record->draft.text);
}

void log_flight(struct log *log, const struct flight_entry *entries, size_t count)
{
    struct log_record record;
    for (size_t i = count > FLIGHT_SLOTS ? count - FLIGHT_SLOTS : 0; i < count; i++) {
        if (!log_start(log, &record, "flight"))
            return;
        encode_flight(record.json, &entries[i]);
        log_commit(log, &record);
    }
}

size_t log_cut_rehearsals(struct log *log, const struct flight *flight)
{
    struct cut_rehearsal cuts[FLIGHT_LANES];
    struct log_record record;
    size_t count = flight_cut_rehearsals(flight, cuts);
    for (size_t i = 0; i < count && log_start(log, &record, "launch"); i++) {
        cuts[i].launch.id = UINT32_MAX - i; /* The process counts up from 1. */
        encode_launch(record.json, &cuts[i].launch);
        log_commit(log, &record);
    }
    return count;
}

void log_unfinished(struct log *log, const struct flight *flight, int signal_number)
{
    size_t cut_count = log_cut_rehearsals(log, flight);
    struct log_record record;
    if (!log_start(log, &record, flight->exited ? "exit" : "unfinished"))
        return;
    struct totals totals = {0};
    flight_count(flight, totals.outcomes);
    totals.outcomes[VERDICT_PARTIAL] += cut_count;
    encode_outcomes(record.json, &totals);
    if (signal_number)
        json_put_integer(record.json, "signal", signal_number);
    log_commit(log, &record);

    if (flight->exited)
        return;
    struct arena arena = {0};
    struct flight_entry *entries;
    size_t count = flight_read(flight, &arena, &entries);
    log_flight(log, entries, count);
    arena_release(&arena);
}
