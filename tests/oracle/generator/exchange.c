/* In a loop, each thread writes an element of a tile and reads another thread's, or a piece of it. The tile is in
 * shared memory, or is the block's slice of global memory. */
#include "tests/oracle/generator/parts.h"

enum { NO_BARRIER_AFTER_WRITE = 1, NO_BARRIER_AFTER_READ, ELEMENT_NOT_WRITTEN, ELEMENT_WRITTEN_TWICE };

static const char *const faults[] = {NULL, "no barrier after the write", "no barrier after the read",
                                     "an element is not written", "two threads write one element"};

static struct statement access_of(enum op op, struct pointer at, uint32_t size_bytes)
{
    const uint32_t element_bytes = size_bytes < 4 ? size_bytes : 4;
    return (struct statement){
        .op = op, .at = at, .element_bytes = element_bytes, .elements = size_bytes / element_bytes};
}

static void write_element(struct builder *b, struct pointer tile, uint32_t size_bytes)
{
    struct operand index = b->here.thread;
    if (b->fault == ELEMENT_WRITTEN_TWICE) {
        const struct operand other = other_thread(b, one_in(b, 2));
        const struct operand strays = with_constant(b, OP_EQUAL, thread_in_grid(b), below(b, b->blocks * b->threads));
        index = VALUE(b, OPERAND_WORD, .op = OP_SELECT, .in = {other, index, strays});
    }
    struct statement store = access_of(OP_STORE, element_at(b, tile, index, size_bytes), size_bytes);
    store.in[0] = produce(b);
    for (uint32_t i = 1; i < store.elements; i++)
        store.in[i] = with_constant(b, OP_ADD, store.in[0], i);
    if (b->fault == ELEMENT_NOT_WRITTEN)
        store.guard = with_constant(b, OP_UNEQUAL, thread_in_grid(b), below(b, b->blocks * b->threads));
    append(b, store);
}

static void read_element(struct builder *b, struct pointer element, uint32_t size_bytes)
{
    const uint32_t pieces = 1u << below(b, (uint32_t)__builtin_ctz(size_bytes) + 1), piece_bytes = size_bytes / pieces;
    element.offset += (int32_t)(below(b, pieces) * piece_bytes);
    struct statement load = access_of(OP_LOAD, element, piece_bytes);
    for (uint32_t i = 0; i < load.elements; i++)
        load.out[i] = fresh_register(b, OPERAND_WORD);
    append(b, load);
    consume(b, load.out[below(b, load.elements)]);
}

static struct pointer global_tile(struct builder *b, uint32_t size_bytes)
{
    const uint32_t object = new_input(b, b->blocks * size_bytes);
    if (b->fault == ELEMENT_NOT_WRITTEN || one_in(b, 2))
        leave_unwritten(b, object, 0, b->blocks * size_bytes);
    return block_slice(b, object);
}

static void build(struct builder *b, bool global)
{
    const uint32_t size_bytes = one_in(b, 2) ? 4 : 1u << below(b, 5);
    const uint32_t iterations = 1 + (b->fault == NO_BARRIER_AFTER_READ) + below(b, one_in(b, 6) ? 8 : 2);
    const bool same_warp = one_in(b, 4);
    const struct pointer tile =
        global ? global_tile(b, b->threads * size_bytes) : route_any_pointer(b, new_tile(b, b->threads * size_bytes));
    const struct group_barrier barrier = barrier_new(b, same_warp);

    const struct region loop = begin_loop(b, iterations);
    write_element(b, tile, size_bytes);
    barrier_unless(b, &barrier, NO_BARRIER_AFTER_WRITE);
    read_element(b, element_at(b, tile, other_thread(b, same_warp), size_bytes), size_bytes);
    if (iterations > 1)
        barrier_unless(b, &barrier, NO_BARRIER_AFTER_READ);
    end_loop(b, loop);
}

static void build_shared(struct builder *b)
{
    build(b, false);
}

static void build_global(struct builder *b)
{
    build(b, true);
}

const struct part_kind part_exchange = {"exchange", build_shared, FAULTS(faults)};
const struct part_kind part_global_exchange = {"global exchange", build_global, FAULTS(faults)};
