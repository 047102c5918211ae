/*
 * The agents of tcgen05. A warp's loads are one, and its stores another: each is over at the next wait for them. A
 * thread's mma, cp and shift are a *pipeline*, whose time moves on at each commit.
 */
#include "engine/analysis/analysis.h"

static struct tmem_queue *queue_of(struct warp_record *warp, enum op op)
{
    struct tmem_queue *queue = op == OP_TMEM_LOAD ? &warp->tmem_loads : &warp->tmem_stores;
    queue->agent = queue->agent ? queue->agent : analysis_new_agent(warp->cluster);
    return queue;
}

static struct pipeline *pipeline_of(const struct cluster_record *cluster, uint32_t thread)
{
    for (size_t i = 0; i < cluster->pipelines.count; i++)
        if (cluster->pipelines.at[i].thread == thread)
            return &cluster->pipelines.at[i];
    return NULL;
}

/* The time of the latest of a pipeline's operations that a clock knows to have been issued. */
static uint32_t known_issued(const struct pipeline *pipeline, const struct clock *clock)
{
    size_t time = pipeline->issues.count;
    while (time && pipeline->issues.at[time - 1] > clock->at[pipeline->thread])
        time--;
    return (uint32_t)time;
}

static void issue(struct warp_record *warp, unsigned lane)
{
    struct cluster_record *cluster = warp->cluster;
    const uint32_t thread = warp->index * WARP_LANES + lane;
    struct pipeline *pipeline = pipeline_of(cluster, thread);
    if (!pipeline)
        *(pipeline = LIST_PUSH(cluster->arena, cluster->pipelines)) =
            (struct pipeline){thread, .agent = analysis_new_agent(cluster)};
    if (!pipeline->is_open)
        (void)LIST_PUSH(cluster->arena, pipeline->issues);
    pipeline->is_open = true;
    pipeline->issues.at[pipeline->issues.count - 1] = warp->order->now;
    clock_drop(&cluster->clocks, pipeline->known);
    pipeline->known = clock_copy(&cluster->clocks, warp->order->clock[lane]);
    for (const struct pipeline *other = cluster->pipelines.at; other < cluster->pipelines.at + cluster->pipelines.count;
         other++)
        if (exempt(EXEMPT_ONE_TENSOR_PIPE, other->agent))
            clock_raise(&cluster->clocks, pipeline->known, other->agent,
                        other == pipeline ? (uint32_t)pipeline->issues.count
                                          : known_issued(other, warp->order->clock[lane]));
}

/* An instruction of the whole warp knows what any of its lanes does. */
static void gather(struct warp_record *warp, uint32_t lanes)
{
    FOR_LANES (lane, lanes)
        if (warp->order->clock[lane] != warp->order->clock[first_lane(lanes)]) {
            order_sync_lanes(&warp->cluster->clocks, warp->order, lanes);
            return;
        }
}

static void finish(struct warp_record *warp, struct tmem_queue *queue, uint32_t count)
{
    if (count <= queue->finished)
        return;
    queue->finished = count;
    order_learn(&warp->cluster->clocks, warp->order, ALL_LANES, queue->agent, count);
}

static void note_columns(struct cluster_record *cluster, const struct event *event)
{
    const struct tmem_tile *tile = event->columns.tile;
    cluster->write_serial += event->columns.use != COLUMNS_READ;
    for (unsigned lane = 0; event->columns.use == COLUMNS_ALLOCATED && lane < TMEM_LANES; lane++)
        shadow_forget(&cluster->ctas[event->columns.rank].shared.shadow,
                      cluster->state->tensor_start + tmem_offset(lane, tile->column), tile->columns * TMEM_WORD_BYTES);
}

void tensor_cores_event(struct cluster_record *cluster, const struct event *event)
{
    struct warp_record *warp = &cluster->warps[event->warp];
    const enum op op = event->step->op;
    if (event->kind == EVENT_COLUMNS) {
        note_columns(cluster, event);
    } else if (event->kind == EVENT_ACCUMULATOR_READ) {
        if (exempt(EXEMPT_REGISTER_DEPENDENCY, warp->tmem_loads.agent))
            finish(warp, &warp->tmem_loads, event->flight);
    } else if (op == OP_TMEM_MMA || op == OP_TMEM_COPY || op == OP_TMEM_SHIFT) {
        issue(warp, first_lane(event->lanes));
    } else if (op == OP_TMEM_WAIT_LOADS || op == OP_TMEM_WAIT_STORES) {
        struct tmem_queue *queue = op == OP_TMEM_WAIT_LOADS ? &warp->tmem_loads : &warp->tmem_stores;
        queue->awaited = queue->issued;
        finish(warp, queue, queue->issued);
    } else if (op == OP_TMEM_LOAD || op == OP_TMEM_STORE) {
        gather(warp, event->lanes);
        queue_of(warp, op)->issued++;
    } else if (op == OP_TMEM_FREE) {
        gather(warp, event->lanes);
    }
}

void tensor_cores_commit(struct warp_record *warp, uint32_t lanes, struct clock *into)
{
    FOR_LANES (lane, lanes) {
        struct pipeline *pipeline = pipeline_of(warp->cluster, warp->index * WARP_LANES + lane);
        if (!pipeline)
            continue;
        pipeline->is_open = false;
        clock_join(&warp->cluster->clocks, into, pipeline->known);
    }
}

struct actor tensor_cores_actor(const struct warp_record *warp, const struct step *step, unsigned lane)
{
    struct actor actor = lane_actor(warp, step->site, lane);
    actor.async_proxy = true;
    if (step->op == OP_TMEM_LOAD || step->op == OP_TMEM_STORE) {
        const struct tmem_queue *queue = step->op == OP_TMEM_LOAD ? &warp->tmem_loads : &warp->tmem_stores;
        actor.stamp.agent = (uint16_t)queue->agent;
        actor.stamp.time = queue->issued;
    } else if (step->op != OP_TMEM_ALLOCATE && step->op != OP_TMEM_FREE) {
        const struct pipeline *pipeline = pipeline_of(warp->cluster, actor.stamp.thread);
        actor.stamp.agent = (uint16_t)pipeline->agent;
        actor.stamp.time = (uint32_t)pipeline->issues.count;
        actor.known = pipeline->known->at;
    }
    return actor;
}
