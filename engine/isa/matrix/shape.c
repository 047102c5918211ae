/* Decodes the modifiers that mma, wmma and wgmma have in common. */
#include "engine/isa/matrix/shape.h"

#include <stdlib.h>
#include <string.h>

#include "engine/isa/alu/formats.h"
#include "engine/isa/matrix/matrix.h"

enum { MAX_EXTENT = 256 };

static bool take_extent(const char **text, char letter, unsigned *extent)
{
    if (**text != letter)
        return false;
    char *end;
    unsigned long value = strtoul(*text + 1, &end, 10);
    *text = end;
    *extent = (unsigned)value;
    return value > 0 && value <= MAX_EXTENT;
}

bool shape_decode(const struct ptx_mnemonic *mnemonic, struct shape *shape)
{
    for (uint32_t i = 0; i < mnemonic->modifier_count; i++) {
        const char *text = mnemonic->modifiers[i];
        if (take_extent(&text, 'm', &shape->m) && take_extent(&text, 'n', &shape->n) &&
            take_extent(&text, 'k', &shape->k) && !*text)
            return shape->m % BLOCK_LINES == 0 && shape->n % BLOCK_LINES == 0;
    }
    return false;
}

bool shape_suits_wmma(struct shape shape, enum ptx_type type)
{
    bool large = shape.m * shape.n == 256 && shape.k == 16, small = shape.m == 8 && shape.n == 8;
    bool for_tf32 = shape.m == 16 && shape.n == 16 && shape.k == 8;
    switch (type) {
    case PTX_F16:
    case PTX_BF16:
    case PTX_S8:
    case PTX_U8:
        return large;
    case PTX_TF32:
        return for_tf32;
    case PTX_F32:
        return large || for_tf32;
    case PTX_S32:
        return large || (small && (shape.k == 32 || shape.k == 128));
    case PTX_F64:
    case PTX_S4:
    case PTX_U4:
    case PTX_B1:
        return small && shape.k * ptx_type_bits(type) == (type == PTX_F64 ? 256 : 128);
    default:
        return false;
    }
}

static bool is_in_a_byte(enum ptx_type type)
{
    return ptx_type_is_float(type) && ptx_type_bits(type) == 8;
}

static bool accumulates(enum ptx_type factor, enum ptx_type sum)
{
    switch (factor) {
    case PTX_F16:
    case PTX_E4M3:
    case PTX_E5M2:
    case PTX_E2M3:
    case PTX_E3M2:
    case PTX_PADDED_E2M1:
        return sum == PTX_F16 || sum == PTX_F32;
    case PTX_BF16:
    case PTX_TF32:
    case PTX_E2M1:
        return sum == PTX_F32;
    case PTX_F64:
        return sum == PTX_F64;
    case PTX_S8:
    case PTX_U8:
    case PTX_S4:
    case PTX_U4:
    case PTX_B1:
        return sum == PTX_S32;
    default:
        return false;
    }
}

static bool types_agree(const struct product *product)
{
    enum ptx_type a = product->a_type, b = product->b_type;
    return accumulates(a, product->c_type) && accumulates(b, product->c_type) && accumulates(a, product->d_type) &&
           ptx_type_bits(a) == ptx_type_bits(b) && (a == b || is_in_a_byte(a) || product->d_type == PTX_S32);
}

bool product_decode(const struct ptx_mnemonic *mnemonic, unsigned k, struct product *product)
{
    if (!types_agree(product))
        return false;
    product->sparse = ptx_has(mnemonic, "sp") || ptx_has(mnemonic, "sp::ordered_metadata");
    product->saturates = ptx_has(mnemonic, "satfinite");
    product->uses_xor = ptx_has(mnemonic, "xor");
    product->rounding = ptx_has(mnemonic, "rz")   ? ROUND_TO_ZERO
                        : ptx_has(mnemonic, "rm") ? ROUND_DOWN
                        : ptx_has(mnemonic, "rp") ? ROUND_UP
                                                  : ROUND_NEAREST;
    unsigned line_bits = k * ptx_type_bits(product->a_type);
    if (line_bits % (WORD_BITS << product->sparse) || line_bits > MAX_LINE_WORDS * WORD_BITS)
        return false;
    product->b_words = line_bits / WORD_BITS;
    product->a_words = product->b_words >> product->sparse;
    if (product->sparse && (product->a_type == PTX_F64 || product->a_type == PTX_B1))
        return false;
    return !product->saturates || product->d_type == PTX_S32;
}

unsigned scale_count_decode(const struct ptx_mnemonic *mnemonic)
{
    if (!ptx_has(mnemonic, "block_scale"))
        return 0;
    return ptx_has(mnemonic, "kind::mxf8f6f4")                                  ? 1
           : ptx_has(mnemonic, "scale_vec::4X") || ptx_has(mnemonic, "block16") ? 4
                                                                                : 2;
}

bool layout_is_row(const struct ptx_mnemonic *mnemonic, unsigned which)
{
    for (uint32_t i = 0; i < mnemonic->modifier_count; i++) {
        bool is_row = strcmp(mnemonic->modifiers[i], "row") == 0;
        if ((is_row || strcmp(mnemonic->modifiers[i], "col") == 0) && which-- == 0)
            return is_row;
    }
    return false;
}

static bool is_scalar(const struct ptx_operand *operand)
{
    return operand->kind == PTX_REGISTER || operand->kind == PTX_INTEGER || operand->kind == PTX_SINGLE ||
           operand->kind == PTX_DOUBLE || operand->kind == PTX_SINK;
}

unsigned operand_width(const struct ptx_operand *operand)
{
    if (operand->kind != PTX_VECTOR)
        return is_scalar(operand);
    for (uint32_t i = 0; i < operand->item_count; i++)
        if (!is_scalar(&operand->items[i]))
            return 0;
    return operand->item_count;
}
