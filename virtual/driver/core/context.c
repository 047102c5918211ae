/* Each thread's stack of contexts, a context's settings, and what kernels have printed. */
#include <cudaProfiler.h>
#include <stdio.h>

#include "virtual/driver/core/driver.h"

enum { MOST_NESTED_CONTEXTS = 64, API_VERSION = 3020 };

static _Thread_local CUcontext stack[MOST_NESTED_CONTEXTS];
static _Thread_local unsigned depth;

CUcontext context_current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUresult context_valid(CUcontext context)
{
    if (context && handle_find(context, HANDLE_CONTEXT))
        return CUDA_SUCCESS;
    return driver_check() ? CUDA_ERROR_NOT_INITIALIZED : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult context_check(void)
{
    CUcontext context = context_current();
    return context_valid(context) ?: context->fault_seen ? context->fault : CUDA_SUCCESS;
}

static struct {
    FILE *stream;
    char *text;
    size_t length;
} output;

void device_output_flush(void)
{
    if (!output.stream)
        return;
    if (fclose(output.stream) == 0)
        fwrite(output.text, 1, output.length, stdout);
    fflush(stdout);
    free(output.text);
    output.stream = NULL;
}

void device_output_write(CUcontext context, const char *text, size_t length)
{
    output.stream = output.stream ?: open_memstream(&output.text, &output.length);
    fwrite(text, 1, length, output.stream ?: stdout);
    /* A GPU would start to lose the oldest text. */
    if (output.stream && (size_t)ftell(output.stream) > context->limits[CU_LIMIT_PRINTF_FIFO_SIZE])
        device_output_flush();
}

CUresult context_wait(void)
{
    CUcontext context = context_current();
    device_output_flush();
    context->fault_seen = context->fault != CUDA_SUCCESS;
    return context->fault;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    LOCKED;
    CUresult status = context_valid(context) ?: depth < MOST_NESTED_CONTEXTS ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    if (!status)
        stack[depth++] = context;
    return status;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = context_current();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    LOCKED;
    CUresult status = context ? context_valid(context) : driver_check();
    if (status)
        return status;
    depth -= depth > 0;
    if (context)
        stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    LOCKED;
    return driver_check() ?: ANSWER(context, context_current());
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context)
{
    LOCKED;
    return context_valid(context ?: context_current()) ?: ANSWER(device, 0);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    LOCKED;
    context = context ?: context_current();
    return context_valid(context) ?: ANSWER(id, context->id);
}

CUresult cuCtxGetApiVersion(CUcontext context, unsigned *version)
{
    LOCKED;
    return context_valid(context ?: context_current()) ?: ANSWER(version, API_VERSION);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type */
#define GETTER(name, type, value)                     \
    CUresult name(type *out)                          \
    {                                                 \
        LOCKED;                                       \
        return context_check() ?: ANSWER(out, value); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

GETTER(cuCtxGetFlags, unsigned, context_current()->flags)
GETTER(cuCtxGetCacheConfig, CUfunc_cache, context_current()->cache_config)
GETTER(cuCtxGetSharedMemConfig, CUsharedconfig, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE)

static CUresult limit_check(CUlimit limit)
{
    return context_check()
               ?: require((size_t)limit < COUNT_OF(context_current()->limits))
               ?: limit == CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH ? CUDA_ERROR_UNSUPPORTED_LIMIT : CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    LOCKED;
    return limit_check(limit) ?: (context_current()->limits[limit] = value, CUDA_SUCCESS);
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    LOCKED;
    return limit_check(limit) ?: ANSWER(value, context_current()->limits[limit]);
}

CUresult cuCtxSetCacheConfig(CUfunc_cache config)
{
    LOCKED;
    return context_check()
               ?: require(config <= CU_FUNC_CACHE_PREFER_EQUAL)
               ?: (context_current()->cache_config = config, CUDA_SUCCESS);
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    LOCKED;
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_STREAM_PRIORITY;
    return context_check();
}

/* The calls below have no effect that a program can see on these GPUs either. */

CUresult cuCtxSetSharedMemConfig(CUsharedconfig config)
{
    LOCKED;
    return context_check() ?: require(config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
}

CUresult cuProfilerStart(void)
{
    LOCKED;
    return context_check();
}
