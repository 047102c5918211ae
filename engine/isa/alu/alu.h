/* Instructions that only compute: each lane's results follow from that lane's operands. */
#ifndef ENGINE_ISA_ALU_ALU_H
#define ENGINE_ISA_ALU_ALU_H

#include "base/lanes.h"
#include "engine/front/ptx/ptx.h"

enum { ALU_MAX_RESULTS = 4, ALU_MAX_SOURCES = 5 };

struct alu_op;

/*
 * Computes the first `count` lanes, which is 1 or WARP_LANES. No result overlaps a source. Idle lanes hold
 * anything, so no operand may trap. The caller runs under the default floating-point environment.
 */
typedef void alu_function(const struct alu_op *op, struct lanes *const results[], const struct lanes *const sources[],
                          unsigned count);

/*
 * Results are the first operand and sources are the others, with vectors and p|q pairs flattened in order.
 * The carry flag is one more source or result, the last. The caller applies `!` and converts literals.
 */
struct alu_op {
    alu_function *run;
    uint8_t result_count, source_count; /* with the carry flag */
    bool reads_carry, writes_carry;
    uint8_t source_types[ALU_MAX_SOURCES]; /* enum ptx_type */
    uint8_t result_type;                   /* of the first result */

    /* The decoded modifiers, private to engine/isa/alu. */
    uint8_t rounding;                 /* enum rounding */
    uint8_t variant;                  /* the comparison, class or mode, as modifiers.def gives it */
    uint8_t secondary;                /* enum secondary */
    uint8_t result_bits, source_bits; /* of the first of each */
    uint8_t elements;                 /* how many a video instruction has in a register */
    uint8_t signed_types;             /* bit n: the mnemonic's type n is signed */
    uint16_t selectors[3];            /* of a video instruction's d, a and b */
    uint32_t flags;                   /* enum modifier */
};

/* False if the instruction is not one of these, or has a form that is not modelled. */
bool alu_decode(const struct ptx_insn *insn, struct alu_op *op);
/* Of a video instruction that makes each element from the two in its own place; else 0. */
unsigned alu_element_bits(const struct alu_op *op);

struct atomic_op;
typedef uint64_t atomic_function(const struct atomic_op *op, uint64_t old, uint64_t operand, uint64_t second,
                                 bool in_global);

/* The arithmetic of atom, red, red.async and cp.reduce.async.bulk, on one element. */
struct atomic_op {
    atomic_function *combine;
    uint8_t size_bytes;
    uint8_t operand_count; /* 2 for cas */
    uint8_t type;          /* enum ptx_type */
    bool replaces;         /* what it leaves does not depend on what it found */
    bool keeps_subnormals; /* as bulk reductions do, even in global memory */
};

/* The operation is named by `mnemonic`. `type` is apart from it, as a tensor reduction takes it from its map. */
bool atomic_decode(const struct ptx_mnemonic *mnemonic, enum ptx_type type, struct atomic_op *op);

#endif
