/* The calls that launch a kernel. All go through cuLaunchKernelEx. */
#include "virtual/driver/streams/stream.h"

static CUresult record_events(const CUlaunchConfig *config)
{
    CUresult status = CUDA_SUCCESS;
    for (unsigned i = 0; !status && i < config->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &config->attrs[i];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
            status = cuEventRecord(attribute->value.programmaticEvent.event, config->hStream);
        else if (attribute->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            status = cuEventRecord(attribute->value.launchCompletionEvent.event, config->hStream);
    }
    return status;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction handle, void **params, void **extra)
{
    LOCKED;
    struct work work = {CU_GRAPH_NODE_TYPE_KERNEL, .kernel.handle = handle};
    CUstream stream = config ? config->hStream : NULL;
    CUresult status = stream_resolve(&stream);
    if (status)
        return status;
    status = function_prepare(&work.kernel.function, handle)
                          ?: launch_configure(&work.kernel, config)
                          ?: launch_check(&work.kernel)
                          ?: launch_take_arguments(&work.kernel, params, extra)
                          ?: stream_submit(stream, &work)
                          ?: record_events(config);
    work_release(&work);
    if (status && stream->capture)
        captures_forbid_stream_use(stream);
    return status;
}

CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig *config, CUfunction function, void **params, void **extra)
{
    if (!config)
        return CUDA_ERROR_INVALID_VALUE;
    CUlaunchConfig own = *config;
    own.hStream = own.hStream ?: CU_STREAM_PER_THREAD;
    return cuLaunchKernelEx(&own, function, params, extra);
}

#define GEOMETRY \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y, unsigned z, unsigned shared_bytes

CUresult cuLaunchKernel(CUfunction function, GEOMETRY, CUstream stream, void **params, void **extra)
{
    CUlaunchConfig config = {grid_x, grid_y, grid_z, x, y, z, shared_bytes, stream, NULL, 0};
    return cuLaunchKernelEx(&config, function, params, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, GEOMETRY, CUstream stream, void **params)
{
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {grid_x, grid_y, grid_z, x, y, z, shared_bytes, stream, &cooperative, 1};
    return cuLaunchKernelEx(&config, function, params, NULL);
}
