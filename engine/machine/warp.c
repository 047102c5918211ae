/* Runs one warp: picks the strand with the lowest step, and follows it until it waits or passes another. */
#include "engine/machine/events.h"
#include "engine/machine/trace.h"
#include "engine/program/source.h"

#include <string.h>

static handler *const handlers[OP_COUNT] = {
#define OP(name, function, traits, shown_as) function,
#include "engine/program/ops.def"
#undef OP
};

void unit_gap(struct unit *unit, const struct step *step, const char *what)
{
    struct reason *gap = &unit->group->gap;
    unit->incomplete = true;
    unit->halted |= unit->world->executing;
    pthread_mutex_lock(&unit->world->lock);
    if (!gap->text[0])
        reason_set(gap, step ? "%s (%s)" : "%s%s", what, source_describe(step ? step->insn : NULL).text);
    pthread_mutex_unlock(&unit->world->lock);
}

void warp_abandon(struct warp *warp, const struct step *step, const char *what)
{
    unit_gap(warp->unit, step, what);
    warp->abandoned = true;
    warp->running = 0;
}

bool warp_controls_known(struct warp *warp, const struct step *step, uint32_t mask)
{
    for (unsigned i = 0; i < step->insn->control_count; i++)
        if (source_of(warp, step, i)->unknown & mask) {
            warp_abandon(warp, step,
                         step->target_count ? "a branch depends on unknown data"
                                            : "an operand depends on unknown data");
            return false;
        }
    return true;
}

struct stamp stamp_now(const struct warp *warp, const struct step *step, unsigned lane)
{
    uint32_t now = warp->order ? warp->order->now : 1;
    uint16_t thread = warp->index * WARP_LANES + lane;
    return (struct stamp){now, now, step->site, thread, thread};
}

void warp_suspend(struct warp *warp, uint32_t mask, enum strand_state state, uint32_t pc, const struct step *step,
                  uint64_t subject)
{
    warp->running &= ~mask;
    if (!mask)
        return;
    if (state == READY && pc < warp->limit)
        warp->limit = pc;
    for (uint32_t i = 0; i < warp->strand_count; i++) {
        struct strand *strand = &warp->strands[i];
        if (strand->pc == pc && strand->state == state && strand->subject == subject) {
            strand->mask |= mask;
            return;
        }
    }
    if (warp->strand_count == warp->strand_capacity) {
        const struct strand *few = warp->strands;
        warp->strand_capacity = few ? WARP_LANES : 3;
        warp->strands = ARENA_NEW(&warp->unit->arena, struct strand, warp->strand_capacity);
        if (few)
            memcpy(warp->strands, few, warp->strand_count * sizeof *few);
    }
    warp->strands[warp->strand_count++] = (struct strand){pc, mask, state, step, subject};
}

uint32_t warp_wake(struct warp *warp, enum strand_state state, uint64_t subject)
{
    uint32_t woken = 0;
    for (uint32_t i = 0; i < warp->strand_count; i++) {
        struct strand *strand = &warp->strands[i];
        if (strand->state != state || strand->subject != subject)
            continue;
        strand->state = READY;
        woken |= strand->mask;
        warp->limit = strand->pc < warp->limit ? strand->pc : warp->limit;
    }
    return woken;
}

uint32_t warp_lanes_in(const struct warp *warp, enum strand_state state)
{
    uint32_t lanes = 0;
    for (uint32_t i = 0; i < warp->strand_count; i++)
        lanes |= warp->strands[i].state == state ? warp->strands[i].mask : 0;
    return lanes;
}

/* Lanes stay behind parked ones for as long as they can, since the warp would otherwise fall apart. */
static bool pick_strand(struct warp *warp)
{
    uint32_t lowest = NONE, parked = NONE, kept = 0;
    for (uint32_t i = 0; i < warp->strand_count; i++) {
        const struct strand *strand = &warp->strands[i];
        if (strand->state == READY && strand->pc < lowest)
            lowest = strand->pc;
        if (strand->state == HELD_BACK)
            return false;
        if (strand->state == PARKED && strand->pc < parked && !warp->unit->impatient)
            parked = strand->pc;
    }
    if (lowest == NONE || lowest > parked)
        return false;
    warp->pc = lowest;
    warp->limit = parked == NONE ? NONE : parked + 1;
    for (uint32_t i = 0; i < warp->strand_count; i++) {
        const struct strand strand = warp->strands[i];
        if (strand.pc == lowest && strand.state <= GATHERING) {
            warp->running |= strand.mask;
            continue;
        }
        warp->strands[kept++] = strand;
        if (strand.state <= GATHERING && strand.pc > lowest && strand.pc < warp->limit)
            warp->limit = strand.pc;
    }
    warp->strand_count = kept;
    return true;
}

/* Runs an instruction that only computes, whose results depend on its tainted guard whether or not it lets it run. */
static void run_under_taint(struct warp *warp, const struct step *step, const struct reg *guard, uint32_t mask)
{
    const struct causes *causes[WARP_LANES];
    const uint32_t tainted = guard->suspect & warp->running, unknown = guard->unknown & warp->running;
    FOR_LANES (lane, tainted)
        causes[lane] = taint_causes(guard, 1U << lane);
    if (unknown)
        exec_smear(warp, step, unknown);
    if (mask) {
        trace_step(warp, step, mask);
        handlers[step->op](warp, step, mask);
    }
    FOR_LANES (lane, tainted)
        for (uint32_t i = 0; i < step->result_count; i++)
            taint_slot(warp, step->results[i], lane, causes[lane]);
}

/* The lanes that are left to run the step. */
static uint32_t guarded_lanes(struct warp *warp, const struct step *step)
{
    const struct reg *guard = operand(warp, step->guard);
    uint32_t unknown = guard->unknown & warp->running, truth = reg_truth(guard);
    uint32_t mask = warp->running & ~unknown & (step->insn->negate_guard ? ~truth : truth);
    bool effect = op_has(step->op, EFFECT) || step->blocks;
    if (guard->suspect & warp->running && !effect && step->op != OP_ARGUMENT_STORE) {
        run_under_taint(warp, step, guard, mask);
        return 0;
    }
    if (guard->suspect & warp->running)
        trace_use_register(warp, step, guard, warp->running, USE_STEERS);
    if (unknown && effect && step->op != OP_SERVICE)
        warp_abandon(warp, step, "a predicate depends on unknown data");
    else if (unknown)
        exec_smear(warp, step, unknown);
    return mask & warp->running;
}

static void check_accumulators(struct warp *warp, const struct step *step, uint32_t mask)
{
    if (step->moves || step->op == OP_WGMMA || step->op == OP_SMEAR || step->op == OP_BYPASS ||
        warp->unit->program->code->debug)
        return;
    for (unsigned i = 0; i < step->source_count; i++) {
        uint32_t flight = source_of(warp, step, i)->flight;
        warp->wgmma_needs_fence |= flight && warp->wgmma_finished == warp->wgmma_issued && !warp->wgmma_fenced;
        if (flight > warp->wgmma_finished) {
            announce(&(struct incident){INCIDENT_ACCUMULATOR_TOUCHED, warp, step, mask, .value = flight});
            return;
        }
    }
}

static bool take_shortcut(struct warp *warp)
{
    uint32_t from = warp->pc;
    warp->pc = warp->cutting->shortcuts[from - warp->cutting->first];
    return warp->pc != from;
}

static void run_strand(struct warp *warp)
{
    struct unit *unit = warp->unit;
    while (warp->running && warp->pc < warp->limit && unit->steps_run < unit->step_limit) {
        if (warp->cutting && take_shortcut(warp))
            continue;
        const struct step *step = &unit->steps[warp->pc++];
        uint32_t mask = step->guard == NONE ? warp->running : guarded_lanes(warp, step);
        unit->steps_run++;
        if (!mask)
            continue;
        if (step->blocks) {
            if (mask != warp->running)
                warp_suspend(warp, warp->running & ~mask, READY, warp->pc, NULL, 0);
            if (mask != warp->live && step->insn->aligned && step->op != OP_JUMP) {
                warp_suspend(warp, mask, GATHERING, warp->pc - 1, step, 0);
                continue;
            }
            if (mask != ALL_LANES && step->insn->aligned && step->op != OP_JUMP && step->op != OP_ENDLESS)
                announce(&(struct incident){INCIDENT_STRAY_LANES, warp, step, mask, .value = 0});
        }
        if (unit->trace)
            trace_step(warp, step, mask);
        if (step->carries_accumulators)
            check_accumulators(warp, step, mask);
        handlers[step->op](warp, step, mask);
    }
    warp_suspend(warp, warp->running, READY, warp->pc, NULL, 0);
}

void warp_run(struct warp *warp)
{
    struct unit *unit = warp->unit;
    while (!warp->abandoned && !unit->halted && unit->steps_run < unit->step_limit && pick_strand(warp))
        run_strand(warp);
}

void warp_force(struct warp *warp, struct strand *strand)
{
    const struct strand waiting = *strand;
    *strand = warp->strands[--warp->strand_count];
    warp->running = waiting.mask;
    warp->pc = waiting.pc + 1;
    warp->forced = true;
    handlers[waiting.step->op](warp, waiting.step, waiting.mask);
    warp->forced = false;
    warp_suspend(warp, warp->running, READY, warp->pc, NULL, 0);
}

void exec_jump(struct warp *warp, const struct step *step, uint32_t mask)
{
    (void)mask;
    warp->pc = step->targets[0];
}

void exec_branch(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct reg *condition = source_of(warp, step, 0);
    if (condition->unknown & mask && !warp_controls_known(warp, step, mask))
        return;
    uint32_t taken = mask & (step->insn->negate_guard ? ~reg_truth(condition) : reg_truth(condition));
    warp->pc = step->targets[taken != mask];
    if (taken && taken != mask)
        warp_suspend(warp, taken, READY, step->targets[0], NULL, 0);
}

void exec_switch(struct warp *warp, const struct step *step, uint32_t mask)
{
    if (!warp_controls_known(warp, step, mask))
        return;
    FOR_LANES (lane, mask) {
        uint32_t index = (uint32_t)source_of(warp, step, 0)->value.at[lane];
        if (index >= step->target_count) {
            warp_abandon(warp, step, "a branch index is out of range");
            return;
        }
        warp_suspend(warp, 1U << lane, READY, step->targets[index], NULL, 0);
    }
}

/* The jump back in a loop that nothing can end. Its lanes go round only when nothing else can run. */
void exec_endless(struct warp *warp, const struct step *step, uint32_t mask)
{
    warp_suspend(warp, mask, PARKED, step->targets[0], step, 0);
}

void exec_exit(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct unit *unit = warp->unit;
    if (warp->order)
        order_release(&unit->clocks, warp->order, mask, &warp->cta->departed);
    warp->exit_site = step->site;
    warp->running &= ~mask;
    warp->live &= ~mask;
    unit->progress++;
    if (!warp->live) {
        warp->cta->live_warps--;
        unit->live_warps--;
    }
    warp_wake(warp, GATHERING, 0);
    barriers_after_exit(warp);
}

void exec_trap(struct warp *warp, const struct step *step, uint32_t mask)
{
    announce(&(struct incident){INCIDENT_TRAP, warp, step, mask, .value = 0});
    warp_abandon(warp, step, "a thread reaches a trap");
}

void exec_unmodelled(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct ptx_insn *ptx = step->insn->ptx;
    struct reason what;
    (void)mask;
    reason_set(&what, "instruction %.100s is not modelled", ptx->mnemonic->text);
    for (uint32_t i = 0; i < ptx->operand_count; i++)
        if (ptx->operands[i].function && insn_is(step->insn, "call"))
            reason_set(&what, "a call to %.160s, which has no PTX, is not modelled", ptx->operands[i].function->name);
    warp_abandon(warp, step, what.text);
}
