/*
 * Following bad reads to their use.
 *
 * A *scan* runs the control slice and only suspects: it notes that two accesses conflict. If it does, a *trace* runs
 * the unit again, on the same schedule, with every instruction. Each bad read then gets a *cause*, which taints the
 * bits that it loads. A read that is bad because of a write that came after it is known from the scan's notes.
 * Only a cause whose taint reaches global memory, an address or a branch is announced.
 */
#ifndef ENGINE_MACHINE_TRACE_H
#define ENGINE_MACHINE_TRACE_H

#include "engine/machine/access.h"
#include "engine/machine/late_writes.h"

enum cause_kind {
    CAUSE_UNWRITTEN,
    CAUSE_UNORDERED, /* `read` and `write` */
    CAUSE_CLASH,     /* `write` and `earlier_write` */
    CAUSE_UNFENCED,
    CAUSE_WATCHED, /* a global read that another block's write may race with */
};

struct cause {
    enum cause_kind kind;
    struct stamp read, write, earlier_write;
    uint32_t rank, address, size_bytes;
    bool had_value;   /* the read sees an older write of these bytes */
    bool write_begun; /* the write was issued before the read, in happens-before order */
    bool in_doubt;    /* the two writes may have had the same value */
    const struct late_write *late;
    struct sighting *sighting; /* of CAUSE_WATCHED */
    enum rule_id rule;         /* set for the rules, once it is announced */
    struct stamp use;          /* its time is 0 until there is one */
    bool maybe_used, only_steers;
    uint64_t count;
};

/* With this flag, the bits look like a structure's padding, and have only been moved. They may be stored. */
#define CAUSE_PADDING (UINT32_C(1) << 31)
/* With this one, a lane may or may not hold the suspect value: that depends on unknown data. */
#define CAUSE_UNSURE (UINT32_C(1) << 30)
/* With this one, it is a race within a warp, which must not hide a worse cause that reaches the same value. */
#define CAUSE_MILD (UINT32_C(1) << 29)
#define CAUSE_FLAGS (CAUSE_PADDING | CAUSE_UNSURE | CAUSE_MILD)

/* Something that a warp did, for explanations. */
struct moment {
    uint32_t site, time, copies;
};

struct suspicion {
    uint64_t signature; /* of the sites that conflict; 0 if none do */
    struct late_writes late_writes;
};

enum { RECENT_CAUSES = 256 };

struct trace {
    LIST(struct cause) causes; /* entry 0 is not used */
    uint32_t recent[RECENT_CAUSES];
    /* The access in hand, for the shadow's conflicts. */
    uint64_t address;
    struct datum *incoming;
    const struct datum *outgoing;
    uint8_t *operand_taint; /* of the shared bytes that the wgmma in hand reads */
};

/* The shadow's handler; its context is the cta. */
uint32_t trace_conflict(void *context, const struct actor *actor, const struct conflict *conflict);
/* Taints a shared read that a later write will spoil. */
void trace_late_writes(struct access *access, uint32_t address, uint32_t size_bytes, struct datum *datum);
/* Taints some bytes that are being read. */
void trace_taint(struct unit *unit, struct datum *datum, uint64_t first, uint64_t count, struct cause cause);
void trace_use(struct warp *warp, const struct step *step, unsigned lane, uint32_t cause);
void trace_use_register(struct warp *warp, const struct step *step, const struct reg *reg, uint32_t mask);
/* Before each step: its control sources are uses, and it may go into the warp's history. */
void trace_step(struct warp *warp, const struct step *step, uint32_t mask);
/* Announces the causes that were used. */
void trace_finish(struct unit *unit);
struct suspicion *trace_suspicion(struct unit *unit);

/* ---- Taint through arithmetic (taint.c) ---- */

void taint_lane(struct reg *reg, unsigned lane, uint64_t bits, uint32_t cause);
void taint_arithmetic(const struct step *step, const struct reg *const sources[], struct reg *const results[],
                      uint32_t mask);
/* The masks of suspect bits, 0 in the other lanes. */
void taint_bits(const struct reg *reg, struct lanes *bits);
/* Taints the lanes that have bits set in `bits`. */
void taint_from_bits(struct reg *reg, const struct lanes *bits, uint32_t cause);
/* Of two causes, either of which may be 0, the one that proves more. */
uint32_t taint_better(uint32_t a, uint32_t b);
/* For a value that is computed from these lanes. */
uint32_t taint_any_cause(const struct reg *reg, uint32_t mask);

#endif
