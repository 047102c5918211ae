/* Turns the packed words of eight rows or columns into numbers that are ready to multiply. */
#include "engine/isa/alu/formats.h"
#include "engine/isa/matrix/block.h"

VECTOR_CLONES void strip_gather(struct strip *strip, enum ptx_type type, const struct lanes *const registers[],
                                unsigned count, unsigned step)
{
    uint32_t(*words)[BLOCK_LINES] = strip->words;
    for (unsigned index = 0; index < count; index++) {
        const uint64_t *values = registers[index * step]->at;
        for (unsigned member = 0; member < QUAD_LANES; member++) {
            for (unsigned shift = 0; shift < (type == PTX_F64 ? 64U : 32U); shift += WORD_BITS, words++) {
#pragma GCC unroll 8
                for (unsigned line = 0; line < BLOCK_LINES; line++)
                    (*words)[line] = (uint32_t)(values[line * QUAD_LANES + member] >> shift);
            }
        }
    }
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
    switch (type) {
    case PTX_F16:
        UNPACK(reals, 16, f16_to_float((uint16_t)bits))
        break;
    case PTX_BF16:
        UNPACK(reals, 16, bf16_to_float((uint16_t)bits))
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
