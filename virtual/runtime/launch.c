/* Launches, kernel attributes and occupancy. */
#include <cuda_runtime_api.h>

#include "virtual/runtime/runtime.h"

#define XYZ(dimensions) (dimensions).x, (dimensions).y, (dimensions).z

/* The arguments of a <<<>>> launch may themselves launch kernels. */
enum { MOST_NESTED_LAUNCHES = 16 };

static _Thread_local cudaLaunchConfig_t pending[MOST_NESTED_LAUNCHES];
static _Thread_local unsigned pending_count;

static unsigned narrow(size_t shared_bytes)
{
    return shared_bytes > UINT32_MAX ? UINT32_MAX : (unsigned)shared_bytes;
}

static CUlaunchConfig driver_config(const cudaLaunchConfig_t *config)
{
    return (CUlaunchConfig){XYZ(config->gridDim),
                            XYZ(config->blockDim),
                            narrow(config->dynamicSmemBytes),
                            config->stream,
                            (CUlaunchAttribute *)config->attrs,
                            config->numAttrs};
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                             cudaStream_t stream)
{
    return KERNEL_CALL(function, cuLaunchKernel((CUfunction)kernel, XYZ(grid), XYZ(block), narrow(shared_bytes), stream,
                                                arguments, NULL));
}

cudaError_t cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream)
{
    return KERNEL_CALL(function, cuLaunchCooperativeKernel((CUfunction)kernel, XYZ(grid), XYZ(block),
                                                           narrow(shared_bytes), stream, arguments));
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function, void **arguments)
{
    if (!config)
        return runtime_end(cudaErrorInvalidValue);
    CUlaunchConfig converted = driver_config(config);
    return KERNEL_CALL(function, cuLaunchKernelEx(&converted, (CUfunction)kernel, arguments, NULL));
}

cudaError_t cudaLaunchKernelExC_ptsz(const cudaLaunchConfig_t *config, const void *function, void **arguments)
{
    if (!config)
        return runtime_end(cudaErrorInvalidValue);
    cudaLaunchConfig_t own = *config;
    own.stream = own.stream ?: cudaStreamPerThread;
    return cudaLaunchKernelExC(&own, function, arguments);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): what nvcc makes of <<<>>> */

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream)
{
    if (pending_count == MOST_NESTED_LAUNCHES)
        return runtime_end(cudaErrorMemoryAllocation);
    pending[pending_count++] = (cudaLaunchConfig_t){grid, block, shared_bytes, stream, NULL, 0};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream)
{
    if (!pending_count)
        return runtime_end(cudaErrorMissingConfiguration);
    const cudaLaunchConfig_t *config = &pending[--pending_count];
    *grid = config->gridDim;
    *block = config->blockDim;
    *shared_bytes = config->dynamicSmemBytes;
    *stream = config->stream;
    return cudaSuccess;
}

__typeof__(cudaLaunchKernel) __cudaLaunchKernel __attribute__((alias("cudaLaunchKernel")));

cudaError_t __cudaLaunchKernel_ptsz(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                                    cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream ?: cudaStreamPerThread);
}

/* NOLINTEND(bugprone-reserved-identifier) */

static CUresult get_attributes(struct cudaFuncAttributes *out, CUkernel kernel)
{
    int values[CU_FUNC_ATTRIBUTE_MAX];
    for (int attribute = 0; attribute < CU_FUNC_ATTRIBUTE_MAX; attribute++) {
        CUresult status = cuKernelGetAttribute(&values[attribute], attribute, kernel, 0);
        if (status)
            return status;
    }
#define VALUE(name) values[CU_FUNC_ATTRIBUTE_##name]
    *out = (struct cudaFuncAttributes){
        .sharedSizeBytes = VALUE(SHARED_SIZE_BYTES),
        .constSizeBytes = VALUE(CONST_SIZE_BYTES),
        .localSizeBytes = VALUE(LOCAL_SIZE_BYTES),
        .maxThreadsPerBlock = VALUE(MAX_THREADS_PER_BLOCK),
        .numRegs = VALUE(NUM_REGS),
        .ptxVersion = VALUE(PTX_VERSION),
        .binaryVersion = VALUE(BINARY_VERSION),
        .cacheModeCA = VALUE(CACHE_MODE_CA),
        .maxDynamicSharedSizeBytes = VALUE(MAX_DYNAMIC_SHARED_SIZE_BYTES),
        .preferredShmemCarveout = VALUE(PREFERRED_SHARED_MEMORY_CARVEOUT),
        .clusterDimMustBeSet = VALUE(CLUSTER_SIZE_MUST_BE_SET),
        .requiredClusterWidth = VALUE(REQUIRED_CLUSTER_WIDTH),
        .requiredClusterHeight = VALUE(REQUIRED_CLUSTER_HEIGHT),
        .requiredClusterDepth = VALUE(REQUIRED_CLUSTER_DEPTH),
        .clusterSchedulingPolicyPreference = VALUE(CLUSTER_SCHEDULING_POLICY_PREFERENCE),
        .nonPortableClusterSizeAllowed = VALUE(NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
    };
    return CUDA_SUCCESS;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function)
{
    return KERNEL_CALL(function, require(attributes) ?: (int)get_attributes(attributes, kernel));
}

cudaError_t cudaGetKernel(cudaKernel_t *found, const void *function)
{
    return KERNEL_CALL(function,
                       require(found) ?: (*found = kernel, (int)cuKernelGetName(&(const char *){NULL}, kernel)));
}

static cudaError_t ask_clusters(CUresult (*ask)(int *, CUfunction, const CUlaunchConfig *), int *answer,
                                const void *function, const cudaLaunchConfig_t *config)
{
    if (!config)
        return runtime_end(cudaErrorInvalidValue);
    CUlaunchConfig converted = driver_config(config);
    return KERNEL_CALL(function, ask(answer, (CUfunction)kernel, &converted));
}

cudaError_t cudaOccupancyMaxActiveClusters(int *clusters, const void *function, const cudaLaunchConfig_t *config)
{
    return ask_clusters(cuOccupancyMaxActiveClusters, clusters, function, config);
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int *blocks, const void *function, const cudaLaunchConfig_t *config)
{
    return ask_clusters(cuOccupancyMaxPotentialClusterSize, blocks, function, config);
}
