/* A cluster's records from its start to its end, and the way of each event to the analysis that needs it. */
#include "engine/analysis/global/global.h"
#include "engine/analysis/taint_pass.h"
#include "engine/analysis/traffic/meter.h"

#include <string.h>

static struct clock *start_clocks(struct cluster_record *cluster)
{
    const struct launch_state *state = cluster->state;
    const bool *uses = state->code->uses;
    const bool surveys_part = cluster->group->survey && cluster->group->survey->part != WHOLE_KERNEL;
    if (!launch_has_shared_memory(state) && !cluster->program->coupled && !cluster->contest && !surveys_part)
        return NULL;
    bool proxy = uses[OP_BULK_COPY] || uses[OP_TENSOR_COPY] || uses[OP_WGMMA] || uses[OP_ASYNC_STORE] ||
                 uses[OP_TRY_CANCEL] || state->code->uses_tensor_memory;
    cluster->clocks = (struct clocks){.arena = cluster->arena, .horizon_arena = cluster->group->lasting};
    clocks_init(&cluster->clocks, cluster->warp_count * WARP_LANES, uses[OP_COPY],
                proxy || uses[OP_MBAR_INIT] ? cluster->group->extra_agents * state->cluster_blocks : surveys_part,
                proxy);
    cluster->grid_agent = surveys_part ? clocks_new_agent(&cluster->clocks) : 0;
    return clock_copy(&cluster->clocks, NULL);
}

static void start_space(struct cluster_record *cluster, struct address_space *space, uint32_t size_bytes)
{
    space->shadow = (struct shadow){.clocks = &cluster->clocks,
                                    .arena = cluster->arena,
                                    .on_conflict = taint_pass_conflict,
                                    .context = space,
                                    .checks_scopes = cluster->state->cluster_blocks > 1 &&
                                                     cluster->state->code->narrows_shared_scope,
                                    .pedantic = !exempt(EXEMPT_UNFENCED_REUSE, !cluster->group->pedantic),
                                    .with_data = cluster->group->pass == PASS_TAINT_WITH_DATA,
                                    .in_conflict = cluster->group->in_conflict};
    shadow_init(&space->shadow, size_bytes);
    const bool *groups = space->shadow.in_conflict, *first = memchr(groups, true, space->shadow.group_count);
    const bool *last = first ? memrchr(groups, true, space->shadow.group_count) : NULL;
    if (first)
        cluster_want_rows(cluster->running, (struct byte_span){(uint64_t)(first - groups) * GROUP_BYTES,
                                                               (uint64_t)(last + 1 - groups) * GROUP_BYTES});
}

static void start_block(struct cluster_record *cluster, uint32_t rank, struct clock *start)
{
    const struct launch_state *state = cluster->state;
    struct block_record *cta = &cluster->ctas[rank];
    cta->warps = &cluster->warps[rank * state->block_warps];
    cta->shared = (struct address_space){cluster, rank, {0}};
    if (start)
        start_space(cluster, &cta->shared, state->on_chip_end);
    if (start && state->cluster_blocks > 1)
        cta->visits = ARENA_NEW(cluster->arena, struct stamp, cluster->clocks.threads);
    for (uint32_t w = 0; w < state->block_warps; w++) {
        struct warp_record *warp = &cta->warps[w];
        *warp = (struct warp_record){cluster, cta, .index = rank * state->block_warps + w};
        if (start)
            order_start(warp->order = ARENA_NEW(cluster->arena, struct warp_order, 1), warp->index * WARP_LANES, start);
    }
}

void *analysis_start(void *analysis, struct cluster *running, uint64_t id, struct arena *arena)
{
    struct analysis *group = analysis;
    struct cluster_record *cluster = ARENA_NEW(arena, struct cluster_record, 1);
    *cluster =
        (struct cluster_record){running, group, group->state, group->program, arena, id, .footprint.cluster = id};
    cluster->warp_count = cluster->state->block_warps * cluster->state->cluster_blocks;
    cluster->ctas = ARENA_NEW(arena, struct block_record, cluster->state->cluster_blocks);
    cluster->warps = ARENA_NEW(arena, struct warp_record, cluster->warp_count);
    if (group->pass != PASS_DETECT) {
        cluster->suspicion = table_get(&group->suspicions, id);
        cluster->taint_pass = ARENA_NEW(arena, struct taint_pass, 1);
        cluster->taint_pass->lists.arena = arena;
    }
    cluster->contest =
        group->contests && group->contests->is_known ? table_get(&group->contests->by_cluster, id) : NULL;
    if (group->class && !group->class->is_dissolved)
        cluster->replay = replay_start(group->class, running, group->program, group->pass == PASS_TAINT_WITH_DATA,
                                       cluster->contest != NULL, arena);
    struct clock *start = start_clocks(cluster);
    for (uint32_t rank = 0; rank < cluster->state->cluster_blocks; rank++)
        start_block(cluster, rank, start);
    if (cluster->contest)
        contested_start(cluster);
    clock_drop(&cluster->clocks, start);
    return cluster;
}

uint32_t analysis_new_agent(struct cluster_record *cluster)
{
    uint32_t agent = cluster->warps->order ? clocks_new_agent(&cluster->clocks) : 0;
    if (!agent && cluster->warps->order) {
        cluster_halt(cluster->running, "a block has more mbarriers and bulk copiers than are followed");
        cluster->group->needs_agents = true;
    }
    return agent;
}

static void keep_footprint(struct cluster_record *cluster, struct arena *arena)
{
    struct footprint *footprint = &cluster->footprint;
    if (cluster->group->class)
        class_unite_drifts(cluster->group->class, footprint);
    footprint_close(footprint);
    if (cluster->replay && !cluster->taint_pass) {
        class_keep_aliasing(cluster->group->class, footprint);
        unwritten_keep_alike(cluster);
    }
    struct footprint *kept = arena_copy(arena, footprint, sizeof *footprint);
    kept->runs.at = arena_copy(arena, footprint->runs.at, footprint->runs.count * sizeof *footprint->runs.at);
    kept->segments.at =
        arena_copy(arena, footprint->segments.at, footprint->segments.count * sizeof *footprint->segments.at);
    kept->releases.at =
        arena_copy(arena, footprint->releases.at, footprint->releases.count * sizeof *footprint->releases.at);
    kept->next = cluster->group->footprints;
    cluster->group->footprints = kept;
    if (cluster->group->class)
        *LIST_PUSH(cluster->group->class->arena, cluster->group->class->footprints) = kept;
}

static void begin_epoch(struct cluster_record *cluster)
{
    struct footprint *footprint = &cluster->footprint;
    if (footprint->runs.count)
        keep_footprint(cluster, cluster->group->lasting);
    footprint->runs.count = footprint->compact_at = 0;
    footprint->epoch++;
    cluster->owners = NULL;
}

static void end(struct cluster_record *cluster)
{
    if (cluster->contest)
        contested_finish(cluster);
    cluster->group->found_conflict |= cluster->global.shadow.is_incomplete;
    cluster->group->saw_unordered_writes |= cluster->global.shadow.saw_unordered_writes;
    if (cluster->replay && cluster->global.shadow.saw_unordered_copies)
        replay_keep_sources_together(cluster->replay);
    if (cluster->group->contests && cluster->group->contests->overflowed)
        cluster_gap(cluster->running, NULL, "the threads of a block share more global memory than is followed");
    if (cluster->taint_pass) {
        taint_pass_finish(cluster);
        unwritten_finish(cluster);
    }
    if (cluster->program->has_epochs)
        epochs_finish(cluster);
    for (uint32_t rank = 0; rank < cluster->state->cluster_blocks; rank++) {
        const struct shadow *shadow = &cluster->ctas[rank].shared.shadow;
        cluster->group->found_conflict |= shadow->is_incomplete;
        cluster->group->saw_unordered_writes |= shadow->saw_unordered_writes;
        if (cluster->replay && shadow->saw_unordered_copies)
            replay_keep_sources_together(cluster->replay);
    }
    if (cluster->footprint.runs.count)
        keep_footprint(cluster, cluster->group->lasting);
}

static void proxy_fence(struct warp_record *warp, const struct event *event)
{
    const enum proxy covers = event->step->insn->variant;
    if (covers & PROXY_SHARED)
        order_proxy_fence(&warp->cluster->clocks, warp->order, event->lanes);
    if (!(covers & PROXY_GLOBAL))
        return;
    signal_proxy_fence(warp, event->lanes);
    /* Passes with and without a shadow must count time alike. */
    if (warp->cluster->contest)
        contested_proxy_fence(warp, event->lanes);
    else
        warp->order->now++;
}

static void instruction(struct cluster_record *cluster, const struct event *event)
{
    struct warp_record *warp = &cluster->warps[event->warp];
    enum op op = event->step->op;
    if (op == OP_EXIT || op == OP_RETURN)
        warp->exit_site = event->step->site;
    if (op == OP_FENCE)
        signal_fence(warp, event->lanes, &event->step->insn->memory);
    else if (op == OP_PROXY_FENCE && warp->order)
        proxy_fence(warp, event);
    else if (op_is_tcgen05(op))
        tensor_cores_event(cluster, event);
    else if (cluster->grid_agent &&
             op == (cluster->group->survey->part == BEFORE_GRID_WAIT ? OP_GRID_WAIT : OP_GRID_TRIGGER))
        order_learn(&cluster->clocks, warp->order, event->lanes, cluster->grid_agent, 1);
    else if ((op == OP_EXIT || op == OP_RETURN || op == OP_CLUSTER_ARRIVE) && warp->order)
        barriers_event(cluster, event);
    else
        groups_event(cluster, event);
}

static void use_in_flight(struct cluster_record *cluster, const struct event *event)
{
    const struct warp_record *warp = &cluster->warps[event->warp];
    const struct code *code = cluster->state->code;
    const bool is_over = event->flight <= (code->uses_tensor_memory ? warp->tmem_loads.finished : warp->wgmma_finished);
    if (event->step->may_not_run && !is_over && (code->uses_tensor_memory || !code->debug))
        cluster_want_uses(cluster->running);
    else if (code->uses_tensor_memory)
        tensor_cores_event(cluster, event);
}

void analysis_event(struct cluster_record *cluster, const struct event *event)
{
    if (cluster->group->meter)
        meter_event(cluster, event);
    if (cluster->warps[event->warp].head_starts.count)
        accesses_catch_up(cluster, event);
    switch (event->kind) {
    case EVENT_INSTRUCTION:
        instruction(cluster, event);
        break;
    case EVENT_SHARED_ACCESS:
        accesses_note_shared(cluster, event->memory.access);
        break;
    case EVENT_GLOBAL_ACCESS:
        if (cluster->replay && event->memory.access->region != cluster->state->workspace)
            replay_event(cluster->replay, event);
        if (cluster->program->has_epochs)
            epochs_note_access(cluster, event);
        accesses_note_global(cluster, event);

        break;
    case EVENT_UNDEFINED_RESULT:
        taint_pass_undefined(cluster, event);
        break;
    case EVENT_EXCHANGE:
        break;
    case EVENT_BAD_ADDRESS:
    case EVENT_TENSOR_COPY:
        cluster->write_serial += event->kind == EVENT_TENSOR_COPY;
        if (cluster->replay)
            replay_event(cluster->replay, event);
        break;
    case EVENT_FLAG_ACCESS:
        signal_flag(cluster, event);
        if (event->memory.access->space == PTX_GLOBAL && event->memory.access->region->allocation.written)
            unwritten_note(cluster, event);
        break;
    case EVENT_BULK_STORE:
    case EVENT_WGMMA_STARTED:
        groups_event(cluster, event);
        break;
    case EVENT_COLUMNS:
        tensor_cores_event(cluster, event);
        break;
    case EVENT_ACCUMULATOR_READ:
        use_in_flight(cluster, event);
        break;
    case EVENT_END:
        end(cluster);
        break;
    default:
        if (event->kind == EVENT_MBARRIER_INIT && event->mbarrier.object->index == cluster->mbarriers.count)
            *LIST_PUSH(cluster->arena, cluster->mbarriers) =
                (struct mbarrier_record){event->mbarrier.object, .agent = analysis_new_agent(cluster)};
        if (cluster->warps->order)
            barriers_event(cluster, event);
        if (event->kind == EVENT_BARRIER_COMPLETE && cluster->program->has_epochs &&
            epochs_note_barrier(cluster, event))
            begin_epoch(cluster);
    }
}

void analysis_guard(void *cluster, uint32_t warp, uint32_t slot, uint32_t lanes)
{
    replay_guard(((struct cluster_record *)cluster)->replay, warp, slot, lanes);
}

void analysis_run(void *cluster, uint32_t warp, const struct step *step, uint32_t lanes)
{
    replay_step(((struct cluster_record *)cluster)->replay, warp, step, lanes);
}

uint64_t analysis_digest(void *cluster, uint32_t warp, const uint32_t *slots, size_t count)
{
    return replay_digest(((struct cluster_record *)cluster)->replay, warp, slots, count);
}
