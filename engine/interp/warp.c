/* Runs one warp: picks the lane group with the lowest step, and follows it until it waits or passes another. */
#include "engine/interp/state.h"
#include "engine/ir/source.h"

#include <string.h>

static handler *const handlers[OP_COUNT] = {
#define OP(name, function, traits, shown_as) function,
#include "engine/ir/ops.def"
#undef OP
};

void warp_abandon(struct warp *warp, const struct step *step, const char *what)
{
    cluster_gap(warp->cluster, step, what);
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

void warp_suspend(struct warp *warp, uint32_t mask, enum wait_state state, uint32_t pc, const struct step *step,
                  uint64_t subject)
{
    warp->running &= ~mask;
    if (!mask)
        return;
    warp->has_parted |= state != READY && mask != warp->live;
    if (state == READY && pc < warp->limit)
        warp->limit = pc;
    for (uint32_t i = 0; i < warp->lane_group_count; i++) {
        struct lane_group *lane_group = &warp->lane_groups[i];
        if (lane_group->pc == pc && lane_group->state == state && lane_group->subject == subject) {
            lane_group->mask |= mask;
            return;
        }
    }
    if (warp->lane_group_count == warp->lane_group_capacity) {
        const struct lane_group *few = warp->lane_groups;
        warp->lane_group_capacity = few ? WARP_LANES : 3;
        warp->lane_groups = ARENA_NEW(&warp->cluster->arena, struct lane_group, warp->lane_group_capacity);
        if (few)
            memcpy(warp->lane_groups, few, warp->lane_group_count * sizeof *few);
    }
    assert(warp->lane_group_count < warp->lane_group_capacity);
    warp->lane_groups[warp->lane_group_count++] = (struct lane_group){pc, mask, state, step, subject};
}

uint32_t warp_wake(struct warp *warp, enum wait_state state, uint64_t subject)
{
    uint32_t woken = 0;
    for (uint32_t i = 0; i < warp->lane_group_count; i++) {
        struct lane_group *lane_group = &warp->lane_groups[i];
        if (lane_group->state != state || lane_group->subject != subject)
            continue;
        lane_group->state = READY;
        woken |= lane_group->mask;
        warp->limit = lane_group->pc < warp->limit ? lane_group->pc : warp->limit;
    }
    return woken;
}

uint32_t warp_lanes_in(const struct warp *warp, enum wait_state state)
{
    uint32_t lanes = 0;
    for (uint32_t i = 0; i < warp->lane_group_count; i++)
        lanes |= warp->lane_groups[i].state == state ? warp->lane_groups[i].mask : 0;
    return lanes;
}

/* Lanes stay behind parked ones for as long as they can, since the warp would otherwise fall apart. */
static bool pick_lane_group(struct warp *warp)
{
    uint32_t lowest = NONE, parked = NONE, kept = 0;
    for (uint32_t i = 0; i < warp->lane_group_count; i++) {
        const struct lane_group *lane_group = &warp->lane_groups[i];
        if (lane_group->state == READY && lane_group->pc < lowest)
            lowest = lane_group->pc;
        if (lane_group->state == HELD_BACK)
            return false;
        if (lane_group->state == PARKED && lane_group->pc < parked && !warp->cluster->impatient)
            parked = lane_group->pc;
    }
    if (lowest == NONE || lowest > parked)
        return false;
    warp->pc = lowest;
    warp->limit = parked == NONE ? NONE : parked + 1;
    for (uint32_t i = 0; i < warp->lane_group_count; i++) {
        const struct lane_group lane_group = warp->lane_groups[i];
        if (lane_group.pc == lowest && lane_group.state <= GATHERING) {
            warp->running |= lane_group.mask;
            continue;
        }
        warp->lane_groups[kept++] = lane_group;
        if (lane_group.state <= GATHERING && lane_group.pc > lowest && lane_group.pc < warp->limit)
            warp->limit = lane_group.pc;
    }
    warp->lane_group_count = kept;
    return true;
}

static inline void run_step(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct cluster *cluster = warp->cluster;
    if (cluster->shows_steps)
        cluster->observer->on_run(cluster->observed, warp->index, step, mask);
    handlers[step->op](warp, step, mask);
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
        taint_step(warp, step, mask);
        run_step(warp, step, mask);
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
    if (warp->cluster->shows_steps)
        warp->cluster->observer->on_guard(warp->cluster->observed, warp->index, step->guard, warp->running & ~unknown);
    if (guard->suspect & warp->running && !effect && step->op != OP_ARGUMENT_STORE) {
        run_under_taint(warp, step, guard, mask);
        return 0;
    }
    if (guard->suspect & warp->running)
        taint_use_register(warp, step, guard, warp->running, USE_STEERS);
    if (unknown && effect && step->op != OP_SERVICE)
        warp_abandon(warp, step, "a predicate depends on unknown data");
    else if (unknown)
        exec_smear(warp, step, unknown);
    return mask & warp->running;
}

static void announce_accumulators(struct warp *warp, const struct step *step, uint32_t mask)
{
    uint32_t flight = 0;
    if (step->moves || step->op == OP_WGMMA || step->op == OP_SMEAR || step->op == OP_BYPASS)
        return;
    for (unsigned i = 0; i < step->source_count; i++)
        flight = source_of(warp, step, i)->flight > flight ? source_of(warp, step, i)->flight : flight;
    if (flight)
        announce(warp, &(struct event){EVENT_ACCUMULATOR_READ, .lanes = mask, .step = step, .flight = flight});
}

static bool take_shortcut(struct warp *warp)
{
    uint32_t from = warp->pc;
    warp->pc = warp->cutting->shortcuts[from - warp->cutting->first];
    return warp->pc != from;
}

static void run_lane_group(struct warp *warp)
{
    struct cluster *cluster = warp->cluster;
    while (warp->running && warp->pc < warp->limit && cluster->steps_run < cluster->step_limit) {
        if (warp->cutting && take_shortcut(warp))
            continue;
        assert(warp->pc < cluster->program->steps.count && !(warp->running & ~warp->live));
        const struct step *step = &cluster->steps[warp->pc];
        warp->pc += 1 + step->further_parts;
        uint32_t mask = step->guard == NONE ? warp->running : guarded_lanes(warp, step);
        cluster->steps_run++;
        if (cluster->recorded)
            periods_note_step(warp, step, mask);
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
                announce_lanes(warp, EVENT_PART_OF_WARP, step, mask);
        }
        if (cluster->follows_taint)
            taint_step(warp, step, mask);
        if (step->carries_accumulators)
            announce_accumulators(warp, step, mask);
        run_step(warp, step, mask);
    }
    warp_suspend(warp, warp->running, READY, warp->pc, NULL, 0);
}

void warp_run(struct warp *warp)
{
    struct cluster *cluster = warp->cluster;
    while (!warp->abandoned && !cluster->halted && cluster->steps_run < cluster->step_limit && pick_lane_group(warp))
        run_lane_group(warp);
}

void warp_run_step(struct warp *warp, const struct step *step, uint32_t mask)
{
    run_step(warp, step, mask);
}

void warp_run_unseen(struct warp *warp, const struct step *step, uint32_t mask)
{
    handlers[step->op](warp, step, mask);
}

void warp_force(struct warp *warp, struct lane_group *lane_group)
{
    const struct lane_group waiting = *lane_group;
    *lane_group = warp->lane_groups[--warp->lane_group_count];
    warp->running = waiting.mask;
    warp->pc = waiting.pc + 1;
    warp->forced = true;
    warp->cluster->recorded = NULL;
    run_step(warp, waiting.step, waiting.mask);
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
    if (condition->unknown & mask) {
        struct store_set *wanted = &warp->cluster->group->wanted;
        /* A store that is wanted may yet make it known. */
        if (step->only_picks && store_set_is_empty(wanted))
            store_set_add(wanted, PICKS_MAY_BE_UNKNOWN);
        if (!warp_controls_known(warp, step, mask))
            return;
    }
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
    struct cluster *cluster = warp->cluster;
    exec_announced(warp, step, mask);
    warp->exit_site = step->site;
    warp->running &= ~mask;
    warp->live &= ~mask;
    cluster->progress++;
    if (!warp->live) {
        warp->cta->live_warps--;
        cluster->live_warps--;
        if (cluster->program->code->uses[OP_SET_REGISTERS])
            registers_give_back(warp, 0);
    }
    warp_wake(warp, GATHERING, 0);
    barriers_after_exit(warp);
}

void exec_trap(struct warp *warp, const struct step *step, uint32_t mask)
{
    if (!iterations_object(warp->cluster))
        announce_fault(warp, &(struct event){EVENT_TRAP, .lanes = mask, .step = step}, FAULT_TRAP, true);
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
