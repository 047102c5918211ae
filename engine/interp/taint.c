/* The suspect bits of registers, their uses, and their way through code that is not run. */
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
    steers &= !step_address_is_no_use(warp->cluster->program, step);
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

void smear_in_place_of(struct warp *warp, const struct step *step, uint32_t mask)
{
    if (!mask)
        return;
    struct step smear = *step;
    smear.op = OP_SMEAR;
    exec_smear(warp, &smear, mask);
}

/*
 * Comes before a branch that only picks between values. Lanes take the smear in its place if their condition is
 * tainted, or is in the slice and unknown.
 */
void exec_bypass(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct reg *condition = source_of(warp, step, 0);
    const uint32_t doubtful = (condition->suspect | (step->in_slice ? condition->unknown : 0)) & mask;
    smear_in_place_of(warp, step, doubtful);
    warp_suspend(warp, doubtful, READY, step->join, NULL, 0);
}
