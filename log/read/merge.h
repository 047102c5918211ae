/* Folds records into a history. Private to the reader. */
#ifndef LOG_READ_MERGE_H
#define LOG_READ_MERGE_H

#include "base/table.h"
#include "log/read/history.h"
#include "log/read/json_tree.h"
#include "log/read/reader.h"

/* Zero-initialise, then set the filter and give both arenas an escape. */
struct merge {
    struct history history;
    struct history_filter filter;
    struct arena arena, scratch;
    struct table index;
    uint64_t log_number;
    const char *log_name;
    struct process *current; /* owns the records that have no pid */
    size_t shape_count, flight_count, unselected_kernel_count;
    size_t error_cause_count, warning_cause_count;
};

void merge_begin_log(struct merge *merge, const char *name);
/* False if the object is not one of our records. */
bool merge_record(struct merge *merge, const struct json *record);
void merge_problem(struct merge *merge, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* True the first time for each key. */
bool merge_is_new(struct merge *merge, uint64_t key);
/* For a process that wrote no summary. */
void merge_flight_ring(struct merge *merge, struct process *process, const struct flight *flight);
void merge_release(struct merge *merge);

#endif
