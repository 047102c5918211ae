/* Searching the verdict cache. Every launch comes through here, so what is usual is inline. */
#ifndef PRELOAD_CACHE_SEARCH_H
#define PRELOAD_CACHE_SEARCH_H

#include "preload/cache/entry.h"
#include "preload/process/threads.h"
#include "preload/state/memory/allocations.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* The plain search. Unlike cache_find, it always asks whether the verdict's effects fit the bytes that are unwritten.
 */
const struct launch_verdict *cache_search(const struct function *function, const union shape_key *key,
                                          struct thread *self);
/*
 * After a change of the kernel's attributes, finds a verdict that was reached with the same residency, and makes it
 * valid in `attribute_generation`. The caller must release it.
 */
bool cache_revalidate(const struct function *function, const union shape_key *key, struct thread *self,
                      const struct residency *residency, uint64_t attribute_generation, struct launch_verdict *verdict);

/* Whether the allocations still meet an entry's conditions, for these arguments. */
bool entry_pins_hold(const struct entry *entry, const struct thread *self);
bool entry_spans_hold(const struct entry *entry, struct thread *self);

ALWAYS_INLINE bool entry_attributes_hold(const struct entry *entry, const struct function *function)
{
    return entry->attribute_generation == attribute_generations[function->attribute_slot];
}

ALWAYS_INLINE struct recent_allocation *recent_allocation_for(struct thread *self, uint64_t pointer)
{
    return &self->recent[pointer * HASH_MULTIPLIER >> (64 - RECENT_ALLOCATION_BITS)];
}

/* A shortcut for entry_spans_hold, from what the thread has looked up lately. False only means that it cannot tell. */
ALWAYS_INLINE bool entry_spans_surely_hold(const struct entry *entry, struct thread *self)
{
    /* Spans in different allocations cannot overlap, and allocations whose hashed bits differ are different. */
    uint64_t seen = 0, seen_twice = entry->has_overlaps, generation = allocations_generation;
    for (const struct pointer_span *span = entry->spans; span != (const struct pointer_span *)entry->pins; span++) {
        uint64_t pointer = argument_pointer(self->arguments, span->argument_offset);
        const struct recent_allocation *recent = recent_allocation_for(self, pointer);
        if (recent->pointer != pointer || recent->generation != generation || recent->room_below < span->room_below ||
            recent->room_above < span->room_above)
            return false;
        seen_twice |= seen & recent->bit;
        seen |= recent->bit;
    }
    return !seen_twice;
}

/* In a read section: the verdict for the launch whose arguments are in `self`, or NULL. */
ALWAYS_INLINE const struct launch_verdict *cache_find(const struct function *function, const union shape_key *key,
                                                      struct thread *self)
{
    const struct pattern *pattern = function->patterns;
    const struct entry *entry = pattern ? *pattern->likely : NULL;
    if (__builtin_expect(entry && entry_has_key(entry, pattern, key, self->arguments) &&
                             entry_attributes_hold(entry, function) &&
                             (!entry->is_conditional || entry_pins_hold(entry, self)) &&
                             (entry_spans_surely_hold(entry, self) || entry_spans_hold(entry, self)),
                         1))
        return &entry->verdict;
    return cache_search(function, key, self);
}

#endif
