/* What the decoder and the handlers share: decoded modifiers, integer helpers and the loops over lanes. */
#ifndef ENGINE_ISA_ALU_HANDLERS_H
#define ENGINE_ISA_ALU_HANDLERS_H

#include "engine/isa/alu/alu.h"
#include "engine/isa/alu/formats.h"

enum modifier {
    M_LO = 1 << 0,
    M_HI = 1 << 1,
    M_WIDE = 1 << 2,
    M_RN = 1 << 3,
    M_DIRECTED = 1 << 4,
    M_RNA = 1 << 5,
    M_INTEGRAL = 1 << 6,
    M_FTZ = 1 << 7,
    M_SAT = 1 << 8,
    M_SATFINITE = 1 << 9,
    M_RELU = 1 << 10,
    M_APPROX = 1 << 11,
    M_FULL = 1 << 12,
    M_NAN = 1 << 13,
    M_XORSIGN_ABS = 1 << 14,
    M_OOB = 1 << 15,
    M_CC = 1 << 16,
    M_COMPARE = 1 << 17,
    M_BOOLEAN = 1 << 18,
    M_ADD = 1 << 19,
    M_LEFT = 1 << 20,
    M_RIGHT = 1 << 21,
    M_CLAMP = 1 << 22,
    M_WRAP = 1 << 23,
    M_SHIFTAMT = 1 << 24,
    M_VECTOR = 1 << 25,
    M_PACK = 1 << 26,
    M_PERMUTATION = 1 << 27,
    M_CLASS = 1 << 28,

    M_ROUND = M_RN | M_DIRECTED,
    M_ORDER = M_COMPARE | M_LO | M_HI,
    M_LIMITS = M_RELU | M_SATFINITE,
};

/* A comparison is the set of relations for which it holds, and a test of class likewise. */
enum relation { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };
enum float_class { CLASS_NORMAL = 1, CLASS_SUBNORMAL = 2, CLASS_INFINITE = 4, CLASS_NAN = 8 };
enum permutation { PERMUTE_F4E, PERMUTE_B4E, PERMUTE_RC8, PERMUTE_ECL, PERMUTE_ECR, PERMUTE_RC16 };
/* How a predicate result is combined with the last source. */
enum secondary { THEN_NOTHING, THEN_AND, THEN_OR, THEN_XOR };

#define OP(opcode, first, second, needs, allows, operands, handler) alu_function handler;
#include "engine/isa/alu/ops.def"
#undef OP

/* Fills `elements` and `selectors` of a video instruction. False if a selector is malformed. */
bool alu_decode_selectors(const struct ptx_insn *insn, struct alu_op *op);

/* `bits` is 1 to 64 in all of these. */
static inline uint64_t low_bits(uint64_t value, unsigned bits)
{
    return value & UINT64_MAX >> (64 - bits);
}

/* Extends the sign without an arithmetic shift, which AVX2 lacks for 64 bits. */
static inline int64_t extend(uint64_t value, unsigned bits, bool is_signed)
{
    uint64_t sign = -(uint64_t)is_signed & UINT64_C(1) << (bits - 1);
    return (int64_t)((low_bits(value, bits) ^ sign) - sign);
}

/* Maps integers of any type to signed ones of the same order. */
static inline int64_t order_key(uint64_t value, unsigned bits, bool is_signed)
{
    return (int64_t)(value << (64 - bits) ^ (uint64_t)!is_signed << 63);
}

/* Clamps to the range of a type of under 64 bits. */
static inline int64_t saturate(int64_t value, unsigned bits, bool is_signed)
{
    int64_t highest = (INT64_C(1) << (bits - is_signed)) - 1, lowest = is_signed ? -highest - 1 : 0;
    return value < lowest ? lowest : value > highest ? highest : value;
}

/* How two numbers relate, found without a branch. `type` is as wide as they are, as a vector's masks are. */
#define RELATION(type, x, y) \
    ((-(type)((x) < (y)) & LESS) | (-(type)((x) == (y)) & EQUAL) | (-(type)((x) > (y)) & GREATER))

/* 1 or 0. As a bool it would keep loops from being vectorised. */
static inline uint32_t signed_type(const struct alu_op *op, unsigned position)
{
    return op->signed_types >> position & 1;
}

static inline uint64_t to_result(const struct alu_op *op, uint64_t value)
{
    return low_bits(value, op->result_bits);
}

/* The value of a source that has the mnemonic's first type. */
static inline int64_t from_source(const struct alu_op *op, uint64_t value)
{
    return extend(value, op->source_bits, signed_type(op, 0));
}

static inline bool combine_predicates(const struct alu_op *op, bool result, bool other)
{
    return op->secondary == THEN_AND ? result && other : op->secondary == THEN_OR ? result || other : result != other;
}

#define HANDLER(name)                                                                                      \
    void name(const struct alu_op *op, struct lanes *const results[], const struct lanes *const sources[], \
              unsigned count)

/*
 * The macros below define a handler of one result from an expression in `op` and the sources `a`, `b` and `c`, of which
 * the first `arity` exist.
 */
#define SOURCE(index, arity) sources[(index) < (arity) ? (index) : 0]->at
#define LANE_FUNCTION(name, type, expression)                                       \
    static inline type name##_lane(const struct alu_op *op, type a, type b, type c) \
    {                                                                               \
        (void)op, (void)a, (void)b, (void)c;                                        \
        return expression;                                                          \
    }

/* For forms that are rare, or that a vector unit cannot compute. */
#define PLAIN_LOOP(name, arity, expression)                                                                     \
    LANE_FUNCTION(name, uint64_t, expression)                                                                   \
    HANDLER(name)                                                                                               \
    {                                                                                                           \
        for (unsigned i = 0; i < count; i++)                                                                    \
            results[0]->at[i] = name##_lane(op, SOURCE(0, arity)[i], SOURCE(1, arity)[i], SOURCE(2, arity)[i]); \
    }

/* A clone inlines only what was inlined before it was cloned, hence `flatten`. */
#define CLONED_HANDLER(name, arity)                                                                             \
    VECTOR_CLONES __attribute__((flatten)) HANDLER(name)                                                        \
    {                                                                                                           \
        if (count == 1)                                                                                         \
            results[0]->at[0] = name##_lane(op, SOURCE(0, arity)[0], SOURCE(1, arity)[0], SOURCE(2, arity)[0]); \
        else                                                                                                    \
            name##_warp(op, results[0]->at, SOURCE(0, arity), SOURCE(1, arity), SOURCE(2, arity));              \
    }

#define WARP_FUNCTION(name)                                                                  \
    static inline void name##_warp(const struct alu_op *restrict op, uint64_t *restrict out, \
                                   const uint64_t *restrict a, const uint64_t *restrict b, const uint64_t *restrict c)

/* The expression has no branch, and is vectorised over 64-bit lanes. */
#define VECTOR_LOOP(name, arity, expression)            \
    LANE_FUNCTION(name, uint64_t, expression)           \
    WARP_FUNCTION(name)                                 \
    {                                                   \
        for (unsigned i = 0; i < WARP_LANES; i++)       \
            out[i] = name##_lane(op, a[i], b[i], c[i]); \
    }                                                   \
    CLONED_HANDLER(name, arity)

typedef uint32_t __attribute__((may_alias)) lane_word;
/* All ones in the low word of each lane. */
extern const struct lanes alu_low_words;

/* The same for 32-bit operands. Computing both words of a lane and clearing one is quicker than gathering the other. */
#define WORD_LOOP(name, arity, expression)                                                                        \
    LANE_FUNCTION(name, uint32_t, expression)                                                                     \
    WARP_FUNCTION(name)                                                                                           \
    {                                                                                                             \
        for (unsigned i = 0; i < 2 * WARP_LANES; i++)                                                             \
            ((lane_word *)out)[i] =                                                                               \
                ((const lane_word *)alu_low_words.at)[i] &                                                        \
                name##_lane(op, ((const lane_word *)a)[i], ((const lane_word *)b)[i], ((const lane_word *)c)[i]); \
    }                                                                                                             \
    CLONED_HANDLER(name, arity)

#endif
