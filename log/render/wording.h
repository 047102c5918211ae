/* The sentences that several forms of report share. Each is written as plain, printable text. */
#ifndef LOG_RENDER_WORDING_H
#define LOG_RENDER_WORDING_H

#include "log/read/history.h"
#include "log/terminal/terminal.h"

void put_command(FILE *out, const struct process *process);
/* "process 4711 (./app) was ended by signal 9 (Killed)" */
void put_process_fate(FILE *out, const struct process *process);
/* A line for each of its last launches, up to `most`. */
void put_last_launches(FILE *out, const struct process *process, size_t most);
/* "`a`, `b` and 3 more" */
void put_names(FILE *out, const struct name_list *names, bool are_kernels);
/* A cause as the terminal shows it, with how widely it was seen. */
void put_cause(const struct terminal *terminal, const struct cause *cause);
/* "grid (32,32,1), block (32,8,1), cooperative" */
void put_geometry(FILE *out, const struct launch_record *launch, const char *separator);
/* "8 blocks per SM, 1056 resident, limited by threads, 24 registers" */
void put_occupancy(FILE *out, const struct launch_record *launch, const char *separator);
/* "4 of 1024 blocks" */
void put_coverage(FILE *out, const struct launch_record *launch);
/* A line for each thing that filters and limits left out. */
void put_omissions(FILE *out, const struct history *history);

#endif
