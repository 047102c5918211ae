/* What counts as using a tainted value, and what a taint pass then announces. */
#include "engine/analysis/watch.h"

/* Only explanations come from the history, so a full one costs no check. */
enum { MAX_HISTORY = 1 << 15 };

void analysis_use(void *context, uint32_t thread, const struct step *step, const struct causes *causes, enum use use)
{
    const struct cluster_record *cluster = context;
    for (const struct causes *at = causes; at; at = at->rest) {
        struct cause *cause = (struct cause *)at->label;
        bool peeks =
            at->flags & CAUSE_GUESS && (use == USE_STEERS || cause->label.confirmed ||
                                        (use == USE_STORED && step->op == OP_STORE && step->insn->memory.peeks));
        /* Whether a global peek races with an atomic, or with a store, is known only after the taint pass. */
        if ((at->flags & CAUSE_MOVED && use == USE_STORED) || (peeks && cause->kind != CAUSE_WATCHED))
            continue;
        if (at->flags & CAUSE_UNSURE)
            cause->suspect->maybe_used = true;
        else if (at->flags & CAUSE_POOLED)
            cause->suspect->used_in_pool = true;
        else if (peeks)
            cause->peeked = true;
        else if (!cause->use.time)
            cause->use = stamp_now(&cluster->warps[thread / WARP_LANES], step->site, thread % WARP_LANES);
    }
}

void analysis_step(void *context, uint32_t index, const struct step *step)
{
    struct warp_record *warp = &((struct cluster_record *)context)->warps[index];
    if (warp->history.count >= MAX_HISTORY)
        return;
    bool moves_data = step->op == OP_LOAD || step->op == OP_STORE;
    if (moves_data && step->insn->memory.addresses[0].space != PTX_SHARED &&
        step->insn->memory.addresses[0].space != PTX_GENERIC &&
        !(step->insn->memory.addresses[0].space == PTX_GLOBAL &&
          (warp->cluster->contest || warp->cluster->group->read_unwritten)))
        return;
    *LIST_PUSH(warp->cluster->arena, warp->history) =
        (struct moment){step->site, stamp_now(warp, step->site, 0).time, warp->order ? warp->order->copies : 0};
}

void taint_pass_finish(struct cluster_record *cluster)
{
    const struct taint_pass *taint_pass = cluster->taint_pass;
    for (size_t i = 0; i < taint_pass->causes.count; i++) {
        const struct cause *cause = taint_pass->causes.at[i];
        cause->suspect->used |= cause->use.time != 0;
        if (cause->kind == CAUSE_WATCHED)
            watch_note_use(cause);
        else if (cause->use.time && cluster->group->suspects.knows_late_values)
            cluster->group->on_misuse(cluster, cause);
    }
    if (cluster->suspicion && cluster->suspicion->late_writes.overflowed)
        cluster_gap(cluster->running, NULL, "more reads race with later writes than are followed to their use");
}
