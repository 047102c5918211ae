/* Turns the packed words of eight rows or columns into numbers that are ready to multiply. */
#include "engine/isa/alu/formats.h"
#include "engine/isa/matrix/block.h"

#include <immintrin.h>

/* Transposes the low or the high words of a register: a quad of lanes for each line, to a vector for each member. */
static inline void gather_words(const struct lanes *from, unsigned shift, line_words *to, unsigned step)
{
    typedef uint64_t quad __attribute__((vector_size(sizeof(line_words)), aligned(8), may_alias));
    const quad *lines = (const quad *)from->at;
    line_words pairs[QUAD_LANES];
#pragma GCC unroll 4
    for (unsigned i = 0; i < QUAD_LANES; i++)
        pairs[i] = (line_words)((lines[2 * i] >> shift & UINT32_MAX) | lines[2 * i + 1] >> shift << WORD_BITS);
    const quad even_low = __builtin_shufflevector((quad)pairs[0], (quad)pairs[1], 0, 4, 2, 6),
               odd_low = __builtin_shufflevector((quad)pairs[0], (quad)pairs[1], 1, 5, 3, 7),
               even_high = __builtin_shufflevector((quad)pairs[2], (quad)pairs[3], 0, 4, 2, 6),
               odd_high = __builtin_shufflevector((quad)pairs[2], (quad)pairs[3], 1, 5, 3, 7);
    to[0] = (line_words)__builtin_shufflevector(even_low, even_high, 0, 1, 4, 5);
    to[step] = (line_words)__builtin_shufflevector(odd_low, odd_high, 0, 1, 4, 5);
    to[2 * step] = (line_words)__builtin_shufflevector(even_low, even_high, 2, 3, 6, 7);
    to[3 * step] = (line_words)__builtin_shufflevector(odd_low, odd_high, 2, 3, 6, 7);
}

VECTOR_CLONES void strip_gather(struct strip *strip, enum ptx_type type, const struct lanes *const registers[],
                                unsigned count, unsigned step)
{
    line_words *words = (line_words *)strip->words;
    for (unsigned index = 0; index < count && type != PTX_F64; index++)
        gather_words(registers[index * step], 0, words + index * QUAD_LANES, 1);
    for (unsigned index = 0; index < 2 * count && type == PTX_F64; index++)
        gather_words(registers[index / 2 * step], index % 2 * WORD_BITS, words + index / 2 * 2 * QUAD_LANES + index % 2,
                     2);
}

/* Sets each element of `member` to `value`, an expression of `bits`, whose low bits are the packed element. */
#define UNPACK(member, element_bits, value)                                             \
    for (unsigned word = 0, element = 0; word < word_count; word++)                     \
        for (unsigned shift = 0; shift < WORD_BITS; shift += (element_bits), element++) \
            for (unsigned line = 0; line < BLOCK_LINES; line++) {                       \
                uint32_t bits = strip->words[word][line] >> shift;                      \
                strip->member[element][line] = (value);                                 \
            }

static VECTOR_CLONES void widen(struct strip *strip, enum ptx_type type, unsigned word_count)
{
    const line_words *words = (const line_words *)strip->words;
    line_reals *reals = (line_reals *)strip->reals;
    switch (type) {
    case PTX_F16:
        for (unsigned word = 0; word < word_count; word++) {
            const line_words low = words[word], high = low >> 16;
            halves_to_reals(&reals[2 * word], &low);
            halves_to_reals(&reals[2 * word + 1], &high);
        }
        break;
    case PTX_BF16:
        for (unsigned word = 0; word < word_count; word++) {
            reals[2 * word] = (line_reals)(words[word] << 16);
            reals[2 * word + 1] = (line_reals)(words[word] >> 16 << 16);
        }
        break;
    case PTX_TF32:
        UNPACK(reals, 32, tf32_to_float(bits))
        break;
    case PTX_E4M3:
        UNPACK(reals, 8, e4m3_to_float((uint8_t)bits))
        break;
    case PTX_E5M2:
        UNPACK(reals, 8, e5m2_to_float((uint8_t)bits))
        break;
    case PTX_E2M1:
        UNPACK(reals, 4, tiny_to_float(bits, 2, 1))
        break;
    case PTX_PADDED_E2M1:
        UNPACK(reals, 8, tiny_to_float(bits >> E2M1_PADDING_BITS, 2, 1))
        break;
    case PTX_E2M3:
        UNPACK(reals, 8, tiny_to_float(bits, 2, 3))
        break;
    case PTX_E3M2:
        UNPACK(reals, 8, tiny_to_float(bits, 3, 2))
        break;
    case PTX_S8:
        UNPACK(integers, 8, (int32_t)(bits << 24) >> 24)
        break;
    case PTX_U8:
        UNPACK(integers, 8, bits & 0xff)
        break;
    case PTX_S4:
        UNPACK(integers, 4, (int32_t)(bits << 28) >> 28)
        break;
    case PTX_U4:
        UNPACK(integers, 4, bits & 0xf)
        break;
    default: /* b1 and f64 are multiplied straight from their words */
        break;
    }
}

static WITH_FMA void widen_halves(struct strip *strip, unsigned word_count)
{
    const __m256i lows_then_highs =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    line_reals *reals = (line_reals *)strip->reals;
    for (unsigned word = 0; word < word_count; word++) {
        const __m256i sorted = _mm256_shuffle_epi8(*(const __m256i *)strip->words[word], lows_then_highs);
        const __m256i halves = _mm256_permute4x64_epi64(sorted, _MM_SHUFFLE(3, 1, 2, 0));
        reals[2 * word] = _mm256_cvtph_ps(_mm256_castsi256_si128(halves));
        reals[2 * word + 1] = _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1));
    }
}

static void find_suspects(struct strip *strip, enum ptx_type type, unsigned word_count)
{
    uint32_t used_bits = type == PTX_TF32 ? UINT32_MAX << TF32_UNUSED_BITS : UINT32_MAX;
    for (unsigned line = 0; line < BLOCK_LINES; line++) {
        uint32_t any = 0;
        for (unsigned word = 0; word < word_count; word++)
            any |= strip->words[word][line];
        strip->suspect[line] = any & used_bits;
    }
}

static void prepare(struct strip *strip, const struct product *product, enum ptx_type type, unsigned word_count)
{
    strip->depth = word_count * WORD_BITS / ptx_type_bits(type);
    if (product->taints)
        find_suspects(strip, type, word_count);
    else if (type == PTX_F16 && has_fma())
        widen_halves(strip, word_count);
    else
        widen(strip, type, word_count);
}

/*
 * Sparsity works on units: halves of a word for types of 16 bits and more, else bytes. A keeps two units of every
 * four, and two bits of metadata give the place of each.
 */
enum { INDEX_BITS = 2, KEPT_UNITS = 2, GROUP_UNITS = 4 };

static unsigned unit_bits(const struct product *product)
{
    return ptx_type_bits(product->a_type) >= 16 ? 16 : 8;
}

/* The indices of one row, from the first unit up. With wide units a lane serves both halves, else only one. */
static uint64_t row_indices(const struct product *product, const struct lanes *metadata, unsigned half, unsigned line)
{
    unsigned registers = product->a_words / QUAD_LANES;
    const uint64_t *quad = &metadata->at[line * QUAD_LANES];
    uint64_t indices = 0;
    for (unsigned index = 0; index < registers; index++) {
        unsigned holder = product->selector * registers + index;
        if (unit_bits(product) == 16)
            indices |= (quad[holder % QUAD_LANES] >> (16 * half) & UINT16_MAX) << (16 * index);
        else
            indices |= (quad[(2 * holder + half) % QUAD_LANES] & UINT32_MAX) << (32 * index);
    }
    return indices;
}

void strip_place(struct strip *strip, const struct product *product, uint64_t indices, unsigned line)
{
    if (product->taints) {
        strip->suspect[line] |= indices != 0;
        return;
    }
    unsigned bits = ptx_type_bits(product->a_type), width = unit_bits(product);
    for (unsigned element = 0; element < strip->depth; element++) {
        unsigned unit = element * bits / width;
        unsigned place = unit / KEPT_UNITS * GROUP_UNITS + (indices >> (INDEX_BITS * unit)) % GROUP_UNITS;
        strip->partners[element][line] = (place * width + element * bits % width) / bits;
    }
}

void strip_prepare_a(struct strip *strip, const struct product *product, const struct lanes *metadata, unsigned half)
{
    prepare(strip, product, product->a_type, product->a_words);
    if (product->negates && !product->taints) {
        for (unsigned element = 0; element < strip->depth; element++)
            for (unsigned line = 0; line < BLOCK_LINES; line++)
                strip->reals[element][line] = -strip->reals[element][line];
    }
    for (unsigned line = 0; product->sparse && metadata && line < BLOCK_LINES; line++)
        strip_place(strip, product, row_indices(product, metadata, half, line), line);
}

void strip_prepare_b(struct strip *strip, const struct product *product)
{
    prepare(strip, product, product->b_type, product->b_words);
}

void strip_scale(struct strip *strip, const struct product *product, uint32_t factors, unsigned line)
{
    const unsigned run = strip->depth / product->scale_count;
    for (unsigned i = 0; i < product->scale_count; i++, factors >>= 8) {
        const float factor =
            product->scale_type == PTX_UE8M0 ? ue8m0_to_float((uint8_t)factors) : e4m3_to_float(factors & INT8_MAX);
        if (product->taints)
            strip->suspect[line] |= (uint8_t)factors != 0;
        for (unsigned element = i * run; !product->taints && element < (i + 1) * run; element++)
            strip->reals[element][line] *= factor;
    }
}
