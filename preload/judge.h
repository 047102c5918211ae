/* Judging a launch that the quick way could not settle: the launch rules, a rehearsal, and the record in the log. */
#ifndef PRELOAD_JUDGE_H
#define PRELOAD_JUDGE_H

#include "preload/faults.h"
#include "preload/request.h"
#include "preload/threads.h"

struct judgement {
    struct ruling ruling; /* the caller owns a reference to its findings */
    bool is_new;          /* its record has just been written */
    bool is_cached;
    bool is_doomed; /* there is no ruling: a launch rule expects the driver to refuse the launch */
};

/* The arguments are in `self`. */
struct judgement judge_launch(struct function *function, const struct request *request, struct thread *self);
/*
 * The ruling on a launch that the driver turned down with `result`, or took against our expectation.
 * Unless `always`, there is none if the launch breaks no rule.
 */
bool judge_answer(struct function *function, const struct request *request, CUresult result, bool always,
                  struct ruling *ruling);
/* For a launch that is left unchecked. */
struct ruling judge_skip(struct function *function, const struct request *request, enum skip skip);
/* For a launch of a kernel that the driver would not describe. */
struct ruling judge_stranger(const struct request *request);
/* Counts a graph's kernels that we cannot see as one unchecked launch. */
void judge_unseen(enum unseen unseen, CUstream stream);

static inline unsigned judge_skip_outcome(const struct function *function, enum skip skip)
{
    return skip == SKIP_PAUSED || !function->is_selected ? OUTCOME_EXCLUDED : VERDICT_UNCHECKED;
}

/* All that the flight recorder keeps of a launch that goes ahead, but for its record. */
static inline void judge_outline(struct flight_launch *flight, const struct function *function,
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

#endif
