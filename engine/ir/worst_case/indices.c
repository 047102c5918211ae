/* The indices of a worst case: see worst_case.h. */
#include "engine/ir/worst_case/worst_case.h"

enum { MOST_SLACK = (64 << 10) - 1, MOST_DEPTH = 6, MOST_SWEEPS = 8 };
#define NO_BOUND UINT64_MAX

/* A value is at most `most`, as an unsigned number, and a multiple of `unit`, which is a power of two. */
struct bound {
    uint64_t most, unit;
};

static const struct bound unbounded = {NO_BOUND, 1};

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t unit_of(uint64_t number)
{
    return number ? number & -number : MOST_SLACK + 1;
}

static unsigned source_bits(const struct insn *insn, unsigned source)
{
    return ptx_type_bits(insn->alu.op.source_types[source]);
}

static bool literal_source(const struct code *code, const struct insn *insn, unsigned source, uint64_t *value)
{
    if (source >= insn->source_count || !code_literal(code, insn->sources[source], value))
        return false;
    *value &= low_mask(source_bits(insn, source));
    return true;
}

static struct bound bound_of(const struct code *code, uint32_t operand, unsigned depth);

/* Whether a signed operand is the greater of something and a number that is not negative. */
static bool is_not_negative(const struct code *code, uint32_t operand)
{
    const struct insn *insn = code_sure_definition(code, operand);
    uint64_t least;
    return insn && insn->op == OP_ALU && insn->alu.shape == SHAPE_EXTREME && insn->alu.holds_for == IF_GREATER &&
           ptx_type_is_signed(insn->alu.op.result_type) && literal_source(code, insn, 1, &least) && least <= INT16_MAX;
}

/* Whether a signed operand is the lesser of something and a number, and which. */
static bool is_capped(const struct code *code, uint32_t operand, uint64_t *most)
{
    const struct insn *insn = code_sure_definition(code, operand);
    return insn && insn->op == OP_ALU && insn->alu.shape == SHAPE_EXTREME && insn->alu.holds_for == IF_LESS &&
           ptx_type_is_signed(insn->alu.op.result_type) && literal_source(code, insn, 1, most) && *most <= INT16_MAX;
}

static struct bound bound_of_extreme(const struct code *code, const struct insn *insn, uint64_t limit)
{
    uint64_t cap;
    const bool is_signed = ptx_type_is_signed(insn->alu.op.result_type);
    if (limit <= INT16_MAX && insn->alu.holds_for == IF_LESS && (!is_signed || is_not_negative(code, insn->sources[0])))
        return (struct bound){limit, 1};
    if (limit <= INT16_MAX && insn->alu.holds_for == IF_GREATER && is_signed && is_capped(code, insn->sources[0], &cap))
        return (struct bound){cap > limit ? cap : limit, 1};
    return unbounded;
}

static struct bound bound_of_arithmetic(const struct code *code, const struct insn *insn, unsigned depth)
{
    const unsigned bits = source_bits(insn, 0);
    const bool is_signed = ptx_type_is_signed(insn->alu.op.source_types[0]);
    struct bound first = bound_of(code, insn->sources[0], depth + 1);
    uint64_t second = 0, third = 0;
    const bool by_literal = literal_source(code, insn, 1, &second);
    first.most = bits ? lesser(first.most, low_mask(bits)) : first.most;
    const bool may_be_negative = is_signed && first.most > low_mask(bits) / 2;
    if (insn_is(insn, "bfe") && !is_signed && literal_source(code, insn, 2, &third) && third < bits)
        return (struct bound){(UINT64_C(1) << third) - 1, 1};
    if (insn->alu.shape == SHAPE_COPY)
        return may_be_negative ? unbounded : first;
    if (!by_literal)
        return unbounded;
    switch (insn->alu.shape) {
    case SHAPE_MASK:
        return (struct bound){lesser(first.most, second), unit_of(second)};
    case SHAPE_SHIFT_RIGHT:
        return may_be_negative || second >= bits ? unbounded : (struct bound){first.most >> second, 1};
    case SHAPE_REMAINDER:
        return may_be_negative || !second || second > INT16_MAX ? unbounded : (struct bound){second - 1, 1};
    case SHAPE_EXTREME:
        return bound_of_extreme(code, insn, second);
    default:
        return unbounded;
    }
}

static struct bound bound_of(const struct code *code, uint32_t operand, unsigned depth)
{
    const struct insn *insn = depth < MOST_DEPTH ? code_sure_definition(code, operand) : NULL;
    if (insn && insn->op == OP_LOAD && !insn->memory.is_signed && insn->memory.element_bytes < sizeof(uint32_t))
        return (struct bound){low_mask(8 * insn->memory.element_bytes), 1};
    return insn && insn->op == OP_ALU && insn->result_count == 1 && insn->source_count &&
                   (insn->alu.shape || insn_is(insn, "bfe"))
               ? bound_of_arithmetic(code, insn, depth)
               : unbounded;
}

void indices_assume(struct worst_case *worst, const struct code *code)
{
    for (uint32_t r = 0; r < code->register_count; r++) {
        const uint64_t most = worst->is_data[r] ? bound_of(code, r, 0).most : NO_BOUND;
        worst->is_index[r] = most <= MOST_SLACK;
        worst->slack[r] = worst->is_index[r] ? (uint32_t)most : 0;
    }
}

struct spread {
    struct worst_case *worst;
    const struct code *code;
    uint32_t *units; /* by register: of its slack */
};

static struct bound slack_of(const struct spread *spread, uint32_t operand)
{
    return is_register(operand) && spread->worst->slack[operand]
               ? (struct bound){spread->worst->slack[operand], spread->units[operand]}
               : (struct bound){0, MOST_SLACK + 1};
}

static struct bound sum_of(struct bound a, struct bound b)
{
    return (struct bound){a.most + b.most, lesser(a.unit, b.unit)};
}

/*
 * The slack of a result that is linear in its operands; else no bound. A sum of 32 bits could wrap only far from the
 * start of an allocation, which the rehearsal rules out. Nothing narrower is followed but an index itself.
 */
static struct bound slack_after(const struct spread *spread, const struct insn *insn)
{
    struct bound first = slack_of(spread, insn->sources[0]);
    if (insn->op == OP_WINDOW)
        return insn->variant == WINDOW_TO_GENERIC || insn->variant == WINDOW_FROM_GENERIC ? first : unbounded;
    if (insn->op != OP_ALU || ptx_type_bits(insn->alu.op.result_type) < 32 ||
        (source_bits(insn, 0) < 32 && !(first.most && spread->worst->is_index[insn->sources[0]] &&
                                        first.most < UINT64_C(1) << (source_bits(insn, 0) - 1))))
        return unbounded;
    uint64_t factor;
    switch (insn->alu.shape) {
    case SHAPE_COPY:
        return first;
    case SHAPE_SUM:
        return sum_of(first, slack_of(spread, insn->sources[1]));
    case SHAPE_DIFFERENCE:
        return slack_of(spread, insn->sources[1]).most ? unbounded : first;
    case SHAPE_SHIFT_LEFT:
        if (!literal_source(spread->code, insn, 1, &factor) || factor >= 16)
            return unbounded;
        return (struct bound){first.most << factor, first.unit << factor};
    case SHAPE_PRODUCT:
        if (slack_of(spread, insn->sources[1]).most)
            return unbounded;
        if (first.most && (!literal_source(spread->code, insn, 1, &factor) || factor > INT16_MAX))
            return unbounded;
        first = first.most ? (struct bound){first.most * factor, first.unit * unit_of(factor)} : first;
        return insn->source_count > 2 ? sum_of(first, slack_of(spread, insn->sources[2])) : first;
    default:
        return unbounded;
    }
}

/* Whether a step of the slice can do with the slack of its operands. It may give its result more. */
static bool takes_slack(const struct spread *spread, const struct insn *insn, bool with_data, bool *changed)
{
    const bool is_access = insn_is_plain_access(insn);
    bool has_slack = slack_of(spread, insn->guard).most;
    for (unsigned i = is_access; i < (with_data ? insn->source_count : insn->control_count); i++)
        has_slack |= slack_of(spread, insn->sources[i]).most != 0;
    if (is_access) {
        const struct bound address = slack_of(spread, insn->sources[0]);
        return !has_slack && (!address.most || (!with_data && address.unit >= (uint64_t)insn->memory.element_bytes *
                                                                                  insn->memory.elements));
    }
    if (!has_slack)
        return true;
    const uint32_t result = insn->result_count == 1 ? insn->results[0] : NONE;
    const struct bound slack = code_sure_definition(spread->code, result) ? slack_after(spread, insn) : unbounded;
    if (slack.most > MOST_SLACK || spread->worst->is_index[result])
        return false;
    const uint32_t unit = (uint32_t)lesser(slack.unit, MOST_SLACK + 1);
    *changed |= slack.most != spread->worst->slack[result] || unit != spread->units[result];
    spread->worst->slack[result] = (uint32_t)slack.most;
    spread->units[result] = unit;
    return true;
}

bool indices_hold(struct worst_case *worst, const struct code *code, const struct slice *slice, struct arena *arena)
{
    const struct spread spread = {worst, code, ARENA_NEW(arena, uint32_t, code->register_count)};
    for (uint32_t r = 0; r < code->register_count; r++)
        spread.units[r] = worst->is_index[r] ? (uint32_t)lesser(bound_of(code, r, 0).unit, MOST_SLACK + 1) : 1;
    bool changed = true;
    for (unsigned sweep = 0; changed && sweep < MOST_SWEEPS; sweep++) {
        changed = false;
        for (uint32_t site = 0; site < code->insns.count; site++) {
            const struct insn *insn = &code->insns.at[site];
            const bool is_assumed = insn->op == OP_BRANCH && worst->conditions[site] != NONE;
            if (slice->runs[site] && !is_assumed && !takes_slack(&spread, insn, slice->with_data[site], &changed))
                return false;
        }
    }
    return !changed;
}
