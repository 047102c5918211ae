/* Global memory in a rehearsal: the device's bytes, read on demand, under the stores that the group has made. */
#include "engine/machine/access.h"

#include <limits.h>
#include <string.h>

enum { LEAF_BYTES = 512 };

struct leaf {
    uint8_t value[LEAF_BYTES], state[LEAF_BYTES], updated[LEAF_BYTES / CHAR_BIT];
    origin_id *origins; /* as in struct plane */
};

static unsigned piece_at(uint64_t offset, uint64_t period, unsigned left)
{
    uint64_t room = period - offset % period;
    return room < left ? (unsigned)room : left;
}

static const uint8_t *initial_page(struct access *access, uint64_t number)
{
    struct worker *worker = access->warp->unit->worker;
    if (worker->recent_page.region != access->region || worker->recent_page.number != number) {
        worker->recent_page.region = access->region;
        worker->recent_page.number = number;
        worker->recent_page.bytes = world_page(access->warp->unit->world, access->region, number);
    }
    return worker->recent_page.bytes;
}

static void get_initial(struct access *access, uint64_t address, unsigned at, unsigned count, struct datum *datum)
{
    const struct region *region = access->region;
    bool knowable =
        memory_fetches(access) && !(region->tracked && access->warp->unit->group->unsure && !region->own_bytes);
    for (unsigned end = at + count; at < end;) {
        uint64_t offset = address + at - region->allocation.base;
        unsigned piece = piece_at(offset, PAGE_BYTES, end - at);
        const uint8_t *page = knowable ? initial_page(access, offset / PAGE_BYTES) : NULL;
        if (page)
            memcpy(datum->value + at, page + offset % PAGE_BYTES, piece);
        else
            datum->unknown |= (uint32_t)(((UINT64_C(1) << piece) - 1) << at);
        at += piece;
    }
}

void overlay_get(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *datum)
{
    const struct group *group = access->warp->unit->group;
    for (unsigned at = 0, piece; at < size_bytes; at += piece) {
        const struct leaf *leaf =
            access->region->tracked ? table_get(&group->overlay, (address + at) / LEAF_BYTES) : NULL;
        unsigned first = (address + at) % LEAF_BYTES;
        piece = piece_at(address + at, LEAF_BYTES, size_bytes - at);
        for (unsigned i = 1; leaf && i < piece; i++)
            if (!leaf->state[first + i] != !leaf->state[first])
                piece = i;
        if (!leaf || leaf->state[first] == BYTE_UNTOUCHED) {
            get_initial(access, address, at, piece, datum);
            continue;
        }
        memcpy(datum->value + at, leaf->value + first, piece);
        datum_take_states(access, leaf->state + first, at, piece, datum);
        datum_take_origins(datum, at, piece, leaf->origins, first);
        if (group->unsure && !access->region->own_bytes)
            datum->unknown = UINT32_MAX;
    }
}

void overlay_put(struct access *access, uint64_t address, uint32_t size_bytes, const struct datum *datum)
{
    struct group *group = access->warp->unit->group;
    if (!access->region->tracked || !group->program->reads_global)
        return;
    for (unsigned at = 0, piece; at < size_bytes; at += piece) {
        uint64_t number = (address + at) / LEAF_BYTES;
        struct leaf *leaf = table_get(&group->overlay, number);
        unsigned first = (address + at) % LEAF_BYTES;
        piece = piece_at(address + at, LEAF_BYTES, size_bytes - at);
        if (!leaf)
            table_put(&group->overlay, &group->arena, number, leaf = ARENA_NEW(&group->arena, struct leaf, 1));
        if (datum)
            memcpy(leaf->value + first, datum->value + at, piece);
        datum_give_states(access, leaf->state + first, at, piece, datum);
        if (datum && datum->rooted && !leaf->origins)
            leaf->origins = ARENA_NEW(&group->arena, origin_id, LEAF_BYTES / ORIGIN_WORD_BYTES);
        datum_give_origins(datum, at, piece, leaf->origins, first);
    }
}

bool overlay_written(const struct group *group, uint64_t address)
{
    const struct leaf *leaf = table_get(&group->overlay, address / LEAF_BYTES);
    return leaf && leaf->state[address % LEAF_BYTES] != BYTE_UNTOUCHED;
}

void overlay_note_update(struct access *access, uint64_t address)
{
    struct leaf *leaf = table_get(&access->warp->unit->group->overlay, address / LEAF_BYTES);
    if (leaf)
        leaf->updated[address % LEAF_BYTES / CHAR_BIT] |= 1U << address % CHAR_BIT;
}

bool overlay_updated(const struct group *group, uint64_t address)
{
    const struct leaf *leaf = table_get(&group->overlay, address / LEAF_BYTES);
    return leaf && leaf->updated[address % LEAF_BYTES / CHAR_BIT] >> address % CHAR_BIT & 1;
}

void overlay_complete_grid_sync(struct group *group, uint64_t address)
{
    struct leaf *leaf = table_get(&group->overlay, address / LEAF_BYTES);
    uint32_t counter;
    if (!leaf)
        return;
    uint8_t *bytes = leaf->value + (address & -sizeof counter) % LEAF_BYTES;
    memcpy(&counter, bytes, sizeof counter);
    counter = ~counter & UINT32_C(1) << 31;
    memcpy(bytes, &counter, sizeof counter);
}

static uint32_t current_segment(struct warp *warp, unsigned lane)
{
    struct unit *unit = warp->unit;
    struct footprint *footprint = &unit->footprint;
    if (!unit->program->coupled)
        return 0;
    struct segment now = {warp->order->clock[lane]->horizon, warp->index, warp->order->now};
    const struct segment *last = warp->segment ? &footprint->segments.at[warp->segment - 1] : NULL;
    if (!last || last->horizon != now.horizon || last->time != now.time) {
        *LIST_PUSH(&unit->arena, footprint->segments) = now;
        warp->segment = (uint32_t)footprint->segments.count;
    }
    return warp->segment - 1;
}

enum touch access_touch_kind(const struct access *access)
{
    const struct memory_form *form = &access->step->insn->memory;
    bool strong = access->role == ROLE_ATOMIC || form->reduces || form->strength != WEAK;
    /* An atomic of block scope is not atomic for other blocks. */
    strong &= form->strength != STRONG || form->scope >= SCOPE_DEVICE;
    return (access->role >= ROLE_ATOMIC ? TOUCH_WRITE : TOUCH_READ) + (strong ? TOUCH_STRONG_READ : 0);
}

static void raise_flag(atomic_bool *flag)
{
    if (!atomic_load_explicit(flag, memory_order_relaxed))
        atomic_store_explicit(flag, true, memory_order_relaxed);
}

void overlay_note(struct access *access)
{
    struct unit *unit = access->warp->unit;
    struct region *region = access->region;
    bool writes = access->role >= ROLE_ATOMIC;
    if (writes)
        raise_flag(&region->written);
    if (!writes || (access->role == ROLE_ATOMIC && access->step->fetches))
        raise_flag(&region->read);
    /* Without the overlay the slice would go on with stale values, perhaps for ever. The next attempt has it. */
    unit->halted |= access->step->fetches && region->read && region->written && !region->tracked &&
                    unit->group->pass == PASS_SCAN && unit->program->reads_global;
    if (unit->group->pass != PASS_SCAN || unit->world->unit_count == 1 || !(writes || region->tracked) ||
        region == unit->world->workspace)
        return;
    struct run run = {.touch = access_touch_kind(access)};
    FOR_LANES (lane, access->mask) {
        uint64_t address = access->address.at[lane];
        uint32_t segment = current_segment(access->warp, lane);
        if (run.size_bytes && address == run.address + run.size_bytes && segment == run.segment) {
            run.size_bytes += access->size_bytes;
            continue;
        }
        if (run.size_bytes)
            footprint_add(&unit->footprint, &unit->arena, run);
        run = (struct run){address, access->size_bytes, segment, .touch = run.touch};
    }
    footprint_add(&unit->footprint, &unit->arena, run);
}
