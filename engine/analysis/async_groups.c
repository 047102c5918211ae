/* cp.async, bulk stores and wgmma are committed in groups, and are over once a wait leaves only newer ones in flight.
 */
#include "engine/analysis/analysis.h"

static void commit(struct warp_record *warp, struct commit_ring **ring, unsigned lane, uint32_t issued)
{
    if (!*ring)
        *ring = ARENA_NEW(warp->cluster->arena, struct commit_ring, 1);
    (*ring)->marks[(*ring)->count[lane]++ % MAX_GROUP_DEPTH][lane] = issued;
}

uint32_t ring_finished(const struct commit_ring *ring, unsigned lane, uint32_t left)
{
    if (!ring || ring->count[lane] <= left)
        return 0;
    left = left < MAX_GROUP_DEPTH ? left : MAX_GROUP_DEPTH - 1;
    return ring->marks[(ring->count[lane] - 1 - left) % MAX_GROUP_DEPTH][lane];
}

static uint32_t wait(struct warp_record *warp, const struct step *step, const struct commit_ring *ring, unsigned lane)
{
    uint32_t left = step->insn->number;
    if (ring && left >= MAX_GROUP_DEPTH && ring->count[lane] > left)
        cluster_gap(warp->cluster->running, step, "a wait leaves more than 63 groups in flight");
    return ring_finished(ring, lane, left);
}

static void wait_for_copies(struct warp_record *warp, const struct event *event)
{
    FOR_LANES (lane, event->lanes) {
        uint32_t finished = wait(warp, event->step, warp->copy_groups, lane);
        warp->order->landed[lane] = finished > warp->order->landed[lane] ? finished : warp->order->landed[lane];
    }
    accesses_note_copy_wait(warp);
}

static void issue_bulk_store(struct warp_record *warp, const struct event *event)
{
    if (!warp->bulk)
        warp->bulk = ARENA_NEW(warp->cluster->arena, struct bulk_queue, WARP_LANES);
    struct bulk_queue *queue = &warp->bulk[first_lane(event->lanes)];
    queue->agent = queue->agent ? queue->agent : analysis_new_agent(warp->cluster);
    queue->writing_agent = queue->writing_agent ? queue->writing_agent : analysis_new_agent(warp->cluster);
    queue->newest = event_stamp(warp->cluster, event);
    queue->newest.agent = (uint16_t)queue->agent;
    queue->newest.time = ++queue->issued;
}

static void complete_writes(struct warp_record *warp, unsigned lane, uint32_t finished)
{
    struct bulk_queue *queue = &warp->bulk[lane];
    if (finished > queue->written)
        order_learn(&warp->cluster->clocks, warp->order, 1U << lane, queue->writing_agent, finished);
    for (; queue->written < finished; queue->written++)
        if (queue->written < queue->segments.count && queue->segments.at[queue->written])
            warp->cluster->footprint.segments.at[queue->segments.at[queue->written] - 1].done_time = warp->order->now;
}

static void wait_for_bulk_stores(struct warp_record *warp, const struct event *event)
{
    FOR_LANES (lane, warp->bulk ? event->lanes : 0) {
        struct bulk_queue *queue = &warp->bulk[lane];
        uint32_t finished = wait(warp, event->step, warp->bulk_groups, lane);
        if (!event->step->insn->memory.copy.awaits_only_reads)
            complete_writes(warp, lane, finished);
        if (finished <= queue->finished)
            continue;
        queue->finished = finished;
        order_learn(&warp->cluster->clocks, warp->order, 1U << lane, queue->agent, finished);
    }
}

struct warpgroup *warpgroup_of(struct warp_record *warp)
{
    struct block_record *cta = warp->cta;
    if (!cta->warpgroups)
        cta->warpgroups =
            ARENA_NEW(warp->cluster->arena, struct warpgroup, warp->cluster->state->block_warps / WARPGROUP_WARPS + 1);
    struct warpgroup *group = &cta->warpgroups[(warp - cta->warps) / WARPGROUP_WARPS];
    group->agent = group->agent ? group->agent : analysis_new_agent(warp->cluster);
    group->rows_agent = group->rows_agent ? group->rows_agent : analysis_new_agent(warp->cluster);
    return group;
}

static void wait_for_wgmma(struct warp_record *warp, const struct event *event)
{
    struct clocks *clocks = &warp->cluster->clocks;
    uint32_t finished = wait(warp, event->step, warp->wgmma_groups, 0);
    if (finished <= warp->wgmma_finished)
        return;
    warp->wgmma_finished = finished;
    if (!exempt(EXEMPT_ONE_FOR_MANY, warp->order))
        return;
    order_acquire(clocks, warp->order, event->lanes, warpgroup_of(warp)->clock);
    order_learn(clocks, warp->order, event->lanes, warpgroup_of(warp)->agent, finished);
    order_learn(clocks, warp->order, event->lanes, warpgroup_of(warp)->rows_agent, finished);
    *LIST_PUSH(warp->cluster->arena, warp->wgmma_waits) = (struct wgmma_wait){warp->order->now, finished};
    /* The wait is warp-wide, and the loads that fed the product are over. */
    order_sync_lanes(clocks, warp->order, event->lanes);
}

void groups_event(struct cluster_record *cluster, const struct event *event)
{
    struct warp_record *warp = &cluster->warps[event->warp];
    enum op op = event->step->op;
    if (op == OP_WGMMA && event->kind == EVENT_INSTRUCTION)
        warp->wgmma_issued++;
    else if (op == OP_WGMMA_COMMIT)
        commit(warp, &warp->wgmma_groups, 0, warp->wgmma_issued);
    else if (op == OP_WGMMA_WAIT)
        wait_for_wgmma(warp, event);
    if (!warp->order)
        return;

    if (event->kind == EVENT_BULK_STORE)
        issue_bulk_store(warp, event);
    /* Its operands in registers have been read by then, which lets one thread free a stage for all. */
    else if (event->kind == EVENT_WGMMA_STARTED &&
             (event->step->insn->wgmma.a_register_count || event->step->insn->wgmma.metadata_operand))
        order_release(&cluster->clocks, warp->order, event->lanes, &warpgroup_of(warp)->clock);
    else if (op == OP_COPY)
        warp->order->copies++;
    else if (op == OP_COPY_WAIT)
        wait_for_copies(warp, event);
    else if (op == OP_BULK_WAIT)
        wait_for_bulk_stores(warp, event);
    FOR_LANES (lane, op == OP_COPY_COMMIT ? event->lanes : 0)
        commit(warp, &warp->copy_groups, lane, warp->order->copies);
    FOR_LANES (lane, op == OP_BULK_COMMIT && warp->bulk ? event->lanes : 0)
        commit(warp, &warp->bulk_groups, lane, warp->bulk[lane].issued);
}
