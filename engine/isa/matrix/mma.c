/* mma, mma.sp, wmma.mma and movmatrix (PTX ISA 9.7.14). */
#include <string.h>

#include "engine/isa/matrix/matrix.h"
#include "engine/isa/matrix/shape.h"

enum method { BY_BLOCKS, BY_QUAD_PAIRS, TRANSPOSE };

/* `a` and `b` are the factors as the hardware takes them, which for a swapped shape are B and A. */
struct mma_plan {
    struct product product;
    uint8_t method;
    struct tiling a, b, accumulators;
    uint8_t a_first, b_first, c_first; /* among the sources */
    bool a_by_rows : 1, b_by_rows : 1;
};

_Static_assert(sizeof(struct mma_plan) <= sizeof((struct mma_op){0}.detail), "the plan fits in the op");

enum { WMMA_F16_REGISTERS = 8, MAX_B_STRIPS = 2 };

/* A and then B have these, after the accumulators and the sparsity operands. */
enum { SCALE_FACTORS, SCALE_BYTE, SCALE_THREAD, SCALE_SOURCES };

struct register_counts {
    unsigned d, a, b, c;
};

static bool decode_types(const struct ptx_mnemonic *mnemonic, bool is_wmma, struct product *product)
{
    bool implies_f16 = is_wmma && mnemonic->type_count == 2;
    product->d_type = mnemonic->types[0];
    product->a_type = implies_f16 ? PTX_F16 : mnemonic->types[1];
    product->b_type = implies_f16 ? PTX_F16 : mnemonic->types[2];
    product->c_type = mnemonic->types[implies_f16 ? 1 : 3];
    product->scale_count = scale_count_decode(mnemonic);
    product->scale_type = mnemonic->types[4];
    if (ptx_has(mnemonic, "kind::f8f6f4") || ptx_has(mnemonic, "kind::mxf8f6f4")) {
        product->a_type = product->a_type == PTX_E2M1 ? PTX_PADDED_E2M1 : product->a_type;
        product->b_type = product->b_type == PTX_E2M1 ? PTX_PADDED_E2M1 : product->b_type;
    }
    return implies_f16 || mnemonic->type_count == (product->scale_count ? 5 : 4);
}

static struct register_counts plan_blocks(struct mma_plan *plan, struct shape shape, bool is_wmma)
{
    const struct product *product = &plan->product;
    unsigned register_words = product->a_type == PTX_F64 ? 2 * QUAD_LANES : QUAD_LANES;
    bool swapped = shape_is_swapped(shape);
    unsigned rows = swapped ? shape.n : shape.m, columns = swapped ? shape.m : shape.n;
    plan->a = tiling_of(rows, product->a_words / register_words, true);
    plan->b = tiling_of(columns, product->b_words / register_words, false);
    plan->accumulators = tiling_of(rows, plan->b.strips, true);

    unsigned blocks = plan->a.strips * plan->b.strips;
    unsigned first = plan->a.strips * plan->a.columns, second = plan->b.strips * plan->b.columns;
    struct register_counts counts = {blocks * block_registers(product->d_type), swapped ? second : first,
                                     swapped ? first : second, blocks * block_registers(product->c_type)};
    if (is_wmma && product->a_type == PTX_F16)
        counts.a = counts.b = WMMA_F16_REGISTERS; /* those that are not needed hold copies */
    plan->a_first = swapped ? counts.a : 0;
    plan->b_first = swapped ? 0 : counts.a;
    return counts;
}

static struct register_counts plan_quad_pairs(struct mma_plan *plan, const struct ptx_mnemonic *mnemonic)
{
    plan->method = BY_QUAD_PAIRS;
    plan->a_by_rows = layout_is_row(mnemonic, 0);
    plan->b_by_rows = layout_is_row(mnemonic, 1);
    plan->b_first = 2;
    return (struct register_counts){4 * block_registers(plan->product.d_type), 2, 2,
                                    4 * block_registers(plan->product.c_type)};
}

/* A lane has one or two registers of each row of A, and for f64 up to four. */
static bool shape_suits_mma(struct shape shape, const struct product *product)
{
    unsigned words = product->a_words;
    bool long_enough = product->a_type == PTX_F64 ? words == 8 || words == 16 || words == 32 : words == 4 || words == 8;
    return long_enough && shape.n == 8 && (shape.m == 16 || (shape.m == 8 && !product->sparse));
}

static bool decode_product(const struct ptx_insn *insn, bool is_wmma, struct mma_plan *plan, struct mma_op *op)
{
    const struct ptx_mnemonic *mnemonic = insn->mnemonic;
    const struct ptx_operand *operands = insn->operands;
    struct product *product = &plan->product;
    struct shape shape;
    if (!shape_decode(mnemonic, &shape) || !decode_types(mnemonic, is_wmma, product) ||
        !product_decode(mnemonic, shape.k, product) ||
        insn->operand_count != (product->sparse ? 6U : 4U) + (product->scale_count ? 4 : 0))
        return false;
    if (product->sparse) {
        if (is_wmma || operand_width(&operands[4]) != 1 || operands[5].kind != PTX_INTEGER)
            return false;
        product->selector = operands[5].bits % QUAD_LANES;
    }

    struct register_counts counts;
    if (is_wmma ? shape_suits_wmma(shape, product->a_type) : shape_suits_mma(shape, product))
        counts = plan_blocks(plan, shape, is_wmma);
    else if (!is_wmma && !product->sparse && product->a_type == PTX_F16 && ptx_has(mnemonic, "m8n8k4"))
        counts = plan_quad_pairs(plan, mnemonic);
    else
        return false;

    plan->c_first = counts.a + counts.b;
    op->result_count = counts.d;
    op->source_count =
        plan->c_first + counts.c + (product->sparse ? 2 : 0) + (product->scale_count ? 2 * SCALE_SOURCES : 0);
    op->accumulator_type = product->c_type == PTX_F16 ? PTX_F16X2 : product->c_type;
    return operand_width(&operands[0]) == counts.d && operand_width(&operands[1]) == counts.a &&
           operand_width(&operands[2]) == counts.b && operand_width(&operands[3]) == counts.c;
}

static bool decode_transpose(const struct ptx_insn *insn, struct mma_plan *plan, struct mma_op *op)
{
    plan->method = TRANSPOSE;
    op->result_count = op->source_count = 1;
    op->accumulator_type = PTX_B32;
    return ptx_has(insn->mnemonic, "m8n8") && insn->mnemonic->types[0] == PTX_B16 && insn->operand_count == 2 &&
           operand_width(&insn->operands[0]) == 1 && operand_width(&insn->operands[1]) == 1;
}

bool mma_selects_with(const struct mma_op *op, unsigned source)
{
    struct mma_plan plan;
    memcpy(&plan, op->detail, sizeof plan);
    const unsigned first_scale = op->source_count - 2 * SCALE_SOURCES;
    return plan.product.scale_count && source >= first_scale && (source - first_scale) % SCALE_SOURCES != SCALE_FACTORS;
}

bool mma_decode(const struct ptx_insn *insn, struct mma_op *op)
{
    const char *opcode = insn->mnemonic->opcode;
    bool is_wmma = strcmp(opcode, "wmma") == 0 && ptx_has(insn->mnemonic, "mma"), decoded = false;
    struct mma_plan plan = {0};
    *op = (struct mma_op){0};
    if (is_wmma || strcmp(opcode, "mma") == 0)
        decoded = decode_product(insn, is_wmma, &plan, op);
    else if (strcmp(opcode, "movmatrix") == 0)
        decoded = decode_transpose(insn, &plan, op);
    memcpy(op->detail, &plan, sizeof plan);
    return decoded;
}

/* One lane of each quad has a line's factors. For A the thread's number names a pair, with a lane for each strip. */
static void scale(struct strip *strip, const struct product *product, const struct lanes *const sources[],
                  unsigned strips, unsigned index)
{
    const unsigned member = (sources[SCALE_THREAD]->at[0] * strips + index) % QUAD_LANES;
    for (unsigned line = 0; line < BLOCK_LINES; line++)
        strip_scale(strip, product,
                    (uint32_t)sources[SCALE_FACTORS]->at[line * QUAD_LANES + member] >>
                        sources[SCALE_BYTE]->at[0] % 4 * 8,
                    line);
}

static void run_blocks(const struct mma_plan *plan, struct lanes *const results[], const struct lanes *const sources[])
{
    const struct product *product = &plan->product;
    unsigned c_size = block_registers(product->c_type), d_size = block_registers(product->d_type);
    const struct lanes *const *c = sources + plan->c_first;
    const struct lanes *metadata = product->sparse ? c[plan->a.strips * c_size] : NULL;
    const struct lanes *const *scales = c + plan->a.strips * c_size + (product->sparse ? 2 : 0);
    struct strip a, b[MAX_B_STRIPS];
    for (unsigned column = 0; column < plan->b.strips; column++) {
        strip_gather(&b[column], product->b_type, sources + plan->b_first + tiling_index(plan->b, column, 0),
                     plan->b.columns, plan->b.bundle);
        strip_prepare_b(&b[column], product);
        if (product->scale_count)
            scale(&b[column], product, scales + SCALE_SOURCES, plan->b.strips, column);
    }
    for (unsigned row = 0; row < plan->a.strips; row++) {
        strip_gather(&a, product->a_type, sources + plan->a_first + tiling_index(plan->a, row, 0), plan->a.columns,
                     plan->a.bundle);
        strip_prepare_a(&a, product, metadata, row);
        if (product->scale_count)
            scale(&a, product, scales, plan->a.strips, row);
        for (unsigned column = 0; column < plan->b.strips; column++) {
            unsigned block = tiling_index(plan->accumulators, row, column);
            block_multiply(product, &a, &b[column], c + block * c_size, results + block * d_size);
        }
    }
}

/* ---- m8n8k4 with f16: four products at once, each by the quads `pair` and `pair` + 4 ---- */

enum { QUAD_PAIRS = 4, PAIR_DEPTH = 4 };

/* An element of a fragment: the lane that holds it, and its index among that lane's. */
struct place {
    unsigned lane, element;
};

static uint64_t read_place(const struct lanes *const registers[], enum ptx_type type, struct place place)
{
    if (type == PTX_F16)
        return registers[place.element / 2]->at[place.lane] >> (place.element % 2 * 16) & UINT16_MAX;
    return registers[place.element]->at[place.lane] & UINT32_MAX;
}

/* The register must have been cleared. */
static void write_place(struct lanes *const registers[], enum ptx_type type, struct place place, uint64_t value)
{
    if (type == PTX_F16)
        registers[place.element / 2]->at[place.lane] |= value << (place.element % 2 * 16);
    else
        registers[place.element]->at[place.lane] = value;
}

static unsigned pair_lane(unsigned pair, unsigned line, unsigned member)
{
    return line / QUAD_LANES * (WARP_LANES / 2) + pair * QUAD_LANES + member;
}

static void gather_pair(struct strip *strip, const struct lanes *const registers[], unsigned pair, bool lane_per_line)
{
    memset(strip->words, 0, PAIR_DEPTH / 2 * sizeof strip->words[0]);
    for (unsigned line = 0; line < BLOCK_LINES; line++) {
        for (unsigned k = 0; k < PAIR_DEPTH; k++) {
            struct place place = lane_per_line ? (struct place){pair_lane(pair, line, line % QUAD_LANES), k}
                                               : (struct place){pair_lane(pair, line, k), line % QUAD_LANES};
            strip->words[k / 2][line] |= (uint32_t)read_place(registers, PTX_F16, place) << (k % 2 * 16);
        }
    }
}

/* Where a pair keeps the accumulator that a block keeps at `in_block`. */
static struct place pair_place(enum ptx_type type, unsigned pair, struct place in_block)
{
    unsigned row = in_block.lane / QUAD_LANES, column = in_block.lane % QUAD_LANES * 2 + in_block.element;
    if (type == PTX_F16)
        return (struct place){pair_lane(pair, row, row % QUAD_LANES), column};
    return (struct place){pair_lane(pair, row, (row & 1) | (column & 2)), (column & 5) | (row & 2)};
}

static void run_quad_pair(const struct mma_plan *plan, unsigned pair, struct lanes *const results[],
                          const struct lanes *const sources[])
{
    const struct product *product = &plan->product;
    enum ptx_type c_type = product->c_type, d_type = product->d_type;
    struct strip a, b;
    gather_pair(&a, sources, pair, plan->a_by_rows);
    gather_pair(&b, sources + plan->b_first, pair, !plan->b_by_rows);
    strip_prepare_a(&a, product, NULL, 0);
    strip_prepare_b(&b, product);

    struct lanes storage[2] = {0};
    struct lanes *const block[] = {&storage[0], &storage[1]};
    const struct lanes *const readable[] = {&storage[0], &storage[1]};
    for (unsigned i = 0; i < 2 * WARP_LANES; i++) {
        struct place place = {i / 2, i % 2};
        write_place(block, c_type, place, read_place(sources + plan->c_first, c_type, pair_place(c_type, pair, place)));
    }
    block_multiply(product, &a, &b, readable, block);
    for (unsigned i = 0; i < 2 * WARP_LANES; i++) {
        struct place place = {i / 2, i % 2};
        write_place(results, d_type, pair_place(d_type, pair, place), read_place(readable, d_type, place));
    }
}

static void transpose(struct lanes *const results[], const struct lanes *const sources[])
{
    for (unsigned row = 0; row < BLOCK_LINES; row++) {
        for (unsigned column = 0; column < BLOCK_LINES; column++) {
            struct place from = {row * QUAD_LANES + column / 2, column % 2};
            struct place to = {column * QUAD_LANES + row / 2, row % 2};
            write_place(results, PTX_F16, to, read_place(sources, PTX_F16, from));
        }
    }
}

static void run(const struct mma_op *op, bool taints, struct lanes *const results[],
                const struct lanes *const sources[])
{
    struct mma_plan plan;
    memcpy(&plan, op->detail, sizeof plan);
    plan.product.taints = taints;
    if (plan.method == BY_BLOCKS) {
        run_blocks(&plan, results, sources);
        return;
    }
    for (unsigned i = 0; i < op->result_count; i++)
        *results[i] = (struct lanes){0};
    if (plan.method == TRANSPOSE)
        transpose(results, sources);
    else
        for (unsigned pair = 0; pair < QUAD_PAIRS; pair++)
            run_quad_pair(&plan, pair, results, sources);
}

void mma_run(const struct mma_op *op, struct lanes *const results[], const struct lanes *const sources[])
{
    run(op, false, results, sources);
}

void mma_taint(const struct mma_op *op, struct lanes *const results[], const struct lanes *const sources[])
{
    run(op, true, results, sources);
}
