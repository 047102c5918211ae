/* Block barriers and the cluster barrier. Threads that have exited count as having arrived. */
#include "engine/interp/state.h"

static uint32_t warp_bit(const struct warp *warp)
{
    return 1U << (warp - warp->cta->warps);
}

static void give_vote(struct warp *warp, const struct lane_group *lane_group, const struct barrier_state *barrier)
{
    enum barrier_op op = lane_group->step->insn->variant;
    if (op < BARRIER_COUNT)
        return;
    struct reg *out = reg_scratch(warp, 0);
    reg_fill(out,
             op == BARRIER_COUNT ? barrier->true_count
             : op == BARRIER_AND ? barrier->true_count == barrier->voters
                                 : barrier->true_count != 0,
             PROVENANCE_NONE);
    out->unknown = barrier->vote_unknown ? ALL_LANES : 0;
    FOR_LANES (lane, barrier->vote_causes ? lane_group->mask : 0)
        taint_lane(out, lane, UINT64_MAX, barrier->vote_causes);
    reg_write(warp, lane_group->step->results[0], out, lane_group->mask);
}

static void release(struct cta *cta, uint32_t number)
{
    struct barrier_state *barrier = &cta->barriers[number];
    uint32_t resumed[WARP_LANES], sites[WARP_LANES];
    FOR_LANES (index, barrier->counts.warps) {
        struct warp *warp = &cta->warps[index];
        sites[index] = NONE;
        for (uint32_t i = 0; i < warp->lane_group_count; i++)
            if (warp->lane_groups[i].state == AT_BARRIER && warp->lane_groups[i].subject == number) {
                give_vote(warp, &warp->lane_groups[i], barrier);
                sites[index] = warp->lane_groups[i].step->site;
            }
        resumed[index] = warp_wake(warp, AT_BARRIER, number);
    }
    announce(cta->warps, &(struct event){EVENT_BARRIER_COMPLETE,
                                         .barrier = {&barrier->counts, number, .resumed = resumed, .sites = sites}});
    *barrier = (struct barrier_state){0};
}

static void release_if_complete(struct cta *cta, uint32_t number)
{
    const struct block_barrier *barrier = &cta->barriers[number].counts;
    if (barrier->arrived && barrier->arrived >= (barrier->expected ? barrier->expected : cta->live_warps * WARP_LANES))
        release(cta, number);
}

/* A warp arrives as a whole, once all its live lanes wait at barriers of the same number. */
static void arrive_if_gathered(struct warp *warp, uint32_t number)
{
    struct barrier_state *barrier = &warp->cta->barriers[number];
    struct block_barrier *counts = &barrier->counts;
    const struct lane_group *first = NULL, *last = NULL;
    uint32_t lanes = 0;
    for (uint32_t i = 0; i < warp->lane_group_count; i++) {
        const struct lane_group *lane_group = &warp->lane_groups[i];
        if (lane_group->state != AT_BARRIER || lane_group->subject != number)
            continue;
        first = first ? first : lane_group;
        last = lane_group;
        lanes |= lane_group->mask;
    }
    if (!first || lanes != warp->live || barrier->waiting & warp_bit(warp))
        return;
    const struct step *step = first->step;
    uint32_t threads = (uint32_t)source_of(warp, step, 1)->value.at[first_lane(first->mask)];
    bool is_whole_block = threads == warp->cluster->state->block_warps * WARP_LANES;
    announce(warp, &(struct event){EVENT_BARRIER_ARRIVE, .lanes = lanes, .step = step,
                                   .barrier = {counts, number, is_whole_block ? 0 : threads,
                                               last->step == step ? NULL : last->step, .other_lanes = last->mask}});
    if (!counts->arrived) {
        counts->expected = is_whole_block ? 0 : threads;
        counts->site = step->site;
    }
    counts->arrived += WARP_LANES;
    counts->warps |= warp_bit(warp);
    if (step->insn->variant == BARRIER_ARRIVE) {
        warp->cluster->progress++;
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
    struct barrier_state *barrier = &warp->cta->barriers[number];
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

static void release_cluster_if_complete(struct cluster *cluster)
{
    bool any = false;
    for (uint32_t w = 0; w < cluster->warp_count; w++) {
        if (cluster->warps[w].live & ~cluster->warps[w].cluster_arrived)
            return;
        any |= cluster->warps[w].cluster_arrived != 0;
    }
    if (!any)
        return;
    announce(cluster->warps, &(struct event){.kind = EVENT_CLUSTER_COMPLETE});
    cluster->cluster_arrivals = 0;
    cluster->progress++;
    for (uint32_t w = 0; w < cluster->warp_count; w++) {
        cluster->warps[w].cluster_arrived = 0;
        warp_wake(&cluster->warps[w], AT_CLUSTER_BARRIER, 0);
    }
}

void exec_cluster_arrive(struct warp *warp, const struct step *step, uint32_t mask)
{
    warp->cluster_arrived |= mask;
    warp->cluster->cluster_arrivals++;
    exec_announced(warp, step, mask);
    release_cluster_if_complete(warp->cluster);
}

void exec_cluster_wait(struct warp *warp, const struct step *step, uint32_t mask)
{
    warp_suspend(warp, mask & warp->cluster_arrived, AT_CLUSTER_BARRIER, pc_of(warp, step), step, 0);
    announce_lanes(warp, EVENT_CLUSTER_RESUME, step, mask & ~warp->cluster_arrived);
}

void barriers_after_exit(struct warp *warp)
{
    for (uint32_t number = 0; number < BLOCK_BARRIERS; number++) {
        if (warp->live)
            arrive_if_gathered(warp, number);
        release_if_complete(warp->cta, number);
    }
    if (warp->cluster->cluster_arrivals)
        release_cluster_if_complete(warp->cluster);
}
