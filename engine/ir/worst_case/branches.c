/* The branches and guards of a worst case: see worst_case.h. */
#include "engine/ir/regions.h"
#include "engine/ir/worst_case/worst_case.h"

/* Each branch walks all that lies under it, so deep nests are bounded by their instructions in all. */
enum { MOST_VISITS = 1 << 20, MOST_TERMS = 4 };

/* The blocks between one way out of a branch and the place where its ways meet. */
struct side {
    LIST(uint32_t) blocks;
    uint32_t mark, first_place, last_place; /* the latter in running order */
    bool has_accesses;
};

struct search {
    struct worst_case *worst;
    const struct code *code;
    struct arena *arena;
    uint32_t *places, *marks; /* by block */
    uint32_t *written;        /* by register: the mark of a side that writes it */
    uint32_t last_mark;
    size_t visits;
    struct side sides[2];
    bool sides_meet;
};

static struct search new_search(const struct worst_case *worst, const struct code *code, struct arena *arena)
{
    struct search search = {(struct worst_case *)worst,
                            code,
                            arena,
                            ARENA_NEW(arena, uint32_t, code->blocks.count),
                            ARENA_NEW(arena, uint32_t, code->blocks.count),
                            .written = ARENA_NEW(arena, uint32_t, code->register_count)};
    for (const struct function *function = code->functions.at; function < code->functions.at + code->functions.count;
         function++)
        for (uint32_t i = 0; i < function->order_count; i++)
            search.places[function->order[i]] = i;
    return search;
}

#define FOR_INSNS(insn, code, index)                                                    \
    for (const struct insn *(insn) = &(code)->insns.at[(code)->blocks.at[index].first], \
                           *insn##_end = (insn) + (code)->blocks.at[index].count;       \
         (insn) < insn##_end; (insn)++)

static void add_block(struct search *search, struct side *side, uint32_t block, uint32_t join)
{
    if (block == join || search->marks[block] == side->mark)
        return;
    search->sides_meet |= side != search->sides && search->marks[block] == search->sides->mark;
    search->marks[block] = side->mark;
    *LIST_PUSH(search->arena, side->blocks) = block;
}

/* False if it has other effects than plain accesses, or comes back to the branch. */
static bool walk_side(struct search *search, uint32_t branch, unsigned way)
{
    const struct code *code = search->code;
    const uint32_t join = code->blocks.at[branch].postdominator;
    struct side *side = &search->sides[way];
    side->blocks.count = side->last_place = 0;
    side->mark = ++search->last_mark;
    side->first_place = NONE;
    side->has_accesses = false;
    add_block(search, side, code->blocks.at[branch].successors[way], join);
    for (size_t i = 0; i < side->blocks.count; i++) {
        const uint32_t index = side->blocks.at[i], place = search->places[index];
        const struct basic_block *block = &code->blocks.at[index];
        if (index == branch || block->never_returns || (search->visits += block->count + 1) > MOST_VISITS)
            return false;
        side->first_place = place < side->first_place ? place : side->first_place;
        side->last_place = place > side->last_place ? place : side->last_place;
        FOR_INSNS (insn, code, index) {
            if (op_has(insn->op, EFFECT) && !insn_is_plain_access(insn))
                return false;
            side->has_accesses |=
                (insn_is_plain_access(insn) && !insn_is_trigonometry(insn)) || insn_indexes_argument(insn);
        }
        for (uint32_t s = 0; s < block->successor_count; s++)
            add_block(search, side, block->successors[s], join);
    }
    return true;
}

static bool walk_sides(struct search *search, uint32_t branch)
{
    search->sides_meet = false;
    return walk_side(search, branch, 0) && walk_side(search, branch, 1);
}

/* A predicate that is `wanted` whenever this one is, and is no data: a bound's test that is joined with it, if any. */
static uint32_t weaken(const struct search *search, uint32_t predicate, bool wanted, uint32_t block)
{
    for (unsigned terms = 0; terms < MOST_TERMS; terms++) {
        const struct insn *insn = code_definition(search->code, predicate);
        if (!insn || insn->op != OP_ALU || insn->block != block || insn->guard != NONE || insn->source_count != 2 ||
            !(wanted ? insn->alu.ands : insn->alu.ors))
            break;
        for (unsigned i = 0; i < 2; i++)
            if (code_definition(search->code, insn->sources[i]) && !search->worst->is_data[insn->sources[i]])
                return insn->sources[i];
        predicate = insn->sources[0];
    }
    return wanted ? ONE_OPERAND : ZERO_OPERAND;
}

static bool is_data(const struct search *search, uint32_t operand)
{
    return is_register(operand) && search->worst->is_data[operand];
}

static void assume_branch(struct search *search, uint32_t index)
{
    const struct basic_block *block = &search->code->blocks.at[index];
    const uint32_t site = block->first + block->count - 1;
    const struct insn *branch = &search->code->insns.at[site];
    const struct side *sides = search->sides;
    if (branch->op != OP_BRANCH || !is_data(search, branch->sources[0]) || !walk_sides(search, index) ||
        !(sides[0].has_accesses || sides[1].has_accesses))
        return;
    const bool takes_both = sides[0].has_accesses && sides[1].has_accesses;
    const unsigned first = takes_both ? sides[1].first_place < sides[0].first_place : sides[1].has_accesses;
    if (takes_both && (search->sides_meet || sides[first].last_place > sides[!first].first_place))
        return;
    const bool wanted = first == branch->negate_guard;
    search->worst->conditions[site] =
        takes_both ? (wanted ? ONE_OPERAND : ZERO_OPERAND) : weaken(search, branch->sources[0], wanted, index);
    for (unsigned way = 0; way < 2; way++)
        for (size_t i = 0; i < sides[way].blocks.count; i++) {
            search->worst->is_uncertain[sides[way].blocks.at[i]] = true;
            if (takes_both && way == first)
                search->worst->detours[sides[way].blocks.at[i]] =
                    (struct detour){block->postdominator, block->successors[!first]};
        }
}

void branches_assume(struct worst_case *worst, const struct code *code, struct arena *arena)
{
    struct search search = new_search(worst, code, arena);
    /* An outer branch comes before those under it, whose detours then replace its own. */
    for (const struct function *function = code->functions.at; function < code->functions.at + code->functions.count;
         function++)
        for (const uint32_t *index = function->order; index < function->order + function->order_count; index++) {
            FOR_INSNS (insn, code, *index)
                if (insn_is_plain_access(insn) && is_data(&search, insn->guard))
                    worst->conditions[insn - code->insns.at] =
                        weaken(&search, insn->guard, !insn->negate_guard, *index);
            if (code->blocks.at[*index].successor_count == 2)
                assume_branch(&search, *index);
        }
}

/* Whether it does in any lanes what it would in fewer, and leaves nothing in memory that the slice reads. */
static bool may_run_for_all(const struct insn *insn, bool with_data)
{
    if (insn_is_plain_access(insn))
        return !with_data || insn->op == OP_LOAD;
    return insn->op == OP_ALU || insn->op == OP_WINDOW || insn->op == OP_SPECIAL || insn->op == OP_FRAME ||
           insn->op == OP_ARGUMENT_LOAD || insn->op == OP_BRANCH || insn->op == OP_JUMP;
}

/* The side that runs second must find the registers as the branch left them, and each must be all its branch's own. */
static bool side_holds(struct search *search, const struct slice *slice, const struct side *side,
                       const struct side *before)
{
    const struct code *code = search->code;
    for (size_t b = 0; b < side->blocks.count; b++)
        FOR_INSNS (insn, code, side->blocks.at[b]) {
            const size_t site = (size_t)(insn - code->insns.at);
            if (!slice->runs[site])
                continue;
            if (!may_run_for_all(insn, slice->with_data[site]))
                return false;
            for (unsigned i = 0; before && i <= insn->source_count; i++) {
                const uint32_t operand = i < insn->source_count ? insn->sources[i] : insn->guard;
                if (is_register(operand) && slice->needed[operand] && search->written[operand] == before->mark)
                    return false;
            }
            for (unsigned i = 0; !before && i < insn->result_count; i++)
                if (insn->results[i] != NONE)
                    search->written[insn->results[i]] = side->mark;
        }
    return true;
}

static bool branch_holds(struct search *search, const struct slice *slice, struct regions *regions, uint32_t index)
{
    const struct side *sides = search->sides;
    if (!walk_sides(search, index))
        return false;
    const unsigned first = sides[1].first_place < sides[0].first_place;
    if (!side_holds(search, slice, &sides[first], NULL) ||
        !side_holds(search, slice, &sides[!first], search->sides_meet ? NULL : &sides[first]))
        return false;
    const struct branch_region region = regions_summarise(regions, index);
    for (uint32_t i = 0; i < region.output_count; i++)
        if (slice->needed[region.outputs[i]])
            return false;
    return true;
}

bool branches_hold(const struct worst_case *worst, const struct code *code, const struct slice *slice,
                   struct arena *arena)
{
    struct search search = new_search(worst, code, arena);
    struct regions *regions = regions_create(code, ARENA_NEW(arena, bool, code->register_count), arena);
    for (uint32_t site = 0; site < code->insns.count; site++) {
        const struct insn *insn = &code->insns.at[site];
        if (worst->conditions[site] != NONE &&
            (insn->op == OP_BRANCH ? !branch_holds(&search, slice, regions, insn->block) : slice->with_data[site]))
            return false;
    }
    return true;
}
