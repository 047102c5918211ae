/* What counts as using a tainted value, and what a trace then announces. */
#include "engine/machine/events.h"
#include "engine/machine/trace.h"
#include "engine/machine/watch.h"

/* Only explanations come from the history, so a full one costs no check. */
enum { MAX_HISTORY = 1 << 15 };

void trace_use(struct warp *warp, const struct step *step, unsigned lane, const struct causes *causes, enum use use)
{
    for (const struct causes *at = causes; at; at = at->rest) {
        struct cause *cause = at->cause;
        bool peeks =
            at->flags & CAUSE_PEEK && (use == USE_STEERS || cause->confirmed ||
                                       (use == USE_STORED && step->op == OP_STORE && step->insn->memory.peeks));
        /* Whether a global peek races with an atomic, or with a store, is known only after the trace. */
        if ((at->flags & CAUSE_PADDING && use == USE_STORED) || (peeks && cause->kind != CAUSE_WATCHED))
            continue;
        if (at->flags & CAUSE_UNSURE)
            cause->suspect->maybe_used = true;
        else if (at->flags & CAUSE_POOLED)
            cause->suspect->used_in_pool = true;
        else if (peeks)
            cause->peeked = true;
        else if (!cause->use.time)
            cause->use = stamp_now(warp, step, lane);
    }
}

void trace_use_register(struct warp *warp, const struct step *step, const struct reg *reg, uint32_t mask, enum use use)
{
    FOR_LANES (lane, reg->suspect & mask)
        trace_use(warp, step, lane, reg->taint->causes[lane], use);
}

void trace_step(struct warp *warp, const struct step *step, uint32_t mask)
{
    /* A branch that only picks between values leaves those to be followed: see exec_smear. */
    bool steers = step->target_count ? step->in_slice : step->op != OP_SMEAR && step->op != OP_BYPASS;
    if (step->op == OP_LDMATRIX || step->op == OP_STMATRIX)
        mask &= matrix_row_lanes(&step->insn->memory);
    for (unsigned i = 0; steers && i < step->insn->control_count && i < step->source_count; i++)
        trace_use_register(warp, step, source_of(warp, step, i), mask, step->target_count ? USE_STEERS : USE_OPERAND);
    if (!warp->order || !op_shown_as(step->op) || warp->history.count >= MAX_HISTORY)
        return;
    bool moves_data = step->op == OP_LOAD || step->op == OP_STORE;
    if (moves_data && step->insn->memory.addresses[0].space != PTX_SHARED &&
        step->insn->memory.addresses[0].space != PTX_GENERIC)
        return;
    *LIST_PUSH(&warp->unit->arena, warp->history) = (struct moment){step->site, warp->order->now, warp->order->copies};
}

void trace_finish(struct unit *unit)
{
    const struct trace *trace = unit->trace;
    for (size_t i = 0; i < trace->causes.count; i++) {
        const struct cause *cause = trace->causes.at[i];
        cause->suspect->used |= cause->use.time != 0;
        if (cause->kind == CAUSE_WATCHED)
            watch_note_use(cause);
        else if (cause->use.time && unit->group->suspects.knows_late_values)
            unit->world->observer->on_misuse(unit, cause);
    }
    if (unit->suspicion && unit->suspicion->late_writes.overflowed)
        unit_gap(unit, NULL, "more reads of shared memory race with later writes than are followed to their use");
}
