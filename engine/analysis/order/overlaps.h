/* The search for clusters that touch the same global bytes with nothing ordering them. */
#ifndef ENGINE_ANALYSIS_ORDER_OVERLAPS_H
#define ENGINE_ANALYSIS_ORDER_OVERLAPS_H

#include "engine/analysis/order/footprint.h"

struct overlap_side {
    uint64_t cluster;
    struct segment segment;
    enum touch touch;
};

/* What is missing between two accesses. All but the first are of a read after a write. */
enum lack {
    LACKS_ORDER,
    LACKS_COHERENCE, /* the read has .nc */
    LACKS_PROXY_FENCE,
    LACKS_ACQUIRE, /* which GPUs mostly forgive. Only some of these are listed */
    LACKS_NOTHING,
};

struct overlap {
    enum lack lack;
    uint64_t address, end;
    struct overlap_side writer, other;
};

/*
 * Not every pair is listed, but enough to judge them all: each byte that a cluster reads in a race, or plainly writes
 * in a race of writes, is listed with at least one cluster that it races with.
 */
struct overlaps {
    LIST(struct overlap) list; /* by address */
    bool gave_up;              /* there were too many to list them all */
    bool is_incomplete;        /* a class had too many runs for all to be compared */
};

/* Allocations in which every write stores the same constant, as when threads raise marks. No two of those race. */
struct agreed {
    LIST(struct byte_span) spans;
};

/* `first` heads a list of closed footprints. It gives up after `most_ranges`. Both arenas have an escape. */
struct overlaps overlaps_find(const struct footprint *first, struct agreed agreed, uint64_t most_ranges,
                              struct arena *arena, struct arena *scratch);

#endif
