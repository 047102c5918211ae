/* Special registers, and conversions between state spaces. */
#include "engine/interp/state.h"

enum { WARP_SLOTS = 64, LARGEST_CLOCK_STEP = 1 << 20, CLOCK_JUMP_SHIFT = 16, MAX_JUMPING_ROUNDS = 26 };

/* Time is made up. It speeds up while a warp does nothing but watch it, and leaps while all threads wait. */
static uint64_t read_clock(struct warp *warp, const struct step *step)
{
    uint32_t rounds = warp->cluster->idle_rounds < MAX_JUMPING_ROUNDS ? warp->cluster->idle_rounds : MAX_JUMPING_ROUNDS;
    if (step->in_slice || warp->cluster->state->executing) {
        warp->clock_step += warp->clock_step < LARGEST_CLOCK_STEP ? warp->clock_step / 8 + 1 : 0;
        warp->clock_ticks += warp->clock_step + (rounds > 1 ? UINT64_C(1) << (CLOCK_JUMP_SHIFT + rounds) : 0);
    }
    return warp->clock_ticks;
}

static uint64_t uniform_special(struct warp *warp, const struct step *step)
{
    const struct launch_state *state = warp->cluster->state;
    const struct launch *launch = state->launch;
    const struct cta *cta = warp->cta;
    uint32_t axis = step->insn->number;
    uint64_t workspace = state->workspace ? state->workspace->allocation.base : 0;
    switch (step->insn->variant) {
    case SPECIAL_NTID:
        return launch->block[axis];
    case SPECIAL_CTAID:
        return cta->index[axis];
    case SPECIAL_NCTAID:
        return launch->grid[axis];
    case SPECIAL_CLUSTERID:
        return cta->index[axis] / launch->cluster[axis];
    case SPECIAL_NCLUSTERID:
        return state->clusters[axis];
    case SPECIAL_CLUSTER_CTAID:
        return cta->index[axis] % launch->cluster[axis];
    case SPECIAL_CLUSTER_NCTAID:
        return launch->cluster[axis];
    case SPECIAL_CLUSTER_CTARANK:
        return cta->rank;
    case SPECIAL_CLUSTER_NCTARANK:
        return state->cluster_blocks;
    case SPECIAL_EXPLICIT_CLUSTER:
        return launch->explicit_cluster;
    case SPECIAL_WARPID:
        return (uint64_t)(warp - cta->warps);
    case SPECIAL_NWARPID:
        return WARP_SLOTS;
    case SPECIAL_SMID:
        return (warp->cluster->id * state->cluster_blocks + cta->rank) % (launch->sm_count ? launch->sm_count : 1);
    case SPECIAL_NSMID:
        return launch->sm_count;
    case SPECIAL_CLOCK:
        return read_clock(warp, step);
    case SPECIAL_CLOCK_HIGH:
        return read_clock(warp, step) >> 32;
    case SPECIAL_WORKSPACE_HIGH:
        return workspace >> 32;
    case SPECIAL_WORKSPACE_LOW:
        return (uint32_t)workspace;
    case SPECIAL_DYNAMIC_SHARED:
        return launch->dynamic_shared_bytes;
    case SPECIAL_TOTAL_SHARED:
        return state->shared_end - state->code->layout.reserved_bytes;
    case SPECIAL_RESERVED_SHARED:
        return state->code->layout.reserved_bytes / 4;
    default:
        return 0;
    }
}

static void thread_indices(const struct warp *warp, unsigned axis, struct reg *out)
{
    const uint32_t *block = warp->cluster->state->launch->block;
    uint32_t index[3];
    launch_thread_index(warp->cluster->state, (uint32_t)(warp - warp->cta->warps) * WARP_LANES, index);
    out->uniform = true;
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        out->value.at[lane] = index[axis];
        out->uniform &= index[axis] == out->value.at[0];
        for (unsigned carried = 0; ++index[carried] == block[carried] && carried < 2; carried++)
            index[carried] = 0;
    }
}

static uint32_t lane_special(enum special special, unsigned lane)
{
    uint32_t own = 1U << lane, below = own - 1;
    switch (special) {
    case SPECIAL_LANEMASK_EQ:
        return own;
    case SPECIAL_LANEMASK_LT:
        return below;
    case SPECIAL_LANEMASK_LE:
        return below | own;
    case SPECIAL_LANEMASK_GT:
        return ~(below | own);
    case SPECIAL_LANEMASK_GE:
        return ~below;
    default:
        return lane;
    }
}

void exec_special(struct warp *warp, const struct step *step, uint32_t mask)
{
    enum special special = step->insn->variant;
    struct reg *out = reg_scratch(warp, 0);
    if (special == SPECIAL_TID) {
        thread_indices(warp, step->insn->number, out);
    } else if (special == SPECIAL_LANEID || (special >= SPECIAL_LANEMASK_EQ && special <= SPECIAL_LANEMASK_GE)) {
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            out->value.at[lane] = lane_special(special, lane);
    } else {
        reg_fill(out, uniform_special(warp, step),
                 special == SPECIAL_RESERVED_SHARED ? PROVENANCE_RESERVED_SHARED : PROVENANCE_NONE);
        /* Made-up times may steer a thread, but must not show that two threads store the same. */
        if ((special == SPECIAL_CLOCK || special == SPECIAL_CLOCK_HIGH) && !step->in_slice &&
            !warp->cluster->state->executing)
            out->unknown = UINT32_MAX;
    }
    reg_write(warp, step->results[0], out, mask);
}

void exec_active_mask(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct reg *out = reg_scratch(warp, 0);
    reg_fill(out, mask, PROVENANCE_NONE);
    reg_write(warp, step->results[0], out, mask);
}

static uint64_t window_of(enum ptx_space space)
{
    return space == PTX_SHARED ? SHARED_WINDOW : space == PTX_LOCAL ? LOCAL_WINDOW : 0;
}

static bool lies_in(const struct warp *warp, const struct address_form *form, uint64_t address)
{
    uint64_t window = address & WINDOW_MASK;
    switch (form->space) {
    case PTX_SHARED:
        return window == SHARED_WINDOW &&
               (form->cluster_wide || shared_rank_of(warp, (uint32_t)address) == warp->cta->rank);
    case PTX_LOCAL:
        return window == LOCAL_WINDOW;
    case PTX_PARAM:
        return window == PARAM_WINDOW;
    case PTX_GLOBAL:
        return window != SHARED_WINDOW && window != LOCAL_WINDOW;
    default:
        return false;
    }
}

static uint64_t convert(const struct warp *warp, const struct insn *insn, uint64_t address, uint32_t rank)
{
    const struct address_form *form = &insn->memory.addresses[0];
    uint64_t window = window_of(form->space);
    switch (insn->variant) {
    case WINDOW_TO_GENERIC:
        if (window == SHARED_WINDOW && !form->cluster_wide)
            address |= shared_rank_bits(warp, warp->cta->rank);
        /* A device function's parameter is local; a kernel's keeps its own window. */
        return window && (address & WINDOW_MASK) != PARAM_WINDOW ? window + (uint32_t)address : address;
    case WINDOW_FROM_GENERIC:
        return window ? (uint32_t)address : address;
    case WINDOW_TEST:
        return lies_in(warp, form, address);
    case WINDOW_MAP:
        return (form->space == PTX_GENERIC ? SHARED_WINDOW : 0) + (address & OFFSET_MASK) +
               shared_rank_bits(warp, rank);
    default:
        return shared_rank_of(warp, (uint32_t)address);
    }
}

void exec_window(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct insn *insn = step->insn;
    const struct reg *address = source_of(warp, step, 0), *rank = source_of(warp, step, 1);
    struct reg *out = reg_scratch(warp, 0);
    bool is_address = insn->variant != WINDOW_TEST && insn->variant != WINDOW_RANK;
    if (address->uniform && rank->uniform) {
        reg_fill(out, convert(warp, insn, address->value.at[0], (uint32_t)rank->value.at[0]),
                 is_address ? provenance_of(address, 0) : PROVENANCE_NONE);
    } else {
        FOR_LANES (lane, mask == warp->live ? ALL_LANES : mask) {
            out->value.at[lane] = convert(warp, insn, address->value.at[lane], (uint32_t)rank->value.at[lane]);
            out->provenance[lane] = address->provenance[lane];
        }
        out->rooted = is_address && address->rooted;
    }
    out->unknown = address->unknown | rank->unknown;
    FOR_LANES (lane, (address->suspect | rank->suspect) & mask)
        taint_lane(out, lane, UINT64_MAX,
                   causes_join(taint_causes(address, 1U << lane), taint_causes(rank, 1U << lane)));
    reg_write(warp, step->results[0], out, mask);
}
