/* What is known of sums and multiples of a thread's and a block's index, in launches that have plain rows. */
#include "engine/ir/code.h"

enum { MOST_DEPTH = 6, MOST_THREADS = 1024, INDEX_BITS = 32 };

#define UNBOUNDED ((uint64_t)INT32_MAX + 1)

static const struct insn *plain_definition(const struct code *code, uint32_t operand, unsigned depth)
{
    const struct insn *insn = depth < MOST_DEPTH ? code_sure_definition(code, operand) : NULL;
    if (!insn)
        return NULL;
    if (insn->op == OP_SPECIAL)
        return insn->number == 0 ? insn : NULL;
    return insn->op == OP_ALU && ptx_type_bits(insn->alu.op.source_types[0]) >= INDEX_BITS &&
                   ptx_type_bits(insn->alu.op.result_type) >= INDEX_BITS
               ? insn
               : NULL;
}

static struct thread_index index_at(const struct code *code, uint32_t operand, unsigned depth);

static struct thread_index of_literal(uint64_t number)
{
    return (struct thread_index){number < UNBOUNDED ? number : UNBOUNDED, number % WARP_LANES == 0, true};
}

static struct thread_index sum_of(struct thread_index a, struct thread_index b)
{
    return (struct thread_index){a.most + b.most, a.is_whole_warps && b.is_whole_warps, false};
}

static struct thread_index product_of(struct thread_index a, struct thread_index b)
{
    return (struct thread_index){a.most * b.most, a.is_whole_warps || b.is_whole_warps, false};
}

static struct thread_index of_arithmetic(const struct code *code, const struct insn *insn, unsigned depth)
{
    const struct thread_index unknown = {UNBOUNDED, false, false};
    const enum shape shape = insn->alu.shape;
    struct thread_index of[3] = {unknown, unknown, of_literal(0)};
    for (unsigned i = 0; shape != SHAPE_OTHER && shape <= SHAPE_SHIFT_RIGHT && i < insn->source_count; i++)
        of[i] = index_at(code, insn->sources[i], depth + 1);
    const bool shifts = of[1].is_exact && of[1].most < INDEX_BITS;
    if (shape == SHAPE_COPY)
        return of[0];
    if (shape == SHAPE_SUM)
        return sum_of(of[0], of[1]);
    if (shape == SHAPE_PRODUCT)
        return sum_of(product_of(of[0], of[1]), of[2]);
    if (shape == SHAPE_SHIFT_LEFT && shifts)
        return product_of(of[0], of_literal(UINT64_C(1) << of[1].most));
    if (shape == SHAPE_SHIFT_RIGHT && shifts && of[0].most < UNBOUNDED)
        return (struct thread_index){of[0].most >> of[1].most, !(of[0].most >> of[1].most), false};
    return unknown;
}

static struct thread_index index_at(const struct code *code, uint32_t operand, unsigned depth)
{
    const struct insn *insn = plain_definition(code, operand, depth);
    struct thread_index index = {UNBOUNDED, false, false};
    uint64_t number;
    if (code_literal(code, operand, &number))
        return of_literal(number);
    if (insn && insn->op == OP_ALU)
        index = of_arithmetic(code, insn, depth);
    else if (insn && insn->variant == SPECIAL_TID)
        index.most = MOST_THREADS - 1;
    else if (insn && insn->variant == SPECIAL_NTID)
        index = (struct thread_index){MOST_THREADS, true, false};
    else if (insn && insn->variant == SPECIAL_CTAID)
        index.most = MOST_PLAIN_BLOCKS - 1;
    index.most = index.most < UNBOUNDED ? index.most : UNBOUNDED;
    return index;
}

struct thread_index thread_index_of(const struct code *code, uint32_t operand)
{
    return index_at(code, operand, 0);
}
