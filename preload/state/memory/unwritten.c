#include "preload/state/memory/unwritten.h"

#include "preload/process/threads.h"
#include "preload/state/memory/pools.h"

/* A range's `owner` is its struct written_bytes, and its `kind` says whether it has been the target of a move. */
struct range_set unwritten_allocations;

static struct written_bytes *state_of(const struct range *range)
{
    return (struct written_bytes *)range->owner;
}

void unwritten_remove(uint64_t base, uint64_t end)
{
    for (const struct range *next; (next = ranges_next(&unwritten_allocations, base)) && next->base < end;) {
        struct written_bytes *state = state_of(next);
        ranges_replace(&unwritten_allocations, next->base, next->end, NULL, 0);
        rcu_synchronize();
        written_release(state);
        allocations_generation++;
    }
}

void unwritten_add(uint64_t base, uint64_t end)
{
    struct range range = {base, end, .owner = written_create(end - base)};
    unwritten_remove(base, end);
    if (range.owner)
        ranges_replace(&unwritten_allocations, base, end, &range, 1);
    allocations_generation++;
}

/* Spares the lock. */
static bool may_hold(uint64_t base, uint64_t end)
{
    if (!thread_own)
        return true;
    rcu_read_end(thread_own);
    rcu_read_begin(thread_own);
    const struct range *next = ranges_next(&unwritten_allocations, base);
    const bool holds = next && next->base < end;
    rcu_read_end(thread_own);
    return holds;
}

void unwritten_give_up(uint64_t base, uint64_t end)
{
    if (!unwritten_anywhere() || !may_hold(base, end))
        return;
    process_lock();
    unwritten_remove(base, end);
    process_unlock();
}

void unwritten_give_up_all(void)
{
    for (struct block block; pools_take_fresh(&block);)
        continue;
    unwritten_give_up(0, UINT64_MAX);
}

struct written_bytes *unwritten_get(uint64_t base)
{
    process_lock();
    const struct range *range = ranges_find(&unwritten_allocations, base);
    struct written_bytes *state = range && range->base == base ? written_retain(state_of(range)) : NULL;
    process_unlock();
    return state;
}

/* The part of some bytes that lies in one allocation, as offsets. */
struct part {
    struct range allocation;
    uint64_t offset, end;
};

/* Zero-initialise `part`. It goes on after the last allocation, which may have left the table meanwhile. */
static bool next_part(struct part *part, uint64_t address, uint64_t end)
{
    const struct range *range =
        ranges_next(&unwritten_allocations, part->allocation.end ? part->allocation.end : address);
    if (!range || range->base >= end || address == end)
        return false;
    *part = (struct part){*range, address > range->base ? address - range->base : 0,
                          (end < range->end ? end : range->end) - range->base};
    return true;
}

static bool row_has_unwritten(uint64_t address, uint64_t end)
{
    for (struct part part = {0}; next_part(&part, address, end);)
        if (written_find(state_of(&part.allocation), part.offset, part.end, false) < part.end)
            return true;
    return false;
}

bool unwritten_within(struct strided bytes)
{
    if (!row_has_unwritten(bytes.address, strided_end(bytes)))
        return false;
    for (; bytes.rows; bytes.rows--, bytes.address += bytes.pitch_bytes)
        if (row_has_unwritten(bytes.address, bytes.address + bytes.size_bytes))
            return true;
    return false;
}

static void mark_row(uint64_t address, uint64_t end, bool is_written)
{
    for (struct part part = {0}; next_part(&part, address, end);)
        if (written_mark(state_of(&part.allocation), part.offset, part.end, is_written))
            allocations_generation++;
}

static void remove_complete(uint64_t address, uint64_t end)
{
    for (struct part part = {0}; next_part(&part, address, end);)
        if (written_is_complete(state_of(&part.allocation)))
            unwritten_remove(part.allocation.base, part.allocation.end);
}

void unwritten_mark_written(struct strided bytes)
{
    const uint64_t first = bytes.address, end = strided_end(bytes);
    if (!row_has_unwritten(first, end))
        return;
    for (; bytes.rows; bytes.rows--, bytes.address += bytes.pitch_bytes)
        mark_row(bytes.address, bytes.address + bytes.size_bytes, true);
    remove_complete(first, end);
}

/* Tracks a complete allocation again, if only the device can write it. */
static void reopen(uint64_t address)
{
    struct range allocation;
    if (allocations_peek(address, VIEW_OF_LAUNCH, &allocation) == LIVE &&
        (allocation_starts_unwritten(&allocation) || allocation.kind == MEMORY_SYMBOL) && !allocation.is_captured &&
        !ranges_find(&unwritten_allocations, address)) {
        unwritten_add(allocation.base, allocation.end);
        mark_row(allocation.base, allocation.end, true);
    }
}

void unwritten_mark_moved(struct strided bytes)
{
    reopen(bytes.address);
    for (struct part part = {0}; next_part(&part, bytes.address, strided_end(bytes));)
        if (!part.allocation.kind++)
            ranges_replace(&unwritten_allocations, part.allocation.base, part.allocation.end, &part.allocation, 1);
    for (; bytes.rows; bytes.rows--, bytes.address += bytes.pitch_bytes)
        mark_row(bytes.address, bytes.address + bytes.size_bytes, false);
}

void unwritten_copy(uint64_t to, uint64_t from, uint64_t size_bytes)
{
    struct part source = {0};
    const bool overlaps = to < from + size_bytes && from < to + size_bytes;
    if (overlaps || !row_has_unwritten(from, from + size_bytes) || !next_part(&source, from, from + size_bytes)) {
        unwritten_mark_written((struct strided){to, size_bytes, 1, 0});
        return;
    }
    reopen(to);
    /* Each byte is marked once, so a copy that changes nothing leaves the generation as it is. */
    const uint64_t shift = to - from + source.allocation.base;
    bool is_written = true;
    for (uint64_t at = source.offset, end; at < source.end; at = end, is_written = !is_written) {
        end = written_find(state_of(&source.allocation), at, source.end, !is_written);
        mark_row(at + shift, end + shift, is_written);
    }
}

bool unwritten_by_moves(uint64_t address, uint64_t size_bytes)
{
    struct part part = {0};
    return next_part(&part, address, address + size_bytes) && part.allocation.kind &&
           written_find(state_of(&part.allocation), part.offset, part.end, true) == part.end;
}

uint64_t unwritten_count(struct strided bytes)
{
    uint64_t count = 0;
    for (; bytes.rows; bytes.rows--, bytes.address += bytes.pitch_bytes)
        for (struct part part = {0}; next_part(&part, bytes.address, bytes.address + bytes.size_bytes);)
            for (uint64_t at = part.offset; at < part.end;) {
                const uint64_t first = written_find(state_of(&part.allocation), at, part.end, false);
                at = written_find(state_of(&part.allocation), first, part.end, true);
                count += at - first;
            }
    return count;
}
