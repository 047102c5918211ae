#include "preload/memory.h"

#include "preload/faults.h"
#include "preload/gate.h"
#include "preload/green.h"

CUresult memory_allocated(CUresult result, const void *address, size_t size_bytes, enum memory_kind kind)
{
    if (result != CUDA_SUCCESS || !size_bytes)
        return result;
    struct range allocation = {.kind = kind};
    memcpy(&allocation.base, address, sizeof allocation.base);
    allocation.end = allocation.base + size_bytes;
    /* Stream-ordered memory outlives its context. */
    if (kind != MEMORY_POOL && kind != MEMORY_GRAPH)
        allocation.owner = green_owner(driver_current_context());
    allocations_add(allocation);
    return result;
}

CUresult memory_allocated_rows(CUresult result, const CUdeviceptr *address, const size_t *pitch_bytes, size_t rows)
{
    return result == CUDA_SUCCESS ? memory_allocated(result, address, *pitch_bytes * rows, MEMORY_DEVICE) : result;
}

CUresult memory_allocated_async(CUresult result, const CUdeviceptr *address, size_t size_bytes, CUstream stream)
{
    return memory_allocated(result, address, size_bytes, gate_is_capturing(stream) ? MEMORY_GRAPH : MEMORY_POOL);
}

CUresult memory_imported(CUresult result, const CUdeviceptr *address)
{
    CUdeviceptr base;
    size_t size_bytes;
    if (result != CUDA_SUCCESS || !address)
        return result;
    if (driver()->cuMemGetAddressRange_v2(&base, &size_bytes, *address) == CUDA_SUCCESS)
        return memory_allocated(result, &base, size_bytes, MEMORY_FOREIGN);
    allocations_forget(*address, *address + 1);
    return result;
}

CUresult memory_exported(CUresult result, CUdeviceptr address)
{
    struct range allocation;
    if (result == CUDA_SUCCESS && allocations_find(address, &allocation) == LIVE && allocation.kind == MEMORY_DEVICE) {
        allocation.kind = MEMORY_SHARED_OUT;
        allocations_restore(allocation);
    }
    return result;
}

CUresult memory_reserved(CUresult result, const CUdeviceptr *address, size_t size_bytes)
{
    if (result == CUDA_SUCCESS)
        allocations_reserve(*address, *address + size_bytes);
    return result;
}

CUresult memory_mapped(CUresult result, CUdeviceptr address, size_t size_bytes)
{
    if (result == CUDA_SUCCESS)
        allocations_map(address, address + size_bytes);
    return result;
}

CUresult memory_unloaded(CUresult result)
{
    if (result == CUDA_SUCCESS)
        allocations_forget_asked();
    return result;
}

void memory_forget_graphics(const CUgraphicsResource *resources, unsigned count)
{
    CUdeviceptr address;
    size_t size_bytes;
    for (unsigned i = 0; resources && i < count; i++)
        if (driver()->cuGraphicsResourceGetMappedPointer_v2(&address, &size_bytes, resources[i]) == CUDA_SUCCESS)
            allocations_forget(address, address + size_bytes);
}

static CUresult settle_free(struct range allocation, CUresult result)
{
    if (result != CUDA_SUCCESS && allocation.end)
        allocations_restore(allocation);
    return result;
}

CUresult memory_free(__typeof__(cuMemFree_v2) *real, const char *call, CUdeviceptr address)
{
    struct range allocation = allocations_free(address);
    return faults_watch(call, settle_free(allocation, real(address)));
}

CUresult memory_free_host(__typeof__(cuMemFreeHost) *real, void *address)
{
    struct range allocation = allocations_free((uintptr_t)address);
    return settle_free(allocation, real(address));
}

CUresult memory_free_async(__typeof__(cuMemFreeAsync) *real, CUdeviceptr address, CUstream stream, CUstream meant)
{
    /* A captured free happens when its graph runs, after the kernels that we check then. */
    if (gate_is_capturing(meant))
        return real(address, stream);
    struct range allocation = allocations_free(address);
    return settle_free(allocation, real(address, stream));
}

CUresult memory_unreserve(__typeof__(cuMemAddressFree) *real, CUdeviceptr address, size_t size_bytes)
{
    allocations_unreserve(address, address + size_bytes);
    return real(address, size_bytes);
}

CUresult memory_unmap(__typeof__(cuMemUnmap) *real, CUdeviceptr address, size_t size_bytes)
{
    allocations_unmap(address, address + size_bytes);
    CUresult result = real(address, size_bytes);
    if (result != CUDA_SUCCESS)
        allocations_forget(address, address + size_bytes);
    return result;
}
