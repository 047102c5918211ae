/*
 * Finds the array that a local access must stay in. The compiler lays all of a function's in one variable, its depot,
 * and takes the address of each with an `add.u64` of a literal. It writes no other sum that way (LEA_ADDRi64 in LLVM's
 * NVPTX).
 */
#include "engine/ir/passes/bases.h"

#include <stdlib.h>
#include <string.h>

struct array {
    uint32_t function, offset;
};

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

/* The OP_FRAME of the depot, if `sum` takes the address of an array in it. */
static const struct insn *addresses_array(const struct code *code, const struct insn *sum, struct array *array)
{
    if (sum->op != OP_ALU || sum->variant != FLOW_ADD || sum->block == NONE || sum->alu.op.result_type != PTX_U64)
        return NULL;
    const struct insn *frame = base_frame(code, sum->sources[0]);
    const struct ptx_variable *depot = frame ? depot_of(frame) : NULL;
    uint64_t offset;
    if (!depot || !code_literal(code, sum->sources[1], &offset) || offset >= depot->size_bytes)
        return NULL;
    *array = (struct array){code->blocks.at[sum->block].function, frame->number + (uint32_t)offset};
    return frame;
}

static int compare_arrays(const void *left, const void *right)
{
    const struct array *a = left, *b = right;
    return a->function != b->function ? (a->function > b->function) - (a->function < b->function)
                                      : (a->offset > b->offset) - (a->offset < b->offset);
}

void local_arrays_find(struct code *code, struct arena *arena)
{
    LIST(struct array) arrays = {0};
    struct array array;
    for (size_t site = 0; site < code->insns.count; site++)
        if (addresses_array(code, &code->insns.at[site], &array))
            *LIST_PUSH(arena, arrays) = array;
    if (arrays.count < 2)
        return;
    qsort(arrays.at, arrays.count, sizeof array, compare_arrays);
    size_t count = 1;
    for (size_t i = 1; i < arrays.count; i++)
        if (compare_arrays(&arrays.at[i], &arrays.at[count - 1]) != 0)
            arrays.at[count++] = arrays.at[i];

    for (struct insn *insn = code->insns.at; insn < code->insns.at + code->insns.count; insn++) {
        const struct base base = base_of(code, insn);
        const struct insn *frame = base.in_frame ? addresses_array(code, base.sum, &array) : NULL;
        if (!frame)
            continue;
        const struct array *next = (struct array *)bsearch(&array, arrays.at, count, sizeof array, compare_arrays) + 1;
        const bool is_last = next == arrays.at + count || next->function != array.function;
        insn->memory.array_offset = array.offset;
        insn->memory.array_bytes =
            (is_last ? frame->number + (uint32_t)depot_of(frame)->size_bytes : next->offset) - array.offset;
    }
}
