/* One use of the engine on one launch: the facts that it needs, the rehearsal, and the findings that stand. */
#ifndef PRELOAD_TRIAL_H
#define PRELOAD_TRIAL_H

#include "preload/functions.h"

/* What the engine was told of the device, where a verdict may rest on it. */
struct answers {
    bool was_asked_unmapped, said_unmapped, said_outside_writers;
    const char *limit; /* one of ours that kept it from an answer, or NULL */
};

/* The caller sets the first group and facts.shape, holds the function's `judging`, and releases the arena. */
struct trial {
    struct function *function;
    const uint64_t *arguments;
    CUstream stream;        /* whose earlier work makes the device's data; NULL if that data cannot be known */
    uint64_t faulted_ticks; /* if not 0: when the launch was made, which the GPU may since have faulted on */

    struct launch_facts facts;
    CUfunction resolved;
    double began_ms;
    uint64_t attribute_generation, allocations_generation; /* from before anything was asked */

    struct arena arena;
    struct rehearsal rehearsal;
    struct answers answers;
    /* The rehearsal's own, less what the user has silenced and what cannot be trusted. */
    enum verdict verdict;
    const char *reason;
    const struct finding *findings;
    size_t finding_count;
};

/* Opens the kernel, and asks the driver for the facts. The function's context must be current. */
bool trial_prepare(struct trial *trial);
/* Needs the facts, and a function that has a kernel. */
void trial_rehearse(struct trial *trial);

#endif
