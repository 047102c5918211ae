/*
 * The step that every tensor-core instruction is made of: eight rows of A times eight columns of B, added to an 8x8
 * block of accumulators. Lane 4g + t holds the accumulators of row g, columns 2t and 2t + 1.
 */
#ifndef ENGINE_ISA_MATRIX_BLOCK_H
#define ENGINE_ISA_MATRIX_BLOCK_H

#include "base/lanes.h"
#include "engine/front/ptx/ptx.h"

/* A line is a row of A or a column of B. Each is spread over a quad of lanes. */
enum { BLOCK_LINES = 8, QUAD_LANES = 4, WORD_BITS = 32, MAX_LINE_WORDS = 32, MAX_LINE_ELEMENTS = 128 };

/* The bits below an e2m1 that has a byte to itself. */
enum { E2M1_PADDING_BITS = 2 };

struct product {
    uint8_t a_type, b_type, c_type, d_type; /* enum ptx_type */
    uint8_t a_words, b_words;               /* the length of a line; a sparse A has half of B's */
    uint8_t rounding;                       /* enum rounding, for f64 */
    uint8_t selector;                       /* which lanes of a quad hold the sparsity metadata */
    uint8_t scale_count, scale_type;        /* the factors of a line, if it is scaled by blocks */
    bool sparse : 1, saturates : 1, uses_xor : 1, negates : 1;
    bool taints : 1; /* the operands are masks of suspect bits */
};

/* One element of each of eight lines. Functions take them by pointer, as their ABI depends on the vector unit. */
typedef uint32_t line_words __attribute__((vector_size(BLOCK_LINES * sizeof(uint32_t)), may_alias));
typedef int32_t line_integers __attribute__((vector_size(sizeof(line_words)), may_alias));
typedef float line_reals __attribute__((vector_size(sizeof(line_words)), may_alias));

/* For fast paths. Every processor with AVX2 and FMA also has F16C. */
#define WITH_FMA __attribute__((target("avx2,fma,f16c"), flatten))

static inline bool has_fma(void)
{
    return HAS_FAST_PATHS && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

/* As f16_to_float, of the low half of each word. */
static inline void halves_to_reals(line_reals *reals, const line_words *words)
{
    const line_integers magnitude = (line_integers)(*words & INT16_MAX);
    const line_integers is_subnormal = magnitude < 0x400, is_special = magnitude >= 0x7c00;
    const line_integers normal = (magnitude << 13) + ((127 - 15) << 23);
    const line_integers subnormal = (line_integers)(__builtin_convertvector(magnitude, line_reals) * 0x1p-24F);
    const line_integers wide = (subnormal & is_subnormal) | (normal & ~is_subnormal) | (0x7f800000 & is_special);
    *reals = (line_reals)((line_words)wide | (*words & 0x8000) << 16);
}

/* Eight lines. The caller fills `words`, and strip_prepare_* the rest. An f64 takes two words, the low one first. */
struct strip {
    _Alignas(32) uint32_t words[MAX_LINE_WORDS][BLOCK_LINES];
    union {
        float reals[MAX_LINE_ELEMENTS][BLOCK_LINES];
        int32_t integers[MAX_LINE_ELEMENTS][BLOCK_LINES];
        bool suspect[BLOCK_LINES];
    };
    uint8_t partners[MAX_LINE_ELEMENTS / 2][BLOCK_LINES]; /* sparse A: the element of B that each is multiplied by */
    unsigned depth;                                       /* in elements */
};

/* Fills the words of a strip from `count` registers, which are `step` apart. */
void strip_gather(struct strip *strip, enum ptx_type type, const struct lanes *const registers[], unsigned count,
                  unsigned step);
/* `half` says whether these are the first or the second eight of the 16 rows that `metadata` describes. Without that, a
 * sparse strip needs strip_place. */
void strip_prepare_a(struct strip *strip, const struct product *product, const struct lanes *metadata, unsigned half);
void strip_prepare_b(struct strip *strip, const struct product *product);
/* These two are for one line of a prepared strip: its sparsity metadata, and its scale factors, from the low bits up.
 */
void strip_place(struct strip *strip, const struct product *product, uint64_t indices, unsigned line);
void strip_scale(struct strip *strip, const struct product *product, uint32_t factors, unsigned line);

static inline unsigned block_registers(enum ptx_type type)
{
    return type == PTX_F16 ? 1 : 2;
}

/* d = a * b + c, where c may be d, or NULL for zero. */
void block_multiply(const struct product *product, const struct strip *a, const struct strip *b,
                    const struct lanes *const c[], struct lanes *const d[]);

#endif
