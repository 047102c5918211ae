/* Integer arithmetic, carry chains included. */
#include "engine/isa/alu/handlers.h"

WORD_LOOP(alu_add_32, 2, a + b)
WORD_LOOP(alu_subtract_32, 2, a - b)
WORD_LOOP(alu_multiply_32, 2, (a * b))
WORD_LOOP(alu_multiply_add_32, 3, (a * b) + c)
WORD_LOOP(alu_min_s32, 2, (int32_t)a < (int32_t)b ? a : b)
WORD_LOOP(alu_max_s32, 2, (int32_t)a > (int32_t)b ? a : b)
WORD_LOOP(alu_min_u32, 2, a < b ? a : b)
WORD_LOOP(alu_max_u32, 2, a > b ? a : b)

static inline uint64_t product_s32(uint64_t a, uint64_t b)
{
    return (uint64_t)((int64_t)(int32_t)a * (int32_t)b);
}

static inline uint64_t product_u32(uint64_t a, uint64_t b)
{
    return (uint64_t)(uint32_t)a * (uint32_t)b;
}

VECTOR_LOOP(alu_multiply_wide_s32, 2, product_s32(a, b))
VECTOR_LOOP(alu_multiply_wide_u32, 2, product_u32(a, b))
VECTOR_LOOP(alu_multiply_add_wide_s32, 3, product_s32(a, b) + c)
VECTOR_LOOP(alu_multiply_add_wide_u32, 3, product_u32(a, b) + c)

/* The whole product of sources of up to 32 bits. */
static inline uint64_t product(const struct alu_op *op, uint64_t a, uint64_t b)
{
    return (uint64_t)from_source(op, a) * (uint64_t)from_source(op, b);
}

static uint64_t high_product(const struct alu_op *op, uint64_t a, uint64_t b)
{
    if (op->source_bits < 64)
        return to_result(op, product(op, a, b) >> op->source_bits);
    return signed_type(op, 0) ? (uint64_t)((__int128)(int64_t)a * (int64_t)b >> 64)
                              : (uint64_t)((unsigned __int128)a * b >> 64);
}

/* The sum, which under .sat is of two .s32. */
static uint64_t accumulate(const struct alu_op *op, uint64_t a, uint64_t b)
{
    return to_result(op, op->flags & M_SAT ? (uint64_t)saturate((int64_t)(int32_t)a + (int32_t)b, 32, true) : a + b);
}

VECTOR_LOOP(alu_add, 2, to_result(op, a + b))
VECTOR_LOOP(alu_subtract, 2, to_result(op, a - b))
VECTOR_LOOP(alu_negate, 1, to_result(op, -a))
VECTOR_LOOP(alu_absolute, 1, to_result(op, from_source(op, a) < 0 ? -a : a))
VECTOR_LOOP(alu_multiply, 2, to_result(op, (a * b)))
VECTOR_LOOP(alu_multiply_add, 3, to_result(op, (a * b) + c))
VECTOR_LOOP(alu_multiply_wide, 2, to_result(op, product(op, a, b)))
VECTOR_LOOP(alu_multiply_high, 2, to_result(op, product(op, a, b) >> (uint64_t)op->source_bits))
PLAIN_LOOP(alu_multiply_add_wide, 3, to_result(op, product(op, a, b) + c))
PLAIN_LOOP(alu_multiply_high_64, 2, high_product(op, a, b))
PLAIN_LOOP(alu_multiply_add_high, 3, accumulate(op, high_product(op, a, b), c))
PLAIN_LOOP(alu_add_saturated, 2, accumulate(op, a, b))
PLAIN_LOOP(alu_subtract_saturated, 2, (uint32_t)saturate((int64_t)(int32_t)a - (int32_t)b, 32, true))
PLAIN_LOOP(alu_add_pairs, 2, low_bits(a + b, 16) | low_bits((a >> 16) + (b >> 16), 16) << 16)

static inline bool is_less(const struct alu_op *op, uint64_t a, uint64_t b, unsigned bits)
{
    return order_key(a, bits, signed_type(op, 0)) < order_key(b, bits, signed_type(op, 0));
}

/* The low `bits` of a value, or under .relu zero if it is negative. */
static inline uint64_t rectify(const struct alu_op *op, uint64_t value, unsigned bits)
{
    uint64_t relu = (op->flags & M_RELU) != 0;
    return low_bits(value, bits) & ((value >> (bits - 1) & relu) - 1);
}

static inline uint64_t least(const struct alu_op *op, uint64_t a, uint64_t b, unsigned bits)
{
    return rectify(op, is_less(op, a, b, bits) ? a : b, bits);
}

static inline uint64_t greatest(const struct alu_op *op, uint64_t a, uint64_t b, unsigned bits)
{
    return rectify(op, is_less(op, a, b, bits) ? b : a, bits);
}

VECTOR_LOOP(alu_min, 2, least(op, a, b, op->source_bits))
VECTOR_LOOP(alu_max, 2, greatest(op, a, b, op->source_bits))
PLAIN_LOOP(alu_min_pairs, 2, least(op, a, b, 16) | least(op, a >> 16, b >> 16, 16) << 16)
PLAIN_LOOP(alu_max_pairs, 2, greatest(op, a, b, 16) | greatest(op, a >> 16, b >> 16, 16) << 16)
PLAIN_LOOP(alu_add_distance, 3, to_result(op, c + (is_less(op, a, b, op->source_bits) ? b - a : a - b)))

/* PTX leaves division by zero to the machine. An sm_90 GPU gives all ones, as quotient and as remainder. */
static inline uint64_t divide(const struct alu_op *op, uint64_t a, uint64_t b, bool wants_remainder)
{
    int64_t dividend = from_source(op, a), divisor = from_source(op, b);
    if (divisor == 0)
        return UINT64_MAX;
    if (((uint64_t)dividend | (uint64_t)divisor) <= UINT32_MAX)
        return wants_remainder ? (uint32_t)dividend % (uint32_t)divisor : (uint32_t)dividend / (uint32_t)divisor;
    if (!signed_type(op, 0))
        return wants_remainder ? (uint64_t)dividend % (uint64_t)divisor : (uint64_t)dividend / (uint64_t)divisor;
    if (divisor == -1) /* the host traps on the least dividend */
        return wants_remainder ? 0 : -(uint64_t)dividend;
    return (uint64_t)(wants_remainder ? dividend % divisor : dividend / divisor);
}

PLAIN_LOOP(alu_divide, 2, to_result(op, divide(op, a, b, false)))
PLAIN_LOOP(alu_remainder, 2, to_result(op, divide(op, a, b, true)))

static uint32_t product_24(const struct alu_op *op, uint64_t a, uint64_t b)
{
    int64_t whole = extend(a, 24, signed_type(op, 0)) * extend(b, 24, signed_type(op, 0));
    return (uint32_t)(op->flags & M_HI ? whole >> 16 : whole);
}

PLAIN_LOOP(alu_multiply_24, 2, product_24(op, a, b))
PLAIN_LOOP(alu_multiply_add_24, 3, accumulate(op, product_24(op, a, b), c))

/* Multiplies the elements of `a` by as many bytes of `b`. */
static inline uint32_t dot_product(const struct alu_op *op, uint64_t a, uint64_t b, uint64_t sum, unsigned element_bits)
{
    for (unsigned i = 0; i < 32 / element_bits; i++)
        sum +=
            extend(a >> i * element_bits, element_bits, signed_type(op, 0)) * extend(b >> i * 8, 8, signed_type(op, 1));
    return (uint32_t)sum;
}

PLAIN_LOOP(alu_dot_product_4, 3, dot_product(op, a, b, c, 8))
PLAIN_LOOP(alu_dot_product_2, 3, dot_product(op, a, op->flags &M_HI ? b >> 16 : b, c, 16))

static void add_in_chain(const struct alu_op *op, struct lanes *const results[], unsigned lane, uint64_t a, uint64_t b,
                         bool carry)
{
    unsigned __int128 sum = (unsigned __int128)to_result(op, a) + to_result(op, b) + carry;
    results[0]->at[lane] = to_result(op, (uint64_t)sum);
    if (op->writes_carry)
        results[1]->at[lane] = (uint64_t)(sum >> op->result_bits);
}

static bool carry_in(const struct alu_op *op, const struct lanes *const sources[], unsigned lane, bool otherwise)
{
    return op->reads_carry ? sources[op->source_count - 1]->at[lane] & 1 : otherwise;
}

HANDLER(alu_add_carry)
{
    for (unsigned i = 0; i < count; i++)
        add_in_chain(op, results, i, sources[0]->at[i], sources[1]->at[i], carry_in(op, sources, i, false));
}

/* The hardware adds the complement, so its flag is set where there is no borrow. That shows if addc reads it. */
HANDLER(alu_subtract_carry)
{
    for (unsigned i = 0; i < count; i++)
        add_in_chain(op, results, i, sources[0]->at[i], ~sources[1]->at[i], carry_in(op, sources, i, true));
}

HANDLER(alu_multiply_add_carry)
{
    for (unsigned i = 0; i < count; i++) {
        uint64_t a = sources[0]->at[i], b = sources[1]->at[i];
        uint64_t half = op->flags & M_HI ? high_product(op, a, b) : a * b;
        add_in_chain(op, results, i, half, sources[2]->at[i], carry_in(op, sources, i, false));
    }
}
