#include "preload/state/memory/allocations.h"

#include "preload/state/memory/pools.h"
#include "preload/state/memory/unwritten.h"

enum { FREED_REMEMBERED = 4096 };

struct range_set allocations_live;
_Atomic uint64_t allocations_generation = 1;
_Atomic bool allocations_share_mappings;

static struct range_set freed, reservations;
/* In the order of freeing. Some have left `freed` since, because their addresses were used again. */
static struct {
    uint64_t base, ticks;
} freed_order[FREED_REMEMBERED];
static size_t freed_count;
static _Atomic bool forgot_pool_free;
/* Spares a walk over the table for each of the thousands of modules that a framework unloads. */
static bool may_hold_queried;

static void unlock_changed(void)
{
    allocations_generation++;
    process_unlock();
}

static void put(struct range allocation)
{
    may_hold_queried |= allocation_was_queried(&allocation);
    unwritten_remove(allocation.base, allocation.end);
    ranges_replace(&freed, allocation.base, allocation.end, NULL, 0);
    ranges_replace(&allocations_live, allocation.base, allocation.end, &allocation, 1);
}

static void remember_freed(struct range allocation)
{
    size_t slot = freed_count++ % FREED_REMEMBERED;
    const struct range *oldest = ranges_find(&freed, freed_order[slot].base);
    if (oldest && oldest->ticks == freed_order[slot].ticks) {
        forgot_pool_free |= oldest->kind == MEMORY_POOL;
        ranges_replace(&freed, oldest->base, oldest->end, NULL, 0);
    }
    allocation.ticks = flight_ticks();
    freed_order[slot].base = allocation.base;
    freed_order[slot].ticks = allocation.ticks;
    ranges_replace(&freed, allocation.base, allocation.end, &allocation, 1);
}

static void release(struct range allocation)
{
    ranges_replace(&allocations_live, allocation.base, allocation.end, NULL, 0);
    unwritten_remove(allocation.base, allocation.end);
    pools_forget(allocation.base, allocation.end);
    /* Other kinds can become valid again without a call that we hook, so a later use of them proves nothing. */
    if (allocation_has_exact_size(&allocation) || allocation.kind == MEMORY_MAPPED)
        remember_freed(allocation);
}

/* Grows `range` over those of its kind that hold the bytes at `below` and `above`. */
static void join(const struct range_set *set, struct range *range, uint64_t below, uint64_t above)
{
    const struct range *lower = ranges_find(set, below), *upper = ranges_find(set, above);
    if (lower && lower->kind == range->kind) {
        range->base = lower->base;
        range->is_captured |= lower->is_captured;
    }
    if (upper && upper->kind == range->kind) {
        range->end = upper->end;
        range->is_captured |= upper->is_captured;
    }
}

void allocations_add(struct range allocation)
{
    allocation.ticks = flight_ticks();
    process_lock();
    if (allocation.kind == MEMORY_GRAPH || allocation.kind == MEMORY_CAPTURED)
        join(&allocations_live, &allocation, allocation.base, allocation.end - 1);
    /* A program may register an array piece by piece. */
    if (allocation.kind == MEMORY_REGISTERED)
        join(&allocations_live, &allocation, allocation.base - 1, allocation.end);
    put(allocation);
    unlock_changed();
}

void allocations_add_variable(uint64_t base, uint64_t size_bytes, const void *owner, bool is_managed)
{
    struct range known;
    if (size_bytes && (allocations_find(base, &known) != LIVE || known.base != base || known.end != base + size_bytes))
        allocations_add((struct range){.base = base,
                                       .end = base + size_bytes,
                                       .owner = owner,
                                       .kind = is_managed ? MEMORY_MANAGED_SYMBOL : MEMORY_SYMBOL});
}

struct range allocations_free(uint64_t base)
{
    struct range allocation = {0};
    process_lock();
    const struct range *found = ranges_find(&allocations_live, base);
    if (found && (found->base == base || found->kind == MEMORY_REGISTERED)) {
        allocation = *found;
        release(allocation);
    }
    unlock_changed();
    return allocation;
}

void allocations_restore(struct range allocation)
{
    process_lock();
    put(allocation);
    unlock_changed();
}

void allocations_forget(uint64_t base, uint64_t end)
{
    process_lock();
    ranges_replace(&allocations_live, base, end, NULL, 0);
    unwritten_remove(base, end);
    pools_forget(base, end);
    ranges_replace(&freed, base, end, NULL, 0);
    unlock_changed();
}

void allocations_forget_queried(void)
{
    process_lock();
    const struct range *next;
    for (uint64_t address = 0; may_hold_queried && (next = ranges_next(&allocations_live, address));) {
        address = next->end;
        if (allocation_was_queried(next))
            release(*next);
    }
    allocations_generation += may_hold_queried;
    may_hold_queried = false;
    process_unlock();
}

void allocations_free_owned(const void *owner)
{
    process_lock();
    const struct range *next;
    for (uint64_t address = 0; (next = ranges_next(&allocations_live, address));) {
        address = next->end;
        if (next->owner == owner)
            release(*next);
    }
    unlock_changed();
}

/* Reservations that touch are one: that is how a program grows an array in place. */
void allocations_reserve(uint64_t base, uint64_t end)
{
    struct range reservation = {.base = base, .end = end};
    process_lock();
    join(&reservations, &reservation, base - 1, end);
    ranges_replace(&reservations, reservation.base, reservation.end, &reservation, 1);
    process_unlock();
}

void allocations_unreserve(uint64_t base, uint64_t end)
{
    process_lock();
    ranges_cut(&reservations, base, end);
    process_unlock();
}

/* A kernel may step from one mapping of a reservation to any other, also across a hole. */
uint64_t allocations_reservation(uint64_t address)
{
    process_lock();
    const struct range *reservation = ranges_find(&reservations, address);
    uint64_t base = reservation ? reservation->base : 0;
    process_unlock();
    return base;
}

/* Mappings that touch within one reservation are one allocation. */
void allocations_map(uint64_t base, uint64_t end)
{
    struct range mapping = {.base = base, .end = end, .kind = MEMORY_MAPPED};
    process_lock();
    const struct range *reservation = ranges_find(&reservations, base);
    if (reservation)
        join(&allocations_live, &mapping, base - (base > reservation->base), end - (end == reservation->end));
    put(mapping);
    unlock_changed();
}

void allocations_unmap(uint64_t base, uint64_t end)
{
    process_lock();
    const struct range *mapping = ranges_find(&allocations_live, base);
    if (mapping && mapping->kind == MEMORY_MAPPED) {
        ranges_cut(&allocations_live, base, end);
        unwritten_remove(base, end);
        pools_forget(base, end);
        remember_freed((struct range){.base = base, .end = end, .kind = MEMORY_MAPPED});
    }
    unlock_changed();
}

enum presence allocations_peek(uint64_t address, enum pool_view view, struct range *found)
{
    const struct range *whole = ranges_find(&allocations_live, address);
    struct block block;
    if (!whole || (whole->kind == MEMORY_CAPTURED && view == VIEW_OF_LAUNCH))
        return ABSENT;
    *found = *whole;
    if (view < (whole->is_captured ? VIEW_OF_CAPTURE : VIEW_OF_LAUNCH) || allocation_is_hosts(whole) ||
        allocation_was_queried(whole) || !pools_find(address, &block))
        return LIVE;
    found->base = block.base;
    found->end = block.end;
    found->is_exported |= whole->kind == MEMORY_MAPPED && allocations_share_mappings;
    found->kind = MEMORY_BLOCK;
    return block.state == BLOCK_LIVE ? LIVE : block.state == BLOCK_FREED ? FREED : ABSENT;
}

enum presence allocations_find_in(uint64_t address, enum pool_view view, struct range *found)
{
    process_lock();
    enum presence presence = allocations_peek(address, view, found);
    const struct range *gone = presence == ABSENT ? ranges_find(&freed, address) : NULL;
    if (gone) {
        *found = *gone;
        presence = FREED;
    }
    process_unlock();
    return presence;
}

enum presence allocations_find(uint64_t address, struct range *found)
{
    return allocations_find_in(address, VIEW_OF_DRIVER, found);
}

bool allocations_next(uint64_t address, struct range *found)
{
    process_lock();
    const struct range *next = ranges_next(&allocations_live, address);
    if (next)
        *found = *next;
    process_unlock();
    return next != NULL;
}

bool allocations_forgot_pool_free(void)
{
    return forgot_pool_free;
}

bool allocations_any_within(uint64_t base, uint64_t end)
{
    struct range next;
    return allocations_next(base, &next) && next.base < end;
}
