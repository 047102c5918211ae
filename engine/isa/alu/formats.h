/* The floating-point formats of PTX, to and from the host's float and double. */
#ifndef ENGINE_ISA_ALU_FORMATS_H
#define ENGINE_ISA_ALU_FORMATS_H

#include <stdbool.h>
#include <stdint.h>

/* .rn, .rz, .rm, .rp and .rna */
enum rounding { ROUND_NEAREST, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP, ROUND_NEAREST_AWAY };

/* A tf32 is counted here as its 19 bits, which a register holds shifted left by TF32_UNUSED_BITS. */
enum float_format {
    FORMAT_F16,
    FORMAT_BF16,
    FORMAT_TF32,
    FORMAT_F32,
    FORMAT_E4M3,
    FORMAT_E5M2,
    FORMAT_E2M1,
    FORMAT_E2M3,
    FORMAT_E3M2,
    FORMAT_UE8M0
};

enum { TF32_UNUSED_BITS = 13, F64_FRACTION_BITS = 52 };

/* The NaN that the GPU's arithmetic produces. */
#define F32_NAN UINT32_C(0x7fffffff)
#define F32_SIGN UINT32_C(0x80000000)
#define F32_INFINITY UINT32_C(0x7f800000)

/* clang-format off */
union f32_view { float value; uint32_t bits; };
union f64_view { double value; uint64_t bits; };
/* clang-format on */

static inline float f32_from_bits(uint32_t bits)
{
    return (union f32_view){.bits = bits}.value;
}

static inline uint32_t f32_to_bits(float value)
{
    return (union f32_view){.value = value}.bits;
}

static inline double f64_from_bits(uint64_t bits)
{
    return (union f64_view){.bits = bits}.value;
}

static inline uint64_t f64_to_bits(double value)
{
    return (union f64_view){.value = value}.bits;
}

/* Widening is exact, and has no branch, so that loops over it are vectorised. */
static inline float f16_to_float(uint16_t bits)
{
    uint32_t magnitude = bits & 0x7fffU;
    uint32_t normal = (magnitude << 13) + ((127U - 15U) << 23);
    uint32_t subnormal = f32_to_bits((float)(int32_t)magnitude * 0x1p-24F);
    uint32_t is_subnormal = -(uint32_t)(magnitude < 0x400U), is_special = -(uint32_t)(magnitude >= 0x7c00U);
    uint32_t wide = (subnormal & is_subnormal) | (normal & ~is_subnormal) | (F32_INFINITY & is_special);
    return f32_from_bits(wide | (uint32_t)(bits & 0x8000U) << 16);
}

static inline float bf16_to_float(uint16_t bits)
{
    return f32_from_bits((uint32_t)bits << 16);
}

/* Takes the register, and ignores its unused bits. */
static inline float tf32_to_float(uint32_t bits)
{
    return f32_from_bits(bits >> TF32_UNUSED_BITS << TF32_UNUSED_BITS);
}

static inline float e5m2_to_float(uint8_t bits)
{
    return f16_to_float((uint16_t)(bits << 8));
}

static inline float e4m3_to_float(uint8_t bits)
{
    float value = f16_to_float((uint16_t)((bits & 0x80U) << 8 | (bits & 0x7fU) << 7)) * 0x1p8F;
    return (bits & 0x7fU) == 0x7fU ? f32_from_bits(F32_NAN) : value;
}

/* The formats of 4 and 6 bits have neither infinity nor NaN. */
static inline float tiny_to_float(uint32_t bits, unsigned exponent_bits, unsigned fraction_bits)
{
    enum { F16_FRACTION_BITS = 10, F16_BIAS = 15 };
    const unsigned sign_position = exponent_bits + fraction_bits, bias = (1U << (exponent_bits - 1)) - 1;
    const uint32_t magnitude = bits & ((1U << sign_position) - 1), sign = bits >> sign_position & 1;
    return f16_to_float((uint16_t)(sign << 15 | magnitude << (F16_FRACTION_BITS - fraction_bits))) *
           (float)(1U << (F16_BIAS - bias));
}

/* A power of two, from 2^-127. */
static inline float ue8m0_to_float(uint8_t bits)
{
    return f32_from_bits(bits == UINT8_MAX ? F32_NAN : bits ? (uint32_t)bits << 23 : 1U << 22);
}

/* Bits above the format's are ignored. */
float format_widen(enum float_format format, uint32_t bits);

/* Drops the low bits, 1 to 63 of them, of a number's magnitude. */
uint64_t format_round_off(uint64_t magnitude, unsigned dropped, enum rounding rounding, bool negative);

/*
 * Rounds once. Every NaN gives the format's canonical one: all ones but the sign. With `finite`, what would be
 * infinite is the largest number instead; e4m3, and the narrower formats, which have no infinity, always behave so.
 */
uint32_t format_narrow(enum float_format format, double value, enum rounding rounding, bool finite);

static inline uint16_t f16_from_double(double value)
{
    return (uint16_t)format_narrow(FORMAT_F16, value, ROUND_NEAREST, false);
}

static inline uint16_t bf16_from_double(double value)
{
    return (uint16_t)format_narrow(FORMAT_BF16, value, ROUND_NEAREST, false);
}

#endif
