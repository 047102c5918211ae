/*
 * Tells blocks apart. The slice's arithmetic is run straight through with a *block* in each lane, for its first thread
 * and for its last. Blocks whose comparisons on %ctaid come out alike are one class.
 */
#ifndef ENGINE_PLAN_CLASSES_H
#define ENGINE_PLAN_CLASSES_H

#include "engine/interp/launch_state.h"

/* Comparisons are hashed to a bit each. */
struct outcomes {
    uint64_t held, failed;
    uint64_t sides;       /* a digest of which operands are the lower */
    uint64_t first_below; /* tests of equality whose left operand is the lower in the block's first thread */
    uint64_t bounds[2];   /* the other tests that hold in its first thread, and in its last */
};

struct points {
    uint32_t at[WARP_LANES][3];
    struct outcomes outcomes[WARP_LANES];
};

struct classes *classes_open(const struct launch_state *state, const struct program *program, struct arena *arena);
/* Sets the outcomes of the points. In the first call, lane 0 must be the grid's first block. */
void classes_evaluate(struct classes *classes, struct points *points);
/* How many have been evaluated. */
uint64_t classes_steps(const struct classes *classes);

#endif
