/* How suspect bits pass through instructions. A select drops them; a multiplication by zero does not. */
#include "engine/machine/trace.h"

void taint_lane(struct reg *reg, unsigned lane, uint64_t bits, uint32_t cause)
{
    reg->taint->bits.at[lane] = bits;
    reg->taint->cause[lane] = cause;
    reg->suspect = (reg->suspect & ~(1U << lane)) | (uint32_t)(bits && cause) << lane;
}

void taint_bits(const struct reg *reg, struct lanes *bits)
{
    *bits = (struct lanes){0};
    FOR_LANES (lane, reg->suspect)
        bits->at[lane] = reg->taint->bits.at[lane];
}

void taint_from_bits(struct reg *reg, const struct lanes *bits, uint32_t cause)
{
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        taint_lane(reg, lane, bits->at[lane], cause & ~CAUSE_PADDING);
}

uint32_t taint_better(uint32_t a, uint32_t b)
{
    return !a || (b && (b & CAUSE_FLAGS) < (a & CAUSE_FLAGS)) ? b : a;
}

uint32_t taint_any_cause(const struct reg *reg, uint32_t mask)
{
    uint32_t cause = 0;
    FOR_LANES (lane, reg->suspect & mask)
        cause = taint_better(cause, reg->taint->cause[lane] & ~CAUSE_PADDING);
    return cause;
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
    return type == PTX_F16X2 || type == PTX_BF16X2 || type == PTX_U16X2 || type == PTX_S16X2;
}

/* Every bit of a result depends on every bit of the operands, except across the halves of a pair. */
static uint64_t smeared_bits(const struct step *step, const struct reg *const sources[], unsigned lane)
{
    enum { HALF = 0xffff };
    const struct alu_op *op = &step->insn->alu.op;
    uint64_t bits = 0;
    for (unsigned i = 0; i < step->source_count; i++) {
        uint64_t own = suspect_bits(step, sources, i, lane);
        if (is_packed_pair(op->result_type) && is_packed_pair(op->source_types[i]))
            bits |= (own & HALF ? HALF : 0) | (own >> 16 ? (uint64_t)HALF << 16 : 0);
        else if (own && is_packed_pair(op->result_type) && step->source_count == 2 && insn_is(step->insn, "cvt"))
            bits |= (uint64_t)HALF << (i ? 0 : 16);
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
        uint32_t cause = 0, bit = 1U << lane;
        bool exact = insn->alu.moves_bits && !((steering_suspect | steering_unknown) & bit);
        bool only_moves = (insn->alu.moves_bits && !(steering_suspect & bit)) || insn->alu.ands || insn->alu.ors;
        for (unsigned i = 0; i < step->source_count; i++)
            if (sources[i]->suspect & bit &&
                (!exact || insn->variant != FLOW_SELECT || i != (sources[2]->value.at[lane] & 1)))
                cause =
                    taint_better(cause, only_moves ? sources[i]->taint->cause[lane] : taint_any_cause(sources[i], bit));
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
        for (unsigned i = 0; i < step->result_count; i++)
            taint_lane(results[i], lane, exact ? moved[i].at[lane] : bits, cause | (unsure ? CAUSE_UNSURE : 0));
    }
}

/* An instruction that may or may not run: its results become unknown, and may be what was suspect before or in it. */
void exec_smear(struct warp *warp, const struct step *step, uint32_t mask)
{
    for (unsigned r = 0; r < step->result_count; r++) {
        if (step->results[r] == NONE)
            continue;
        struct reg *out = reg_scratch(warp, 0);
        out->unknown = ALL_LANES;
        for (unsigned i = 0; i <= step->source_count; i++) {
            const struct reg *in = i < step->source_count ? source_of(warp, step, i) : &warp->regs[step->results[r]];
            FOR_LANES (lane, in->suspect & mask)
                taint_lane(out, lane, UINT64_MAX, taint_any_cause(in, 1U << lane) | CAUSE_UNSURE);
        }
        reg_write(warp, step->results[r], out, mask);
    }
}
