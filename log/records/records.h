/* What the log's records hold, as data: the writer takes these, and the reader gives them back. */
#ifndef LOG_RECORDS_RECORDS_H
#define LOG_RECORDS_RECORDS_H

#include "engine/engine.h"

enum { LOG_FORMAT = 1 };

struct logged_variable {
    const char *name;
    uint32_t offset, size_bytes, align;
};

struct logged_parameter {
    uint32_t offset, size_bytes;
};

/* One for each new launch shape. What is not known is 0 or NULL. */
struct launch_record {
    uint64_t id;        /* from 1, unique in the process */
    const char *kernel; /* demangled */
    const char *device; /* "NVIDIA H100 80GB HBM3" */
    uint32_t grid[3], block[3], cluster[3];
    bool cooperative;
    uint32_t registers;
    uint32_t static_shared_bytes, dynamic_shared_bytes;
    const struct logged_variable *variables;
    size_t variable_count;
    const struct logged_parameter *parameters; /* lets a report split the flight recorder's argument bytes */
    size_t parameter_count;
    uint32_t blocks_per_sm;
    uint64_t resident_blocks;
    const char *limiter; /* "threads", "registers", "shared memory", "blocks", ... */
    enum verdict verdict;
    /* Why it is not fully checked, and what to do. Summaries group kernels by this text, so it should not name one. */
    const char *reason;
    bool excluded; /* unchecked at the user's wish (a filter, a pause): --strict does not count it */
    bool rejected;
    uint64_t blocks_rehearsed, blocks_covered;
    bool recalled; /* its verdict was found among those that are kept on disk */
    double rehearsal_ms;
};

struct cupti_record {
    uint64_t launch;
    uint32_t grid[3], block[3];
    uint32_t registers, static_shared_bytes, dynamic_shared_bytes;
    uint64_t duration_ns;
};

/* A frame of the host's call stack. */
struct host_frame {
    const char *function, *object, *file; /* each may be NULL */
    uint32_t line;
};

struct traffic_record {
    uint64_t launch;
    const char *kernel, *code; /* the latter is the source line, or NULL */
    struct traffic traffic;
};

/* The source round a site. It is kept in the log, so that a report needs the log alone. */
struct excerpt {
    uint32_t first_line;
    const char *const *lines;
    size_t line_count;
};

/* A finding, with all that is known of where it arose. */
struct diagnostic {
    struct finding finding;
    const char *rule; /* its id as text: a newer log may hold rules that this release lacks */
    uint64_t launch;
    const char *kernel;
    const char *label; /* the test that was running, or NULL */
    bool rejected;
    const struct excerpt *excerpts; /* one for each site, or NULL */
    const struct host_frame *stack;
    size_t stack_depth;
};

static inline const char *severity_name(enum severity severity)
{
    return severity == SEVERITY_ERROR ? "error" : "warning";
}

/* Without line information a site is in the PTX, whose file is NULL. */
const char *site_file(const struct site *site);
uint32_t site_line(const struct site *site);
bool same_file(const char *a, const char *b);

/*
 * Findings have one cause, and one hash, if they are of one rule and kernel, at the same places by the same calls, and
 * their messages differ in quantities only.
 */
uint64_t diagnostic_cause(const struct diagnostic *diagnostic);
uint64_t launch_blocks(const struct launch_record *launch);
/* Whether it has no error, and a verdict that speaks for only some of its blocks. */
bool launch_is_partly_covered(const struct launch_record *launch);

#endif
