/* Each thread accesses its own word of a shared or global array, through a pointer that has come a long way. */
#include "tests/oracle/generator/parts.h"

enum { PAST_THE_END = 1, BEFORE_THE_START, MISALIGNED };
enum { SPACER_BYTES = 16 };

static const char *const faults[] = {NULL, "one word past the end", "one word before the start", "misaligned"};

/* What an overrun lands in, so that it leaves the other parts alone. */
static void add_spacer(struct builder *b)
{
    address_of(b, new_object(b, SPACE_SHARED, SPACER_BYTES));
}

static void access_word(struct builder *b, struct pointer at, bool reads)
{
    struct operand arguments[MAX_OPERANDS] = {at.base, b->here.thread};
    const bool in_callee = one_in(b, 4);
    const struct region function = in_callee ? begin_function(b, arguments) : (struct region){0};
    struct operand value = NONE;
    at.base = arguments[0];
    if (reads)
        value = load_word(b, at);
    else
        store_word(b, at, arguments[1]);
    if (in_callee)
        value = end_function(b, function, value);
    if (reads)
        consume(b, value);
}

static void build(struct builder *b)
{
    const bool shared = one_in(b, 2), reads = one_in(b, 2);
    const uint32_t words = shared ? b->threads : b->blocks * b->threads;
    add_spacer(b);
    const uint32_t object = shared ? new_object(b, SPACE_SHARED, words * 4) : new_input(b, words * 4);
    add_spacer(b);
    struct pointer array = route_any_pointer(b, object);
    if (one_in(b, 2))
        array.base = route_value(b, array.base);
    const struct operand index = shared ? b->here.thread : thread_in_grid(b);
    struct pointer own = element_at(b, array, index, 4);
    if (shared && reads) {
        store_word(b, own, produce(b));
        sync_threads(b);
    }
    if (b->fault) {
        const int32_t shift = b->fault == PAST_THE_END ? 4 : b->fault == BEFORE_THE_START ? -4 : 2;
        const struct operand strays = with_constant(b, OP_EQUAL, index, b->fault == PAST_THE_END ? words - 1 : 0);
        const struct operand bytes =
            VALUE(b, OPERAND_WORD, .op = OP_SELECT, .in = {constant((uint32_t)shift), constant(0), strays});
        own = element_at(b, own, bytes, 1);
    }
    access_word(b, own, reads);
}

const struct part_kind part_bounds = {"bounds", build, FAULTS(faults)};
