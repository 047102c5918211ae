/* One check of one launch, and the parts of it that launch.c calls. Nothing outside this folder needs them. */
#ifndef PRELOAD_CHECK_CHECK_H
#define PRELOAD_CHECK_CHECK_H

#include "preload/cache/cache.h"
#include "preload/check/faults.h"
#include "preload/process/threads.h"
#include "preload/state/graphs/graphs.h"

/* What the engine was told of the device, where a verdict may rest on it. */
struct answers {
    bool was_asked_unmapped, said_unmapped, said_outside_writers, was_asked_textures;
    const char *limit; /* which of our limits left a question unanswered, or NULL */
};

/* The caller sets the first group and facts.shape, and releases the arena. */
struct check {
    struct function *function;
    const struct request *request; /* NULL in a post-mortem */
    const uint64_t *arguments;
    CUstream stream;                /* whose earlier work makes the device's data; NULL if that data cannot be known */
    uint64_t faulted_ticks;         /* in a post-mortem, when the launch was made; else 0 */
    const struct survey *survey;    /* or NULL. With one, the device's data is what */
    const struct effects *recalled; /* these have kept */
    struct arena arena;

    /* From check_gather_facts. The generations are read first, so that a change meanwhile makes the verdict stale. */
    struct launch_facts facts;
    CUfunction resolved;
    double began_ms;
    uint64_t attribute_generation, allocations_generation;

    /* From check_rehearse. The last four are the rehearsal's, less what is silenced or cannot be trusted. */
    struct rehearsal rehearsal;
    struct answers answers;
    enum verdict verdict;
    const char *reason;
    const struct finding *findings;
    size_t finding_count;

    bool is_recalled;       /* the rehearsal was an earlier one, from the store */
    uint64_t probe_witness; /* 0 unless a probe has failed */
    bool has_new_data;      /* a cached verdict would have held, but for the device's data */

    struct launch_verdict result; /* it holds references */
    bool is_cached, has_new_record;
};

/* rehearse.c. The first two need the function's lock. */

/* Opens the kernel, and asks the driver for the facts. The function's context must be current. */
bool check_gather_facts(struct check *check);
/* Needs the facts, and a function that has a kernel. */
void check_rehearse(struct check *check);
/* After a rehearsal, and with its needs: measures the traffic of the launch that has this record, and reports it. */
void check_traffic(struct check *check, uint64_t record);
/* Whether the device still holds the bytes that an earlier rehearsal read, and its probe passes. Needs the lock. */
bool check_data_holds(struct check *check, const struct rehearsal *rehearsal);
/* Needs the facts. */
struct residency check_residency(const struct check *check);
/* Needs the rehearsal too, if the kernel has one. The result points into the check. */
struct conditions check_conditions(const struct check *check);
/* By the options and the device. */
enum rehearsed_blocks check_blocks_wanted(void);

/* record.c */

/* The record of an unchecked launch, for the caller to complete. */
struct launch_record record_describe(const struct function *function, const struct launch_facts *facts);
/* Logs it, and returns its id. */
uint64_t record_write(struct launch_record *record);
/* The verdict that a record states. It does not refer to a logged record yet. */
struct launch_verdict record_verdict(const struct check *check, const struct launch_record *record,
                                     struct cached_findings *findings, CUresult refusal);
/* Verdicts for launches that go unchecked. Those with the same reason share a record. The first needs the lock. */
struct launch_verdict record_skipped(struct function *function, const struct request *request, enum skip skip);
struct launch_verdict record_unseen(const struct request *request, enum unseen unseen);

static inline unsigned record_skip_outcome(const struct function *function, enum skip skip)
{
    return skip == SKIP_PAUSED || !function->is_selected ? OUTCOME_EXCLUDED : VERDICT_UNCHECKED;
}

/* Fills in what the flight recorder keeps of a launch that goes ahead, except the id of its record. */
static inline void record_outline(struct flight_launch *flight, const struct function *function,
                                  const struct request *request, unsigned outcome)
{
    const struct launch_shape *shape = &request->key.shape;
    flight->stream = thread_stream_id(thread_own, request->stream);
    flight->context = (uintptr_t)request->context;
    flight->token = fault_token(function->serial, shape);
    memcpy(flight->grid, shape->grid, sizeof flight->grid);
    memcpy(flight->block, shape->block, sizeof flight->block);
    flight->dynamic_shared_bytes = shape->dynamic_shared_bytes;
    flight->argument_bytes = (uint16_t)function->argument_bytes;
    flight->outcome = (uint8_t)outcome;
    flight->rejected = false;
}

/* ration.c */

bool ration_denies(struct ration *ration);
/* Counts a rehearsal that began at `began_ms` and has just ended. Needs the function's lock. */
void ration_charge(struct ration *ration, uint64_t steps, bool is_repeat, double began_ms);

/* audit.c */

/* Whether ASYNCCHECK_INTERNAL_AUDIT is 1. */
bool audit_is_on(void);
/* `fresh` is NULL if the launch now breaks a launch rule. `reason` is that of its verdict, or NULL. */
void audit_compare(const struct function *function, const struct launch_verdict *cached,
                   const struct launch_verdict *fresh, const char *reason);

void audit_compare_recalled(const struct function *function, const struct rehearsal *recalled,
                            const struct rehearsal *fresh);

#endif
