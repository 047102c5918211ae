/* The exported driver entry points, made from hooks.def. They only translate and forward. */
#include "preload/hooks/hooks.h"
#include "cupti/recorder.h"
#include "preload/check/between/between.h"
#include "preload/check/faults.h"
#include "preload/check/launch.h"
#include "preload/process/loader.h"
#include "preload/process/threads.h"
#include "preload/state/green.h"
#include "preload/state/memory/unwritten.h"
#include "preload/state/modules.h"
#include "preload/state/streams.h"
#include "preload/state/textures.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* programs still call what we hook */

#define SPREAD(shape)                                                                                        \
    (shape).grid[0], (shape).grid[1], (shape).grid[2], (shape).block[0], (shape).block[1], (shape).block[2], \
        (shape).dynamic_shared_bytes

static inline CUresult launch_plain(__typeof__(cuLaunchKernel) *real, const char *call, struct request *request,
                                    CUstream stream)
{
    CUresult refusal = check_launch(request);
    if (refusal)
        return check_launch_end(request, refusal);
    return check_launch_result(
        request, call, real(request->handle, SPREAD(request->key.shape), stream, request->parameters, request->extra));
}

static inline CUresult launch_cooperative(__typeof__(cuLaunchCooperativeKernel) *real, const char *call,
                                          struct request *request, CUstream stream)
{
    CUresult refusal = check_launch(request);
    if (refusal)
        return check_launch_end(request, refusal);
    return check_launch_result(request, call,
                               real(request->handle, SPREAD(request->key.shape), stream, request->parameters));
}

static inline CUresult launch_configured(__typeof__(cuLaunchKernelEx) *real, const char *call, CUstream null_stream,
                                         const CUlaunchConfig *config, CUfunction function, void **parameters,
                                         void **extra)
{
    if (!config || (config->numAttrs && !config->attrs))
        return real(config, function, parameters, extra);
    struct request request = {
        .handle = function,
        .stream = config->hStream ? config->hStream : null_stream,
        .parameters = parameters,
        .extra = extra,
        .key.shape = {.grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                      .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                      .dynamic_shared_bytes = config->sharedMemBytes},
    };
    for (unsigned i = 0; i < config->numAttrs; i++)
        request_apply(&request, config->attrs[i].id, &config->attrs[i].value);
    CUresult refusal = check_launch(&request);
    return refusal ? check_launch_end(&request, refusal)
                   : check_launch_result(&request, call, real(config, function, parameters, extra));
}

/* When this thread's current wait began: launches made since by other threads are not covered by it. */
static _Thread_local uint64_t wait_began_ticks;

/*
 * Tells the flight recorder which launches have ended well, and returns what the program is to see. `handle` is the
 * stream or the context that was waited for; a NULL context is the current one.
 */
static CUresult waited(const char *call, enum wait_kind kind, void *handle, CUresult result)
{
    struct thread *self = result == CUDA_SUCCESS && kind != WAIT_NONE ? thread_self() : NULL;
    if (!self)
        return faults_watch(call, result);
    if (kind == WAIT_CONTEXT && !handle)
        handle = driver_current_context();
    uint64_t id = thread_stream_id(self, handle);
    if (kind == WAIT_CONTEXT || kind == WAIT_STREAM)
        flight_synchronized(&self->flight, id, wait_began_ticks);
    recorder_rest(contexts_are_idle);
    return streams_take_refusal(kind == WAIT_CONTEXT ? handle : NULL, kind, id);
}

static inline void *real_function(enum hook_id hook)
{
    void *real = hook_reals[hook];
    return __builtin_expect(real != NULL, 1) ? real : lookup_real(hook);
}

#define HOOK_VARIANT(name, default_stream, parameters, result)           \
    EXPORT CUresult name parameters                                      \
    {                                                                    \
        __typeof__(name) *real = real_function(HOOK_##name);             \
        __attribute__((unused)) CUresult returned;                       \
        __attribute__((unused)) struct transfer moved;                   \
        __attribute__((unused)) const char *call = #name;                \
        __attribute__((unused)) CUstream null_stream = (default_stream); \
        return (result);                                                 \
    }
#include "preload/hooks/hooks.def"

const struct hook hooks[HOOK_COUNT] = {
#define HOOK_VARIANT(name, default_stream, parameters, result) {#name, (void *)(name)},
#include "preload/hooks/hooks.def"
};
