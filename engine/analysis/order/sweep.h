/* The plain search for overlaps: every range of every run, by rising address. Private to this folder. */
#ifndef ENGINE_ANALYSIS_ORDER_SWEEP_H
#define ENGINE_ANALYSIS_ORDER_SWEEP_H

#include "engine/analysis/order/overlaps.h"
#include "engine/analysis/order/strided.h"

struct sweep {
    struct arena *arena;
    struct agreed agreed;
    uint64_t most_ranges;
    uint32_t later_epoch; /* two runs of this epoch are not compared now */
    struct overlaps found;

    LIST(struct owned_run) open[TOUCH_KINDS]; /* earlier runs that may reach the one in hand */
    uint64_t comparisons, ranges, unacquired;
};

int runs_by_address(const void *left, const void *right);
/* The runs are those of single clusters, in that order. They are used up. */
void sweep_runs(struct sweep *sweep, struct owned_run *runs, size_t count);

static inline struct segment segment_of(const struct owned_run *owned)
{
    return owned->footprint->segments.count ? owned->footprint->segments.at[owned->run.segment] : (struct segment){0};
}

#endif
