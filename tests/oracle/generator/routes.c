/* Ways to move a value or a pointer without changing it. Taint and provenance must survive each. */
#include "tests/oracle/generator/parts.h"

static struct operand through_memory(struct builder *b, struct operand value, enum space space)
{
    const uint32_t size_bytes = value.kind == OPERAND_WIDE ? 8 : 4;
    const bool shared = space == SPACE_SHARED;
    const struct pointer slots = address_of(b, new_object(b, space, shared ? b->threads * size_bytes : size_bytes));
    const struct pointer own = element_at(b, slots, shared ? b->here.thread : constant(0), size_bytes);
    EMIT(b, .op = OP_STORE, .at = own, .in = {value}, .element_bytes = size_bytes);
    return VALUE(b, value.kind, .op = OP_LOAD, .at = own, .element_bytes = size_bytes);
}

static struct operand through_call(struct builder *b, struct operand value)
{
    struct operand arguments[MAX_OPERANDS] = {value};
    const struct region function = begin_function(b, arguments);
    return end_function(b, function, arguments[0]);
}

/* The lanes swap their values. */
static struct operand through_shuffle(struct builder *b, struct operand value)
{
    const struct operand lane = with_constant(b, OP_AND, other_thread(b, true), WARP_LANES - 1);
    if (value.kind == OPERAND_WORD)
        return VALUE(b, OPERAND_WORD, .op = OP_SHUFFLE, .in = {FULL_MASK, value, lane});
    struct operand low = fresh_register(b, OPERAND_WORD), high = fresh_register(b, OPERAND_WORD);
    EMIT(b, .op = OP_SPLIT, .in = {value}, .out = {low, high});
    low = VALUE(b, OPERAND_WORD, .op = OP_SHUFFLE, .in = {FULL_MASK, low, lane});
    high = VALUE(b, OPERAND_WORD, .op = OP_SHUFFLE, .in = {FULL_MASK, high, lane});
    return VALUE(b, OPERAND_WIDE, .op = OP_JOIN, .in = {low, high});
}

static struct operand through_select(struct builder *b, struct operand value)
{
    const struct operand always = with_constant(b, OP_LESS, b->here.thread, b->threads);
    return VALUE(b, value.kind, .op = OP_SELECT, .in = {value, constant(0), always});
}

struct operand route_value(struct builder *b, struct operand value)
{
    switch (below(b, b->here.converged ? 5 : 4)) {
    case 0:
        return through_memory(b, value, SPACE_SHARED);
    case 1:
        return through_memory(b, value, SPACE_LOCAL);
    case 2:
        return through_call(b, value);
    case 3:
        return through_select(b, value);
    default:
        return through_shuffle(b, value);
    }
}

static struct pointer loaded_pointer(struct builder *b, uint32_t object)
{
    const uint32_t index = new_output(b, sizeof(uint64_t));
    struct object *table = &b->program->objects.at[index];
    table->holds_pointer = table->scratch = true;
    table->pointee = object;
    const struct pointer entry = address_of(b, index);
    const struct operand generic = VALUE(b, OPERAND_WIDE, .op = OP_LOAD, .at = entry, .element_bytes = 8);
    struct pointer pointer = {.space = SPACE_GLOBAL};
    pointer.base = VALUE(b, OPERAND_WIDE, .op = OP_FROM_GENERIC, .in = {generic}, .at = pointer);
    return pointer;
}

struct pointer route_pointer(struct builder *b, uint32_t object)
{
    const bool loaded = b->program->objects.at[object].space == SPACE_GLOBAL && one_in(b, 8);
    struct pointer pointer = loaded ? loaded_pointer(b, object) : address_of(b, object);
    if (one_in(b, 4))
        pointer.base = route_value(b, pointer.base);
    return pointer;
}

struct pointer route_any_pointer(struct builder *b, uint32_t object)
{
    const struct pointer pointer = route_pointer(b, object);
    if (!one_in(b, 4))
        return pointer;
    const struct operand generic = VALUE(b, OPERAND_WIDE, .op = OP_TO_GENERIC, .at = pointer);
    return (struct pointer){one_in(b, 3) ? route_value(b, generic) : generic, SPACE_GENERIC, 0};
}

uint32_t new_tile(struct builder *b, uint32_t size_bytes)
{
    const uint32_t index = new_object(b, SPACE_SHARED, size_bytes);
    if (!b->has_dynamic_shared && one_in(b, 6))
        b->has_dynamic_shared = b->program->objects.at[index].dynamic = true;
    return index;
}

struct pointer block_slice(struct builder *b, uint32_t object)
{
    const uint32_t slice_bytes = b->program->objects.at[object].size_bytes / b->blocks;
    return element_at(b, route_any_pointer(b, object), b->here.block, slice_bytes);
}
