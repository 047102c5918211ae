/* The interpreter's side of events.h. */
#include "engine/interp/memory/access.h"
#include "engine/ir/source.h"

void cluster_fault(struct cluster *cluster, const struct step *step, enum gpu_fault fault, const char *what)
{
    struct group *group = cluster->group;
    const uint32_t *block = cluster->ctas[0].index;
    pthread_mutex_lock(&cluster->state->lock);
    if (!group->fault) {
        group->fault = fault;
        reason_set(&group->gap, "%s in block (%u,%u,%u)%s%s", what, block[0], block[1], block[2], step ? " at " : "",
                   source_describe(step ? step->insn : NULL).text);
    }
    pthread_mutex_unlock(&cluster->state->lock);
    cluster->halted = true;
}

void announce_fault(struct warp *warp, struct event *event, enum gpu_fault fault, bool is_certain)
{
    static const char *const words[] = {[FAULT_MISALIGNED] = "a misaligned address",
                                        [FAULT_ILLEGAL_ADDRESS] = "an illegal address",
                                        [FAULT_ILLEGAL_INSTRUCTION] = "an illegal instruction",
                                        [FAULT_TRAP] = "a trap",
                                        [FAULT_ASSERT] = "a failed assertion"};
    event->fault = is_certain ? fault : FAULT_NONE;
    if (!warp->cluster->observer && fault)
        cluster_fault(warp->cluster, event->step, fault, words[fault]);
    announce(warp, event);
}

void exec_announced(struct warp *warp, const struct step *step, uint32_t mask)
{
    announce_lanes(warp, EVENT_INSTRUCTION, step, mask);
}

const struct reg *cluster_operand(const struct cluster *cluster, uint32_t warp, const struct step *step,
                                  unsigned source)
{
    return source_of(&cluster->warps[warp], step, source);
}

unsigned cluster_callers(const struct cluster *cluster, uint32_t thread, uint32_t *sites, unsigned most)
{
    const struct call_stacks *stacks = cluster->warps[thread / WARP_LANES].stacks;
    unsigned count = 0;
    for (const struct call_frame *call = stacks ? stacks->top[thread % WARP_LANES] : NULL; call && count < most;
         call = call->caller)
        sites[count++] = cluster->steps[call->return_pc - 1].site;
    return count;
}

bool cluster_is_untouched(const struct cluster *cluster, uint32_t rank, uint32_t address)
{
    return !cluster->ctas[rank].shared_unsure && cluster->ctas[rank].shared.state[address] == BYTE_UNTOUCHED;
}

uint32_t cluster_changed_bytes(const struct access *access, uint64_t address, uint32_t size_bytes,
                               const struct datum *written)
{
    if (!written || written->unknown || written->suspect || access->region->allocation.written)
        return UINT32_MAX;
    struct access reader = *access;
    struct step step = *access->step;
    struct datum old;
    step.fetches = true;
    reader.step = &step;
    memory_get(&reader, address, size_bytes, &old);
    uint32_t changed = old.unknown;
    for (uint32_t i = 0; i < size_bytes; i++)
        changed |= (uint32_t)(old.value[i] != written->value[i]) << i;
    return changed;
}

bool cluster_has_tested(const struct cluster *cluster, provenance_id provenance)
{
    return cluster->address_tested[provenance];
}

void cluster_gap(struct cluster *cluster, const struct step *step, const char *what)
{
    struct reason *gap = &cluster->group->gap;
    cluster->incomplete = true;
    cluster->halted |= !cluster->observer;
    pthread_mutex_lock(&cluster->state->lock);
    if (!gap->text[0])
        reason_set(gap, step ? "%s (%s)" : "%s%s", what, source_describe(step ? step->insn : NULL).text);
    pthread_mutex_unlock(&cluster->state->lock);
}

void cluster_abandon(struct cluster *cluster, uint32_t warp, const struct step *step, const char *what)
{
    warp_abandon(&cluster->warps[warp], step, what);
}

void cluster_halt(struct cluster *cluster, const char *what)
{
    cluster_gap(cluster, NULL, what);
    cluster->halted = true;
}

void cluster_charge(struct cluster *cluster, uint64_t steps)
{
    cluster->steps_run += steps;
}

void cluster_keep_iterations(struct cluster *cluster, bool spoils)
{
    cluster->keeps_iterations = true;
    cluster->spoils_cuts |= spoils;
}

const struct reg *cluster_register(const struct cluster *cluster, uint32_t warp, uint32_t slot)
{
    return operand(&cluster->warps[warp], slot);
}

uint32_t cluster_parked_lanes(const struct cluster *cluster, uint32_t warp)
{
    return warp_lanes_in(&cluster->warps[warp], PARKED);
}

uint32_t cluster_grid_syncs_over(const struct cluster *cluster)
{
    return cluster->group->grid_syncs_over;
}

void cluster_want_rows(struct cluster *cluster, struct byte_span span)
{
    cluster->shown_rows = span;
}

void cluster_want_parts(struct cluster *cluster)
{
    cluster->shows_parts = true;
}

void cluster_hide_steps(struct cluster *cluster)
{
    cluster->shows_steps = false;
}

void cluster_widen_span(const struct access *access, unsigned lane, uint64_t lowest, uint64_t end)
{
    const struct cluster *cluster = access->warp->cluster;
    const provenance_id id = provenance_of(access->base, lane);
    if (id >= cluster->state->named_provenances || launch_provenance(cluster->state, id)->region != access->region)
        return;
    struct provenance_use *use = &cluster->worker->provenance_uses[id];
    use->lowest = lowest < use->lowest ? lowest : use->lowest;
    use->end = end > use->end ? end : use->end;
    if (access->role < ROLE_ATOMIC)
        return;
    use->written_lowest = lowest < use->written_lowest ? lowest : use->written_lowest;
    use->written_end = end > use->written_end ? end : use->written_end;
}

void cluster_want_uses(struct cluster *cluster)
{
    store_set_add(&cluster->group->wanted, USES_IN_FLIGHT_MATTER);
    cluster_halt(cluster, "a register in flight may be used under a branch that was not followed");
}
