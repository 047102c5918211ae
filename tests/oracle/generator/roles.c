/* The first warp fills a buffer and the others drain it, in turns that two named barriers or two mbarriers keep. */
#include "tests/oracle/generator/parts.h"

enum { FULL_BEFORE_WRITE = 1, EMPTY_BEFORE_READ };

static const char *const faults[] = {NULL, "the buffer is called full before the write",
                                     "the buffer is called empty before the read"};

/* A named barrier if it has an id. */
struct turn {
    uint32_t id;
    struct pointer mbarrier;
};

static struct turn turn_new(struct builder *b, uint32_t arrivals)
{
    return one_in(b, 2) ? (struct turn){.id = ++b->barrier_ids_used}
                        : (struct turn){.mbarrier = mbarrier_new(b, arrivals)};
}

static void give(struct builder *b, const struct turn *turn)
{
    if (turn->id)
        EMIT(b, .op = OP_BAR_ARRIVE, .in = {constant(turn->id), constant(b->threads)});
    else
        EMIT(b, .op = OP_MBARRIER_ARRIVE, .at = turn->mbarrier);
}

static void take(struct builder *b, const struct turn *turn)
{
    if (turn->id)
        EMIT(b, .op = OP_BAR_SYNC, .in = {constant(turn->id), constant(b->threads)});
    else
        EMIT(b, .op = OP_MBARRIER_WAIT, .at = turn->mbarrier, .in = {with_constant(b, OP_AND, b->here.iteration, 1)});
}

static void fill(struct builder *b, struct pointer buffer, const struct turn *full, const struct turn *empty)
{
    const struct operand value = produce(b);
    if (b->fault == FULL_BEFORE_WRITE)
        give(b, full);
    store_word(b, element_at(b, buffer, b->here.thread, 4), value);
    if (b->fault != FULL_BEFORE_WRITE)
        give(b, full);
    take(b, empty);
}

static void drain(struct builder *b, struct pointer buffer, const struct turn *full, const struct turn *empty)
{
    take(b, full);
    if (b->fault == EMPTY_BEFORE_READ)
        give(b, empty);
    consume(b, load_word(b, element_at(b, buffer, with_constant(b, OP_REM, b->here.thread, WARP_LANES), 4)));
    if (b->fault != EMPTY_BEFORE_READ)
        give(b, empty);
}

static void build(struct builder *b)
{
    const uint32_t iterations = 2 + below(b, 3);
    const struct pointer buffer = route_any_pointer(b, new_tile(b, WARP_LANES * 4));
    const struct turn full = turn_new(b, WARP_LANES), empty = turn_new(b, b->threads - WARP_LANES);
    sync_threads(b);
    for (uint32_t fills = 0; fills < 2; fills++) {
        const struct operand warp = with_constant(b, OP_SHR, b->here.thread, 5);
        const struct region role = begin_if(b, with_constant(b, fills ? OP_EQUAL : OP_UNEQUAL, warp, 0), true);
        const struct region loop = begin_loop(b, iterations);
        (fills ? fill : drain)(b, buffer, &full, &empty);
        end_loop(b, loop);
        end_if(b, role);
    }
}

const struct part_kind part_roles = {"roles", build, FAULTS(faults), .between_warps = true};
