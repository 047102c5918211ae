/* The arithmetic of one 8x8 block. Element 8 * row + column is the first or second of lane element / 2. */
#include "engine/isa/matrix/block.h"

#include <fenv.h>
#include <immintrin.h>
#include <string.h>

#include "engine/isa/alu/floats.h"

enum { BLOCK_ELEMENTS = BLOCK_LINES * BLOCK_LINES };

static uint64_t element_mask(enum ptx_type type)
{
    return type == PTX_F64 ? UINT64_MAX : type == PTX_F16 ? UINT16_MAX : UINT32_MAX;
}

static uint64_t get_element(enum ptx_type type, const struct lanes *const registers[], unsigned element)
{
    if (!registers)
        return 0;
    if (type == PTX_F16)
        return registers[0]->at[element / 2] >> (element % 2 * 16) & UINT16_MAX;
    return registers[element % 2]->at[element / 2] & element_mask(type);
}

static void put_elements(enum ptx_type type, struct lanes *const registers[], const uint64_t values[BLOCK_ELEMENTS])
{
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        if (type == PTX_F16) {
            registers[0]->at[lane] = values[2 * lane] | values[2 * lane + 1] << 16;
        } else {
            registers[0]->at[lane] = values[2 * lane];
            registers[1]->at[lane] = values[2 * lane + 1];
        }
    }
}

/* ---- f32 and f16 accumulators. Products are exact in a float, so only the additions round. ---- */

/* A quad of lanes, which holds a row. */
typedef uint64_t quad_vector __attribute__((vector_size(QUAD_LANES * sizeof(uint64_t)), aligned(8), may_alias));

static inline void read_reals(enum ptx_type type, const struct lanes *const c[], line_reals rows[BLOCK_LINES])
{
#pragma GCC unroll 8
    for (unsigned row = 0; row < BLOCK_LINES; row++) {
        if (!c) {
            rows[row] = (line_reals){0};
            continue;
        }
        const quad_vector first = ((const quad_vector *)c[0]->at)[row] & UINT32_MAX;
        if (type == PTX_F16)
            halves_to_reals(&rows[row], (const line_words[]){(line_words)(first | first >> 16 << WORD_BITS)});
        else
            rows[row] = (line_reals)(first | ((const quad_vector *)c[1]->at)[row] << WORD_BITS);
    }
}

static void write_halves(struct lanes *d, const line_reals rows[BLOCK_LINES])
{
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        const unsigned row = lane / QUAD_LANES, column = lane % QUAD_LANES * 2;
        d->at[lane] =
            f16_from_double(rows[row][column] + 0.0F) | (uint32_t)f16_from_double(rows[row][column + 1] + 0.0F) << 16;
    }
}

/* A sum of zeros is +0, whatever their signs. */
static inline void write_floats(struct lanes *const d[], const line_reals rows[BLOCK_LINES])
{
    quad_vector *even = (quad_vector *)d[0]->at, *odd = (quad_vector *)d[1]->at;
#pragma GCC unroll 8
    for (unsigned row = 0; row < BLOCK_LINES; row++) {
        const line_reals sums = rows[row] + 0.0F;
        const line_words is_nan = (line_words)(sums != rows[row]);
        const quad_vector pairs = (quad_vector)(((line_words)sums & ~is_nan) | (F32_NAN & is_nan));
        even[row] = pairs & UINT32_MAX;
        odd[row] = pairs >> WORD_BITS;
    }
}

static VECTOR_CLONES void multiply_reals(const struct product *product, const struct strip *a, const struct strip *b,
                                         const struct lanes *const c[], struct lanes *const d[])
{
    const line_reals *columns = (const line_reals *)b->reals;
    line_reals rows[BLOCK_LINES], kept[BLOCK_LINES];
    read_reals(product->c_type, c, rows);
    for (unsigned k = 0; k < a->depth && !product->sparse; k++) {
#pragma GCC unroll 8
        for (unsigned row = 0; row < BLOCK_LINES; row++)
            rows[row] += a->reals[k][row] * columns[k];
    }
    for (unsigned k = 0; k < a->depth && product->sparse; k++) {
#pragma GCC unroll 8
        for (unsigned row = 0; row < BLOCK_LINES; row++)
            rows[row] += a->reals[k][row] * columns[a->partners[k][row]];
    }
    if (product->d_type != PTX_F16) {
        write_floats(d, rows);
        return;
    }
    /* The copy lets the sums stay in registers. */
#pragma GCC unroll 8
    for (unsigned row = 0; row < BLOCK_LINES; row++)
        kept[row] = rows[row];
    write_halves(d[0], kept);
}

/* The usual case. No product of halves overflows or underflows, so fusing it with its sum changes no bit. */
static WITH_FMA void multiply_halves(const struct strip *a, const struct strip *b, const struct lanes *const c[],
                                     struct lanes *const d[])
{
    const line_reals *columns = (const line_reals *)b->reals;
    line_reals rows[BLOCK_LINES];
    read_reals(PTX_F32, c, rows);
    for (unsigned k = 0; k < a->depth; k++) {
#pragma GCC unroll 8
        for (unsigned row = 0; row < BLOCK_LINES; row++)
            rows[row] = _mm256_fmadd_ps(_mm256_set1_ps(a->reals[k][row]), columns[k], rows[row]);
    }
    write_floats(d, rows);
}

/* ---- s32 accumulators ---- */

static VECTOR_CLONES void sum_integers(bool sparse, const struct strip *a, const struct strip *b,
                                       int32_t *restrict sums)
{
    for (unsigned k = 0; k < a->depth; k++) {
        for (size_t row = 0; row < BLOCK_LINES; row++) {
            const int32_t *columns = b->integers[sparse ? a->partners[k][row] : k];
            for (size_t column = 0; column < BLOCK_LINES; column++)
                sums[row * BLOCK_LINES + column] += a->integers[k][row] * columns[column];
        }
    }
}

static VECTOR_CLONES void count_bits(const struct product *product, const struct strip *a, const struct strip *b,
                                     int32_t *restrict sums)
{
    for (unsigned word = 0; word < product->a_words; word++) {
        for (unsigned element = 0; element < BLOCK_ELEMENTS; element++) {
            uint32_t row = a->words[word][element / BLOCK_LINES], column = b->words[word][element % BLOCK_LINES];
            sums[element] += __builtin_popcount(product->uses_xor ? row ^ column : row & column);
        }
    }
}

static void multiply_integers(const struct product *product, const struct strip *a, const struct strip *b,
                              const struct lanes *const c[], uint64_t values[BLOCK_ELEMENTS])
{
    int32_t sums[BLOCK_ELEMENTS] = {0};
    if (product->a_type == PTX_B1)
        count_bits(product, a, b, sums);
    else
        sum_integers(product->sparse, a, b, sums);
    for (unsigned element = 0; element < BLOCK_ELEMENTS; element++) {
        int32_t total;
        if (__builtin_add_overflow((int32_t)get_element(PTX_S32, c, element), sums[element], &total) &&
            product->saturates)
            total = sums[element] < 0 ? INT32_MIN : INT32_MAX;
        values[element] = (uint32_t)total;
    }
}

/* ---- f64 accumulators: a chain of fused multiply-adds ---- */

static double double_at(const struct strip *strip, unsigned k, unsigned line)
{
    return f64_from_bits(strip->words[2 * k][line] | (uint64_t)strip->words[2 * k + 1][line] << WORD_BITS);
}

/* Which NaN comes out is the GPU's choice, and not left to the host's. */
static double fused(double a, double b, double c)
{
    return f64_from_bits(f64_result(fma(a, b, c), f64_to_bits(b), f64_to_bits(c), f64_to_bits(a)));
}

/* Not inlined, so that no arithmetic is moved across a change of the rounding mode. */
__attribute__((noinline)) static void chain_doubles(const struct strip *a, const struct strip *b,
                                                    const struct lanes *const c[], uint64_t values[BLOCK_ELEMENTS])
{
    for (unsigned element = 0; element < BLOCK_ELEMENTS; element++) {
        double sum = f64_from_bits(get_element(PTX_F64, c, element));
        for (unsigned k = 0; k < a->depth; k++)
            sum = fused(double_at(a, k, element / BLOCK_LINES), double_at(b, k, element % BLOCK_LINES), sum);
        values[element] = f64_to_bits(sum);
    }
}

static void multiply_doubles(const struct product *product, const struct strip *a, const struct strip *b,
                             const struct lanes *const c[], uint64_t values[BLOCK_ELEMENTS])
{
    static const int modes[] = {[ROUND_NEAREST] = FE_TONEAREST,
                                [ROUND_TO_ZERO] = FE_TOWARDZERO,
                                [ROUND_DOWN] = FE_DOWNWARD,
                                [ROUND_UP] = FE_UPWARD};
    fesetround(modes[product->rounding]);
    chain_doubles(a, b, c, values);
    fesetround(FE_TONEAREST);
}

static void spread_taint(const struct product *product, const struct strip *a, const struct strip *b,
                         const struct lanes *const c[], uint64_t values[BLOCK_ELEMENTS])
{
    for (unsigned element = 0; element < BLOCK_ELEMENTS; element++) {
        bool suspect = a->suspect[element / BLOCK_LINES] || b->suspect[element % BLOCK_LINES] ||
                       get_element(product->c_type, c, element);
        values[element] = suspect ? element_mask(product->d_type) : 0;
    }
}

void block_multiply(const struct product *product, const struct strip *a, const struct strip *b,
                    const struct lanes *const c[], struct lanes *const d[])
{
    uint64_t values[BLOCK_ELEMENTS];
    if (product->taints) {
        spread_taint(product, a, b, c, values);
    } else if (product->d_type == PTX_S32) {
        multiply_integers(product, a, b, c, values);
    } else if (product->d_type == PTX_F64) {
        multiply_doubles(product, a, b, c, values);
    } else if (product->a_type == PTX_F16 && product->c_type == PTX_F32 && product->d_type == PTX_F32 &&
               !product->sparse && has_fma()) {
        multiply_halves(a, b, c, d);
        return;
    } else {
        multiply_reals(product, a, b, c, d);
        return;
    }
    put_elements(product->d_type, d, values);
}
