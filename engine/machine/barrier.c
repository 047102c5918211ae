/* Block barriers and the cluster barrier. Threads that have exited count as having arrived. */
#include "engine/machine/events.h"
#include "engine/machine/trace.h"

static uint32_t warp_bit(const struct warp *warp)
{
    return 1U << (warp - warp->cta->warps);
}

static void give_vote(struct warp *warp, const struct strand *strand, const struct block_barrier *barrier)
{
    enum barrier_op op = strand->step->insn->variant;
    if (op < BARRIER_COUNT)
        return;
    struct reg *out = reg_scratch(warp, 0);
    reg_fill(out,
             op == BARRIER_COUNT ? barrier->true_count
             : op == BARRIER_AND ? barrier->true_count == barrier->voters
                                 : barrier->true_count != 0,
             ORIGIN_NONE);
    out->unknown = barrier->vote_unknown ? ALL_LANES : 0;
    FOR_LANES (lane, barrier->vote_causes ? strand->mask : 0)
        taint_lane(out, lane, UINT64_MAX, barrier->vote_causes);
    reg_write(warp, strand->step->results[0], out, strand->mask);
}

static void release(struct cta *cta, uint32_t number)
{
    struct unit *unit = cta->unit;
    struct block_barrier *barrier = &cta->barriers[number];
    if (barrier->clock && !barrier->expected)
        clock_join(&unit->clocks, barrier->clock, cta->departed);
    FOR_LANES (index, barrier->warps) {
        struct warp *warp = &cta->warps[index];
        uint32_t site = NONE;
        for (uint32_t i = 0; i < warp->strand_count; i++)
            if (warp->strands[i].state == AT_BARRIER && warp->strands[i].subject == number) {
                give_vote(warp, &warp->strands[i], barrier);
                site = warp->strands[i].step->site;
            }
        bool paired = barrier->other_site && site != NONE && !barrier->expected;
        warp->paired_from = paired ? site : warp->paired_from;
        warp->paired_with =
            !paired ? warp->paired_with : 1 + (site == barrier->site ? barrier->other_site - 1 : barrier->site);
        uint32_t woken = warp_wake(warp, AT_BARRIER, number);
        if (barrier->clock)
            order_adopt(&unit->clocks, warp->order, woken, barrier->clock);
    }
    clock_drop(&unit->clocks, barrier->clock);
    *barrier = (struct block_barrier){0};
}

static void release_if_complete(struct cta *cta, uint32_t number)
{
    const struct block_barrier *barrier = &cta->barriers[number];
    if (barrier->arrived && barrier->arrived >= (barrier->expected ? barrier->expected : cta->live_warps * WARP_LANES))
        release(cta, number);
}

static void check_pairing(struct warp *warp, const struct step *step, struct block_barrier *barrier, uint32_t expected)
{
    struct incident incident = {INCIDENT_BARRIER_COUNT,    warp, step, warp->live, .value = expected,
                                .limit = barrier->expected};
    uint32_t whole = warp->unit->world->block_warps * WARP_LANES;
    if (barrier->arrived && expected != barrier->expected) {
        incident.value = expected ? expected : whole;
        incident.limit = barrier->expected ? barrier->expected : whole;
        incident.other =
            (struct stamp){1, 1, barrier->site, 0, warp->cta->warps[first_lane(barrier->warps)].index * WARP_LANES};
        announce(&incident);
    }
    if (warp->paired_with == step->site + 1 && step->insn->number) {
        incident.kind = INCIDENT_SKIPPED_BARRIER;
        incident.other = stamp_now(warp, step, 0);
        incident.other.site = warp->paired_from;
        announce(&incident);
    }
    warp->paired_with = 0;
    if (barrier->arrived && barrier->site != step->site && step->insn->number)
        barrier->other_site = step->site + 1;
}

/* A warp arrives as a whole, once all its live lanes wait at barriers of the same number. */
static void arrive_if_gathered(struct warp *warp, uint32_t number)
{
    struct block_barrier *barrier = &warp->cta->barriers[number];
    const struct strand *first = NULL;
    uint32_t lanes = 0;
    for (uint32_t i = 0; i < warp->strand_count; i++) {
        const struct strand *strand = &warp->strands[i];
        if (strand->state != AT_BARRIER || strand->subject != number)
            continue;
        first = first ? first : strand;
        lanes |= strand->mask;
        if (lanes == warp->live && first->step != strand->step && strand->step->insn->number)
            announce(&(struct incident){INCIDENT_SPLIT_BARRIER, warp, strand->step, strand->mask,
                                        .other = stamp_now(warp, first->step, first_lane(first->mask))});
    }
    if (!first || lanes != warp->live || barrier->waiting & warp_bit(warp))
        return;
    const struct step *step = first->step;
    uint32_t expected = (uint32_t)source_of(warp, step, 1)->value.at[first_lane(first->mask)];
    if (expected % WARP_LANES)
        announce(&(struct incident){INCIDENT_BARRIER_COUNT, warp, step, lanes, .value = expected});
    expected = expected == warp->unit->world->block_warps * WARP_LANES ? 0 : expected;
    if (barrier->warps & warp_bit(warp))
        announce(&(struct incident){INCIDENT_REPEATED_ARRIVAL, warp, step, lanes, .value = number});
    check_pairing(warp, step, barrier, expected);
    if (!barrier->arrived) {
        barrier->expected = expected;
        barrier->site = step->site;
    }
    barrier->arrived += WARP_LANES;
    barrier->warps |= warp_bit(warp);
    if (warp->order)
        order_release(&warp->unit->clocks, warp->order, lanes, &barrier->clock);
    if (step->insn->variant == BARRIER_ARRIVE) {
        warp->unit->progress++;
        warp_wake(warp, AT_BARRIER, number);
    } else {
        barrier->waiting |= warp_bit(warp);
    }
    release_if_complete(warp->cta, number);
}

void exec_barrier(struct warp *warp, const struct step *step, uint32_t mask)
{
    if (!warp_controls_known(warp, step, mask))
        return;
    uint32_t number = source_of(warp, step, 0)->value.at[first_lane(mask)] % BLOCK_BARRIERS;
    struct block_barrier *barrier = &warp->cta->barriers[number];
    if (step->insn->variant >= BARRIER_COUNT) {
        const struct reg *vote = source_of(warp, step, 2);
        barrier->voters += __builtin_popcount(mask);
        barrier->true_count += __builtin_popcount(mask & reg_truth(vote));
        barrier->vote_unknown |= (vote->unknown & mask) != 0;
        barrier->vote_causes = causes_join(barrier->vote_causes, taint_causes(vote, mask));
    }
    warp_suspend(warp, mask, AT_BARRIER, warp->pc, step, number);
    arrive_if_gathered(warp, number);
}

static void release_cluster_if_complete(struct unit *unit)
{
    bool any = false;
    for (uint32_t w = 0; w < unit->warp_count; w++) {
        if (unit->warps[w].live & ~unit->warps[w].cluster_arrived)
            return;
        any |= unit->warps[w].cluster_arrived != 0;
    }
    if (!any)
        return;
    clock_drop(&unit->clocks, unit->cluster_released);
    unit->cluster_released = unit->cluster_gathered;
    unit->cluster_gathered = NULL;
    unit->cluster_arrivals = 0;
    unit->progress++;
    for (uint32_t rank = 0; unit->cluster_released && rank < unit->world->cluster_blocks; rank++)
        clock_join(&unit->clocks, unit->cluster_released, unit->ctas[rank].departed);
    for (uint32_t w = 0; w < unit->warp_count; w++) {
        unit->warps[w].cluster_arrived = 0;
        warp_wake(&unit->warps[w], AT_CLUSTER_BARRIER, 0);
    }
}

void exec_cluster_arrive(struct warp *warp, const struct step *step, uint32_t mask)
{
    (void)step;
    warp->cluster_arrived |= mask;
    warp->unit->cluster_arrivals++;
    if (warp->order)
        order_release(&warp->unit->clocks, warp->order, mask, &warp->unit->cluster_gathered);
    release_cluster_if_complete(warp->unit);
}

void exec_cluster_wait(struct warp *warp, const struct step *step, uint32_t mask)
{
    warp_suspend(warp, mask & warp->cluster_arrived, AT_CLUSTER_BARRIER, pc_of(warp, step), step, 0);
    if (warp->order)
        order_acquire(&warp->unit->clocks, warp->order, mask & ~warp->cluster_arrived, warp->unit->cluster_released);
}

void barriers_after_exit(struct warp *warp)
{
    for (uint32_t number = 0; number < BLOCK_BARRIERS; number++) {
        if (warp->live)
            arrive_if_gathered(warp, number);
        release_if_complete(warp->cta, number);
    }
    if (warp->unit->cluster_arrivals)
        release_cluster_if_complete(warp->unit);
}
