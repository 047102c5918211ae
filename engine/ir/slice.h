/*
 * The control slice: the instructions that feed addresses, branches, barriers and sizes.
 * What a store writes is left out at first, with no guess at which loads will read it. If a load in the slice does
 * meet such bytes, the rehearsal asks for a slice with that store's class in it, and starts again.
 */
#ifndef ENGINE_IR_SLICE_H
#define ENGINE_IR_SLICE_H

#include "engine/ir/code.h"

/* Other things that a rehearsal may learn, and that are kept with the classes of stores. */
enum {
    SIGNALS_ARE_GLOBAL =
        STORE_CLASSES,     /* this launch acts on an atomic or flag in global memory, which couples its blocks */
    USES_IN_FLIGHT_MATTER, /* a register may be used while it is in flight, so the slice must say whether it is */
    PICKS_MAY_BE_UNKNOWN,  /* a branch that only picks between values may depend on unknown data */
};

struct store_set {
    uint64_t bits[4];
};

static inline bool store_set_has(const struct store_set *set, unsigned store_class)
{
    return set->bits[store_class / 64] >> store_class % 64 & 1;
}

static inline void store_set_add(struct store_set *set, unsigned store_class)
{
    set->bits[store_class / 64] |= UINT64_C(1) << store_class % 64;
}

static inline void store_set_remove(struct store_set *set, unsigned store_class)
{
    set->bits[store_class / 64] &= ~(UINT64_C(1) << store_class % 64);
}

static inline void store_set_join(struct store_set *into, const struct store_set *from)
{
    for (size_t i = 0; i < COUNT_OF(into->bits); i++)
        into->bits[i] |= from->bits[i];
}

static inline bool store_set_is_empty(const struct store_set *set)
{
    uint64_t any = 0;
    for (size_t i = 0; i < COUNT_OF(set->bits); i++)
        any |= set->bits[i];
    return !any;
}

struct slice {
    bool *runs;            /* by site */
    bool *with_data;       /* by site: its data sources are computed too */
    bool *needed;          /* by register */
    bool *in_flight;       /* by register: wgmma or tcgen05.ld may write it */
    bool *decides_effects; /* by block: its branch does more than pick between values */
};

static inline bool code_has_flights(const struct code *code)
{
    return code->uses[OP_WGMMA] || code->uses[OP_TMEM_LOAD];
}

bool slice_any_in_flight(const struct slice *slice, const uint32_t *operands, uint32_t count);
/* One that the assembler will coalesce. */
bool insn_is_move(const struct code *code, const struct insn *insn);
bool insn_stores(const struct insn *insn);
/* `left_out` may be NULL. It marks, by site, effects that are checked elsewhere. */
struct slice slice_code(const struct code *code, const struct store_set *stores, const bool *left_out,
                        struct arena *arena);
/* With other conditions for some branches and guards, by site, and with no need of some registers: see worst_case.h. */
struct slice slice_assuming(const struct code *code, const struct store_set *stores, const uint32_t *conditions,
                            const bool *is_given, struct arena *arena);
/* All that says whether and where these sites run. */
struct slice slice_sites(const struct code *code, const bool *wanted, struct arena *arena);

#endif
