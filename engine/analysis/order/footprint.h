/* The global bytes that each cluster touches. */
#ifndef ENGINE_ANALYSIS_ORDER_FOOTPRINT_H
#define ENGINE_ANALYSIS_ORDER_FOOTPRINT_H

#include "base/strides.h"
#include "engine/analysis/order/cluster_set.h"
#include "engine/analysis/order/horizon.h"
#include "engine/interp/events.h"

/* The way that an access takes to memory, which decides what it needs to see an earlier write. */
enum path { PATH_CACHED, PATH_UNCACHED, PATH_NONCOHERENT, PATH_ASYNC, PATHS };

/* A stretch of one warp's run. Where blocks cannot synchronise, a cluster has only one, all zero. */
struct segment {
    const struct horizon *horizon;
    uint32_t warp, time;
    uint32_t epoch;                  /* the calls of grid.sync() that its block has arrived at */
    uint32_t own_releases, releases; /* that its cluster, and all clusters, had made when it began */
    /* UINT32_MAX while a copy or a head start is not over. 0 for a copy that every release from `own_releases` covers.
     */
    uint32_t done_time;
    enum path path;
    const struct horizon *proxied; /* what has passed a proxy fence in its block */
    bool has_posted; /* a strong write that nothing waits for: a store, or an update whose result steers nothing */
};

/* A range of bytes, and `repeats` more of the same size at equal distances. */
struct run {
    uint64_t address;
    uint32_t size_bytes;
    uint32_t segment : 29, touch : 3;
    uint32_t repeats, stride_bytes;
};

/* For each warp, the latest time whose reads come before the release, whose writes do, and whose writes have passed a
 * proxy fence. */
struct release {
    struct chain_mark mark;
    uint32_t serial; /* among those of all clusters */
    const uint32_t *reads, *writes, *proxied;
    struct byte_span flags; /* the bytes that it is made through */
    bool is_store;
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

static inline struct strided run_strided(struct run run)
{
    return (struct strided){run.address, run.size_bytes, run.repeats + 1, run.stride_bytes};
}

struct footprint {
    uint64_t cluster;
    uint32_t epoch; /* 0 unless each has a footprint of its own */
    LIST(struct run) runs;
    size_t compact_at;
    uint32_t *hints; /* by a hash of an address: a run that may hold it, or end there */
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
