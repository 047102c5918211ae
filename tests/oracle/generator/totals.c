/* Threads add to global totals: the grid's, or each block's own, which the block may clear and read. */
#include "tests/oracle/generator/parts.h"

enum { NOT_ATOMIC = 1, ONLY_VOLATILE, NARROW_SCOPE, NOT_CLEARED, NO_BARRIER_AFTER_CLEAR, NO_BARRIER_BEFORE_READ };

static const char *const faults[] = {NULL,
                                     "the update is not atomic",
                                     "the update is only volatile",
                                     "an atomic has block scope",
                                     "a total is not cleared",
                                     "nothing orders the clear",
                                     "nothing orders the read"};

static void add(struct builder *b, struct pointer total, struct operand amount, enum scope scope)
{
    if (b->fault == NOT_ATOMIC || b->fault == ONLY_VOLATILE) {
        const enum order order = b->fault == ONLY_VOLATILE ? ORDER_VOLATILE : ORDER_WEAK;
        const struct operand old = VALUE(b, OPERAND_WORD, .op = OP_LOAD, .at = total, .order = order);
        EMIT(b, .op = OP_STORE, .at = total, .in = {binary(b, OP_ADD, old, amount)}, .order = order);
    } else if (scope == SCOPE_GPU && one_in(b, 4)) {
        const struct operand guess = load_word(b, total);
        EMIT(b, .op = OP_CAS_LOOP, .at = total, .in = {guess, amount}, .order = ORDER_RELAXED, .scope = scope);
    } else {
        const struct operand old = one_in(b, 2) ? fresh_register(b, OPERAND_WORD) : NONE;
        EMIT(b, .op = OP_ATOMIC_ADD, .at = total, .in = {amount}, .out = {old}, .order = ORDER_RELAXED, .scope = scope);
    }
}

/* Where one block alone has the narrow scope, it is still not atomic for the others. */
static void add_with_scopes(struct builder *b, struct pointer total, struct operand amount)
{
    const struct operand is_wide = spared(b);
    const struct region wide = begin_if(b, is_wide, true);
    add(b, total, amount, SCOPE_GPU);
    end_if(b, wide);
    const struct operand width = VALUE(b, OPERAND_WORD, .op = OP_SELECT, .in = {constant(1), constant(0), is_wide});
    const struct region narrow = begin_if(b, with_constant(b, OP_EQUAL, width, 0), true);
    add(b, total, amount, SCOPE_CTA);
    end_if(b, narrow);
}

static void build(struct builder *b)
{
    const bool per_block = b->fault != NARROW_SCOPE && one_in(b, 2);
    const bool clears = b->fault == NO_BARRIER_AFTER_CLEAR || (per_block && one_in(b, 2));
    const bool reads = b->fault == NO_BARRIER_BEFORE_READ || (per_block && one_in(b, 2));
    const uint32_t count = 2 + below(b, 24), size_bytes = (per_block ? b->blocks : 1) * count * 4;
    const uint32_t object = new_output(b, size_bytes);
    if (clears || b->fault == NOT_CLEARED)
        leave_unwritten(b, object, clears ? 0 : size_bytes - 4, size_bytes);
    const struct pointer totals = per_block ? block_slice(b, object) : route_any_pointer(b, object);
    const struct pointer own = element_at(b, totals, b->here.thread, 4);
    const struct group_barrier barrier = barrier_new(b, false);
    if (clears) {
        const struct operand index = per_block ? b->here.thread : thread_in_grid(b);
        const struct operand guard = with_constant(b, OP_LESS, index, count - (b->fault == NOT_CLEARED));
        EMIT(b, .op = OP_STORE, .at = own, .in = {constant(0)}, .guard = guard);
        barrier_unless(b, &barrier, NO_BARRIER_AFTER_CLEAR);
    }

    const struct operand sample = produce(b);
    const struct pointer total =
        element_at(b, totals, with_constant(b, OP_REM, one_in(b, 2) ? sample : b->here.thread, count), 4);
    if (b->fault == NARROW_SCOPE)
        add_with_scopes(b, total, sample);
    else
        add(b, total, sample, per_block ? below(b, SCOPE_COUNT) : SCOPE_GPU);
    if (!reads)
        return;

    barrier_unless(b, &barrier, NO_BARRIER_BEFORE_READ);
    const struct region readers = begin_if(b, with_constant(b, OP_LESS, b->here.thread, count), false);
    consume(b, load_word(b, own));
    end_if(b, readers);
}

const struct part_kind part_totals = {"totals", build, FAULTS(faults)};
