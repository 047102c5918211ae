/*
 * Following bad reads to their use.
 *
 * A *scan* runs the control slice and only suspects: it notes that two accesses conflict. If it does, a *trace* runs
 * the unit again, on the same schedule, with every instruction. Each bad read then gets a *cause*, which taints the
 * bits that it loads. A read that is bad because of a write that came after it is known from the scan's notes.
 * A cause is harmless only if its taint dies: in a register, in shared or local memory, or in a select that drops it.
 */
#ifndef ENGINE_MACHINE_TRACE_H
#define ENGINE_MACHINE_TRACE_H

#include "engine/machine/access.h"
#include "engine/machine/causes.h"
#include "engine/machine/late_writes.h"

/* Something that a warp did, for explanations. */
struct moment {
    uint32_t site, time, copies;
};

/* What a scan found in a unit that has conflicts. */
struct suspicion {
    struct late_writes late_writes;
};

struct trace {
    LIST(struct cause *) causes;
    struct cause_lists lists;
    struct table by_sites;

    /* The read in hand, for the shadow's conflicts. */
    uint64_t address;
    struct datum *incoming;
    uint32_t awaited; /* its bytes that another warp writes later, with nothing ordering the two */

    uint8_t *operand_taint; /* of the shared bytes that the wgmma in hand reads */
};

/* ---- From conflicts to causes (trace.c) ---- */

/* The shadow's handler; its context is the cta. */
void trace_conflict(void *context, const struct actor *actor, const struct conflict *conflict);
/* Taints the shared read in hand, if a later write will spoil it. */
void trace_late_writes(struct access *access, uint32_t size_bytes);
/* Taints some bytes that are being read. */
void trace_taint(struct unit *unit, struct datum *datum, uint64_t first, uint64_t count, struct cause cause,
                 unsigned flags);

/* ---- Uses (uses.c) ---- */

enum use { USE_OPERAND, USE_STORED, USE_STEERS };

void trace_use(struct warp *warp, const struct step *step, unsigned lane, const struct causes *causes, enum use use);
void trace_use_register(struct warp *warp, const struct step *step, const struct reg *reg, uint32_t mask, enum use use);
/* Before each step: its control sources are uses, and it may go into the warp's history. */
void trace_step(struct warp *warp, const struct step *step, uint32_t mask);
/* Announces the causes that were used. */
void trace_finish(struct unit *unit);

/* ---- Taint through arithmetic (taint.c) ---- */

void taint_lane(struct reg *reg, unsigned lane, uint64_t bits, const struct causes *causes);
/* Makes all bits of a warp's register depend on `causes` too. The slot may be NONE. */
void taint_slot(struct warp *warp, uint32_t slot, unsigned lane, const struct causes *causes);
void taint_arithmetic(const struct step *step, const struct reg *const sources[], struct reg *const results[],
                      uint32_t mask);
/* The masks of suspect bits, 0 in the other lanes. */
void taint_bits(const struct reg *reg, struct lanes *bits);
/* Taints the lanes that have bits set in `bits`. */
void taint_from_bits(struct reg *reg, const struct lanes *bits, const struct causes *causes);
/* For a value that is computed from all of these lanes. */
const struct causes *taint_causes(const struct reg *reg, uint32_t mask);
/* For results that each take only some of them. */
const struct causes *taint_pooled_causes(const struct reg *reg, uint32_t mask);

#endif
