/* Where values come from and where they end. Whatever a value is, no sink breaks a rule. */
#include "tests/oracle/generator/parts.h"

enum { TABLE_WORDS = 7 };

struct operand produce(struct builder *b)
{
    const uint32_t grid_threads = b->blocks * b->threads;
    const struct operand unique = flat_index(b, b->here.iteration, grid_threads, thread_in_grid(b));
    const struct operand salted = with_constant(b, OP_ADD, unique, 1 + below(b, 1000));
    const struct operand spread = with_constant(b, OP_MUL, salted, 0x9e3779b1);
    if (!one_in(b, 3))
        return spread;
    const struct pointer input = address_of(b, new_input(b, b->threads * 4));
    return binary(b, OP_XOR, spread, load_word(b, element_at(b, input, b->here.thread, 4)));
}

struct operand other_thread(struct builder *b, bool same_warp)
{
    if (same_warp)
        return with_constant(b, OP_XOR, b->here.thread, 1 + below(b, WARP_LANES - 1));
    if (one_in(b, 4))
        return with_constant(b, OP_ADD, with_constant(b, OP_MUL, b->here.thread, ~0u), b->threads - 1);
    const uint32_t distance = one_in(b, 3) ? 1 : 1 + below(b, b->threads - 1);
    return with_constant(b, OP_REM, with_constant(b, OP_ADD, b->here.thread, distance), b->threads);
}

/* A word of global memory for this thread and iteration. */
static struct pointer own_output(struct builder *b)
{
    const uint32_t grid_threads = b->blocks * b->threads;
    const struct pointer output = address_of(b, new_output(b, b->here.iterations * grid_threads * 4));
    return element_at(b, output, flat_index(b, b->here.iteration, grid_threads, thread_in_grid(b)), 4);
}

static void to_global(struct builder *b, struct operand value)
{
    store_word(b, own_output(b), value);
}

static void to_printf(struct builder *b, struct operand value)
{
    EMIT(b, .op = OP_PRINT, .in = {value});
}

static struct operand test_of(struct builder *b, struct operand value)
{
    return with_constant(b, OP_EQUAL, with_constant(b, OP_REM, value, 3), 0);
}

static void to_branch(struct builder *b, struct operand value)
{
    const struct region taken = begin_if(b, test_of(b, value), false);
    to_global(b, constant(1));
    end_if(b, taken);
}

static void to_guard(struct builder *b, struct operand value)
{
    const struct pointer output = own_output(b);
    EMIT(b, .op = OP_STORE, .at = output, .in = {constant(1)}, .guard = test_of(b, value));
}

static void to_selector(struct builder *b, struct operand value)
{
    to_global(b, VALUE(b, OPERAND_WORD, .op = OP_SELECT, .in = {constant(1), constant(2), test_of(b, value)}));
}

static void to_ballot(struct builder *b, struct operand value)
{
    if (b->here.converged)
        value = VALUE(b, OPERAND_WORD, .op = OP_BALLOT, .in = {FULL_MASK, test_of(b, value)});
    to_global(b, value);
}

static void to_address(struct builder *b, struct operand value)
{
    const struct pointer table = address_of(b, new_input(b, TABLE_WORDS * 4));
    to_global(b, load_word(b, element_at(b, table, with_constant(b, OP_REM, value, TABLE_WORDS), 4)));
}

/* Each thread of a block has a total that the other blocks add to as well. */
static void to_atomic(struct builder *b, struct operand value)
{
    const struct pointer total = element_at(b, address_of(b, new_output(b, b->threads * 4)), b->here.thread, 4);
    EMIT(b, .op = OP_ATOMIC_ADD, .at = total, .in = {value}, .order = ORDER_RELAXED, .scope = SCOPE_GPU);
}

static void to_callee(struct builder *b, struct operand value)
{
    const bool prints = one_in(b, 2);
    struct operand arguments[MAX_OPERANDS] = {value, prints ? NONE : own_output(b).base};
    const struct region function = begin_function(b, arguments);
    if (prints)
        to_printf(b, arguments[0]);
    else
        store_word(b, (struct pointer){arguments[1], SPACE_GLOBAL, 0}, arguments[0]);
    end_function(b, function, NONE);
}

/* None, one or some of the threads keep the value. */
static void to_mask(struct builder *b, struct operand value)
{
    const uint32_t keepers = one_in(b, 2) ? below(b, 2) : below(b, b->threads);
    const struct operand keeps = with_constant(b, OP_LESS, b->here.thread, keepers);
    to_global(b, VALUE(b, OPERAND_WORD, .op = OP_SELECT, .in = {value, constant(0), keeps}));
}

static void to_overwritten(struct builder *b, struct operand value)
{
    const struct operand copy = VALUE(b, OPERAND_WORD, .op = OP_MOVE, .in = {value});
    EMIT(b, .op = OP_MOVE, .in = {b->here.thread}, .out = {copy});
    to_global(b, copy);
}

void consume(struct builder *b, struct operand value)
{
    static void (*const sinks[])(struct builder *, struct operand) = {
        to_global, to_global,  to_global, to_printf, to_branch, to_guard,      to_selector,
        to_ballot, to_address, to_atomic, to_callee, to_mask,   to_overwritten};
    while (one_in(b, 3))
        value = one_in(b, 3) ? binary(b, OP_ADD, value, b->here.thread) : route_value(b, value);
    sinks[below(b, COUNT_OF(sinks))](b, value);
}
