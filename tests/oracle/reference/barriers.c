/* Instructions at which threads wait for each other: block barriers, and a warp's barriers, shuffles and votes. */
#include <string.h>

#include "tests/oracle/reference/state.h"

static struct thread *lanes_of(const struct block *block, uint32_t warp)
{
    return &block->threads[warp * WARP_LANES];
}

static void move_on(struct thread *t)
{
    t->state = THREAD_RUNNING;
    t->next++;
}

/*
 * PTX wants all threads of a block at one aligned instruction. docs/rules.md asks that of a warp's lanes, and of warps
 * only that they use one barrier.
 */
static void require_same(struct machine *m, const struct statement *one, const struct statement *other,
                         enum demand demand)
{
    if (one != other)
        fault_add(m, (struct fault){BREACH_DIVERGENCE, 0, line_of(m, one), line_of(m, other), demand});
}

static bool is_complete(const struct block *block, const struct barrier *barrier)
{
    if (barrier->first->in[1].kind)
        return (uint32_t)__builtin_popcount(barrier->warps_arrived) * WARP_LANES >= barrier->first->in[1].number;
    for (uint32_t warp = 0; warp < MAX_WARPS; warp++)
        if (block->warps[warp].live && !(barrier->warps_arrived >> warp & 1))
            return false;
    return true;
}

static void complete_if_due(struct machine *m, struct block *block, struct barrier *barrier)
{
    if (!barrier->first || !is_complete(block, barrier))
        return;
    for (uint32_t warp = 0; warp < MAX_WARPS; warp++)
        FOR_LANES (lane, barrier->warps_waiting >> warp & 1 ? block->warps[warp].live : 0) {
            struct thread *t = &lanes_of(block, warp)[lane];
            ticks_join(m, t->clock, barrier->clock);
            assign(t, current(m, t)->out[0], barrier->count);
            move_on(t);
        }
    *barrier = (struct barrier){0};
}

/* A barrier counts warps: one arrives when all its live lanes have come. */
static void arrive_if_gathered(struct machine *m, struct block *block, uint32_t index)
{
    struct warp *warp = &block->warps[index];
    if (!warp->live || warp->at_barrier != warp->live)
        return;
    struct thread *lanes = lanes_of(block, index);
    const struct statement *s = current(m, &lanes[__builtin_ctz(warp->live)]);
    struct barrier *barrier = &block->barriers[s->in[0].number];
    if (!barrier->first)
        *barrier = (struct barrier){.first = s, .clock = ARENA_NEW(m->arena, tick, m->thread_count)};
    if (!s->in[1].kind)
        require_same(m, s, barrier->first, DEMAND_NOTHING);
    FOR_LANES (lane, warp->live) {
        struct thread *t = &lanes[lane];
        const struct value vote = value_of(t, s->in[2]);
        require_same(m, current(m, t), s, DEMAND_ERROR);
        barrier->count.bits += vote.bits;
        barrier->count.taint = taint_computed(m, barrier->count.taint, vote.taint);
        ticks_join(m, barrier->clock, t->clock);
        t->clock[t->id]++;
        if (s->op == OP_BAR_ARRIVE)
            move_on(t);
    }
    warp->at_barrier = 0;
    barrier->warps_arrived |= 1u << index;
    barrier->warps_waiting |= (unsigned)(s->op != OP_BAR_ARRIVE) << index;
    complete_if_due(m, block, barrier);
}

void step_barrier(struct machine *m, struct thread *t)
{
    struct block *block = &m->blocks[t->block];
    t->state = THREAD_WAITING;
    block->warps[t->index / WARP_LANES].at_barrier |= 1u << t->index % WARP_LANES;
    arrive_if_gathered(m, block, t->index / WARP_LANES);
}

static void synchronize_lanes(struct machine *m, struct thread *lanes, uint32_t mask)
{
    tick *all = ARENA_NEW(m->arena, tick, m->thread_count);
    FOR_LANES (lane, mask)
        ticks_join(m, all, lanes[lane].clock);
    FOR_LANES (lane, mask) {
        memcpy(lanes[lane].clock, all, m->thread_count * sizeof(tick));
        lanes[lane].clock[lanes[lane].id]++;
    }
}

/* Shuffles and votes order no memory. */
static void exchange(struct machine *m, const struct statement *s, struct thread *lanes, uint32_t mask)
{
    struct value given[WARP_LANES] = {0}, ballot = {0};
    FOR_LANES (lane, mask) {
        given[lane] = value_of(&lanes[lane], s->in[1]);
        if (s->op == OP_BALLOT)
            ballot = (struct value){ballot.bits | given[lane].bits << lane,
                                    taint_computed(m, ballot.taint, given[lane].taint)};
    }
    FOR_LANES (lane, mask) {
        const struct value source = value_of(&lanes[lane], s->in[2]);
        struct value got = s->op == OP_BALLOT ? ballot : given[source.bits % WARP_LANES];
        got.taint = taint_gathered(m, got.taint, taint_computed(m, source.taint, 0));
        assign(&lanes[lane], s->out[0], got);
    }
}

void step_warp_op(struct machine *m, struct thread *t)
{
    const struct statement *s = current(m, t);
    struct block *block = &m->blocks[t->block];
    struct warp *warp = &block->warps[t->index / WARP_LANES];
    struct thread *lanes = lanes_of(block, t->index / WARP_LANES);
    const uint32_t mask = (uint32_t)value_of(t, s->in[0]).bits;
    t->state = THREAD_WAITING;
    warp->at_warp_op |= 1u << t->index % WARP_LANES;
    if ((warp->at_warp_op & mask) != mask)
        return;
    if (s->op == OP_WARP_SYNC)
        synchronize_lanes(m, lanes, mask);
    else
        exchange(m, s, lanes, mask);
    FOR_LANES (lane, mask)
        move_on(&lanes[lane]);
    warp->at_warp_op &= ~mask;
}

/* Threads that have exited no longer count, so the others may now be all there. */
void step_exit(struct machine *m, struct thread *t)
{
    struct block *block = &m->blocks[t->block];
    struct warp *warp = &block->warps[t->index / WARP_LANES];
    t->state = THREAD_EXITED;
    warp->live &= ~(1u << t->index % WARP_LANES);
    arrive_if_gathered(m, block, t->index / WARP_LANES);
    for (unsigned id = 0; !warp->live && id < BARRIER_IDS; id++)
        complete_if_due(m, block, &block->barriers[id]);
}
