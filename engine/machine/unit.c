/* A unit's life: it starts, runs its warps in turn until all have exited or wait, and hands back its memory. */
#include "engine/machine/events.h"
#include "engine/machine/trace.h"

#include <stdlib.h>
#include <string.h>

enum { STEPS_TO_START_A_WARP = 16 };
#define MAX_UNIT_BYTES (UINT64_C(1) << 30)
#define MAX_WORKER_BYTES (UINT64_C(4) << 30)

struct worker *worker_create(void *context)
{
    struct worker *worker = aligned_alloc(_Alignof(struct worker), sizeof *worker);
    if (!worker)
        return NULL;
    memset(worker, 0, sizeof *worker);
    worker->context = context;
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

static bool has_shared_memory(const struct world *world)
{
    return world->code->layout.count || world->launch->dynamic_shared_bytes || world->code->uses_reserved_shared;
}

static struct clock *start_clocks(struct unit *unit)
{
    const struct world *world = unit->world;
    const bool *uses = world->code->uses;
    if (world->executing || !(has_shared_memory(world) || unit->program->coupled))
        return NULL;
    bool proxy = uses[OP_BULK_COPY] || uses[OP_TENSOR_COPY] || uses[OP_WGMMA] || uses[OP_ASYNC_STORE];
    unit->clocks = (struct clocks){.arena = &unit->arena, .horizon_arena = unit->group->lasting};
    clocks_init(&unit->clocks, unit->warp_count * WARP_LANES, uses[OP_COPY],
                proxy || uses[OP_MBAR_INIT] ? world->extra_agents * world->cluster_blocks : 0, proxy);
    return clock_copy(&unit->clocks, NULL);
}

static void start_block(struct unit *unit, uint32_t rank, struct clock *start)
{
    const struct world *world = unit->world;
    struct cta *cta = &unit->ctas[rank];
    cta->unit = unit;
    cta->rank = rank;
    cta->warps = &unit->warps[rank * world->block_warps];
    cta->live_warps = world->block_warps;
    world_block_index(world, unit->id, rank, cta->index);
    if (unit->program->reads_shared && (has_shared_memory(world) || world->executing))
        plane_create(&cta->shared, unit, world->shared_end);
    /* Cooperative groups keeps barriers in the reserved bytes, and clears their bits one warp at a time. */
    if (cta->shared.state && world->code->uses_reserved_shared)
        memset(cta->shared.state, BYTE_KNOWN, world->code->layout.reserved_bytes);
    if (start) {
        cta->shadow = (struct shadow){.clocks = &unit->clocks,
                                      .arena = &unit->arena,
                                      .on_conflict = trace_conflict,
                                      .context = cta,
                                      .pedantic = world->pedantic,
                                      .with_data = unit->group->pass == PASS_TRACE_WITH_DATA,
                                      .contested = unit->worker->contested};
        shadow_init(&cta->shadow, world->shared_end);
        if (world->cluster_blocks > 1)
            cta->visits = ARENA_NEW(&unit->arena, struct stamp, unit->clocks.threads);
    }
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
        if (start)
            order_start(warp->order = ARENA_NEW(&unit->arena, struct warp_order, 1), warp->index * WARP_LANES, start);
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
    unit->footprint.unit = unit->id = id;
    unit->live_warps = unit->warp_count = world->block_warps * world->cluster_blocks;
    unit->steps_run = (uint64_t)unit->warp_count * STEPS_TO_START_A_WARP;
    unit->step_limit = step_limit;
    unit->ctas = ARENA_NEW(&unit->arena, struct cta, world->cluster_blocks);
    unit->warps = ARENA_NEW(&unit->arena, struct warp, unit->warp_count);
    if (group->pass >= PASS_TRACE) {
        unit->suspicion = table_get(&group->suspicions, id);
        unit->trace = ARENA_NEW(&unit->arena, struct trace, 1);
        unit->trace->lists.arena = &unit->arena;
    }
    unit->address_tested = ARENA_NEW(&unit->arena, bool, FIRST_SHARED_ORIGIN + world->code->layout.count);
    struct clock *start = start_clocks(unit);
    if (start && !worker->contested)
        worker->contested = ARENA_NEW(&worker->arena, bool, shadow_group_count(world->shared_end));
    for (uint32_t rank = 0; rank < world->cluster_blocks; rank++)
        start_block(unit, rank, start);
    clock_drop(&unit->clocks, start);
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
        announce(&(struct incident){INCIDENT_STRAY_LANES, warp, lowest->step, lowest->mask,
                                    .value = warp->live & ~lowest->mask});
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

static void keep_footprint(struct unit *unit, struct arena *arena)
{
    struct footprint *footprint = &unit->footprint;
    footprint_close(footprint);
    struct footprint *kept = arena_copy(arena, footprint, sizeof *footprint);
    kept->runs.at = arena_copy(arena, footprint->runs.at, footprint->runs.count * sizeof *footprint->runs.at);
    kept->segments.at =
        arena_copy(arena, footprint->segments.at, footprint->segments.count * sizeof *footprint->segments.at);
    kept->releases.at =
        arena_copy(arena, footprint->releases.at, footprint->releases.count * sizeof *footprint->releases.at);
    kept->next = unit->group->footprints;
    unit->group->footprints = kept;
}

void unit_retire(struct unit *unit, struct worker *worker)
{
    const struct observer *observer = unit->world->observer;
    unit->worker = worker;
    unit->arena.escape = &worker->escape;
    if (unit->trace)
        trace_finish(unit);
    for (uint32_t rank = 0; rank < unit->world->cluster_blocks; rank++)
        if (unit->ctas[rank].shadow.is_incomplete)
            unit->group->contests = true;
    laps_confirm(unit);
    if (!unit->live_warps && !unit->incomplete && unit->group->cuts != CUTS_FAILED && observer->on_finish)
        observer->on_finish(unit);
    if (unit->footprint.runs.count)
        keep_footprint(unit, &worker->arena);
    unit->next = worker->spare_units;
    worker->spare_units = unit;
}
