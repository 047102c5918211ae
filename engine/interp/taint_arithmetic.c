/* How suspect bits pass through arithmetic. A select drops them; a floating-point multiplication by zero does not. */
#include "engine/interp/state.h"

#include <limits.h>

static uint64_t type_mask(enum ptx_type type)
{
    unsigned bits = type == PTX_PRED ? 1 : ptx_type_bits(type);
    return bits ? low_mask(bits) : UINT64_MAX;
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

/* The suspect bits of lop3's operands on which its table depends, for some values of those that are not known. */
static uint64_t looked_up_bits(const struct step *step, const struct reg *const sources[], unsigned lane)
{
    enum { INPUTS = 3 };
    const uint64_t table = sources[INPUTS]->value.at[lane];
    uint64_t bits = 0;
    for (unsigned row = 0; row < 1U << INPUTS; row++) {
        uint64_t possible = UINT64_MAX, deciding = 0;
        for (unsigned i = 0; i < INPUTS; i++) {
            const unsigned weight = 1U << (INPUTS - 1 - i);
            const uint64_t suspect = suspect_bits(step, sources, i, lane), value = sources[i]->value.at[lane];
            possible &= sources[i]->unknown >> lane & 1 ? UINT64_MAX : suspect | (row & weight ? value : ~value);
            deciding |= (table >> row ^ table >> (row ^ weight)) & 1 ? suspect : 0;
        }
        bits |= possible & deciding;
    }
    return bits;
}

/* The bits of one half, or 0 if it is no pair. */
static unsigned half_bits(enum ptx_type type)
{
    static const bool is_pair[UINT8_MAX + 1] = {
        [PTX_F16X2] = true,  [PTX_BF16X2] = true, [PTX_U16X2] = true,  [PTX_S16X2] = true,
        [PTX_F32X2] = true,  [PTX_E4M3X2] = true, [PTX_E5M2X2] = true, [PTX_E2M1X2] = true,
        [PTX_E2M3X2] = true, [PTX_E3M2X2] = true, [PTX_UE8M0X2] = true};
    return is_pair[type] ? ptx_type_bits(type) / 2 : 0;
}

/* Those of a factor that do not meet a zero in the other. `bits` is the width of an element. */
static uint64_t without_zero_products(const struct step *step, const struct reg *const sources[], unsigned index,
                                      unsigned lane, unsigned bits)
{
    uint64_t own = suspect_bits(step, sources, index, lane);
    if (index > 1 || sources[!index]->unknown >> lane & 1)
        return own;
    const uint64_t other = sources[!index]->value.at[lane] | suspect_bits(step, sources, !index, lane);
    for (unsigned at = 0; at < 64; at += bits)
        own &= other & low_mask(bits) << at ? UINT64_MAX : ~(low_mask(bits) << at);
    return own;
}

/* Within each element, all bits; or those from the lowest suspect one up. */
static uint64_t spread_in_elements(uint64_t suspect, unsigned bits, bool only_upward)
{
    uint64_t spread = 0;
    for (unsigned at = 0; at < 64; at += bits) {
        const uint64_t element = low_mask(bits) << at, own = suspect & element;
        spread |= only_upward ? (own | -own) & element : own ? element : 0;
    }
    return spread;
}

static uint64_t reached_bits(const struct step *step, const struct reg *const sources[], unsigned index, unsigned lane)
{
    const struct insn *insn = step->insn;
    const struct alu_op *op = &insn->alu.op;
    const uint64_t own = suspect_bits(step, sources, index, lane);
    switch (insn->alu.reach) {
    case REACH_UPWARD:
        return spread_in_elements(own, half_bits(op->result_type) ? half_bits(op->result_type) : 64, true);
    case REACH_BY_PRODUCT:
        return spread_in_elements(without_zero_products(step, sources, index, lane, ptx_type_bits(op->source_types[0])),
                                  64, true);
    case REACH_BY_DOT_PRODUCT:
        return spread_in_elements(without_zero_products(step, sources, index, lane, CHAR_BIT), 64, false);
    case REACH_ITS_ELEMENT:
        return index < 2 ? spread_in_elements(own, alu_element_bits(op), false) : 0;
    default:
        return own;
    }
}

/* Nothing crosses between the halves of a pair, and a carry goes only upward. */
static uint64_t smeared_bits(const struct step *step, const struct reg *const sources[], unsigned lane)
{
    const struct insn *insn = step->insn;
    if (insn->alu.reach == REACH_BY_TABLE)
        return looked_up_bits(step, sources, lane);
    const unsigned shift = half_bits(insn->alu.op.result_type);
    const uint64_t half = low_mask(shift);
    uint64_t bits = 0;
    for (unsigned i = 0; i < step->source_count; i++) {
        const uint64_t own = suspect_bits(step, sources, i, lane);
        const unsigned own_shift = half_bits(insn->alu.op.source_types[i]);
        if (insn->alu.reach != REACH_ALL)
            bits |= reached_bits(step, sources, i, lane);
        else if (shift && own_shift)
            bits |= (own & low_mask(own_shift) ? half : 0) | (own >> own_shift ? half << shift : 0);
        else if (own && shift && step->source_count == 2 && insn_is(insn, "cvt"))
            bits |= half << (i ? 0 : shift);
        else if (own)
            bits = UINT64_MAX;
    }
    return bits;
}

/* Whether a source may leave some bits of the result to the causes of the others. */
static bool keeps_bits_apart(const struct step *step, const struct reg *const sources[], unsigned lane)
{
    const struct insn *insn = step->insn;
    for (unsigned i = 0; insn->alu.reach != REACH_ALL && i < step->source_count; i++) {
        const uint64_t own = suspect_bits(step, sources, i, lane);
        if (own && (insn->alu.reach == REACH_BY_TABLE ||
                    ~reached_bits(step, sources, i, lane) & type_mask(insn->alu.op.result_type)))
            return true;
    }
    return half_bits(insn->alu.op.result_type);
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
        bool masks = insn->alu.ands || insn->alu.ors || insn->alu.reach == REACH_BY_TABLE;
        bool only_moves = (insn->alu.moves_bits && !(steering_suspect & bit)) || masks;
        bool pools = keeps_bits_apart(step, sources, lane) || (only_moves && insn->alu.op.result_type != PTX_PRED);
        for (unsigned i = 0; i < step->source_count; i++)
            if (sources[i]->suspect & bit &&
                (!exact || insn->variant != FLOW_SELECT || i != (sources[2]->value.at[lane] & 1)))
                causes = (pools ? causes_pool : causes_join)(causes, sources[i]->taint->causes[lane]);
        uint64_t bits = smeared_bits(step, sources, lane);
        bool unsure = insn->alu.moves_bits && steering_unknown & ~steering_suspect & bit;
        if (insn->variant == FLOW_SELECT && sources[0]->suspect & sources[1]->suspect & bit)
            unsure = false;
        if (insn->alu.ands || insn->alu.ors)
            bits = (suspect_bits(step, sources, 0, lane) & open_bits(step, sources, 1, lane)) |
                   (suspect_bits(step, sources, 1, lane) & open_bits(step, sources, 0, lane));
        for (unsigned i = 0; masks && i < step->source_count; i++)
            unsure |= sources[i]->unknown & ~sources[i]->suspect & bit;
        causes = causes_flagged(causes, unsure ? CAUSE_UNSURE : 0, only_moves ? 0 : CAUSE_MOVED);
        for (unsigned i = 0; i < step->result_count; i++)
            taint_lane(results[i], lane, exact ? moved[i].at[lane] : bits, causes);
    }
}
