/* A tile that one thread fills, or writes out, with bulk copies. */
#include "tests/oracle/generator/parts.h"

enum { READ_BEFORE_WAIT = 1, NO_BARRIER_BEFORE_REFILL, NO_BARRIER_AFTER_INIT, TOO_MANY_BYTES_EXPECTED };
enum { NO_PROXY_FENCE = 1, NO_BARRIER_BEFORE_COPY, NO_WAIT, NO_BARRIER_AFTER_WAIT };

static const char *const load_faults[] = {NULL, "the read comes before the wait", "no barrier before the refill",
                                          "no barrier after the init", "too many bytes are expected"};
static const char *const store_faults[] = {NULL, "no proxy fence", "no barrier before the copy", "no wait",
                                           "no barrier after the wait"};

static void build_load(struct builder *b)
{
    const uint32_t tile_bytes = b->threads * 4, iterations = 1 + (b->fault == NO_BARRIER_BEFORE_REFILL) + below(b, 3);
    const struct pointer tile = route_pointer(b, new_tile(b, tile_bytes));
    const struct pointer input = route_pointer(b, new_input(b, iterations * tile_bytes));
    const struct group_barrier barrier = barrier_new(b, false);
    const struct pointer full = mbarrier_new(b, 1);
    EMIT(b, .op = OP_PROXY_FENCE);
    barrier_unless(b, &barrier, NO_BARRIER_AFTER_INIT);

    const struct region loop = begin_loop(b, iterations);
    const struct region leader = begin_if_thread(b, below(b, b->threads));
    const struct pointer chunk = element_at(b, input, b->here.iteration, tile_bytes);
    const uint32_t expected_bytes = tile_bytes + (b->fault == TOO_MANY_BYTES_EXPECTED ? 16 : 0);
    EMIT(b, .op = OP_MBARRIER_ARRIVE, .at = full, .in = {constant(expected_bytes)});
    EMIT(b, .op = OP_BULK_LOAD, .at = tile, .from = chunk, .mbarrier = full, .element_bytes = tile_bytes);
    end_if(b, leader);

    const struct pointer word = element_at(b, tile, other_thread(b, false), 4);
    const struct operand early = b->fault == READ_BEFORE_WAIT ? load_word(b, word) : NONE;
    EMIT(b, .op = OP_MBARRIER_WAIT, .at = full, .in = {with_constant(b, OP_AND, b->here.iteration, 1)});
    consume(b, early.kind ? early : load_word(b, word));
    barrier_unless(b, &barrier, NO_BARRIER_BEFORE_REFILL);
    end_loop(b, loop);
}

static void build_store(struct builder *b)
{
    const uint32_t tile_bytes = b->threads * 4, iterations = 1 + (b->fault == NO_BARRIER_AFTER_WAIT) + below(b, 2);
    const struct pointer tile = route_pointer(b, new_tile(b, tile_bytes));
    const struct pointer output = route_pointer(b, new_output(b, iterations * b->blocks * tile_bytes));
    const struct group_barrier barrier = barrier_new(b, false);

    const struct region loop = begin_loop(b, iterations);
    const struct operand value = produce(b);
    store_word(b, element_at(b, tile, b->here.thread, 4), value);
    EMIT(b, .op = OP_PROXY_FENCE, .guard = b->fault == NO_PROXY_FENCE ? spared(b) : NONE);
    barrier_unless(b, &barrier, NO_BARRIER_BEFORE_COPY);

    const struct region leader = begin_if_thread(b, below(b, b->threads));
    const struct pointer chunk =
        element_at(b, output, flat_index(b, b->here.iteration, b->blocks, b->here.block), tile_bytes);
    EMIT(b, .op = OP_BULK_STORE, .at = chunk, .from = tile, .element_bytes = tile_bytes);
    EMIT(b, .op = OP_BULK_COMMIT);
    EMIT(b, .op = OP_BULK_WAIT, .in = {constant(0)}, .guard = b->fault == NO_WAIT ? spared(b) : NONE);
    end_if(b, leader);
    barrier_unless(b, &barrier, NO_BARRIER_AFTER_WAIT);
    end_loop(b, loop);
}

const struct part_kind part_bulk_load = {"bulk load", build_load, FAULTS(load_faults)};
const struct part_kind part_bulk_store = {"bulk store", build_store, FAULTS(store_faults)};
