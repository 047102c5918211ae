/*
 * Finds loops whose iterations may do the same to shared memory, and what must still run of an iteration that does.
 *
 * An iteration goes from the loop's only exit to that exit again. Its *repeated* steps are those that touch shared
 * memory or synchronise. If all that they depend on is arithmetic, then equal registers at the start of two iterations
 * prove that every later iteration repeats them. engine/interp/iterations.c tests that as it runs, and then takes only
 * the *kept* steps: those that reach other memory, end the loop, or compute something for the code after it.
 */
#include "engine/ir/program.h"

enum part { PART_NONE, PART_REPEATED, PART_KEPT, PART_BOTH, PART_FORBIDDEN };

struct finder {
    struct program *program;
    const struct code *code;
    struct arena *arena;
    uint32_t *step_of;              /* by site, from 1 */
    uint32_t *first_use, *last_use; /* by register: steps, from 1 */
    /* The closure in hand. What belongs to it is marked with its number, so that nothing needs clearing. */
    uint32_t closure, *step_marks, *register_marks, *block_marks;
    LIST(uint32_t) members;
    struct loop_span loop;
    uint32_t exit;
};

static enum part part_of_access(const struct step *step)
{
    enum ptx_space space = step->insn->memory.addresses[0].space;
    if (space != PTX_SHARED && space != PTX_GENERIC)
        return PART_KEPT;
    return step->with_data ? PART_FORBIDDEN : PART_REPEATED;
}

static enum part part_of(const struct step *step)
{
    switch (step->op) {
    case OP_LOAD:
    case OP_STORE:
    case OP_ATOMIC:
    case OP_POLL:
    case OP_LDMATRIX:
    case OP_STMATRIX:
    case OP_FRAGMENT_LOAD:
    case OP_FRAGMENT_STORE:
        return part_of_access(step);
    case OP_COPY:
        return step->with_data ? PART_FORBIDDEN : PART_BOTH;
    case OP_BARRIER:
        /* A warp that only arrives may need many iterations to get too far ahead. */
        return step->with_data || step->insn->variant == BARRIER_ARRIVE ? PART_FORBIDDEN : PART_REPEATED;
    case OP_EXCHANGE:
    case OP_WARP_SYNC:
    case OP_CONVERGE:
    case OP_COPY_COMMIT:
    case OP_COPY_WAIT:
    case OP_FENCE:
    case OP_PROXY_FENCE:
        return PART_REPEATED;
    case OP_ARGUMENT_LOAD:
        return insn_indexes_argument(step->insn) ? PART_KEPT : PART_NONE;
    case OP_CALL:
    case OP_SERVICE:
        return PART_FORBIDDEN;
    default:
        return op_has(step->op, EFFECT) ? PART_FORBIDDEN : step->insn->probe.unit_bytes ? PART_KEPT : PART_NONE;
    }
}

/* Whether the same operands always give the same results. */
static bool is_pure(const struct step *step)
{
    if (step->op == OP_SPECIAL)
        return step->insn->variant != SPECIAL_CLOCK && step->insn->variant != SPECIAL_CLOCK_HIGH;
    return step->op == OP_ALU || step->op == OP_WINDOW || step->op == OP_ARGUMENT_LOAD || step->op == OP_EXCHANGE ||
           step->op == OP_BRANCH || step->op == OP_SWITCH;
}

static bool in_loop(const struct finder *finder, uint32_t index)
{
    return index >= finder->loop.first && index <= finder->loop.latch;
}

static void begin_closure(struct finder *finder)
{
    finder->closure++;
    finder->members.count = 0;
}

static void add_member(struct finder *finder, uint32_t index)
{
    if (in_loop(finder, index) && finder->step_marks[index] != finder->closure) {
        finder->step_marks[index] = finder->closure;
        *LIST_PUSH(finder->arena, finder->members) = index;
    }
}

/* Returns whether all its definitions in the loop are pure. */
static bool add_definitions(struct finder *finder, uint32_t operand)
{
    const struct code *code = finder->code;
    bool pure = true;
    if (!is_register(operand) || finder->register_marks[operand] == finder->closure)
        return true;
    finder->register_marks[operand] = finder->closure;
    for (uint32_t i = code->definition_start[operand]; i < code->definition_start[operand + 1]; i++) {
        uint32_t index = finder->step_of[code->definitions[i]] - 1;
        pure &= !in_loop(finder, index) || is_pure(&finder->program->steps.at[index]);
        add_member(finder, index);
    }
    return pure;
}

static void add_deciders(struct finder *finder, uint32_t block)
{
    const struct basic_block *blocks = finder->code->blocks.at;
    if (finder->block_marks[block] == finder->closure)
        return;
    finder->block_marks[block] = finder->closure;
    for (size_t i = 0; i < blocks[block].deciders.count; i++) {
        const struct basic_block *decider = &blocks[blocks[block].deciders.at[i]];
        uint32_t index = finder->step_of[decider->first + decider->count - 1] - 1;
        if (index != finder->exit)
            add_member(finder, index);
    }
}

/* Adds all that the members depend on within an iteration. Returns whether that is pure. */
static bool close_over(struct finder *finder, bool of_repeated)
{
    bool pure = true;
    for (size_t m = 0; m < finder->members.count; m++) {
        const struct step *step = &finder->program->steps.at[finder->members.at[m]];
        /* Of a copy, only the destination has to repeat. */
        unsigned count = of_repeated && step->op == OP_COPY ? 1 : step->source_count;
        pure &= add_definitions(finder, step->guard);
        for (unsigned i = 0; i < count; i++)
            pure &= add_definitions(finder, step->sources[i]);
        add_deciders(finder, step->insn->block);
    }
    return pure;
}

/* Sets `exit`, and starts a closure with the repeated steps. False if the loop is not of the kind. */
static bool survey(struct finder *finder)
{
    const struct step *steps = finder->program->steps.at;
    unsigned exits = 0;
    bool stores_anywhere = false, stores_values = false;
    begin_closure(finder);
    for (uint32_t index = finder->loop.first; index <= finder->loop.latch; index++) {
        enum part part = part_of(&steps[index]);
        if (part == PART_FORBIDDEN)
            return false;
        if (part & PART_REPEATED)
            add_member(finder, index);
        if (part != PART_NONE && insn_stores(steps[index].insn)) {
            stores_anywhere |= steps[index].insn->memory.addresses[0].space == PTX_GENERIC;
            stores_values |= steps[index].with_data;
        }
        for (uint32_t i = 0; i < steps[index].target_count; i++)
            if (!in_loop(finder, steps[index].targets[i])) {
                exits++;
                finder->exit = index;
            }
    }
    /* A generic store that is left out might have replaced a value that is kept. */
    return exits == 1 && steps[finder->exit].op == OP_BRANCH && finder->members.count &&
           !(stores_anywhere && stores_values);
}

static bool is_used_outside(const struct finder *finder, uint32_t r)
{
    return r != NONE && finder->last_use[r] &&
           !(in_loop(finder, finder->first_use[r] - 1) && in_loop(finder, finder->last_use[r] - 1));
}

static void mark_kept_steps(struct finder *finder)
{
    const struct step *steps = finder->program->steps.at;
    begin_closure(finder);
    add_member(finder, finder->exit);
    for (uint32_t index = finder->loop.first; index <= finder->loop.latch; index++) {
        bool wanted = part_of(&steps[index]) & PART_KEPT;
        for (unsigned i = 0; i < steps[index].result_count; i++)
            wanted |= is_used_outside(finder, steps[index].results[i]);
        if (wanted)
            add_member(finder, index);
    }
    close_over(finder, false);
}

/* A step that is not kept leads to the next, and such a branch to where its paths meet. */
static const uint32_t *link_shortcuts(const struct finder *finder)
{
    uint32_t first = finder->loop.first,
             *shortcuts = ARENA_NEW(finder->arena, uint32_t, finder->loop.latch - first + 1);
    for (uint32_t index = finder->loop.latch + 1; index-- > first;) {
        const struct step *step = &finder->program->steps.at[index];
        uint32_t next = step->target_count > 1 ? step->join : index + 1;
        bool runs = finder->step_marks[index] == finder->closure || step->target_count == 1;
        shortcuts[index - first] = runs                                    ? index
                                   : next > index && in_loop(finder, next) ? shortcuts[next - first]
                                                                           : next;
    }
    return shortcuts;
}

static void examine_loop(struct finder *finder, uint32_t depth)
{
    struct step *steps = finder->program->steps.at;
    if (!survey(finder) || !close_over(finder, true))
        return;
    struct iteration *iteration = ARENA_NEW(finder->arena, struct iteration, 1);
    *iteration = (struct iteration){.first = finder->loop.first, .latch = finder->loop.latch, .depth = depth};
    for (size_t m = 0; m < finder->members.count; m++) {
        const struct step *step = &steps[finder->members.at[m]];
        for (unsigned i = 0; i < step->result_count; i++)
            if (step->results[i] != NONE && finder->register_marks[step->results[i]] == finder->closure)
                *LIST_PUSH(finder->arena, iteration->inputs) = step->results[i];
    }
    mark_kept_steps(finder);
    iteration->shortcuts = link_shortcuts(finder);
    steps[finder->exit].op = OP_ITERATION;
    steps[finder->exit].iteration = iteration;
}

static void note_use(struct finder *finder, uint32_t operand, uint32_t index)
{
    if (!is_register(operand))
        return;
    finder->first_use[operand] = finder->first_use[operand] ? finder->first_use[operand] : index + 1;
    finder->last_use[operand] = index + 1;
}

static void index_steps(struct finder *finder, uint32_t first)
{
    for (uint32_t index = first; index < finder->program->steps.count; index++) {
        const struct step *step = &finder->program->steps.at[index];
        if (step->op != OP_JUMP && step->op != OP_ENDLESS)
            finder->step_of[step->site] = index + 1;
        note_use(finder, step->guard, index);
        for (unsigned i = 0; i < step->source_count; i++)
            note_use(finder, step->sources[i], index);
    }
}

void repeats_find(struct program *program, const struct loop_span *loops, size_t loop_count, struct arena *arena)
{
    const struct code *code = program->code;
    uint32_t first = program->routines[0].entry, *enclosing = ARENA_NEW(arena, uint32_t, loop_count), depth = 0;
    if (!loop_count)
        return;
    struct finder finder = {.program = program,
                            .code = code,
                            .arena = arena,
                            .step_of = ARENA_NEW(arena, uint32_t, code->insns.count),
                            .first_use = ARENA_NEW(arena, uint32_t, code->register_count),
                            .last_use = ARENA_NEW(arena, uint32_t, code->register_count),
                            .step_marks = ARENA_NEW(arena, uint32_t, program->steps.count),
                            .register_marks = ARENA_NEW(arena, uint32_t, code->register_count),
                            .block_marks = ARENA_NEW(arena, uint32_t, code->blocks.count)};
    index_steps(&finder, first);
    /* From the last latch back, each loop comes before those within it. */
    for (size_t i = loop_count; i-- && loops[i].first >= first;) {
        finder.loop = loops[i];
        while (depth && enclosing[depth - 1] > loops[i].latch)
            depth--;
        if (depth < MAX_ITERATION_DEPTH)
            examine_loop(&finder, depth);
        enclosing[depth++] = loops[i].first;
    }
}
