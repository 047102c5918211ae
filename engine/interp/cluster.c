/* A cluster's life: it starts, runs its warps in turn until all have exited or wait, and hands back its memory. */
#include "engine/interp/state.h"

#include <stdlib.h>
#include <string.h>

enum { STEPS_TO_START_A_WARP = 16 };
#define MAX_CLUSTER_BYTES (UINT64_C(1) << 30)
#define MAX_WORKER_BYTES (UINT64_C(4) << 30)

struct worker *worker_create(void)
{
    struct worker *worker = aligned_alloc(_Alignof(struct worker), sizeof *worker);
    if (!worker)
        return NULL;
    memset(worker, 0, sizeof *worker);

    worker->arena = (struct arena){.cap_bytes = MAX_WORKER_BYTES, .escape = &worker->escape};
    for (unsigned i = 0; i < SCRATCH_REGISTERS; i++)
        worker->scratch[i].taint = &worker->scratch_taints[i];
    return worker;
}

void worker_destroy(struct worker *worker)
{
    for (struct cluster *cluster = worker ? worker->all_clusters : NULL; cluster; cluster = cluster->next_of_all)
        arena_release(&cluster->arena);
    if (worker)
        arena_release(&worker->arena);
    free(worker);
}

static struct cluster *take_cluster(struct worker *worker)
{
    struct cluster *cluster = worker->spare_clusters;
    if (cluster) {
        worker->spare_clusters = cluster->next;
        arena_reset(&cluster->arena);
        *cluster = (struct cluster){.arena = cluster->arena, .next_of_all = cluster->next_of_all};
    } else {
        cluster = ARENA_NEW(&worker->arena, struct cluster, 1);
        cluster->arena.is_eager = !worker->all_clusters;
        cluster->next_of_all = worker->all_clusters;
        worker->all_clusters = cluster;
    }
    cluster->arena.cap_bytes = MAX_CLUSTER_BYTES;
    cluster->arena.escape = &worker->escape;
    return cluster;
}

static void start_block(struct cluster *cluster, uint32_t rank)
{
    const struct launch_state *state = cluster->state;
    struct cta *cta = &cluster->ctas[rank];
    cta->cluster = cluster;
    cta->rank = rank;
    cta->warps = &cluster->warps[rank * state->block_warps];
    cta->live_warps = state->block_warps;
    launch_block_index(state, cluster->id, rank, cta->index);
    if (cluster->program->reads_shared && (launch_has_shared_memory(state) || state->executing))
        plane_create(&cta->shared, cluster, state->on_chip_end);
    /* Cooperative groups keeps barriers in the reserved bytes, and clears their bits one warp at a time. */
    if (cta->shared.state && state->code->uses_reserved_shared)
        memset(cta->shared.state, BYTE_KNOWN, state->code->layout.reserved_bytes);
    for (uint32_t w = 0; w < state->block_warps; w++) {
        struct warp *warp = &cta->warps[w];
        uint32_t threads = state->block_threads - w * WARP_LANES;
        warp->cluster = cluster;
        warp->cta = cta;
        warp->index = rank * state->block_warps + w;
        warp->constants = state->constants + (state->code->uses_pairs ? rank * state->code->constants.count : 0);
        warp->regs = ARENA_NEW(&cluster->arena, struct reg, cluster->program->slot_count);
        warp->live = threads < WARP_LANES ? (1U << threads) - 1 : ALL_LANES;
        warp_suspend(warp, warp->live, READY, cluster->program->routines[0].entry, NULL, 0);
    }
}

struct cluster *cluster_start(struct group *group, struct worker *worker, uint64_t id, uint64_t step_limit)
{
    struct launch_state *state = group->state;
    struct cluster *cluster = take_cluster(worker);
    cluster->state = state;
    cluster->group = group;
    cluster->worker = worker;
    cluster->program = group->program;
    cluster->steps = group->program->steps.at;
    cluster->observer = group->observer;
    cluster->follows_taint = group->follows_taint;
    cluster->shows_steps = group->shows_steps;
    cluster->id = id;
    cluster->live_warps = cluster->warp_count = state->block_warps * state->cluster_blocks;
    cluster->steps_run = (uint64_t)cluster->warp_count * STEPS_TO_START_A_WARP;
    cluster->step_limit = step_limit;
    cluster->ctas = ARENA_NEW(&cluster->arena, struct cta, state->cluster_blocks);
    cluster->warps = ARENA_NEW(&cluster->arena, struct warp, cluster->warp_count);
    cluster->address_tested = ARENA_NEW(&cluster->arena, bool, FIRST_SHARED_PROVENANCE + state->code->layout.count);
    for (uint32_t rank = 0; rank < state->cluster_blocks; rank++)
        start_block(cluster, rank);
    if (cluster->observer)
        cluster->observed = cluster->observer->start(group->context, cluster, id, &cluster->arena);
    return cluster;
}

static bool can_go_on(const struct cluster *cluster)
{
    return cluster->live_warps && !cluster->halted && cluster->steps_run < cluster->step_limit;
}

/* Runs warps until none can. Returns whether any did. */
static bool run_warps(struct cluster *cluster)
{
    uint64_t start = cluster->steps_run, before;
    do {
        before = cluster->steps_run;
        uint64_t shuffle = cluster->state->schedule_seed ? hash_mix(cluster->state->schedule_seed, cluster->id) : 0;
        shuffle ^= cluster->group->is_contrary;
        for (uint32_t i = 0; i < cluster->warp_count && can_go_on(cluster); i++)
            warp_run(
                &cluster->warps[((shuffle & 1 ? cluster->warp_count - 1 - i : i) + shuffle / 2) % cluster->warp_count]);
        periods_end_round(cluster);

    } while (cluster->steps_run != before && can_go_on(cluster));
    return cluster->steps_run != start;
}

static void settle(struct cluster *cluster)
{
    for (bool ran = true; ran && can_go_on(cluster);) {
        run_warps(cluster);
        if (mbarriers_land(cluster))
            continue;
        cluster->impatient = true;
        ran = run_warps(cluster);
        cluster->impatient = false;
    }
}

static void wake_pollers(struct cluster *cluster, uint32_t patience)
{
    for (uint32_t w = 0; w < cluster->warp_count; w++) {
        struct warp *warp = &cluster->warps[w];
        if (cluster->group->turns_given)
            warp_wake(warp, HELD_BACK, HAS_DRAWN);
        for (uint32_t i = 0; i < warp->lane_group_count; i++)
            if (warp->lane_groups[i].state == PARKED) {
                warp->lane_groups[i].state = READY;
                warp->patience = patience;
            }
    }
}

/* Lanes that wait for others of their warp, which are at a barrier or another such instruction, go on without them. */
static bool force_gathering(struct cluster *cluster)
{
    for (uint32_t w = 0; w < cluster->warp_count; w++)
        if (warp_lanes_in(&cluster->warps[w], HELD_BACK))
            return false;
    for (uint32_t w = 0; w < cluster->warp_count; w++) {
        struct warp *warp = &cluster->warps[w];
        struct lane_group *lowest = NULL;
        for (uint32_t i = 0; i < warp->lane_group_count; i++)
            if (warp->lane_groups[i].state == GATHERING && (!lowest || warp->lane_groups[i].pc < lowest->pc))
                lowest = &warp->lane_groups[i];
        if (!lowest || warp->abandoned || warp_lanes_in(warp, PARKED))
            continue;
        announce(warp, &(struct event){EVENT_PART_OF_WARP, .lanes = lowest->mask, .step = lowest->step,
                                       .absent = warp->live & ~lowest->mask});
        warp_force(warp, lowest);
        return true;
    }
    return false;
}

bool cluster_run(struct cluster *cluster, struct worker *worker, uint32_t patience)
{
    cluster->worker = worker;
    cluster->arena.escape = &worker->escape;
    if (!worker->provenance_uses)
        worker->provenance_uses = ARENA_NEW(&worker->arena, struct provenance_use, cluster->state->named_provenances);
    wake_pollers(cluster, patience);
    do
        settle(cluster);
    while (can_go_on(cluster) && force_gathering(cluster));
    for (uint32_t w = 0; w < cluster->warp_count; w++)
        cluster->warps[w].patience = 0;
    return !can_go_on(cluster);
}

void cluster_retire(struct cluster *cluster, struct worker *worker)
{
    cluster->worker = worker;
    cluster->arena.escape = &worker->escape;
    iterations_confirm(cluster);
    announce(cluster->warps, &(struct event){EVENT_END, .is_complete = !cluster->live_warps && !cluster->incomplete &&
                                                                       cluster->group->cuts != CUTS_FAILED});
    cluster->next = worker->spare_clusters;
    worker->spare_clusters = cluster;
}
