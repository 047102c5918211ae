/*
 * Arithmetic on .f32 and the 16-bit formats. The common .f32 forms use the host's own. The rest is computed in double,
 * either exactly or so that rounding it once more gives the correctly rounded result.
 */
#include <float.h>

#include "engine/isa/alu/floats.h"

#define F(word) f32_from_bits(word)

WORD_LOOP(alu_add_f32, 2, f32_result(F(a) + F(b)))
WORD_LOOP(alu_subtract_f32, 2, f32_result(F(a) - F(b)))
WORD_LOOP(alu_multiply_f32, 2, f32_result(F(a) * F(b)))
WORD_LOOP(alu_divide_f32, 2, f32_result(F(a) / F(b)))
WORD_LOOP(alu_fma_f32, 3, f32_result(fmaf(F(a), F(b), F(c))))
WORD_LOOP(alu_negate_f32, 1, f32_result(-F(a)))
WORD_LOOP(alu_absolute_f32, 1, f32_result(fabsf(F(a))))

static inline float flushed(uint32_t bits)
{
    return F(choose((bits & F32_INFINITY) == 0, bits & F32_SIGN, bits));
}

/* `doubled` is the same result from doubled operands. It tells one that is tiny, yet rounded up to a normal number. */
static inline uint32_t flushed_result(float value, float doubled)
{
    return choose(fabsf(doubled) < 2 * FLT_MIN, f32_to_bits(value) & F32_SIGN, f32_result(value));
}

static inline uint32_t flushed_fma(float x, float y, float z)
{
    return flushed_result(fmaf(x, y, z), fmaf(2 * x, y, 2 * z));
}

/* What --use_fast_math emits. A tiny sum is exact. */
WORD_LOOP(alu_add_ftz, 2, f32_result(flushed(f32_to_bits(flushed(a) + flushed(b)))))
WORD_LOOP(alu_subtract_ftz, 2, f32_result(flushed(f32_to_bits(flushed(a) - flushed(b)))))
WORD_LOOP(alu_multiply_ftz, 2, flushed_result(flushed(a) * flushed(b), 2 * flushed(a) * flushed(b)))
WORD_LOOP(alu_fma_ftz, 3, flushed_fma(flushed(a), flushed(b), flushed(c)))

/* Maps the bits of numbers to integers of the same order, and a NaN to `nan_key`. */
static inline int32_t f32_key(uint32_t bits, int32_t nan_key)
{
    int32_t magnitude = (int32_t)(bits & ~F32_SIGN);
    return magnitude > (int32_t)F32_INFINITY ? nan_key : magnitude ^ ((int32_t)bits >> 31);
}

static inline uint32_t lesser(uint32_t a, uint32_t b)
{
    return f32_key(a, INT32_MAX) < f32_key(b, INT32_MAX) ? a : b;
}

static inline uint32_t greater(uint32_t a, uint32_t b)
{
    return f32_key(a, INT32_MIN) > f32_key(b, INT32_MIN) ? a : b;
}

WORD_LOOP(alu_min_f32, 2, f32_result(F(lesser(a, b))))
WORD_LOOP(alu_max_f32, 2, f32_result(F(greater(a, b))))
WORD_LOOP(alu_min_of_three, 3, f32_result(F(lesser(lesser(a, b), c))))
WORD_LOOP(alu_max_of_three, 3, f32_result(F(greater(greater(a, b), c))))
PLAIN_LOOP(alu_copy_sign, 2, low_bits(b, op->result_bits - 1) | (a & UINT64_C(1) << (op->result_bits - 1)))

uint64_t float_write(enum ptx_type type, double value, enum rounding rounding, uint32_t flags)
{
    if (flags & M_SAT)
        value = value > 1 ? 1 : value > 0 ? value : 0;
    if (flags & M_RELU && value <= 0)
        value = 0;
    if (type == PTX_F64)
        return f64_to_bits(value);
    const struct float_type *layout = &float_types[type];
    if (flags & M_FTZ && fabs(value) < layout->least_normal) {
        /* A result is tiny if it would be so with an exponent of unlimited range. */
        double doubled = format_widen(layout->format, format_narrow(layout->format, 2 * value, rounding, false));
        value = fabs(doubled) < 2 * layout->least_normal ? copysign(0, value) : doubled / 2;
    }
    if (type == PTX_F32 && rounding == ROUND_NEAREST)
        return f32_result((float)value);
    return format_narrow(layout->format, value, rounding, flags & M_SATFINITE);
}

typedef double element_function(const struct alu_op *op, double x, double y, double z);

static inline uint64_t map_elements(const struct alu_op *op, uint64_t a, uint64_t b, uint64_t c,
                                    element_function *function)
{
    enum ptx_type type = op->result_type;
    uint64_t result = 0;
    for (unsigned shift = 0; shift < op->result_bits; shift += float_types[type].element_bits) {
        double value = function(op, float_read(type, a >> shift, op->flags), float_read(type, b >> shift, op->flags),
                                float_read(type, c >> shift, op->flags));
        result |= float_write(type, value, op->rounding, op->flags) << shift;
    }
    return result;
}

/* Defines a handler from an expression in the elements `x`, `y` and `z`. */
#define NARROW_LOOP(name, arity, expression)                                                   \
    static inline double name##_element(const struct alu_op *op, double x, double y, double z) \
    {                                                                                          \
        (void)op, (void)y, (void)z;                                                            \
        return expression;                                                                     \
    }                                                                                          \
    PLAIN_LOOP(name, arity, map_elements(op, a, b, c, name##_element))

/* An inexact sum is rounded to the neighbour whose last bit is odd, so that it cannot pass for a tie or an exact one.
 */
static inline double sum(const struct alu_op *op, double x, double y)
{
    double rounded = x + y;
    if (rounded == 0)
        return op->rounding == ROUND_DOWN ? -(-x - y) : rounded;
    double y_part = rounded - x, error = (x - (rounded - y_part)) + (y - y_part);
    uint64_t bits = f64_to_bits(rounded);
    if (!isfinite(rounded) || error == 0 || bits & 1)
        return rounded;
    return f64_from_bits((error > 0) == (rounded > 0) ? bits + 1 : bits - 1);
}

NARROW_LOOP(alu_add_narrow, 2, sum(op, x, y))
NARROW_LOOP(alu_subtract_narrow, 2, sum(op, x, -y))
NARROW_LOOP(alu_multiply_narrow, 2, (x * y))
NARROW_LOOP(alu_fma_narrow, 3, sum(op, (x * y), z))
NARROW_LOOP(alu_divide_narrow, 2, x / y)
NARROW_LOOP(alu_reciprocal_narrow, 1, 1 / x)
NARROW_LOOP(alu_root_narrow, 1, sqrt(x))
NARROW_LOOP(alu_negate_narrow, 1, -x)
NARROW_LOOP(alu_absolute_narrow, 1, fabs(x))

/* The first sources have 16 bits, and the last is an .f32. */
#define HALF_SOURCE(bits) float_read(op->source_types[0], bits, 0)
#define MIXED_SUM(x, last) float_write(PTX_F32, sum(op, x, last), op->rounding, op->flags)

PLAIN_LOOP(alu_add_mixed, 2, MIXED_SUM(HALF_SOURCE(a), F(b)))
PLAIN_LOOP(alu_subtract_mixed, 2, MIXED_SUM(HALF_SOURCE(a), -F(b)))
PLAIN_LOOP(alu_fma_mixed, 3, MIXED_SUM((HALF_SOURCE(a) * HALF_SOURCE(b)), F(c)))

/* The bits of the elements that are not the NaN with which a tensor copy fills what is out of bounds. */
static uint64_t in_bounds(uint64_t pair)
{
    enum { OUT_OF_BOUNDS_NAN = 0x7ff7 };
    return (low_bits(pair, 15) == OUT_OF_BOUNDS_NAN ? 0 : 0xffffU) |
           (low_bits(pair >> 16, 15) == OUT_OF_BOUNDS_NAN ? 0 : 0xffff0000U);
}

PLAIN_LOOP(alu_fma_in_bounds, 3, alu_fma_narrow_lane(op, a, b, c) & in_bounds(a) & in_bounds(b))

static inline double extreme(const struct alu_op *op, double x, double y, double (*pick)(double, double))
{
    if (op->flags & M_NAN && isunordered(x, y))
        return NAN;
    if (op->flags & M_XORSIGN_ABS)
        return copysign(pick(fabs(x), fabs(y)), !signbit(x) == !signbit(y) ? 1 : -1);
    return pick(x, y);
}

NARROW_LOOP(alu_min_narrow, 2, extreme(op, x, y, float_min))
NARROW_LOOP(alu_max_narrow, 2, extreme(op, x, y, float_max))

/* With three sources .abs comes without .xorsign. */
static inline double extreme_of_three(const struct alu_op *op, double x, double y, double z,
                                      double (*pick)(double, double))
{
    const double result = extreme(op, extreme(op, x, y, pick), z, pick);
    return op->flags & M_XORSIGN_ABS ? fabs(result) : result;
}

NARROW_LOOP(alu_min_of_three_narrow, 3, extreme_of_three(op, x, y, z, float_min))
NARROW_LOOP(alu_max_of_three_narrow, 3, extreme_of_three(op, x, y, z, float_max))

/* The approximate instructions give the nearest value, which is within PTX's bounds: see docs/accuracy.md. */
NARROW_LOOP(alu_divide_approximately, 2, fabs(y) > 0x1p126 ? x * copysign(0, y) : x / y)
NARROW_LOOP(alu_reciprocal_root_narrow, 1, 1 / sqrt(x))
NARROW_LOOP(alu_sine, 1, sin(x))
NARROW_LOOP(alu_cosine, 1, cos(x))
NARROW_LOOP(alu_logarithm, 1, log2(x))
NARROW_LOOP(alu_exponential, 1, exp2(x))
NARROW_LOOP(alu_hyperbolic_tangent, 1, tanh(x))
