/*
 * The driver's memory calls, as changes to the table of allocations. Memory leaves the table before the driver frees
 * it, because from then on another thread may be given the same addresses.
 */
#include "preload/check/between/between.h"
#include "preload/hooks/hooks.h"
#include "preload/state/green.h"
#include "preload/state/memory/unwritten.h"
#include "preload/state/streams.h"

void memory_allocated(const void *address, size_t size_bytes, enum memory_kind kind)
{
    if (!size_bytes)
        return;
    struct range allocation = {.kind = kind};
    memcpy(&allocation.base, address, sizeof allocation.base);
    allocation.end = allocation.base + size_bytes;
    /* Stream-ordered memory outlives its context. */
    if (kind != MEMORY_POOL && kind != MEMORY_CAPTURED)
        allocation.owner = green_owner(driver_current_context());
    guard_pages_lift_for(NO_TRANSFER);
    allocations_add(allocation);
    if (allocation_starts_unwritten(&allocation)) {
        process_lock();
        unwritten_add(allocation.base, allocation.end);
        process_unlock();
    }
    if (allocation_has_exact_size(&allocation))
        leaks_note_allocation(allocation.base);
    guard_pages_restore();
    if (kind == MEMORY_DEVICE)
        pytorch_note_allocation();
}

void memory_reserved(CUdeviceptr address, size_t size_bytes)
{
    allocations_reserve(address, address + size_bytes);
    pytorch_note_allocation();
}

void memory_handle_exported(void)
{
    if (!atomic_exchange(&allocations_share_mappings, true))
        unwritten_give_up_all();
}

void memory_allocated_async(const CUdeviceptr *address, size_t size_bytes, CUstream effective)
{
    memory_allocated(address, size_bytes, stream_is_capturing(effective) ? MEMORY_CAPTURED : MEMORY_POOL);
    between_allocate_async(*address, size_bytes, effective);
}

void memory_unloaded(void)
{
    between_complete_context(NULL, COMPLETION_SEEN);
    allocations_forget_queried();
}

void memory_variable_found(const CUdeviceptr *address, const size_t *size_bytes)
{
    unsigned is_managed = 0;
    if (!address)
        return;
    driver()->cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, *address);
    allocations_add_variable(*address, *size_bytes, green_owner(driver_current_context()), is_managed);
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
    if (allocations_find(address, &allocation) == LIVE && allocation_starts_unwritten(&allocation)) {
        allocation.is_exported = true;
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
    else if (allocation.end)
        leaks_note_free(allocation.base);
    return result;
}

CUresult memory_free(__typeof__(cuMemFree_v2) *real, CUdeviceptr address)
{
    between_free(address, NULL);
    struct range allocation = allocations_free(address);
    return restore_if_failed(allocation, real(address));
}

CUresult memory_free_host(__typeof__(cuMemFreeHost) *real, void *address)
{
    between_free((uintptr_t)address, NULL);
    struct range allocation = allocations_free((uintptr_t)address);
    return restore_if_failed(allocation, real(address));
}

CUresult memory_free_async(__typeof__(cuMemFreeAsync) *real, CUdeviceptr address, CUstream stream, CUstream effective)
{
    /* A captured free happens when its graph runs, after the kernels that we check then. */
    if (stream_is_capturing(effective)) {
        leaks_note_free(address);
        return real(address, stream);
    }
    between_free(address, effective);
    struct range allocation = allocations_free(address);
    return restore_if_failed(allocation, real(address, stream));
}

CUresult memory_unmap(__typeof__(cuMemUnmap) *real, CUdeviceptr address, size_t size_bytes)
{
    between_free(address, NULL);
    allocations_unmap(address, address + size_bytes);
    CUresult result = real(address, size_bytes);
    if (result != CUDA_SUCCESS)
        allocations_forget(address, address + size_bytes);
    return result;
}

CUresult copies_batched(CUresult result, const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes_bytes,
                        size_t count, CUstream effective)
{
    for (size_t i = 0; result == CUDA_SUCCESS && i < count; i++)
        between_transfer(
            result, transfer_of_bytes(CU_MEMORYTYPE_UNIFIED, to[i], CU_MEMORYTYPE_UNIFIED, from[i], sizes_bytes[i]),
            effective, CALL_ASYNCHRONOUS);
    return result;
}
