/* Events. The times that they measure are the interpreter's, not a GPU's. */
#include <time.h>

#include "virtual/driver/streams/stream.h"

enum { EVENT_FLAGS = CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS };

static CUresult event_check(CUevent event)
{
    return context_check() ?: handle_check(event, HANDLE_EVENT);
}

void event_stamp(CUevent event)
{
    if (event_check(event)) /* a graph may have outlived it */
        return;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->recorded_ms = (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
    event->capture_id = 0;
}

void event_destroy(void *event)
{
    node_set_clear(&((CUevent)event)->dependencies);
    handle_destroy(event);
}

CUresult cuEventCreate(CUevent *out, unsigned flags)
{
    LOCKED;
    CUresult status = context_check() ?: require(out && !(flags & ~EVENT_FLAGS));
    if (status)
        return status;
    CUevent event = handle_create(HANDLE_EVENT, sizeof *event);
    if (!event)
        return CUDA_ERROR_OUT_OF_MEMORY;
    event->handle.owner = context_current();
    event->flags = flags;
    *out = event;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    LOCKED;
    return event_check(event) ?: (event_destroy(event), CUDA_SUCCESS);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    LOCKED;
    CUresult status = event_check(event) ?: stream_resolve(&stream) ?: require(flags <= CU_EVENT_RECORD_EXTERNAL);
    if (status)
        return status;
    if (stream->capture && flags != CU_EVENT_RECORD_EXTERNAL)
        return capture_record(stream, event);
    return stream_submit(stream, &(struct work){CU_GRAPH_NODE_TYPE_EVENT_RECORD, .event = event});
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event)
{
    LOCKED;
    CUresult status = event_check(event) ?: event->handle.owner == context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    return status ?: captures_forbid_context_wait() ?: cuEventRecord(event, CU_STREAM_LEGACY);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    LOCKED;
    CUresult status = event_check(event) ?: stream_resolve(&stream) ?: require(flags <= CU_EVENT_WAIT_EXTERNAL);
    if (status)
        return status;
    if ((stream->capture || event->capture_id) && flags != CU_EVENT_WAIT_EXTERNAL)
        return capture_wait(stream, event);
    return stream_submit(stream, &(struct work){CU_GRAPH_NODE_TYPE_WAIT_EVENT, .event = event});
}

CUresult cuEventQuery(CUevent event)
{
    LOCKED;
    return event_check(event) ?: captures_forbid_event_use(event) ?: captures_forbid_unsafe_call() ?: context_wait();
}

static CUresult timed_check(CUevent event)
{
    return cuEventQuery(event)
               ?: event->recorded_ms && !(event->flags & CU_EVENT_DISABLE_TIMING) ? CUDA_SUCCESS
                                                                                  : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventElapsedTime(float *elapsed_ms, CUevent start, CUevent end)
{
    LOCKED;
    return timed_check(start) ?: timed_check(end) ?: ANSWER(elapsed_ms, (float)(end->recorded_ms - start->recorded_ms));
}
