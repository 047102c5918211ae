/* setp, set and testp. */
#include "engine/isa/alu/floats.h"

static inline bool holds_for(const struct alu_op *op, uint32_t relation)
{
    return (op->variant & relation) != 0;
}

static inline uint32_t relate_32(const struct alu_op *op, uint32_t a, uint32_t b)
{
    uint32_t bias = ~signed_type(op, 0) << 31;
    return RELATION(uint32_t, (int32_t)(a ^ bias), (int32_t)(b ^ bias));
}

static inline uint64_t relate_integers(const struct alu_op *op, uint64_t a, uint64_t b, bool is_signed)
{
    return RELATION(uint64_t, order_key(a, op->source_bits, is_signed), order_key(b, op->source_bits, is_signed));
}

static inline uint32_t relate_f32(float x, float y)
{
    return RELATION(uint32_t, x, y) | (-(uint32_t)isunordered(x, y) & UNORDERED);
}

WORD_LOOP(alu_compare_32, 2, holds_for(op, relate_32(op, a, b)))
VECTOR_LOOP(alu_compare_integers, 2, -(relate_integers(op, a, b, signed_type(op, 0)) & op->variant) >> 63)
WORD_LOOP(alu_compare_f32, 2, holds_for(op, relate_f32(f32_from_bits(a), f32_from_bits(b))))

static bool has_pairs(const struct alu_op *op)
{
    return float_types[op->source_types[0]].elements == 2;
}

/* Compares the lowest elements. */
static bool compare(const struct alu_op *op, uint64_t a, uint64_t b)
{
    enum ptx_type type = op->source_types[0];
    if (!float_types[type].elements)
        return holds_for(op, relate_integers(op, a, b, ptx_type_is_signed(type)));
    double x = float_read(type, a, op->flags), y = float_read(type, b, op->flags);
    return holds_for(op, isunordered(x, y) ? UNORDERED : RELATION(uint32_t, x, y));
}

/* Two answers: for the two elements of a pair, or else the comparison and its opposite. */
static void answer(const struct alu_op *op, const struct lanes *const sources[], unsigned lane, bool answers[2])
{
    uint64_t a = sources[0]->at[lane], b = sources[1]->at[lane];
    answers[0] = compare(op, a, b);
    answers[1] = has_pairs(op) ? compare(op, a >> 16, b >> 16) : !answers[0];
    for (unsigned i = 0; op->flags & M_BOOLEAN && i < 2; i++)
        answers[i] = combine_predicates(op, answers[i], sources[2]->at[lane] & 1);
}

HANDLER(alu_set_predicates)
{
    for (unsigned lane = 0; lane < count; lane++) {
        bool answers[2];
        answer(op, sources, lane, answers);
        results[0]->at[lane] = answers[0];
        if (op->result_count > 1)
            results[1]->at[lane] = answers[1];
    }
}

HANDLER(alu_set)
{
    uint64_t truth = float_types[op->result_type].elements ? float_write(op->result_type, 1, ROUND_NEAREST, 0)
                                                           : low_bits(UINT64_MAX, has_pairs(op) ? 16 : op->result_bits);
    for (unsigned lane = 0; lane < count; lane++) {
        bool answers[2];
        answer(op, sources, lane, answers);
        results[0]->at[lane] =
            to_result(op, (answers[0] ? truth : 0) | (has_pairs(op) && answers[1] ? truth << 16 : 0));
    }
}

/* PTX counts zero as normal. */
static enum float_class classify(const struct alu_op *op, uint64_t bits)
{
    int kind = op->source_bits == 64 ? fpclassify(f64_from_bits(bits)) : fpclassify(f32_from_bits(bits));
    return kind == FP_NAN         ? CLASS_NAN
           : kind == FP_INFINITE  ? CLASS_INFINITE
           : kind == FP_SUBNORMAL ? CLASS_SUBNORMAL
                                  : CLASS_NORMAL;
}

PLAIN_LOOP(alu_test_class, 1, (op->variant & classify(op, a)) != 0)
