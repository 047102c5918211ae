#include "preload/state/devices.h"

#include <cuda_occupancy.h>
#include <stdio.h>
#include <stdlib.h>

enum { WARP_THREADS = 32, ARCHS_PER_MAJOR = 10 };

static const struct device *_Atomic devices[MAX_DEVICES];

/* 0 if this driver does not know the attribute. */
static uint32_t device_attribute(CUdevice device, CUdevice_attribute attribute)
{
    int value = 0;
    driver()->cuDeviceGetAttribute(&value, attribute, device);
    return (uint32_t)value;
}

static uint32_t kernel_attribute(CUfunction function, CUfunction_attribute attribute)
{
    int value = 0;
    driver()->cuFuncGetAttribute(&value, attribute, function);
    return (uint32_t)value;
}

static void describe(CUdevice handle, struct device *device)
{
#define ASK(name) device_attribute(handle, CU_DEVICE_ATTRIBUTE_##name)
    *device = (struct device){
        .arch = ASK(COMPUTE_CAPABILITY_MAJOR) * ARCHS_PER_MAJOR + ASK(COMPUTE_CAPABILITY_MINOR),
        .limits = {.max_grid = {ASK(MAX_GRID_DIM_X), ASK(MAX_GRID_DIM_Y), ASK(MAX_GRID_DIM_Z)},
                   .max_block = {ASK(MAX_BLOCK_DIM_X), ASK(MAX_BLOCK_DIM_Y), ASK(MAX_BLOCK_DIM_Z)},
                   .max_threads = ASK(MAX_THREADS_PER_BLOCK),
                   .sm_count = ASK(MULTIPROCESSOR_COUNT),
                   .registers_per_block = ASK(MAX_REGISTERS_PER_BLOCK),
                   .shared_default_bytes = ASK(MAX_SHARED_MEMORY_PER_BLOCK),
                   .shared_opt_in_bytes = ASK(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
                   .has_clusters = ASK(CLUSTER_LAUNCH)},
        .threads_per_sm = ASK(MAX_THREADS_PER_MULTIPROCESSOR),
        .registers_per_sm = ASK(MAX_REGISTERS_PER_MULTIPROCESSOR),
        .shared_per_sm_bytes = ASK(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .reserved_shared_bytes = ASK(RESERVED_SHARED_MEMORY_PER_BLOCK),
        .reaches_pageable_memory = ASK(PAGEABLE_MEMORY_ACCESS),
    };
#undef ASK
    size_t marked = driver()->virtual_read ? (size_t)snprintf(device->name, sizeof device->name, "virtual ") : 0;
    driver()->cuDeviceGetName(device->name + marked, (int)(sizeof device->name - marked - 1), handle);
}

const struct device *devices_current(void)
{
    CUdevice handle;
    if (driver()->cuCtxGetDevice(&handle) != CUDA_SUCCESS || handle < 0 || handle >= MAX_DEVICES)
        return NULL;
    const struct device *known = devices[handle];
    struct device *device = known ? NULL : malloc(sizeof *device);
    if (device) {
        describe(handle, device);
        if (!device->limits.sm_count || !atomic_compare_exchange_strong(&devices[handle], &known, device))
            free(device);
    }
    return devices[handle];
}

bool devices_kernel_limits(CUfunction function, struct kernel_limits *limits)
{
#define ASK(name) kernel_attribute(function, CU_FUNC_ATTRIBUTE_##name)
    *limits = (struct kernel_limits){
        .registers = ASK(NUM_REGS),
        .static_shared_bytes = ASK(SHARED_SIZE_BYTES),
        .max_dynamic_shared_bytes = ASK(MAX_DYNAMIC_SHARED_SIZE_BYTES),
        .max_threads = ASK(MAX_THREADS_PER_BLOCK),
        .required_cluster = {ASK(REQUIRED_CLUSTER_WIDTH), ASK(REQUIRED_CLUSTER_HEIGHT), ASK(REQUIRED_CLUSTER_DEPTH)},
        .needs_cluster = ASK(CLUSTER_SIZE_MUST_BE_SET),
        .allows_large_cluster = ASK(NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
    };
#undef ASK
    return limits->max_threads != 0;
}

static enum limiter limiter_of(unsigned factors)
{
    /* Where several limits tie, the one that remains when the others are eased is named. */
    if (factors & OCC_LIMIT_BLOCKS)
        return LIMITER_BLOCKS;
    if (factors & OCC_LIMIT_WARPS)
        return LIMITER_THREADS;
    if (factors & OCC_LIMIT_SHARED_MEMORY)
        return LIMITER_SHARED;
    return factors & OCC_LIMIT_REGISTERS ? LIMITER_REGISTERS : LIMITER_UNKNOWN;
}

/* Only the toolkit's calculator says which resource is the limit. */
static struct occupancy calculate(const struct device *device, const struct launch_facts *facts, int threads)
{
    cudaOccDeviceProp properties = {
        .computeMajor = (int)(device->arch / ARCHS_PER_MAJOR),
        .computeMinor = (int)(device->arch % ARCHS_PER_MAJOR),
        .maxThreadsPerBlock = (int)device->limits.max_threads,
        .maxThreadsPerMultiprocessor = (int)device->threads_per_sm,
        .regsPerBlock = (int)device->limits.registers_per_block,
        .regsPerMultiprocessor = (int)device->registers_per_sm,
        .warpSize = WARP_THREADS,
        .sharedMemPerBlock = device->limits.shared_default_bytes,
        .sharedMemPerMultiprocessor = device->shared_per_sm_bytes,
        .numSms = (int)device->limits.sm_count,
        .sharedMemPerBlockOptin = device->limits.shared_opt_in_bytes,
        .reservedSharedMemPerBlock = device->reserved_shared_bytes,
    };
    cudaOccFuncAttributes kernel = {
        .maxThreadsPerBlock = (int)facts->kernel.max_threads,
        .numRegs = (int)facts->kernel.registers,
        .sharedSizeBytes = facts->kernel.static_shared_bytes,
        .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
        .maxDynamicSharedSizeBytes = facts->shape.dynamic_shared_bytes,
        .numBlockBarriers = 1,
    };
    cudaOccDeviceState state = {.cacheConfig = CACHE_PREFER_NONE, .carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &kernel, &state, threads,
                                                facts->shape.dynamic_shared_bytes) != CUDA_OCC_SUCCESS)
        return (struct occupancy){0};
    return (struct occupancy){.blocks_per_sm = (uint32_t)result.activeBlocksPerMultiprocessor,
                              .limiter = limiter_of(result.limitingFactors)};
}

/* A cluster must fit in one GPC, so some SMs may stay idle. */
static void count_by_clusters(const struct device *device, CUfunction function, const uint32_t cluster[3],
                              struct launch_facts *facts)
{
    const uint32_t *block = facts->shape.block;
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                   .value.clusterDim = {cluster[0], cluster[1], cluster[2]}};
    CUlaunchConfig config = {
        cluster[0], cluster[1], cluster[2], block[0], block[1], block[2], facts->shape.dynamic_shared_bytes,
        NULL,       &attribute, 1};
    int clusters;
    if (driver()->cuOccupancyMaxActiveClusters(&clusters, function, &config) != CUDA_SUCCESS)
        return;
    uint64_t blocks = (uint64_t)clusters * launch_volume(cluster);
    if (blocks < facts->occupancy.resident_blocks)
        facts->occupancy.limiter = LIMITER_CLUSTERS;
    /* The answer may be for the whole device, of which a green context has only a part. */
    if (blocks < facts->occupancy.resident_blocks || facts->device.sm_count == device->limits.sm_count)
        facts->occupancy.resident_blocks = blocks;
}

void devices_occupancy(const struct device *device, CUfunction function, struct launch_facts *facts)
{
    struct occupancy *occupancy = &facts->occupancy;
    uint64_t threads = launch_volume(facts->shape.block);
    *occupancy = (struct occupancy){0};
    if (!threads || threads > device->limits.max_threads)
        return;
    *occupancy = calculate(device, facts, (int)threads);
    int blocks = 0;
    if (function)
        driver()->cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, (int)threads,
                                                              facts->shape.dynamic_shared_bytes);
    /* The calculator was not told of the kernel's barriers, nor of a preference for the L1 cache. */
    if (blocks > 0 && (uint32_t)blocks != occupancy->blocks_per_sm)
        *occupancy = (struct occupancy){.blocks_per_sm = (uint32_t)blocks};
    occupancy->resident_blocks = (uint64_t)occupancy->blocks_per_sm * facts->device.sm_count;
    uint32_t cluster[3];
    if (function && launch_cluster(&facts->shape, &facts->kernel, cluster))
        count_by_clusters(device, function, cluster, facts);
}
