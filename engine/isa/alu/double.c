/* Arithmetic on .f64. Unlike the narrower formats, it passes on the payload of a NaN. */
#include <fenv.h>

#include "engine/isa/alu/floats.h"

#define GROSS_NAN UINT64_C(0x7fffffff00000000)
#define D(lane) f64_from_bits(lane)

/* The call through a volatile pointer keeps the compiler from moving arithmetic across the change of mode. */
static void run_directed(alu_function *volatile loop, const struct alu_op *op, struct lanes *const results[],
                         const struct lanes *const sources[], unsigned count)
{
    fesetround(op->rounding == ROUND_TO_ZERO ? FE_TOWARDZERO : op->rounding == ROUND_DOWN ? FE_DOWNWARD : FE_UPWARD);
    loop(op, results, sources, count);
    fesetround(FE_TONEAREST);
}

/* Defines a handler whose expression is computed in the instruction's rounding mode. */
#define ROUNDED_LOOP(name, arity, expression)                       \
    static alu_function name##_loop;                                \
    VECTOR_LOOP(name##_loop, arity, expression)                     \
    HANDLER(name)                                                   \
    {                                                               \
        if (op->rounding == ROUND_NEAREST)                          \
            name##_loop(op, results, sources, count);               \
        else                                                        \
            run_directed(name##_loop, op, results, sources, count); \
    }

ROUNDED_LOOP(alu_add_f64, 2, f64_result(D(a) + D(b), b, a, a))
ROUNDED_LOOP(alu_subtract_f64, 2, f64_result(D(a) - D(b), b, a, a))
ROUNDED_LOOP(alu_multiply_f64, 2, f64_result(D(a) * D(b), b, a, a))
ROUNDED_LOOP(alu_fma_f64, 3, f64_result(fma(D(a), D(b), D(c)), b, c, a))
ROUNDED_LOOP(alu_divide_f64, 2, f64_result(D(a) / D(b), a, b, b))
ROUNDED_LOOP(alu_reciprocal_f64, 1, f64_result(1 / D(a), a, a, a))
ROUNDED_LOOP(alu_root_f64, 1, f64_result(sqrt(D(a)), a, a, a))

PLAIN_LOOP(alu_reciprocal_root_f64, 1, f64_result(1 / sqrt(D(a)), a, a, a))
PLAIN_LOOP(alu_min_f64, 2, f64_result(float_min(D(a), D(b)), b, a, a))
PLAIN_LOOP(alu_max_f64, 2, f64_result(float_max(D(a), D(b)), b, a, a))
PLAIN_LOOP(alu_negate_f64, 1, f64_result(-D(a), a, a, a))
PLAIN_LOOP(alu_absolute_f64, 1, f64_result(fabs(D(a)), a, a, a))

/* The gross approximations read and write only the upper word, and flush what is subnormal. */
static double upper_word(double value)
{
    value = D(f64_to_bits(value) >> 32 << 32);
    return fpclassify(value) == FP_SUBNORMAL ? copysign(0, value) : value;
}

static uint64_t gross_result(double value)
{
    return isnan(value) ? GROSS_NAN : f64_to_bits(upper_word(value));
}

PLAIN_LOOP(alu_gross_reciprocal, 1, gross_result(1 / upper_word(D(a))))
PLAIN_LOOP(alu_gross_reciprocal_root, 1, gross_result(1 / sqrt(upper_word(D(a)))))
