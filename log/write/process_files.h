/* The files of one checked process: its log, which starts with the `run` record, and its flight ring. */
#ifndef LOG_WRITE_PROCESS_FILES_H
#define LOG_WRITE_PROCESS_FILES_H

#include "log/records/flight.h"
#include "log/settings/options.h"
#include "log/write/log.h"

struct process_files {
    char run_folder[PATH_MAX];  /* empty if there is none */
    char flight_path[PATH_MAX]; /* empty if the ring has no file */
    struct log log;
    struct flight *flight; /* or NULL */
};

/* Keeps a run folder that is already set, as a forked child's is. */
void process_files_open(struct process_files *files, const struct options *options);

#endif
