/* When the threads that poll memory run, and those that signal to them. */
#include "engine/interp/state.h"

enum { POLLS_PER_TURN = 256, MOST_TURNS_GIVEN = 256 };
/* A warp that gives way with a lock in hand costs every other block a try for it. */
enum { MOST_VAIN_POLLS = 16384 };

bool polls_are_mostly_vain(const struct group *group)
{
    return group->vain_polls >= MOST_VAIN_POLLS;
}

/* An atomic that only releases announces work, and draws no ticket or lock. */
static bool takes_turns(const struct group *group, const struct step *step)
{
    return group->is_contrary && step->op == OP_ATOMIC && step->in_slice && group->turns_given < MOST_TURNS_GIVEN &&
           !polls_are_mostly_vain(group) &&
           (!step->insn->memory.releases || step->insn->memory.acquires || !group->signals_to_hold);
}

bool signal_is_held_back(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct group *group = warp->cluster->group;
    bool has_waited = warp->may_signal;
    warp->may_signal = false;
    if (has_waited || !group->signals_to_hold || takes_turns(group, step))
        return false;
    if (!warp->cluster->holds_signals && group->holding_clusters == MOST_HOLDING_CLUSTERS)
        return false;
    group->holding_clusters += !warp->cluster->holds_signals;
    warp->cluster->holds_signals = true;
    group->signals_to_hold--;
    warp_suspend(warp, mask, HELD_BACK, pc_of(warp, step), step, 0);
    warp->limit = pc_of(warp, step) < warp->limit ? pc_of(warp, step) : warp->limit;
    return true;
}

void signal_drawn(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct group *group = warp->cluster->group;
    if (!takes_turns(group, step))
        return;
    group->turns_given++;
    warp_suspend(warp, mask, HELD_BACK, warp->pc, step, HAS_DRAWN);
    warp->limit = warp->pc < warp->limit ? warp->pc : warp->limit;
}

void signal_change(struct cluster *cluster)
{
    cluster->progress++;
    for (uint32_t w = 0; cluster->memory_pollers && w < cluster->warp_count; w++)
        for (uint32_t i = 0; i < cluster->warps[w].lane_group_count; i++) {
            struct lane_group *lane_group = &cluster->warps[w].lane_groups[i];
            if (lane_group->state == PARKED && (lane_group->step->op == OP_POLL || lane_group->step->op == OP_ATOMIC))
                warp_wake(&cluster->warps[w], PARKED, lane_group->subject);
        }
    cluster->memory_pollers = 0;
}

void signal_polled(struct warp *warp, const struct step *step, uint32_t mask, uint64_t address)
{
    struct cluster *cluster = warp->cluster;
    const struct basic_block *block = &cluster->program->code->blocks.at[step->insn->block];
    if (warp->has_stale_value) {
        warp->has_stale_value = false;
        cluster->progress++;
        return;
    }
    if (!step->in_slice || (block->loop == NONE && block->function == 0))
        return;
    const struct reg *base = source_of(warp, step, 0);
    struct poll_memory now = {.digest = step->site}, *last = &warp->last_polls[step->site % COUNT_OF(warp->last_polls)];
    FOR_LANES (lane, mask) {
        now.digest = hash_mix(now.digest, base->value.at[lane]);
        for (unsigned i = 0; i < step->result_count; i++)
            if (step->results[i] != NONE && !(warp->regs[step->results[i]].unknown >> lane & 1) &&
                step->result_count == 1)
                now.value = hash_mix(now.value, warp->regs[step->results[i]].value.at[lane]);
    }
    bool repeated = last->digest == now.digest && last->value == now.value;
    cluster->progress += last->digest == now.digest && !repeated;
    *last = now;
    /* A warp that looks at one word after another gives way now and then too. */
    if (!repeated && ++warp->polls % POLLS_PER_TURN)
        return;
    if (warp->patience) {
        warp->patience--;
        return;
    }
    cluster->memory_pollers++;
    if (cluster->group->is_contrary)
        cluster->group->vain_polls++;
    warp_suspend(warp, mask, PARKED, warp->pc, step, address);
}
