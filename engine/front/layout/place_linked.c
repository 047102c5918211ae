/*
 * Variables that several kernels use come first, largest first, and two of them share a slot if no kernel uses both.
 * Each kernel's own follow, by falling alignment and rising size. All dynamic arrays start at one address, aligned to
 * 16 whatever they declare, and past the variables of every kernel that is tied to this one through them.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "engine/front/layout/placement.h"
#include "engine/front/ptx/names.h"

struct user {
    struct reach reach;
    LIST(struct item *) own;
    uint64_t end;
    bool is_tied;
};

struct slot {
    bool *taken; /* by each user */
    uint64_t offset, size_bytes, align;
};

struct item {
    const struct ptx_variable *variable;
    LIST(size_t) users;
    struct slot *slot;
};

struct link {
    struct arena *arena;
    LIST(struct user) users; /* the kernel that is asked about comes first */
    LIST(struct item *) items;
    struct names *by_variable;
};

static bool depends_on_others(const struct reach *reach, bool debug)
{
    const struct ptx_function *kernel = reach->functions.at[0];
    for (size_t i = 0; i < reach->shared.count; i++)
        if (reach->shared.at[i]->owner != kernel && (debug || reach->shared.at[i]->size_bytes))
            return true;
    return reach->dynamic_users.count > (reach->dynamic_users.count && reach->dynamic_users.at[0] == kernel);
}

static struct item *item_of(struct link *link, const struct ptx_variable *variable)
{
    void **slot = names_slot(&link->by_variable, link->arena, &variable->name, sizeof variable->name);
    if (!*slot) {
        *slot = arena_copy(link->arena, &(struct item){.variable = variable}, sizeof(struct item));
        *LIST_PUSH(link->arena, link->items) = *slot;
    }
    return *slot;
}

static void add_use(struct link *link, const struct ptx_variable *variable)
{
    if (!variable->size_bytes)
        return;
    struct item *item = item_of(link, variable);
    *LIST_PUSH(link->arena, item->users) = link->users.count - 1;
}

static void add_user(struct link *link, const struct reach *reach)
{
    LIST_PUSH(link->arena, link->users)->reach = *reach;
    for (size_t i = 0; i < reach->shared.count; i++)
        add_use(link, reach->shared.at[i]);
    for (size_t i = 0; i < reach->unused_shared.count; i++)
        if (reach->unused_shared.at[i]->owner->is_kernel)
            add_use(link, reach->unused_shared.at[i]);
}

static bool declares_shared(const struct ptx_body *body)
{
    for (uint32_t i = 0; body && i < body->variable_count; i++)
        if (body->variables[i]->space == PTX_SHARED)
            return true;
    return false;
}

/* The variables of a function that no kernel calls have no user, and still take a slot. */
static void add_other_functions(struct link *link, struct ptx_module *module, const struct ptx_function *kernel)
{
    for (size_t i = 0; i < ptx_function_count(module); i++) {
        const struct ptx_function *other = ptx_function_at(module, i);
        struct reach reach;
        struct reason ignored; /* another function's faults are not this kernel's */
        if (other == kernel || !(other->is_kernel || declares_shared(ptx_body(module, other, &ignored))) ||
            !reach_of(module, other, link->arena, &reach, &ignored))
            continue;
        if (other->is_kernel)
            add_user(link, &reach);
        for (size_t v = 0; v < reach.shared.count; v++)
            if (reach.shared.at[v]->size_bytes)
                item_of(link, reach.shared.at[v]);
    }
}

static int by_declaration(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;
    return (a->variable->order > b->variable->order) - (a->variable->order < b->variable->order);
}

typedef bool precedence(const struct ptx_variable *a, const struct ptx_variable *b);

static bool common_precedes(const struct ptx_variable *a, const struct ptx_variable *b)
{
    return a->size_bytes > b->size_bytes;
}

static bool own_precedes(const struct ptx_variable *a, const struct ptx_variable *b)
{
    return a->align != b->align ? a->align > b->align : a->size_bytes <= b->size_bytes;
}

/* The toolkit's sort is not stable. This one leaves equals as it does: items are dealt onto two piles, then merged. */
static void deal_and_merge(struct arena *arena, struct item **items, size_t count, precedence *precedes)
{
    if (count < 2)
        return;
    size_t half = (count + 1) / 2;
    struct item **piles = ARENA_NEW(arena, struct item *, count);
    for (size_t i = 0; i < count; i++)
        piles[(i % 2 ? count : half) - 1 - i / 2] = items[i];
    deal_and_merge(arena, piles, half, precedes);
    deal_and_merge(arena, piles + half, count - half, precedes);
    for (size_t i = 0, a = 0, b = half; i < count; i++)
        items[i] =
            b == count || (a < half && precedes(piles[a]->variable, piles[b]->variable)) ? piles[a++] : piles[b++];
}

static bool fits(const struct slot *slot, const struct item *item)
{
    for (size_t i = 0; i < item->users.count; i++)
        if (slot->taken[item->users.at[i]])
            return false;
    return true;
}

static void assign_slots(struct link *link, struct item **common, size_t count)
{
    struct slot *slots = ARENA_NEW(link->arena, struct slot, count + 1);
    for (size_t i = 0; i < count; i++) {
        struct slot *slot = slots;
        while (slot->taken && !fits(slot, common[i]))
            slot++;
        if (!slot->taken)
            slot->taken = ARENA_NEW(link->arena, bool, link->users.count);
        for (size_t u = 0; u < common[i]->users.count; u++)
            slot->taken[common[i]->users.at[u]] = true;
        slot->size_bytes = MAX(slot->size_bytes, common[i]->variable->size_bytes);
        slot->align = MAX(slot->align, common[i]->variable->align);
        common[i]->slot = slot;
    }
    uint64_t end = 0;
    for (struct slot *slot = slots; slot->taken; slot++) {
        slot->offset = round_up(end, slot->align);
        end = slot->offset + slot->size_bytes;
    }
}

static void place_common(struct link *link, struct placement *placement)
{
    LIST(struct item *) common = {0};
    for (size_t i = 0; i < link->items.count; i++) {
        struct item *item = link->items.at[i];
        if (item->users.count != 1)
            *LIST_PUSH(link->arena, common) = item;
        else
            *LIST_PUSH(link->arena, link->users.at[item->users.at[0]].own) = item;
    }
    deal_and_merge(link->arena, common.at, common.count, common_precedes);
    assign_slots(link, common.at, common.count);
    for (size_t i = 0; i < common.count; i++) {
        const struct item *item = common.at[i];
        for (size_t u = 0; u < item->users.count; u++) {
            struct user *user = &link->users.at[item->users.at[u]];
            user->end = MAX(user->end, item->slot->offset + item->variable->size_bytes);
        }
        if (item->users.count && item->users.at[0] == 0)
            *LIST_PUSH(link->arena, placement->places) = (struct place){item->variable, item->slot->offset};
    }
}

static void place_own(struct link *link, struct user *user, struct placement *placement)
{
    deal_and_merge(link->arena, user->own.at, user->own.count, own_precedes);
    for (size_t i = 0; i < user->own.count; i++)
        place_next(placement, link->arena, user->own.at[i]->variable, &user->end);
}

/*
 * Kernels are tied by a dynamic array under -G, and under -rdc by a function that mentions one. Says whether any of
 * the user's ties is in the table, and with `add` puts them all there.
 */
static bool meet_ties(struct link *link, const struct reach *reach, bool debug, struct names **ties, bool add)
{
    bool met = false;
    for (size_t i = 0; i < (debug ? reach->shared.count : reach->dynamic_users.count); i++) {
        if (debug && reach->shared.at[i]->size_bytes)
            continue;
        const char *const *name = debug ? &reach->shared.at[i]->name : &reach->dynamic_users.at[i]->name;
        met |= names_find(*ties, name, sizeof *name) != NULL;
        if (add)
            *names_slot(ties, link->arena, name, sizeof *name) = link;
    }
    return met;
}

static uint64_t dynamic_offset(struct link *link, bool debug)
{
    struct names *ties = NULL;
    uint64_t end = 0;
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < link->users.count; i++) {
            struct user *user = &link->users.at[i];
            if (user->is_tied || (i && !meet_ties(link, &user->reach, debug, &ties, false)))
                continue;
            meet_ties(link, &user->reach, debug, &ties, true);
            user->is_tied = grew = true;
            end = MAX(end, user->end);
        }
    }
    return round_up(end, DYNAMIC_ALIGN_BYTES);
}

struct placement place_linked(struct ptx_module *module, const struct reach *reach, struct arena *arena)
{
    bool debug = !ptx_target(module).relocatable;
    struct link link = {.arena = arena};
    add_user(&link, reach);
    if (depends_on_others(reach, debug))
        add_other_functions(&link, module, reach->functions.at[0]);
    if (link.items.count)
        qsort(link.items.at, link.items.count, sizeof *link.items.at, by_declaration);

    struct placement placement = {0}, of_others = {0};
    place_common(&link, &placement);
    for (size_t i = 0; i < link.users.count; i++)
        place_own(&link, &link.users.at[i], i ? &of_others : &placement);
    placement.static_bytes = reach->dynamic_users.count ? dynamic_offset(&link, debug) : link.users.at[0].end;
    for (size_t i = 0; i < reach->shared.count; i++)
        if (!reach->shared.at[i]->size_bytes)
            *LIST_PUSH(arena, placement.places) = (struct place){reach->shared.at[i], placement.static_bytes};
    return placement;
}
