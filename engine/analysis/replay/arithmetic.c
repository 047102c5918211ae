/*
 * Sums and multiples keep a drift whatever the lanes hold. So does a division, a mask or a comparison, for the members
 * that it treats as it treats the leader, and a division by a reciprocal. Anything else is worked out member by member
 * if all lanes are equal; failing that, only members with the leader's operands stay.
 */
#include "engine/analysis/replay/arithmetic.h"

/* 64-bit values are compared only within this, so that their differences do not overflow. */
#define WIDEST (INT64_C(1) << 61)

static enum ptx_type type_of(const struct operation *operation, unsigned source)
{
    return operation->insn->alu.op.source_types[source];
}

struct integer_type {
    unsigned spare_bits;
    bool is_signed;
};

static struct integer_type integer_type(enum ptx_type type)
{
    return (struct integer_type){64 - ptx_type_bits(type), ptx_type_is_signed(type)};
}

static int64_t read_as(uint64_t bits, struct integer_type type)
{
    bits <<= type.spare_bits;
    return type.is_signed ? (int64_t)bits >> type.spare_bits : (int64_t)(bits >> type.spare_bits);
}

static int64_t value_of(const struct operation *operation, unsigned source, unsigned lane)
{
    return read_as(operation->values[source]->value.at[lane], integer_type(type_of(operation, source)));
}

struct span_of_values values_span(const struct reg *reg, uint32_t lanes, enum ptx_type type)
{
    struct span_of_values span = {INT64_MAX, INT64_MIN};
    const struct integer_type integer = integer_type(type);
    FOR_LANES (lane, reg->uniform ? lanes & -lanes : lanes) {
        int64_t value = read_as(reg->value.at[lane], integer);
        span.least = value < span.least ? value : span.least;
        span.most = value > span.most ? value : span.most;
    }
    return span;
}

static bool is_uniform(const struct operation *operation, unsigned source)
{
    const struct reg *reg = operation->values[source];
    uint64_t differences = 0, first = reg->value.at[first_lane(operation->lanes)];
    FOR_LANES (lane, reg->uniform ? 0 : operation->lanes)
        differences |= reg->value.at[lane] ^ first;
    return !differences;
}

static bool all_are_uniform(const struct operation *operation)
{
    for (unsigned i = 0; i < operation->insn->source_count; i++)
        if (!is_uniform(operation, i))
            return false;
    return true;
}

/* Whether an operand is one number, for all lanes and members. */
static bool is_constant(const struct operation *operation, unsigned source, int64_t *value)
{
    *value = value_of(operation, source, first_lane(operation->lanes));
    return !operation->drifts[source] && is_uniform(operation, source);
}

/* Keeps the members in which an operand stays between two bounds. */
static void keep_between(const struct operation *operation, unsigned source, int64_t least, int64_t most)
{
    if (!operation->drifts[source])
        return;
    struct span_of_values span = values_span(operation->values[source], operation->lanes, type_of(operation, source));
    if (span.least < least || span.most > most)
        class_pin(operation->class, operation->drifts[source]);
    else
        class_keep_within(operation->class, operation->drifts[source], least - span.least, most - span.most);
}

static bool stays_between(const struct operation *operation, unsigned source, int64_t least, int64_t most)
{
    struct span_of_values span = values_span(operation->values[source], operation->lanes, type_of(operation, source));
    return span.least >= least && span.most <= most &&
           class_is_within(operation->class, operation->drifts[source], least - span.least, most - span.most);
}

static int64_t largest_of(enum ptx_type type)
{
    unsigned bits = ptx_type_bits(type);
    return bits == 64 ? WIDEST : (INT64_C(1) << (bits - ptx_type_is_signed(type))) - 1;
}

/* After this the operand's drift is its true difference, and not only that modulo its width. */
static void keep_unwrapped(const struct operation *operation, unsigned source)
{
    enum ptx_type type = type_of(operation, source);
    keep_between(operation, source, ptx_type_is_signed(type) ? -largest_of(type) - 1 : 0, largest_of(type));
}

static drift_id by_member(const struct operation *operation, unsigned index)
{
    uint64_t values[ALU_MAX_SOURCES];
    bool can_compute = all_are_uniform(operation);
    for (unsigned i = 0; i < operation->insn->source_count; i++) {
        values[i] = operation->values[i]->value.at[first_lane(operation->lanes)];
        if (!can_compute)
            class_pin(operation->class, operation->drifts[i]);
    }
    return can_compute ? drift_compute(operation->class, &operation->insn->alu.op, index, values, operation->drifts)
                       : 0;
}

static drift_id product(const struct operation *operation)
{
    const struct insn *insn = operation->insn;
    const unsigned moving = operation->drifts[1] != 0;
    int64_t factor = 0;
    if (operation->drifts[moving] && !is_constant(operation, !moving, &factor))
        return by_member(operation, 0);
    if (ptx_type_bits(insn->alu.op.result_type) > ptx_type_bits(type_of(operation, moving)))
        keep_unwrapped(operation, moving);
    return drift_add(operation->class, insn->source_count > 2 ? operation->drifts[2] : 0, operation->drifts[moving],
                     factor);
}

/*
 * A drift that is a multiple of the divisor changes every lane's quotient alike. So does any other, in the members
 * whose lanes have one quotient where the leader's have.
 */
static drift_id quotient(struct operation *operation, int64_t divisor, bool wants_remainder)
{
    struct block_class *class = operation->class;
    const drift_id id = operation->drifts[0];
    const enum ptx_type type = type_of(operation, 0);
    struct span_of_values span = values_span(operation->values[0], operation->lanes, type);
    keep_between(operation, 0, 0, largest_of(type));
    if (span.least < 0 || span.most > largest_of(type))
        return 0;
    if (span.most - span.least >= divisor / 4)
        class_keep_multiples(class, id, (uint64_t)divisor);
    if (class_is_multiple(class, id, (uint64_t)divisor))
        return wants_remainder ? 0 : drift_divide(class, id, 0, divisor);
    const int64_t first = value_of(operation, 0, first_lane(operation->lanes)) / divisor;
    FOR_LANES (lane, operation->lanes)
        operation->lanes &= ~((uint32_t)(value_of(operation, 0, lane) / divisor != first) << lane);
    span = values_span(operation->values[0], operation->lanes, type);
    const drift_id low = drift_divide(class, id, span.least % divisor, divisor);
    class_pin(class, drift_add(class, drift_divide(class, id, span.most % divisor, divisor), low, -1));
    return wants_remainder ? drift_add(class, id, low, -divisor) : low;
}

static drift_id divided(struct operation *operation, int64_t divisor, bool wants_remainder)
{
    bool is_plain = divisor < WIDEST &&
                    (!is_uniform(operation, 0) || stays_between(operation, 0, 0, largest_of(type_of(operation, 0))));
    return is_plain ? quotient(operation, divisor, wants_remainder) : by_member(operation, 0);
}

/* Returns false unless lanes that differ are multiplied by what may be a reciprocal. */
static bool scale_dividend(const struct operation *operation, unsigned dropped_bits)
{
    enum { LEAST_RECIPROCAL = 1 << 24 };
    int64_t factor;
    if (!operation->scaled_result || operation->insn->source_count != 2 || !is_constant(operation, 1, &factor) ||
        (!dropped_bits && factor < LEAST_RECIPROCAL) || is_uniform(operation, 0))
        return false;
    *operation->scaled_result = (struct scaled_dividend){
        operation->insn, ptx_type_is_signed(type_of(operation, 1)) ? (__int128)factor : (__int128)(uint64_t)factor,
        dropped_bits, operation->drifts[0], *operation->values[0]};
    return true;
}

/* A reciprocal that needs one more bit is applied without it, and the dividend is then added. */
static bool adds_dividend(const struct operation *operation, unsigned source)
{
    const struct scaled_dividend *scaled = operation->scaled[source];
    const unsigned bits = ptx_type_bits(type_of(operation, source));
    bool adds = operation->scaled_result && scaled->dropped_bits == bits && !operation->scaled[!source] &&
                operation->drifts[!source] == scaled->drift && scaled->factor < (__int128)1 << bits;
    FOR_LANES (lane, adds ? operation->lanes : 0)
        adds &= !((operation->values[!source]->value.at[lane] ^ scaled->dividend.value.at[lane]) & low_mask(bits));
    if (adds) {
        *operation->scaled_result = *scaled;
        operation->scaled_result->factor += (__int128)1 << bits;
    }
    return adds;
}

static unsigned __int128 lesser(unsigned __int128 a, unsigned __int128 b)
{
    return a < b ? a : b;
}

/* With d = ceil(2^k / f), x * f >> k is x / d for as long as x * (d * f - 2^k) < 2^k. */
static bool ends_division(struct operation *operation, drift_id *id)
{
    const struct scaled_dividend *scaled = operation->scaled[0];
    const enum ptx_type type = type_of(operation, 0);
    int64_t shift;
    if (!is_constant(operation, 1, &shift) || shift < 0 || shift >= ptx_type_bits(type) || scaled->factor <= 0 ||
        ptx_type_bits(type) != ptx_type_bits(scaled->product->alu.op.result_type))
        return false;
    struct operation division = {
        operation->class, scaled->product, {&scaled->dividend}, {scaled->drift}, .lanes = operation->lanes};
    const unsigned __int128 power = (unsigned __int128)1 << (scaled->dropped_bits + shift), factor = scaled->factor,
                            divisor = (power - 1) / factor + 1, excess = divisor * factor - power,
                            held = low_mask(ptx_type_bits(type) - ptx_type_is_signed(type));
    const int64_t most =
        (int64_t)lesser(lesser(largest_of(type_of(&division, 0)), (held << scaled->dropped_bits) / factor),
                        excess ? (power - 1) / excess : power);
    if (!scaled->dropped_bits && most < INT32_MAX)
        return false;
    keep_between(&division, 0, 0, most);
    *id = divisor > (uint64_t)most ? 0 : quotient(&division, (int64_t)divisor, false);
    operation->lanes = division.lanes;
    return true;
}

/* Returns whether the operation goes on with a division, and so has the drift `*id`. */
static bool goes_on_dividing(struct operation *operation, drift_id *id)
{
    const enum shape shape = operation->insn->alu.shape;
    if (operation->scaled[0] && shape == SHAPE_SHIFT_RIGHT && ends_division(operation, id))
        return true;
    for (unsigned i = 0; i < COUNT_OF(operation->scaled); i++) {
        if (!operation->scaled[i] || !operation->scaled[i]->dropped_bits)
            continue;
        *id = operation->drifts[i];
        if (shape == SHAPE_SUM && adds_dividend(operation, i))
            return true;
        class_pin(operation->class, *id);
        operation->drifts[i] = 0;
    }
    return false;
}

static uint64_t bits_up_to_highest(uint64_t bits)
{
    return bits ? UINT64_MAX >> __builtin_clzll(bits) : 0;
}

/* Adding a drift changes no bit below its lowest. Above that, a mask of low bits takes a remainder. */
static drift_id masked(struct operation *operation, uint64_t mask)
{
    struct block_class *class = operation->class;
    const drift_id id = operation->drifts[0];
    const uint64_t all = UINT64_MAX >> (64 - ptx_type_bits(type_of(operation, 0)));
    const uint64_t bits = class->drifts.at[id].bits, changed = bits | -bits, span = bits_up_to_highest(mask);
    if (!(mask & changed))
        return 0;
    if (!(~mask & all & changed))
        return id;
    /* Only the bits from `unit` to the top of the span may be taken, if it is to be said how they drift. */
    const uint64_t unit = bits_up_to_highest(~mask & span) + 1;
    const bool is_field = span < WIDEST;
    if (is_field && !(~mask & span & changed) && stays_between(operation, 0, 0, (int64_t)span))
        return id;
    if (all_are_uniform(operation))
        return by_member(operation, 0);
    class_keep_multiples(class, id, unit);
    /* A size that was scaled up and down again has its top bits cleared, which were 0 anyway. */
    if (!is_field && span != all)
        keep_between(operation, 0, 0, WIDEST - 1);
    return span == all || !is_field ? id : quotient(operation, (int64_t)span + 1, true);
}

struct bit_operands {
    uint64_t left[WARP_LANES], right[WARP_LANES], all;
    uint64_t lane_bits; /* up to the highest in which two lanes differ */
    unsigned count;
};

static bool share_the_same_bits(void *context, int64_t left_drift, int64_t right_drift)
{
    const struct bit_operands *in = context;
    const unsigned count = (uint64_t)(left_drift | right_drift) & in->lane_bits ? in->count : 1;
    uint64_t changed = 0;
    for (unsigned i = 0; i < count; i++)
        changed |= ((in->left[i] + (uint64_t)left_drift) & (in->right[i] + (uint64_t)right_drift)) ^
                   (in->left[i] & in->right[i]);
    return !(changed & in->all);
}

/*
 * An OR or XOR is a sum, but for the bits that its operands share. So it drifts as a sum does in the members in which
 * they share the same, as where a compiler has put it in place of one.
 */
static drift_id joined(const struct operation *operation, unsigned moving)
{
    const drift_id *drifts = operation->drifts;
    struct bit_operands in = {.all = low_mask(ptx_type_bits(type_of(operation, 0)))};
    uint64_t other = 0;
    FOR_LANES (lane, operation->lanes)
        other |= (uint64_t)value_of(operation, !moving, lane);
    const uint64_t span = bits_up_to_highest(other);
    if (!drifts[!moving] && span < WIDEST && class_is_multiple(operation->class, drifts[moving], span + 1))
        return drifts[moving];
    if (all_are_uniform(operation))
        return by_member(operation, 0);
    FOR_LANES (lane, operation->lanes) {
        in.left[in.count] = operation->values[0]->value.at[lane];
        in.right[in.count] = operation->values[1]->value.at[lane];
        in.lane_bits |= (in.left[in.count] ^ in.left[0]) | (in.right[in.count] ^ in.right[0]);
        in.count++;
    }
    in.lane_bits = bits_up_to_highest(in.lane_bits & in.all);
    class_keep_pairs(operation->class, drifts, share_the_same_bits, &in);
    return drift_add(operation->class, drifts[0], drifts[1], 1);
}

/* A field that is inserted above all of the other operand is a shift and a sum. */
static drift_id inserted(const struct operation *operation)
{
    const drift_id *drifts = operation->drifts;
    const int64_t width = ptx_type_bits(type_of(operation, 0));
    int64_t start, length;
    if (!is_constant(operation, 2, &start) || !is_constant(operation, 3, &length) || start >= width - 2 ||
        length > width || (start + length < width && length >= width - 2))
        return by_member(operation, 0);
    const int64_t most[] = {start + length < width ? (INT64_C(1) << length) - 1 : 0, (INT64_C(1) << start) - 1};
    if ((start + length < width && drifts[0] && !stays_between(operation, 0, 0, most[0])) ||
        (drifts[1] && !stays_between(operation, 1, 0, most[1])))
        return by_member(operation, 0);
    return drift_add(operation->class, drifts[1], drifts[0], INT64_C(1) << start);
}

/* Keeps the members in which each lane's comparison comes out as the leader's. Returns false if it left that undone. */
static bool keep_outcomes(const struct operation *operation, unsigned holds_for)
{
    const bool zero_as_below = !(holds_for & IF_EQUAL) == !(holds_for & IF_LESS);
    const bool zero_as_above = !(holds_for & IF_EQUAL) == !(holds_for & IF_GREATER);
    int64_t least = -WIDEST, most = WIDEST;
    keep_unwrapped(operation, 0);
    keep_unwrapped(operation, 1);
    const struct integer_type types[] = {integer_type(type_of(operation, 0)), integer_type(type_of(operation, 1))};
    bool uniform = operation->values[0]->uniform && operation->values[1]->uniform;
    FOR_LANES (lane, uniform ? operation->lanes & -operation->lanes : operation->lanes) {
        int64_t a = read_as(operation->values[0]->value.at[lane], types[0]),
                b = read_as(operation->values[1]->value.at[lane], types[1]);
        if (a < -WIDEST || a > WIDEST || b < -WIDEST || b > WIDEST)
            return false;
        int64_t gap = a - b;
        if ((gap < 0 || (!gap && !zero_as_above)) && -gap - (gap && !zero_as_below) < most)
            most = -gap - (gap && !zero_as_below);
        if ((gap > 0 || (!gap && !zero_as_below)) && -gap + (gap && !zero_as_above) > least)
            least = -gap + (gap && !zero_as_above);
    }
    drift_id difference = drift_add(operation->class, operation->drifts[0], operation->drifts[1], -1);
    /* Where it costs nothing to part the blocks here, that is done: the result most likely steers a branch. */
    if ((operation->class->places || !operation->class->drifts.at[difference].is_affine) &&
        all_are_uniform(operation) && !class_is_within(operation->class, difference, least, most))
        return false;
    class_keep_within(operation->class, difference, least, most);
    return true;
}

/* Narrows the lanes to those that choose as the first does, and returns the drift of that choice. */
static drift_id chosen(struct operation *operation, uint32_t take_first)
{
    bool first = take_first >> first_lane(operation->lanes) & 1;
    operation->lanes &= first ? take_first : ~take_first;
    return operation->drifts[!first];
}

static drift_id extreme(struct operation *operation, unsigned first_if)
{
    uint32_t take_first = 0;
    if (!keep_outcomes(operation, first_if))
        return by_member(operation, 0);
    FOR_LANES (lane, operation->lanes) {
        int64_t a = value_of(operation, 0, lane), b = value_of(operation, 1, lane);
        take_first |= (uint32_t)(first_if == IF_LESS ? a < b : a > b) << lane;
    }
    return chosen(operation, take_first);
}

static drift_id selected(struct operation *operation)
{
    uint32_t take_first = 0;
    /* A member that chose another pointer would reach its bytes through another argument. */
    if (operation->drifts[2] && all_are_uniform(operation) && !operation->values[0]->rooted &&
        !operation->values[1]->rooted)
        return by_member(operation, 0);
    class_pin(operation->class, operation->drifts[2]);
    FOR_LANES (lane, operation->lanes)
        take_first |= (uint32_t)(operation->values[2]->value.at[lane] & 1) << lane;
    return chosen(operation, take_first);
}

drift_id operation_drift(struct operation *operation, unsigned index)
{
    const struct insn *insn = operation->insn;
    const drift_id *drifts = operation->drifts;
    drift_id of_division;
    if ((operation->scaled[0] || operation->scaled[1]) && goes_on_dividing(operation, &of_division))
        return of_division;
    const unsigned moving = insn->source_count > 1 && drifts[1];
    int64_t number = 0;
    bool by_number = insn->source_count == 2 && insn->alu.shape >= SHAPE_SHIFT_LEFT &&
                     insn->alu.shape <= SHAPE_REMAINDER && is_constant(operation, 1, &number);
    bool shifts = by_number && number >= 0 && number < (int64_t)ptx_type_bits(type_of(operation, 0)) - 1;
    switch (insn->alu.shape) {
    case SHAPE_COPY:
        if (ptx_type_bits(insn->alu.op.result_type) > ptx_type_bits(type_of(operation, 0)))
            keep_unwrapped(operation, 0);
        return drifts[0];
    case SHAPE_SUM:
    case SHAPE_DIFFERENCE:
        return drift_add(operation->class, drifts[0], drifts[1], insn->alu.shape == SHAPE_SUM ? 1 : -1);
    case SHAPE_NEGATION:
        return drift_add(operation->class, 0, drifts[0], -1);
    case SHAPE_PRODUCT:
        if (ptx_type_bits(insn->alu.op.result_type) > ptx_type_bits(type_of(operation, 0)))
            scale_dividend(operation, 0);
        return product(operation);
    case SHAPE_HIGH_PRODUCT:
        return scale_dividend(operation, ptx_type_bits(type_of(operation, 0))) ? drifts[0] : by_member(operation, 0);
    case SHAPE_SHIFT_LEFT:
        return shifts ? drift_add(operation->class, 0, drifts[0], INT64_C(1) << number) : by_member(operation, 0);
    case SHAPE_SHIFT_RIGHT:
        return shifts ? divided(operation, INT64_C(1) << number, false) : by_member(operation, 0);
    case SHAPE_QUOTIENT:
    case SHAPE_REMAINDER:
        return by_number && number > 0 ? divided(operation, number, insn->alu.shape == SHAPE_REMAINDER)
                                       : by_member(operation, 0);
    case SHAPE_MASK:
        return is_constant(operation, 1, &number) ? masked(operation, (uint64_t)number) : by_member(operation, 0);
    case SHAPE_OR_XOR:
        return joined(operation, moving);
    case SHAPE_INSERTION:
        return inserted(operation);
    case SHAPE_COMPARISON:
        return keep_outcomes(operation, insn->alu.holds_for) ? 0 : by_member(operation, index);
    case SHAPE_EXTREME:
        return extreme(operation, insn->alu.holds_for);
    case SHAPE_SELECTION:
        return selected(operation);
    default:
        return by_member(operation, index);
    }
}
