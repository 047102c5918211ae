/* The drift of an arithmetic result, from those of its operands. */
#ifndef ENGINE_ANALYSIS_REPLAY_ARITHMETIC_H
#define ENGINE_ANALYSIS_REPLAY_ARITHMETIC_H

#include "engine/analysis/replay/drift.h"

/* An instruction in lanes whose operands are known, and drift alike. */
struct operation {
    struct block_class *class;
    const struct insn *insn;
    const struct reg *values[ALU_MAX_SOURCES];
    drift_id drifts[ALU_MAX_SOURCES];
    uint32_t lanes;
};

/* Of result `index`. It may narrow the lanes: the others are then still to do. */
drift_id operation_drift(struct operation *operation, unsigned index);

struct span_of_values {
    int64_t least, most;
};

/* Of a register's lanes, read as `type`. */
struct span_of_values values_span(const struct reg *reg, uint32_t lanes, enum ptx_type type);

#endif
