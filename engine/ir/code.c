/* Questions about decoded code. */
#include "engine/ir/code.h"

#include <string.h>

bool op_has(enum op op, enum op_trait trait)
{
    static const uint8_t traits_of[OP_COUNT] = {
#define OP(name, handler, traits, shown_as) (traits),
#include "engine/ir/ops.def"
#undef OP
    };
    return traits_of[op] & trait;
}

const char *op_shown_as(enum op op)
{
    static const char *const kinds[OP_COUNT] = {
#define OP(name, handler, traits, shown_as) shown_as,
#include "engine/ir/ops.def"
#undef OP
    };
    return kinds[op];
}

uint32_t code_function(const struct code *code, uint64_t index)
{
    const uint32_t *place = table_get(&code->function_of, index);
    return place ? *place : NONE;
}

const struct insn *code_definition(const struct code *code, uint32_t operand)
{
    if (!is_register(operand) || code->definition_start[operand + 1] - code->definition_start[operand] != 1)
        return NULL;
    return &code->insns.at[code->definitions[code->definition_start[operand]]];
}

const struct insn *code_sure_definition(const struct code *code, uint32_t operand)
{
    const struct insn *insn = code_definition(code, operand);
    return insn && insn->guard == NONE ? insn : NULL;
}

bool code_literal(const struct code *code, uint32_t operand, uint64_t *bits)
{
    if (is_register(operand))
        return false;
    const struct constant *constant = &code->constants.at[operand & ~CONSTANT_FLAG];
    *bits = constant->bits;
    return !constant->variable && !constant->unknown;
}

bool code_in_loop(const struct code *code, uint32_t block, uint32_t header)
{
    uint32_t loop = code->blocks.at[block].loop;
    while (loop != NONE && loop != header)
        loop = code->blocks.at[loop].outer_loop;
    return loop == header;
}

bool code_on_two_sides(const struct code *code, uint32_t a, uint32_t b)
{
    uint32_t first = code->insns.at[a].block, second = code->insns.at[b].block;
    const struct basic_block *block = &code->blocks.at[first], *other = &code->blocks.at[second];
    return first != second && block->deciders.count == 1 && other->deciders.count == 1 &&
           block->deciders.at[0] == other->deciders.at[0] && block->postdominator == other->postdominator;
}

bool insn_is(const struct insn *insn, const char *opcode)
{
    return insn && insn->ptx && *insn->ptx->mnemonic->opcode == *opcode &&
           strcmp(insn->ptx->mnemonic->opcode, opcode) == 0;
}

uint32_t insn_address_carriers(const struct insn *insn)
{
    if (insn->op == OP_WINDOW)
        return insn->variant == WINDOW_TO_GENERIC;
    if (insn->op != OP_ALU || ptx_type_bits(insn->alu.op.result_type) != 64)
        return 0;
    return insn->variant == FLOW_ADD || insn->variant == FLOW_SELECT      ? 3
           : insn->variant == FLOW_MAD                                    ? 4
           : insn->variant == FLOW_MOVE || insn->variant == FLOW_SUBTRACT ? 1
                                                                          : 0;
}
