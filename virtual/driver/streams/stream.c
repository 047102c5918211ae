/* Streams and host functions. */
#include "virtual/driver/streams/stream.h"

#include "log/common/shield.h"

struct CUstream_st legacy_stream = {.id = 1};

static _Thread_local struct CUstream_st thread_stream;
static unsigned long long last_id = 1;

CUresult stream_resolve(CUstream *stream)
{
    if (!*stream || *stream == CU_STREAM_LEGACY)
        *stream = &legacy_stream;
    else if (*stream == CU_STREAM_PER_THREAD)
        *stream = &thread_stream;
    else if (*stream != &legacy_stream && *stream != &thread_stream && !handle_find(*stream, HANDLE_STREAM))
        return context_check() ?: CUDA_ERROR_INVALID_HANDLE;
    if (!(*stream)->id)
        (*stream)->id = ++last_id;
    return context_check();
}

CUresult stream_submit(CUstream stream, const struct work *work)
{
    if (stream->capture)
        return capture_add(stream, work);
    CUresult status = captures_forbid_stream_use(stream);
    if (!status)
        work_run(work);
    return status;
}

CUresult cuStreamCreateWithPriority(CUstream *out, unsigned flags, int priority)
{
    LOCKED;
    CUresult status = context_check() ?: require(out && flags <= CU_STREAM_NON_BLOCKING);
    if (status)
        return status;
    CUstream stream = handle_create(HANDLE_STREAM, sizeof *stream);
    if (!stream)
        return CUDA_ERROR_OUT_OF_MEMORY;
    stream->handle.owner = context_current();
    stream->flags = flags;
    stream->attributes[CU_LAUNCH_ATTRIBUTE_PRIORITY].priority = priority > 0 ? 0
                                                                : priority < GREATEST_STREAM_PRIORITY
                                                                    ? GREATEST_STREAM_PRIORITY
                                                                    : priority;
    *out = stream;
    return CUDA_SUCCESS;
}

static void destroy(void *stream)
{
    capture_abandon(stream);
    handle_destroy(stream);
}

CUresult cuStreamDestroy(CUstream stream)
{
    LOCKED;
    return context_check() ?: handle_check(stream, HANDLE_STREAM) ?: (destroy(stream), CUDA_SUCCESS);
}

void streams_drop(CUcontext owner)
{
    handle_each(HANDLE_STREAM, owner, destroy);
    handle_each(HANDLE_EVENT, owner, event_destroy);
}

CUresult cuStreamQuery(CUstream stream)
{
    LOCKED;
    return stream_resolve(&stream) ?: captures_forbid_stream_use(stream) ?: captures_forbid_unsafe_call() ?: context_wait();
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type */
#define GETTER(name, type, value)                             \
    CUresult name(CUstream stream, type *out)                 \
    {                                                         \
        LOCKED;                                               \
        return stream_resolve(&stream) ?: ANSWER(out, value); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

GETTER(cuStreamGetFlags, unsigned, stream->flags)
GETTER(cuStreamGetPriority, int, stream->attributes[CU_LAUNCH_ATTRIBUTE_PRIORITY].priority)
GETTER(cuStreamGetId, unsigned long long, stream->id)
GETTER(cuStreamGetDevice, CUdevice, 0)
GETTER(cuStreamGetCtx, CUcontext, stream->handle.owner ?: context_current())

CUresult cuStreamGetAttribute(CUstream stream, CUstreamAttrID id, CUstreamAttrValue *value)
{
    LOCKED;
    return stream_resolve(&stream) ?: require(id < COUNT_OF(stream->attributes)) ?: ANSWER(value, stream->attributes[id]);
}

CUresult cuStreamSetAttribute(CUstream stream, CUstreamAttrID id, const CUstreamAttrValue *value)
{
    LOCKED;
    return stream_resolve(&stream)
               ?: require(value && id < COUNT_OF(stream->attributes))
               ?: (stream->attributes[id] = *value, CUDA_SUCCESS);
}

CUresult cuStreamCopyAttributes(CUstream to, CUstream from)
{
    LOCKED;
    CUresult status = stream_resolve(&to) ?: stream_resolve(&from);
    if (!status)
        memmove(to->attributes, from->attributes, sizeof to->attributes);
    return status;
}

/* Whether a host function is due now, and not captured or dropped after a fault. */
static CUresult submit_host(CUstream stream, CUDA_HOST_NODE_PARAMS host, bool *due)
{
    LOCKED;
    CUresult status = stream_resolve(&stream) ?: require(host.fn);
    if (status || stream->capture)
        return status ?: capture_add(stream, &(struct work){CU_GRAPH_NODE_TYPE_HOST, .host = host});
    status = captures_forbid_stream_use(stream);
    *due = !status && !context_current()->fault;
    return status;
}

/* On a GPU it would run on the driver's thread, which nobody cancels. */
static void call_host(CUhostFn function, void *data)
{
    shield_raise();
    shield_call_host(function, data);
    shield_lower();
}

/* The function runs without the lock: it may wait for a thread that uses the device. */
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    bool due = false;
    CUresult status = submit_host(stream, (CUDA_HOST_NODE_PARAMS){function, data}, &due);
    if (due)
        call_host(function, data);
    return status;
}

static CUresult callback_check(CUstream stream, CUresult *fault)
{
    LOCKED;
    return stream_resolve(&stream) ?: captures_forbid_stream_use(stream) ?: ANSWER(fault, context_current()->fault);
}

struct callback {
    CUstreamCallback function;
    CUstream stream;
    CUresult fault;
    void *data;
};

static void call_back(void *argument)
{
    const struct callback *callback = argument;
    callback->function(callback->stream, callback->fault, callback->data);
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data, unsigned flags)
{
    CUresult fault = CUDA_SUCCESS;
    CUresult status = require(callback && !flags) ?: callback_check(stream, &fault);
    if (!status)
        call_host(call_back, &(struct callback){callback, stream, fault, data});
    return status;
}
