/* cvt. A signed result has its sign extended through the lane, as its register may be wider than its type. */
#include "engine/isa/alu/floats.h"

static inline int64_t integer_source(const struct alu_op *op, uint64_t bits)
{
    return extend(bits, op->source_bits, signed_type(op, 1));
}

static inline uint64_t integer_result(const struct alu_op *op, uint64_t value)
{
    return (uint64_t)extend(value, op->result_bits, signed_type(op, 0));
}

static uint64_t highest_result(const struct alu_op *op)
{
    return low_bits(UINT64_MAX, op->result_bits - signed_type(op, 0));
}

static int64_t lowest_result(const struct alu_op *op)
{
    return signed_type(op, 0) ? (int64_t)~highest_result(op) : 0;
}

static uint64_t resize_saturated(const struct alu_op *op, int64_t value)
{
    if (signed_type(op, 1) && value < 0)
        return (uint64_t)(value < lowest_result(op) ? lowest_result(op) : value);
    return (uint64_t)value > highest_result(op) ? highest_result(op) : (uint64_t)value;
}

VECTOR_LOOP(alu_extend_s32, 1, (uint64_t)extend(a, 32, true))
VECTOR_LOOP(alu_resize, 1, integer_result(op, (uint64_t)integer_source(op, a)))
PLAIN_LOOP(alu_resize_saturated, 1, resize_saturated(op, integer_source(op, a)))

WORD_LOOP(alu_f32_from_s32, 1, f32_to_bits((float)(int32_t)a))
WORD_LOOP(alu_f16_from_f32, 1, f16_result(f32_from_bits(a)))
WORD_LOOP(alu_bf16_from_f32, 1, bf16_result(f32_from_bits(a)))
WORD_LOOP(alu_f16x2_from_f32, 2, f16_result(f32_from_bits(a)) << 16 | f16_result(f32_from_bits(b)))
WORD_LOOP(alu_bf16x2_from_f32, 2, bf16_result(f32_from_bits(a)) << 16 | bf16_result(f32_from_bits(b)))
WORD_LOOP(alu_f32_from_f16, 1, f32_result(f16_to_float(a)))
WORD_LOOP(alu_f32_from_bf16, 1, a << 16)

/* In cvt, .ftz concerns .f32 alone, and the GPU ignores it on the way to .f16. */
static uint32_t flags_for(const struct alu_op *op, enum ptx_type type)
{
    return type == PTX_F32 && op->result_type != PTX_F16 ? op->flags : op->flags & ~M_FTZ;
}

static double float_source(const struct alu_op *op, uint64_t bits)
{
    return float_read(op->source_types[0], bits, flags_for(op, op->source_types[0]));
}

static uint64_t float_result(const struct alu_op *op, double value)
{
    return float_write(op->result_type, value, op->rounding, flags_for(op, op->result_type));
}

static uint64_t float_from_integer(const struct alu_op *op, int64_t value)
{
    enum { F64_PRECISION = F64_FRACTION_BITS + 1 };
    bool negative = signed_type(op, 1) && value < 0;
    uint64_t magnitude = negative ? -(uint64_t)value : (uint64_t)value;
    unsigned dropped = magnitude >> F64_PRECISION ? 64 - F64_PRECISION - __builtin_clzll(magnitude) : 0;
    uint64_t kept = magnitude;
    if (dropped && op->result_type == PTX_F64)
        kept = format_round_off(magnitude, dropped, op->rounding, negative);
    else if (dropped) /* an odd last bit tells the next rounding that something was lost */
        kept = magnitude >> dropped | (low_bits(magnitude, dropped) != 0);
    double rounded = (double)kept * (1 << dropped);
    return float_result(op, negative ? -rounded : rounded);
}

static double round_to_integral(const struct alu_op *op, double value)
{
    switch (op->rounding) {
    case ROUND_TO_ZERO:
        return trunc(value);
    case ROUND_DOWN:
        return floor(value);
    case ROUND_UP:
        return ceil(value);
    default:
        return rint(value);
    }
}

static uint64_t integer_from_float(const struct alu_op *op, double value)
{
    if (isnan(value))
        return op->source_bits == 64 || op->result_bits == 64 ? integer_result(op, UINT64_C(1) << (op->result_bits - 1))
                                                              : 0;
    value = round_to_integral(op, value);
    if (value <= (double)lowest_result(op))
        return (uint64_t)lowest_result(op);
    if (value >= (double)highest_result(op))
        return highest_result(op);
    return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

/* To or from .f64 a NaN keeps its sign and the top of its payload, and becomes quiet. */
static uint64_t convert_nan(const struct alu_op *op, double nan)
{
    /* Flushing is an .f32 operation, which leaves no payload. */
    if (op->flags & M_FTZ && op->source_types[0] == PTX_F32)
        nan = f32_from_bits(F32_NAN);
    uint64_t bits = f64_to_bits(nan) | F64_QUIET;
    if (op->result_type == PTX_F64)
        return bits;
    uint64_t infinity = float_result(op, copysign(INFINITY, nan));
    return infinity | low_bits(bits, F64_FRACTION_BITS) >> (F64_FRACTION_BITS - __builtin_ctzll(infinity));
}

static uint64_t float_from_float(const struct alu_op *op, uint64_t bits)
{
    double value = float_source(op, bits);
    if (isnan(value) && !(op->flags & (M_SAT | M_LIMITS)) && (op->source_bits == 64 || op->result_bits == 64))
        return convert_nan(op, value);
    return float_result(op, op->flags & M_INTEGRAL ? round_to_integral(op, value) : value);
}

/* .rna is done in integer arithmetic, which truncates a NaN and under .satfinite takes it for an overflow. */
static uint32_t tf32_from_f32(const struct alu_op *op, uint32_t bits)
{
    if (op->flags & M_RNA && isnan(f32_from_bits(bits)))
        return (bits >> TF32_UNUSED_BITS) - ((op->flags & M_SATFINITE) != 0);
    return float_from_float(op, bits);
}

static uint64_t pair(const struct alu_op *op, uint64_t upper, uint64_t lower)
{
    return float_result(op, float_source(op, upper)) << op->result_bits / 2 | float_result(op, float_source(op, lower));
}

PLAIN_LOOP(alu_float_from_integer, 1, float_from_integer(op, integer_source(op, a)))
PLAIN_LOOP(alu_integer_from_float, 1, integer_from_float(op, float_source(op, a)))
PLAIN_LOOP(alu_float_from_float, 1, float_from_float(op, a))
PLAIN_LOOP(alu_tf32_from_f32, 1, tf32_from_f32(op, a) << TF32_UNUSED_BITS)
PLAIN_LOOP(alu_pair_from_floats, 2, pair(op, a, b))
PLAIN_LOOP(alu_pair_from_pair, 1, pair(op, a >> op->source_bits / 2, a))

static uint32_t pack(uint64_t upper, uint64_t lower, uint64_t rest, unsigned bits, bool is_signed)
{
    rest = rest << bits | low_bits((uint64_t)saturate((int32_t)upper, bits, is_signed), bits);
    return (uint32_t)(rest << bits | low_bits((uint64_t)saturate((int32_t)lower, bits, is_signed), bits));
}

PLAIN_LOOP(alu_pack_16, 2, pack(a, b, 0, 16, signed_type(op, 0)))
PLAIN_LOOP(alu_pack_8, 3, pack(a, b, c, 8, signed_type(op, 0)))
PLAIN_LOOP(alu_pack_4, 3, pack(a, b, c, 4, signed_type(op, 0)))
PLAIN_LOOP(alu_pack_2, 3, pack(a, b, c, 2, signed_type(op, 0)))
