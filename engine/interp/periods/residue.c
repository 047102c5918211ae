/*
 * Finds what must run of a period that is skipped: see periods.h. Only the registers that a period reads before it
 * writes them have to be kept right, as a whole period always follows.
 */
#include "engine/interp/periods/periods.h"

/* Forwards: whether a step's operands have moved. Those that are not free to must be checked. */
static void follow_step(struct warp_trace *trace, struct noted_step *noted, uint32_t *moved)
{
    const struct step *step = noted->step;
    struct noted_digest *digest = trace->digests.at + noted->first_digest;
    noted->has_moved = noted->has_checks = false;
    if (is_register(step->guard))
        noted->has_checks = digest++->is_checked = moved[step->guard] & noted->running;
    for (unsigned i = 0; noted->mask && i < step->source_count; i++) {
        if (!is_register(step->sources[i]))
            continue;
        const bool has_moved = moved[step->sources[i]] & noted->mask;
        if (source_is_free(noted, i))
            noted->has_moved |= has_moved;
        else
            noted->has_checks |= digest++->is_checked = has_moved;
    }
    for (unsigned i = 0; i < step->result_count; i++)
        if (step->results[i] != NONE)
            moved[step->results[i]] = (moved[step->results[i]] & ~noted->mask) | (noted->has_moved ? noted->mask : 0);
}

/* Returns whether more slots move than was thought. */
static bool follow_moves(struct warp_trace *trace, uint32_t *moved, uint32_t slot_count)
{
    bool has_more = false;
    for (uint32_t slot = 0; slot < slot_count; slot++)
        moved[slot] = trace->slots[slot].moves ? trace->slots[slot].read : 0;
    for (size_t i = 0; i < trace->steps.count; i++)
        follow_step(trace, &trace->steps.at[i], moved);
    for (uint32_t slot = 0; slot < slot_count; slot++)
        if (moved[slot] & trace->slots[slot].read && !trace->slots[slot].moves)
            trace->slots[slot].moves = has_more = true;
    return has_more;
}

/* Calls `visit` for each register that a step of the residue reads, with its digest if that is checked. */
static void for_each_input(struct warp_trace *trace, const struct noted_step *noted, void *context,
                           void (*visit)(void *context, uint32_t slot, uint32_t lanes,
                                         const struct noted_digest *checked))
{
    const struct step *step = noted->step;
    const struct noted_digest *next = trace->digests.at + noted->first_digest;
    if (is_register(step->guard) && next++->is_checked)
        visit(context, step->guard, noted->running, next - 1);
    for (unsigned i = 0; noted->mask && i < step->source_count; i++) {
        if (!is_register(step->sources[i]))
            continue;
        const struct noted_digest *checked = !source_is_free(noted, i) && next++->is_checked ? next - 1 : NULL;
        if (checked || noted->runs)
            visit(context, step->sources[i], noted->mask, checked);
    }
}

static void need(void *needed, uint32_t slot, uint32_t lanes, const struct noted_digest *checked)
{
    (void)checked;
    ((uint32_t *)needed)[slot] |= lanes;
}

enum closure { CLOSED, GROWN, IMPOSSIBLE };

/* Backwards: the steps that the checks, the global accesses and the next period need. */
static enum closure choose_steps(struct warp_trace *trace, uint32_t *needed, uint32_t slot_count)
{
    enum closure closure = CLOSED;
    for (uint32_t slot = 0; slot < slot_count; slot++)
        needed[slot] = trace->slots[slot].moves || trace->slots[slot].is_clobbered ? trace->slots[slot].read : 0;
    for (size_t at = trace->steps.count; at--;) {
        struct noted_step *noted = &trace->steps.at[at];
        const struct step *step = noted->step;
        bool is_needed = false;
        for (unsigned i = 0; i < step->result_count; i++)
            is_needed |= step->results[i] != NONE && needed[step->results[i]] & noted->mask;
        if (is_needed && noted->kind != STEP_PURE)
            return IMPOSSIBLE;
        noted->runs = is_needed || (noted->kind == STEP_GLOBAL && noted->has_moved);
        for (unsigned i = 0; noted->runs && i < step->result_count; i++) {
            if (step->results[i] == NONE)
                continue;
            struct noted_slot *slot = &trace->slots[step->results[i]];
            closure = slot->read && !slot->moves && !slot->is_clobbered ? GROWN : closure;
            slot->is_clobbered = true;
            needed[step->results[i]] &= ~noted->mask;
        }
        if (noted->runs || noted->has_checks)
            for_each_input(trace, noted, needed, need);
    }
    return closure;
}

struct lister {
    struct warp_trace *trace;
    struct arena *arena;
};

static void list_check(void *context, uint32_t slot, uint32_t lanes, const struct noted_digest *checked)
{
    const struct lister *lister = context;
    if (checked)
        *LIST_PUSH(lister->arena, lister->trace->residue) =
            (struct residual_step){NULL, checked->value, slot, lanes, false};
}

static void list_residue(struct warp_trace *trace, uint32_t slot_count, struct arena *arena)
{
    trace->residue.count = trace->clobbered.count = 0;
    for (const struct noted_step *noted = trace->steps.at; noted < trace->steps.at + trace->steps.count; noted++) {
        if (noted->has_checks)
            for_each_input(trace, noted, &(struct lister){trace, arena}, list_check);
        if (noted->runs)
            *LIST_PUSH(arena, trace->residue) =
                (struct residual_step){noted->step, .lanes = noted->mask, .is_global = noted->kind == STEP_GLOBAL};
    }
    for (uint32_t slot = 0; slot < slot_count; slot++)
        if (trace->slots[slot].is_clobbered)
            *LIST_PUSH(arena, trace->clobbered) = slot;
}

bool residue_find(const struct warp *warp, struct period *period)
{
    struct warp_trace *trace = &period->warps[warp->index];
    const uint32_t slot_count = warp->cluster->program->slot_count;
    if (!trace->steps.count)
        return true;
    bool is_stale = !trace->has_residue;
    trace->has_residue = true;
    for (uint32_t slot = 0; slot < slot_count; slot++) {
        struct noted_slot *noted = &trace->slots[slot];
        if (noted->read && !noted->moves && slot_digest(warp, slot) != noted->digest)
            noted->moves = is_stale = true;
    }
    if (!is_stale)
        return true;
    while (follow_moves(trace, period->lanes, slot_count))
        ;
    enum closure closure = GROWN;
    while (closure == GROWN)
        closure = choose_steps(trace, period->lanes, slot_count);
    if (closure == CLOSED)
        list_residue(trace, slot_count, &warp->cluster->arena);
    period->is_hopeless = closure != CLOSED;
    return closure == CLOSED;
}
