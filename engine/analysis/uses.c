/* What counts as using a tainted value, and what a trace then announces. */
#include "engine/analysis/watch.h"

/* Only explanations come from the history, so a full one costs no check. */
enum { MAX_HISTORY = 1 << 15 };

void analysis_use(void *context, uint32_t thread, const struct step *step, const struct causes *causes, enum use use)
{
    const struct unit_record *unit = context;
    for (const struct causes *at = causes; at; at = at->rest) {
        struct cause *cause = (struct cause *)at->label;
        bool peeks =
            at->flags & CAUSE_GUESS && (use == USE_STEERS || cause->label.confirmed ||
                                        (use == USE_STORED && step->op == OP_STORE && step->insn->memory.peeks));
        /* Whether a global peek races with an atomic, or with a store, is known only after the trace. */
        if ((at->flags & CAUSE_MOVED && use == USE_STORED) || (peeks && cause->kind != CAUSE_WATCHED))
            continue;
        if (at->flags & CAUSE_UNSURE)
            cause->suspect->maybe_used = true;
        else if (at->flags & CAUSE_POOLED)
            cause->suspect->used_in_pool = true;
        else if (peeks)
            cause->peeked = true;
        else if (!cause->use.time)
            cause->use = stamp_now(&unit->warps[thread / WARP_LANES], step->site, thread % WARP_LANES);
    }
}

void analysis_step(void *context, uint32_t index, const struct step *step)
{
    struct warp_record *warp = &((struct unit_record *)context)->warps[index];
    if (!warp->order || warp->history.count >= MAX_HISTORY)
        return;
    bool moves_data = step->op == OP_LOAD || step->op == OP_STORE;
    if (moves_data && step->insn->memory.addresses[0].space != PTX_SHARED &&
        step->insn->memory.addresses[0].space != PTX_GENERIC)
        return;
    *LIST_PUSH(warp->unit->arena, warp->history) = (struct moment){step->site, warp->order->now, warp->order->copies};
}

void trace_finish(struct unit_record *unit)
{
    const struct trace *trace = unit->trace;
    for (size_t i = 0; i < trace->causes.count; i++) {
        const struct cause *cause = trace->causes.at[i];
        cause->suspect->used |= cause->use.time != 0;
        if (cause->kind == CAUSE_WATCHED)
            watch_note_use(cause);
        else if (cause->use.time && unit->group->suspects.knows_late_values)
            unit->group->on_misuse(unit, cause);
    }
    if (unit->suspicion && unit->suspicion->late_writes.overflowed)
        unit_gap(unit->running, NULL,
                 "more reads of shared memory race with later writes than are followed to their use");
}
