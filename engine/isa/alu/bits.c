/* Logic, shifts, byte permutations and bit fields. */
#include "engine/isa/alu/handlers.h"

VECTOR_LOOP(alu_and, 2, to_result(op, (a & b)))
VECTOR_LOOP(alu_or, 2, to_result(op, a | b))
VECTOR_LOOP(alu_xor, 2, to_result(op, a ^ b))
VECTOR_LOOP(alu_not, 1, to_result(op, ~a))
PLAIN_LOOP(alu_logical_not, 1, to_result(op, a) == 0)

/* Unlike C's shifts, these take any amount. */
static inline uint32_t shift_left_32(uint32_t value, uint32_t amount)
{
    return value << (amount & 31) & -(uint32_t)(amount < 32);
}

static inline uint32_t shift_right_32(uint32_t value, uint32_t amount)
{
    return value >> (amount & 31) & -(uint32_t)(amount < 32);
}

static inline uint64_t all_ones_if_below_64(uint64_t amount)
{
    return -((low_bits(amount, 32) - 64) >> 63);
}

static inline uint64_t shift_left(uint64_t value, uint64_t amount)
{
    return value << (amount & 63) & all_ones_if_below_64(amount);
}

static inline uint64_t shift_right(const struct alu_op *op, uint64_t value, uint64_t amount)
{
    uint64_t whole = (uint64_t)from_source(op, value), fill = -(whole >> 63 & op->signed_types);
    return ((whole ^ fill) >> (amount & 63) & all_ones_if_below_64(amount)) ^ fill;
}

WORD_LOOP(alu_shift_left_32, 2, shift_left_32(a, b))
WORD_LOOP(alu_shift_right_u32, 2, shift_right_32(a, b))
WORD_LOOP(alu_shift_right_s32, 2, (uint32_t)((int32_t)a >> (b < 31 ? b : 31)))
VECTOR_LOOP(alu_shift_left, 2, to_result(op, shift_left(a, b)))
VECTOR_LOOP(alu_shift_right, 2, to_result(op, shift_right(op, a, b)))

/* A position or width of 0 to 32, by .clamp or .wrap. */
static inline uint32_t limited(const struct alu_op *op, uint32_t amount)
{
    amount &= op->flags & M_CLAMP ? UINT32_MAX : 31;
    return amount < 32 ? amount : 32;
}

WORD_LOOP(alu_funnel_left, 3, shift_left_32(b, limited(op, c)) | shift_right_32(a, 32 - limited(op, c)))
WORD_LOOP(alu_funnel_right, 3, shift_left_32(b, 32 - limited(op, c)) | shift_right_32(a, limited(op, c)))

static inline uint32_t choose_bits(uint32_t choice, uint32_t if_set, uint32_t if_clear)
{
    return (choice & if_set) | (~choice & if_clear);
}

/* The function of `b` and `c` whose truth table is the low four bits of `table`. */
static inline uint32_t look_up_2(uint32_t b, uint32_t c, uint32_t table)
{
    return choose_bits(b, choose_bits(c, -(table >> 3 & 1), -(table >> 2 & 1)),
                       choose_bits(c, -(table >> 1 & 1), -(table & 1)));
}

HANDLER(alu_look_up)
{
    uint32_t table = sources[3]->at[0]; /* a literal */
    for (unsigned i = 0; i < count; i++) {
        uint32_t a = sources[0]->at[i], b = sources[1]->at[i], c = sources[2]->at[i];
        results[0]->at[i] = choose_bits(a, look_up_2(b, c, table >> 4), look_up_2(b, c, table));
    }
    for (unsigned i = 0; op->result_count > 1 && i < count; i++)
        results[1]->at[i] = combine_predicates(op, results[0]->at[i] != 0, sources[4]->at[i] & 1);
}

/* The low three bits of `control` pick a byte of b:a, and the fourth asks for its sign instead. */
static inline uint32_t pick_byte(uint32_t a, uint32_t b, uint32_t control)
{
    uint32_t byte = (control & 4 ? b : a) >> (control & 3) * 8 & 0xff;
    return control & 8 ? -(byte >> 7) & 0xff : byte;
}

static inline uint32_t permute(uint32_t a, uint32_t b, uint32_t control)
{
    return pick_byte(a, b, control) | pick_byte(a, b, control >> 4) << 8 | pick_byte(a, b, control >> 8) << 16 |
           pick_byte(a, b, control >> 12) << 24;
}

static const uint16_t mode_controls[][4] = {
    [PERMUTE_F4E] = {0x3210, 0x4321, 0x5432, 0x6543}, [PERMUTE_B4E] = {0x5670, 0x6701, 0x7012, 0x0123},
    [PERMUTE_RC8] = {0x0000, 0x1111, 0x2222, 0x3333}, [PERMUTE_ECL] = {0x3210, 0x3211, 0x3222, 0x3333},
    [PERMUTE_ECR] = {0x0000, 0x1110, 0x2210, 0x3210}, [PERMUTE_RC16] = {0x1010, 0x3232, 0x1010, 0x3232},
};

WORD_LOOP(alu_permute, 3, permute(a, b, c))
PLAIN_LOOP(alu_permute_by_mode, 3, permute(a, b, mode_controls[op->variant][c & 3]))

static uint64_t extract_field(const struct alu_op *op, uint64_t value, uint32_t position, uint32_t length)
{
    return length ? (uint64_t)extend(shift_right(op, value, position), length < 64 ? length : 64, signed_type(op, 0))
                  : 0;
}

WORD_LOOP(alu_extract_field_u32, 3, shift_right_32(a, b & 0xff) & ~shift_left_32(UINT32_MAX, c & 0xff))
PLAIN_LOOP(alu_extract_field, 3, to_result(op, extract_field(op, a, b & 0xff, c & 0xff)))

HANDLER(alu_insert_field)
{
    for (unsigned i = 0; i < count; i++) {
        uint32_t position = sources[2]->at[i] & 0xff, length = sources[3]->at[i] & 0xff;
        uint64_t field = shift_left(~shift_left(UINT64_MAX, length), position);
        results[0]->at[i] =
            to_result(op, (shift_left(sources[0]->at[i], position) & field) | (sources[1]->at[i] & ~field));
    }
}

PLAIN_LOOP(alu_field_mask, 2, shift_left_32(~shift_left_32(UINT32_MAX, limited(op, b)), limited(op, a)))
PLAIN_LOOP(alu_extend_field, 2, to_result(op, extract_field(op, a, 0, limited(op, b))))

static unsigned leading_zeros(uint64_t value, unsigned bits)
{
    value = low_bits(value, bits);
    return value ? __builtin_clzll(value) - (64 - bits) : bits;
}

static uint32_t find_highest(const struct alu_op *op, uint64_t value)
{
    bool negative = signed_type(op, 0) && from_source(op, value) < 0;
    unsigned zeros = leading_zeros(negative ? ~value : value, op->source_bits);
    if (zeros == op->source_bits)
        return UINT32_MAX;
    return op->flags & M_SHIFTAMT ? zeros : op->source_bits - 1 - zeros;
}

static uint64_t reverse(uint64_t value)
{
    value = (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
    value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
    value = (value & 0x0f0f0f0f0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0f);
    return __builtin_bswap64(value);
}

static uint32_t find_nth(uint32_t mask, uint32_t base, int32_t offset)
{
    if (offset == 0)
        return shift_right_32(mask, base) & 1 ? base : UINT32_MAX;
    int step = offset > 0 ? 1 : -1;
    for (uint32_t position = base; position < 32; position += step) {
        offset -= mask >> position & 1 ? step : 0;
        if (offset == 0)
            return position;
    }
    return UINT32_MAX;
}

PLAIN_LOOP(alu_find_highest, 1, find_highest(op, a))
PLAIN_LOOP(alu_count_leading_zeros, 1, leading_zeros(a, op->source_bits))
VECTOR_LOOP(alu_count_ones, 1, __builtin_popcountll(low_bits(a, op->source_bits)))
PLAIN_LOOP(alu_reverse, 1, reverse(a) >> (64 - op->source_bits))
PLAIN_LOOP(alu_find_nth, 3, find_nth(a, b, (int32_t)c))
