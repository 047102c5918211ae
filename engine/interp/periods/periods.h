/*
 * Skipping the periods of a pipeline. A ring of stages does the same on chip again and again: after a turn or two its
 * warps wait where they waited before, and its barriers are as they were. Only counters and global addresses move on.
 *
 * One such period is recorded as each warp's steps (trace.c). Its *residue* is the steps that depend on registers
 * which have moved (residue.c). A warp can run its residue alone, with no barrier, and so show that its next period
 * would take the same steps with the same operands on chip. If all warps show that for n periods, all but the last are
 * cut to their residues, whose global accesses are checked as ever (skip.c). watch.c chooses when to try.
 *
 * The observer thus sees a shorter run, in which the period has once followed itself. Each period uses the same bytes,
 * so a conflict between any two is also one between those two; and more periods could only add order between what
 * comes before and after. So a detect pass with no conflict holds for the whole run. It proves nothing else: see
 * iterations.c, whose cuts these count as.
 */
#ifndef ENGINE_INTERP_PERIODS_PERIODS_H
#define ENGINE_INTERP_PERIODS_PERIODS_H

#include "engine/interp/state.h"

enum step_kind {
    STEP_FORBIDDEN, /* its results or effects may depend on more than its operands and the barriers */
    STEP_PURE,
    STEP_ON_CHIP, /* or a branch */
    STEP_GLOBAL,
};

struct noted_step {
    const struct step *step;
    uint32_t running, mask; /* before its guard, and after */
    uint32_t first_digest;  /* of its guard if it has one, and then of each register that it must be given again */
    uint8_t kind;
    /* For residue.c: an operand that is free to has moved; one that is not has; it is in the residue. */
    bool has_moved, has_checks, runs;
};

struct noted_digest {
    uint64_t value;
    bool is_checked; /* for residue.c */
};

struct noted_slot {
    uint64_t digest;          /* at the period's start */
    uint32_t read, written;   /* lanes; the former before any write */
    bool moves, is_clobbered; /* from period to period; by the residue */
};

/* Runs the step; or if that is NULL, checks that a slot has the digest. */
struct residual_step {
    const struct step *step;
    uint64_t digest;
    uint32_t slot, lanes;
    bool is_global;
};

struct warp_trace {
    LIST(struct noted_step) steps;
    LIST(struct noted_digest) digests;
    struct noted_slot *slots;
    LIST(struct residual_step) residue;
    LIST(uint32_t) clobbered; /* slots */
    bool has_residue;
};

struct period {
    struct warp_trace *warps;
    uint64_t trail, state; /* digests: of the round before it, and of the cluster at its start */
    uint64_t step_count;
    uint32_t first_round, rounds; /* the latter is 0 until it is whole */
    uint32_t extensions;
    bool is_hopeless;
    bool has_followed_itself;
    uint32_t *lanes;   /* by slot, for residue.c */
    struct reg *saved; /* for skip.c */
    size_t saved_capacity;
};

/* ---- trace.c ---- */

void trace_begin(struct cluster *cluster, struct period *period);
/* Goes on with one that has just become whole, as the start of a longer. */
void trace_extend(struct cluster *cluster, struct period *period);
/* Whether a source may differ from period to period. */
bool source_is_free(const struct noted_step *noted, unsigned source);
uint64_t reg_digest(const struct reg *reg, uint32_t lanes);
/* With what the observer holds beside it. */
uint64_t slot_digest(const struct warp *warp, uint32_t slot);
/* Of all that its warps wait for, and wait at. 0 if no period may start or end here. */
uint64_t cluster_digest(const struct cluster *cluster);

/* ---- residue.c ---- */

/* For the registers as they are now. False if a register that moves cannot be computed alone. */
bool residue_find(const struct warp *warp, struct period *period);

/* ---- skip.c ---- */

/* How many times in a row the period would run from here; 0 if that is for ever. Up to `of_use`, it is only a bound. */
uint64_t periods_ahead(struct cluster *cluster, struct period *period, uint64_t of_use);
void periods_skip(struct cluster *cluster, const struct period *period, uint64_t count);

#endif
