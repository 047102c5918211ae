/* A unit's records from its start to its end, and the way of each event to the analysis that needs it. */
#include "engine/analysis/trace.h"

static struct clock *start_clocks(struct unit_record *unit)
{
    const struct world *world = unit->world;
    const bool *uses = world->code->uses;
    if (!world_has_shared_memory(world) && !unit->program->coupled)
        return NULL;
    bool proxy = uses[OP_BULK_COPY] || uses[OP_TENSOR_COPY] || uses[OP_WGMMA] || uses[OP_ASYNC_STORE];
    unit->clocks = (struct clocks){.arena = unit->arena, .horizon_arena = unit->group->lasting};
    clocks_init(&unit->clocks, unit->warp_count * WARP_LANES, uses[OP_COPY],
                proxy || uses[OP_MBAR_INIT] ? unit->group->extra_agents * world->cluster_blocks : 0, proxy);
    return clock_copy(&unit->clocks, NULL);
}

static void start_space(struct unit_record *unit, struct address_space *space, uint32_t size_bytes)
{
    space->shadow = (struct shadow){.clocks = &unit->clocks,
                                    .arena = unit->arena,
                                    .on_conflict = trace_conflict,
                                    .context = space,
                                    .pedantic = !exempt(EXEMPT_UNFENCED_REUSE, !unit->group->pedantic),
                                    .with_data = unit->group->pass == PASS_TRACE_WITH_DATA,
                                    .contested = unit->group->contested};
    shadow_init(&space->shadow, size_bytes);
}

static void start_block(struct unit_record *unit, uint32_t rank, struct clock *start)
{
    const struct world *world = unit->world;
    struct block_record *cta = &unit->ctas[rank];
    cta->warps = &unit->warps[rank * world->block_warps];
    cta->shared = (struct address_space){unit, rank, {0}};
    if (start)
        start_space(unit, &cta->shared, world->shared_end);
    if (start && world->cluster_blocks > 1)
        cta->visits = ARENA_NEW(unit->arena, struct stamp, unit->clocks.threads);
    for (uint32_t w = 0; w < world->block_warps; w++) {
        struct warp_record *warp = &cta->warps[w];
        *warp = (struct warp_record){unit, cta, .index = rank * world->block_warps + w};
        if (start)
            order_start(warp->order = ARENA_NEW(unit->arena, struct warp_order, 1), warp->index * WARP_LANES, start);
    }
}

void *analysis_start(void *analysis, struct unit *running, uint64_t id, struct arena *arena)
{
    struct analysis *group = analysis;
    struct unit_record *unit = ARENA_NEW(arena, struct unit_record, 1);
    *unit = (struct unit_record){running, group, group->world, group->program, arena, id, .footprint.unit = id};
    unit->warp_count = unit->world->block_warps * unit->world->cluster_blocks;
    unit->ctas = ARENA_NEW(arena, struct block_record, unit->world->cluster_blocks);
    unit->warps = ARENA_NEW(arena, struct warp_record, unit->warp_count);
    if (group->pass != PASS_SCAN) {
        unit->suspicion = table_get(&group->suspicions, id);
        unit->trace = ARENA_NEW(arena, struct trace, 1);
        unit->trace->lists.arena = arena;
    }
    struct clock *start = start_clocks(unit);
    for (uint32_t rank = 0; rank < unit->world->cluster_blocks; rank++)
        start_block(unit, rank, start);
    clock_drop(&unit->clocks, start);
    return unit;
}

uint32_t analysis_new_agent(struct unit_record *unit)
{
    uint32_t agent = unit->warps->order ? clocks_new_agent(&unit->clocks) : 0;
    if (!agent && unit->warps->order) {
        unit_halt(unit->running, "a block has more mbarriers and bulk copiers than are followed");
        unit->group->needs_agents = true;
    }
    return agent;
}

static void keep_footprint(struct unit_record *unit, struct arena *arena)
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

static void end(struct unit_record *unit)
{
    if (unit->trace)
        trace_finish(unit);
    for (uint32_t rank = 0; rank < unit->world->cluster_blocks; rank++)
        unit->group->contests |= unit->ctas[rank].shared.shadow.is_incomplete;
    if (unit->footprint.runs.count)
        keep_footprint(unit, unit->group->lasting);
}

static void instruction(struct unit_record *unit, const struct event *event)
{
    struct warp_record *warp = &unit->warps[event->warp];
    enum op op = event->step->op;
    if (op == OP_EXIT || op == OP_RETURN)
        warp->exit_site = event->step->site;
    if (op == OP_FENCE)
        signal_fence(warp, event->lanes, event->step->insn->memory.scope);
    else if (op == OP_PROXY_FENCE && warp->order)
        order_proxy_fence(&unit->clocks, warp->order, event->lanes);
    else if ((op == OP_EXIT || op == OP_RETURN || op == OP_CLUSTER_ARRIVE) && warp->order)
        barriers_event(unit, event);
    else
        groups_event(unit, event);
}

void analysis_event(struct unit_record *unit, const struct event *event)
{
    switch (event->kind) {
    case EVENT_INSTRUCTION:
        instruction(unit, event);
        break;
    case EVENT_SHARED_ACCESS:
        accesses_note_shared(unit, event->memory.access);
        break;
    case EVENT_GLOBAL_ACCESS:
        accesses_note_global(unit, event->memory.access);
        break;
    case EVENT_FLAG_ACCESS:
        signal_flag(unit, event);
        break;
    case EVENT_BULK_STORE:
    case EVENT_WGMMA_STARTED:
        groups_event(unit, event);
        break;
    case EVENT_END:
        end(unit);
        break;
    default:
        if (event->kind == EVENT_MBARRIER_INIT && event->mbarrier.object->index == unit->mbarriers.count)
            *LIST_PUSH(unit->arena, unit->mbarriers) =
                (struct mbarrier_record){event->mbarrier.object, .agent = analysis_new_agent(unit)};
        if (unit->warps->order)
            barriers_event(unit, event);
    }
}
