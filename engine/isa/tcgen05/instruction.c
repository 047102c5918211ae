/* The instruction descriptor of tcgen05.mma, and the tensor memory that it makes the product reach (PTX
 * ISA 9.7.16.4.2). */
#include "engine/isa/tcgen05/tcgen05.h"

enum { A_LINE_BYTES = 32, ZERO_SHIFT_BIT = 56, ABSOLUTE_LEADING_BIT = 52 };
enum {
    SPARSE_BIT = 2,
    SATURATE_BIT = 3,
    D_TYPE_BIT = 4,
    A_TYPE_BIT = 7,
    B_TYPE_BIT = 10,
    NEGATE_BIT = 13,
    TRANSPOSE_BIT = 15,
    N_BIT = 17,
    SCALE_TYPE_BIT = 23,
    M_BIT = 24,
    SCALE_A_BIT = 29,
    LONG_K_BIT = 31,
};

static unsigned field(uint32_t descriptor, unsigned first_bit, unsigned bits)
{
    return descriptor >> first_bit & ((1U << bits) - 1);
}

static enum ptx_type factor_type(enum mma_kind kind, unsigned number)
{
    static const enum ptx_type types[][8] = {
        [KIND_F16] = {PTX_F16, PTX_BF16},
        [KIND_TF32] = {[2] = PTX_TF32},
        [KIND_I8] = {PTX_U8, PTX_S8},
        [KIND_F8F6F4] = {PTX_E4M3, PTX_E5M2, [3] = PTX_E2M3, PTX_E3M2, PTX_PADDED_E2M1},
        [KIND_MXF4] = {[1] = PTX_E2M1},
    };
    return types[kind == KIND_MXF8F6F4 ? KIND_F8F6F4 : kind == KIND_MXF4NVF4 ? KIND_MXF4 : kind][number];
}

static bool decode_types(struct product *product, const struct tcgen05_op *op, uint32_t descriptor, struct reason *why)
{
    static const enum ptx_type sums[4] = {PTX_F16, PTX_F32, PTX_S32};
    const enum ptx_type sum = op->scale_count ? PTX_F32 : sums[field(descriptor, D_TYPE_BIT, 2)];
    *product = (struct product){factor_type(op->kind, field(descriptor, A_TYPE_BIT, 3)),
                                factor_type(op->kind, field(descriptor, B_TYPE_BIT, 3)),
                                sum,
                                sum,
                                .a_words = A_LINE_BYTES / TMEM_WORD_BYTES,
                                .b_words = A_LINE_BYTES / TMEM_WORD_BYTES << op->sparse,
                                .scale_count = op->scale_count,
                                .scale_type = field(descriptor, SCALE_TYPE_BIT, 1) ? PTX_UE8M0 : PTX_UE4M3,
                                .sparse = op->sparse,
                                .saturates = sum == PTX_S32 && field(descriptor, SATURATE_BIT, 1),
                                .negates = sum != PTX_S32 &&
                                           field(descriptor, NEGATE_BIT, 1) != field(descriptor, NEGATE_BIT + 1, 1)};
    product->selector = op->kind <= KIND_TF32 ? field(descriptor, 0, 2) : 0;
    if (!product->a_type || !product->b_type || !sum || (sum == PTX_S32) != (op->kind == KIND_I8) ||
        (op->kind == KIND_TF32 && sum != PTX_F32))
        return reason_set(why, "its instruction descriptor, 0x%08x, names a type that its kind does not have",
                          descriptor);
    if (field(descriptor, SPARSE_BIT, 1) != op->sparse)
        return reason_set(why, "its instruction descriptor, 0x%08x, and its `.sp` disagree on sparsity", descriptor);
    return true;
}

static bool decode_shape(struct tcgen05_product *product, uint32_t descriptor, struct reason *why)
{
    const struct tcgen05_op *op = product->op;
    const unsigned m = field(descriptor, M_BIT, 5) * 16, n = field(descriptor, N_BIT, 6) * BLOCK_LINES,
                   rows = m >> op->for_pair;
    const bool has_rows = rows == TMEM_LANES || (rows == TMEM_LANES / 2 && (op->for_pair || !op->scale_count)) ||
                          (rows == WARP_LANES && op->weight_stationary);
    if (!has_rows || !n || n > 256 || n % (op->weight_stationary ? 64 : BLOCK_LINES << op->for_pair))
        return reason_set(why, "its instruction descriptor says M = %u and N = %u, which this form does not have", m,
                          n);
    product->columns = n;
    product->is_half_path = rows < TMEM_LANES && !op->weight_stationary && (op->sparse || !op->for_pair);
    product->parts = product->is_half_path ? 1 : TMEM_LANES / rows;
    product->a.lines = rows;
    product->b.lines = (n >> op->for_pair) + (product->zero_columns >> ZERO_SHIFT_BIT & 63);
    return product->b.lines <= MAX_MATRIX_LINES ||
           reason_set(why, "its zero-column mask shifts B by more than 32 columns");
}

static void describe(struct shared_matrix *matrix, enum ptx_type type, unsigned words, bool transposed)
{
    matrix->line_bytes = words * TMEM_WORD_BYTES;
    matrix->element_bytes = (ptx_type_bits(type) + 7) / 8;
    matrix->packed_bits = type == PTX_PADDED_E2M1 ? 4 : type == PTX_E2M3 || type == PTX_E3M2 ? 6 : 0;
    matrix->transposed = transposed;
}

/* What is wrong with the fields that only some kinds have, or NULL. */
static const char *misfit(const struct tcgen05_product *product, uint32_t descriptor)
{
    const struct tcgen05_op *op = product->op;
    const struct product *types = &product->product;
    const unsigned n = product->columns, scale_ids = product->scale_bytes[0] | product->scale_bytes[1];
    if (types->d_type == PTX_F16 && (types->a_type == PTX_BF16 || types->b_type == PTX_BF16))
        return "sums bf16 in f16";
    if (op->kind == KIND_I8 && field(descriptor, NEGATE_BIT, 2))
        return "negates integers";
    if (op->kind == KIND_I8 && n > 32 && n % (16 << op->for_pair))
        return "has an N that integers do not have";
    if (op->sparse && op->weight_stationary && n > 128)
        return "has an N above 128 for a sparse `.ws`";
    if (op->sparse && (op->kind == KIND_I8 || op->kind == KIND_F8F6F4) && field(descriptor, 0, 2))
        return "has a sparsity selector, which must be 0 for this kind";
    if (op->scale_count && scale_ids % op->scale_count)
        return "has a scale factor id that is no multiple of the number of factors";
    if (op->scale_count && op->scale_count < 4 && types->scale_type != PTX_UE8M0)
        return "must say that its scale factors are ue8m0";
    if ((op->kind >= KIND_MXF4 && field(descriptor, TRANSPOSE_BIT, 2)) || (op->a_in_tmem && product->a.transposed))
        return "transposes a matrix that cannot be";
    if (product->b.transposed && product->b.element_bytes == 1 && n % (16 << op->for_pair))
        return "has an N that a transposed B of bytes does not have";
    return NULL;
}

/* Matrices that take half of the lanes must take the same half. */
static bool check_lanes(const struct tcgen05_product *product, struct reason *why)
{
    const uint32_t lane = tmem_lane(product->addresses[MATRIX_D]);
    if (lane && !(product->is_half_path && lane == WARP_LANES / 2))
        return reason_set(why, "its accumulator starts at lane %u, and must start at lane 0%s", lane,
                          product->is_half_path ? " or 16" : "");
    if ((product->op->a_in_tmem && tmem_lane(product->addresses[MATRIX_A]) != lane) ||
        (product->op->sparse && tmem_lane(product->addresses[MATRIX_METADATA]) != lane))
        return reason_set(why, "its accumulator starts at lane %u, and so must its A and its metadata", lane);
    return true;
}

enum product_state tcgen05_decode(struct tcgen05_product *product, uint32_t descriptor, struct reason *why)
{
    const struct tcgen05_op *op = product->op;
    const struct product *types = &product->product;
    const uint64_t modes = product->b.descriptor | (op->a_in_tmem ? 0 : product->a.descriptor);
    if ((op->kind >= KIND_MXF4 && field(descriptor, LONG_K_BIT, 1)) || modes >> ABSOLUTE_LEADING_BIT & 1) {
        reason_set(why, op->is_for_sm_103 ? "a tcgen05.mma with K = 96 or an absolute leading address is not modelled"
                                          : "only sm_103a has K = 96 and absolute leading addresses");
        return op->is_for_sm_103 ? PRODUCT_NOT_MODELLED : PRODUCT_ILLEGAL;
    }
    if (!decode_types(&product->product, op, descriptor, why) || !decode_shape(product, descriptor, why))
        return PRODUCT_ILLEGAL;
    describe(&product->a, types->a_type, types->a_words, field(descriptor, TRANSPOSE_BIT, 1));
    describe(&product->b, types->b_type, types->b_words, field(descriptor, TRANSPOSE_BIT + 1, 1));
    product->scale_bytes[0] = field(descriptor, SCALE_A_BIT, 2);
    product->scale_bytes[1] = field(descriptor, D_TYPE_BIT, 2);
    const char *fault = misfit(product, descriptor);
    const bool is_valid = (!fault || reason_set(why, "its instruction descriptor, 0x%08x, %s", descriptor, fault)) &&
                          check_lanes(product, why) && (op->a_in_tmem || descriptor_check(&product->a, why)) &&
                          descriptor_check(&product->b, why);
    return is_valid ? PRODUCT_VALID : PRODUCT_ILLEGAL;
}

static unsigned tile_columns(const struct tcgen05_product *product, enum tmem_matrix matrix)
{
    const struct tcgen05_op *op = product->op;
    const unsigned own_columns = product->columns / product->parts;
    switch (matrix) {
    case MATRIX_D:
        return own_columns;
    case MATRIX_A:
        return op->a_in_tmem ? product->product.a_words : 0;
    case MATRIX_METADATA:
        return !op->sparse ? 0 : op->kind <= KIND_TF32 ? 1 : 2;
    default:
        return op->scale_count
                   ? ((matrix == MATRIX_SCALE_A ? product->a.lines : own_columns) + WARP_LANES - 1) / WARP_LANES
                   : 0;
    }
}

struct tmem_tile tcgen05_tile(const struct tcgen05_product *product, enum tmem_matrix matrix)
{
    const uint32_t lanes = product->is_half_path && matrix < MATRIX_SCALE_A
                               ? (uint32_t)UINT16_MAX << tmem_lane(product->addresses[MATRIX_D])
                               : ALL_LANES;
    return (struct tmem_tile){tmem_column(product->addresses[matrix]) +
                                  (matrix == MATRIX_METADATA ? product->product.selector : 0),
                              tile_columns(product, matrix),
                              {lanes, lanes, lanes, lanes}};
}
