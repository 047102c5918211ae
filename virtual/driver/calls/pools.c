/* Memory pools. They keep accounts but no memory: each allocation is a region of its own. */
#include "virtual/driver/memory/regions.h"
#include "virtual/driver/streams/stream.h"

struct CUmemPoolHandle_st {
    struct handle handle;
    uint64_t attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
};

static CUmemoryPool default_pool, current_pool;

static CUresult pool_check(CUmemoryPool pool)
{
    return driver_check() ?: require(handle_find(pool, HANDLE_POOL));
}

static CUresult create(CUmemoryPool *out)
{
    CUmemoryPool pool = handle_create(HANDLE_POOL, sizeof *pool);
    if (!pool)
        return CUDA_ERROR_OUT_OF_MEMORY;
    for (int reuse = CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES; reuse < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
         reuse++)
        pool->attributes[reuse] = 1;
    *out = pool;
    return CUDA_SUCCESS;
}

static void account(CUmemoryPool pool, int64_t change_bytes)
{
    uint64_t *values = pool->attributes;
    uint64_t used = values[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] += change_bytes;
    values[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = used;
    if (used > values[CU_MEMPOOL_ATTR_USED_MEM_HIGH])
        values[CU_MEMPOOL_ATTR_USED_MEM_HIGH] = used;
    if (used > values[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH])
        values[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] = used;
}

void pool_free(struct region *region)
{
    if (handle_find(region->pool, HANDLE_POOL))
        account(region->pool, -(int64_t)region->size_bytes);
    /* A graph's memory keeps its address for the graph's next launch. */
    if (!region->of_graph)
        region_free(region);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    LOCKED;
    CUresult status = driver_check() ?: require(pool && properties);
    if (!status && (properties->handleTypes || properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE))
        return UNSUPPORTED("shareable pools and pools of host memory");
    return status ?: require(properties->location.id == 0) ?: create(pool);
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    LOCKED;
    CUresult status = pool_check(pool) ?: require(pool != default_pool);
    if (status)
        return status;
    if (pool == current_pool)
        current_pool = NULL;
    handle_destroy(&pool->handle);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    LOCKED;
    return device_check(device) ?: (default_pool ? CUDA_SUCCESS : create(&default_pool)) ?: ANSWER(pool, default_pool);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    LOCKED;
    return cuDeviceGetDefaultMemPool(pool, device) ?: ANSWER(pool, current_pool ?: default_pool);
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool)
{
    LOCKED;
    return device_check(device) ?: pool_check(pool) ?: (current_pool = pool, CUDA_SUCCESS);
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t kept_bytes)
{
    LOCKED;
    (void)kept_bytes;
    return pool_check(pool);
}

static CUresult attribute_check(CUmemoryPool pool, CUmemPool_attribute attribute, const void *value)
{
    return pool_check(pool) ?: require(value && attribute > 0 && attribute < COUNT_OF(pool->attributes));
}

static bool is_switch(CUmemPool_attribute attribute)
{
    return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    LOCKED;
    return attribute_check(pool, attribute, value)
               ?: is_switch(attribute) ? ANSWER((int *)value, pool->attributes[attribute])
                                       : ANSWER((uint64_t *)value, pool->attributes[attribute]);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    LOCKED;
    CUresult status = attribute_check(pool, attribute, value)
                          ?: require(attribute != CU_MEMPOOL_ATTR_USED_MEM_CURRENT &&
                                     attribute != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    if (status)
        return status;
    pool->attributes[attribute] = is_switch(attribute) ? *(unsigned *)value : *(uint64_t *)value;
    account(pool, 0);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size_bytes, CUmemoryPool pool, CUstream stream)
{
    LOCKED;
    CUresult status = stream_resolve(&stream) ?: pool_check(pool) ?: ANSWER(address, 0);
    if (status || !size_bytes)
        return status;
    struct region *region = region_allocate(REGION_DEVICE, size_bytes, context_current());
    if (!region)
        return CUDA_ERROR_OUT_OF_MEMORY;
    status = stream_submit(stream, &(struct work){CU_GRAPH_NODE_TYPE_MEM_ALLOC, .address = region->base});
    if (status) {
        region_free(region);
        return status;
    }
    region->of_graph = stream->capture != NULL;
    if (!region->of_graph)
        account(region->pool = pool, (int64_t)size_bytes);
    *address = region->base;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size_bytes, CUstream stream)
{
    CUmemoryPool pool;
    return cuDeviceGetMemPool(&pool, 0) ?: cuMemAllocFromPoolAsync(address, size_bytes, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    LOCKED;
    CUresult status = stream_resolve(&stream);
    if (status || !address)
        return status;
    struct region *region = region_at(address);
    status = require(region && region->base == address && region->kind == REGION_DEVICE && !region->is_variable &&
                     (region->of_graph || !stream->capture))
                 ?: stream_submit(stream, &(struct work){CU_GRAPH_NODE_TYPE_MEM_FREE, .address = address});
    if (!status)
        pool_free(region);
    return status;
}
