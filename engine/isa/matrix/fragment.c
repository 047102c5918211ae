/*
 * wmma.load and wmma.store. PTX leaves the layout of a fragment open, yet programs rely on it: this is the one of
 * sm_80 and later, which is that of the mma instructions that wmma is compiled to.
 */
#include <string.h>

#include "engine/isa/matrix/matrix.h"
#include "engine/isa/matrix/shape.h"

struct fragment_plan {
    struct tiling tiling;
    uint8_t run;                /* the elements of a line that one lane has in each block */
    bool by_lines;              /* a line is contiguous in memory, so that a run is one piece */
    bool rounds_between_blocks; /* a stride is rounded there too, and not only within a block */
};

_Static_assert(sizeof(struct fragment_plan) <= sizeof((struct fragment_op){0}.detail), "the plan fits in the op");

enum { F16_FACTOR_REGISTERS = 8, LDMATRIX_ALIGN = 16 };

static bool is_accumulator_type(enum ptx_type type)
{
    return type == PTX_F16 || type == PTX_F32 || type == PTX_S32 || type == PTX_F64;
}

static bool plan_factor(struct fragment_plan *plan, struct shape shape, enum ptx_type type, bool is_a, bool by_rows)
{
    plan->run = type == PTX_F64 ? 1 : WORD_BITS / ptx_type_bits(type);
    plan->tiling =
        tiling_of(is_a ? shape.m : shape.n, shape.k / (QUAD_LANES * plan->run), is_a != shape_is_swapped(shape));
    plan->by_lines = by_rows == is_a;
    return type != PTX_F32 && type != PTX_S32 && (plan->by_lines || ptx_type_bits(type) >= 8);
}

static bool plan_accumulator(struct fragment_plan *plan, struct shape shape, enum ptx_type type, bool by_rows)
{
    bool swapped = shape_is_swapped(shape);
    plan->run = 2;
    plan->rounds_between_blocks = shape.m == shape.n;
    plan->tiling = tiling_of(swapped ? shape.n : shape.m, (swapped ? shape.m : shape.n) / BLOCK_LINES, true);
    plan->by_lines = by_rows != swapped;
    return is_accumulator_type(type);
}

/*
 * PTX asks for more alignment than the compiled code needs. A factor in shared memory is read with ldmatrix where
 * its layout allows. Everything else is moved a run at a time, with 16-bit elements transposed in registers.
 */
static void set_alignment(struct fragment_op *op, const struct fragment_plan *plan, bool is_shared_factor)
{
    unsigned bits = op->element_bits;
    bool by_runs = plan->by_lines || bits == 16;
    bool by_ldmatrix = is_shared_factor && by_runs && bits <= 16;
    bool rounds = !by_ldmatrix && bits != 8 && bits != 64;
    op->base_align = by_ldmatrix ? LDMATRIX_ALIGN : (by_runs ? plan->run : 1) * bits / 8;
    op->stride_align = rounds ? 1 : op->base_align;
    op->stride_unit = rounds ? op->base_align : 1;
}

static void set_sizes(struct fragment_op *op, const struct fragment_plan *plan, enum ptx_type type, bool is_factor)
{
    struct tiling tiling = plan->tiling;
    unsigned bits = ptx_type_bits(type), run_bytes = plan->run * bits / 8;
    op->element_bits = bits;
    op->register_bytes = type == PTX_F64 ? 8 : 4;
    op->register_count = is_factor && type == PTX_F16 ? F16_FACTOR_REGISTERS
                                                      : tiling.strips * tiling.columns * run_bytes / op->register_bytes;
    op->piece_bytes = plan->by_lines && run_bytes <= op->register_bytes ? run_bytes : bits / 8;
    op->piece_count = op->register_count * op->register_bytes / op->piece_bytes;
    op->default_stride = plan->by_lines ? tiling.columns * QUAD_LANES * plan->run : tiling.strips * BLOCK_LINES;
}

bool fragment_decode(const struct ptx_insn *insn, struct fragment_op *op)
{
    const struct ptx_mnemonic *mnemonic = insn->mnemonic;
    enum ptx_type type = mnemonic->types[0];
    bool is_store = ptx_has(mnemonic, "store");
    struct shape shape;
    if (strcmp(mnemonic->opcode, "wmma") != 0 || !(is_store || ptx_has(mnemonic, "load")) ||
        !shape_decode(mnemonic, &shape) || !shape_suits_wmma(shape, type) || insn->operand_count < 2 ||
        insn->operand_count > 3)
        return false;

    bool is_a = ptx_has(mnemonic, "a"), is_factor = is_a || ptx_has(mnemonic, "b"),
         by_rows = layout_is_row(mnemonic, 0);
    struct fragment_plan plan = {0};
    if (!(is_factor ? plan_factor(&plan, shape, type, is_a, by_rows) : plan_accumulator(&plan, shape, type, by_rows)))
        return false;
    *op = (struct fragment_op){0};
    memcpy(op->detail, &plan, sizeof plan);
    set_sizes(op, &plan, type, is_factor);
    set_alignment(op, &plan, is_factor && (ptx_has(mnemonic, "shared") || ptx_has(mnemonic, "shared::cta")));
    return insn->operands[!is_store].kind == PTX_ADDRESS &&
           operand_width(&insn->operands[is_store]) == op->register_count;
}

void fragment_offsets(const struct fragment_op *op, unsigned piece, uint64_t stride_bytes, struct lanes *offsets)
{
    struct fragment_plan plan;
    memcpy(&plan, op->detail, sizeof plan);
    struct tiling tiling = plan.tiling;
    unsigned element = piece * op->piece_bytes * 8 / op->element_bits;
    unsigned block = element / plan.run % (tiling.strips * tiling.columns); /* spare registers repeat the others */
    unsigned strip = block / (tiling.bundle * tiling.columns) * tiling.bundle + block % tiling.bundle;
    unsigned column = block / tiling.bundle % tiling.columns;

    uint64_t rounded_bytes = stride_bytes - stride_bytes % op->stride_unit, element_bytes = op->element_bits / 8U;
    if (plan.rounds_between_blocks)
        stride_bytes = rounded_bytes;
    uint64_t line_step = plan.by_lines ? rounded_bytes : element_bytes;
    uint64_t run_step = plan.by_lines ? plan.run * op->element_bits / 8U : plan.run * rounded_bytes;
    uint64_t start = strip * BLOCK_LINES * (plan.by_lines ? stride_bytes : element_bytes) +
                     column * QUAD_LANES * (plan.by_lines ? run_step : plan.run * stride_bytes) +
                     element % plan.run * (plan.by_lines ? element_bytes : rounded_bytes);
    for (unsigned line = 0; line < BLOCK_LINES; line++)
        for (unsigned member = 0; member < QUAD_LANES; member++)
            offsets->at[line * QUAD_LANES + member] = start + line * line_step + member * run_step;
}
