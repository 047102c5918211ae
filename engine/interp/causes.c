#include "engine/interp/causes.h"

/* Past this many, lists of one shape share their labels. What is proved of each kind stays the same. */
enum { LISTS_WITH_OWN_LABELS = 1 << 16, LAST_BIT = 63 };

static const struct causes *prepend(struct cause_lists *lists, struct label *label, unsigned flags,
                                    const struct causes *rest)
{
    const uint32_t number = label->family;
    struct causes list = {.label = label,
                          .rest = rest,
                          .lists = lists,
                          .shape = hash_mix(hash_mix(label->kind, flags), 1) + (rest ? rest->shape : 0),
                          .families = UINT64_C(1) << (number < LAST_BIT ? number : LAST_BIT),
                          .flags = flags,
                          .common_flags = rest ? flags & rest->common_flags : flags,
                          .any_flags = rest ? flags | rest->any_flags : flags};
    list.families |= rest ? rest->families : 0;
    /* A guess is judged by what happens to its own word. */
    bool shares = lists->count >= LISTS_WITH_OWN_LABELS && !(list.any_flags & CAUSE_GUESS);
    struct causes *made = shares ? table_get(&lists->by_shape, list.shape) : NULL;
    if (made)
        return made;
    made = arena_copy(lists->arena, &list, sizeof list);
    lists->count++;
    if (shares)
        table_put(&lists->by_shape, lists->arena, list.shape, made);
    return made;
}

const struct causes *causes_of(struct cause_lists *lists, struct label *label, unsigned flags)
{
    return prepend(lists, label, flags, NULL);
}

/* Adds a label, unless a use of the list already proves as much of its kind. */
static const struct causes *add(const struct causes *list, const struct causes *entry, unsigned flags)
{
    for (const struct causes *at = list; at; at = at->rest)
        if (at->label->kind == entry->label->kind && !(at->flags & ~flags))
            return list;
    return prepend(entry->lists, entry->label, flags, list);
}

const struct causes *causes_join(const struct causes *a, const struct causes *b)
{
    if (!a || !b || a->shape == b->shape)
        return a ? a : b;
    if (!a->rest && b->rest)
        return add(b, a, a->flags);
    for (; b; b = b->rest)
        a = add(a, b, b->flags);
    return a;
}

const struct causes *causes_pool(const struct causes *a, const struct causes *b)
{
    bool alike = !a || !b || (a->families == b->families && !(a->families >> LAST_BIT));
    return alike ? causes_join(a, b)
                 : causes_join(causes_flagged(a, CAUSE_POOLED, 0), causes_flagged(b, CAUSE_POOLED, 0));
}

const struct causes *causes_flagged(const struct causes *causes, unsigned added, unsigned removed)
{
    if (!causes || (!(added & ~causes->common_flags) && !(removed & causes->any_flags)))
        return causes;
    const struct causes *list = NULL;
    for (; causes; causes = causes->rest)
        list = add(list, causes, (causes->flags | added) & ~removed);
    return list;
}

const struct causes *causes_after_swap(const struct causes *causes, uint64_t address, bool succeeded)
{
    enum { WIDEST_SWAP_BYTES = 16 };
    if (!causes || !(causes->any_flags & CAUSE_GUESS))
        return causes;
    const struct causes *list = NULL;
    for (; causes; causes = causes->rest)
        if (causes->flags & CAUSE_GUESS && causes->label->address - (uint32_t)address < WIDEST_SWAP_BYTES)
            causes->label->confirmed |= succeeded;
        else
            list = add(list, causes, causes->flags);
    return list;
}
