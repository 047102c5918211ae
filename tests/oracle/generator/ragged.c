/* Each thread has an element of a global buffer, of which the host left a stretch unwritten. That must not be used. */
#include "tests/oracle/generator/parts.h"

enum { TOO_FEW_SKIPPED = 1, NONE_SKIPPED, ELEMENT_PARTLY_WRITTEN };
enum remedy { BY_BRANCH, BY_SELECT, BY_FILLING };
enum way { DIRECTLY, BY_CP_ASYNC, THROUGH_GLOBAL, WAY_COUNT };

static const char *const faults[] = {NULL, "one unwritten element is not skipped", "no unwritten element is skipped",
                                     "an element is written in part"};

static struct pointer own_word(struct builder *b, uint32_t object)
{
    return element_at(b, route_any_pointer(b, object), thread_in_grid(b), 4);
}

static struct operand fetch(struct builder *b, struct pointer element, enum way way)
{
    if (way == BY_CP_ASYNC && element.space == SPACE_GLOBAL) {
        const struct pointer slot = element_at(b, address_of(b, new_tile(b, b->threads * 4)), b->here.thread, 4);
        EMIT(b, .op = OP_CP_ASYNC, .at = slot, .from = element);
        EMIT(b, .op = OP_CP_COMMIT);
        EMIT(b, .op = OP_CP_WAIT, .in = {constant(0)});
        return load_word(b, slot);
    }
    if (way != THROUGH_GLOBAL)
        return load_word(b, element);
    const struct pointer copy = own_word(b, new_output(b, b->blocks * b->threads * 4));
    store_word(b, copy, load_word(b, element));
    return load_word(b, copy);
}

static void build(struct builder *b)
{
    const uint32_t count = b->blocks * b->threads, first = 1 + below(b, count - 1);
    const uint32_t end = one_in(b, 2) ? count : first + 1 + below(b, count - first);
    const uint32_t object = new_input(b, count * 4);
    leave_unwritten(b, object, first * 4 - (b->fault == ELEMENT_PARTLY_WRITTEN ? 1 + below(b, 3) : 0), end * 4);
    const struct pointer element = own_word(b, object);
    if (one_in(b, 4)) {
        const struct pointer copy = own_word(b, new_output(b, count * 4));
        store_word(b, copy, route_value(b, load_word(b, element)));
    }

    /* Counted from the stretch's end and round, the written elements come first. */
    const struct operand place =
        with_constant(b, OP_REM, with_constant(b, OP_ADD, thread_in_grid(b), count - end), count);
    const uint32_t kept = b->fault == NONE_SKIPPED ? count : count - (end - first) + (b->fault == TOO_FEW_SKIPPED);
    const struct operand keeps = with_constant(b, OP_LESS, place, kept);
    const enum remedy remedy = below(b, BY_FILLING + 1);
    const enum way way = one_in(b, 2) ? DIRECTLY : below(b, WAY_COUNT);
    if (remedy == BY_FILLING)
        EMIT(b, .op = OP_STORE, .at = element, .in = {constant(0)}, .guard = keeps, .guard_negated = true);
    const struct region keepers = remedy == BY_BRANCH ? begin_if(b, keeps, false) : (struct region){0};
    struct operand value = fetch(b, element, way);
    if (remedy == BY_SELECT)
        value = VALUE(b, OPERAND_WORD, .op = OP_SELECT, .in = {value, constant(0), keeps});
    consume(b, one_in(b, 2) ? with_constant(b, OP_MUL, value, 3) : value);
    if (remedy == BY_BRANCH)
        end_if(b, keepers);
}

const struct part_kind part_ragged = {"ragged", build, FAULTS(faults)};
