/* Says which arithmetic is plain integer algebra, whose results can be told for many blocks at once. */
#include "engine/ir/decode/decoder.h"

#include <string.h>

static bool is_plain_integer(enum ptx_type type)
{
    return (type >= PTX_B16 && type <= PTX_B64) || (type >= PTX_U16 && type <= PTX_U64) ||
           (type >= PTX_S16 && type <= PTX_S64);
}

static const struct {
    const char *opcode, *modifier; /* its only one beside its types, or NULL */
    uint8_t sources, shape, holds_for;
} shapes[] = {
    {"add", NULL, 2, SHAPE_SUM, 0},
    {"sub", NULL, 2, SHAPE_DIFFERENCE, 0},
    {"mul", "lo", 2, SHAPE_PRODUCT, 0},
    {"mul", "wide", 2, SHAPE_PRODUCT, 0},
    {"mad", "lo", 3, SHAPE_PRODUCT, 0},
    {"mad", "wide", 3, SHAPE_PRODUCT, 0},

    {"neg", NULL, 1, SHAPE_NEGATION, 0},
    {"not", NULL, 1, SHAPE_NEGATION, 0},
    {"cvt", NULL, 1, SHAPE_COPY, 0},
    {"shl", NULL, 2, SHAPE_SHIFT_LEFT, 0},
    {"shr", NULL, 2, SHAPE_SHIFT_RIGHT, 0},
    {"div", NULL, 2, SHAPE_QUOTIENT, 0},
    {"rem", NULL, 2, SHAPE_REMAINDER, 0},
    {"mul", "hi", 2, SHAPE_HIGH_PRODUCT, 0},
    {"and", NULL, 2, SHAPE_MASK, 0},
    {"or", NULL, 2, SHAPE_OR_XOR, 0},
    {"xor", NULL, 2, SHAPE_OR_XOR, 0},
    {"bfi", NULL, 4, SHAPE_INSERTION, 0},
    {"min", NULL, 2, SHAPE_EXTREME, IF_LESS},
    {"max", NULL, 2, SHAPE_EXTREME, IF_GREATER},
    {"setp", "eq", 2, SHAPE_COMPARISON, IF_EQUAL},
    {"setp", "ne", 2, SHAPE_COMPARISON, IF_LESS | IF_GREATER},
    {"setp", "lt", 2, SHAPE_COMPARISON, IF_LESS},
    {"setp", "lo", 2, SHAPE_COMPARISON, IF_LESS},
    {"setp", "le", 2, SHAPE_COMPARISON, IF_LESS | IF_EQUAL},
    {"setp", "ls", 2, SHAPE_COMPARISON, IF_LESS | IF_EQUAL},
    {"setp", "gt", 2, SHAPE_COMPARISON, IF_GREATER},
    {"setp", "hi", 2, SHAPE_COMPARISON, IF_GREATER},
    {"setp", "ge", 2, SHAPE_COMPARISON, IF_GREATER | IF_EQUAL},
    {"setp", "hs", 2, SHAPE_COMPARISON, IF_GREATER | IF_EQUAL},
};

/* A cvt may write a register that is wider than its type, and then wraps where the register would not. */
static bool fills_its_register(const struct decoder *decoder)
{
    const struct ptx_operand *result = decoder->ptx->operands;
    return result->kind == PTX_REGISTER &&
           ptx_type_bits(decoder->code->functions.at[decoder->function].body->register_types[result->index]) ==
               ptx_type_bits(decoder->insn.alu.op.result_type);
}

void decode_algebra(struct decoder *decoder)
{
    const struct ptx_mnemonic *mnemonic = decoder->ptx->mnemonic;
    struct insn *insn = &decoder->insn;
    const struct alu_op *op = &insn->alu.op;
    const uint32_t modifiers = mnemonic->modifier_count - mnemonic->type_count;
    if (insn_is(insn, "selp"))
        insn->alu.shape = SHAPE_SELECTION;
    if (insn_is(insn, "mov") && op->source_count == 1 && op->result_count == 1)
        insn->alu.shape = SHAPE_COPY;
    if (!is_plain_integer(op->source_types[0]) || !is_plain_integer(mnemonic->types[0]) || modifiers > 1)
        return;
    for (size_t i = 0; i < COUNT_OF(shapes) && !insn->alu.shape; i++)
        if (op->source_count == shapes[i].sources && strcmp(mnemonic->opcode, shapes[i].opcode) == 0 &&
            (shapes[i].modifier ? ptx_has(mnemonic, shapes[i].modifier) : !modifiers) &&
            (shapes[i].shape != SHAPE_COPY || fills_its_register(decoder))) {
            insn->alu.shape = shapes[i].shape;
            insn->alu.holds_for = shapes[i].holds_for;
        }
}
