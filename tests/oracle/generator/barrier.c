/* The ways to order a whole block, or each warp, and the ways to get that wrong. */
#include "tests/oracle/generator/parts.h"

struct pointer mbarrier_new(struct builder *b, uint32_t arrivals)
{
    const struct pointer mbarrier = address_of(b, new_object(b, SPACE_SHARED, sizeof(uint64_t)));
    const struct region leader = begin_if_thread(b, 0);
    EMIT(b, .op = OP_MBARRIER_INIT, .at = mbarrier, .in = {constant(arrivals)});
    end_if(b, leader);
    return mbarrier;
}

struct group_barrier barrier_new(struct builder *b, bool warp_only)
{
    struct group_barrier barrier = {.kind = one_in(b, 2) ? BARRIER_SYNC : below(b, BARRIER_WARP)};
    if (warp_only) {
        barrier.kind = BARRIER_WARP;
    } else if (barrier.kind == BARRIER_NAMED) {
        barrier.id = ++b->barrier_ids_used;
    } else if (barrier.kind == BARRIER_MBARRIER) {
        barrier.mbarrier = mbarrier_new(b, b->threads);
        barrier.parity = VALUE(b, OPERAND_WORD, .op = OP_MOVE, .in = {constant(0)});
        sync_threads(b);
    }
    return barrier;
}

static void synchronize(struct builder *b, const struct group_barrier *barrier)
{
    switch (barrier->kind) {
    case BARRIER_SYNC:
        sync_threads(b);
        break;
    case BARRIER_NAMED:
        EMIT(b, .op = OP_BAR_SYNC, .in = {constant(barrier->id), constant(b->threads)});
        break;
    case BARRIER_POPC: {
        const struct operand vote = with_constant(b, OP_LESS, b->here.thread, below(b, b->threads));
        consume(b, VALUE(b, OPERAND_WORD, .op = OP_BAR_POPC, .in = {constant(0), NONE, vote}));
        break;
    }
    case BARRIER_IN_CALL: {
        const struct region function = begin_function(b, (struct operand[MAX_OPERANDS]){0});
        sync_threads(b);
        end_function(b, function, NONE);
        break;
    }
    case BARRIER_MBARRIER:
        EMIT(b, .op = OP_MBARRIER_ARRIVE, .at = barrier->mbarrier);
        EMIT(b, .op = OP_MBARRIER_WAIT, .at = barrier->mbarrier, .in = {barrier->parity});
        EMIT(b, .op = OP_XOR, .in = {barrier->parity, constant(1)}, .out = {barrier->parity});
        break;
    case BARRIER_WARP:
        EMIT(b, .op = OP_WARP_SYNC, .in = {FULL_MASK});
        break;
    }
}

void fence_for(struct builder *b, enum order order, enum scope scope)
{
    const enum order orders[] = {order, ORDER_ACQ_REL, ORDER_SC};
    EMIT(b, .op = OP_FENCE, .order = orders[below(b, COUNT_OF(orders))], .scope = scope);
}

struct operand spared(struct builder *b)
{
    if (b->here.iterations > 1 && one_in(b, 2))
        return with_constant(b, OP_UNEQUAL, b->here.iteration, below(b, b->here.iterations));
    if (one_in(b, 2))
        return with_constant(b, OP_UNEQUAL, b->here.block, below(b, b->blocks));
    return with_constant(b, OP_EQUAL, b->here.block, b->blocks);
}

/* What people write in place of a barrier. */
static void too_weak(struct builder *b, const struct group_barrier *barrier)
{
    if (one_in(b, 3))
        EMIT(b, .op = OP_FENCE, .order = ORDER_SC, .scope = below(b, SCOPE_COUNT));
    else if (barrier->kind != BARRIER_WARP)
        EMIT(b, .op = OP_WARP_SYNC, .in = {FULL_MASK});
    else
        VALUE(b, OPERAND_WORD, .op = OP_SHUFFLE, .in = {FULL_MASK, b->here.thread, constant(0)});
}

void barrier_unless(struct builder *b, const struct group_barrier *barrier, uint32_t fault)
{
    if (b->fault != fault) {
        synchronize(b, barrier);
    } else if (one_in(b, 2)) {
        const struct region region = begin_if(b, spared(b), true);
        synchronize(b, barrier);
        end_if(b, region);
    } else if (one_in(b, 2)) {
        too_weak(b, barrier);
    }
}
