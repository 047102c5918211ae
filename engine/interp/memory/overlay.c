/* Global memory in a rehearsal: the device's bytes, read on demand, under the stores that the group has made. */
#include "engine/interp/memory/access.h"

#include <limits.h>
#include <string.h>

enum { LEAF_BYTES = 512 };

struct leaf {
    uint8_t value[LEAF_BYTES], state[LEAF_BYTES], updated[LEAF_BYTES / CHAR_BIT];
    provenance_id *provenances; /* as in struct plane */
};

static unsigned piece_at(uint64_t offset, uint64_t period, unsigned left)
{
    uint64_t room = period - offset % period;
    return room < left ? (unsigned)room : left;
}

static struct page *initial_page(struct access *access, uint64_t number)
{
    struct worker *worker = access->warp->cluster->worker;
    if (worker->recent_page.region != access->region || worker->recent_page.number != number) {
        worker->recent_page.region = access->region;
        worker->recent_page.number = number;
        worker->recent_page.page = launch_page(access->warp->cluster->state, access->region, number);
    }
    return worker->recent_page.page;
}

static void get_initial(struct access *access, uint64_t address, unsigned at, unsigned count, struct datum *datum)
{
    const struct region *region = access->region;
    bool knowable =
        memory_fetches(access) && !(region->tracked && access->warp->cluster->group->unsure && !region->own_bytes);
    for (unsigned end = at + count; at < end;) {
        uint64_t offset = address + at - region->allocation.base;
        unsigned piece = piece_at(offset, PAGE_BYTES, end - at);
        struct page *page = knowable ? initial_page(access, offset / PAGE_BYTES) : NULL;
        if (page)
            memcpy(datum->value + at, page_read(page, offset % PAGE_BYTES, piece), piece);
        else
            datum->unknown |= (uint32_t)(((UINT64_C(1) << piece) - 1) << at);
        at += piece;
    }
}

/* An atomic outside the slice does not make its allocation tracked, but a pass with all data uses what it returns. */
bool overlay_covers(const struct access *access)
{
    return access->region->tracked || access->warp->cluster->group->fetches_all;
}

void overlay_get(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *datum)
{
    const struct group *group = access->warp->cluster->group;
    for (unsigned at = 0, piece; at < size_bytes; at += piece) {
        const struct leaf *leaf =
            overlay_covers(access) ? table_get(&group->overlay, (address + at) / LEAF_BYTES) : NULL;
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
        datum_take_provenances(datum, at, piece, leaf->provenances, first);
        if (group->unsure && !access->region->own_bytes)
            datum->unknown = UINT32_MAX;
    }
}

static bool keeps_stores(const struct access *access)
{
    const struct group *group = access->warp->cluster->group;
    return overlay_covers(access) && group->program->reads_global &&
           (!group->program->has_epochs || access->region == group->state->workspace);
}

static struct leaf *leaf_for_store(struct group *group, uint64_t address)
{
    struct leaf *leaf = table_get(&group->overlay, address / LEAF_BYTES);
    if (!leaf)
        table_put(&group->overlay, &group->arena, address / LEAF_BYTES,
                  leaf = ARENA_NEW(&group->arena, struct leaf, 1));
    return leaf;
}

void overlay_look(struct access *access, uint64_t address, bool writes, struct overlay_window *window)
{
    struct group *group = access->warp->cluster->group;
    struct leaf *leaf = writes                   ? (keeps_stores(access) ? leaf_for_store(group, address) : NULL)
                        : overlay_covers(access) ? table_get(&group->overlay, address / LEAF_BYTES)
                                                 : NULL;
    window->base = address & -(uint64_t)LEAF_BYTES;
    window->plane =
        leaf ? (struct plane){leaf->value, leaf->state, .provenances = leaf->provenances} : (struct plane){0};
    window->plane.size_bytes = LEAF_BYTES;
}

void overlay_leave(struct overlay_window *window)
{
    if (window->end)
        page_read(window->page, window->lowest, window->end - window->lowest);
}

void overlay_turn_page(struct access *access, uint64_t address, struct overlay_window *window)
{
    const uint64_t offset = address - access->region->allocation.base;
    overlay_leave(window);
    window->page = memory_fetches(access) ? initial_page(access, offset / PAGE_BYTES) : NULL;
    window->page_base = address - offset % PAGE_BYTES;
    window->lowest = PAGE_BYTES;
    window->end = 0;
}

void overlay_put(struct access *access, uint64_t address, uint32_t size_bytes, const struct datum *datum)
{
    struct group *group = access->warp->cluster->group;
    if (!keeps_stores(access))
        return;
    for (unsigned at = 0, piece; at < size_bytes; at += piece) {
        struct leaf *leaf = leaf_for_store(group, address + at);
        unsigned first = (address + at) % LEAF_BYTES;
        piece = piece_at(address + at, LEAF_BYTES, size_bytes - at);
        if (datum)
            memcpy(leaf->value + first, datum->value + at, piece);
        datum_give_states(access, leaf->state + first, at, piece, datum);
        if (datum && datum->rooted && !leaf->provenances)
            leaf->provenances = ARENA_NEW(&group->arena, provenance_id, LEAF_BYTES / PROVENANCE_WORD_BYTES);
        datum_give_provenances(datum, at, piece, leaf->provenances, first);
    }
}

bool overlay_written(const struct group *group, uint64_t address)
{
    const struct leaf *leaf = table_get(&group->overlay, address / LEAF_BYTES);
    return leaf && leaf->state[address % LEAF_BYTES] != BYTE_UNTOUCHED;
}

void overlay_note_update(struct access *access, uint64_t address)
{
    struct leaf *leaf = table_get(&access->warp->cluster->group->overlay, address / LEAF_BYTES);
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
    group->grid_syncs_over++;
    memcpy(bytes, &counter, sizeof counter);
}

static void raise_flag(atomic_bool *flag)
{
    if (!atomic_load_explicit(flag, memory_order_relaxed))
        atomic_store_explicit(flag, true, memory_order_relaxed);
}

void overlay_note(struct access *access)
{
    struct cluster *cluster = access->warp->cluster;
    struct region *region = access->region;
    bool writes = access->role >= ROLE_ATOMIC;
    if (!cluster->observer)
        return;
    if (access->step->in_slice && (access->step->op == OP_POLL || access->step->op == OP_ATOMIC) &&
        !cluster->program->coupled && !(cluster->program->has_epochs && region == cluster->state->workspace)) {
        store_set_add(&cluster->group->wanted, SIGNALS_ARE_GLOBAL);
        cluster_halt(cluster, "blocks signal to each other in a way that was not foreseen");
    }
    if (writes)
        raise_flag(&region->written);
    /* Even an atomic whose result is dropped must find its bytes written, perhaps by this launch. */
    if (!writes || (access->role == ROLE_ATOMIC && (access->step->fetches || region->allocation.written)))
        raise_flag(&region->read);
    /* Without the overlay the slice would go on with stale values, perhaps for ever. The next attempt has it. */
    cluster->halted |= access->step->fetches && region->read && region->written && !region->tracked &&
                       !cluster->follows_taint && cluster->program->reads_global;
    if (writes || region->tracked || region->allocation.written || cluster->shows_steps || cluster->group->shows_reads)
        access_announce(access, EVENT_GLOBAL_ACCESS);
}
