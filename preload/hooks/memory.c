/*
 * The driver's memory calls, as changes to the table of allocations. Memory leaves the table before the driver frees
 * it, because from then on another thread may be given the same addresses.
 */
#include "preload/hooks/hooks.h"
#include "preload/state/green.h"
#include "preload/state/streams.h"

void memory_allocated(const void *address, size_t size_bytes, enum memory_kind kind)
{
    if (!size_bytes)
        return;
    struct range allocation = {.kind = kind};
    memcpy(&allocation.base, address, sizeof allocation.base);
    allocation.end = allocation.base + size_bytes;
    /* Stream-ordered memory outlives its context. */
    if (kind != MEMORY_POOL && kind != MEMORY_GRAPH)
        allocation.owner = green_owner(driver_current_context());
    allocations_add(allocation);
}

void memory_imported(const CUdeviceptr *address)
{
    CUdeviceptr base;
    size_t size_bytes;
    if (!address)
        return;
    if (driver()->cuMemGetAddressRange_v2(&base, &size_bytes, *address) == CUDA_SUCCESS)
        memory_allocated(&base, size_bytes, MEMORY_FOREIGN);
    else
        allocations_forget(*address, *address + 1);
}

void memory_exported(CUdeviceptr address)
{
    struct range allocation;
    if (allocations_find(address, &allocation) == LIVE && allocation.kind == MEMORY_DEVICE) {
        allocation.kind = MEMORY_EXTERNALLY_WRITABLE;
        allocations_restore(allocation);
    }
}

void memory_forget_graphics(const CUgraphicsResource *resources, unsigned count)
{
    CUdeviceptr address;
    size_t size_bytes;
    for (unsigned i = 0; resources && i < count; i++)
        if (driver()->cuGraphicsResourceGetMappedPointer_v2(&address, &size_bytes, resources[i]) == CUDA_SUCCESS)
            allocations_forget(address, address + size_bytes);
}

static CUresult restore_if_failed(struct range allocation, CUresult result)
{
    if (result != CUDA_SUCCESS && allocation.end)
        allocations_restore(allocation);
    return result;
}

CUresult memory_free(__typeof__(cuMemFree_v2) *real, CUdeviceptr address)
{
    struct range allocation = allocations_free(address);
    return restore_if_failed(allocation, real(address));
}

CUresult memory_free_host(__typeof__(cuMemFreeHost) *real, void *address)
{
    struct range allocation = allocations_free((uintptr_t)address);
    return restore_if_failed(allocation, real(address));
}

CUresult memory_free_async(__typeof__(cuMemFreeAsync) *real, CUdeviceptr address, CUstream stream, CUstream effective)
{
    /* A captured free happens when its graph runs, after the kernels that we check then. */
    if (stream_is_capturing(effective))
        return real(address, stream);
    struct range allocation = allocations_free(address);
    return restore_if_failed(allocation, real(address, stream));
}

CUresult memory_unmap(__typeof__(cuMemUnmap) *real, CUdeviceptr address, size_t size_bytes)
{
    allocations_unmap(address, address + size_bytes);
    CUresult result = real(address, size_bytes);
    if (result != CUDA_SUCCESS)
        allocations_forget(address, address + size_bytes);
    return result;
}
