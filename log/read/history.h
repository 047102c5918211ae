/* What any number of logs say, merged: the one thing that every report is rendered from. */
#ifndef LOG_READ_HISTORY_H
#define LOG_READ_HISTORY_H

#include "base/arena.h"
#include "log/records/flight.h"
#include "log/records/records.h"

/* What is past a limit is counted but not shown, so that memory stays small however long the logs are. */
enum {
    HISTORY_MOST_CAUSES = 5000, /* of each severity, so that warnings never crowd out an error */
    HISTORY_MOST_KERNELS = 20000,
    HISTORY_MOST_SHAPES = 16, /* of one kernel with one verdict */
    HISTORY_MOST_SHAPES_IN_ALL = 40000,
    HISTORY_MOST_GAPS = 1000,
    HISTORY_MOST_TRAFFIC = 2000, /* lines with excess, and as many without */
    HISTORY_MOST_NAMES = 10,     /* of a cause's tests, or a gap's kernels */
    HISTORY_MOST_REMARKS = 200,
    HISTORY_MOST_FLIGHTS = 20000 /* in all */
};

/* Launches of one kernel with the same geometry, shared layout and verdict. */
struct shape {
    struct launch_record launch; /* the first */
    struct kernel_history *kernel;
    uint64_t record_count;
    uint64_t timed_count, total_ns; /* from CUPTI */
};

struct kernel_history {
    const char *name;
    bool selected;
    LIST(struct shape *) shapes;
    struct shape others;                  /* those past the limit, together */
    uint64_t shape_counts[OUTCOME_COUNT]; /* of `shapes` */
    uint64_t record_counts[OUTCOME_COUNT];
    const char *reason; /* the first one given for not checking it fully */
};

struct name_list {
    const char *at[HISTORY_MOST_NAMES];
    uint64_t count; /* may be more than `at` holds */
};

/* The findings of one rule at one place. */
struct cause {
    struct diagnostic diagnostic;  /* the first, with the counts of all */
    const struct shape *shape;     /* or NULL */
    const struct process *process; /* the first that had it; NULL if there is only one */
    uint64_t record_count;
    size_t position; /* in the logs */
    struct name_list tests;
};

struct history_gap {
    const char *reason;
    bool excluded;
    struct name_list kernels;
};

struct last_launch {
    struct flight_entry entry;
    const struct launch_record *launch; /* or NULL */
};

enum process_end { END_UNKNOWN, END_SUMMARY, END_ABRUPT, END_NOT_YET };

struct process {
    int64_t pid;
    const char *const *command;
    size_t word_count;
    const char *started, *flight_path;
    enum process_end end;
    int signal_number;
    const char *fault_call, *fault_error;
    uint64_t outcomes[OUTCOME_COUNT]; /* its launch records, until a summary or its ring gives all launches */
    bool counted_whole;
    LIST(struct last_launch) last_launches;
    uint64_t last_launches_past_limit;
};

struct history {
    LIST(struct cause *) causes;           /* errors first, then by the rank of their rules */
    LIST(struct kernel_history *) kernels; /* worst first */
    LIST(struct traffic_record *) traffic; /* summed by kernel and line, worst first */
    LIST(struct history_gap *) gaps;
    LIST(struct process *) processes;
    LIST(const char *) notes;    /* what the library remarked */
    LIST(const char *) problems; /* with the logs themselves */
    struct totals totals;        /* findings after the filters; launches before them */
    uint64_t findings_filtered, findings_past_limit, launches_past_limit;
    uint64_t remarks_past_limit; /* notes, problems and the reasons of gaps */
    bool strict;
    bool unreadable; /* some log could not be read at all */
};

static inline size_t name_list_held(const struct name_list *names)
{
    return names->count < HISTORY_MOST_NAMES ? names->count : HISTORY_MOST_NAMES;
}

/* Whether it died, is still running or met a GPU fault: its last launches are then of interest. */
static inline bool process_is_notable(const struct process *process)
{
    return process->end != END_SUMMARY || process->fault_error;
}

/* Whether a launch was left partial or unchecked, even if its kernel is past the limit. */
static inline bool history_has_gaps(const struct history *history)
{
    return history->totals.outcomes[VERDICT_PARTIAL] || history->totals.outcomes[VERDICT_UNCHECKED];
}

/* Sorts, and sums the processes. Call it once, when all is read. */
void history_settle(struct history *history);
/* The worst of its verdicts, or OUTCOME_EXCLUDED. */
unsigned kernel_outcome(const struct kernel_history *kernel);

#endif
