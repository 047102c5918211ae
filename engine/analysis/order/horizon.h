/*
 * What a thread knows of other blocks. The releases by atomics on one global word form a *chain*, and so do those by
 * one warp's stores. A horizon says how far along each chain the thread has seen. Horizons never change.
 */
#ifndef ENGINE_ANALYSIS_ORDER_HORIZON_H
#define ENGINE_ANALYSIS_ORDER_HORIZON_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

struct chain_mark {
    uint32_t chain, position;
};

/* NULL knows nothing. */
struct horizon;

const struct horizon *horizon_join(struct arena *arena, const struct horizon *a, const struct horizon *b);
const struct horizon *horizon_with(struct arena *arena, const struct horizon *horizon, struct chain_mark mark);
/* The same releases, as a thread knows them that has seen their flag, and has not acquired. */
const struct horizon *horizon_unacquired(struct arena *arena, const struct horizon *horizon);
bool horizon_covers(const struct horizon *horizon, struct chain_mark release);
bool horizon_has_acquired(const struct horizon *horizon, struct chain_mark release);

#endif
