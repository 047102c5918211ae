/* The video instructions: on one part of a register, or on its two halves or four bytes at once. */
#include <stdlib.h>
#include <string.h>

#include "engine/isa/alu/handlers.h"

/*
 * A scalar instruction's selector holds the width of a part in its upper byte and its position in the lower.
 * A SIMD instruction's holds, for d, a bit for each element written; for a and b, a nibble for each element, which
 * is its index in b:a.
 */
enum { SELECT_D, SELECT_A, SELECT_B, WHOLE_REGISTER = 32 << 8 };

static const uint16_t default_selectors[][3] = {
    {WHOLE_REGISTER, WHOLE_REGISTER, WHOLE_REGISTER}, {0x3, 0x10, 0x32}, {0xf, 0x3210, 0x7654}};

unsigned alu_element_bits(const struct alu_op *op)
{
    return op->elements > 1 && !(op->flags & M_ADD) &&
                   !memcmp(op->selectors, default_selectors[op->elements / 2], sizeof op->selectors)
               ? 32 / op->elements
               : 0;
}

static bool decode_part(const char *name, uint16_t *selector)
{
    unsigned bits = name[0] == 'b' ? 8 : 16, index = (unsigned)(name[1] - '0');
    *selector = (uint16_t)(bits << 8 | index * bits);
    return index < 32 / bits && !name[2];
}

static bool decode_elements(const char *name, unsigned elements, bool is_mask, uint16_t *selector)
{
    size_t digits = strlen(name + 1);
    if (name[0] != (elements == 4 ? 'b' : 'h') || (is_mask ? digits == 0 : digits != elements))
        return false;
    *selector = 0;
    for (const char *digit = name + 1; *digit; digit++) {
        unsigned index = (unsigned)(*digit - '0');
        if (index >= (is_mask ? elements : 2 * elements))
            return false;
        *selector = (uint16_t)(is_mask ? *selector | 1U << index : (unsigned)*selector << 4 | index);
    }
    return true;
}

bool alu_decode_selectors(const struct ptx_insn *insn, struct alu_op *op)
{
    op->elements = strchr(insn->mnemonic->opcode, '4') ? 4 : strchr(insn->mnemonic->opcode, '2') ? 2 : 1;
    memcpy(op->selectors, default_selectors[op->elements / 2], sizeof op->selectors);
    for (uint32_t i = 0; i < insn->operand_count; i++) {
        const char *name = insn->operands[i].kind == PTX_REGISTER ? insn->operands[i].name : NULL;
        if (!name)
            continue;
        if (i > SELECT_B || (name[0] != 'b' && name[0] != 'h'))
            return false;
        if (op->elements == 1 ? !decode_part(name, &op->selectors[i])
                              : !decode_elements(name, op->elements, i == SELECT_D, &op->selectors[i]))
            return false;
    }
    return true;
}

typedef int64_t video_function(const struct alu_op *op, int64_t x, int64_t y);

/* A comparison names no type for d. */
static bool is_signed(const struct alu_op *op, unsigned operand)
{
    return signed_type(op, op->flags & M_COMPARE ? operand - 1 : operand);
}

static int64_t limit(const struct alu_op *op, int64_t value, unsigned bits)
{
    return op->flags & M_SAT ? saturate(value, bits, signed_type(op, 0)) : value;
}

static uint64_t merge(uint64_t into, int64_t value, unsigned position, unsigned bits)
{
    return into ^ low_bits(into >> position ^ (uint64_t)value, bits) << position;
}

static int64_t part(const struct alu_op *op, unsigned operand, uint64_t value)
{
    return extend(value >> (op->selectors[operand] & 0xff), op->selectors[operand] >> 8, is_signed(op, operand));
}

static uint32_t run_scalar(const struct alu_op *op, uint64_t a, uint64_t b, uint64_t c, video_function *function)
{
    int64_t value = function(op, part(op, SELECT_A, a), part(op, SELECT_B, b));
    if (op->flags & M_ADD)
        return (uint32_t)(c + (uint64_t)value);
    return (uint32_t)merge(c, value, op->selectors[SELECT_D] & 0xff, op->selectors[SELECT_D] >> 8);
}

static int64_t element(const struct alu_op *op, unsigned operand, uint64_t both, unsigned index)
{
    unsigned bits = 32 / op->elements;
    return extend(both >> (op->selectors[operand] >> 4 * index & 0xf) * bits, bits, is_signed(op, operand));
}

static uint32_t run_simd(const struct alu_op *op, uint64_t a, uint64_t b, uint64_t c, video_function *function)
{
    unsigned bits = 32 / op->elements;
    uint64_t both = b << 32 | (uint32_t)a;
    for (unsigned i = 0; i < op->elements; i++) {
        if (!(op->selectors[SELECT_D] >> i & 1))
            continue;
        int64_t value = limit(op, function(op, element(op, SELECT_A, both, i), element(op, SELECT_B, both, i)), bits);
        c = op->flags & M_ADD ? c + (uint64_t)value : merge(c, value, i * bits, bits);
    }
    return (uint32_t)c;
}

static void run(const struct alu_op *op, struct lanes *result, const struct lanes *const sources[], unsigned count,
                video_function *function)
{
    for (unsigned i = 0; i < count; i++) {
        uint64_t a = sources[0]->at[i], b = sources[1]->at[i], c = op->source_count > 2 ? sources[2]->at[i] : 0;
        result->at[i] = op->elements == 1 ? run_scalar(op, a, b, c, function) : run_simd(op, a, b, c, function);
    }
}

/* Defines a handler from an expression in the extended elements `x` and `y`. */
#define VIDEO_LOOP(name, expression)                                             \
    static int64_t name##_element(const struct alu_op *op, int64_t x, int64_t y) \
    {                                                                            \
        (void)op;                                                                \
        return expression;                                                       \
    }                                                                            \
    HANDLER(name)                                                                \
    {                                                                            \
        run(op, results[0], sources, count, name##_element);                     \
    }

static unsigned shift_amount(const struct alu_op *op, int64_t amount)
{
    return op->flags & M_WRAP ? amount & 31 : (uint64_t)amount < 32 ? amount : 32;
}

VIDEO_LOOP(alu_video_add, x + y)
VIDEO_LOOP(alu_video_subtract, x - y)
VIDEO_LOOP(alu_video_distance, llabs(x - y))
VIDEO_LOOP(alu_video_min, x < y ? x : y)
VIDEO_LOOP(alu_video_max, x > y ? x : y)
VIDEO_LOOP(alu_video_average, (x + y + (x + y >= 0)) >> 1)
VIDEO_LOOP(alu_video_compare, (op->variant & RELATION(uint64_t, x, y)) != 0)
VIDEO_LOOP(alu_video_shift_left, (int64_t)((uint64_t)x << shift_amount(op, y)))
VIDEO_LOOP(alu_video_shift_right, x >> shift_amount(op, y))
