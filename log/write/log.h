/*
 * A log file. Each record is appended in one write and carries its process's id, so processes can share a file.
 * The first failure is said on stderr, and ends the log. One thread at a time.
 */
#ifndef LOG_WRITE_LOG_H
#define LOG_WRITE_LOG_H

#include "log/common/json_writer.h"
#include "log/common/output.h"
#include "log/records/flight.h"

#include <limits.h>
#include <sys/stat.h>

struct log {
    bool is_open;
    int descriptor;
    struct stat identity;
    int64_t pid;
    char path[PATH_MAX]; /* absolute, if it is a regular file */
    /* The record that is being written. Its stream is kept for the next. */
    struct memstream record;
    json_writer json;
};

bool log_open(struct log *log, const char *path, int64_t pid);
void log_close(struct log *log);
/* If true, add the record's members to log->json, and then call log_commit. */
bool log_start(struct log *log, const char *type);
void log_commit(struct log *log);
/* A whole record, whose members `encode` writes. */
#define LOG_RECORD(log, type, encode, subject) \
    (log_start(log, type) ? (encode(&(log)->json, subject), log_commit(log)) : (void)0)

void log_launch(struct log *log, const struct launch_record *launch);
/* The last of these launches, as `flight` records. */
void log_flight(struct log *log, const struct flight_entry *entries, size_t count);
/* How the process ended when it wrote no summary: its counts so far, and if it died its last launches. */
void log_unfinished(struct log *log, const struct flight *flight, int signal_number);
/* A `partial` launch record for each rehearsal that has not ended. Returns their number. */
size_t log_cut_rehearsals(struct log *log, const struct flight *flight);

#endif
