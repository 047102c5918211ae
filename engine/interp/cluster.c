/* A unit's life: it starts, runs its warps in turn until all have exited or wait, and hands back its memory. */
#include "engine/interp/state.h"

#include <stdlib.h>
#include <string.h>

enum { STEPS_TO_START_A_WARP = 16 };
#define MAX_UNIT_BYTES (UINT64_C(1) << 30)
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
    for (struct unit *unit = worker ? worker->all_units : NULL; unit; unit = unit->next_of_all)
        arena_release(&unit->arena);
    if (worker)
        arena_release(&worker->arena);
    free(worker);
}

static struct unit *take_unit(struct worker *worker)
{
    struct unit *unit = worker->spare_units;
    if (unit) {
        worker->spare_units = unit->next;
        arena_reset(&unit->arena);
        *unit = (struct unit){.arena = unit->arena, .next_of_all = unit->next_of_all};
    } else {
        unit = ARENA_NEW(&worker->arena, struct unit, 1);
        unit->next_of_all = worker->all_units;
        worker->all_units = unit;
    }
    unit->arena.cap_bytes = MAX_UNIT_BYTES;
    unit->arena.escape = &worker->escape;
    return unit;
}

static void start_block(struct unit *unit, uint32_t rank)
{
    const struct world *world = unit->world;
    struct cta *cta = &unit->ctas[rank];
    cta->unit = unit;
    cta->rank = rank;
    cta->warps = &unit->warps[rank * world->block_warps];
    cta->live_warps = world->block_warps;
    world_block_index(world, unit->id, rank, cta->index);
    if (unit->program->reads_shared && (world_has_shared_memory(world) || world->executing))
        plane_create(&cta->shared, unit, world->shared_end);
    /* Cooperative groups keeps barriers in the reserved bytes, and clears their bits one warp at a time. */
    if (cta->shared.state && world->code->uses_reserved_shared)
        memset(cta->shared.state, BYTE_KNOWN, world->code->layout.reserved_bytes);
    for (uint32_t w = 0; w < world->block_warps; w++) {
        struct warp *warp = &cta->warps[w];
        uint32_t threads = world->block_threads - w * WARP_LANES;
        warp->unit = unit;
        warp->cta = cta;
        warp->index = rank * world->block_warps + w;
        warp->constants = world->constants;
        warp->regs = ARENA_NEW(&unit->arena, struct reg, unit->program->slot_count);
        warp->live = threads < WARP_LANES ? (1U << threads) - 1 : ALL_LANES;
        warp_suspend(warp, warp->live, READY, unit->program->routines[0].entry, NULL, 0);
    }
}

struct unit *unit_start(struct group *group, struct worker *worker, uint64_t id, uint64_t step_limit)
{
    struct world *world = group->world;
    struct unit *unit = take_unit(worker);
    unit->world = world;
    unit->group = group;
    unit->worker = worker;
    unit->program = group->program;
    unit->steps = group->program->steps.at;
    unit->observer = group->observer;
    unit->follows_taint = group->follows_taint;
    unit->id = id;
    unit->live_warps = unit->warp_count = world->block_warps * world->cluster_blocks;
    unit->steps_run = (uint64_t)unit->warp_count * STEPS_TO_START_A_WARP;
    unit->step_limit = step_limit;
    unit->ctas = ARENA_NEW(&unit->arena, struct cta, world->cluster_blocks);
    unit->warps = ARENA_NEW(&unit->arena, struct warp, unit->warp_count);
    unit->address_tested = ARENA_NEW(&unit->arena, bool, FIRST_SHARED_ORIGIN + world->code->layout.count);
    for (uint32_t rank = 0; rank < world->cluster_blocks; rank++)
        start_block(unit, rank);
    if (unit->observer)
        unit->observed = unit->observer->start(group->context, unit, id, &unit->arena);
    return unit;
}

static bool can_go_on(const struct unit *unit)
{
    return unit->live_warps && !unit->halted && unit->steps_run < unit->step_limit;
}

/* Runs warps until none can. Returns whether any did. */
static bool run_warps(struct unit *unit)
{
    uint64_t start = unit->steps_run, before;
    do {
        before = unit->steps_run;
        uint64_t shuffle = unit->world->schedule_seed ? hash_mix(unit->world->schedule_seed, unit->id) : 0;
        for (uint32_t i = 0; i < unit->warp_count && can_go_on(unit); i++)
            warp_run(&unit->warps[((shuffle & 1 ? unit->warp_count - 1 - i : i) + shuffle / 2) % unit->warp_count]);
    } while (unit->steps_run != before && can_go_on(unit));
    return unit->steps_run != start;
}

static void settle(struct unit *unit)
{
    for (bool ran = true; ran && can_go_on(unit);) {
        run_warps(unit);
        if (mbarriers_land(unit))
            continue;
        unit->impatient = true;
        ran = run_warps(unit);
        unit->impatient = false;
    }
}

static void wake_pollers(struct unit *unit, uint32_t patience)
{
    for (uint32_t w = 0; w < unit->warp_count; w++) {
        struct warp *warp = &unit->warps[w];
        for (uint32_t i = 0; i < warp->strand_count; i++)
            if (warp->strands[i].state == PARKED) {
                warp->strands[i].state = READY;
                warp->patience = patience;
            }
    }
}

/* Lanes that wait for others of their warp, which are at a barrier or another such instruction, go on without them. */
static bool force_gathering(struct unit *unit)
{
    for (uint32_t w = 0; w < unit->warp_count; w++)
        if (warp_lanes_in(&unit->warps[w], HELD_BACK))
            return false;
    for (uint32_t w = 0; w < unit->warp_count; w++) {
        struct warp *warp = &unit->warps[w];
        struct strand *lowest = NULL;
        for (uint32_t i = 0; i < warp->strand_count; i++)
            if (warp->strands[i].state == GATHERING && (!lowest || warp->strands[i].pc < lowest->pc))
                lowest = &warp->strands[i];
        if (!lowest || warp->abandoned || warp_lanes_in(warp, PARKED))
            continue;
        announce(warp, &(struct event){EVENT_PART_OF_WARP, .lanes = lowest->mask, .step = lowest->step,
                                       .absent = warp->live & ~lowest->mask});
        warp_force(warp, lowest);
        return true;
    }
    return false;
}

bool unit_run(struct unit *unit, struct worker *worker, uint32_t patience)
{
    unit->worker = worker;
    unit->arena.escape = &worker->escape;
    if (!worker->origin_uses)
        worker->origin_uses = ARENA_NEW(&worker->arena, struct origin_use, unit->world->named_origins);
    wake_pollers(unit, patience);
    do
        settle(unit);
    while (can_go_on(unit) && force_gathering(unit));
    for (uint32_t w = 0; w < unit->warp_count; w++)
        unit->warps[w].patience = 0;
    return !can_go_on(unit);
}

void unit_retire(struct unit *unit, struct worker *worker)
{
    unit->worker = worker;
    unit->arena.escape = &worker->escape;
    laps_confirm(unit);
    announce(unit->warps, &(struct event){EVENT_END, .is_complete = !unit->live_warps && !unit->incomplete &&
                                                                    unit->group->cuts != CUTS_FAILED});
    unit->next = worker->spare_units;
    worker->spare_units = unit;
}
