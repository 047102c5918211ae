/*
 * Finds the arrays in a thread's own memory, so that pointers to them have bounds. The compiler lays all of a
 * function's in one variable, its depot, and takes the address of each with an `add.u64` of a literal. It writes no
 * other sum that way (LEA_ADDRi64 in LLVM's NVPTX).
 */
#include "engine/ir/passes/bases.h"

#include <stdlib.h>
#include <string.h>

static const struct ptx_variable *depot_of(const struct insn *frame)
{
    static const char prefix[] = "__local_depot";
    for (uint32_t i = 0; i < frame->ptx->operand_count; i++) {
        const struct ptx_variable *variable = frame->ptx->operands[i].variable;
        if (variable && !frame->ptx->operands[i].bits && strncmp(variable->name, prefix, sizeof prefix - 1) == 0)
            return variable;
    }
    return NULL;
}

/* Whether `sum` takes the address of an array. Its size is then that of the rest of the depot. */
static bool addresses_array(const struct code *code, const struct insn *sum, struct local_array *array)
{
    if (sum->op != OP_ALU || sum->variant != FLOW_ADD || sum->block == NONE || sum->alu.op.result_type != PTX_U64)
        return false;
    const struct insn *frame = base_frame(code, sum->sources[0]);
    const struct ptx_variable *depot = frame ? depot_of(frame) : NULL;
    uint64_t offset;
    if (!depot || !code_literal(code, sum->sources[1], &offset) || offset >= depot->size_bytes)
        return false;
    *array = (struct local_array){code->blocks.at[sum->block].function, frame->number + (uint32_t)offset,
                                  (uint32_t)(depot->size_bytes - offset), .operand = 0};
    return true;
}

static int compare_arrays(const void *left, const void *right)
{
    const struct local_array *a = left, *b = right;
    return a->function != b->function ? (a->function > b->function) - (a->function < b->function)
                                      : (a->offset > b->offset) - (a->offset < b->offset);
}

/* Sorts them, and returns how many are distinct. */
static size_t end_each_at_the_next(struct local_array *arrays, size_t count)
{
    struct local_array *last = arrays;
    qsort(arrays, count, sizeof *arrays, compare_arrays);
    for (const struct local_array *next = arrays + 1; next < arrays + count; next++) {
        if (compare_arrays(next, last) == 0)
            continue;
        if (next->function == last->function)
            last->size_bytes = next->offset - last->offset;
        *++last = *next;
    }
    return (size_t)(last - arrays) + 1;
}

void local_arrays_find(struct code *code, struct arena *arena)
{
    LIST(struct local_array) arrays = {0};
    struct local_array array;
    for (size_t site = 0; site < code->insns.count; site++)
        if (addresses_array(code, &code->insns.at[site], &array))
            *LIST_PUSH(arena, arrays) = array;
    if (!arrays.count)
        return;
    arrays.count = end_each_at_the_next(arrays.at, arrays.count);
    for (struct insn *sum = code->insns.at; sum < code->insns.at + code->insns.count; sum++) {
        struct local_array *found = addresses_array(code, sum, &array)
                                        ? bsearch(&array, arrays.at, arrays.count, sizeof array, compare_arrays)
                                        : NULL;
        if (!found)
            continue;
        if (!found->operand) {
            struct constant offset = {.local_array = found};
            code_literal(code, sum->sources[1], &offset.bits);
            found->operand = CONSTANT_FLAG | (uint32_t)code->constants.count;
            *LIST_PUSH(arena, code->constants) = offset;
        }
        sum->sources[1] = found->operand;
    }
}
