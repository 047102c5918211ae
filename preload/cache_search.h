/* Searching the verdict cache. Every launch comes through here, so what is usual is inline. */
#ifndef PRELOAD_CACHE_SEARCH_H
#define PRELOAD_CACHE_SEARCH_H

#include "preload/allocations.h"
#include "preload/attributes.h"
#include "preload/cache_entry.h"
#include "preload/threads.h"

#define QUICK static inline __attribute__((always_inline))

/* The plain search, which gives the same answers as cache_find. */
const struct ruling *cache_search(const struct function *function, const union shape_key *key, struct thread *self);
/*
 * Finds a ruling that holds but for a change of attributes, and was made with the same fit. It then holds in
 * `attribute_generation` too. The caller owns a reference to its findings.
 */
bool cache_confirm(const struct function *function, const union shape_key *key, struct thread *self,
                   const struct fit *fit, uint64_t attribute_generation, struct ruling *ruling);

bool entry_pins_hold(const struct entry *entry, const uint64_t *arguments);
bool entry_spans_hold(const struct entry *entry, struct thread *self);

QUICK bool entry_attributes_hold(const struct entry *entry, const struct function *function)
{
    return entry->attribute_generation == attribute_generations[function->attribute_slot];
}

QUICK struct recent_allocation *recent_allocation_for(struct thread *self, uint64_t pointer)
{
    return &self->recent[pointer * HASH_MULTIPLIER >> (64 - RECENT_ALLOCATION_BITS)];
}

/* True if what the thread has looked up lately is enough to show it. */
QUICK bool entry_spans_surely_hold(const struct entry *entry, struct thread *self)
{
    /* Pointers in different allocations cannot overlap. A bit for each allocation mostly shows that they are. */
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

/* During a reading: the ruling for the launch whose arguments are in `self`, or NULL. */
QUICK const struct ruling *cache_find(const struct function *function, const union shape_key *key, struct thread *self)
{
    const struct pattern *pattern = function->patterns;
    const struct entry *entry = pattern ? *pattern->likely : NULL;
    if (__builtin_expect(entry && entry_has_key(entry, pattern, key, self->arguments) &&
                             entry_attributes_hold(entry, function) &&
                             (!entry->is_conditional || entry_pins_hold(entry, self->arguments)) &&
                             (entry_spans_surely_hold(entry, self) || entry_spans_hold(entry, self)),
                         1))
        return &entry->ruling;
    return cache_search(function, key, self);
}

#endif
