/*
 * The heap of malloc in kernels. As on a GPU it is one region, so the engine's view of memory stays true while a
 * kernel runs. Blocks come in powers of two, and a freed one serves only its own size again.
 */
#include "virtual/driver/memory/regions.h"

enum { LIVE = 0x4c495645 };

/* Before each block. It gives malloc's alignment too. */
struct heap_header {
    _Alignas(16) uint64_t cost_bytes; /* while it is free: the next free header's address instead */
    uint32_t size_class, state;
};

static struct heap_header *take(struct heap *heap, unsigned size_class)
{
    uint64_t *first_free = &heap->free_headers[size_class], size_bytes = UINT64_C(1) << size_class;
    /* A kernel that overran its block may have spoilt the list. */
    if (*first_free - heap->region->base < heap->reached_bytes) {
        struct heap_header *header = (struct heap_header *)*first_free;
        *first_free = header->cost_bytes;
        return header;
    }
    if (size_bytes > heap->region->size_bytes - heap->reached_bytes)
        return NULL;
    heap->reached_bytes += size_bytes;
    return (struct heap_header *)(heap->region->base + heap->reached_bytes - size_bytes);
}

uint64_t heap_allocate(CUcontext owner, uint64_t size_bytes)
{
    struct heap *heap = &owner->heap;
    uint64_t limit = owner->limits[CU_LIMIT_MALLOC_HEAP_SIZE], cost_bytes = size_bytes + sizeof(struct heap_header);
    if (!size_bytes || size_bytes > limit || limit > device_memory_bytes() || heap->used_bytes + cost_bytes > limit)
        return 0;
    /* Addresses cost nothing, so there are enough for each size to have filled the heap in turn. */
    heap->region = heap->region ?: region_allocate(REGION_HEAP, limit * HEAP_SIZE_CLASSES, owner);
    unsigned size_class = HEAP_SIZE_CLASSES - __builtin_clzll(cost_bytes - 1);
    struct heap_header *header = heap->region ? take(heap, size_class) : NULL;
    if (!header)
        return 0;
    *header = (struct heap_header){cost_bytes, size_class, LIVE};
    heap->used_bytes += cost_bytes;
    return (uintptr_t)(header + 1);
}

void heap_free(CUcontext owner, uint64_t address)
{
    struct heap *heap = &owner->heap;
    uint64_t header_address = address - sizeof(struct heap_header);
    struct heap_header *header = (struct heap_header *)header_address;
    if (!heap->region || header_address - heap->region->base >= heap->reached_bytes || address % sizeof *header ||
        header->state != LIVE || header->size_class >= HEAP_SIZE_CLASSES)
        return;
    heap->used_bytes -= header->cost_bytes;
    *header =
        (struct heap_header){.cost_bytes = heap->free_headers[header->size_class], .size_class = header->size_class};
    heap->free_headers[header->size_class] = header_address;
}
