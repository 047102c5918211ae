/* A tree of sums in shared memory. Its last levels lie within one warp. */
#include "tests/oracle/generator/parts.h"

enum { NO_BARRIER_AT_LEVEL = 1, LEAF_NOT_WRITTEN, NEVER };

static const char *const faults[] = {NULL, "no barrier between two levels", "the last leaf is not written"};

static void build(struct builder *b)
{
    const uint32_t top = b->threads >= 128 ? 64 : b->threads >= 64 ? 32 : 16, levels = 2 + below(b, 3);
    const uint32_t faulty_level = below(b, levels), written = 2 * top - (b->fault == LEAF_NOT_WRITTEN);
    const struct pointer tile = route_any_pointer(b, new_tile(b, b->threads * 4));
    const struct pointer own = element_at(b, tile, b->here.thread, 4);
    const struct group_barrier block = barrier_new(b, false), warp = barrier_new(b, true);
    const struct operand value = produce(b);
    EMIT(b, .op = OP_STORE, .at = own, .in = {value}, .guard = with_constant(b, OP_LESS, b->here.thread, written));

    for (uint32_t level = 0; level < levels; level++) {
        const uint32_t stride = top >> level;
        barrier_unless(b, 2 * stride <= WARP_LANES && one_in(b, 2) ? &warp : &block,
                       level == faulty_level ? NO_BARRIER_AT_LEVEL : NEVER);
        const struct region adders = begin_if(b, with_constant(b, OP_LESS, b->here.thread, stride), false);
        const struct operand mine = load_word(b, own), theirs = load_word(b, element_at(b, own, constant(stride), 4));
        const struct operand sum = binary(b, OP_ADD, mine, theirs);
        if (level + 1 < levels)
            store_word(b, own, sum);
        else
            consume(b, sum);
        end_if(b, adders);
    }
}

const struct part_kind part_reduction = {"reduction", build, FAULTS(faults)};
