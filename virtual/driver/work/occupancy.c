/* Occupancy: of blocks by the toolkit's own calculator, and of clusters by the sizes of the model's GPCs. */
#include <cuda_occupancy.h>

#include "virtual/driver/work/work.h"

enum { PORTABLE_CLUSTER_BLOCKS = 8, LARGEST_CLUSTER_BLOCKS = 16, CLUSTERED_BLOCKS_PER_SM = 8, SMS_PER_TPC = 2 };

struct calculator {
    cudaOccDeviceProp device;
    cudaOccFuncAttributes kernel;
    cudaOccDeviceState state;
};

#define DEVICE(name) device_attribute(CU_DEVICE_ATTRIBUTE_##name)
#define INPUTS(calculator) &(calculator).device, &(calculator).kernel, &(calculator).state

static struct calculator calculator_for(const struct function *function)
{
    struct kernel_limits limits = function_limits(function);
    return (struct calculator){
        .device =
            {
                .computeMajor = DEVICE(COMPUTE_CAPABILITY_MAJOR),
                .computeMinor = DEVICE(COMPUTE_CAPABILITY_MINOR),
                .maxThreadsPerBlock = DEVICE(MAX_THREADS_PER_BLOCK),
                .maxThreadsPerMultiprocessor = DEVICE(MAX_THREADS_PER_MULTIPROCESSOR),
                .regsPerBlock = DEVICE(MAX_REGISTERS_PER_BLOCK),
                .regsPerMultiprocessor = DEVICE(MAX_REGISTERS_PER_MULTIPROCESSOR),
                .warpSize = DEVICE(WARP_SIZE),
                .sharedMemPerBlock = DEVICE(MAX_SHARED_MEMORY_PER_BLOCK),
                .sharedMemPerMultiprocessor = DEVICE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
                .numSms = DEVICE(MULTIPROCESSOR_COUNT),
                .sharedMemPerBlockOptin = DEVICE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
                .reservedSharedMemPerBlock = DEVICE(RESERVED_SHARED_MEMORY_PER_BLOCK),
            },
        .kernel =
            {
                .maxThreadsPerBlock = limits.max_threads,
                .numRegs = limits.registers,
                .sharedSizeBytes = limits.static_shared_bytes,
                .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                .maxDynamicSharedSizeBytes = limits.max_dynamic_shared_bytes,
                .numBlockBarriers = function->resources.barriers,
            },
        .state =
            {
                .cacheConfig = (cudaOccCacheConfig)function->cache_config,
                .carveoutConfig = function->attributes[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT],
            },
    };
}

uint32_t occupancy_blocks_per_sm(const struct function *function, uint64_t threads, size_t dynamic_shared_bytes)
{
    struct calculator calculator = calculator_for(function);
    cudaOccResult result;
    if (threads > INT32_MAX ||
        cudaOccMaxActiveBlocksPerMultiprocessor(&result, INPUTS(calculator), (int)threads, dynamic_shared_bytes))
        return 0;
    return result.activeBlocksPerMultiprocessor;
}

/* A cluster lies within one GPC, each of its blocks on a different SM. One that fits a TPC can go anywhere. */
uint32_t occupancy_clusters(uint32_t blocks_per_sm, uint32_t cluster_blocks)
{
    uint32_t per_sm = blocks_per_sm < CLUSTERED_BLOCKS_PER_SM ? blocks_per_sm : CLUSTERED_BLOCKS_PER_SM, clusters = 0;
    if (cluster_blocks <= SMS_PER_TPC)
        return cluster_blocks ? settings.model->sm_count * per_sm / cluster_blocks : 0;
    for (size_t i = 0; i < MODEL_MAX_GPCS; i++)
        if (settings.model->gpc_sms[i] >= cluster_blocks)
            clusters += settings.model->gpc_sms[i] * per_sm / cluster_blocks;
    return clusters;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction handle, int threads,
                                                              size_t dynamic_shared_bytes, unsigned flags)
{
    LOCKED;
    struct function *function;
    return function_prepare(&function, handle)
               ?: require(threads > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE)
               ?: ANSWER(blocks, occupancy_blocks_per_sm(function, threads, dynamic_shared_bytes));
}

CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int *grid, int *threads, CUfunction handle,
                                                   CUoccupancyB2DSize shared_bytes_for, size_t dynamic_shared_bytes,
                                                   int most_threads, unsigned flags)
{
    LOCKED;
    struct function *function;
    CUresult status =
        function_prepare(&function, handle)
            ?: require(grid && threads && most_threads >= 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    if (status)
        return status;
    struct calculator calculator = calculator_for(function);
    calculator.state.carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT; /* the real driver ignores it here */
    if (most_threads && most_threads < calculator.kernel.maxThreadsPerBlock)
        calculator.kernel.maxThreadsPerBlock = most_threads;
    return require(!cudaOccMaxPotentialOccupancyBlockSize(grid, threads, INPUTS(calculator), shared_bytes_for,
                                                          dynamic_shared_bytes));
}

CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t *size_bytes, CUfunction handle, int blocks, int threads)
{
    LOCKED;
    struct function *function;
    CUresult status = function_prepare(&function, handle) ?: require(size_bytes);
    if (status)
        return status;
    struct calculator calculator = calculator_for(function);
    return require(!cudaOccAvailableDynamicSMemPerBlock(size_bytes, INPUTS(calculator), blocks, threads));
}

static CUresult read_config(struct kernel_work *launch, CUfunction handle, const CUlaunchConfig *config,
                            uint32_t *blocks_per_sm)
{
    CUresult status = function_prepare(&launch->function, handle) ?: launch_configure(launch, config);
    if (!status)
        *blocks_per_sm = occupancy_blocks_per_sm(launch->function, launch_volume(launch->shape.block),
                                                 launch->shape.dynamic_shared_bytes);
    return status;
}

static uint32_t largest_cluster(const struct kernel_limits *limits)
{
    uint32_t most = limits->allows_large_cluster ? LARGEST_CLUSTER_BLOCKS : PORTABLE_CLUSTER_BLOCKS;
    return limits->max_cluster_blocks && limits->max_cluster_blocks < most ? limits->max_cluster_blocks : most;
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction handle, const CUlaunchConfig *config)
{
    LOCKED;
    struct kernel_work launch = {0};
    uint32_t blocks_per_sm, cluster[3];
    CUresult status = read_config(&launch, handle, config, &blocks_per_sm);
    if (status)
        return status;
    struct kernel_limits limits = function_limits(launch.function);
    if (!launch_cluster(&launch.shape, &limits, cluster))
        return ANSWER(clusters, 0);
    if ((!limits.allows_large_cluster && launch_volume(cluster) > largest_cluster(&limits)) ||
        (limits.required_cluster[0] && memcmp(cluster, limits.required_cluster, sizeof cluster) != 0))
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    return ANSWER(clusters, occupancy_clusters(blocks_per_sm, launch_volume(cluster)));
}

CUresult cuOccupancyMaxPotentialClusterSize(int *blocks, CUfunction handle, const CUlaunchConfig *config)
{
    LOCKED;
    struct kernel_work launch = {0};
    uint32_t blocks_per_sm;
    CUresult status = read_config(&launch, handle, config, &blocks_per_sm);
    if (status)
        return status;
    struct kernel_limits limits = function_limits(launch.function);
    uint32_t size = largest_cluster(&limits);
    return ANSWER(blocks, occupancy_clusters(blocks_per_sm, size) ? size : 0);
}
