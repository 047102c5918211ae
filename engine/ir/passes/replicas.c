/*
 * Finds stores whose lanes hold replicas of one value, as after a butterfly reduction or in Triton's layouts. Lanes
 * that store one to the same place agree whatever the data is, so no value has to be followed to show it.
 *
 * For each register, and each bit of a lane's number, it works out which of the register's bits may differ between two
 * lanes whose numbers differ in that bit. That holds for launches with plain rows, and for warps whose lanes
 * wait only together; the interpreter checks both.
 */
#include "engine/ir/code.h"

enum { LANE_BITS = 5, MOST_ROUNDS = 32, BUTTERFLY_VALUE = 1, BUTTERFLY_LANE, BUTTERFLY_CLAMP };

struct variance {
    uint64_t by_lane_bit[LANE_BITS];
};

struct finder {
    const struct code *code;
    struct variance *registers;
    uint8_t *controls; /* by block: the lane bits that decide whether it runs */
    bool changed;
};

static struct variance variance_of(const struct finder *finder, uint32_t operand)
{
    return is_register(operand) ? finder->registers[operand] : (struct variance){0};
}

static unsigned lane_bits_of(const struct finder *finder, uint32_t operand)
{
    unsigned bits = 0;
    for (unsigned bit = 0; is_register(operand) && bit < LANE_BITS; bit++)
        bits |= (unsigned)(finder->registers[operand].by_lane_bit[bit] != 0) << bit;
    return bits;
}

static struct variance wholly(unsigned lane_bits)
{
    struct variance variance;
    for (unsigned bit = 0; bit < LANE_BITS; bit++)
        variance.by_lane_bit[bit] = -(uint64_t)(lane_bits >> bit & 1);
    return variance;
}

static unsigned lane_bits_of_sources(const struct finder *finder, const struct insn *insn, unsigned first)
{
    unsigned bits = 0;
    for (unsigned i = first; i < insn->source_count; i++)
        bits |= lane_bits_of(finder, insn->sources[i]);
    return bits;
}

static struct variance of_special(const struct insn *insn)
{
    struct variance variance = {0};
    if (insn->variant >= SPECIAL_LANEMASK_EQ && insn->variant <= SPECIAL_CLOCK_HIGH)
        return wholly(WARP_LANES - 1);
    for (unsigned bit = 0;
         bit < LANE_BITS && (insn->variant == SPECIAL_LANEID || (insn->variant == SPECIAL_TID && !insn->number)); bit++)
        variance.by_lane_bit[bit] = UINT64_C(1) << bit;
    return variance;
}

static bool is_of_whole_warp(const struct finder *finder, const struct insn *insn)
{
    uint64_t members;
    return insn->guard == NONE && !finder->controls[insn->block] &&
           code_literal(finder->code, insn->sources[0], &members) && (uint32_t)members == ALL_LANES;
}

static bool is_whole_warp_shuffle(const struct finder *finder, const struct insn *insn, enum exchange kind)
{
    uint64_t clamp;
    return insn && insn->op == OP_EXCHANGE && insn->variant == kind && is_of_whole_warp(finder, insn) &&
           code_literal(finder->code, insn->sources[BUTTERFLY_CLAMP], &clamp) && clamp == WARP_LANES - 1;
}

static struct variance of_exchange(const struct finder *finder, const struct insn *insn)
{
    const bool gives_all_the_same = (insn->variant >= VOTE_ALL && insn->variant <= VOTE_BALLOT) ||
                                    (insn->variant >= REDUCE_ADD && insn->variant <= REDUCE_XOR);
    if (gives_all_the_same && is_of_whole_warp(finder, insn))
        return wholly(0);
    if (is_whole_warp_shuffle(finder, insn, SHUFFLE_INDEX))
        return wholly(lane_bits_of(finder, insn->sources[BUTTERFLY_LANE]));
    const bool keeps_replicas =
        is_whole_warp_shuffle(finder, insn, SHUFFLE_BUTTERFLY) && !lane_bits_of(finder, insn->sources[BUTTERFLY_LANE]);
    return wholly(keeps_replicas ? lane_bits_of(finder, insn->sources[BUTTERFLY_VALUE]) : WARP_LANES - 1);
}

/* Goes back through the moves before `*user` in its block, which it sets to the first that reads the result. */
static uint32_t before_moves(const struct code *code, uint32_t operand, const struct insn **user)
{
    for (const struct insn *move;
         (move = code_definition(code, operand)) && move < *user && move->block == (*user)->block &&
         move->op == OP_ALU && move->alu.shape == SHAPE_COPY && insn_is(move, "mov") && move->guard == NONE;
         *user = move)
        operand = move->sources[0];
    return operand;
}

/* The lane bit in which `own` combined with `other` does not vary, if that is `own` from across a butterfly; or 0. */
static unsigned evened_bit(const struct finder *finder, const struct insn *insn, uint32_t own, uint32_t other)
{
    const struct code *code = finder->code;
    const struct insn *own_reader = insn, *other_reader = insn;
    uint64_t lane;
    own = before_moves(code, own, &own_reader);
    other = before_moves(code, other, &other_reader);
    const struct insn *shuffle = code_definition(code, other);
    if (!is_whole_warp_shuffle(finder, shuffle, SHUFFLE_BUTTERFLY) || shuffle->results[0] != other ||
        shuffle > other_reader || shuffle->block != insn->block ||
        !code_literal(code, shuffle->sources[BUTTERFLY_LANE], &lane) || lane >= WARP_LANES || lane & (lane - 1) ||
        before_moves(code, shuffle->sources[BUTTERFLY_VALUE], &shuffle) != own || !is_register(own))
        return 0;
    for (uint32_t i = code->definition_start[own]; i < code->definition_start[own + 1]; i++) {
        const struct insn *definition = &code->insns.at[code->definitions[i]];
        if (definition >= (shuffle < own_reader ? shuffle : own_reader) && definition < insn)
            return 0;
    }
    return (unsigned)lane;
}

static bool commutes(const struct insn *insn)
{
    static const char *const opcodes[] = {"add", "mul", "min", "max", "and", "or", "xor"};
    bool is_listed = false;
    for (size_t i = 0; i < COUNT_OF(opcodes); i++)
        is_listed |= insn_is(insn, opcodes[i]);
    /* Of two NaNs, double precision hands on the first. */
    return is_listed && insn->source_count == 2 && insn->result_count == 1 && insn->ptx->mnemonic->type_count == 1 &&
           insn->alu.op.result_type != PTX_F64;
}

/* The varying bits of a field that bfe extracts. A varying sign spreads. */
static uint64_t field_of(uint64_t bits, uint64_t length, bool is_signed)
{
    return is_signed && (bits >> (length - 1) & 1) ? UINT64_MAX : bits & ((UINT64_C(1) << length) - 1);
}

static bool divides_as_shift(const struct code *code, const struct insn *insn, uint64_t *amount)
{
    const struct thread_index divisor = thread_index_of(code, insn->sources[1]);
    if (!divisor.is_exact || divisor.most > INT32_MAX || __builtin_popcountll(divisor.most) != 1)
        return false;
    *amount = (uint64_t)__builtin_ctzll(divisor.most);
    return !ptx_type_is_signed(insn->alu.op.source_types[0]) ||
           thread_index_of(code, insn->sources[0]).most <= INT32_MAX;
}

/* What becomes of the varying bits of the first source. Returns false unless the instruction only moves bits. */
static bool move_bits(const struct code *code, const struct insn *insn, uint64_t *bits)
{
    const enum shape shape = insn->alu.shape;
    const unsigned width = ptx_type_bits(insn->alu.op.source_types[0]);
    uint64_t amount = 0, length = 0;
    const bool by_number = insn->source_count > 1 && code_literal(code, insn->sources[1], &amount);
    /* A varying sign spreads. */
    if (width > 1 && *bits >> (width - 1))
        return false;
    if (by_number && shape == SHAPE_MASK)
        *bits &= amount;
    else if (by_number && amount < width && shape == SHAPE_SHIFT_LEFT)
        *bits <<= amount;
    else if ((by_number && amount < width && shape == SHAPE_SHIFT_RIGHT) ||
             (shape == SHAPE_QUOTIENT && divides_as_shift(code, insn, &amount)))
        *bits >>= amount;
    else if (by_number && amount < width && insn_is(insn, "bfe") && code_literal(code, insn->sources[2], &length) &&
             length && length < width)
        *bits = field_of(*bits >> amount, length, ptx_type_is_signed(insn->alu.op.source_types[0]));
    else
        return shape == SHAPE_COPY && (ptx_type_bits(insn->alu.op.result_type) >= width || *bits < WARP_LANES);
    return true;
}

/* The source that holds a lane's number, if the instruction adds whole warps to it, so that nothing carries; or NONE.
 */
static uint32_t lane_in_sum(const struct finder *finder, const struct insn *insn)
{
    const bool is_sum = insn->alu.shape == SHAPE_SUM;
    if (!is_sum && (insn->alu.shape != SHAPE_PRODUCT || insn->source_count < 3))
        return NONE;
    const unsigned own = is_sum ? !lane_bits_of(finder, insn->sources[0]) : 2;
    bool adds_warps = false;
    for (unsigned bit = 0; bit < LANE_BITS; bit++)
        if (variance_of(finder, insn->sources[own]).by_lane_bit[bit] >= WARP_LANES)
            return NONE;
    for (unsigned i = 0; i < insn->source_count; i++) {
        if (i != own && lane_bits_of(finder, insn->sources[i]))
            return NONE;
        adds_warps |= i != own && thread_index_of(finder->code, insn->sources[i]).is_whole_warps;
    }
    return adds_warps ? insn->sources[own] : NONE;
}

static struct variance of_arithmetic(const struct finder *finder, const struct insn *insn)
{
    const unsigned lane_bits = lane_bits_of_sources(finder, insn, 0);
    const uint32_t lane = lane_bits ? lane_in_sum(finder, insn) : NONE;
    if (lane != NONE)
        return variance_of(finder, lane);
    struct variance variance = wholly(lane_bits), first = lane_bits ? variance_of(finder, insn->sources[0]) : variance;
    for (unsigned bit = 0; bit < LANE_BITS; bit++) {
        uint64_t bits = first.by_lane_bit[bit];
        if (insn->alu.shape == SHAPE_OR_XOR)
            variance.by_lane_bit[bit] = bits | variance_of(finder, insn->sources[1]).by_lane_bit[bit];
        else if (bits && bits != UINT64_MAX && move_bits(finder->code, insn, &bits))
            variance.by_lane_bit[bit] = bits;
    }
    const unsigned evened = lane_bits && finder->code->uses[OP_EXCHANGE] && insn->source_count == 2
                                ? evened_bit(finder, insn, insn->sources[0], insn->sources[1]) |
                                      evened_bit(finder, insn, insn->sources[1], insn->sources[0])
                                : 0;
    if (evened && commutes(insn))
        variance.by_lane_bit[__builtin_ctz(evened)] = 0;
    return variance;
}

static struct variance of_results(const struct finder *finder, const struct insn *insn)
{
    switch (insn->op) {
    case OP_ALU:
        return of_arithmetic(finder, insn);
    case OP_SPECIAL:
        return of_special(insn);
    case OP_EXCHANGE:
        return of_exchange(finder, insn);
    case OP_WINDOW:
        return wholly(lane_bits_of_sources(finder, insn, 0));
    case OP_LOAD:
    case OP_ARGUMENT_LOAD: {
        /* Each thread has a stack of its own. */
        const enum ptx_space space = insn->memory.addresses[0].space;
        const bool is_common = space == PTX_SHARED || space == PTX_GLOBAL || space == PTX_CONST ||
                               (space == PTX_PARAM && !is_register(insn->sources[0]));
        return wholly(is_common ? lane_bits_of_sources(finder, insn, 0) : WARP_LANES - 1);
    }
    default:
        return wholly(WARP_LANES - 1);
    }
}

static void visit_insn(struct finder *finder, const struct insn *insn)
{
    const struct code *code = finder->code;
    const struct variance own = of_results(finder, insn);
    const bool is_in_loop = code->blocks.at[insn->block].loop != NONE;
    for (uint32_t i = 0; i < insn->result_count; i++) {
        const uint32_t r = insn->results[i];
        if (r == NONE)
            continue;
        /* Lanes that use the only value which a register ever has have all computed it. */
        const struct variance steered =
            wholly(lane_bits_of(finder, insn->guard) |
                   (is_in_loop || !code_definition(code, r) ? finder->controls[insn->block] : 0) |
                   (i && insn->op == OP_EXCHANGE ? WARP_LANES - 1 : 0));
        for (unsigned bit = 0; bit < LANE_BITS; bit++) {
            const uint64_t bits =
                finder->registers[r].by_lane_bit[bit] | own.by_lane_bit[bit] | steered.by_lane_bit[bit];
            finder->changed |= bits != finder->registers[r].by_lane_bit[bit];
            finder->registers[r].by_lane_bit[bit] = bits;
        }
    }
}

static void visit_block(struct finder *finder, uint32_t index)
{
    const struct code *code = finder->code;
    const struct basic_block *block = &code->blocks.at[index];
    unsigned control = finder->controls[index];
    for (size_t i = 0; i < block->deciders.count; i++) {
        const struct basic_block *decider = &code->blocks.at[block->deciders.at[i]];
        const struct insn *branch = &code->insns.at[decider->first + decider->count - 1];
        control |= finder->controls[block->deciders.at[i]] | lane_bits_of_sources(finder, branch, 0) |
                   lane_bits_of(finder, branch->guard);
    }
    finder->changed |= control != finder->controls[index];
    finder->controls[index] = (uint8_t)control;
    for (uint32_t site = block->first; site < block->first + block->count; site++)
        if (code->insns.at[site].result_count)
            visit_insn(finder, &code->insns.at[site]);
}

/* Only the kernel's own body is looked at. What a callee returns comes through a stack, and so varies. */
void replicas_find(struct code *code, struct arena *arena)
{
    const struct function *kernel = code->functions.at;
    struct finder finder = {code, ARENA_NEW(arena, struct variance, code->register_count),
                            ARENA_NEW(arena, uint8_t, code->blocks.count), true};

    for (unsigned round = 0; finder.changed && round < MOST_ROUNDS; round++) {
        finder.changed = false;
        for (uint32_t i = 0; i < kernel->order_count; i++)
            visit_block(&finder, kernel->order[i]);
    }
    for (size_t site = 0; !finder.changed && site < code->insns.count; site++) {
        struct insn *insn = &code->insns.at[site];
        if (insn->op == OP_STORE && code->blocks.at[insn->block].function == 0)
            insn->replica_bits = (uint8_t)(~lane_bits_of_sources(&finder, insn, insn->control_count) % WARP_LANES);
    }
}
