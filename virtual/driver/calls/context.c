/* Creating, resetting, destroying and waiting for contexts, which reaches all that they own. */
#include "virtual/driver/memory/arrays.h"
#include "virtual/driver/memory/regions.h"
#include "virtual/driver/modules/module.h"
#include "virtual/driver/streams/stream.h"

static const size_t default_limits[] = {
    [CU_LIMIT_STACK_SIZE] = 1024,
    [CU_LIMIT_PRINTF_FIFO_SIZE] = 8650752,
    [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20,
    [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
    [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64,
    [CU_LIMIT_SHMEM_SIZE] = 0, /* this and the persisting part of L2 depend on the model */
};

static struct CUctx_st primary;

static void start(CUcontext context)
{
    static unsigned long long last_id;
    context->id = ++last_id;
    context->fault = CUDA_SUCCESS;
    context->fault_seen = false;
    context->heap = (struct heap){0};
    context->cache_config = CU_FUNC_CACHE_PREFER_NONE;
    memcpy(context->limits, default_limits, sizeof default_limits);
    context->limits[CU_LIMIT_SHMEM_SIZE] = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    context->limits[CU_LIMIT_PERSISTING_L2_CACHE_SIZE] =
        (size_t)device_attribute(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE) * 3 / 10;
}

static void empty(CUcontext context)
{
    streams_drop(context);
    modules_drop(context, context == &primary);
    arrays_drop(context);
    regions_drop(context);
    start(context);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    LOCKED;
    CUresult status = device_check(device) ?: ANSWER(context, &primary);
    if (!status && !primary.retained++) {
        handle_open(&primary.handle, HANDLE_CONTEXT);
        start(&primary);
    }
    return status;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    LOCKED;
    CUresult status = device_check(device) ?: context_valid(&primary);
    if (!status && !--primary.retained) {
        empty(&primary);
        handle_close(&primary.handle);
    }
    return status;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    LOCKED;
    CUresult status = device_check(device);
    if (!status)
        empty(&primary);
    return status;
}

static CUresult set_flags(CUcontext context, unsigned flags)
{
    return require(!(flags & ~CU_CTX_FLAGS_MASK)) ?: (context->flags = flags, CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags)
{
    LOCKED;
    return device_check(device) ?: set_flags(&primary, flags);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    LOCKED;
    return device_check(device) ?: ANSWER(flags, primary.flags) ?: ANSWER(active, primary.retained > 0);
}

CUresult cuCtxSetFlags(unsigned flags)
{
    LOCKED;
    return context_check() ?: set_flags(context_current(), flags);
}

CUresult cuCtxCreate(CUcontext *out, CUctxCreateParams *params, unsigned flags, CUdevice device)
{
    LOCKED;
    CUresult status = device_check(device) ?: require(out && !(flags & ~CU_CTX_FLAGS_MASK));
    if (status)
        return status;
    if (params && (params->numExecAffinityParams || params->cigParams))
        return UNSUPPORTED("contexts on a part of the device");
    CUcontext context = handle_create(HANDLE_CONTEXT, sizeof *context);
    if (!context)
        return CUDA_ERROR_OUT_OF_MEMORY;
    start(context);
    context->flags = flags;
    status = cuCtxPushCurrent(context) ?: ANSWER(out, context);
    if (status)
        handle_destroy(&context->handle);
    return status;
}

CUresult cuCtxDestroy(CUcontext context)
{
    LOCKED;
    CUresult status = context == &primary ? CUDA_ERROR_INVALID_CONTEXT : context_valid(context);
    if (status)
        return status;
    if (context == context_current())
        cuCtxPopCurrent(NULL);
    empty(context);
    handle_destroy(&context->handle);
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    LOCKED;
    return context_check() ?: captures_forbid_context_wait() ?: context_wait();
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    CUresult status = cuCtxPushCurrent(context ?: context_current());
    if (status)
        return status;
    status = cuCtxSynchronize();
    cuCtxPopCurrent(NULL);
    return status;
}
