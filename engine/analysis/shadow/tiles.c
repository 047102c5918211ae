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
enum { MAX_COMMON_CELLS = UINT16_MAX, FIRST_COLLECTION = 2048 };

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

typedef uint16_t some_groups __attribute__((vector_size(32), aligned(2), may_alias));
enum { AT_ONCE = sizeof(some_groups) / sizeof(uint16_t), PAGE_PARTS = PAGE_GROUPS / AT_ONCE };

/* Puts `new` in place of `old` in those of a page's `chunks` that have it, and returns the others. */
VECTOR_CLONES static uint64_t replace_in_page(uint16_t *commons, uint64_t chunks, uint16_t old, uint16_t new)
{
    typedef uint64_t words __attribute__((vector_size(sizeof(some_groups))));
    const some_groups bits = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    some_groups *parts = (some_groups *)commons;
    words others = {0};
#pragma GCC unroll 4
    for (unsigned i = 0; i < PAGE_PARTS; i++) {
        const some_groups wanted = bits & (uint16_t)(chunks >> i * AT_ONCE), is_old = (some_groups)(parts[i] == old);
        parts[i] ^= (uint16_t)(old ^ new) & is_old & (some_groups)(wanted == bits);
        /* Each word gathers the bits of its four groups, and moves them to their place in the page. */
        words left = (words)(wanted & ~is_old);
        left |= left >> 32;
        others |= ((left | left >> 16) & UINT16_MAX) << i * AT_ONCE;
    }
    return others[0] | others[1] | others[2] | others[3];
}

uint64_t tile_access(struct shadow *shadow, const struct actor *actor, struct chunk_page page)
{
    struct shadow_tiles *tiles = &shadow->tiles;
    const uint64_t access = tiles->access;
    const size_t first = page.address / GROUP_BYTES;
    uint64_t refused = 0;
    bool were_common = true;
    assert(page.chunks && page.address % CHUNK_PAGE_BYTES == 0);
    memcpy(tiles->last_page.before, tiles->commons + first, sizeof tiles->last_page.before);
    for (uint64_t left = page.chunks; left;) {
        const uint64_t chunk = left & -left;
        const size_t group = first + (size_t)__builtin_ctzll(left);
        const uint16_t old = tiles->commons[group];
        const bool has_successor = old && tiles->cells.at[old].access == tiles->access;
        were_common &= old != 0;
        if (!has_successor &&
            !(tiles->role == ROLE_WRITE ? write_anew(shadow, actor, group) : old && read_anew(shadow, actor, group)))
            refused |= chunk;
        else if (old)
            left = replace_in_page(tiles->commons + first, left, old, tiles->cells.at[old].successor);
        left &= ~chunk;
    }
    memcpy(tiles->last_page.after, tiles->commons + first, sizeof tiles->last_page.after);
    tiles->last_page.access = access;
    tiles->last_page.chunks = were_common && !refused ? page.chunks : 0;
    return refused;
}

VECTOR_CLONES size_t tile_follow(struct shadow_tiles *restrict tiles, const struct chunk_page *pages, size_t count)
{
    size_t done = 0;
    for (; tiles->last_page.access == tiles->access && done < count && tiles->last_page.chunks == pages[done].chunks;
         done++) {
        uint16_t *restrict commons = tiles->commons + pages[done].address / GROUP_BYTES;
        uint16_t differences = 0;
#pragma GCC unroll 4
        for (size_t i = 0; i < PAGE_GROUPS; i++)
            differences |= commons[i] ^ tiles->last_page.before[i];
        if (differences)
            break;
        memcpy(commons, tiles->last_page.after, sizeof tiles->last_page.after);
    }
    return done;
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
