/* Rounding a double to a narrower floating-point format, in integer arithmetic. */
#include "engine/isa/alu/formats.h"

enum { F64_BIAS = 1023, F64_SPECIAL_EXPONENT = 0x7ff };

static const struct layout {
    uint8_t exponent_bits, fraction_bits;
    uint32_t largest, infinity;
} layouts[] = {
    [FORMAT_F16] = {5, 10, 0x7bff, 0x7c00},    [FORMAT_BF16] = {8, 7, 0x7f7f, 0x7f80},
    [FORMAT_TF32] = {8, 10, 0x3fbff, 0x3fc00}, [FORMAT_F32] = {8, 23, 0x7f7fffff, 0x7f800000},
    [FORMAT_E4M3] = {4, 3, 0x7e, 0x7e},        [FORMAT_E5M2] = {5, 2, 0x7b, 0x7c},
    [FORMAT_E2M1] = {2, 1, 0x7, 0x7},          [FORMAT_E2M3] = {2, 3, 0x1f, 0x1f},
    [FORMAT_E3M2] = {3, 2, 0x1f, 0x1f},
};

float format_widen(enum float_format format, uint32_t bits)
{
    switch (format) {
    case FORMAT_F16:
        return f16_to_float((uint16_t)bits);
    case FORMAT_BF16:
        return bf16_to_float((uint16_t)bits);
    case FORMAT_TF32:
        return f32_from_bits(bits << TF32_UNUSED_BITS);
    case FORMAT_E4M3:
        return e4m3_to_float((uint8_t)bits);
    case FORMAT_E5M2:
        return e5m2_to_float((uint8_t)bits);
    case FORMAT_E2M1:
    case FORMAT_E2M3:
    case FORMAT_E3M2:
        return tiny_to_float(bits, layouts[format].exponent_bits, layouts[format].fraction_bits);
    case FORMAT_UE8M0:
        return ue8m0_to_float((uint8_t)bits);
    default:
        return f32_from_bits(bits);
    }
}

static bool rounds_toward_zero(enum rounding rounding, bool negative)
{
    return rounding == ROUND_TO_ZERO || rounding == (negative ? ROUND_UP : ROUND_DOWN);
}

uint64_t format_round_off(uint64_t magnitude, unsigned dropped, enum rounding rounding, bool negative)
{
    uint64_t half = UINT64_C(1) << (dropped - 1), kept = magnitude >> dropped, lost = magnitude & (2 * half - 1);
    if (rounding == ROUND_NEAREST)
        return kept + (lost + (kept & 1) > half);
    if (rounding == ROUND_NEAREST_AWAY)
        return kept + (lost >= half);
    return kept + (lost && !rounds_toward_zero(rounding, negative));
}

/* The sign is dropped, and the magnitude is rounded up or towards zero. */
static uint32_t narrow_to_power(double value, enum rounding rounding, bool finite)
{
    enum { BIAS = 127, LARGEST = 254, NOT_A_NUMBER };
    const uint64_t bits = f64_to_bits(value) << 1 >> 1;
    const bool is_inexact = bits << (64 - F64_FRACTION_BITS) != 0;
    const int exponent = (int)(bits >> F64_FRACTION_BITS);
    const int power = exponent - F64_BIAS + BIAS + (is_inexact && rounding == ROUND_UP);
    if (exponent == F64_SPECIAL_EXPONENT && is_inexact)
        return NOT_A_NUMBER;
    return power < 0 ? 0 : power <= LARGEST ? power : finite ? LARGEST : NOT_A_NUMBER;
}

uint32_t format_narrow(enum float_format format, double value, enum rounding rounding, bool finite)
{
    if (format == FORMAT_UE8M0)
        return narrow_to_power(value, rounding, finite);
    const struct layout *layout = &layouts[format];
    uint64_t bits = f64_to_bits(value);
    bool negative = bits >> 63;
    unsigned sign_position = layout->exponent_bits + layout->fraction_bits;
    uint32_t sign = (uint32_t)negative << sign_position;
    uint32_t overflow = finite ? layout->largest : layout->infinity;
    int exponent = (int)(bits >> F64_FRACTION_BITS) & F64_SPECIAL_EXPONENT;
    uint64_t significand = bits & ((UINT64_C(1) << F64_FRACTION_BITS) - 1);
    if (exponent == F64_SPECIAL_EXPONENT)
        return significand ? (UINT32_C(1) << sign_position) - 1 : sign | overflow;
    significand |= (uint64_t)(exponent != 0) << F64_FRACTION_BITS;

    /* Counted from the least normal binade, as the significand's leading one adds itself to the exponent field. */
    int binade = exponent - F64_BIAS + (1 << (layout->exponent_bits - 1)) - 2;
    int dropped = F64_FRACTION_BITS - layout->fraction_bits + (binade < 0 ? -binade : 0);
    uint64_t magnitude = (uint64_t)(binade < 0 ? 0 : binade) << layout->fraction_bits;
    magnitude += format_round_off(significand, dropped < 63 ? dropped : 63, rounding, negative);
    if (magnitude > layout->largest)
        magnitude = rounds_toward_zero(rounding, negative) ? layout->largest : overflow;
    return sign | (uint32_t)magnitude;
}
