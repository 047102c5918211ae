/*
 * The control slice: the instructions that feed addresses, branches, barriers and sizes.
 * What a store writes is left out at first, with no guess at which loads will read it. If a load in the slice does
 * meet such bytes, the rehearsal asks for a slice with that store's class in it, and starts again.
 */
#ifndef ENGINE_IR_SLICE_H
#define ENGINE_IR_SLICE_H

#include "engine/ir/code.h"

/* Not a class of stores: a generic atomic or flag has turned out to lie in global memory, which couples the blocks. */
enum { GENERIC_SIGNALS_ARE_GLOBAL = STORE_CLASSES };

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

/* Returns whether the union has any store. */
static inline bool store_set_join(struct store_set *into, const struct store_set *from)
{
    uint64_t any = 0;
    for (size_t i = 0; i < COUNT_OF(into->bits); i++)
        any |= into->bits[i] |= from->bits[i];
    return any;
}

struct slice {
    bool *runs;      /* by site */
    bool *with_data; /* by site: its data sources are computed too */
    bool *needed;    /* by register */
};

bool insn_stores(const struct insn *insn);
/* `left_out` may be NULL. It marks, by site, effects that are checked elsewhere. */
struct slice slice_code(const struct code *code, const struct store_set *stores, const bool *left_out,
                        struct arena *arena);
/* All that says whether and where these sites run. */
struct slice slice_sites(const struct code *code, const bool *wanted, struct arena *arena);

#endif
