/*
 * A bulk copy or a wgmma does the same to thousands of groups, which then have one cell in common. Such a cell never
 * changes. What an access makes of it is worked out for the first group, and the others only follow. So do
 * whole pages that look like the last.
 */
#include "engine/analysis/shadow/cell.h"

#include <assert.h>
#include <string.h>

/* More than twice the groups of the largest shared memory with tensor memory, so that a collection always frees enough.
 */
enum { MAX_COMMON_CELLS = UINT16_MAX, FIRST_COLLECTION = 1024 };

struct common_cell {
    struct cell cell;
    uint64_t access;    /* the last that reached it */
    uint16_t successor; /* what that made of it; or the next that is free */
    bool is_held;
};

void tile_begin(struct shadow *shadow, const struct actor *actor, enum role role)
{
    struct shadow_tiles *tiles = &shadow->tiles;
    /* A thread never forgets, so what was in order for this stamp still is. */
    if (role == tiles->role && memcmp(&tiles->stamp, &actor->stamp, sizeof tiles->stamp) == 0)
        return;
    tiles->role = role;
    tiles->stamp = actor->stamp;
    tiles->access++;
    tiles->written = 0;
}

static void collect(struct shadow *shadow)
{
    struct shadow_tiles *tiles = &shadow->tiles;
    size_t held = 0;
    for (size_t i = 0; i < shadow->group_count; i++)
        tiles->cells.at[tiles->commons[i]].is_held = true;
    for (size_t i = 1; i < tiles->cells.count; i++) {
        struct common_cell *common = &tiles->cells.at[i];
        held += common->is_held;
        if (!common->is_held) {
            cell_clear_users(shadow, &common->cell);
            common->successor = tiles->free;
            tiles->free = (uint16_t)i;
        }
        common->is_held = false;
    }
    tiles->collect_at = 2 * held;
    tiles->access++;
    tiles->written = 0;
}

/* 0 if there is no room. */
static uint16_t add_cell(struct shadow *shadow, struct cell cell)
{
    struct shadow_tiles *tiles = &shadow->tiles;
    if (!tiles->cells.count)
        *LIST_PUSH(shadow->arena, tiles->cells) = (struct common_cell){0};
    if (!tiles->free && tiles->cells.count >= tiles->collect_at + FIRST_COLLECTION)
        collect(shadow);
    if (!tiles->free && tiles->cells.count == MAX_COMMON_CELLS)
        return 0;
    if (!tiles->free) {
        tiles->free = (uint16_t)tiles->cells.count;
        *LIST_PUSH(shadow->arena, tiles->cells) = (struct common_cell){0};
    }
    uint16_t index = tiles->free;
    tiles->free = tiles->cells.at[index].successor;
    tiles->cells.at[index] = (struct common_cell){.cell = cell};
    return index;
}

static void lead(struct shadow_tiles *tiles, size_t group, uint16_t successor)
{
    tiles->cells.at[tiles->commons[group]].access = tiles->access;
    tiles->cells.at[tiles->commons[group]].successor = successor;
    tiles->commons[group] = successor;
}

const struct cell *tile_cell(const struct shadow *shadow, size_t group)
{
    return &shadow->tiles.cells.at[shadow->tiles.commons[group]].cell;
}

/* A common cell was written in the async proxy, met no other write, and has only been read since. */
static bool read_anew(struct shadow *shadow, const struct actor *actor, size_t group)
{
    if (!shadow->tiles.commons[group])
        return false;
    struct stamp write = tile_cell(shadow, group)->write;
    uint16_t index = actor_sees(actor, write.agent, write.time) ? add_cell(shadow, *tile_cell(shadow, group)) : 0;
    if (!index)
        return false;
    struct cell *cell = &shadow->tiles.cells.at[index].cell;
    cell->users = users_copy(shadow, cell->users);
    cell_add_user(shadow, cell, &actor->stamp, ROLE_READ);
    lead(&shadow->tiles, group, index);
    return true;
}

static bool write_anew(struct shadow *shadow, const struct actor *actor, size_t index)
{
    static const struct cell untouched;
    struct shadow_tiles *tiles = &shadow->tiles;
    struct shadow_group *group = &shadow->groups[index];
    const struct cell *old = tiles->commons[index] ? tile_cell(shadow, index)
                             : group->cells        ? group->cells
                                                   : &untouched;
    if (group->splits || group->has_conflict || !actor_sees(actor, old->write.agent, old->write.time) ||
        !cell_users_are_seen(shadow, old, actor))
        return false;
    if (!tiles->written)
        tiles->written = add_cell(shadow, (struct cell){.write = actor->stamp});
    if (!tiles->written)
        return false;
    if (group->cells)
        cell_clear_users(shadow, group->cells);
    lead(tiles, index, tiles->written);
    return true;
}

static uint64_t access_groups(struct shadow *shadow, const struct actor *actor, struct chunk_page page)
{
    struct shadow_tiles *tiles = &shadow->tiles;
    const uint64_t access = tiles->access;
    uint16_t *commons = tiles->commons + page.address / GROUP_BYTES;
    uint64_t refused = 0;
    bool were_common = true;
    memcpy(tiles->last_page.before, commons, sizeof tiles->last_page.before);
    for (uint64_t left = page.chunks; left; left &= left - 1) {
        uint16_t *common = commons + __builtin_ctzll(left);
        were_common &= *common != 0;
        if (*common && tiles->cells.at[*common].access == tiles->access)
            *common = tiles->cells.at[*common].successor;
        else if (!(tiles->role == ROLE_WRITE ? write_anew : read_anew)(shadow, actor,
                                                                       (size_t)(common - tiles->commons)))
            refused |= left & -left;
    }
    memcpy(tiles->last_page.after, commons, sizeof tiles->last_page.after);
    tiles->last_page.access = access;
    tiles->last_page.chunks = were_common && !refused ? page.chunks : 0;
    return refused;
}

uint64_t tile_access(struct shadow *shadow, const struct actor *actor, struct chunk_page page)
{
    struct shadow_tiles *tiles = &shadow->tiles;
    uint16_t *commons = tiles->commons + page.address / GROUP_BYTES;
    assert(page.chunks && page.address % CHUNK_PAGE_BYTES == 0);
    if (tiles->last_page.access != tiles->access || tiles->last_page.chunks != page.chunks ||
        memcmp(commons, tiles->last_page.before, sizeof tiles->last_page.before) != 0)
        return access_groups(shadow, actor, page);
    memcpy(commons, tiles->last_page.after, sizeof tiles->last_page.after);
    return 0;
}

void tile_leave(struct shadow *shadow, size_t index)
{
    struct shadow_group *group = &shadow->groups[index];
    if (!group->cells)
        group->cells = ARENA_NEW(shadow->arena, struct cell, 1);
    *group->cells = *tile_cell(shadow, index);
    group->cells->users = users_copy(shadow, group->cells->users);
    shadow->tiles.commons[index] = 0;
}
