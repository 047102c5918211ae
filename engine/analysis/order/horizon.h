/*
 * What a thread knows of other blocks. Each global word that is used to signal has a *chain* of the releases made
 * through it, and a horizon says how far along each chain the thread has acquired. Horizons never change.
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
bool horizon_covers(const struct horizon *horizon, struct chain_mark release);

#endif
