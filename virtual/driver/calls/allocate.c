/* Allocating and freeing device, managed and host memory, and asking about pointers. */
#include "virtual/driver/memory/regions.h"
#include "virtual/driver/streams/stream.h"

enum { PITCH_ALIGN_BYTES = 512, HOST_FLAGS = 0xf };

static CUresult allocate(CUdeviceptr *address, enum region_kind kind, size_t size_bytes, unsigned flags)
{
    LOCKED;
    CUresult status = context_check() ?: require(address && size_bytes) ?: captures_forbid_unsafe_call();
    if (status)
        return status;
    struct region *region = region_allocate(kind, size_bytes, context_current());
    if (!region)
        return CUDA_ERROR_OUT_OF_MEMORY;
    region->flags = flags;
    *address = region->base;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size_bytes)
{
    return allocate(address, REGION_DEVICE, size_bytes, 0);
}

CUresult cuMemAllocPitch(CUdeviceptr *address, size_t *pitch, size_t width_bytes, size_t height, unsigned element_bytes)
{
    size_t padded = (width_bytes + PITCH_ALIGN_BYTES - 1) / PITCH_ALIGN_BYTES * PITCH_ALIGN_BYTES, size_bytes;
    if (__builtin_mul_overflow(padded, height, &size_bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return require(element_bytes == 4 || element_bytes == 8 || element_bytes == 16)
               ?: ANSWER(pitch, padded)
               ?: allocate(address, REGION_DEVICE, size_bytes, 0);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size_bytes, unsigned flags)
{
    return require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST)
               ?: allocate(address, REGION_MANAGED, size_bytes, 0);
}

CUresult cuMemHostAlloc(void **pointer, size_t size_bytes, unsigned flags)
{
    CUdeviceptr address = 0;
    return require(pointer && !(flags & ~HOST_FLAGS))
               ?: (size_bytes ? allocate(&address, REGION_PINNED, size_bytes, flags) : CUDA_SUCCESS)
               ?: ANSWER(pointer, (void *)address);
}

static CUresult release(CUdeviceptr address, bool on_host)
{
    LOCKED;
    CUresult status = context_check();
    if (status || !address)
        return status;
    struct region *region = region_at(address);
    bool freeable =
        region && region->base == address && !region->is_variable &&
        (on_host ? region->kind == REGION_PINNED : region->kind == REGION_DEVICE || region->kind == REGION_MANAGED);
    status = require(freeable) ?: captures_forbid_unsafe_call() ?: context_wait();
    if (!status) {
        region->is_held = false;
        pool_free(region);
    }
    return status;
}

CUresult cuMemFree(CUdeviceptr address)
{
    return release(address, false);
}

CUresult cuMemFreeHost(void *pointer)
{
    return release((uintptr_t)pointer, true);
}

CUresult cuMemHostRegister(void *pointer, size_t size_bytes, unsigned flags)
{
    LOCKED;
    CUresult status = context_check() ?: require(pointer && size_bytes && !(flags & ~HOST_FLAGS));
    if (status)
        return status;
    struct region *region = region_adopt(REGION_REGISTERED, (uintptr_t)pointer, size_bytes, context_current());
    if (!region)
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    region->flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer)
{
    LOCKED;
    CUresult status = context_check();
    if (status)
        return status;
    struct region *region = region_at((uintptr_t)pointer);
    if (!region || region->kind != REGION_REGISTERED || region->base != (uintptr_t)pointer)
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    region_free(region);
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *pointer, unsigned flags)
{
    LOCKED;
    const struct region *region = region_at((uintptr_t)pointer);
    return context_check()
               ?: require(!flags && region && (region_on_host(region) || region->kind == REGION_MANAGED))
               ?: ANSWER(address, (uintptr_t)pointer);
}

CUresult cuMemHostGetFlags(unsigned *flags, void *pointer)
{
    LOCKED;
    const struct region *region = region_at((uintptr_t)pointer);
    return context_check()
               ?: require(region && region_on_host(region))
               ?: ANSWER(flags, region->flags | CU_MEMHOSTALLOC_DEVICEMAP);
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    LOCKED;
    CUresult status = context_check();
    if (!status && free_bytes)
        *free_bytes = device_memory_bytes() - regions_device_bytes();
    if (!status && total_bytes)
        *total_bytes = device_memory_bytes();
    return status;
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *size_bytes, CUdeviceptr address)
{
    LOCKED;
    const struct region *region = region_at(address);
    CUresult status = context_check() ?: region ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
    if (!status && base)
        *base = region->base;
    if (!status && size_bytes)
        *size_bytes = region->size_bytes;
    return status;
}

/* With no region, the answers are those for memory that CUDA does not know. */
static CUresult pointer_attribute(void *out, CUpointer_attribute attribute, const struct region *region,
                                  uint64_t address)
{
    static const struct region none;
    const struct region *known = region ?: &none;
    bool managed = known->kind == REGION_MANAGED;
    uint64_t *wide = out;
    int *narrow = out;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return ANSWER(wide, (uintptr_t)known->owner);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return ANSWER(narrow, !region ? 0 : region_on_host(region) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return ANSWER(wide, region ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return ANSWER(wide, !region || managed || region_on_host(region) ? address : 0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
        return ANSWER(wide, known->id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return ANSWER(narrow, managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return ANSWER(narrow, region ? 0 : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return ANSWER(wide, known->reserved_base);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return ANSWER(wide, known->base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return ANSWER(wide, known->reserved_bytes);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return ANSWER(wide, known->size_bytes);
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return ANSWER(narrow, region != NULL);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return ANSWER(wide, (uintptr_t)known->pool);
    default:
        return UNSUPPORTED("pointer attributes for sharing memory with other devices and processes");
    }
}

CUresult cuPointerGetAttribute(void *out, CUpointer_attribute attribute, CUdeviceptr address)
{
    LOCKED;
    const struct region *region = region_at(address);
    return driver_check() ?: require(region) ?: pointer_attribute(out, attribute, region, address);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **out, CUdeviceptr address)
{
    LOCKED;
    CUresult status = driver_check() ?: require(attributes && out);
    for (unsigned i = 0; !status && i < count; i++)
        status = pointer_attribute(out[i], attributes[i], region_at(address), address);
    return status;
}

/* Advice on where managed memory should be changes no result, so it is only checked. */
static CUresult managed_check(CUdeviceptr address, size_t size_bytes, CUmemLocation location)
{
    LOCKED;
    return context_check()
               ?: require(regions_hold(address, size_bytes) && region_at(address)->kind == REGION_MANAGED)
               ?: location.type == CU_MEM_LOCATION_TYPE_DEVICE ? device_check(location.id) : CUDA_SUCCESS;
}

CUresult cuMemAdvise(CUdeviceptr address, size_t size_bytes, CUmem_advise advice, CUmemLocation location)
{
    return require(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY)
               ?: managed_check(address, size_bytes, location);
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t size_bytes, CUmemLocation location, unsigned flags,
                            CUstream stream)
{
    LOCKED;
    return stream_resolve(&stream) ?: require(!flags) ?: managed_check(address, size_bytes, location);
}

CUresult cuStreamAttachMemAsync(CUstream stream, CUdeviceptr address, size_t size_bytes, unsigned flags)
{
    LOCKED;
    return stream_resolve(&stream)
               ?: require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST || flags == CU_MEM_ATTACH_SINGLE)
               ?: managed_check(address, size_bytes, (CUmemLocation){0});
}
