#include "preload/cache/search.h"

enum { BIT_INDEX_BITS = 6 };

static enum pool_view view_of(const struct thread *self)
{
    return self->checks_capture ? VIEW_OF_CAPTURE : VIEW_OF_LAUNCH;
}

/* Searches the table of allocations, and leaves the answer where the next launch finds it. */
static const struct recent_allocation *look_up(struct thread *self, uint64_t pointer)
{
    struct recent_allocation *recent = recent_allocation_for(self, pointer);
    /* Read first, so that a change during the search makes the answer stale. */
    uint64_t generation = allocations_generation;
    if (recent->pointer == pointer && recent->generation == generation)
        return recent;
    *recent = (struct recent_allocation){.pointer = pointer, .generation = generation};
    struct range range;
    if (allocations_peek(pointer, view_of(self), &range) == LIVE) {
        recent->room_below = pointer - range.base;
        recent->room_above = range.end - pointer;
        recent->bit = UINT64_C(1) << (range.base * HASH_MULTIPLIER >> (64 - BIT_INDEX_BITS));
    }
    return recent;
}

static bool has_room(const struct entry *entry, struct thread *self)
{
    for (const struct pointer_span *span = entry->spans; span != (const struct pointer_span *)entry->pins; span++) {
        const struct recent_allocation *found = look_up(self, argument_pointer(self->arguments, span->argument_offset));
        if (found->room_below < span->room_below || found->room_above < span->room_above)
            return false;
    }
    return true;
}

/* A pointer to the end of an allocation may serve as a base for it. */
static bool pin_touches(const struct pin *pin, uint64_t pointer)
{
    return pointer - pin->base <= pin->end - pin->base;
}

/* What the kernel touches in a pinned allocation is not recorded, so no pointer may move into, out of or within it. */
static bool pin_is_undisturbed(const struct entry *entry, const struct pin *pin, const uint64_t *arguments)
{
    for (const struct pointer_span *span = entry->spans; span != (const struct pointer_span *)entry->pins; span++) {
        uint64_t pointer = argument_pointer(arguments, span->argument_offset);
        if (pointer != span->pointer && (pin_touches(pin, pointer) || pin_touches(pin, span->pointer)))
            return false;
    }
    return true;
}

bool entry_pins_hold(const struct entry *entry, const struct thread *self)
{
    if (entry->generation && entry->generation != allocations_generation)
        return false;
    for (const struct pin *pin = entry->pins; pin != entry->end; pin++) {
        struct range range;
        if (allocations_peek(pin->base, view_of(self), &range) != LIVE || range.base != pin->base ||
            range.end != pin->end || !pin_is_undisturbed(entry, pin, self->arguments))
            return false;
    }
    return true;
}

/* Spans that overlapped must keep their distance, and the others must stay apart. */
static bool overlaps_hold(const struct entry *entry, const uint64_t *arguments)
{
    const struct pointer_span *end = (const struct pointer_span *)entry->pins, *moved = entry->spans;
    while (moved != end && argument_pointer(arguments, moved->argument_offset) == moved->pointer)
        moved++;
    for (const struct pointer_span *a = moved; a != end; a++) {
        uint64_t at_a = argument_pointer(arguments, a->argument_offset);
        for (const struct pointer_span *b = entry->spans; b != a; b++) {
            uint64_t at_b = argument_pointer(arguments, b->argument_offset);
            if (at_a - at_b != a->pointer - b->pointer &&
                (spans_overlap(a, at_a, b, at_b) || spans_overlap(a, a->pointer, b, b->pointer)))
                return false;
        }
    }
    return true;
}

bool entry_spans_hold(const struct entry *entry, struct thread *self)
{
    return has_room(entry, self) && overlaps_hold(entry, self->arguments);
}

/* If a residency is given, it is compared instead of the generation of the kernel's attributes. */
static struct entry *search(const struct function *function, const union shape_key *key, struct thread *self,
                            const struct residency *residency)
{
    for (const struct pattern *pattern = function->patterns; pattern; pattern = pattern->next)
        for (struct entry *entry = *cache_bucket(pattern, key, self->arguments); entry; entry = entry->next)
            if (entry_has_key(entry, pattern, key, self->arguments) &&
                (residency ? memcmp(residency, &entry->residency, sizeof *residency) == 0
                           : entry_attributes_hold(entry, function)) &&
                entry_pins_hold(entry, self) && entry_spans_hold(entry, self) &&
                (self->checks_capture || effects_fit(entry->verdict.effects, self->arguments)))
                return entry;
    return NULL;
}

const struct launch_verdict *cache_search(const struct function *function, const union shape_key *key,
                                          struct thread *self)
{
    const struct entry *entry = search(function, key, self, NULL);
    return entry ? &entry->verdict : NULL;
}

bool cache_revalidate(const struct function *function, const union shape_key *key, struct thread *self,
                      const struct residency *residency, uint64_t attribute_generation, struct launch_verdict *verdict)
{
    process_lock();
    struct entry *entry = search(function, key, self, residency);
    if (entry) {
        entry->attribute_generation = attribute_generation;
        *verdict = entry->verdict;
        verdict_retain(verdict);
    }
    process_unlock();
    return entry != NULL;
}
