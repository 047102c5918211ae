/*
 * The arithmetic of tcgen05.mma. Each lane of tensor memory computes one row of D, or a part of it, from what that lane
 * holds of A, the metadata and the scale factors. Their places are those of CuTe's tensor memory fragments.
 */
#include <math.h>
#include <string.h>

#include "base/arena.h"
#include "engine/isa/alu/formats.h"
#include "engine/isa/tcgen05/tcgen05.h"

enum { QUARTER_STRIPS = WARP_LANES / BLOCK_LINES };

struct multiplication {
    const struct tcgen05_product *product;
    uint8_t *tensor;
    struct tmem_tile tiles[TMEM_MATRICES];
    uint8_t a[TMEM_LANES][MAX_LINE_BYTES], b[MAX_MATRIX_LINES][MAX_LINE_BYTES];
};

static uint8_t *place_of(const struct multiplication *work, enum tmem_matrix matrix, unsigned lane, unsigned column)
{
    return work->tensor + tmem_offset(lane, work->tiles[matrix].column + column);
}

static uint32_t word_of(const struct multiplication *work, enum tmem_matrix matrix, unsigned lane, unsigned column)
{
    uint32_t word;
    memcpy(&word, place_of(work, matrix, lane, column), sizeof word);
    return word;
}

static unsigned row_of(const struct tcgen05_product *product, unsigned lane)
{
    return product->is_half_path ? lane / WARP_LANES * (WARP_LANES / 2) + lane % (WARP_LANES / 2)
                                 : lane % product->a.lines;
}

/* Types of 16 bits and more have a row's indices in half a word of each of two lanes, which are 8 apart. */
static uint64_t metadata_of(const struct multiplication *work, unsigned lane)
{
    if (work->tiles[MATRIX_METADATA].columns == 2)
        return word_of(work, MATRIX_METADATA, lane, 0) | (uint64_t)word_of(work, MATRIX_METADATA, lane, 1) << WORD_BITS;
    const unsigned shift = lane & BLOCK_LINES ? 16 : 0;
    return (word_of(work, MATRIX_METADATA, lane & ~BLOCK_LINES, 0) >> shift & UINT16_MAX) |
           word_of(work, MATRIX_METADATA, lane | BLOCK_LINES, 0) >> shift << 16;
}

static void fill_line(struct strip *strip, unsigned line, const uint8_t *bytes, unsigned words)
{
    for (unsigned word = 0; word < words; word++)
        memcpy(&strip->words[word][line], bytes + word * sizeof(uint32_t), sizeof(uint32_t));
}

static void prepare_rows(const struct multiplication *work, struct strip *strip, unsigned first_lane)
{
    const struct tcgen05_product *product = work->product;
    const struct product *types = &product->product;
    for (unsigned line = 0, lane = first_lane; line < BLOCK_LINES; line++, lane++)
        fill_line(strip, line,
                  product->op->a_in_tmem ? place_of(work, MATRIX_A, lane, 0) : work->a[row_of(product, lane)],
                  types->a_words);
    strip_prepare_a(strip, types, NULL, 0);
    for (unsigned line = 0, lane = first_lane; line < BLOCK_LINES; line++, lane++) {
        if (types->sparse)
            strip_place(strip, types, metadata_of(work, lane), line);
        if (types->scale_count)
            strip_scale(strip, types,
                        word_of(work, MATRIX_SCALE_A, lane, row_of(product, lane) / WARP_LANES) >>
                            8 * product->scale_bytes[0],
                        line);
    }
}

/* Runs of columns that are taken as zero alternate with runs that are used (PTX ISA 9.7.16.4.3). */
static bool is_zeroed(uint64_t descriptor, unsigned part, unsigned column)
{
    enum { FIRST_SPAN_BIT = 32, MASKS_BIT = 39, ZEROED_BIT = 40, USED_BIT = 48 };
    const unsigned zeroed = (uint8_t)(descriptor >> ZEROED_BIT) + 1, used = (uint8_t)(descriptor >> USED_BIT) + 1;
    const unsigned start = (uint8_t)(descriptor >> 8 * part) + (descriptor >> (FIRST_SPAN_BIT + part) & 1 ? 0 : zeroed);
    return descriptor >> MASKS_BIT & 1 && (start + column) % (zeroed + used) < zeroed;
}

/* `first` counts within the part of the columns that the quarter computes. */
static void prepare_columns(const struct multiplication *work, struct strip *strip, unsigned quarter, unsigned first)
{
    static const uint8_t zeros[MAX_LINE_BYTES];
    const struct tcgen05_product *product = work->product;
    const struct product *types = &product->product;
    const unsigned part = quarter * product->parts / TMEM_QUARTERS,
                   shift = product->b.lines - (product->columns >> product->op->for_pair);
    for (unsigned line = 0, column = first; line < BLOCK_LINES; line++, column++)
        fill_line(strip, line,
                  is_zeroed(product->zero_columns, part, column)
                      ? zeros
                      : work->b[shift + part * work->tiles[MATRIX_D].columns + column],
                  types->b_words);
    strip_prepare_b(strip, types);
    for (unsigned line = 0, column = first; types->scale_count && line < BLOCK_LINES; line++, column++)
        strip_scale(strip, types,
                    word_of(work, MATRIX_SCALE_B, quarter * WARP_LANES + column % WARP_LANES, column / WARP_LANES) >>
                        8 * product->scale_bytes[1],
                    line);
}

static uint32_t scaled_down(const struct tcgen05_product *product, uint32_t word)
{
    const int exponent = -product->op->d_shift;
    return product->product.d_type == PTX_F16 ? f16_from_double(ldexpf(f16_to_float((uint16_t)word), exponent))
                                              : f32_to_bits(ldexpf(f32_from_bits(word), exponent));
}

/* Tensor memory has a word for each element, where registers have two f16 in one. `rows` is a set of the 8 lanes. */
static void accumulate(const struct multiplication *work, const struct strip *a, const struct strip *b,
                       unsigned first_lane, uint8_t rows, unsigned first_column)
{
    const struct tcgen05_product *product = work->product;
    const bool is_half = product->product.d_type == PTX_F16, scales = product->op->d_shift && !product->product.taints;
    struct lanes even, odd;
    uint32_t words[BLOCK_LINES * BLOCK_LINES];
    for (size_t row = 0; row < BLOCK_LINES; row++)
        memcpy(words + row * BLOCK_LINES, place_of(work, MATRIX_D, first_lane + row, first_column),
               BLOCK_LINES * sizeof *words);
    for (size_t i = 0; scales && i < COUNT_OF(words); i++)
        words[i] = scaled_down(product, words[i]);
    for (size_t i = 0; i < WARP_LANES; i++) {
        even.at[i] = is_half ? (uint16_t)words[2 * i] | words[2 * i + 1] << 16 : words[2 * i];
        odd.at[i] = words[2 * i + 1];
    }
    block_multiply(&product->product, a, b, product->accumulates ? (const struct lanes *const[]){&even, &odd} : NULL,
                   (struct lanes *const[]){&even, &odd});
    for (size_t i = 0; i < WARP_LANES; i++) {
        words[2 * i] = is_half ? (uint16_t)even.at[i] : (uint32_t)even.at[i];
        words[2 * i + 1] = (uint32_t)(is_half ? even.at[i] >> 16 : odd.at[i]);
    }
    FOR_LANES (row, rows)
        memcpy(place_of(work, MATRIX_D, first_lane + row, first_column), words + (size_t)row * BLOCK_LINES,
               BLOCK_LINES * sizeof *words);
}

static void multiply_quarter(const struct multiplication *work, unsigned quarter, uint32_t lanes)
{
    struct strip a[QUARTER_STRIPS], b;
    for (unsigned i = 0; i < QUARTER_STRIPS; i++)
        prepare_rows(work, &a[i], quarter * WARP_LANES + i * BLOCK_LINES);
    for (unsigned column = 0; column < work->tiles[MATRIX_D].columns; column += BLOCK_LINES) {
        prepare_columns(work, &b, quarter, column);
        for (unsigned i = 0; i < QUARTER_STRIPS; i++)
            if ((uint8_t)(lanes >> i * BLOCK_LINES))
                accumulate(work, &a[i], &b, quarter * WARP_LANES + i * BLOCK_LINES, (uint8_t)(lanes >> i * BLOCK_LINES),
                           column);
    }
}

void tcgen05_multiply(const struct tcgen05_product *product, const struct block_memory blocks[2], unsigned block,
                      const uint32_t lanes[TMEM_QUARTERS])
{
    struct multiplication work = {product, .tensor = blocks[block].tensor};
    for (enum tmem_matrix matrix = 0; matrix < TMEM_MATRICES; matrix++)
        work.tiles[matrix] = tcgen05_tile(product, matrix);
    if (!product->op->a_in_tmem)
        descriptor_gather(&product->a, blocks[block].shared, work.a);
    /* Each block of a pair holds half of B. */
    for (size_t half = 0; half <= product->op->for_pair; half++)
        descriptor_gather(&product->b, blocks[half].shared, work.b + half * product->b.lines);
    for (unsigned quarter = 0; quarter < TMEM_QUARTERS; quarter++)
        multiply_quarter(&work, quarter, lanes[quarter]);
}
