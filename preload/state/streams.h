/*
 * What we know of streams: whether they are being captured, and which hold a refusal that no wait has returned yet.
 * Many programs check only their waits for errors, so the next wait returns a refused launch's code once more.
 */
#ifndef PRELOAD_STATE_STREAMS_H
#define PRELOAD_STATE_STREAMS_H

#include "preload/process/driver.h"

/* Whether any stream of the process is. */
static inline bool streams_are_capturing(void)
{
    return slow_path & SLOW_CAPTURES;
}

bool stream_is_capturing(CUstream stream);
/* Where green contexts exist, a launch runs in its stream's context, whichever is current. */
CUcontext stream_context(CUstream stream, CUcontext current);

enum wait_kind {
    WAIT_CONTEXT, /* for all of a context */
    WAIT_STREAM,
    WAIT_EVENT, /* for part of some stream */
    WAIT_OTHER, /* a call that may or may not have waited */
    WAIT_NONE,
};

void streams_defer_refusal(CUcontext context, CUstream stream, CUresult refusal);
/* Removes the refusals that a wait covers, and returns the first, or CUDA_SUCCESS. A NULL context is the current one.
 */
CUresult streams_take_refusal(CUcontext context, enum wait_kind kind, uint64_t stream_id);

#endif
