/* The usual accesses to a shadow, which can raise no conflict. shadow_access_plainly is their twin, and takes the rest.
 */
#include "engine/analysis/shadow/cell.h"

/* Whether it has a write that is known, and no history. */
static inline bool is_settled(const struct cell *cell, const uint32_t *known)
{
    return HAS_FAST_PATHS && cell->write.time - 1 < known[cell->write.agent] && !cell->history;
}

/* The cell of an access that is exactly one settled cell; else NULL. */
static inline __attribute__((always_inline)) struct cell *settled_cell(struct shadow *shadow, const uint32_t *known,
                                                                       uint32_t address, uint32_t size_bytes)
{
    struct shadow_group *group = shadow_own_group(shadow, address);
    if (!group->cells || (uint32_t)GROUP_BYTES >> group->splits != size_bytes || address & (size_bytes - 1))
        return NULL;
    struct cell *cell = &group->cells[address % GROUP_BYTES >> (GROUP_SHIFT - group->splits)];
    return is_settled(cell, known) ? cell : NULL;
}

static inline __attribute__((always_inline)) bool try_read(struct shadow *shadow, const uint32_t *known,
                                                           const struct stamp *stamp, uint32_t first_unfenced,
                                                           uint32_t address, uint32_t size_bytes)
{
    struct cell *cell = settled_cell(shadow, known, address, size_bytes);
    if (!cell || cell->roles & ~(1 << ROLE_READ) ||
        (cell->write.agent < first_unfenced && known[shadow->clocks->agents + cell->write.agent] < cell->write.time))
        return false;
    cell_add_user(shadow, cell, stamp, ROLE_READ);
    return true;
}

static inline __attribute__((always_inline)) bool try_write(struct shadow *shadow, const uint32_t *known,
                                                            const struct stamp *stamp, uint32_t address,
                                                            uint32_t size_bytes)
{
    struct cell *cell = settled_cell(shadow, known, address, size_bytes);
    struct shadow_user *users = shadow->users.at, *last = NULL;
    if (!cell || shadow->pedantic)
        return false;
    for (uint32_t at = cell->users; at; at = last->next) {
        last = &users[at];
        FOR_LANES (lane, last->lanes)
            if (known[last->first_agent + lane] < last->time)
                return false;
    }
    if (last) {
        last->next = shadow->free_users;
        shadow->free_users = cell->users;
    }
    *cell = (struct cell){.write = *stamp};
    return true;
}

/* Agents below this need a proxy fence before the actor reads what they wrote. */
static uint32_t first_unfenced(const struct shadow *shadow, const struct actor *actor)
{
    return !actor->async_proxy ? 0 : shadow->pedantic ? actor->clocks->first_extra : actor->clocks->threads;
}

static void access_page(struct shadow *shadow, const struct actor *actor, enum role role, struct chunk_page page)
{
    const uint32_t *known = actor->known, unfenced = first_unfenced(shadow, actor);
    const struct stamp stamp = actor->stamp;
    for (uint64_t left = tile_access(shadow, actor, page); left; left &= left - 1) {
        const uint32_t first = page.address + (uint32_t)__builtin_ctzll(left) * GROUP_BYTES;
        const uint32_t cell_bytes =
            GROUP_BYTES >> (role == ROLE_READ && HAS_FAST_PATHS ? shadow_own_group(shadow, first)->splits : 0);
        for (uint32_t address = first; address < first + GROUP_BYTES; address += cell_bytes)
            if (role != ROLE_READ || !try_read(shadow, known, &stamp, unfenced, address, cell_bytes))
                shadow_access_plainly(shadow, actor, role, address, cell_bytes);
    }
}

static void access_pages(struct shadow *shadow, const struct actor *actor, enum role role,
                         const struct chunk_page *pages, size_t count)
{
    for (size_t i = 0; (i += tile_follow(&shadow->tiles, pages + i, count - i)) < count; i++)
        access_page(shadow, actor, role, pages[i]);
}

void shadow_access(struct shadow *shadow, const struct actor *actor, enum role role, uint32_t address,
                   uint32_t size_bytes)
{
    const bool may_tile = role == ROLE_WRITE ? !shadow->pedantic && (!actor->bytes || size_bytes == GROUP_BYTES)
                                             : role == ROLE_READ && size_bytes > GROUP_BYTES;
    const bool is_tile = HAS_FAST_PATHS && may_tile && actor->async_proxy &&
                         actor->stamp.agent >= shadow->clocks->first_extra && address % GROUP_BYTES == 0;
    if (is_tile)
        tile_begin(shadow, actor, role);
    while (is_tile && size_bytes >= GROUP_BYTES) {
        const uint32_t first = address / GROUP_BYTES % PAGE_GROUPS, wanted = size_bytes / GROUP_BYTES;
        const uint32_t count = wanted < PAGE_GROUPS - first ? wanted : PAGE_GROUPS - first;
        access_pages(shadow, actor, role,
                     &(struct chunk_page){address & -CHUNK_PAGE_BYTES, UINT64_MAX >> (PAGE_GROUPS - count) << first},
                     1);
        address += count * GROUP_BYTES;
        size_bytes -= count * GROUP_BYTES;
    }
    if (size_bytes && !(role == ROLE_WRITE && try_write(shadow, actor->known, &actor->stamp, address, size_bytes)))
        shadow_access_plainly(shadow, actor, role, address, size_bytes);
}

/* Bits of a lane's number that make no difference to its address. -1 if lanes know different things. */
VECTOR_CLONES static int idle_lane_bits(const struct lanes *addresses, struct clock *const clocks[WARP_LANES])
{
    uintptr_t other_clocks = 0;
    int idle = 0;
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        other_clocks |= (uintptr_t)clocks[lane] ^ (uintptr_t)clocks[0];
    for (int bit = 1; bit < WARP_LANES; bit *= 2)
        idle |= addresses->at[0] == addresses->at[bit] ? bit : 0;
    uint64_t differences = 0;
    for (int lane = 0; idle && lane < WARP_LANES; lane++)
        differences |= addresses->at[lane] ^ addresses->at[lane & ~idle];
    return other_clocks ? -1 : differences ? 0 : idle;
}

/* A read of any cells within one group, by lanes that know the same, if it can raise no conflict. */
static inline bool try_read_alike(struct shadow *shadow, const uint32_t *known, const struct stamp *stamp,
                                  uint32_t lanes, uint32_t address, uint32_t size_bytes)
{
    struct shadow_group *group = shadow_own_group(shadow, address);
    unsigned splits = GROUP_SHIFT - __builtin_ctz(size_bytes);
    if (!group->cells || address & (size_bytes - 1))
        return false;
    if (group->splits < splits)
        shadow_split(shadow, group, splits);
    struct cell *first = &group->cells[address % GROUP_BYTES >> (GROUP_SHIFT - group->splits)],
                *end = first + (1U << (group->splits - splits));
    for (const struct cell *cell = first; cell < end; cell++)
        if (!is_settled(cell, known) || cell->roles & ~(1 << ROLE_READ))
            return false;
    for (struct cell *cell = first; cell < end; cell++)
        cell_add_users(shadow, cell, stamp, ROLE_READ, lanes);
    return true;
}

/* Lanes that read one address, as those of a GEMM do, are taken together. Returns the lanes that are left. */
static uint32_t read_as_warp(struct shadow *shadow, const struct actor *actor, const struct lanes *addresses,
                             uint32_t size_bytes)
{
    int idle = idle_lane_bits(addresses, actor->warp->clock);
    uint32_t alike = 1, leaders = 1, left = 0;
    if (idle < 0 || (!idle && size_bytes == GROUP_BYTES))
        return ALL_LANES;
    for (unsigned bit = 1; bit < WARP_LANES; bit *= 2)
        *(idle & bit ? &alike : &leaders) *= (UINT32_C(1) << bit) + 1;
    const struct stamp stamp = actor->stamp;
    const uint32_t *known = actor->warp->clock[0]->at;
    FOR_LANES (lane, leaders)
        if (!try_read_alike(shadow, known, &stamp, alike << lane, (uint32_t)addresses->at[lane], size_bytes))
            left |= alike << lane;
    return left;
}

/* Returns the lanes from the first that is not quick. It is inlined for each usual role and size. */
static inline __attribute__((always_inline)) uint32_t take_quick_lanes(struct shadow *shadow, const struct actor *actor,
                                                                       enum role role, const struct lanes *addresses,
                                                                       uint32_t mask, uint32_t size_bytes)
{
    struct clock *const *clocks = actor->warp->clock;
    const uint16_t first_agent = actor->stamp.agent & -WARP_LANES, first_thread = actor->warp->first_thread;
    const uint32_t unfenced = first_unfenced(shadow, actor);
    struct stamp stamp = actor->stamp;
    for (; mask; mask &= mask - 1) {
        const uint32_t lane = first_lane(mask), address = (uint32_t)addresses->at[lane];
        stamp.agent = first_agent + lane;
        stamp.thread = first_thread + lane;
        if (role == ROLE_READ ? !try_read(shadow, clocks[lane]->at, &stamp, unfenced, address, size_bytes)
                              : role != ROLE_WRITE || !try_write(shadow, clocks[lane]->at, &stamp, address, size_bytes))
            break;
    }
    return mask;
}

void shadow_access_lanes(struct shadow *shadow, struct actor *actor, enum role role, const struct lanes *addresses,
                         uint32_t mask, uint32_t size_bytes)
{
    if (role == ROLE_READ && mask == ALL_LANES && !first_unfenced(shadow, actor) && size_bytes &&
        GROUP_BYTES % size_bytes == 0)
        mask = read_as_warp(shadow, actor, addresses, size_bytes);
    while ((mask = size_bytes != GROUP_BYTES ? take_quick_lanes(shadow, actor, role, addresses, mask, size_bytes)
                   : role == ROLE_READ       ? take_quick_lanes(shadow, actor, ROLE_READ, addresses, mask, GROUP_BYTES)
                                             : take_quick_lanes(shadow, actor, role, addresses, mask, GROUP_BYTES))) {
        const uint32_t lane = first_lane(mask);
        actor->stamp.agent = (actor->stamp.agent & -WARP_LANES) + lane;
        actor->stamp.thread = actor->warp->first_thread + lane;
        actor->known = actor->warp->clock[lane]->at;
        actor->source = actor->lane_sources ? actor->lane_sources[lane] : actor->source;
        actor->bytes = actor->lane_bytes ? actor->lane_bytes + lane * MAX_ACCESS_BYTES : NULL;
        shadow_access_plainly(shadow, actor, role, (uint32_t)addresses->at[lane], size_bytes);
        mask &= mask - 1;
    }
}

void shadow_read_chunks(struct shadow *shadow, const struct actor *actor, const struct chunk_page *pages, size_t count)
{
    tile_begin(shadow, actor, ROLE_READ);
    access_pages(shadow, actor, ROLE_READ, pages, count);
}

size_t shadow_read_tiles(struct shadow *shadow, const struct actor *actor, const struct chunk_page *pages, size_t count)
{
    size_t done = 0;
    tile_begin(shadow, actor, ROLE_READ);
    while ((done += tile_follow(&shadow->tiles, pages + done, count - done)) < count &&
           !tile_access(shadow, actor, pages[done]))
        done++;
    return done;
}
