/* Records a period: see periods.h. */
#include "engine/interp/periods/periods.h"

#include <string.h>

enum { MOST_NOTED_STEPS = 1 << 20 };
enum { EXCHANGED_VALUE = 1, COPY_DESTINATION = 0, COPY_SOURCE, FIRST_COORDINATE = 4 };

static bool names_global(const struct step *step, unsigned source)
{
    return step->insn->memory.addresses[source].space == PTX_GLOBAL;
}

static enum step_kind kind_of(const struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct insn *insn = step->insn;
    switch (step->op) {
    case OP_ALU:
        return insn->probe.unit_bytes ? STEP_ON_CHIP : STEP_PURE;
    case OP_FORMULA:
    case OP_WINDOW:
        return STEP_PURE;
    case OP_SPECIAL:
        return insn->variant == SPECIAL_CLOCK || insn->variant == SPECIAL_CLOCK_HIGH ? STEP_FORBIDDEN : STEP_PURE;
    case OP_ARGUMENT_LOAD:
        /* Those of a callee lie on the stack. */
        return is_register(step->sources[0]) && warp->cluster->program->code->functions.count > 1 ? STEP_FORBIDDEN
                                                                                                  : STEP_PURE;
    case OP_EXCHANGE:
        return !step_has_results(step) ? STEP_ON_CHIP : !mask || mask == warp->live ? STEP_PURE : STEP_FORBIDDEN;
    case OP_BARRIER:
        return insn->variant < BARRIER_COUNT ? STEP_ON_CHIP : STEP_FORBIDDEN;
    case OP_LOAD:
        /* No store of a period has a value. So what a load finds stays as it is, or the last period finds it unknown.
         */
        return !step->with_data && names_global(step, 0) ? STEP_GLOBAL : STEP_ON_CHIP;
    case OP_STORE:
        return step->with_data || insn->memory.strength != WEAK ? STEP_FORBIDDEN
               : names_global(step, 0)                          ? STEP_GLOBAL
                                                                : STEP_ON_CHIP;
    case OP_COPY:
    case OP_BULK_COPY:
    case OP_TENSOR_COPY:
        return step->with_data ? STEP_FORBIDDEN : STEP_GLOBAL;
    case OP_LDMATRIX:
    case OP_STMATRIX:
    case OP_FRAGMENT_LOAD:
    case OP_FRAGMENT_STORE:
    case OP_WGMMA:
    case OP_TMEM_LOAD:
    case OP_TMEM_STORE:
    case OP_TMEM_COPY:
    case OP_TMEM_MMA:
        return step->with_data ? STEP_FORBIDDEN : STEP_ON_CHIP;
    case OP_JUMP:
    case OP_BRANCH:
    case OP_ITERATION:
    case OP_SWITCH:
    case OP_TOUCH:
    case OP_CONVERGE:
    case OP_WARP_SYNC:
    case OP_CLUSTER_ARRIVE:
    case OP_CLUSTER_WAIT:
    case OP_MBAR_UPDATE:
    case OP_MBAR_WAIT:
    case OP_FENCE:
    case OP_PROXY_FENCE:
    case OP_COPY_COMMIT:
    case OP_COPY_WAIT:
    case OP_BULK_COMMIT:
    case OP_BULK_WAIT:
    case OP_WGMMA_FENCE:
    case OP_WGMMA_COMMIT:
    case OP_WGMMA_WAIT:
    case OP_TMEM_WAIT_LOADS:
    case OP_TMEM_WAIT_STORES:
    case OP_TMEM_FENCE_BEFORE:
    case OP_TMEM_FENCE_AFTER:
    case OP_TMEM_COMMIT:
        return STEP_ON_CHIP;
    default:
        return STEP_FORBIDDEN;
    }
}

bool source_is_free(const struct noted_step *noted, unsigned source)
{
    const struct step *step = noted->step;
    if (noted->kind == STEP_PURE)
        return step->op == OP_EXCHANGE ? source == EXCHANGED_VALUE : step->op != OP_ARGUMENT_LOAD;
    if (noted->kind != STEP_GLOBAL)
        return false;
    if (step->op == OP_TENSOR_COPY)
        return source >= FIRST_COORDINATE;
    if (step->op == OP_LOAD || step->op == OP_STORE)
        return source == 0;
    return source <= COPY_SOURCE && names_global(step, source);
}

/* 0 if all are as the first. The lanes are mixed apart, so that none waits for another. */
static uint64_t other_lanes_digest(const struct reg *reg, uint32_t lanes, uint64_t first, provenance_id provenance)
{
    uint64_t digest = 0;
    FOR_LANES (lane, lanes)
        if (reg->value.at[lane] != first || provenance_of(reg, lane) != provenance)
            digest += hash_mix(hash_mix(reg->value.at[lane], 1), (uint64_t)provenance_of(reg, lane) << 32 | lane);
    return digest;
}

uint64_t reg_digest(const struct reg *reg, uint32_t lanes)
{
    const uint32_t known = lanes & ~reg->unknown;
    const uint64_t first = known ? reg->value.at[first_lane(known)] : 0;
    const provenance_id provenance = known ? provenance_of(reg, first_lane(known)) : PROVENANCE_NONE;
    uint64_t digest = hash_mix(hash_mix((uint64_t)provenance << 32 | known, 1), first);
    /* Equal lanes give the same digest whether or not the register is marked as uniform. */
    return reg->uniform || !(known & (known - 1)) ? digest : digest + other_lanes_digest(reg, known, first, provenance);
}

uint64_t slot_digest(const struct warp *warp, uint32_t slot)
{
    const struct cluster *cluster = warp->cluster;
    const uint64_t beside =
        cluster->shows_steps ? cluster->observer->digest(cluster->observed, warp->index, &slot, 1) : 0;
    return hash_mix(reg_digest(&warp->regs[slot], warp->live), beside);
}

static uint64_t block_digest(const struct cta *cta, uint64_t digest)
{
    for (const struct barrier_state *barrier = cta->barriers; barrier < cta->barriers + BLOCK_BARRIERS; barrier++)
        digest = hash_mix(hash_mix(digest, (uint64_t)barrier->counts.expected << 32 | barrier->counts.arrived),
                          (uint64_t)barrier->counts.warps << 32 | barrier->waiting);
    for (const struct mbarrier *barrier = cta->first_mbarrier; barrier; barrier = barrier->next) {
        const uint64_t state[] = {barrier->valid,           barrier->expected,
                                  barrier->pending,         barrier->phase ? 2 - barrier->phase % 2 : 0,
                                  barrier->promised_bytes,  barrier->delivered_bytes,
                                  barrier->bytes_in_flight, barrier->completions - barrier->awaited};
        for (size_t i = 0; i < COUNT_OF(state); i++)
            digest = hash_mix(digest, state[i] + 1);
    }
    for (const struct mbarrier *barrier = cta->first_to_land; barrier; barrier = barrier->next_to_land)
        digest = hash_mix(digest, barrier->address);
    return hash_mix(digest, cta->held_units);
}

uint64_t cluster_digest(const struct cluster *cluster)
{
    uint64_t digest = hash_mix(cluster->last_accumulator, cluster->impatient + 1);
    for (const struct warp *warp = cluster->warps; warp < cluster->warps + cluster->warp_count; warp++) {
        if (warp->cutting || warp->abandoned || warp->patience || warp_lanes_in(warp, GATHERING))
            return 0;
        digest = hash_mix(digest, (uint64_t)warp->live << 32 | warp->cluster_arrived);
        for (const struct lane_group *group = warp->lane_groups; group < warp->lane_groups + warp->lane_group_count;
             group++)
            digest +=
                hash_mix(hash_mix(hash_mix(warp->index + 1, (uint64_t)group->pc << 32 | group->mask), group->state),
                         group->subject);
    }
    for (uint32_t rank = 0; rank < cluster->state->cluster_blocks; rank++)
        digest = block_digest(&cluster->ctas[rank], digest);
    return digest;
}

static void note_read(struct warp *warp, struct warp_trace *trace, uint32_t slot, uint32_t lanes, bool is_free)
{
    struct noted_slot *noted = &trace->slots[slot];
    if (!noted->read && !noted->written)
        noted->digest = slot_digest(warp, slot);
    noted->read |= lanes & ~noted->written;
    if (!is_free)
        *LIST_PUSH(&warp->cluster->arena, trace->digests) =
            (struct noted_digest){reg_digest(&warp->regs[slot], lanes), false};
}

static void note_step(struct warp *warp, const struct step *step, uint32_t running, uint32_t mask)
{
    struct cluster *cluster = warp->cluster;
    struct period *period = cluster->recorded;
    struct warp_trace *trace = &period->warps[warp->index];
    const struct noted_step noted = {step, running, mask, (uint32_t)trace->digests.count,
                                     .kind = kind_of(warp, step, mask)};
    if ((mask && noted.kind == STEP_FORBIDDEN) || warp->cutting || ++period->step_count > MOST_NOTED_STEPS ||
        (step->guard != NONE && operand(warp, step->guard)->unknown & running)) {
        cluster->recorded = NULL;
        return;
    }
    if (!trace->slots)
        trace->slots = ARENA_NEW(&cluster->arena, struct noted_slot, cluster->program->slot_count);
    *LIST_PUSH(&cluster->arena, trace->steps) = noted;
    if (is_register(step->guard))
        note_read(warp, trace, step->guard, noted.running, false);
    for (unsigned i = 0; mask && i < step->source_count; i++)
        if (is_register(step->sources[i]))
            note_read(warp, trace, step->sources[i], mask, source_is_free(&noted, i));
    for (unsigned i = 0; mask && i < step->result_count; i++) {
        struct noted_slot *slot = step->results[i] == NONE ? NULL : &trace->slots[step->results[i]];
        if (slot && !slot->read && !slot->written && mask != warp->live)
            slot->digest = slot_digest(warp, step->results[i]);
        if (slot)
            slot->written |= mask;
    }
}

void periods_note_step(struct warp *warp, const struct step *step, uint32_t mask)
{
    note_step(warp, step, warp->running, mask);
}

/* The operands of a step at which lanes wait for others are read again when those come. */
static void note_waits(struct warp *warp)
{
    for (const struct lane_group *group = warp->lane_groups; group < warp->lane_groups + warp->lane_group_count;
         group++)
        if (warp->cluster->recorded && (group->state == AT_WARPGROUP || group->state == AT_BARRIER))
            note_step(warp, group->step, group->mask, group->mask);
}

void trace_extend(struct cluster *cluster, struct period *period)
{
    for (struct warp_trace *trace = period->warps; trace < period->warps + cluster->warp_count; trace++) {
        for (uint32_t slot = 0; trace->has_residue && slot < cluster->program->slot_count; slot++)
            trace->slots[slot].moves = trace->slots[slot].is_clobbered = false;
        trace->residue.count = trace->clobbered.count = 0;
        trace->has_residue = false;
    }
    period->rounds = 0;
    period->is_hopeless = false;
    cluster->recorded = period;
}

void trace_begin(struct cluster *cluster, struct period *period)
{
    const uint32_t slot_count = cluster->program->slot_count;
    if (!period->warps) {
        period->warps = ARENA_NEW(&cluster->arena, struct warp_trace, cluster->warp_count);
        period->lanes = ARENA_NEW(&cluster->arena, uint32_t, slot_count);
    }
    for (struct warp_trace *trace = period->warps; trace < period->warps + cluster->warp_count; trace++) {
        if (trace->steps.count)
            memset(trace->slots, 0, slot_count * sizeof *trace->slots);
        trace->steps.count = trace->digests.count = trace->residue.count = trace->clobbered.count = 0;
        trace->has_residue = false;
    }
    period->step_count = period->rounds = period->extensions = 0;
    period->is_hopeless = period->has_followed_itself = false;
    cluster->recorded = period;
    for (uint32_t w = 0; w < cluster->warp_count; w++)
        note_waits(&cluster->warps[w]);
}
