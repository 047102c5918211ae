/* The table of allocations: those that are live, and the latest that were freed. It makes no driver call. */
#ifndef PRELOAD_STATE_ALLOCATIONS_H
#define PRELOAD_STATE_ALLOCATIONS_H

#include "preload/process/process.h"
#include "preload/state/memory/ranges.h"

/* A range's `kind`. Its `owner` is the context whose destruction frees it, or NULL. */
enum memory_kind {
    MEMORY_DEVICE,
    MEMORY_PINNED,
    MEMORY_MANAGED,
    MEMORY_REGISTERED, /* the host's own, which may stay usable when it is unregistered */
    MEMORY_POOL,       /* stream-ordered */
    MEMORY_CAPTURED,   /* of a graph that has not run, so that only its capture sees it */
    MEMORY_GRAPH,      /* of a graph whose nodes were not followed; those that share addresses in turn count as one */
    MEMORY_MAPPED,     /* adjoining mappings in reserved addresses */
    MEMORY_BLOCK,      /* of a pool: see pools.h. It is in no table here. */
    MEMORY_SYMBOL,     /* a module's variable */
    MEMORY_MANAGED_SYMBOL,
    MEMORY_FOREIGN, /* known only because the driver was asked: it can change unseen */
};

static inline bool allocation_was_queried(const struct range *range)
{
    return range->kind == MEMORY_FOREIGN || range->kind == MEMORY_SYMBOL || range->kind == MEMORY_MANAGED_SYMBOL;
}

static inline bool allocation_is_managed(const struct range *range)
{
    return range->kind == MEMORY_MANAGED || range->kind == MEMORY_MANAGED_SYMBOL;
}

static inline bool allocation_is_hosts(const struct range *range)
{
    return range->kind == MEMORY_PINNED || allocation_is_managed(range) || range->kind == MEMORY_REGISTERED;
}

static inline bool allocation_has_exact_size(const struct range *range)
{
    return range->kind == MEMORY_DEVICE || range->kind == MEMORY_POOL || range->kind == MEMORY_PINNED ||
           range->kind == MEMORY_MANAGED || range->kind == MEMORY_BLOCK;
}

/* Whether we see every write to it. */
static inline bool allocation_starts_unwritten(const struct range *range)
{
    return (range->kind == MEMORY_DEVICE || range->kind == MEMORY_POOL || range->kind == MEMORY_BLOCK) &&
           !range->is_exported;
}

extern HIDDEN struct range_set allocations_live;
extern HIDDEN _Atomic bool allocations_share_mappings;
/* Rises with every change, also of a pool. */
extern HIDDEN _Atomic uint64_t allocations_generation;

/* Replaces whatever it overlaps. Its `ticks` become the present. */
void allocations_add(struct range allocation);
/* One that is known already keeps its state. */
void allocations_add_variable(uint64_t base, uint64_t size_bytes, const void *owner, bool is_managed);
/* Frees the allocation that starts at `base`, and returns it for allocations_restore; or an empty range. */
struct range allocations_free(uint64_t base);
/* Puts an allocation back as it is given, for when the driver did not free it after all. */
void allocations_restore(struct range allocation);
/* Drops all knowledge of the allocations, live or freed, that overlap these bytes. */
void allocations_forget(uint64_t base, uint64_t end);
/* The same for all that were learned by querying the driver. Those that still exist are learned again. */
void allocations_forget_queried(void);
void allocations_free_owned(const void *owner);

void allocations_reserve(uint64_t base, uint64_t end);
void allocations_unreserve(uint64_t base, uint64_t end);
/* Where the reservation that holds an address starts, or 0. */
uint64_t allocations_reservation(uint64_t address);
void allocations_map(uint64_t base, uint64_t end);
void allocations_unmap(uint64_t base, uint64_t end);

/* A freed range's `ticks` say when it was freed. */
enum presence { ABSENT, LIVE, FREED };
enum presence allocations_find(uint64_t address, struct range *found);
/* Whether a pool's blocks stand in place of the allocation that they were cut from. */
enum pool_view {
    VIEW_OF_DRIVER, /* none do */
    VIEW_OF_LAUNCH, /* all but those of graphs */
    VIEW_OF_CAPTURE
};

/* Between blocks it is ABSENT, with the kind MEMORY_BLOCK. */
enum presence allocations_find_in(uint64_t address, enum pool_view view, struct range *found);
/* The same in a read section or under the process's lock, but blind to the driver's freed allocations. */
enum presence allocations_peek(uint64_t address, enum pool_view view, struct range *found);
/* The first live allocation that ends after an address. */
bool allocations_next(uint64_t address, struct range *found);
/* Whether a stream-ordered free has been dropped from those that are remembered. */
bool allocations_forgot_pool_free(void);
/* Whether a live allocation holds any of these bytes. */
bool allocations_any_within(uint64_t base, uint64_t end);

#endif
