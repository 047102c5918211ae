/* How suspect bits pass through instructions. A select drops them; a multiplication by zero does not. */
#include "engine/interp/state.h"

void taint_use(struct warp *warp, const struct step *step, unsigned lane, const struct causes *causes, enum use use)
{
    const struct cluster *cluster = warp->cluster;
    assert(!causes || cluster->follows_taint);
    if (causes)
        cluster->observer->on_use(cluster->observed, warp->index * WARP_LANES + lane, step, causes, use);
}

void taint_use_register(struct warp *warp, const struct step *step, const struct reg *reg, uint32_t mask, enum use use)
{
    FOR_LANES (lane, reg->suspect & mask)
        taint_use(warp, step, lane, reg->taint->causes[lane], use);
}

void taint_step(struct warp *warp, const struct step *step, uint32_t mask)
{
    /* A branch that only picks between values leaves those to be followed: see exec_smear. */
    bool steers = step->target_count ? step->in_slice : step->op != OP_SMEAR && step->op != OP_BYPASS;
    if (step->op == OP_LDMATRIX || step->op == OP_STMATRIX)
        mask &= matrix_row_lanes(&step->insn->memory);
    for (unsigned i = 0; steers && i < step->insn->control_count && i < step->source_count; i++)
        taint_use_register(warp, step, source_of(warp, step, i), mask, step->target_count ? USE_STEERS : USE_OPERAND);
    if (op_shown_as(step->op))
        warp->cluster->observer->on_step(warp->cluster->observed, warp->index, step);
}

void taint_lane(struct reg *reg, unsigned lane, uint64_t bits, const struct causes *causes)
{
    reg->taint->bits.at[lane] = bits;
    reg->taint->causes[lane] = causes;
    reg->suspect = (reg->suspect & ~(1U << lane)) | (uint32_t)(bits && causes) << lane;
}

void taint_slot(struct warp *warp, uint32_t slot, unsigned lane, const struct causes *causes)
{
    if (slot == NONE || !causes)
        return;
    struct reg *reg = &warp->regs[slot];
    if (!reg->taint)
        reg->taint = ARENA_NEW(&warp->cluster->arena, struct taint, 1);
    taint_lane(reg, lane, UINT64_MAX, causes_join(causes, taint_causes(reg, 1U << lane)));
}

void taint_bits(const struct reg *reg, struct lanes *bits)
{
    *bits = (struct lanes){0};
    FOR_LANES (lane, reg->suspect)
        bits->at[lane] = reg->taint->bits.at[lane];
}

void taint_from_bits(struct reg *reg, const struct lanes *bits, const struct causes *causes)
{
    causes = causes_flagged(causes, 0, CAUSE_MOVED);
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        taint_lane(reg, lane, bits->at[lane], causes);
}

const struct causes *taint_causes(const struct reg *reg, uint32_t mask)
{
    const struct causes *causes = NULL;
    FOR_LANES (lane, reg->suspect & mask)
        causes = causes_join(causes, reg->taint->causes[lane]);
    return causes_flagged(causes, 0, CAUSE_MOVED);
}

const struct causes *taint_pooled_causes(const struct reg *reg, uint32_t mask)
{
    const struct causes *causes = NULL;
    FOR_LANES (lane, reg->suspect & mask)
        causes = causes_pool(causes, reg->taint->causes[lane]);
    return causes_flagged(causes, 0, CAUSE_MOVED);
}

static uint64_t type_mask(enum ptx_type type)
{
    unsigned bits = type == PTX_PRED ? 1 : ptx_type_bits(type);
    return bits && bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX;
}

static uint64_t suspect_bits(const struct step *step, const struct reg *const sources[], unsigned index, unsigned lane)
{
    const struct reg *reg = sources[index];
    return reg->suspect >> lane & 1 ? reg->taint->bits.at[lane] & type_mask(step->insn->alu.op.source_types[index]) : 0;
}

/* The bits of one operand of `and` or `or` that let the other's through. */
static uint64_t open_bits(const struct step *step, const struct reg *const sources[], unsigned index, unsigned lane)
{
    uint64_t value = sources[index]->value.at[lane];
    if (sources[index]->unknown >> lane & 1)
        return UINT64_MAX;
    return suspect_bits(step, sources, index, lane) | (step->insn->alu.ands ? value : ~value);
}

static bool is_packed_pair(enum ptx_type type)
{
    return type == PTX_F16X2 || type == PTX_BF16X2 || type == PTX_U16X2 || type == PTX_S16X2 || type == PTX_F32X2;
}

/* Every bit of a result depends on every bit of the operands, except across the halves of a pair. */
static uint64_t smeared_bits(const struct step *step, const struct reg *const sources[], unsigned lane)
{
    const struct alu_op *op = &step->insn->alu.op;
    const unsigned half_bits = op->result_type == PTX_F32X2 ? 32 : 16;
    const uint64_t half = (UINT64_C(1) << half_bits) - 1;
    uint64_t bits = 0;
    for (unsigned i = 0; i < step->source_count; i++) {
        uint64_t own = suspect_bits(step, sources, i, lane);
        if (is_packed_pair(op->result_type) && is_packed_pair(op->source_types[i]))
            bits |= (own & half ? half : 0) | (own >> half_bits ? half << half_bits : 0);
        else if (own && is_packed_pair(op->result_type) && step->source_count == 2 && insn_is(step->insn, "cvt"))
            bits |= half << (i ? 0 : half_bits);
        else if (own)
            bits = UINT64_MAX;
    }
    return bits;
}

static void move_bits(const struct step *step, const struct reg *const sources[], struct lanes moved[])
{
    const struct insn *insn = step->insn;
    struct lanes masks[ALU_MAX_SOURCES];
    const struct lanes *in[ALU_MAX_SOURCES];
    struct lanes *out[ALU_MAX_RESULTS];
    for (unsigned i = 0; i < step->source_count; i++) {
        taint_bits(sources[i], &masks[i]);
        in[i] = insn->alu.steering_sources >> i & 1 ? &sources[i]->value : &masks[i];
    }
    for (unsigned i = 0; i < step->result_count; i++)
        out[i] = &moved[i];
    insn->alu.op.run(&insn->alu.op, out, in, WARP_LANES);
}

void taint_arithmetic(const struct step *step, const struct reg *const sources[], struct reg *const results[],
                      uint32_t mask)
{
    const struct insn *insn = step->insn;
    struct lanes moved[ALU_MAX_RESULTS];
    uint32_t suspect = 0, steering_suspect = 0, steering_unknown = 0;
    for (unsigned i = 0; i < step->source_count; i++) {
        suspect |= sources[i]->suspect;
        steering_suspect |= insn->alu.steering_sources >> i & 1 ? sources[i]->suspect : 0;
        steering_unknown |= insn->alu.steering_sources >> i & 1 ? sources[i]->unknown : 0;
    }
    if (insn->alu.moves_bits)
        move_bits(step, sources, moved);
    FOR_LANES (lane, suspect & mask) {
        const struct causes *causes = NULL;
        uint32_t bit = 1U << lane;
        bool exact = insn->alu.moves_bits && !((steering_suspect | steering_unknown) & bit);
        bool only_moves = (insn->alu.moves_bits && !(steering_suspect & bit)) || insn->alu.ands || insn->alu.ors;
        bool pools = is_packed_pair(insn->alu.op.result_type) || (only_moves && insn->alu.op.result_type != PTX_PRED);
        for (unsigned i = 0; i < step->source_count; i++)
            if (sources[i]->suspect & bit &&
                (!exact || insn->variant != FLOW_SELECT || i != (sources[2]->value.at[lane] & 1)))
                causes = (pools ? causes_pool : causes_join)(causes, sources[i]->taint->causes[lane]);
        uint64_t bits = smeared_bits(step, sources, lane);
        bool unsure = insn->alu.moves_bits && steering_unknown & ~steering_suspect & bit;
        if (insn->variant == FLOW_SELECT && sources[0]->suspect & sources[1]->suspect & bit)
            unsure = false;
        if (insn->alu.ands || insn->alu.ors) {
            bits = (suspect_bits(step, sources, 0, lane) & open_bits(step, sources, 1, lane)) |
                   (suspect_bits(step, sources, 1, lane) & open_bits(step, sources, 0, lane));
            unsure =
                ((sources[0]->unknown & ~sources[0]->suspect) | (sources[1]->unknown & ~sources[1]->suspect)) & bit;
        }
        causes = causes_flagged(causes, unsure ? CAUSE_UNSURE : 0, only_moves ? 0 : CAUSE_MOVED);
        for (unsigned i = 0; i < step->result_count; i++)
            taint_lane(results[i], lane, exact ? moved[i].at[lane] : bits, causes);
    }
}

/*
 * Stands for code that may or may not run: an instruction under an unknown predicate, or all that lies between a branch
 * and the place where its paths meet. Its results become unknown. They depend on the branch's condition, which is the
 * first source, and may depend on the other sources and on what they held before.
 */
void exec_smear(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct region_effects effects = step->effects;
    const unsigned first_input = step->op == OP_SMEAR;
    uint32_t suspect = 0;
    for (uint32_t i = 0; i < step->source_count; i++)
        suspect |= source_of(warp, step, i)->suspect;
    for (uint32_t r = 0; r < step->result_count; r++)
        suspect |= step->results[r] == NONE ? 0 : warp->regs[step->results[r]].suspect;
    const struct causes *flowing[WARP_LANES] = {0};
    FOR_LANES (lane, suspect & mask) {
        for (uint32_t i = first_input; i < step->source_count; i++)
            flowing[lane] = causes_join(flowing[lane], taint_causes(source_of(warp, step, i), 1U << lane));
        flowing[lane] = causes_join(causes_flagged(flowing[lane], CAUSE_UNSURE, 0),
                                    first_input ? taint_causes(source_of(warp, step, 0), 1U << lane) : NULL);
        if (effects.has_uses || step->op == OP_SERVICE || step->op == OP_OPAQUE)
            taint_use(warp, step, lane, flowing[lane], USE_STEERS);
    }
    FOR_LANES (lane, effects.sets_return_value ? mask : 0)
        local_smear_results(warp, step, lane, flowing[lane]);
    for (uint32_t r = 0; r < step->result_count; r++) {
        if (step->results[r] == NONE)
            continue;
        struct reg *out = reg_scratch(warp, 0);
        out->unknown = ALL_LANES;
        FOR_LANES (lane, suspect & mask) {
            const struct causes *held = taint_causes(&warp->regs[step->results[r]], 1U << lane);
            taint_lane(out, lane, UINT64_MAX, causes_join(flowing[lane], causes_flagged(held, CAUSE_UNSURE, 0)));
        }
        reg_write(warp, step->results[r], out, mask);
    }
}

/* Comes before a branch that is outside the slice. Lanes whose condition is tainted take the smear in its place. */
void exec_bypass(struct warp *warp, const struct step *step, uint32_t mask)
{
    uint32_t tainted = source_of(warp, step, 0)->suspect & mask;
    if (!tainted)
        return;
    struct step smear = *step;
    smear.op = OP_SMEAR;
    exec_smear(warp, &smear, tainted);
    warp_suspend(warp, tainted, READY, step->join, NULL, 0);
}
