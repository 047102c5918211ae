/* The global bytes that each cluster touches. */
#ifndef ENGINE_ORDER_FOOTPRINT_H
#define ENGINE_ORDER_FOOTPRINT_H

#include "engine/order/horizon.h"

/* Atomics, and volatile or scoped accesses, do not race with each other. */
enum touch { TOUCH_READ, TOUCH_WRITE, TOUCH_STRONG_READ, TOUCH_STRONG_WRITE, TOUCH_KINDS };

static inline bool touch_writes(enum touch touch)
{
    return touch == TOUCH_WRITE || touch == TOUCH_STRONG_WRITE;
}

/* A stretch of one warp's run. Where blocks cannot synchronise, a cluster has only one, all zero. */
struct segment {
    const struct horizon *horizon;
    uint32_t warp, time;
};

struct run {
    uint64_t address;
    uint32_t size_bytes;
    uint32_t segment : 30, touch : 2;
};

/* For each warp, the latest time whose reads, and whose writes, come before the release. */
struct release {
    struct chain_mark mark;
    const uint32_t *reads, *writes;
};

static inline uint64_t run_end(struct run run)
{
    return run.address + run.size_bytes;
}

struct footprint {
    uint64_t unit;
    LIST(struct run) runs;
    size_t compact_at;
    LIST(struct segment) segments;
    LIST(struct release) releases;
    struct footprint *next;
};

void footprint_add(struct footprint *footprint, struct arena *arena, struct run run);
/* Sorts the runs and merges those that touch. */
void footprint_compact(struct footprint *footprint);

#endif
