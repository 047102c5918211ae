/* Adds each global access to its cluster's footprint. */
#include "engine/analysis/global/global.h"

/* Of one warp. Past these, its accesses count as made by the whole warp. */
enum { MOST_HEAD_STARTS = 64 };

static enum path path_of(const struct access *access)
{
    const struct memory_form *form = &access->step->insn->memory;
    return access->performer == BY_BULK_COPY                ? PATH_ASYNC
           : form->noncoherent                              ? PATH_NONCOHERENT
           : form->uncached || access->performer == BY_COPY ? PATH_UNCACHED
                                                            : PATH_CACHED;
}

uint32_t accesses_drift(const struct cluster_record *cluster, const struct access *access, unsigned lane)
{
    return cluster->replay ? replay_address(cluster->replay, access, lane) : 0;
}

/* Each bulk store has a segment of its own, which is over once it has been waited for. */
static uint32_t *segment_slot(struct warp_record *warp, const struct access *access, unsigned lane)
{
    if (path_of(access) != PATH_ASYNC || access->role < ROLE_ATOMIC || !warp->bulk)
        return &warp->segments[path_of(access)];
    /* A linear copy joins its group only after its bytes have been announced. */
    struct bulk_queue *queue = &warp->bulk[lane];
    const uint32_t number = queue->issued + (access->step->op == OP_BULK_COPY);
    while (queue->segments.count < number)
        (void)LIST_PUSH(warp->cluster->arena, queue->segments);
    return &queue->segments.at[number - 1];
}

/*
 * One lane's release covers what its warp has done before, but not what other lanes did further on while it waited.
 * Their segment is over only once they synchronise themselves, or the others have come as far.
 */
static bool is_head_start(const struct cluster_record *cluster, const struct access *access)
{
    return cluster->warps[access->warp_index].head_starts.count < MOST_HEAD_STARTS && path_of(access) != PATH_ASYNC &&
           cluster_parked_lanes(cluster->running, access->warp_index);
}

void accesses_catch_up(struct cluster_record *cluster, const struct event *event)
{
    struct warp_record *warp = &cluster->warps[event->warp];
    if (!event->step || event->kind == EVENT_GLOBAL_ACCESS || event->kind == EVENT_SHARED_ACCESS)
        return;
    const bool exits = event->step->op == OP_EXIT || event->step->op == OP_RETURN;
    const struct memory_form *form = &event->step->insn->memory;
    const bool gives_nothing =
        event->step->op == OP_POLL || (event->step->op == OP_FENCE && !(form->releases && form->scope >= SCOPE_DEVICE));
    size_t kept = 0;
    if (gives_nothing)
        return;
    for (size_t i = 0; i < warp->head_starts.count; i++) {
        const struct head_start start = warp->head_starts.at[i];
        if (exits ? !cluster_parked_lanes(cluster->running, warp->index)
                  : event->lanes & start.lanes || event->step > start.step)
            cluster->footprint.segments.at[start.segment - 1].done_time = warp->order->now;
        else
            warp->head_starts.at[kept++] = start;
    }
    warp->head_starts.count = kept;
}

/* Returns its number, from 1. */
static uint32_t add_segment(struct cluster_record *cluster, const struct event *event, unsigned lane,
                            uint32_t done_time)
{
    const struct warp_record *warp = &cluster->warps[event->warp];
    struct footprint *footprint = &cluster->footprint;
    *LIST_PUSH(cluster->arena, footprint->segments) = (struct segment){warp->order->clock[lane]->horizon,
                                                                       warp->index,
                                                                       warp->order->now,
                                                                       event->memory.grid_syncs,
                                                                       (uint32_t)footprint->releases.count,
                                                                       cluster->group->releases,
                                                                       done_time,
                                                                       path_of(event->memory.access),
                                                                       .proxied = warp->cta->proxied};
    return (uint32_t)footprint->segments.count;
}

/* A multicast reads its source once, so the barrier of its own block speaks for all. */
static bool outlasts_its_issue(const struct cluster_record *cluster, const struct access *access)
{
    return access->role < ROLE_ATOMIC &&
           (access->performer == BY_COPY ||
            (access->barrier && &cluster->ctas[access->barrier->rank] == cluster->warps[access->warp_index].cta));
}

static uint32_t open_read_segment(struct cluster_record *cluster, const struct event *event, unsigned lane)
{
    const struct access *access = event->memory.access;
    struct warp_record *warp = &cluster->warps[event->warp];
    struct open_read read = {0, cluster->clocks.threads + warp->order->first_thread, access->mask, warp->order->copies};
    if (access->barrier)
        read = (struct open_read){0, mbarrier_record(cluster, access->barrier)->agent, 1,
                                  access->barrier->completions + 1};
    const struct open_read *newest = warp->open_reads.count ? &warp->open_reads.at[warp->open_reads.count - 1] : NULL;
    const struct segment *last = newest ? &cluster->footprint.segments.at[newest->segment - 1] : NULL;
    if (newest && newest->agent == read.agent && newest->lanes == read.lanes && newest->time == read.time &&
        last->time == warp->order->now && last->horizon == warp->order->clock[lane]->horizon &&
        last->proxied == warp->cta->proxied)
        return newest->segment - 1;
    read.segment = add_segment(cluster, event, lane, UINT32_MAX);
    *LIST_PUSH(cluster->arena, warp->open_reads) = read;
    return read.segment - 1;
}

void accesses_note_copy_wait(struct warp_record *warp)
{
    const uint32_t own_agent = warp->cluster->clocks.threads + warp->order->first_thread;
    size_t kept = 0;
    for (size_t i = 0; i < warp->open_reads.count; i++) {
        const struct open_read read = warp->open_reads.at[i];
        bool has_landed = false;
        FOR_LANES (lane, read.agent == own_agent ? read.lanes : 0)
            has_landed |= warp->order->landed[lane] >= read.time;
        if (has_landed)
            warp->cluster->footprint.segments.at[read.segment - 1].done_time = warp->order->now;
        else
            warp->open_reads.at[kept++] = read;
    }
    warp->open_reads.count = kept;
}

static bool knows_end(const struct warp_order *order, struct open_read read)
{
    for (unsigned own = 0; own < WARP_LANES; own++)
        FOR_LANES (lane, own && order->clock[own] == order->clock[own - 1] ? 0 : read.lanes)
            if (order->clock[own]->at[read.agent + lane] >= read.time)
                return true;
    return false;
}

void accesses_note_release(const struct warp_record *releaser)
{
    struct cluster_record *cluster = releaser->cluster;
    for (struct warp_record *warp = cluster->warps; warp < cluster->warps + cluster->warp_count; warp++) {
        size_t kept = 0;
        for (size_t i = 0; i < warp->open_reads.count; i++) {
            const struct open_read read = warp->open_reads.at[i];
            struct segment *segment = &cluster->footprint.segments.at[read.segment - 1];
            if (knows_end(releaser->order, read)) {
                segment->own_releases = (uint32_t)cluster->footprint.releases.count;
                segment->done_time = 0;
            } else {
                warp->open_reads.at[kept++] = read;
            }
        }
        warp->open_reads.count = kept;
    }
}

static uint32_t current_segment(struct cluster_record *cluster, const struct event *event, unsigned lane)
{
    const struct access *access = event->memory.access;
    struct warp_record *warp = &cluster->warps[event->warp];
    struct footprint *footprint = &cluster->footprint;
    if (!cluster->program->coupled)
        return accesses_drift(cluster, access, lane);
    if (outlasts_its_issue(cluster, access))
        return open_read_segment(cluster, event, lane);
    const bool is_bulk_store = path_of(access) == PATH_ASYNC && access->role >= ROLE_ATOMIC;
    if (is_bulk_store && !warp->bulk)
        warp->bulk = ARENA_NEW(cluster->arena, struct bulk_queue, WARP_LANES);
    uint32_t *slot = segment_slot(warp, access, lane);
    const struct horizon *horizon = warp->order->clock[lane]->horizon;
    const struct segment *last = *slot ? &footprint->segments.at[*slot - 1] : NULL;
    const struct head_start *newest =
        warp->head_starts.count ? &warp->head_starts.at[warp->head_starts.count - 1] : NULL;
    const bool goes_on =
        newest && newest->segment == *slot && newest->step == access->step && newest->lanes == access->mask;
    const bool is_ahead = goes_on || is_head_start(cluster, access);
    if (!last || (!goes_on && (is_ahead || (!is_bulk_store && last->done_time != last->time))) ||
        last->horizon != horizon || last->time != warp->order->now || last->epoch != event->memory.grid_syncs ||
        last->proxied != warp->cta->proxied) {
        *slot = add_segment(cluster, event, lane, is_bulk_store || is_ahead ? UINT32_MAX : warp->order->now);
        if (is_ahead)

            *LIST_PUSH(cluster->arena, warp->head_starts) = (struct head_start){access->step, access->mask, *slot};
    }
    return *slot - 1;
}

/* A volatile read that steers nothing is an ordinary one: `volatile` makes no update atomic. */
bool access_is_strong(const struct access *access)
{
    const struct memory_form *form = &access->step->insn->memory;
    return access->role == ROLE_ATOMIC || (access->role != ROLE_READ && form->strength != WEAK);
}

enum touch access_touch_kind(const struct access *access)
{
    const struct memory_form *form = &access->step->insn->memory;
    /* An atomic of block scope is not atomic for other blocks. */
    const bool is_strong = access_is_strong(access) && (form->strength != STRONG || form->scope >= SCOPE_DEVICE);
    return (access->role >= ROLE_ATOMIC ? TOUCH_WRITE : TOUCH_READ) + (is_strong ? TOUCH_STRONG_READ : 0);
}

uint32_t accesses_surveyed(const struct cluster_record *cluster, const struct access *access)
{
    uint32_t after = 0;
    if (!cluster->grid_agent)
        return access->mask;
    FOR_LANES (lane, access->mask)
        after |= (uint32_t)(cluster->warps[access->warp_index].order->clock[lane]->at[cluster->grid_agent] != 0)
                 << lane;
    return cluster->group->survey->part == AFTER_GRID_TRIGGER ? after : access->mask & ~after;
}

/* Those of the lanes that share the first one's segment. */
static uint32_t in_one_segment(const struct cluster_record *cluster, const struct access *access, uint32_t lanes)
{
    if (!cluster->program->coupled)
        return cluster->replay ? replay_alike(cluster->replay, access, lanes) : lanes;
    struct clock *const *clocks = cluster->warps[access->warp_index].order->clock;
    FOR_LANES (lane, lanes)
        if (clocks[lane]->horizon != clocks[first_lane(lanes)]->horizon)
            return lanes & ((1U << lane) - 1);
    return lanes;
}

static void add_runs(struct cluster_record *cluster, const struct event *event, uint32_t lanes)
{
    const struct access *access = event->memory.access;
    struct run run = {access->address.at[first_lane(lanes)],
                      .segment = current_segment(cluster, event, first_lane(lanes)),
                      .touch = access_touch_kind(access)};
    if (run.touch == TOUCH_STRONG_WRITE && cluster->program->coupled)
        cluster->footprint.segments.at[run.segment].has_posted |= access->role == ROLE_WRITE || !access->step->in_slice;
    FOR_LANES (lane, lanes) {
        const uint64_t address = access->address.at[lane];
        if (address - run.address > run.size_bytes) {
            footprint_add(&cluster->footprint, cluster->arena, run);
            run.address = address;
            run.size_bytes = 0;
        }
        const uint32_t size_bytes = (uint32_t)(address - run.address) + access->size_bytes;
        run.size_bytes = size_bytes > run.size_bytes ? size_bytes : run.size_bytes;
    }
    if (run.size_bytes)
        footprint_add(&cluster->footprint, cluster->arena, run);
}

static void note_written_value(const struct access *access)
{
    struct region *region = access->region;
    const uint64_t constant = access->step->op == OP_STORE ? access->source : 0;
    if (region->has_other_writes)
        return;
    if (constant && !region->constant)
        atomic_compare_exchange_strong(&region->constant, &(uint64_t){0}, constant);
    if (!constant || region->constant != constant)
        region->has_other_writes = true;
}

void accesses_note_global(struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    const struct analysis *group = cluster->group;
    const bool writes = access->role >= ROLE_ATOMIC, may_race = writes || access->region->tracked;
    if (access->region == cluster->state->workspace)
        return;
    if (writes)
        note_written_value(access);
    if (writes && access->step->may_not_run)
        accesses_note_uncertain(cluster, access);
    /* A tensor copy comes in other pieces when its data is followed. */
    cluster->write_serial += writes && access->step->op != OP_TENSOR_COPY;
    if (access->region->allocation.written && !group->watched)
        unwritten_note(cluster, event);
    if (cluster->taint_pass && access->role == ROLE_WRITE)
        unwritten_replace(cluster, access);
    if (group->pass != PASS_DETECT)
        return;
    /* Its twin has claimed the bytes, and any other access to them contests that claim. */
    if (may_race && group->contests && !group->contests->is_known && !access->repeats_store)
        owners_note(cluster, access);
    for (uint32_t left = may_race || group->survey ? accesses_surveyed(cluster, access) : 0, lanes; left;
         left &= ~lanes)
        for (uint32_t rest = lanes = in_one_segment(cluster, access, left); rest;)
            add_runs(cluster, event, access_take_neighbours(access, &rest));
}
