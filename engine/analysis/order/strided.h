/* Quick proofs that the runs of different clusters share no byte. False only means that there is no such proof. */
#ifndef ENGINE_ANALYSIS_ORDER_STRIDED_H
#define ENGINE_ANALYSIS_ORDER_STRIDED_H

#include "engine/analysis/order/footprint.h"

/* A run with its owner. If its footprint speaks for a class, it may stand for the runs of all members. */
struct owned_run {
    struct run run;
    uint64_t cluster;
    const struct footprint *footprint;
};

/* For a few runs that stand for their classes, at a cost that does not depend on the classes' sizes. */
bool lattices_are_apart(const struct owned_run *runs, size_t count);
/* For runs of single clusters, by rising address, that are rectangles of one matrix. `scratch` has an escape. */
bool rectangles_are_apart(const struct owned_run *runs, size_t count, struct arena *scratch);

#endif
