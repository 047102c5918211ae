/*
 * Where logs go. Each run has a folder under the user's state directory. It holds the flight rings, and the logs or,
 * under --log, links to them: that is how `asynccheck report` finds the latest run. Paths are PATH_MAX bytes.
 */
#ifndef LOG_SETTINGS_PLACES_H
#define LOG_SETTINGS_PLACES_H

#include "log/common/files.h"

/* How the wrapper names its run's folder to the processes that it starts. */
#define RUN_FOLDER_VARIABLE "ASYNCCHECK_INTERNAL_RUN"
#define LOG_SUFFIX ".jsonl"
#define FLIGHT_SUFFIX ".flight"

enum { RUNS_KEPT = 50 };

/* Makes a new run's folder, and removes those of old runs that have ended. False, with errno set, on failure. */
bool run_folder_create(char *folder);
/* The folder of the latest run that left anything. */
bool run_folder_latest(char *folder);

/* Where verdicts are kept. False, with errno set, if the user has no home. */
bool cache_folder_default(char *folder);

/* Makes, if need be, a folder in `temporary` that only this user can write. */
bool private_folder(const char *temporary, char *folder);

/* Expands %p, %q{VAR} and %%. */
bool log_path_expand(const char *pattern, char *path, struct reason *why);
bool process_is_alive(int64_t pid);

#endif
