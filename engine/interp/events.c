/* The interpreter's side of events.h. */
#include "engine/interp/state.h"
#include "engine/ir/source.h"

void unit_fault(struct unit *unit, const struct step *step, enum gpu_fault fault, const char *what)
{
    struct group *group = unit->group;
    const uint32_t *block = unit->ctas[0].index;
    pthread_mutex_lock(&unit->world->lock);
    if (!group->fault) {
        group->fault = fault;
        reason_set(&group->gap, "%s in block (%u,%u,%u)%s%s", what, block[0], block[1], block[2], step ? " at " : "",
                   source_describe(step ? step->insn : NULL).text);
    }
    pthread_mutex_unlock(&unit->world->lock);
    unit->halted = true;
}

void announce_fault(struct warp *warp, struct event *event, enum gpu_fault fault, bool is_certain)
{
    static const char *const words[] = {[FAULT_MISALIGNED] = "a misaligned address",
                                        [FAULT_ILLEGAL_ADDRESS] = "an illegal address",
                                        [FAULT_ILLEGAL_INSTRUCTION] = "an illegal instruction",
                                        [FAULT_TRAP] = "a trap",
                                        [FAULT_ASSERT] = "a failed assertion"};
    event->fault = is_certain ? fault : FAULT_NONE;
    if (!warp->unit->observer && fault)
        unit_fault(warp->unit, event->step, fault, words[fault]);
    announce(warp, event);
}

void exec_announced(struct warp *warp, const struct step *step, uint32_t mask)
{
    announce_lanes(warp, EVENT_INSTRUCTION, step, mask);
}

const struct reg *unit_operand(const struct unit *unit, uint32_t warp, const struct step *step, unsigned source)
{
    return source_of(&unit->warps[warp], step, source);
}

unsigned unit_callers(const struct unit *unit, uint32_t thread, uint32_t *sites, unsigned most)
{
    const struct call_stacks *stacks = unit->warps[thread / WARP_LANES].stacks;
    unsigned count = 0;
    for (const struct call_frame *call = stacks ? stacks->top[thread % WARP_LANES] : NULL; call && count < most;
         call = call->caller)
        sites[count++] = unit->steps[call->return_pc - 1].site;
    return count;
}

bool unit_is_untouched(const struct unit *unit, uint32_t rank, uint32_t address)
{
    return !unit->ctas[rank].shared_unsure && unit->ctas[rank].shared.state[address] == BYTE_UNTOUCHED;
}

bool unit_has_tested(const struct unit *unit, origin_id origin)
{
    return unit->address_tested[origin];
}

void unit_gap(struct unit *unit, const struct step *step, const char *what)
{
    struct reason *gap = &unit->group->gap;
    unit->incomplete = true;
    unit->halted |= !unit->observer;
    pthread_mutex_lock(&unit->world->lock);
    if (!gap->text[0])
        reason_set(gap, step ? "%s (%s)" : "%s%s", what, source_describe(step ? step->insn : NULL).text);
    pthread_mutex_unlock(&unit->world->lock);
}

void unit_abandon(struct unit *unit, uint32_t warp, const struct step *step, const char *what)
{
    warp_abandon(&unit->warps[warp], step, what);
}

void unit_halt(struct unit *unit, const char *what)
{
    unit_gap(unit, NULL, what);
    unit->halted = true;
}

void unit_charge(struct unit *unit, uint64_t steps)
{
    unit->steps_run += steps;
}

void unit_keep_laps(struct unit *unit, bool spoils)
{
    unit->keeps_laps = true;
    unit->spoils_cuts |= spoils;
}
