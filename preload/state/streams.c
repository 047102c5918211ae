#include "preload/state/streams.h"

#include "preload/process/threads.h"
#include "preload/state/green.h"

enum { MAX_DEFERRED = 256 };

struct deferred {
    CUcontext context;
    uint64_t stream;
    const struct thread *thread;
    CUresult refusal;
};

static struct deferred deferred[MAX_DEFERRED];
static _Atomic size_t deferred_count;

bool stream_is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    /* The query fails for the legacy stream while a blocking stream captures; so will the program's own call. */
    return streams_are_capturing() &&
           (driver()->cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS || status != CU_STREAM_CAPTURE_STATUS_NONE);
}

CUcontext stream_context(CUstream stream, CUcontext current)
{
    CUcontext own;
    if (stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD || stream_is_capturing(stream) ||
        driver()->cuStreamGetCtx(stream, &own) != CUDA_SUCCESS)
        return current;
    return green_owner(own) == green_owner(current) ? own : current;
}

void streams_defer_refusal(CUcontext context, CUstream stream, CUresult refusal)
{
    context = green_owner(context);
    struct deferred added = {context, thread_stream_id(thread_own, stream), thread_own, refusal};
    process_lock();
    size_t i = 0;
    while (i < deferred_count &&
           (deferred[i].context != context || deferred[i].stream != added.stream || deferred[i].thread != added.thread))
        i++;
    if (i == deferred_count && i < MAX_DEFERRED)
        deferred[deferred_count++] = added;
    process_unlock();
}

/* A thread that waits for its own stream is not handed the refusal of another thread's launch in another stream. */
static bool is_covered(const struct deferred *refused, enum wait_kind kind, uint64_t stream)
{
    return refused->thread == thread_own || kind == WAIT_CONTEXT || kind == WAIT_EVENT ||
           (kind == WAIT_STREAM && refused->stream == stream);
}

CUresult streams_take_refusal(CUcontext context, enum wait_kind kind, uint64_t stream_id)
{
    if (!deferred_count)
        return CUDA_SUCCESS;
    CUresult refusal = CUDA_SUCCESS;
    size_t kept = 0;
    context = green_owner(context ? context : driver_current_context());
    process_lock();
    for (size_t i = 0; i < deferred_count; i++) {
        if (deferred[i].context != context || !is_covered(&deferred[i], kind, stream_id))
            deferred[kept++] = deferred[i];
        else if (!refusal)
            refusal = deferred[i].refusal;
    }
    deferred_count = kept;
    process_unlock();
    return refusal;
}
