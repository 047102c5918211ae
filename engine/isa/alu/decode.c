/* Finds an instruction's row in ops.def, and from it the handler and the type of each operand. */
#include <string.h>

#include "engine/isa/alu/handlers.h"

/* Sets of types. */
#define TYPE(name) (UINT64_C(1) << PTX_##name)
#define NONE TYPE(NO_TYPE)
#define PRED TYPE(PRED)
#define B16 TYPE(B16)
#define B32 TYPE(B32)
#define B64 TYPE(B64)
#define B128 TYPE(B128)
#define U4 TYPE(U4)
#define U32 TYPE(U32)
#define U64 TYPE(U64)
#define S4 TYPE(S4)
#define S32 TYPE(S32)
#define S64 TYPE(S64)
#define F16 TYPE(F16)
#define F16X2 TYPE(F16X2)
#define BF16 TYPE(BF16)
#define BF16X2 TYPE(BF16X2)
#define TF32 TYPE(TF32)
#define F32 TYPE(F32)
#define F64 TYPE(F64)
#define BITS (B16 | B32 | B64)
#define INT2 TYPE(OTHER_TYPE) /* the parser has no name for .u2 and .s2 */
#define INT8 (TYPE(U8) | TYPE(S8))
#define INT16 (TYPE(U16) | TYPE(S16))
#define INT32 (U32 | S32)
#define INT64 (U64 | S64)
#define INT (INT16 | INT32 | INT64)
#define INT16X2 (TYPE(U16X2) | TYPE(S16X2))
#define HALF (F16 | BF16)
#define HALF_PAIR (F16X2 | BF16X2)
#define TINY_PAIR (TYPE(E4M3X2) | TYPE(E5M2X2) | TYPE(E2M1X2) | TYPE(E2M3X2) | TYPE(E3M2X2))
#define SCALE_PAIR TYPE(UE8M0X2)
#define F32X2 TYPE(F32X2)
#define NARROW (HALF | HALF_PAIR | F32)
#define SCALAR_FLOAT (HALF | F32 | F64)
#define COMPARABLE (BITS | INT | NARROW | F64)
#define ANY16 (B16 | INT16 | HALF)
#define ANY32 (B32 | INT32 | HALF_PAIR | F32)
#define ANY64 (B64 | INT64 | F64)
#define ANY (ANY16 | ANY32 | ANY64)

/* Padded with zeros, so that comparing two takes no call. */
struct word {
    char text[16];
};

static const struct form {
    struct word opcode;
    uint64_t first_types, second_types;
    uint32_t needs, allows;
    const char *operands;
    alu_function *run;
} forms[] = {
#define OP(opcode, first, second, needs, allows, operands, handler) \
    {{opcode}, first, second, needs, allows, operands, handler},
#include "engine/isa/alu/ops.def"
#undef OP
};

static const struct modifier_row {
    struct word spelling;
    uint32_t flag;
    uint8_t rounding, variant, secondary;
} modifiers[] = {
#define MODIFIER(text, ...) {.spelling = {text}, .flag = __VA_ARGS__},
#include "engine/isa/alu/modifiers.def"
#undef MODIFIER
};

/* Text too long for any row gives the empty word, which none has. */
static struct word word_from(const char *text)
{
    struct word word = {{0}};
    size_t length = strlen(text);
    if (length < sizeof word.text)
        memcpy(word.text, text, length);
    return word;
}

static bool same_word(const struct word *a, const struct word *b)
{
    return memcmp(a->text, b->text, sizeof a->text) == 0;
}

static const struct modifier_row *find_modifier(const char *text)
{
    struct word word = word_from(text);
    for (size_t i = 0; i < sizeof modifiers / sizeof *modifiers; i++)
        if (same_word(&modifiers[i].spelling, &word))
            return &modifiers[i];
    return NULL;
}

static bool is_signed(const struct ptx_mnemonic *mnemonic, enum ptx_type type)
{
    return type == PTX_OTHER_TYPE ? ptx_has(mnemonic, "s2") : ptx_type_is_signed(type);
}

/* False if a modifier is neither a type nor known. */
static bool decode_modifiers(const struct ptx_mnemonic *mnemonic, struct alu_op *op)
{
    uint32_t unexplained = mnemonic->modifier_count - mnemonic->type_count;
    for (uint32_t i = 0; unexplained && i < mnemonic->modifier_count; i++) {
        const struct modifier_row *row = find_modifier(mnemonic->modifiers[i]);
        if (!row)
            continue;
        op->flags |= row->flag;
        op->rounding = row->rounding ? row->rounding : op->rounding;
        op->variant = row->variant ? row->variant : op->variant;
        op->secondary = row->secondary ? row->secondary : op->secondary;
        unexplained--;
    }
    for (unsigned i = 0; i < 3; i++)
        op->signed_types |= is_signed(mnemonic, mnemonic->types[i]) << i;
    return !unexplained;
}

static bool is_value(const struct ptx_operand *operand, bool is_result)
{
    if (is_result)
        return operand->kind == PTX_REGISTER || operand->kind == PTX_SINK;
    return operand->kind == PTX_REGISTER || operand->kind == PTX_SPECIAL || operand->kind == PTX_INTEGER ||
           operand->kind == PTX_SINGLE || operand->kind == PTX_DOUBLE || operand->kind == PTX_SYMBOL;
}

/* Adds the values of an operand to `count`. False if it is not made of values, or makes more than `limit`. */
static bool count_values(const struct ptx_operand *operand, bool is_result, unsigned limit, uint8_t *count)
{
    bool has_items = operand->kind == PTX_VECTOR || operand->kind == PTX_PAIR;
    uint32_t values = has_items ? operand->item_count : 1;
    if (values > limit - *count)
        return false;
    for (uint32_t i = 0; i < values; i++)
        if (!is_value(has_items ? &operand->items[i] : operand, is_result))
            return false;
    *count += values;
    return values > 0;
}

static bool count_operands(const struct ptx_insn *insn, struct alu_op *op)
{
    if (insn->operand_count < 2 || !count_values(&insn->operands[0], true, ALU_MAX_RESULTS, &op->result_count))
        return false;
    for (uint32_t i = 1; i < insn->operand_count; i++)
        if (!count_values(&insn->operands[i], false, ALU_MAX_SOURCES, &op->source_count))
            return false;
    return true;
}

static bool fits(const struct form *form, const struct ptx_mnemonic *mnemonic, const struct alu_op *op)
{
    if (!(form->first_types >> mnemonic->types[0] & 1) || !(form->second_types >> mnemonic->types[1] & 1))
        return false;
    if ((form->needs && !(op->flags & form->needs)) || op->flags & ~(form->needs | form->allows))
        return false;
    const char *sources = strchr(form->operands, '=') + 1;
    return strcspn(form->operands, "c=") == op->result_count && strcspn(sources, "c") == op->source_count;
}

static enum ptx_type bits_type(unsigned bits)
{
    return bits == 8 ? PTX_B8 : bits == 16 ? PTX_B16 : bits == 32 ? PTX_B32 : PTX_B64;
}

static enum ptx_type operand_type(char letter, const struct ptx_mnemonic *mnemonic)
{
    enum ptx_type first = mnemonic->types[0];
    switch (letter) {
    case 't':
        return first;
    case 's':
        return mnemonic->types[1];
    case 'w':
        return first == PTX_S16 ? PTX_S32 : first == PTX_U16 ? PTX_U32 : first == PTX_S32 ? PTX_S64 : PTX_U64;
    case 'h':
        return bits_type(ptx_type_bits(first) / 2);
    case 'q':
        return bits_type(ptx_type_bits(first) / 4);
    case 'u':
        return PTX_U32;
    default:
        return PTX_PRED;
    }
}

static void adopt(const struct form *form, const struct ptx_mnemonic *mnemonic, struct alu_op *op)
{
    op->run = form->run;
    op->writes_carry = form->operands[op->result_count] == 'c';
    op->result_count += op->writes_carry;
    const char *sources = form->operands + op->result_count + 1;
    op->reads_carry = sources[op->source_count] == 'c';
    op->source_count += op->reads_carry;
    op->result_type = operand_type(form->operands[0], mnemonic);
    for (unsigned i = 0; i < op->source_count; i++)
        op->source_types[i] = operand_type(sources[i], mnemonic);
    op->result_bits = ptx_type_bits(op->result_type);
    op->source_bits = ptx_type_bits(op->source_types[0]);
}

static bool has_selector(const struct ptx_insn *insn)
{
    for (uint32_t i = 0; i < insn->operand_count; i++)
        if (insn->operands[i].kind == PTX_REGISTER && insn->operands[i].name)
            return true;
    return false;
}

bool alu_decode(const struct ptx_insn *insn, struct alu_op *op)
{
    const struct ptx_mnemonic *mnemonic = insn->mnemonic;
    *op = (struct alu_op){0};
    if (!count_operands(insn, op) || !decode_modifiers(mnemonic, op))
        return false;
    struct word opcode = word_from(mnemonic->opcode);
    for (const struct form *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
        if (same_word(&form->opcode, &opcode) && fits(form, mnemonic, op)) {
            adopt(form, mnemonic, op);
            bool is_video = opcode.text[0] == 'v';
            return is_video ? alu_decode_selectors(insn, op) : !has_selector(insn);
        }
    }
    return false;
}
