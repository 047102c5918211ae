/* The arithmetic of one 8x8 block. Element 8 * row + column is the first or second of lane element / 2. */
#include "engine/isa/matrix/block.h"

#include <fenv.h>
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

typedef float row_vector __attribute__((vector_size(BLOCK_LINES * sizeof(float))));

static VECTOR_CLONES void read_reals(enum ptx_type type, const struct lanes *const c[], float *restrict sums)
{
    if (!c) {
        memset(sums, 0, BLOCK_ELEMENTS * sizeof *sums);
    } else if (type == PTX_F16) {
        const uint64_t *pairs = c[0]->at;
        for (size_t lane = 0; lane < WARP_LANES; lane++) {
            sums[2 * lane] = f16_to_float((uint16_t)pairs[lane]);
            sums[2 * lane + 1] = f16_to_float((uint16_t)(pairs[lane] >> 16));
        }
    } else {
        const uint64_t *even = c[0]->at, *odd = c[1]->at;
        for (size_t lane = 0; lane < WARP_LANES; lane++) {
            sums[2 * lane] = f32_from_bits((uint32_t)even[lane]);
            sums[2 * lane + 1] = f32_from_bits((uint32_t)odd[lane]);
        }
    }
}

/* A sum of zeros is +0, whatever their signs. */
static inline uint32_t result_bits(float sum)
{
    return isnan(sum) ? F32_NAN : f32_to_bits(sum + 0.0F);
}

static VECTOR_CLONES void write_reals(enum ptx_type type, struct lanes *const d[], const float *restrict sums)
{
    if (type == PTX_F16) {
        for (size_t lane = 0; lane < WARP_LANES; lane++)
            d[0]->at[lane] =
                f16_from_double(sums[2 * lane] + 0.0F) | (uint32_t)f16_from_double(sums[2 * lane + 1] + 0.0F) << 16;
        return;
    }
    uint64_t *restrict even = d[0]->at, *restrict odd = d[1]->at;
    for (size_t lane = 0; lane < WARP_LANES; lane++) {
        even[lane] = result_bits(sums[2 * lane]);
        odd[lane] = result_bits(sums[2 * lane + 1]);
    }
}

static VECTOR_CLONES void add_dense(const struct strip *a, const struct strip *b, float *sums)
{
    row_vector rows[BLOCK_LINES];
#pragma GCC unroll 8
    for (unsigned row = 0; row < BLOCK_LINES; row++)
        memcpy(&rows[row], sums + row * BLOCK_LINES, sizeof rows[row]);
    for (unsigned k = 0; k < a->depth; k++) {
        row_vector columns;
        memcpy(&columns, b->reals[k], sizeof columns);
#pragma GCC unroll 8
        for (unsigned row = 0; row < BLOCK_LINES; row++)
            rows[row] += a->reals[k][row] * columns;
    }
#pragma GCC unroll 8
    for (unsigned row = 0; row < BLOCK_LINES; row++)
        memcpy(sums + row * BLOCK_LINES, &rows[row], sizeof rows[row]);
}

static VECTOR_CLONES void add_sparse(const struct strip *a, const struct strip *b, float *restrict sums)
{
    for (unsigned k = 0; k < a->depth; k++)
        for (size_t row = 0; row < BLOCK_LINES; row++)
            for (size_t column = 0; column < BLOCK_LINES; column++)
                sums[row * BLOCK_LINES + column] += a->reals[k][row] * b->reals[a->partners[k][row]][column];
}

static void multiply_reals(const struct product *product, const struct strip *a, const struct strip *b,
                           const struct lanes *const c[], struct lanes *const d[])
{
    _Alignas(row_vector) float sums[BLOCK_ELEMENTS];
    read_reals(product->c_type, c, sums);
    if (product->sparse)
        add_sparse(a, b, sums);
    else
        add_dense(a, b, sums);
    write_reals(product->d_type, d, sums);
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
    } else {
        multiply_reals(product, a, b, c, d);
        return;
    }
    put_elements(product->d_type, d, values);
}
