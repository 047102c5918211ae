/*
 * Happens-before within one cluster, as vector clocks that lanes share for as long as they know the same.
 *
 * Whatever can touch memory is an *agent*:
 *   [0, T)    threads; time is their warp's count of releases
 *   [T, 2T)   each thread's cp.async copies; time is the warp's count of them
 *   above     taken on demand: an mbarrier's phases, a thread's bulk stores, a warpgroup's wgmma
 * A clock holds the latest time known of each agent and, where there is an async proxy, a second such row for what
 * has also passed a proxy fence. What only a thread itself knows is kept beside the clock until it releases.
 */
#ifndef ENGINE_ANALYSIS_ORDER_CLOCK_H
#define ENGINE_ANALYSIS_ORDER_CLOCK_H

#include "base/lanes.h"
#include "engine/analysis/order/horizon.h"

struct clock {
    uint32_t holders;
    const struct horizon *horizon;
    struct clock *next_free;
    uint64_t version;        /* new at every change */
    uint64_t last_version;   /* of the clock last joined into it, which need not be joined again */
    uint64_t fenced_version; /* equal for equal fenced rows, which seldom change; 0 for an empty one */
    _Alignas(32) uint32_t at[];
};

struct clocks {
    struct arena *arena, *horizon_arena;
    uint32_t threads;     /* T, a multiple of 32 */
    uint32_t first_extra; /* T, or 2T with cp.async */
    uint32_t next_extra, agents;
    uint32_t width; /* agents, or twice that with the fenced row */
    uint64_t versions;
    struct clock *free;
};

struct warp_order {
    struct clock *clock[WARP_LANES];
    uint32_t first_thread;
    uint32_t now, copies;
    uint32_t landed[WARP_LANES]; /* the lane's copies that it has waited for */
    uint32_t fenced[WARP_LANES], fenced_copies[WARP_LANES];
};

void clocks_init(struct clocks *clocks, uint32_t threads, bool with_copies, uint32_t extra_agents, bool with_proxy);
/* A new agent, or 0 if there is no room for it. */
uint32_t clocks_new_agent(struct clocks *clocks);

/* The copy has one holder. `from` may be NULL, which knows nothing. */
struct clock *clock_copy(struct clocks *clocks, const struct clock *from);
/* `clock` may be NULL. */
void clock_drop(struct clocks *clocks, struct clock *clock);
/* Only for clocks that no lane holds. */
void clock_join(struct clocks *clocks, struct clock *into, const struct clock *from);
/* Keeps only what both know. */
void clock_meet(struct clocks *clocks, struct clock *into, const struct clock *from);
void clock_raise(struct clocks *clocks, struct clock *clock, uint32_t agent, uint32_t time);

/* The latest time that the clock knows of any thread of a warp. */
uint32_t clock_warp_time(const struct clock *clock, uint32_t warp);

void order_start(struct warp_order *warp, uint32_t first_thread, struct clock *start);
/* Adds all that the lanes know and have done to `*into`, which is made if it is NULL. */
void order_release(struct clocks *clocks, struct warp_order *warp, uint32_t mask, struct clock **into);

/* What one lane would release, kept without a clock of its own until somebody wants it. */
struct deferred_release {
    struct clock *known; /* it is one of the holders */
    uint32_t thread, time, landed, fenced, fenced_copies;
};

struct deferred_release order_defer_release(struct warp_order *warp, unsigned lane);
/* A new clock, for which `release` gives up its own. */
struct clock *clock_from_deferred(struct clocks *clocks, struct deferred_release release);

void order_acquire(struct clocks *clocks, struct warp_order *warp, uint32_t mask, const struct clock *from);
/* As order_acquire, for a clock that the lanes have released into, and that will not change. */
void order_adopt(struct clocks *clocks, struct warp_order *warp, uint32_t mask, struct clock *from);
void order_learn(struct clocks *clocks, struct warp_order *warp, uint32_t mask, uint32_t agent, uint32_t time);
void order_learn_horizon(struct clocks *clocks, struct warp_order *warp, uint32_t mask, const struct horizon *horizon);
void order_sync_lanes(struct clocks *clocks, struct warp_order *warp, uint32_t mask);
void order_proxy_fence(struct clocks *clocks, struct warp_order *warp, uint32_t mask);

#endif
