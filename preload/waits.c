#include "preload/waits.h"

#include "preload/driver.h"
#include "preload/faults.h"
#include "preload/green.h"
#include "preload/process.h"
#include "preload/threads.h"

enum { MAX_DEFERRED = 256 };

struct deferred {
    CUcontext context;
    uint64_t stream;
    const struct thread *thread;
    CUresult refusal;
};

static struct deferred deferred[MAX_DEFERRED];
static _Atomic size_t deferred_count;

void waits_defer(CUcontext context, CUstream stream, CUresult refusal)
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
static bool is_heard(const struct deferred *refused, enum wait_kind kind, uint64_t stream)
{
    return refused->thread == thread_own || kind == WAIT_CONTEXT || kind == WAIT_EVENT ||
           (kind == WAIT_STREAM && refused->stream == stream);
}

static CUresult take(CUcontext context, enum wait_kind kind, uint64_t stream)
{
    CUresult refusal = CUDA_SUCCESS;
    size_t kept = 0;
    context = green_owner(context);
    process_lock();
    for (size_t i = 0; i < deferred_count; i++) {
        if (deferred[i].context != context || !is_heard(&deferred[i], kind, stream))
            deferred[kept++] = deferred[i];
        else if (!refusal)
            refusal = deferred[i].refusal;
    }
    deferred_count = kept;
    process_unlock();
    return refusal;
}

void waits_forget(CUcontext context)
{
    take(context, WAIT_CONTEXT, 0);
}

static _Thread_local uint64_t began_ticks;

void waits_begin(void)
{
    began_ticks = flight_ticks();
}

CUresult waits_end(const char *call, enum wait_kind kind, void *handle, CUresult result)
{
    struct thread *self = result == CUDA_SUCCESS ? thread_self() : NULL;
    if (!self)
        return faults_watch(call, result);
    if (kind == WAIT_CONTEXT && !handle)
        handle = driver_current_context();
    uint64_t id = thread_stream_id(self, handle);
    if (kind == WAIT_CONTEXT || kind == WAIT_STREAM)
        flight_synchronized(&self->flight, id, began_ticks);
    return deferred_count ? take(kind == WAIT_CONTEXT ? handle : driver_current_context(), kind, id) : result;
}
