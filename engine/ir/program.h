/* A program: the steps of decoded code that one kind of run needs, in running order, over as few slots as will do. */
#ifndef ENGINE_IR_PROGRAM_H
#define ENGINE_IR_PROGRAM_H

#include "engine/ir/slice.h"

enum program_kind {
    PROGRAM_CONTROL, /* the control slice */
    /* Every instruction, but only the slice's branches: what lies under another is one OP_SMEAR. */
    PROGRAM_FLOW,
    PROGRAM_FLOW_WITH_DATA, /* every instruction and branch, with an OP_BYPASS before those outside the slice */
    PROGRAM_WHOLE,
};

enum { MAX_ITERATION_DEPTH = 4, MAX_FORMULA_INPUTS = 3 };

/* A loop whose iterations may repeat: see repeats.c. */
struct iteration {
    uint32_t first, latch; /* steps */
    uint32_t depth;        /* loops round it */
    LIST(uint32_t)
    inputs; /* the slots that one iteration may hand to the next, and that its repeated steps depend on */
    const uint32_t *shortcuts; /* for each of its steps: the first from there on that a cut iteration runs */
};

/* What the code under a branch does beside writing registers. */
struct region_effects {
    bool has_uses; /* it may print, or hand a value to something else that is not followed */
    bool sets_return_value;
};

struct step {
    const struct insn *insn;
    uint32_t site;
    uint8_t op;                    /* the instruction's, or what stands for it in this program */
    bool in_slice;                 /* its results are needed by the control slice; of a branch: it is in the slice */
    bool with_data;                /* its data sources are computed */
    bool fetches;                  /* the control slice needs what it reads from memory */
    bool moves;                    /* a plain mov, which the assembler will coalesce */
    bool overlaps;                 /* a result is also a source */
    bool is_simple;                /* arithmetic with one result and one to three sources, and nothing to announce */
    bool blocks;                   /* op_has(op, BLOCKS) */
    bool carries_accumulators;     /* a source may be written by wgmma or tcgen05.ld */
    bool may_not_run;              /* of OP_TOUCH or an access: the slice does not say whether it is made */
    bool only_picks;               /* of a branch in the slice: all that it decides is values */
    bool may_be_stale;             /* a wait that only reads: see engine/interp/memory/stale.c */
    uint8_t further_parts;         /* of OP_FORMULA: they follow it, and are passed over */
    uint16_t slack_bytes;          /* of an access in a worst case: how much further on it may lie */
    struct region_effects effects; /* of OP_SMEAR and OP_BYPASS */
    uint32_t result_count, source_count;
    uint32_t guard; /* operands name slots, not registers */
    uint32_t *results, *sources;
    uint32_t *targets; /* of a branch */
    uint32_t target_count;
    uint32_t join;     /* of a branch: the step at which its paths meet */
    uint32_t last_use; /* of its only result, if that is new here and lives within a straight run; else NONE */
    struct iteration *iteration;   /* of OP_ITERATION, the branch that ends a loop */
    const struct step *first_part; /* of OP_FORMULA, which has taken its place */
};

static inline const struct step *formula_part(const struct step *formula, unsigned index)
{
    return index ? formula + index : formula->first_part;
}

struct routine {
    uint32_t entry;
    uint32_t first_slot, end_slot; /* a callee's lie above its callers', except in recursion */
};

struct program {
    const struct code *code;
    enum program_kind kind;
    struct store_set stores;
    const bool *left_out;
    bool is_worst_case, has_slack; /* see worst_case/worst_case.h */
    LIST(struct step) steps;
    struct routine *routines; /* by function */
    uint32_t slot_count;
    bool reads_shared, reads_global; /* the values, not just the addresses */
    /* The slice depends on atomics or flags: in shared memory, or in global memory, which couples the blocks. */
    bool signals, coupled;
    bool spins;      /* on one, in a loop */
    bool awaits;     /* and that may be a wait for others */
    bool has_epochs; /* in place of `coupled`: its blocks are taken to meet only at grid.sync() */
};

/* Whether an OP_BYPASS comes before the slice's branches that only pick between values. */
static inline bool program_bypasses_picks(const struct program *program)
{
    return program->kind != PROGRAM_WHOLE && !program->is_worst_case &&
           store_set_has(&program->stores, PICKS_MAY_BE_UNKNOWN);
}

/* A cosine's coefficients depend on its argument. Whether this step is such an access, and no use of that. */
static inline bool step_address_is_no_use(const struct program *program, const struct step *step)
{
    return insn_is_trigonometry(step->insn) && (!step->in_slice || program_bypasses_picks(program));
}

/* `left_out` is as for slice_code. The arena must have an escape. */
struct program *program_build(const struct code *code, enum program_kind kind, const struct store_set *stores,
                              const bool *left_out, struct arena *arena);

/* A program of control, or NULL if the kernel has no worst case with these stores. */
struct program *program_build_worst_case(const struct code *code, const struct store_set *stores, struct arena *arena);

/* Its PTX on one line. */
const char *insn_text(const struct insn *insn, struct arena *arena);
/* The arena must have an escape. */
void code_dump(const struct code *code, struct arena *arena, void (*line)(void *context, const char *text),
               void *context);

struct loop_span {
    uint32_t first, latch; /* steps */
};

/* Marks the kernel's loops that may repeat. `loops` are in the order of their latches, and slots are not yet assigned.
 */
void repeats_find(struct program *program, const struct loop_span *loops, size_t loop_count, struct arena *arena);

/* Renames the registers of steps [first, end), all of one function, to slots from `first_slot`. Returns their end. */
uint32_t slots_assign(struct program *program, const struct function *function, uint32_t first, uint32_t end,
                      uint32_t first_slot, struct arena *scratch);

/* Once all slots are assigned. It adds a few. */
void formulas_fuse(struct program *program, struct arena *arena);

#endif
