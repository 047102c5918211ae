/* The steps from a log's bytes to a history, which only reader.c puts together. */
#ifndef LOG_READ_PARTS_H
#define LOG_READ_PARTS_H

#include "base/table.h"
#include "log/read/json_tree.h"
#include "log/read/reader.h"

#include <stdio.h>

/* lines.c */
enum line_end { LINE_WHOLE, LINE_UNENDED, LINE_TOO_LONG };

struct line {
    const char *text; /* without the blanks round it, and not NUL-terminated */
    size_t length;
    const struct json *object; /* NULL if the line is anything else */
    enum line_end end;
};

/* Gets the lines in their order, from one thread at a time. They are good until it returns. False stops the reading. */
typedef bool line_taker(void *context, const struct line *lines, size_t count);

/* 0, or the errno of what failed. */
int lines_read(FILE *file, line_taker *take, void *context);

/* decode.c */
/* Results live in `arena`, which must have an escape. */
struct decoder {
    struct arena *arena;
    bool borrows; /* text is not copied, and goes with the parsed line; pictures and stacks are left out */
};

const char *decode_text(const struct decoder *decoder, const struct json *object, const char *key);
const char *const *decode_texts(const struct decoder *decoder, const struct json *array, size_t *count);
/* The members that tell one shape from another, with borrowed text; and all members. */
struct launch_record decode_launch_shape(const struct json *record);
struct launch_record decode_launch(const struct decoder *decoder, const struct json *record);
struct diagnostic decode_finding(const struct decoder *decoder, const struct json *record);
struct traffic_record decode_traffic(const struct decoder *decoder, const struct json *record);
struct flight_entry decode_flight(const struct decoder *decoder, const struct json *record);
void decode_outcomes(const struct json *record, uint64_t outcomes[OUTCOME_COUNT]);

/* merge.c */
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

#endif
