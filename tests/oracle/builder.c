/* Appends statements to a program. */
#include "tests/oracle/builder.h"

#include <string.h>

static struct statement *statement_at(const struct builder *b, uint32_t index)
{
    return &b->program->statements.at[index];
}

struct operand fresh_register(struct builder *b, enum operand_kind kind)
{
    return (struct operand){kind, b->program->register_count++};
}

uint32_t new_object(struct builder *b, enum space space, uint32_t size_bytes)
{
    *LIST_PUSH(b->arena, b->program->objects) = (struct object){.space = space, .size_bytes = size_bytes};
    return (uint32_t)b->program->objects.count - 1;
}

uint32_t new_output(struct builder *b, uint32_t size_bytes)
{
    const uint32_t index = new_object(b, SPACE_GLOBAL, size_bytes);
    b->program->objects.at[index].initial = arena_array(b->arena, size_bytes, 1);
    b->program->objects.at[index].is_variable = one_in(b, 8);
    return index;
}

uint32_t new_input(struct builder *b, uint32_t size_bytes)
{
    const uint32_t index = new_output(b, size_bytes);
    for (uint32_t i = 0; i < size_bytes; i++)
        b->program->objects.at[index].initial[i] = (uint8_t)draw_bits(&b->random);
    return index;
}

void leave_unwritten(struct builder *b, uint32_t index, uint32_t first, uint32_t end)
{
    struct object *object = &b->program->objects.at[index];
    object->unwritten_first = first;
    object->unwritten_end = end;
    object->is_variable = false;
}

uint32_t append(struct builder *b, struct statement statement)
{
    const uint32_t index = (uint32_t)b->program->statements.count;
    statement.part = b->part;
    statement.spelling = (uint32_t)scramble(b->random.state + index);
    statement.elements = statement.elements ? statement.elements : 1;
    statement.element_bytes = statement.element_bytes ? statement.element_bytes : sizeof(uint32_t);
    *LIST_PUSH(b->arena, b->program->statements) = statement;
    return index;
}

struct operand append_value(struct builder *b, enum operand_kind kind, struct statement statement)
{
    statement.out[0] = fresh_register(b, kind);
    append(b, statement);
    return statement.out[0];
}

struct operand binary(struct builder *b, enum op op, struct operand x, struct operand y)
{
    return VALUE(b, op >= OP_LESS ? OPERAND_PREDICATE : OPERAND_WORD, .op = op, .in = {x, y});
}

struct operand with_constant(struct builder *b, enum op op, struct operand x, uint32_t y)
{
    return binary(b, op, x, constant(y));
}

struct operand flat_index(struct builder *b, struct operand major, uint32_t extent, struct operand minor)
{
    if (major.kind == OPERAND_CONSTANT)
        return major.number ? with_constant(b, OP_ADD, minor, major.number * extent) : minor;
    return binary(b, OP_ADD, with_constant(b, OP_MUL, major, extent), minor);
}

struct operand thread_in_grid(struct builder *b)
{
    return flat_index(b, b->here.block, b->threads, b->here.thread);
}

struct pointer address_of(struct builder *b, uint32_t object)
{
    const enum space space = b->program->objects.at[object].space;
    const enum operand_kind kind = space == SPACE_SHARED ? OPERAND_WORD : OPERAND_WIDE;
    return (struct pointer){VALUE(b, kind, .op = OP_ADDRESS, .target = object), space, 0};
}

struct pointer element_at(struct builder *b, struct pointer base, struct operand index, uint32_t element_bytes)
{
    if (index.kind == OPERAND_CONSTANT) {
        base.offset += (int32_t)(index.number * element_bytes);
        return base;
    }
    const struct operand bytes = with_constant(b, OP_MUL, index, element_bytes);
    base.base = VALUE(b, base.base.kind, .op = OP_OFFSET, .in = {base.base, bytes});
    return base;
}

struct operand load_word(struct builder *b, struct pointer at)
{
    return VALUE(b, OPERAND_WORD, .op = OP_LOAD, .at = at);
}

void store_word(struct builder *b, struct pointer at, struct operand value)
{
    EMIT(b, .op = OP_STORE, .at = at, .in = {value});
}

void sync_threads(struct builder *b)
{
    EMIT(b, .op = OP_BAR_SYNC, .in = {constant(0)});
}

struct region begin_if(struct builder *b, struct operand predicate, bool uniform)
{
    const struct region region = {EMIT(b, .op = OP_BRANCH, .guard = predicate, .guard_negated = true), b->here};
    b->here.converged &= uniform;
    return region;
}

struct region begin_if_thread(struct builder *b, uint32_t thread)
{
    return begin_if(b, with_constant(b, OP_EQUAL, b->here.thread, thread), false);
}

void end_if(struct builder *b, struct region region)
{
    const uint32_t label = EMIT(b, .op = OP_LABEL);
    statement_at(b, region.start)->target = label;
    b->here = region.outer;
}

struct region begin_loop(struct builder *b, uint32_t iterations)
{
    const struct operand counter = VALUE(b, OPERAND_WORD, .op = OP_MOVE, .in = {constant(0)});
    const struct region region = {EMIT(b, .op = OP_LABEL), b->here};
    b->here.iteration = counter;
    b->here.iterations = iterations;
    return region;
}

void end_loop(struct builder *b, struct region region)
{
    EMIT(b, .op = OP_ADD, .in = {b->here.iteration, constant(1)}, .out = {b->here.iteration});
    const struct operand again = with_constant(b, OP_LESS, b->here.iteration, b->here.iterations);
    EMIT(b, .op = OP_BRANCH, .guard = again, .target = region.start);
    b->here = region.outer;
}

/* The head keeps the arguments in its `in` until the call is made. */
struct region begin_function(struct builder *b, struct operand arguments[MAX_OPERANDS])
{
    struct statement head = {.op = OP_FUNCTION};
    for (unsigned i = 0; i < MAX_OPERANDS && arguments[i].kind; i++) {
        head.in[i] = arguments[i];
        head.out[i] = arguments[i] = fresh_register(b, arguments[i].kind == OPERAND_WIDE ? OPERAND_WIDE : OPERAND_WORD);
    }
    return (struct region){append(b, head), b->here};
}

struct operand end_function(struct builder *b, struct region region, struct operand result)
{
    const uint32_t end = EMIT(b, .op = OP_RETURN, .in = {result});
    struct statement *head = statement_at(b, region.start);
    struct statement call = {.op = OP_CALL, .target = region.start};
    head->target = end;
    memcpy(call.in, head->in, sizeof call.in);
    call.out[0] = result.kind ? fresh_register(b, result.kind) : NONE;
    append(b, call);
    return call.out[0];
}
