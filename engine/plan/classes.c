#include "engine/plan/classes.h"

#include <string.h>

enum { MAX_STRIDED_LOOPS = 4 };

struct value {
    struct lanes lanes;
    bool known, varies;
};

/* A loop that the blocks share out, as tiles or with the grid's stride. Some make one iteration more than the others.
 */
struct strided_loop {
    struct lanes operands[2];    /* of its test, in the first iteration */
    uint32_t first, test, latch; /* steps */
    uint64_t iterations;         /* from the first to the last after which the first block goes on */
    bool is_measured, is_known;
};

struct classes {
    struct value spare[ALU_MAX_RESULTS + ALU_MAX_SOURCES];
    struct strided_loop loops[MAX_STRIDED_LOOPS];
    size_t loop_count;
    const struct launch_state *state;
    const struct program *program;
    struct value *slots;
    size_t end; /* of the steps that matter */
    uint64_t steps;
    struct outcomes *noted; /* where comparisons go, or NULL */
};

static bool compares(const struct step *step)
{
    return step->op == OP_ALU &&
           (step->insn->variant == FLOW_COMPARE || insn_is(step->insn, "min") || insn_is(step->insn, "max"));
}

static void set_all(struct value *value, uint64_t bits)
{
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        value->lanes.at[lane] = bits;
    value->known = true;
}

static void evaluate_special(const struct classes *classes, const struct insn *insn, const struct points *points,
                             bool last_thread, struct value *out)
{
    const struct launch *launch = classes->state->launch;
    unsigned axis = insn->number;
    out->varies = insn->variant == SPECIAL_CTAID || insn->variant == SPECIAL_CLUSTERID;
    out->known = out->varies;
    for (unsigned lane = 0; out->varies && lane < WARP_LANES; lane++)
        out->lanes.at[lane] = points->at[lane][axis] * (insn->variant == SPECIAL_CTAID ? launch->cluster[axis] : 1);
    if (insn->variant == SPECIAL_TID)
        set_all(out, last_thread ? launch->block[axis] - 1 : 0);
    else if (insn->variant == SPECIAL_NTID || insn->variant == SPECIAL_NCTAID)
        set_all(out, insn->variant == SPECIAL_NTID ? launch->block[axis] : launch->grid[axis]);
}

static const struct value *input(struct classes *classes, const struct step *step, unsigned index)
{
    if (is_register(step->sources[index]))
        return &classes->slots[step->sources[index]];
    const struct reg *constant = &classes->state->constants[step->sources[index] & ~CONSTANT_FLAG];
    struct value *value = &classes->spare[ALU_MAX_RESULTS + index];
    *value = (struct value){constant->value, !constant->unknown, false};
    return value;
}

static void evaluate_argument(struct classes *classes, const struct step *step, unsigned element, struct value *out)
{
    const struct memory_form *form = &step->insn->memory;
    const struct value *base = input(classes, step, 0);
    uint64_t offset = base->lanes.at[0] + form->addresses[0].offset + element * form->element_bytes - PARAM_WINDOW,
             bits = 0;
    if (!base->known || offset > UINT32_MAX ||
        offset + form->element_bytes > classes->state->code->functions.at[0].body->param_bytes)
        return;
    memcpy(&bits, classes->state->launch->arguments + offset, form->element_bytes);
    set_all(out, element_extend(form, bits));
}

static int64_t difference_of(const struct step *step, uint64_t left, uint64_t right)
{
    return ptx_type_bits(step->insn->alu.op.source_types[0]) == 64 ? (int64_t)(left - right) : (int32_t)(left - right);
}

static void note_comparison(const struct step *step, const struct lanes *const sources[], const struct lanes *result,
                            bool last_thread, struct outcomes *noted)
{
    uint64_t bit = UINT64_C(1) << hash_mix(last_thread, step->site) % 64;
    uint64_t first_bit = UINT64_C(1) << hash_mix(false, step->site) % 64;

    bool equality = ptx_has(step->insn->ptx->mnemonic, "eq") || ptx_has(step->insn->ptx->mnemonic, "ne");
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        int64_t difference = difference_of(step, sources[0]->at[lane], sources[1]->at[lane]);
        /* The result of a test of equality may have another predicate folded in. */
        bool held = equality                              ? !difference
                    : step->insn->variant == FLOW_COMPARE ? result->at[lane] & 1
                                                          : difference < 0;
        struct outcomes *outcomes = &noted[lane];
        if (held && !equality && step->insn->variant == FLOW_COMPARE)
            outcomes->bounds[last_thread] |= first_bit;
        if (equality && !last_thread && difference < 0)
            outcomes->first_below |= first_bit;
        /* Operands that change sides within the block may be equal in a thread between its first and last. */
        held |= equality && last_thread && difference && (difference < 0) != !!(outcomes->first_below & first_bit);
        *(held ? &outcomes->held : &outcomes->failed) |= bit;
        outcomes->sides = hash_mix(outcomes->sides, (difference > 0) - (difference < 0));
    }
}

static void evaluate_arithmetic(struct classes *classes, const struct step *step, bool last_thread)
{
    const struct lanes *sources[ALU_MAX_SOURCES] = {0};
    struct lanes *results[ALU_MAX_RESULTS] = {0};
    bool varies = false;
    for (unsigned i = 0; i < step->source_count; i++) {
        const struct value *value = input(classes, step, i);
        if (!value->known)
            return;
        sources[i] = &value->lanes;
        varies |= value->varies;
    }
    for (unsigned i = 0; i < step->result_count; i++) {
        results[i] = &classes->spare[i].lanes;
        classes->spare[i].known = true;
        classes->spare[i].varies = varies;
    }
    step->insn->alu.op.run(&step->insn->alu.op, results, sources, WARP_LANES);
    if (varies && classes->noted && results[0] && sources[1] && compares(step))
        note_comparison(step, sources, results[0], last_thread, classes->noted);
}

static void evaluate_step(struct classes *classes, const struct step *step, bool last_thread, struct points *points)
{
    step = step->op == OP_FORMULA ? step->first_part : step;
    for (unsigned i = 0; i < ALU_MAX_RESULTS; i++)
        classes->spare[i].known = classes->spare[i].varies = false;
    if (step->op == OP_ALU)
        evaluate_arithmetic(classes, step, last_thread);
    else if (step->op == OP_SPECIAL)
        evaluate_special(classes, step->insn, points, last_thread, classes->spare);
    for (unsigned i = 0; i < step->result_count; i++) {
        if (step->results[i] == NONE)
            continue;
        if (step->op == OP_ARGUMENT_LOAD && i < ALU_MAX_RESULTS)
            evaluate_argument(classes, step, i, &classes->spare[i]);
        if (i < ALU_MAX_RESULTS && classes->spare[i].known)
            classes->slots[step->results[i]] = classes->spare[i];
        else
            classes->slots[step->results[i]].known = false;
    }
}

static bool take_operands(struct classes *classes, const struct step *test, struct lanes operands[2])
{
    bool known = true;
    for (unsigned i = 0; i < 2; i++) {
        const struct value *value = input(classes, test, i);
        operands[i] = value->lanes;
        known &= value->known;
    }
    return known;
}

static void measure_loop(struct strided_loop *loop, const struct step *test, const struct lanes second[2])
{
    int64_t before = difference_of(test, loop->operands[0].at[0], loop->operands[1].at[0]),
            after = difference_of(test, second[0].at[0], second[1].at[0]);
    uint64_t distance = before < 0 ? -(uint64_t)before : (uint64_t)before,
             stride = before < 0 ? (uint64_t)after - (uint64_t)before : (uint64_t)before - (uint64_t)after;
    loop->iterations = distance && (int64_t)stride > 0 ? (distance - 1) / stride : 0;
    loop->is_measured = true;
}

/* Runs a second iteration to learn the strides, and makes the loop's test as in the iteration where the blocks part. */
static void evaluate_late_iteration(struct classes *classes, struct strided_loop *loop, struct points *points)
{
    const struct step *steps = classes->program->steps.at, *test = &steps[loop->test];
    struct lanes late[2], results[ALU_MAX_RESULTS], *outputs[ALU_MAX_RESULTS] = {&results[0], &results[1]};
    classes->noted = NULL;
    for (uint32_t s = loop->first; s < loop->test; s++)
        evaluate_step(classes, &steps[s], false, points);
    classes->noted = points->outcomes;
    classes->steps += loop->test - loop->first;
    if (!take_operands(classes, test, late))
        return;
    if (!loop->is_measured)
        measure_loop(loop, test, late);
    for (unsigned i = 0; i < 2; i++)
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            late[i].at[lane] =
                loop->operands[i].at[lane] + loop->iterations * (late[i].at[lane] - loop->operands[i].at[lane]);
    test->insn->alu.op.run(&test->insn->alu.op, outputs, (const struct lanes *[]){&late[0], &late[1]}, WARP_LANES);
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        struct outcomes *outcomes = &points->outcomes[lane];
        uint64_t bit = (results[0].at[lane] & 1) << hash_mix(loop->latch, test->site) % 64;
        outcomes->bounds[0] |= bit;
        outcomes->bounds[1] |= bit;
        outcomes->sides = hash_mix(outcomes->sides, bit);
    }
}

static void evaluate_thread(struct classes *classes, bool last_thread, struct points *points)
{
    const struct program *program = classes->program;
    struct strided_loop *loop = classes->loops, *end = loop + (last_thread ? 0 : classes->loop_count);
    for (size_t s = program->routines[0].entry; s < classes->end; s++) {
        if (loop < end && s == loop->test)
            loop->is_known = take_operands(classes, &program->steps.at[s], loop->operands);
        evaluate_step(classes, &program->steps.at[s], last_thread, points);
        if (loop < end && s == loop->latch && loop++->is_known)
            evaluate_late_iteration(classes, loop - 1, points);
    }
    classes->steps += classes->end - program->routines[0].entry + 1;
}

void classes_evaluate(struct classes *classes, struct points *points)
{
    memset(points->outcomes, 0, sizeof points->outcomes);
    classes->noted = points->outcomes;
    evaluate_thread(classes, false, points);
    evaluate_thread(classes, true, points);
}

uint64_t classes_steps(const struct classes *classes)
{
    return classes->steps;
}

/* At the jump back to `first`. `tests` gives, for each branch on a comparison that involves %ctaid, that step. */
static void note_loop(struct classes *classes, uint32_t first, uint32_t latch, const uint32_t *tests)
{
    const struct step *steps = classes->program->steps.at;
    for (uint32_t s = latch; s-- > first;) {
        if (tests[s] <= first || (steps[s].targets[0] <= latch && steps[s].targets[1] <= latch))
            continue;
        while (classes->loop_count && classes->loops[classes->loop_count - 1].first >= first)
            classes->loop_count--;
        if (classes->loop_count == MAX_STRIDED_LOOPS)
            return;
        classes->loops[classes->loop_count++] =
            (struct strided_loop){.first = first, .test = tests[s] - 1, .latch = latch};
        classes->end = latch + 1;
        return;
    }
}

static bool is_plain_test(const struct step *step)
{
    return step->op == OP_ALU && step->source_count == 2 && insn_is(step->insn, "setp");
}

/* Finds the strided loops, and the kernel's last step that may tell blocks apart. */
static void survey(struct classes *classes, struct arena *arena)
{
    const struct program *program = classes->program;
    /* By slot, from 1: the step that wrote it, if that involves %ctaid. */
    uint32_t *writers = ARENA_NEW(arena, uint32_t, program->slot_count);
    uint32_t *tests = ARENA_NEW(arena, uint32_t, program->steps.count);
    classes->end = program->routines[0].entry;
    for (uint32_t s = program->routines[0].entry; s < program->steps.count; s++) {
        const struct step *step =
            program->steps.at[s].first_part ? program->steps.at[s].first_part : &program->steps.at[s];
        bool derived = step->op == OP_SPECIAL &&
                       (step->insn->variant == SPECIAL_CTAID || step->insn->variant == SPECIAL_CLUSTERID);
        for (unsigned i = 0; step->op == OP_ALU && i < step->source_count; i++)
            derived |= is_register(step->sources[i]) && writers[step->sources[i]];
        for (unsigned i = 0; i < step->result_count; i++)
            if (step->results[i] != NONE)
                writers[step->results[i]] = derived ? s + 1 : 0;
        classes->end = derived && compares(step) ? s + 1 : classes->end;
        uint32_t writer = step->insn->op == OP_BRANCH && step->target_count == 2 && is_register(step->sources[0])
                              ? writers[step->sources[0]]
                              : 0;
        if (writer && is_plain_test(&program->steps.at[writer - 1]))
            tests[s] = writer;
        if (step->op == OP_JUMP && step->targets[0] <= s)
            note_loop(classes, step->targets[0], s, tests);
    }
}

struct classes *classes_open(const struct launch_state *state, const struct program *program, struct arena *arena)
{
    /* An even number of each gets the alignment of a vector. */
    struct classes *classes = ARENA_NEW(arena, struct classes, 2);
    classes->state = state;
    classes->program = program;
    classes->slots = ARENA_NEW(arena, struct value, (program->slot_count + 1) / 2 * 2);
    survey(classes, arena);
    return classes;
}
