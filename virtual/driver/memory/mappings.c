/* Virtual memory management: reserved addresses, and memory files mapped into them. */
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

#include "virtual/driver/memory/regions.h"

enum { GRANULE_BYTES = 2 << 20, RESERVED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

struct physical {
    struct handle handle;
    int file;
    size_t size_bytes;
    CUmemAllocationProp properties;
};

struct reservation {
    uint64_t base, size_bytes;
    void *pages; /* larger, to allow for the alignment and a gap */
    size_t pages_bytes;
    struct reservation *next;
};

static struct reservation *reservations;

static CUresult granule_check(uint64_t address, uint64_t size_bytes)
{
    return driver_check() ?: require(size_bytes && (address | size_bytes) % GRANULE_BYTES == 0);
}

static struct reservation *reservation_holding(uint64_t address, uint64_t size_bytes)
{
    for (struct reservation *at = reservations; at; at = at->next)
        if (address - at->base < at->size_bytes && size_bytes <= at->size_bytes - (address - at->base))
            return at;
    return NULL;
}

/* Whether whole mappings fill the range. */
static CUresult mapped_check(uint64_t address, uint64_t size_bytes)
{
    uint64_t at = address;
    for (const struct region *region; at - address < size_bytes; at += region->size_bytes) {
        region = region_at(at);
        if (!region || region->kind != REGION_MAPPED || region->base != at)
            return CUDA_ERROR_INVALID_VALUE;
    }
    return granule_check(address, size_bytes) ?: require(at - address == size_bytes);
}

CUresult cuMemGetAllocationGranularity(size_t *granule_bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    LOCKED;
    return driver_check()
               ?: require(properties && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)
               ?: ANSWER(granule_bytes, GRANULE_BYTES);
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size_bytes, size_t align, CUdeviceptr hint,
                             unsigned long long flags)
{
    LOCKED;
    CUresult status = granule_check(hint, size_bytes) ?: require(address && !flags && !(align & (align - 1)));
    if (status)
        return status;
    align = align > GRANULE_BYTES ? align : GRANULE_BYTES;
    size_t pages_bytes = size_bytes + align + GRANULE_BYTES;
    struct reservation *reservation = pages_bytes > size_bytes ? malloc(sizeof *reservation) : NULL;
    void *pages = reservation ? mmap(NULL, pages_bytes, PROT_NONE, RESERVED, -1, 0) : MAP_FAILED;
    if (pages == MAP_FAILED) {
        free(reservation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *address = ((uintptr_t)pages + align) & ~(align - 1);
    *reservation = (struct reservation){*address, size_bytes, pages, pages_bytes, reservations};
    reservations = reservation;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size_bytes)
{
    LOCKED;
    struct reservation *reservation = reservation_holding(address, size_bytes);
    if (!reservation || reservation->size_bytes != size_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    for (uint64_t offset = 0; offset < size_bytes; offset += GRANULE_BYTES)
        if (region_at(address + offset))
            return CUDA_ERROR_INVALID_VALUE;
    munmap(reservation->pages, reservation->pages_bytes);
    LL_DELETE(reservations, reservation);
    free(reservation);
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size_bytes, const CUmemAllocationProp *properties,
                     unsigned long long flags)
{
    LOCKED;
    CUresult status = granule_check(0, size_bytes) ?: require(handle && properties && !flags);
    if (status)
        return status;
    struct physical *physical = size_bytes <= device_memory_bytes() ? malloc(sizeof *physical) : NULL;
    int file = physical ? memfd_create("asynccheck-device-memory", MFD_CLOEXEC) : -1;
    if (file < 0 || ftruncate(file, (off_t)size_bytes) != 0) {
        if (file >= 0)
            close(file);
        free(physical);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *physical = (struct physical){.file = file, .size_bytes = size_bytes, .properties = *properties};
    handle_open(&physical->handle, HANDLE_ALLOCATION);
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    LOCKED;
    struct physical *physical = handle_find((void *)handle, HANDLE_ALLOCATION);
    if (!physical)
        return CUDA_ERROR_INVALID_VALUE;
    close(physical->file);
    handle_destroy(&physical->handle);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties, CUmemGenericAllocationHandle handle)
{
    LOCKED;
    const struct physical *physical = handle_find((void *)handle, HANDLE_ALLOCATION);
    return require(physical) ?: ANSWER(properties, physical->properties);
}

CUresult cuMemMap(CUdeviceptr address, size_t size_bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    LOCKED;
    const struct physical *physical = handle_find((void *)handle, HANDLE_ALLOCATION);
    const struct reservation *reservation = reservation_holding(address, size_bytes);
    if (!physical || offset || flags || size_bytes > physical->size_bytes || !reservation ||
        granule_check(address, size_bytes))
        return CUDA_ERROR_INVALID_VALUE;
    struct region *region = region_adopt(REGION_MAPPED, address, size_bytes, NULL);
    if (!region)
        return CUDA_ERROR_INVALID_VALUE;
    region->reserved_base = reservation->base;
    region->reserved_bytes = reservation->size_bytes;
    if (mmap((void *)address, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, physical->file, 0) !=
        MAP_FAILED)
        return CUDA_SUCCESS;
    region_free(region);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size_bytes)
{
    LOCKED;
    CUresult status = mapped_check(address, size_bytes);
    if (status)
        return status;
    if (mmap((void *)address, size_bytes, PROT_NONE, RESERVED | MAP_FIXED, -1, 0) == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    for (uint64_t at = address; at < address + size_bytes;) {
        struct region *region = region_at(at);
        at += region->size_bytes;
        region_free(region);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size_bytes, const CUmemAccessDesc *access, size_t count)
{
    LOCKED;
    CUresult status = mapped_check(address, size_bytes) ?: require(access && count == 1 && access->location.id == 0);
    for (uint64_t at = address; !status && at < address + size_bytes; at += region_at(at)->size_bytes)
        region_at(at)->flags = access->flags;
    return status;
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location, CUdeviceptr address)
{
    LOCKED;
    const struct region *region = region_at(address);
    return require(location && region && region->kind == REGION_MAPPED) ?: ANSWER(flags, region->flags);
}
