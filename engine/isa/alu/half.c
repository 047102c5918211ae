/*
 * Vectorised arithmetic on the 16-bit formats, for the forms without modifiers. A float has over twice their
 * precision, so a sum or product that is rounded to it first still rounds correctly.
 */
#include "engine/isa/alu/floats.h"

/* An inexact sum is rounded to the neighbour whose last bit is odd, so that it cannot pass for a tie. */
static inline float sum_to_odd(float x, float y)
{
    float rounded = x + y, y_part = rounded - x, error = (x - (rounded - y_part)) + (y - y_part);
    uint32_t bits = f32_to_bits(rounded), truncated = bits - ((bits ^ f32_to_bits(error)) >> 31);
    return f32_from_bits(choose(fabsf(error) > 0, truncated | 1, bits));
}

/* Defines a handler from an expression in the elements `x`, `y` and `z`. The scalar forms drop the upper result. */
#define HALF_LOOP(name, format, arity, expression)                                          \
    static inline uint32_t name##_element(uint32_t a, uint32_t b, uint32_t c)               \
    {                                                                                       \
        float x = format##_to_float(a), y = format##_to_float(b), z = format##_to_float(c); \
        (void)z;                                                                            \
        return format##_result(expression);                                                 \
    }                                                                                       \
    WORD_LOOP(name, arity,                                                                  \
              (name##_element(a, b, c) | name##_element(a >> 16, b >> 16, c >> 16) << 16) & \
                  UINT32_MAX >> (32 - op->result_bits))

HALF_LOOP(alu_add_f16, f16, 2, x + y)
HALF_LOOP(alu_add_bf16, bf16, 2, x + y)
HALF_LOOP(alu_subtract_f16, f16, 2, x - y)
HALF_LOOP(alu_subtract_bf16, bf16, 2, x - y)
HALF_LOOP(alu_multiply_f16, f16, 2, (x * y))
HALF_LOOP(alu_multiply_bf16, bf16, 2, (x * y))
HALF_LOOP(alu_fma_f16, f16, 3, sum_to_odd((x * y), z))
