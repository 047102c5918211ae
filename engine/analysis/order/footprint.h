/* The global bytes that each cluster touches. */
#ifndef ENGINE_ANALYSIS_ORDER_FOOTPRINT_H
#define ENGINE_ANALYSIS_ORDER_FOOTPRINT_H

#include "engine/analysis/order/cluster_set.h"
#include "engine/analysis/order/horizon.h"

/* Atomics, and volatile or scoped accesses, are strong. */
enum touch { TOUCH_READ, TOUCH_WRITE, TOUCH_STRONG_READ, TOUCH_STRONG_WRITE, TOUCH_KINDS };

static inline bool touch_writes(enum touch touch)
{
    return touch == TOUCH_WRITE || touch == TOUCH_STRONG_WRITE;
}

/* A stretch of one warp's run. Where blocks cannot synchronise, a cluster has only one, all zero. */
struct segment {
    const struct horizon *horizon;
    uint32_t warp, time;
    uint32_t epoch;                  /* the calls of grid.sync() that its block has arrived at */
    uint32_t own_releases, releases; /* that its cluster, and all clusters, had made when it began */
};

/* A range of bytes, and `repeats` more of the same size at equal distances. */
struct run {
    uint64_t address;
    uint32_t size_bytes;
    uint32_t segment : 30, touch : 2;
    uint32_t repeats, stride_bytes;
};

/* For each warp, the latest time whose reads, and whose writes, come before the release. */
struct release {
    struct chain_mark mark;
    uint32_t serial; /* among those of all clusters */
    const uint32_t *reads, *writes;
};

/* One of its ranges, from 0. */
static inline struct run run_piece(struct run run, uint64_t index)
{
    return (struct run){run.address + index * run.stride_bytes, run.size_bytes, run.segment, run.touch, 0, 0};
}

/* Of its first range. */
static inline uint64_t run_end(struct run run)
{
    return run.address + run.size_bytes;
}

struct footprint {
    uint64_t cluster;
    LIST(struct run) runs;
    size_t compact_at;
    LIST(struct segment) segments;
    LIST(struct release) releases;
    /* Set if it speaks for a class. A run's segment then says which offsets it has. */
    const struct cluster_set *members;
    const struct offsets *offsets;
    struct footprint *next;
};

/* `run` has no repeats. */
void footprint_add(struct footprint *footprint, struct arena *arena, struct run run);
/* Sorts the runs, merges those that touch, and folds those at equal distances. No more may be added. */
void footprint_close(struct footprint *footprint);

#endif
