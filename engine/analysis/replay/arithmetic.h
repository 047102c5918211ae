/* The drift of an arithmetic result, from those of its operands. */
#ifndef ENGINE_ANALYSIS_REPLAY_ARITHMETIC_H
#define ENGINE_ANALYSIS_REPLAY_ARITHMETIC_H

#include "engine/analysis/replay/drift.h"

/*
 * Compilers and libraries divide by multiplying with a reciprocal, and shifting right. Between the two, a register
 * holds `dividend * factor >> dropped_bits`. If bits were dropped it has no drift of its own: it is given the
 * dividend's, which whatever else uses it must pin.
 */
struct scaled_dividend {
    const struct insn *product; /* NULL if there is none */
    __int128 factor;
    unsigned dropped_bits;
    drift_id drift;
    struct reg dividend;
};

/* An instruction in lanes whose operands are known, and drift alike. */
struct operation {
    struct block_class *class;
    const struct insn *insn;
    const struct reg *values[ALU_MAX_SOURCES];
    drift_id drifts[ALU_MAX_SOURCES];
    uint32_t lanes;
    const struct scaled_dividend *scaled[2]; /* of the first operands, or NULL */
    struct scaled_dividend *scaled_result;   /* room for that of the result, or NULL */
};

/* Of result `index`. It may narrow the lanes: the others are then still to do. */
drift_id operation_drift(struct operation *operation, unsigned index);

struct span_of_values {
    int64_t least, most;
};

/* Of a register's lanes, read as `type`. */
struct span_of_values values_span(const struct reg *reg, uint32_t lanes, enum ptx_type type);

#endif
