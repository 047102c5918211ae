/* Shared bins are cleared, added to with atomics, and read. */
#include "tests/oracle/generator/parts.h"

enum { NO_BARRIER_AFTER_CLEAR = 1, NO_BARRIER_BEFORE_READ, BIN_NOT_CLEARED, NOT_ATOMIC };

static const char *const faults[] = {NULL, "no barrier after the clear", "no barrier before the read",
                                     "a bin is not cleared", "the update is not atomic"};

static void add_to_bin(struct builder *b, struct pointer bin, struct operand amount)
{
    struct statement atomic = {.op = OP_ATOMIC_ADD, .at = bin, .in = {amount}, .order = ORDER_RELAXED};
    atomic.scope = below(b, SCOPE_COUNT);
    if (b->fault == NOT_ATOMIC) {
        store_word(b, bin, binary(b, OP_ADD, load_word(b, bin), amount));
    } else if (one_in(b, 3)) {
        const struct operand guess = load_word(b, bin);
        EMIT(b, .op = OP_CAS_LOOP, .at = bin, .in = {guess, amount}, .order = ORDER_RELAXED, .scope = SCOPE_GPU);
    } else {
        atomic.out[0] = one_in(b, 2) ? fresh_register(b, OPERAND_WORD) : NONE;
        append(b, atomic);
    }
}

static void build(struct builder *b)
{
    const uint32_t count = 8 + below(b, 24);
    const struct pointer bins = route_any_pointer(b, new_tile(b, count * 4));
    const struct pointer own = element_at(b, bins, b->here.thread, 4);
    const struct group_barrier barrier = barrier_new(b, false);
    const struct operand clears = with_constant(b, OP_LESS, b->here.thread, count - (b->fault == BIN_NOT_CLEARED));
    EMIT(b, .op = OP_STORE, .at = own, .in = {constant(0)}, .guard = clears);
    barrier_unless(b, &barrier, NO_BARRIER_AFTER_CLEAR);

    const struct operand sample = produce(b);
    add_to_bin(b, element_at(b, bins, with_constant(b, OP_REM, sample, count), 4), sample);
    barrier_unless(b, &barrier, NO_BARRIER_BEFORE_READ);

    const struct region readers = begin_if(b, with_constant(b, OP_LESS, b->here.thread, count), false);
    consume(b, load_word(b, own));
    end_if(b, readers);
}

const struct part_kind part_histogram = {"histogram", build, FAULTS(faults)};
