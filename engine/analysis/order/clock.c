#include "engine/analysis/order/clock.h"

#include <assert.h>
#include <string.h>

void clocks_init(struct clocks *clocks, uint32_t threads, bool with_copies, uint32_t extra_agents, bool with_proxy)
{
    clocks->threads = threads;
    clocks->next_extra = clocks->first_extra = with_copies ? 2 * threads : threads;
    clocks->agents = clocks->first_extra + (extra_agents + WARP_LANES - 1) / WARP_LANES * WARP_LANES;
    clocks->width = with_proxy ? 2 * clocks->agents : clocks->agents;
}

uint32_t clocks_new_agent(struct clocks *clocks)
{
    return clocks->next_extra < clocks->agents ? clocks->next_extra++ : 0;
}

/* No clock knows of an agent that has not been taken. */
static uint32_t agents_in_use(const struct clocks *clocks)
{
    return (clocks->next_extra + WARP_LANES - 1) & -WARP_LANES;
}

static void copy_row(uint32_t *into, const uint32_t *from, uint32_t count)
{
    if (from)
        memcpy(into, from, count * sizeof *into);
    else
        memset(into, 0, count * sizeof *into);
}

struct clock *clock_copy(struct clocks *clocks, const struct clock *from)
{
    const uint64_t fenced_version = from ? from->fenced_version : 0;
    struct clock *clock = clocks->free;
    if (clock)
        clocks->free = clock->next_free;
    else
        clock = arena_array(clocks->arena, 1, sizeof *clock + clocks->width * sizeof *clock->at);
    clock->holders = 1;
    clock->version = ++clocks->versions;
    clock->horizon = from ? from->horizon : NULL;
    clock->last_version = from ? from->version : 0;
    copy_row(clock->at, from ? from->at : NULL, agents_in_use(clocks));
    if (clock->fenced_version != fenced_version)
        copy_row(clock->at + clocks->agents, from ? from->at + clocks->agents : NULL, clocks->first_extra);
    clock->fenced_version = fenced_version;
    return clock;
}

static void drop_holders(struct clocks *clocks, struct clock *clock, uint32_t count)
{
    assert(clock->holders >= count);
    clock->holders -= count;
    if (!clock->holders) {
        clock->next_free = clocks->free;
        clocks->free = clock;
    }
}

void clock_drop(struct clocks *clocks, struct clock *clock)
{
    if (clock)
        drop_holders(clocks, clock, 1);
}

VECTOR_CLONES static void raise_all(uint32_t *restrict into, const uint32_t *restrict from, uint32_t count)
{
    for (size_t i = 0; i < (count & -WARP_LANES); i++)
        into[i] = from[i] > into[i] ? from[i] : into[i];
}

/* Rows that have come out equal take the older version, so that all clocks end up with one. */
static void join_fenced(struct clocks *clocks, struct clock *into, const struct clock *from)
{
    uint32_t *own = into->at + clocks->agents;
    const uint32_t *other = from->at + clocks->agents;
    const size_t row_bytes = clocks->first_extra * sizeof *own;
    if (memcmp(own, other, row_bytes) == 0) {
        into->fenced_version =
            from->fenced_version < into->fenced_version ? from->fenced_version : into->fenced_version;
        return;
    }
    raise_all(own, other, clocks->first_extra);
    into->fenced_version = memcmp(own, other, row_bytes) == 0 ? from->fenced_version : ++clocks->versions;
}

void clock_join(struct clocks *clocks, struct clock *into, const struct clock *from)
{
    if (!from || from == into || into->last_version == from->version)
        return;
    raise_all(into->at, from->at, agents_in_use(clocks));
    if (from->fenced_version && from->fenced_version != into->fenced_version)
        join_fenced(clocks, into, from);
    into->horizon = horizon_join(clocks->horizon_arena, into->horizon, from->horizon);
    into->version = ++clocks->versions;
    into->last_version = from->version;
}

VECTOR_CLONES static void lower_all(uint32_t *restrict into, const uint32_t *restrict from, uint32_t count)
{
    for (size_t i = 0; i < (count & -WARP_LANES); i++)
        into[i] = from[i] < into[i] ? from[i] : into[i];
}

void clock_meet(struct clocks *clocks, struct clock *into, const struct clock *from)
{
    lower_all(into->at, from->at, agents_in_use(clocks));
    into->version = ++clocks->versions;
    into->last_version = 0;
    if (into->fenced_version == from->fenced_version)
        return;
    lower_all(into->at + clocks->agents, from->at + clocks->agents, clocks->first_extra);
    into->fenced_version = into->version;
}

void clock_raise(struct clocks *clocks, struct clock *clock, uint32_t agent, uint32_t time)
{
    assert(agent < clocks->next_extra);
    if (clock->at[agent] < time)
        clock->at[agent] = time;
    clock->version = ++clocks->versions;
}

VECTOR_CLONES uint32_t clock_warp_time(const struct clock *clock, uint32_t warp)
{
    const uint32_t *row = clock->at + (size_t)warp * WARP_LANES;
    uint32_t time = 0;
    for (size_t lane = 0; lane < WARP_LANES; lane++)
        time = row[lane] > time ? row[lane] : time;
    return time;
}

void order_start(struct warp_order *warp, uint32_t first_thread, struct clock *start)
{
    warp->first_thread = first_thread;
    warp->now = 1;
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        warp->clock[lane] = start;
    start->holders += WARP_LANES;
}

/* Takes from `*mask` its first lane and the others that share that lane's clock. */
VECTOR_CLONES static uint32_t take_alike(const struct warp_order *warp, uint32_t *mask)
{
    const struct clock *clock = warp->clock[__builtin_ctz(*mask)];
    uint64_t same = 0;
    for (uint64_t lane = 0; lane < WARP_LANES; lane++)
        same |= (uint64_t)(warp->clock[lane] == clock) << lane;
    const uint32_t alike = (uint32_t)same & *mask;
    *mask &= ~alike;
    return alike;
}

static void give(struct clocks *clocks, struct warp_order *warp, uint32_t alike, struct clock *clock)
{
    struct clock *old = warp->clock[__builtin_ctz(alike)];
    uint32_t count = __builtin_popcount(alike);
    FOR_LANES (lane, alike)
        warp->clock[lane] = clock;
    clock->holders += count;
    drop_holders(clocks, old, count);
}

/* The clock of lanes that share one, copied first if anyone else holds it. */
static struct clock *own(struct clocks *clocks, struct warp_order *warp, uint32_t alike)
{
    struct clock *clock = warp->clock[__builtin_ctz(alike)];
    if (clock->holders == (uint32_t)__builtin_popcount(alike))
        return clock;
    clock = clock_copy(clocks, clock);
    give(clocks, warp, alike, clock);
    drop_holders(clocks, clock, 1);
    return clock;
}

/* Returns whether that changed any. */
static inline bool raise_lanes(uint32_t *restrict row, const uint32_t *restrict times, uint32_t mask)
{
    uint32_t changes = 0;
    for (uint32_t lane = 0; lane < WARP_LANES; lane++) {
        const uint32_t time = times[lane] & -(mask >> lane & 1);
        changes |= time > row[lane];
        row[lane] = time > row[lane] ? time : row[lane];
    }
    return changes;
}

VECTOR_CLONES static void publish(struct clocks *clocks, struct warp_order *warp, uint32_t mask, struct clock *into)
{
    uint32_t *row = into->at + warp->first_thread;
    const uint32_t now = warp->now++;
    const bool with_copies = clocks->first_extra > clocks->threads;
    for (uint32_t lane = 0; lane < WARP_LANES; lane++)
        row[lane] ^= (row[lane] ^ now) & -(mask >> lane & 1);
    if (with_copies)
        raise_lanes(row + clocks->threads, warp->landed, mask);
    into->version = ++clocks->versions;
    if (clocks->width == clocks->agents)
        return;
    const bool fences_copies =
        with_copies && raise_lanes(row + clocks->agents + clocks->threads, warp->fenced_copies, mask);
    if (raise_lanes(row + clocks->agents, warp->fenced, mask) || fences_copies)
        into->fenced_version = into->version;
}

void order_release(struct clocks *clocks, struct warp_order *warp, uint32_t mask, struct clock **into)
{
    if (!mask)
        return;
    if (!*into)
        *into = clock_copy(clocks, warp->clock[__builtin_ctz(mask)]);
    for (uint32_t left = mask; left;)
        clock_join(clocks, *into, warp->clock[__builtin_ctz(take_alike(warp, &left))]);
    publish(clocks, warp, mask, *into);
}

struct deferred_release order_defer_release(struct warp_order *warp, unsigned lane)
{
    warp->clock[lane]->holders++;
    return (struct deferred_release){warp->clock[lane],  warp->first_thread + lane, warp->now++,
                                     warp->landed[lane], warp->fenced[lane],        warp->fenced_copies[lane]};
}

struct clock *clock_from_deferred(struct clocks *clocks, struct deferred_release release)
{
    unsigned lane = release.thread % WARP_LANES;
    struct warp_order then = {.first_thread = release.thread - lane, .now = release.time};
    struct clock *clock = clock_copy(clocks, release.known);
    then.landed[lane] = release.landed;
    then.fenced[lane] = release.fenced;
    then.fenced_copies[lane] = release.fenced_copies;
    publish(clocks, &then, 1U << lane, clock);
    clock_drop(clocks, release.known);
    return clock;
}

void order_acquire(struct clocks *clocks, struct warp_order *warp, uint32_t mask, const struct clock *from)
{
    while (from && mask) {
        uint32_t alike = take_alike(warp, &mask);
        const struct horizon *known = warp->clock[__builtin_ctz(alike)]->horizon;
        if (warp->clock[__builtin_ctz(alike)]->last_version != from->version)
            clock_join(clocks, own(clocks, warp, alike), from);
        warp->now += warp->clock[__builtin_ctz(alike)]->horizon != known;
    }
}

void order_adopt(struct clocks *clocks, struct warp_order *warp, uint32_t mask, struct clock *from)
{
    while (mask)
        give(clocks, warp, take_alike(warp, &mask), from);
}

void order_learn(struct clocks *clocks, struct warp_order *warp, uint32_t mask, uint32_t agent, uint32_t time)
{
    while (mask) {
        uint32_t alike = take_alike(warp, &mask);
        if (warp->clock[__builtin_ctz(alike)]->at[agent] < time)
            clock_raise(clocks, own(clocks, warp, alike), agent, time);
    }
}

void order_learn_horizon(struct clocks *clocks, struct warp_order *warp, uint32_t mask, const struct horizon *horizon)
{
    while (mask) {
        uint32_t alike = take_alike(warp, &mask);
        const struct horizon *known = warp->clock[__builtin_ctz(alike)]->horizon;
        const struct horizon *joined = horizon_join(clocks->horizon_arena, known, horizon);
        if (joined == known)
            continue;
        struct clock *clock = own(clocks, warp, alike);
        /* A footprint tells what came before from what comes after by the time. */
        warp->now++;
        clock->horizon = joined;
        clock->version = ++clocks->versions;
    }
}

void order_sync_lanes(struct clocks *clocks, struct warp_order *warp, uint32_t mask)
{
    uint32_t others = mask;
    struct clock *common = own(clocks, warp, take_alike(warp, &others));
    while (others) {
        uint32_t alike = take_alike(warp, &others);
        clock_join(clocks, common, warp->clock[__builtin_ctz(alike)]);
        give(clocks, warp, alike, common);
    }
    publish(clocks, warp, mask, common);
}

void order_proxy_fence(struct clocks *clocks, struct warp_order *warp, uint32_t mask)
{
    if (clocks->width == clocks->agents)
        return;
    FOR_LANES (lane, mask) {
        warp->fenced[lane] = warp->now;
        warp->fenced_copies[lane] = warp->landed[lane];
    }
    warp->now++;
    while (mask) {
        struct clock *clock = own(clocks, warp, take_alike(warp, &mask));
        raise_all(clock->at + clocks->agents, clock->at, clocks->first_extra);
        clock->fenced_version = clock->version = ++clocks->versions;
    }
}
