/* wgmma.mma_async, dense and sparse, and the matrix descriptors that it reads through (PTX ISA 9.7.15). */
#include <string.h>

#include "engine/isa/matrix/matrix.h"
#include "engine/isa/matrix/shape.h"

struct wgmma_plan {
    struct product product;
    uint8_t b_strips;
    bool a_transposed, b_transposed;
};

_Static_assert(sizeof(struct wgmma_plan) <= sizeof((struct wgmma_op){0}.detail), "the plan fits in the op");

enum { WARP_STRIPS = 2, A_STRIPS = WARPGROUP_WARPS * WARP_STRIPS, A_WORDS = 8, A_REGISTERS = 4 };
enum { CHUNK_WORDS = WGMMA_CHUNK_BYTES / sizeof(uint32_t), MAX_STRIP_CHUNKS = 32 };

static struct wgmma_plan plan_of(const struct wgmma_op *op)
{
    struct wgmma_plan plan;
    memcpy(&plan, op->detail, sizeof plan);
    return plan;
}

/* The operands after scale-d: two signs for floating-point types, then a flag for each transposable descriptor. */
static bool decode_immediates(const struct ptx_insn *insn, const struct wgmma_op *op, struct wgmma_plan *plan)
{
    bool has_signs = plan->product.d_type != PTX_S32, transposes = ptx_type_bits(plan->product.a_type) == 16;
    unsigned count = (has_signs ? 2 : 0) + (transposes ? 1 + !op->a_register_count : 0);
    if (insn->operand_count != op->scale_d_operand + 1 + count)
        return false;
    const struct ptx_operand *immediates = &insn->operands[op->scale_d_operand + 1];
    for (unsigned i = 0; i < count; i++)
        if (immediates[i].kind != PTX_INTEGER)
            return false;
    plan->product.negates = has_signs && ((int32_t)immediates[0].bits < 0) != ((int32_t)immediates[1].bits < 0);
    plan->a_transposed = transposes && !op->a_register_count && immediates[2].bits;
    plan->b_transposed = transposes && immediates[count - 1].bits;
    return true;
}

static bool decode_operands(const struct ptx_insn *insn, struct wgmma_op *op, struct wgmma_plan *plan)
{
    const struct ptx_operand *operands = insn->operands;
    op->accumulator_count = WARP_STRIPS * plan->b_strips * block_registers(plan->product.d_type);
    op->metadata_operand = plan->product.sparse ? 3 : 0;
    op->scale_d_operand = plan->product.sparse ? 5 : 3;
    if (insn->operand_count <= op->scale_d_operand)
        return false;
    op->a_register_count = operands[1].kind == PTX_VECTOR ? A_REGISTERS : 0;
    if (plan->product.sparse) {
        if (operands[4].kind != PTX_INTEGER)
            return false;
        plan->product.selector = operands[4].bits % QUAD_LANES;
    }
    for (unsigned i = 2; i <= op->scale_d_operand; i++)
        if (operand_width(&operands[i]) != 1)
            return false;
    return operand_width(&operands[0]) == op->accumulator_count &&
           operand_width(&operands[1]) == (op->a_register_count ? A_REGISTERS : 1) && decode_immediates(insn, op, plan);
}

bool wgmma_decode(const struct ptx_insn *insn, struct wgmma_op *op)
{
    const struct ptx_mnemonic *mnemonic = insn->mnemonic;
    const enum ptx_type *types = mnemonic->types;
    struct wgmma_plan plan = {
        .product = {.d_type = types[0], .c_type = types[0], .a_type = types[1], .b_type = types[2]}};
    struct shape shape;
    if (strcmp(mnemonic->opcode, "wgmma") != 0 || !ptx_has(mnemonic, "mma_async") || !shape_decode(mnemonic, &shape) ||
        !product_decode(mnemonic, shape.k, &plan.product) || shape.m != A_STRIPS * BLOCK_LINES ||
        plan.product.a_words != A_WORDS || plan.product.b_words % CHUNK_WORDS || types[1] == PTX_F64)
        return false;
    plan.b_strips = shape.n / BLOCK_LINES;
    *op = (struct wgmma_op){0};
    bool decoded = decode_operands(insn, op, &plan);
    memcpy(op->detail, &plan, sizeof plan);
    return decoded;
}

/* ---- Descriptors ---- */

enum { ADDRESS_MASK = 0x3ffff, PATTERN_ROW_SHIFT = 7 };

/*
 * A matrix in shared memory is made of cores: eight chunks, one swizzle span apart. A core holds eight lines for 16
 * bytes of K, or if it is transposed, eight values of K for eight lines. `span_cores` of them lie side by side.
 */
struct matrix {
    uint32_t start, leading_bytes, stride_bytes, base_offset;
    unsigned span_shift; /* log2 of span_cores */
    unsigned strip_cores;
    bool transposed;
};

static uint32_t address_field(uint64_t descriptor, unsigned first_bit)
{
    return (uint32_t)(descriptor >> first_bit) * WGMMA_CHUNK_BYTES & ADDRESS_MASK;
}

static struct matrix describe(uint64_t descriptor, unsigned line_words, bool transposed)
{
    static const unsigned span_shifts[] = {0, 3, 2, 1};
    return (struct matrix){
        .start = address_field(descriptor, 0),
        .leading_bytes = address_field(descriptor, 16),
        .stride_bytes = address_field(descriptor, 32),
        .base_offset = descriptor >> 49 & 7,
        .span_shift = span_shifts[descriptor >> 62],
        .strip_cores = line_words / CHUNK_WORDS,
        .transposed = transposed,
    };
}

static inline uint32_t core_address(const struct matrix *matrix, unsigned strip, unsigned core)
{
    bool strips_share_span = matrix->transposed && matrix->span_shift;
    unsigned across = strips_share_span ? strip : core, down = strips_share_span ? core : strip;
    return matrix->start + across % (1U << matrix->span_shift) * WGMMA_CHUNK_BYTES +
           (across >> matrix->span_shift) * matrix->leading_bytes + down * matrix->stride_bytes;
}

static VECTOR_CLONES size_t list_chunks(const struct matrix *matrix, unsigned first_strip, unsigned strip_count,
                                        uint32_t *restrict chunks)
{
    uint32_t span_bytes = WGMMA_CHUNK_BYTES << matrix->span_shift, swizzled_bits = span_bytes - WGMMA_CHUNK_BYTES;
    size_t count = 0;
    for (unsigned strip = first_strip; strip < first_strip + strip_count; strip++) {
        for (unsigned core = 0; core < matrix->strip_cores; core++, count += BLOCK_LINES) {
            uint32_t start = core_address(matrix, strip, core);
            for (unsigned row = 0; row < BLOCK_LINES; row++) {
                uint32_t address = start + row * span_bytes;
                uint32_t phase = (address >> PATTERN_ROW_SHIFT) - matrix->base_offset;
                chunks[count + row] = (address ^ (phase * WGMMA_CHUNK_BYTES & swizzled_bits)) & ADDRESS_MASK;
            }
        }
    }
    return count;
}

size_t wgmma_a_chunks(const struct wgmma_op *op, uint64_t descriptor, unsigned warp, uint32_t chunks[WGMMA_MAX_CHUNKS])
{
    struct matrix matrix = describe(descriptor, A_WORDS, plan_of(op).a_transposed);
    return op->a_register_count ? 0 : list_chunks(&matrix, warp % WARPGROUP_WARPS * WARP_STRIPS, WARP_STRIPS, chunks);
}

size_t wgmma_b_chunks(const struct wgmma_op *op, uint64_t descriptor, uint32_t chunks[WGMMA_MAX_CHUNKS])
{
    struct wgmma_plan plan = plan_of(op);
    struct matrix matrix = describe(descriptor, plan.product.b_words, plan.b_transposed);
    return list_chunks(&matrix, 0, plan.b_strips, chunks);
}

/* ---- The product ---- */

union chunk {
    uint32_t words[CHUNK_WORDS];
    uint16_t halves[BLOCK_LINES];
};

static inline union chunk read_chunk(const struct wgmma_operands *operands, uint32_t address)
{
    union chunk chunk = {0};
    if (address + sizeof chunk <= operands->shared_bytes)
        memcpy(&chunk, operands->shared + address, sizeof chunk);
    else if (address < operands->shared_bytes)
        memcpy(&chunk, operands->shared + address, operands->shared_bytes - address);
    return chunk;
}

static void read_strip(struct strip *strip, const struct wgmma_operands *operands, const struct matrix *matrix,
                       unsigned index)
{
    uint32_t addresses[MAX_STRIP_CHUNKS];
    size_t count = list_chunks(matrix, index, 1, addresses);
    if (matrix->transposed) {
        for (size_t k = 0; k < count; k += 2) {
            union chunk low = read_chunk(operands, addresses[k]), high = read_chunk(operands, addresses[k + 1]);
            for (unsigned line = 0; line < BLOCK_LINES; line++)
                strip->words[k / 2][line] = low.halves[line] | (uint32_t)high.halves[line] << 16;
        }
        return;
    }
    for (size_t i = 0; i < count; i++) {
        union chunk chunk = read_chunk(operands, addresses[i]);
        for (unsigned word = 0; word < CHUNK_WORDS; word++)
            strip->words[i / BLOCK_LINES * CHUNK_WORDS + word][i % BLOCK_LINES] = chunk.words[word];
    }
}

static void run(const struct wgmma_op *op, const struct wgmma_operands *operands, bool taints)
{
    struct wgmma_plan plan = plan_of(op);
    const struct product *product = &plan.product;
    plan.product.taints = taints;
    struct matrix a_matrix = describe(operands->a_descriptor, A_WORDS, plan.a_transposed);
    struct matrix b_matrix = describe(operands->b_descriptor, product->b_words, plan.b_transposed);

    struct strip a[A_STRIPS], b;
    for (unsigned row = 0; row < A_STRIPS; row++) {
        unsigned warp = row / WARP_STRIPS, half = row % WARP_STRIPS;
        if (op->a_register_count)
            strip_gather(&a[row], product->a_type, &operands->a[warp][half], A_REGISTERS / WARP_STRIPS, WARP_STRIPS);
        else
            read_strip(&a[row], operands, &a_matrix, row);
        strip_prepare_a(&a[row], product, operands->metadata[warp], half);
    }
    for (unsigned column = 0; column < plan.b_strips; column++) {
        read_strip(&b, operands, &b_matrix, column);
        strip_prepare_b(&b, product);
        for (unsigned row = 0; row < A_STRIPS; row++) {
            unsigned block = column * WARP_STRIPS + row % WARP_STRIPS;
            struct lanes *const *d =
                &operands->accumulators[row / WARP_STRIPS][block * block_registers(product->d_type)];
            block_multiply(product, &a[row], &b, operands->scale_d ? (const struct lanes *const *)d : NULL, d);
        }
    }
}

void wgmma_run(const struct wgmma_op *op, const struct wgmma_operands *operands)
{
    run(op, operands, false);
}

void wgmma_taint(const struct wgmma_op *op, const struct wgmma_operands *operands)
{
    run(op, operands, true);
}
