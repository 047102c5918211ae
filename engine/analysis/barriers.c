/* Barriers of every kind as releases and acquires. Threads that have exited count as having arrived. */

#include "engine/analysis/analysis.h"

static void complete_barrier(struct cluster_record *cluster, struct block_record *cta, const struct event *event)
{
    struct clock **clock = &cta->barriers[event->barrier.number];
    if (!event->barrier.state->expected)
        clock_join(&cluster->clocks, *clock, cta->departed);
    FOR_LANES (index, event->barrier.state->warps)
        order_adopt(&cluster->clocks, cta->warps[index].order, event->barrier.resumed[index], *clock);
    clock_drop(&cluster->clocks, *clock);
    *clock = NULL;
}

static void complete_cluster_barrier(struct cluster_record *cluster)
{
    clock_drop(&cluster->clocks, cluster->cluster_released);
    cluster->cluster_released = cluster->cluster_gathered;
    cluster->cluster_gathered = NULL;
    for (uint32_t rank = 0; cluster->cluster_released && rank < cluster->state->cluster_blocks; rank++)
        clock_join(&cluster->clocks, cluster->cluster_released, cluster->ctas[rank].departed);
}

static void arrive(struct warp_record *warp, const struct event *event, struct mbarrier_record *barrier)
{
    struct clocks *clocks = &warp->cluster->clocks;
    const struct memory_form *form = &event->step->insn->memory;
    bool after_copies = event->step->op == OP_MBAR_UPDATE && form->mbarrier.after_copies;
    if (after_copies && event->lanes && !barrier->gathered)
        barrier->gathered = clock_copy(clocks, NULL);
    FOR_LANES (lane, after_copies && clocks->first_extra > clocks->threads ? event->lanes : 0)
        clock_raise(clocks, barrier->gathered, clocks->threads + warp->order->first_thread + lane, warp->order->copies);
    /* An arrival that counts also tells the waiters that the thread has come this far. */
    if (!after_copies || !form->mbarrier.adds_pending)
        order_release(clocks, warp->order, event->lanes, &barrier->gathered);
    if (event->step->op == OP_TMEM_COMMIT)
        tensor_cores_commit(warp, event->lanes, barrier->gathered);
}

static void complete_phase(struct cluster_record *cluster, struct mbarrier_record *barrier)
{
    struct clocks *clocks = &cluster->clocks;
    if (!barrier->gathered)
        barrier->gathered = clock_copy(clocks, NULL);
    clock_raise(clocks, barrier->gathered, barrier->agent, barrier->object->completions + 1);
    clock_drop(clocks, barrier->released);
    barrier->released = clock_copy(clocks, barrier->gathered);
    for (uint32_t w = 0; barrier->waits && w < cluster->state->block_warps; w++)
        barrier->waits[w].stamp.time = 0;
}

/* A copy orders none of its thread's accesses, but it does show that the waits which that thread knew of are over. */
static void note_heralds(const struct warp_record *issuer, unsigned lane, struct stamp delivery)
{
    const uint32_t *known = issuer->order->clock[lane]->at;
    for (struct warp_record *warp = issuer->cta->warps; warp < issuer->cta->warps + issuer->cluster->state->block_warps;
         warp++)
        for (struct phase_wait **link = &warp->unheralded, *wait; (wait = *link);) {
            wait->is_listed = wait->stamp.time && warp != issuer && known[wait->stamp.thread] < wait->stamp.time;
            if (wait->is_listed) {
                link = &wait->next;
                continue;
            }
            wait->herald = delivery;
            *link = wait->next;
        }
}

static void note_wait(struct warp_record *warp, struct phase_wait *wait, struct stamp stamp)
{
    *wait = (struct phase_wait){stamp, .next = wait->is_listed ? wait->next : warp->unheralded,
                                .is_listed = wait->is_listed};
    warp->unheralded = wait->is_listed ? warp->unheralded : wait;
    wait->is_listed = true;
}

static void note_push(const struct warp_record *warp, struct mbarrier_record *barrier)
{
    if (!barrier->pushes)
        barrier->pushes = ARENA_NEW(warp->cluster->arena, struct stamp, warp->cluster->state->cluster_blocks);
    barrier->pushes[warp->cta->shared.rank] = barrier->last_delivery;
}

static void mbarrier_event(struct warp_record *warp, const struct event *event, struct mbarrier_record *barrier)
{
    struct cluster_record *cluster = warp->cluster;
    switch (event->kind) {
    case EVENT_MBARRIER_INIT:
        barrier->init = event_stamp(cluster, event);
        barrier->waits = NULL;
        break;
    case EVENT_MBARRIER_UPDATE:
        if (event->step->insn->memory.mbarrier.expects)
            barrier->last_promise = event_stamp(cluster, event);
        break;
    case EVENT_MBARRIER_ARRIVED:
        arrive(warp, event, barrier);
        break;
    case EVENT_MBARRIER_DELIVER:
        barrier->last_delivery = event_stamp(cluster, event);
        barrier->last_delivery.agent = (uint16_t)barrier->agent;
        barrier->last_delivery.time = barrier->object->completions + 1;
        note_heralds(warp, first_lane(event->lanes), barrier->last_delivery);
        if (event->step->op == OP_BULK_COPY && event->step->insn->memory.addresses[1].space == PTX_SHARED)
            note_push(warp, barrier);
        break;
    case EVENT_MBARRIER_COMPLETE:
        complete_phase(cluster, barrier);
        break;
    default:
        if (!barrier->waits)
            barrier->waits = ARENA_NEW(cluster->arena, struct phase_wait, cluster->state->block_warps);
        if (warp->cta == &cluster->ctas[barrier->object->rank])
            note_wait(warp, &barrier->waits[warp - warp->cta->warps], event_stamp(cluster, event));
        order_acquire(&cluster->clocks, warp->order, event->lanes, barrier->released);
    }
}

void barriers_event(struct cluster_record *cluster, const struct event *event)
{
    struct warp_record *warp = &cluster->warps[event->warp];
    switch (event->kind) {
    case EVENT_INSTRUCTION:
        order_release(&cluster->clocks, warp->order, event->lanes,
                      event->step->op == OP_CLUSTER_ARRIVE ? &cluster->cluster_gathered : &warp->cta->departed);
        break;
    case EVENT_WARP_SYNC:
        order_sync_lanes(&cluster->clocks, warp->order, event->lanes);
        break;
    case EVENT_BARRIER_ARRIVE:
        order_release(&cluster->clocks, warp->order, event->lanes, &warp->cta->barriers[event->barrier.number]);
        break;
    case EVENT_BARRIER_COMPLETE:
        complete_barrier(cluster, warp->cta, event);
        break;
    case EVENT_CLUSTER_COMPLETE:
        complete_cluster_barrier(cluster);
        break;
    case EVENT_CLUSTER_RESUME:
        order_acquire(&cluster->clocks, warp->order, event->lanes, cluster->cluster_released);
        break;
    default:
        if (event->kind >= EVENT_MBARRIER_INIT && event->kind <= EVENT_MBARRIER_WAITED &&
            event->kind != EVENT_MBARRIER_USE)
            mbarrier_event(warp, event, mbarrier_record(cluster, event->mbarrier.object));
    }
}

bool block_has_started(const struct block_record *cta, const struct warp_record *warp, unsigned lane)
{
    const uint32_t *known = warp->order->clock[lane]->at + cta->warps->index * WARP_LANES;
    for (uint32_t thread = 0; thread < warp->cluster->state->block_warps * WARP_LANES; thread++)
        if (known[thread])
            return true;
    return false;
}
