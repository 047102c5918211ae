/* The exported driver entry points, made from hooks.def. They only translate and forward. */
#include "preload/attributes.h"
#include "preload/contexts.h"
#include "preload/faults.h"
#include "preload/gate.h"
#include "preload/graphs.h"
#include "preload/linking.h"
#include "preload/lookup.h"
#include "preload/memory.h"
#include "preload/modules.h"
#include "preload/tensor_maps.h"
#include "preload/waits.h"

#define SPREAD(shape)                                                                                        \
    (shape).grid[0], (shape).grid[1], (shape).grid[2], (shape).block[0], (shape).block[1], (shape).block[2], \
        (shape).dynamic_shared_bytes

static inline CUresult launch_plain(__typeof__(cuLaunchKernel) *real, const char *call, struct request *request,
                                    CUstream stream)
{
    CUresult refusal = gate_admit(request);
    if (refusal)
        return refusal;
    return gate_finish(request, call,
                       real(request->handle, SPREAD(request->key.shape), stream, request->parameters, request->extra));
}

static inline CUresult launch_cooperative(__typeof__(cuLaunchCooperativeKernel) *real, const char *call,
                                          struct request *request, CUstream stream)
{
    CUresult refusal = gate_admit(request);
    if (refusal)
        return refusal;
    return gate_finish(request, call, real(request->handle, SPREAD(request->key.shape), stream, request->parameters));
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
    CUresult refusal = gate_admit(&request);
    return refusal ? refusal : gate_finish(&request, call, real(config, function, parameters, extra));
}

#define HOOK_VARIANT(name, default_stream, parameters, result)           \
    EXPORT CUresult name parameters                                      \
    {                                                                    \
        __typeof__(name) *real = driver()->hooked[HOOK_##name];          \
        __attribute__((unused)) const char *call = #name;                \
        __attribute__((unused)) CUstream null_stream = (default_stream); \
        return (result);                                                 \
    }
#include "preload/hooks.def"

const struct hook hooks[HOOK_COUNT] = {
#define HOOK_VARIANT(name, default_stream, parameters, result) {#name, (void *)(name)},
#include "preload/hooks.def"
};
