/* Shuffles, votes and the like. The lanes of a member mask may come to different instructions of the same kind. */
#include "engine/interp/state.h"
#include "engine/isa/alu/floats.h"

enum { MEMBERS, VALUE, LANE, CLAMP, OPERANDS, FIRST_RESULT = OPERANDS, LANE_BITS = WARP_LANES - 1 };

struct meeting {
    struct warp *warp;
    const struct insn *insn;
    struct {
        const struct step *step;
        uint32_t mask;
    } parts[WARP_LANES + 1];
    unsigned part_count;
    uint32_t present;
    const struct reg *in[OPERANDS];
    struct reg *out[2];
};

static void copy_lane(struct reg *to, unsigned lane, const struct reg *from, unsigned source)
{
    to->value.at[lane] = from->value.at[source];
    to->provenance[lane] = provenance_of(from, source);
    to->unknown = (to->unknown & ~(1U << lane)) | (from->unknown >> source & 1) << lane;
    if (from->suspect >> source & 1)
        taint_lane(to, lane, from->taint->bits.at[source], from->taint->causes[source]);
}

static void gather(struct meeting *meeting, const struct step *step, uint32_t mask)
{
    struct warp *warp = meeting->warp;
    meeting->parts[0].step = step;
    meeting->present = meeting->parts[0].mask = mask;
    meeting->part_count = 1;
    for (uint32_t i = 0; i < warp->lane_group_count; i++) {
        const struct lane_group *lane_group = &warp->lane_groups[i];
        if (lane_group->state != GATHERING || lane_group->step->op != step->op ||
            lane_group->step->insn->variant != step->insn->variant)
            continue;
        meeting->parts[meeting->part_count].step = lane_group->step;
        meeting->present |= meeting->parts[meeting->part_count++].mask = lane_group->mask;
    }
    for (unsigned i = 0; i < OPERANDS; i++) {
        meeting->in[i] = source_of(warp, step, i < step->source_count ? i : MEMBERS);
        if (meeting->part_count == 1 || i >= step->source_count)
            continue;
        struct reg *merged = reg_scratch(warp, i);
        for (unsigned p = 0; p < meeting->part_count; p++)
            FOR_LANES (lane, meeting->parts[p].mask)
                copy_lane(merged, lane, source_of(warp, meeting->parts[p].step, i), lane);
        meeting->in[i] = merged;
    }
}

static uint32_t members_of(const struct meeting *meeting, unsigned lane)
{
    uint32_t named = (uint32_t)meeting->in[MEMBERS]->value.at[lane] | 1U << lane;
    return named & (meeting->warp->forced ? meeting->present : meeting->warp->live);
}

/* The lane that a shuffle reads: its own, if the one that it names is out of range. */
static int source_lane(const struct meeting *meeting, unsigned lane, bool *is_valid)
{
    const struct reg *const *in = meeting->in;
    int own = (int)lane, offset = (int)(in[LANE]->value.at[lane] & LANE_BITS);
    int segment = (int)(in[CLAMP]->value.at[lane] >> 8 & LANE_BITS);
    int bound = (own & segment) | ((int)(in[CLAMP]->value.at[lane] & LANE_BITS) & ~segment);
    enum exchange mode = meeting->insn->variant;
    int source = mode == SHUFFLE_UP          ? own - offset
                 : mode == SHUFFLE_DOWN      ? own + offset
                 : mode == SHUFFLE_BUTTERFLY ? own ^ offset
                                             : (own & segment) | (offset & ~segment);
    *is_valid = mode == SHUFFLE_UP ? source >= bound : source <= bound;
    return *is_valid ? source : own;
}

/* The lanes that a shuffle may read, as far as its operands are known. */
static uint32_t possible_sources(const struct meeting *meeting, unsigned lane)
{
    const struct reg *clamp = meeting->in[CLAMP];
    uint32_t segment = clamp->value.at[lane] >> 8 & LANE_BITS, lanes = 0;
    bool is_valid;
    if (!((meeting->in[LANE]->unknown | clamp->unknown) >> lane & 1))
        return 1U << source_lane(meeting, lane, &is_valid);
    for (unsigned other = 0; other < WARP_LANES; other++)
        lanes |= (uint32_t)(clamp->unknown >> lane & 1 || !((other ^ lane) & segment)) << other;
    return lanes;
}

static void announce_absent(struct meeting *meeting, uint32_t members, unsigned lane, bool wanted)
{
    const uint32_t sources = possible_sources(meeting, lane);
    struct datum value = {0};
    if (!(sources & ~members))
        return;
    unsigned part = 0;
    while (!(meeting->parts[part].mask >> lane & 1))
        part++;
    announce(meeting->warp,
             &(struct event){EVENT_UNDEFINED_RESULT, .lanes = 1U << lane, .step = meeting->parts[part].step,
                             .exchange = {.source = sources & (sources - 1) ? NONE : first_lane(sources),
                                          .value = wanted && meeting->warp->cluster->follows_taint ? &value : NULL}});
    if (value.suspect)
        taint_lane(meeting->out[0], lane, UINT32_MAX,
                   causes_join(value.causes, taint_causes(meeting->out[0], 1U << lane)));
}

/* Says so unless the whole warp meets, and each lane has named it all. */
static void announce_masks(const struct meeting *meeting, uint32_t lanes)
{
    const struct reg *masks = meeting->in[MEMBERS];
    if (meeting->warp->cluster->observer &&
        !(lanes == ALL_LANES && masks->uniform && (uint32_t)masks->value.at[0] == ALL_LANES))
        announce(meeting->warp, &(struct event){EVENT_EXCHANGE, .lanes = lanes, .step = meeting->parts[0].step,
                                                .exchange = {&masks->value, .live = meeting->warp->live}});
}

static void shuffle(struct meeting *meeting, unsigned lane)
{
    const struct reg *const *in = meeting->in;
    bool valid;
    const int source = source_lane(meeting, lane, &valid);
    if (meeting->present >> source & 1)
        copy_lane(meeting->out[0], lane, in[VALUE], (unsigned)source);
    else
        meeting->out[0]->value.at[lane] = meeting->out[0]->provenance[lane] = 0;
    meeting->out[0]->value.at[lane] &= UINT32_MAX;
    meeting->out[1]->value.at[lane] = valid;
    uint32_t unknown = (in[LANE]->unknown | in[CLAMP]->unknown) & 1U << lane;
    meeting->out[0]->unknown |= unknown;
    meeting->out[1]->unknown |= unknown;
    if (!((in[LANE]->suspect | in[CLAMP]->suspect) >> lane & 1) && !(unknown && in[VALUE]->suspect))
        return;
    const struct causes *steering =
        causes_join(taint_causes(in[LANE], 1U << lane), taint_causes(in[CLAMP], 1U << lane));
    const struct causes *moved = unknown ? causes_flagged(taint_causes(in[VALUE], meeting->present), CAUSE_UNSURE, 0)
                                         : taint_causes(meeting->out[0], 1U << lane);
    taint_lane(meeting->out[0], lane, UINT64_MAX, causes_join(steering, moved));
    taint_lane(meeting->out[1], lane, UINT64_MAX, steering);
}

static uint32_t reduce(const struct meeting *meeting, uint32_t members)
{
    const struct lanes *values = &meeting->in[VALUE]->value;
    uint32_t bias = meeting->insn->number ? 0 : UINT32_C(1) << 31, total = (uint32_t)values->at[first_lane(members)];
    FOR_LANES (lane, members & (members - 1)) {
        uint32_t value = (uint32_t)values->at[lane];
        switch (meeting->insn->variant) {
        case REDUCE_ADD:
            total += value;
            break;
        case REDUCE_MIN:
        case REDUCE_MAX:
            total = ((value ^ bias) < (total ^ bias)) == (meeting->insn->variant == REDUCE_MIN) ? value : total;
            break;
        case REDUCE_AND:
            total &= value;
            break;
        default:
            total = meeting->insn->variant == REDUCE_OR ? total | value : total ^ value;
        }
    }
    return total;
}

static uint32_t reduce_floats(const struct meeting *meeting, uint32_t members)
{
    const struct ptx_mnemonic *mnemonic = meeting->insn->ptx->mnemonic;
    const uint32_t kept_bits = ptx_has(mnemonic, "abs") ? ~F32_SIGN : UINT32_MAX;
    double total = NAN;
    bool has_nan = false;
    FOR_LANES (lane, members) {
        const float value = f32_from_bits((uint32_t)meeting->in[VALUE]->value.at[lane] & kept_bits);
        has_nan |= isnan(value);
        total = meeting->insn->variant == REDUCE_MIN ? float_min(total, value) : float_max(total, value);
    }
    return has_nan && ptx_has(mnemonic, "NaN") ? F32_NAN : f32_result((float)total);
}

static uint32_t matching(const struct meeting *meeting, uint32_t members, unsigned lane)
{
    const struct lanes *values = &meeting->in[VALUE]->value;
    uint64_t width = meeting->insn->number == 64 ? UINT64_MAX : UINT32_MAX;
    uint32_t same = 0;
    FOR_LANES (other, members)
        same |= (uint32_t) !((values->at[other] ^ values->at[lane]) & width) << other;
    return same;
}

static uint32_t combined(const struct meeting *meeting, uint32_t members, unsigned lane)
{
    uint32_t ayes = meeting->insn->variant <= VOTE_BALLOT ? reg_truth(meeting->in[VALUE]) & members : 0;
    switch (meeting->insn->variant) {
    case VOTE_ALL:
        return ayes == members;
    case VOTE_ANY:
        return ayes != 0;
    case VOTE_UNIFORM:
        return !ayes || ayes == members;
    case VOTE_BALLOT:
        return ayes;
    case MATCH_ANY:
        return matching(meeting, members, lane);
    case MATCH_ALL:
        return matching(meeting, members, lane) == members ? members : 0;
    case ELECT:
        return first_lane(members);
    default:
        return (meeting->insn->ptx->mnemonic->types[0] == PTX_F32 ? reduce_floats : reduce)(meeting, members);
    }
}

/* Gives their results to `lanes`, which share one member mask. */
static void combine(struct meeting *meeting, uint32_t members, uint32_t lanes)
{
    enum exchange kind = meeting->insn->variant;
    const struct reg *value = meeting->in[VALUE];
    uint32_t result = combined(meeting, members, first_lane(lanes));
    const struct causes *causes = (kind == VOTE_BALLOT ? taint_pooled_causes : taint_causes)(value, members);
    reg_expose(meeting->warp, value, members);
    FOR_LANES (lane, lanes) {
        meeting->out[0]->value.at[lane] = kind == MATCH_ANY ? combined(meeting, members, lane) : result;
        meeting->out[1]->value.at[lane] = kind == ELECT ? lane == result : result != 0;
        for (unsigned i = 0; causes && i < 2; i++)
            taint_lane(meeting->out[i], lane, kind == VOTE_BALLOT ? value->suspect & members : UINT64_MAX, causes);
    }
    for (unsigned i = 0; i < 2; i++)
        meeting->out[i]->unknown |= value->unknown & members ? lanes : 0;
}

/* The lanes that wait at another instruction than this lane's, with another mask. They may come here afterwards. */
static uint32_t busy_elsewhere(const struct meeting *meeting, unsigned lane)
{
    uint32_t busy = 0;
    for (unsigned p = 0; p < meeting->part_count && !meeting->warp->forced; p++)
        FOR_LANES (other, meeting->parts[p].mask >> lane & 1 ? 0 : meeting->parts[p].mask)
            busy |= (uint32_t)(members_of(meeting, other) != members_of(meeting, lane)) << other;
    return busy;
}

/* Serves every group of lanes that is complete, and returns them. */
static uint32_t serve(struct meeting *meeting, bool wanted)
{
    struct warp *warp = meeting->warp;
    enum exchange kind = meeting->insn->variant;
    uint32_t served = 0;
    for (uint32_t left = meeting->present; left;) {
        const uint32_t members = members_of(meeting, first_lane(left)),
                       here = meeting->present & ~busy_elsewhere(meeting, first_lane(left)),
                       lanes = members & left & here;
        left &= ~lanes;
        if (members & ~here)
            continue;
        served |= lanes;
        announce_masks(meeting, members);
        if (kind == JUST_SYNC)
            announce_lanes(warp, EVENT_WARP_SYNC, meeting->parts[0].step, members);
        else if (wanted && kind > SHUFFLE_INDEX)
            combine(meeting, members, lanes);
        FOR_LANES (lane, wanted && kind <= SHUFFLE_INDEX ? lanes : 0)
            shuffle(meeting, lane);
        /* Lanes that were waited for in vain are another fault. */
        FOR_LANES (
            lane, members != ALL_LANES && kind <= SHUFFLE_INDEX && warp->cluster->observer && !warp->forced ? lanes : 0)
            announce_absent(meeting, members, lane, wanted);
    }
    return served;
}

/* Lets lanes that waited at another instruction go on from the one after it. */
static void release_waiting(struct warp *warp, const struct step *step, uint32_t lanes)
{
    for (uint32_t i = 0; lanes && i < warp->lane_group_count; i++) {
        struct lane_group *lane_group = &warp->lane_groups[i];
        if (lane_group->state == GATHERING && lane_group->step == step && !(lane_group->mask &= ~lanes))
            *lane_group = warp->lane_groups[--warp->lane_group_count];
    }
    warp_suspend(warp, lanes, READY, pc_of(warp, step) + 1, NULL, 0);
}

void exec_exchange(struct warp *warp, const struct step *step, uint32_t mask)
{
    if (!warp_controls_known(warp, step, mask))
        return;
    struct meeting meeting;
    meeting.warp = warp;
    meeting.insn = step->insn;
    gather(&meeting, step, mask);
    bool wanted = false;
    for (unsigned p = 0; p < meeting.part_count; p++)
        wanted |= step_has_results(meeting.parts[p].step);
    meeting.out[0] = reg_scratch(warp, FIRST_RESULT);
    meeting.out[1] = reg_scratch(warp, FIRST_RESULT + 1);
    meeting.out[0]->rooted = step->insn->variant <= SHUFFLE_INDEX && meeting.in[VALUE]->rooted;
    uint32_t served = serve(&meeting, wanted);
    if (wanted && served == ALL_LANES)
        reg_settle(meeting.out[0]);
    for (unsigned p = 0; p < meeting.part_count; p++) {
        results_commit(warp, meeting.parts[p].step, meeting.out, meeting.parts[p].mask & served);
        if (p)
            release_waiting(warp, meeting.parts[p].step, meeting.parts[p].mask & served);
    }
    warp_suspend(warp, mask & ~served, GATHERING, pc_of(warp, step), step, 0);
}
