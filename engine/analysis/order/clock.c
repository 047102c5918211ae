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

struct clock *clock_copy(struct clocks *clocks, const struct clock *from)
{
    size_t row_bytes = clocks->width * sizeof *from->at;
    struct clock *clock = clocks->free;
    if (clock)
        clocks->free = clock->next_free;
    else
        clock = arena_array(clocks->arena, 1, sizeof *clock + row_bytes);
    clock->holders = 1;
    clock->version = ++clocks->versions;
    clock->horizon = from ? from->horizon : NULL;
    clock->last_version = from ? from->version : 0;
    if (from)
        memcpy(clock->at, from->at, row_bytes);
    else
        memset(clock->at, 0, row_bytes);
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

void clock_join(struct clocks *clocks, struct clock *into, const struct clock *from)
{
    if (!from || from == into || into->last_version == from->version)
        return;
    raise_all(into->at, from->at, clocks->width);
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
    lower_all(into->at, from->at, clocks->width);
    into->version = ++clocks->versions;
    into->last_version = 0;
}

void clock_raise(struct clocks *clocks, struct clock *clock, uint32_t agent, uint32_t time)
{
    assert(agent < clocks->agents);
    if (clock->at[agent] < time)
        clock->at[agent] = time;
    clock->version = ++clocks->versions;
}

VECTOR_CLONES void clock_raise_warp_times(const struct clock *clock, uint32_t *times, uint32_t warp_count)
{
    for (const uint32_t *row = clock->at, *end = times + warp_count; times < end; times++, row += WARP_LANES) {
        uint32_t time = *times;
        for (size_t lane = 0; lane < WARP_LANES; lane++)
            time = row[lane] > time ? row[lane] : time;
        *times = time;
    }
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

static void raise_lanes(uint32_t *row, const uint32_t *times, uint32_t mask)
{
    if (mask == ALL_LANES) {
        raise_all(row, times, WARP_LANES);
        return;
    }
    FOR_LANES (lane, mask)
        row[lane] = times[lane] > row[lane] ? times[lane] : row[lane];
}

static void publish(struct clocks *clocks, struct warp_order *warp, uint32_t mask, struct clock *into)
{
    uint32_t *row = into->at + warp->first_thread;
    bool with_copies = clocks->first_extra > clocks->threads;
    FOR_LANES (lane, mask)
        row[lane] = warp->now;
    if (with_copies)
        raise_lanes(row + clocks->threads, warp->landed, mask);
    if (clocks->width > clocks->agents) {
        raise_lanes(row + clocks->agents, warp->fenced, mask);
        if (with_copies)
            raise_lanes(row + clocks->agents + clocks->threads, warp->fenced_copies, mask);
    }
    into->version = ++clocks->versions;
    warp->now++;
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
        clock->version = ++clocks->versions;
    }
}
