/* Runs arithmetic, and works out what is known of its results and which addresses they derive from. */
#include "engine/interp/state.h"

#include <string.h>

/* Masks that leave an address within its variable: rounding to, or swizzling within, a kilobyte. */
enum { SHARED_LOW_BITS = 1023 };

static provenance_id lose(struct warp *warp, provenance_id a, provenance_id b)
{
    provenance_expose(warp->cluster, a);
    provenance_expose(warp->cluster, b);
    return a || b ? PROVENANCE_WILD : PROVENANCE_NONE;
}

static provenance_id sum_provenance(struct warp *warp, provenance_id a, provenance_id b)
{
    return a && b ? lose(warp, a, b) : a | b;
}

static provenance_id masked_provenance(struct warp *warp, const struct step *step, provenance_id provenance,
                                       uint64_t mask)
{
    bool shared = !launch_provenance(warp->cluster->state, provenance)->region;
    uint64_t low_bits = shared ? SHARED_LOW_BITS : POINTER_LOW_BITS;
    uint64_t width = step->insn->alu.op.result_type == PTX_B64 ? UINT64_MAX : UINT32_MAX;
    if ((mask & width) <= low_bits)
        return step->insn->variant == FLOW_AND ? PROVENANCE_NONE : provenance;
    return step->insn->variant == FLOW_AND && (~mask & width) <= low_bits ? provenance
                                                                          : lose(warp, provenance, PROVENANCE_NONE);
}

static provenance_id result_provenance(struct warp *warp, const struct step *step, const struct reg *const in[],
                                       unsigned lane)
{
    provenance_id a = provenance_of(in[0], lane),
                  b = step->source_count > 1 ? provenance_of(in[1], lane) : PROVENANCE_NONE;
    switch (step->insn->variant) {
    case FLOW_MOVE:
        return a;
    case FLOW_SPLIT:
        provenance_expose(warp->cluster, a);
        return a;
    case FLOW_PACK:
        return a == b ? a : lose(warp, a, b);
    case FLOW_ADD:
        return sum_provenance(warp, a, b);
    case FLOW_SUBTRACT:
        return !b ? a : a == b && a != PROVENANCE_WILD ? PROVENANCE_NONE : lose(warp, a, b);
    case FLOW_MAD:
        return sum_provenance(warp, lose(warp, a, b), provenance_of(in[2], lane));
    case FLOW_SELECT:
        return in[2]->value.at[lane] & 1 ? a : b;
    case FLOW_COMPARE:
        if (a != b && (a ? b || in[1]->value.at[lane] : in[0]->value.at[lane]))
            lose(warp, a, b);
        return PROVENANCE_NONE;
    case FLOW_AND:
    case FLOW_FLIP:
        return a && b   ? lose(warp, a, b)
               : a || b ? masked_provenance(warp, step, a | b, in[a != 0]->value.at[lane])
                        : PROVENANCE_NONE;
    default:
        for (unsigned i = 1; i < step->source_count; i++)
            a = lose(warp, a, provenance_of(in[i], lane));
        return lose(warp, a, PROVENANCE_NONE);
    }
}

/* The one source that a sum or a copy takes its provenances from, or -1. */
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

static void note_tests(struct warp *warp, const struct step *step, const struct reg *const in[], unsigned lane)
{
    bool looks =
        step->insn->variant == FLOW_AND || step->insn->variant == FLOW_FLIP || step->insn->variant == FLOW_OTHER;
    for (unsigned i = 0; looks && i < step->source_count; i++)
        provenance_test(warp->cluster, provenance_of(in[i], lane));
}

static void derive_provenances(struct warp *warp, const struct step *step, const struct reg *const in[],
                               struct reg *out, uint32_t mask, bool uniform)
{
    int carrier = plain_carrier(step, in);
    if (carrier >= 0) {
        memcpy(out->provenance, in[carrier]->provenance, sizeof out->provenance);
        out->rooted = true;
        return;
    }
    reg_fill_provenance(out, uniform ? result_provenance(warp, step, in, 0) : PROVENANCE_NONE);
    FOR_LANES (lane, uniform ? 0 : mask) {
        out->provenance[lane] = result_provenance(warp, step, in, lane);
        out->rooted |= out->provenance[lane] != PROVENANCE_NONE;
    }

    note_tests(warp, step, in, first_lane(mask));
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

static __attribute__((noinline)) void compute(struct warp *warp, const struct step *step, uint32_t mask)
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
    struct reg *out[ALU_MAX_RESULTS] = {warp->cluster->worker->scratch};
    struct lanes *results[ALU_MAX_RESULTS];
    for (unsigned i = 0; i < step->result_count; i++) {
        out[i] =
            in_place && step->results[i] != NONE ? &warp->regs[step->results[i]] : &warp->cluster->worker->scratch[i];
        results[i] = &out[i]->value;
        out[i]->unknown = unknown;
        out[i]->suspect = 0;
        out[i]->flight = !step->moves ? 0 : in[0]->flight > in[1]->flight ? in[0]->flight : in[1]->flight;
        out[i]->uniform = uniform && !(unknown & mask);
        out[i]->rooted = false;
    }
    if (mask & ~unknown) {
        insn->alu.op.run(&insn->alu.op, results, sources, uniform ? 1 : WARP_LANES);
        for (unsigned i = 0; uniform && i < step->result_count; i++)
            spread(results[i]);
    }
    for (unsigned i = 0; rooted && i < (insn->variant == FLOW_SPLIT ? 2U : 1U); i++)
        derive_provenances(warp, step, in, out[i], mask, uniform);
    if (insn->alu.coarsens && !uniform && mask == ALL_LANES)
        reg_settle(out[0]);
    if (suspect & mask)
        taint_arithmetic(step, in, out, mask);
    for (unsigned i = 0; !in_place && i < step->result_count; i++)
        reg_write(warp, step->results[i], out[i], mask);
}

/* Most of a slice is simple steps on known values that all lanes share, or that the first lane works on alone. */
void exec_alu(struct warp *warp, const struct step *step, uint32_t mask)
{
    if (!step->is_simple) {
        compute(warp, step, mask);
        return;
    }
    const struct reg *a = source_of(warp, step, 0), *b = source_of(warp, step, step->source_count > 1),
                     *c = source_of(warp, step, step->source_count - 1);
    if ((a->unknown | a->suspect | b->unknown | b->suspect | c->unknown | c->suspect) & mask ||
        (mask != 1 && !(mask == warp->live && a->uniform & b->uniform & c->uniform))) {
        compute(warp, step, mask);
        return;
    }
    const struct alu_op *op = &step->insn->alu.op;
    struct reg *out = &warp->regs[step->results[0]];
    struct lanes *result = &warp->cluster->worker->scratch->value;
    provenance_id provenance = PROVENANCE_NONE;
    op->run(op, &result, (const struct lanes *const[]){&a->value, &b->value, &c->value}, 1);
    if (a->rooted | b->rooted | c->rooted) {
        const struct reg *const in[ALU_MAX_SOURCES] = {a, b, c, c, c};
        provenance = result_provenance(warp, step, in, 0);
        note_tests(warp, step, in, 0);
    }
    out->flight = !step->moves ? 0 : a->flight > b->flight ? a->flight : b->flight;
    if (mask == warp->live) {
        out->unknown = out->suspect = 0;
        reg_fill(out, result->at[0], provenance);
        return;
    }
    out->unknown &= ~mask;
    out->suspect &= ~mask;
    out->uniform = false;
    out->value.at[0] = result->at[0];
    if (provenance || out->rooted)
        reg_set_provenance(out, 0, provenance);
}

void exec_nothing(struct warp *warp, const struct step *step, uint32_t mask)
{
    (void)warp;
    (void)step;
    (void)mask;
}
