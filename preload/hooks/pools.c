/* What a caching allocator says, as changes to the table of its blocks. */
#include "preload/state/memory/pools.h"
#include "preload/hooks/hooks.h"
#include "preload/state/memory/unwritten.h"
#include "preload/state/streams.h"

bool pool_segment_added(uint64_t base, uint64_t size_bytes)
{
    struct range allocation;
    if (allocations_find(base, &allocation) != LIVE || !size_bytes || size_bytes > allocation.end - base)
        return false;
    unwritten_give_up(base, base + size_bytes);
    pools_add_segment(base, size_bytes);
    allocations_generation++;
    return true;
}

bool pool_block_allocated(uint64_t base, uint64_t size_bytes, CUstream stream)
{
    struct range segment;
    if (stream_is_capturing(stream) && allocations_find(base, &segment) == LIVE && !segment.is_captured) {
        segment.is_captured = true;
        allocations_restore(segment);
    }
    unwritten_give_up(base, base + size_bytes);
    const bool is_known = pools_add_block(base, size_bytes);
    allocations_generation++;
    return is_known;
}

void pool_block_freed(uint64_t base)
{
    pools_free_block(base);
    unwritten_give_up(base, base + 1);
    allocations_generation++;
}
