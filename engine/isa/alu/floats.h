/* Reading and writing the elements of floating-point registers, under an instruction's modifiers. */
#ifndef ENGINE_ISA_ALU_FLOATS_H
#define ENGINE_ISA_ALU_FLOATS_H

#include <math.h>

#include "engine/isa/alu/handlers.h"

#define F64_INVALID UINT64_C(0xfff8000000000000)
#define F64_QUIET (UINT64_C(1) << 51)

static const struct float_type {
    uint8_t format; /* enum float_format; none for .f64 */
    uint8_t element_bits, elements;
    float least_normal;
} float_types[PTX_OTHER_TYPE + 1] = {
    [PTX_F16] = {FORMAT_F16, 16, 1, 0x1p-14F},    [PTX_F16X2] = {FORMAT_F16, 16, 2, 0x1p-14F},
    [PTX_BF16] = {FORMAT_BF16, 16, 1, 0x1p-126F}, [PTX_BF16X2] = {FORMAT_BF16, 16, 2, 0x1p-126F},
    [PTX_F32] = {FORMAT_F32, 32, 1, 0x1p-126F},   [PTX_TF32] = {FORMAT_TF32, 32, 1, 0x1p-126F},
    [PTX_E4M3X2] = {FORMAT_E4M3, 8, 2, 0x1p-6F},  [PTX_E5M2X2] = {FORMAT_E5M2, 8, 2, 0x1p-14F},
    [PTX_E2M1X2] = {FORMAT_E2M1, 4, 2, 1},        [PTX_E2M3X2] = {FORMAT_E2M3, 8, 2, 1},
    [PTX_E3M2X2] = {FORMAT_E3M2, 8, 2, 0x1p-2F},  [PTX_UE8M0X2] = {FORMAT_UE8M0, 8, 2, 0},
    [PTX_F32X2] = {FORMAT_F32, 32, 2, 0x1p-126F}, [PTX_F64] = {0, 64, 1, 0},
};

/* The value of the lowest element. Of the flags, M_FTZ counts. */
static inline double float_read(enum ptx_type type, uint64_t bits, uint32_t flags)
{
    if (type == PTX_F64)
        return f64_from_bits(bits);
    float value = type == PTX_F32 ? f32_from_bits(bits) : format_widen(float_types[type].format, bits);
    return flags & M_FTZ && fabsf(value) < float_types[type].least_normal ? copysignf(0, value) : value;
}

/* One element, under M_FTZ, M_SAT, M_RELU and M_SATFINITE. */
uint64_t float_write(enum ptx_type type, double value, enum rounding rounding, uint32_t flags);

/* For vectorised loops: `?:` would keep the compiler from computing both values, lest one trap. */
static inline uint32_t choose(bool condition, uint32_t if_true, uint32_t if_false)
{
    return (if_true & -(uint32_t)condition) | (if_false & ~-(uint32_t)condition);
}

/* The three below round to nearest with no branch, and give the GPU's NaN in place of the host's. */
static inline uint32_t f32_result(float value)
{
    return choose(isnan(value), F32_NAN, f32_to_bits(value));
}

static inline uint32_t bf16_result(float value)
{
    uint32_t bits = f32_to_bits(value);
    return choose(isnan(value), F32_NAN, bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static inline uint32_t f16_result(float value)
{
    float magnitude = fabsf(value);
    uint32_t bits = f32_to_bits(magnitude), sign = f32_to_bits(value) >> 31 << 15;
    uint32_t normal = (bits - ((127U - 15U) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    /* The last place of 0.5 as a float is that of the subnormal numbers, so the addition rounds to it. */
    uint32_t subnormal = f32_to_bits(magnitude + 0.5F) - f32_to_bits(0.5F);
    uint32_t number = choose(magnitude < 0x1p-14F, subnormal, normal < 0x7c00 ? normal : 0x7c00);
    return choose(isnan(value), F32_NAN >> 16, sign | number);
}

/* If `value` is a NaN: the first of the operands that is one, made quiet, or else that of an invalid operation. */
static inline uint64_t f64_result(double value, uint64_t first, uint64_t second, uint64_t third)
{
    if (!isnan(value))
        return f64_to_bits(value);
    return (isnan(f64_from_bits(first))    ? first
            : isnan(f64_from_bits(second)) ? second
            : isnan(f64_from_bits(third))  ? third
                                           : F64_INVALID) |
           F64_QUIET;
}

/* As PTX orders them: a NaN loses to a number, and -0 is below +0. */
static inline double float_min(double x, double y)
{
    return isnan(y) || x < y || (x == y && signbit(x)) ? x : y;
}

static inline double float_max(double x, double y)
{
    return isnan(y) || x > y || (x == y && !signbit(x)) ? x : y;
}

#endif
