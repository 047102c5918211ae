/* The blocks update one allocation in place. Each has a range of it, or every nth element. */
#include "tests/oracle/generator/parts.h"

enum { READS_NEXT_BLOCK = 1, WRITES_NEXT_BLOCK };

static const char *const faults[] = {NULL, "a thread reads an element of the next block",
                                     "a thread writes an element of the next block"};

static struct operand index_of(struct builder *b, struct operand block, bool interleaved)
{
    return interleaved ? flat_index(b, b->here.thread, b->blocks, block)
                       : flat_index(b, block, b->threads, b->here.thread);
}

/* In one thread of the grid it is the next block's element. */
static struct operand stray_index(struct builder *b, bool interleaved)
{
    const struct operand strays = with_constant(b, OP_EQUAL, thread_in_grid(b), below(b, b->blocks * b->threads));
    const struct operand next = with_constant(b, OP_REM, with_constant(b, OP_ADD, b->here.block, 1), b->blocks);
    return index_of(b, VALUE(b, OPERAND_WORD, .op = OP_SELECT, .in = {next, b->here.block, strays}), interleaved);
}

static void build(struct builder *b)
{
    const bool interleaved = one_in(b, 2);
    const uint32_t size_bytes = 4u >> below(b, 3);
    const struct pointer data = route_any_pointer(b, new_input(b, b->blocks * b->threads * size_bytes));
    const struct operand own = index_of(b, b->here.block, interleaved);
    const struct operand stray = b->fault ? stray_index(b, interleaved) : own;
    if (b->fault == READS_NEXT_BLOCK || one_in(b, 2)) {
        const struct pointer from = element_at(b, data, b->fault == READS_NEXT_BLOCK ? stray : own, size_bytes);
        consume(b, VALUE(b, OPERAND_WORD, .op = OP_LOAD, .at = from, .element_bytes = size_bytes));
    }
    const struct pointer to = element_at(b, data, b->fault == WRITES_NEXT_BLOCK ? stray : own, size_bytes);
    EMIT(b, .op = OP_STORE, .at = to, .in = {produce(b)}, .element_bytes = size_bytes);
}

const struct part_kind part_slices = {"slices", build, FAULTS(faults), .between_blocks = true};
