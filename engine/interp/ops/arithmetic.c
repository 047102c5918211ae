/* Runs arithmetic, and works out what is known of its results and which addresses they derive from. */
#include "engine/interp/state.h"

#include <string.h>

/* Masks that leave an address within its variable: rounding to, or swizzling within, a kilobyte. */
enum { SHARED_LOW_BITS = 1023 };

static origin_id lose(struct warp *warp, origin_id a, origin_id b)
{
    origin_expose(warp->unit, a);
    origin_expose(warp->unit, b);
    return a || b ? ORIGIN_WILD : ORIGIN_NONE;
}

static origin_id sum_origin(struct warp *warp, origin_id a, origin_id b)
{
    return a && b ? lose(warp, a, b) : a | b;
}

static origin_id masked_origin(struct warp *warp, const struct step *step, origin_id origin, uint64_t mask)
{
    bool shared = !world_origin(warp->unit->world, origin)->region;
    uint64_t low_bits = shared ? SHARED_LOW_BITS : POINTER_LOW_BITS;
    uint64_t width = step->insn->alu.op.result_type == PTX_B64 ? UINT64_MAX : UINT32_MAX;
    if ((mask & width) <= low_bits)
        return step->insn->variant == FLOW_AND ? ORIGIN_NONE : origin;
    return step->insn->variant == FLOW_AND && (~mask & width) <= low_bits ? origin : lose(warp, origin, ORIGIN_NONE);
}

static origin_id result_origin(struct warp *warp, const struct step *step, const struct reg *const in[], unsigned lane)
{
    origin_id a = origin_of(in[0], lane), b = step->source_count > 1 ? origin_of(in[1], lane) : ORIGIN_NONE;
    switch (step->insn->variant) {
    case FLOW_MOVE:
        return a;
    case FLOW_SPLIT:
        origin_expose(warp->unit, a);
        return a;
    case FLOW_PACK:
        return a == b ? a : lose(warp, a, b);
    case FLOW_ADD:
        return sum_origin(warp, a, b);
    case FLOW_SUBTRACT:
        return !b ? a : a == b && a != ORIGIN_WILD ? ORIGIN_NONE : lose(warp, a, b);
    case FLOW_MAD:
        return sum_origin(warp, lose(warp, a, b), origin_of(in[2], lane));
    case FLOW_SELECT:
        return in[2]->value.at[lane] & 1 ? a : b;
    case FLOW_COMPARE:
        if (a != b && (a ? b || in[1]->value.at[lane] : in[0]->value.at[lane]))
            lose(warp, a, b);
        return ORIGIN_NONE;
    case FLOW_AND:
    case FLOW_FLIP:
        return a && b   ? lose(warp, a, b)
               : a || b ? masked_origin(warp, step, a | b, in[a != 0]->value.at[lane])
                        : ORIGIN_NONE;
    default:
        for (unsigned i = 1; i < step->source_count; i++)
            a = lose(warp, a, origin_of(in[i], lane));
        return lose(warp, a, ORIGIN_NONE);
    }
}

/* The one source that a sum or a copy takes its origins from, or -1. */
static int plain_carrier(const struct step *step, const struct reg *const in[])
{
    switch (step->insn->variant) {
    case FLOW_MOVE:
        return 0;
    case FLOW_ADD:
        return in[0]->rooted && in[1]->rooted ? -1 : in[1]->rooted;
    case FLOW_MAD:
        return in[0]->rooted || in[1]->rooted ? -1 : 2;
    default:
        return -1;
    }
}

static void derive_origins(struct warp *warp, const struct step *step, const struct reg *const in[], struct reg *out,
                           uint32_t mask, bool uniform)
{
    int carrier = plain_carrier(step, in);
    if (carrier >= 0) {
        memcpy(out->origin, in[carrier]->origin, sizeof out->origin);
        out->rooted = true;
        return;
    }
    reg_fill_origin(out, uniform ? result_origin(warp, step, in, 0) : ORIGIN_NONE);
    FOR_LANES (lane, uniform ? 0 : mask) {
        out->origin[lane] = result_origin(warp, step, in, lane);
        out->rooted |= out->origin[lane] != ORIGIN_NONE;
    }

    bool looks =
        step->insn->variant == FLOW_AND || step->insn->variant == FLOW_FLIP || step->insn->variant == FLOW_OTHER;
    for (unsigned i = 0; looks && i < step->source_count; i++)
        origin_test(warp->unit, origin_of(in[i], first_lane(mask)));
}

/* A select, or a predicate that settles the result alone, needs less than all its sources. */
static uint32_t narrow_unknown(const struct step *step, const struct reg *const in[], uint32_t unknown)
{
    const struct insn *insn = step->insn;
    if (insn->variant == FLOW_SELECT) {
        uint32_t first = reg_truth(in[2]);
        return in[2]->unknown | (first & in[0]->unknown) | (~first & in[1]->unknown);
    }
    for (unsigned i = 0; (insn->alu.ands || insn->alu.ors) && insn->alu.op.result_type == PTX_PRED && i < 2; i++)
        unknown &= in[i]->unknown | (insn->alu.ands ? reg_truth(in[i]) : ~reg_truth(in[i]));
    return unknown;
}

VECTOR_CLONES static void spread(struct lanes *lanes)
{
    uint64_t value = lanes->at[0];
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        lanes->at[lane] = value;
}

void exec_alu(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct insn *insn = step->insn;
    const struct reg *none = warp->constants, *in[ALU_MAX_SOURCES] = {none, none, none, none, none};
    const struct lanes *sources[ALU_MAX_SOURCES];
    uint32_t unknown = 0, suspect = 0;
    bool uniform = HAS_FAST_PATHS, rooted = false;
    for (unsigned i = 0; i < step->source_count; i++) {
        in[i] = source_of(warp, step, i);
        sources[i] = &in[i]->value;
        unknown |= in[i]->unknown;
        suspect |= in[i]->suspect;
        uniform &= in[i]->uniform;
        rooted |= in[i]->rooted;
    }
    if (unknown & mask)
        unknown = narrow_unknown(step, in, unknown);
    if (insn->probe.unit_bytes)
        exec_announced(warp, step, mask);

    bool in_place = mask == warp->live && !step->overlaps && !(suspect & mask);
    struct reg *out[ALU_MAX_RESULTS] = {warp->unit->worker->scratch};
    struct lanes *results[ALU_MAX_RESULTS];
    for (unsigned i = 0; i < step->result_count; i++) {
        out[i] = in_place && step->results[i] != NONE ? &warp->regs[step->results[i]] : &warp->unit->worker->scratch[i];
        results[i] = &out[i]->value;
        out[i]->unknown = unknown;
        out[i]->suspect = 0;
        out[i]->flight = step->moves ? in[0]->flight : 0;
        out[i]->uniform = uniform && !(unknown & mask);
        out[i]->rooted = false;
    }
    if (mask & ~unknown) {
        insn->alu.op.run(&insn->alu.op, results, sources, uniform ? 1 : WARP_LANES);
        for (unsigned i = 0; uniform && i < step->result_count; i++)
            spread(results[i]);
    }
    for (unsigned i = 0; rooted && i < (insn->variant == FLOW_SPLIT ? 2U : 1U); i++)
        derive_origins(warp, step, in, out[i], mask, uniform);
    if (insn->alu.coarsens && !uniform && mask == ALL_LANES)
        reg_settle(out[0]);
    if (suspect & mask)
        taint_arithmetic(step, in, out, mask);
    for (unsigned i = 0; !in_place && i < step->result_count; i++)
        reg_write(warp, step->results[i], out[i], mask);
}

void exec_nothing(struct warp *warp, const struct step *step, uint32_t mask)
{
    (void)warp;
    (void)step;
    (void)mask;
}

void exec_opaque(struct warp *warp, const struct step *step, uint32_t mask)
{
    if (!warp->unit->observer)
        exec_unmodelled(warp, step, mask);
    for (unsigned i = 0; i < step->source_count; i++)
        taint_use_register(warp, step, source_of(warp, step, i), mask, USE_OPERAND);
    for (unsigned i = 0; i < step->result_count; i++)
        reg_forget(warp, step->results[i], mask);
}
