/*
 * A *formula* is a run of simple arithmetic of which only the last result is used afterwards, such as an address or a
 * descriptor. It becomes one step, whose result can be looked up: see engine/interp/ops/formula.c. The places of its
 * other steps are kept, so that no step's number changes.
 */
#include "engine/ir/program.h"

enum { MOST_PARTS = 12 };

/* Comparisons stay in sight of those who choose a sample. */
static bool may_be_part(const struct step *step)
{
    return step->is_simple && step->guard == NONE && !step->carries_accumulators &&
           step->insn->variant != FLOW_COMPARE && step->insn->alu.shape != SHAPE_EXTREME;
}

/* The slot of the last of the first `count` steps that writes `operand`, as a part; or NONE. */
static uint32_t temporary_for(const struct program *program, const struct step *steps, uint32_t count, uint32_t operand)
{
    while (count && steps[count - 1].results[0] != operand)
        count--;
    return count ? program->slot_count + count - 1 : NONE;
}

/* Returns how many registers the steps read before they write them, or more than a formula can have. */
static uint32_t find_inputs(const struct program *program, const struct step *steps, uint32_t count,
                            uint32_t inputs[MAX_FORMULA_INPUTS + 1])
{
    uint32_t found = 0;
    for (uint32_t part = 0; part < count; part++)
        for (uint32_t i = 0; i < steps[part].source_count && found <= MAX_FORMULA_INPUTS; i++) {
            const uint32_t operand = steps[part].sources[i];
            bool is_new = is_register(operand) && temporary_for(program, steps, part, operand) == NONE;
            for (uint32_t j = 0; j < found; j++)
                is_new &= inputs[j] != operand;
            if (is_new)
                inputs[found++] = operand;
        }
    return found;
}

/* The parts pass their results on in slots of their own, so that a formula changes no register but its result. */
static void fuse(const struct program *program, struct step *steps, uint32_t count, struct arena *arena)
{
    uint32_t inputs[MAX_FORMULA_INPUTS + 1];
    struct step formula = steps[count - 1];
    formula.op = OP_FORMULA;
    formula.is_simple = false;
    formula.source_count = find_inputs(program, steps, count, inputs);
    formula.sources = arena_copy(arena, inputs, formula.source_count * sizeof *inputs);
    formula.further_parts = (uint8_t)(count - 1);
    for (uint32_t part = count; part--;) {
        for (uint32_t i = 0; i < steps[part].source_count; i++) {
            const uint32_t temporary = temporary_for(program, steps, part, steps[part].sources[i]);
            steps[part].sources[i] = temporary == NONE ? steps[part].sources[i] : temporary;
        }
        if (part < count - 1)
            steps[part].results[0] = program->slot_count + part;
    }
    formula.first_part = arena_copy(arena, steps, sizeof *steps);
    *steps = formula;
}

void formulas_fuse(struct program *program, struct arena *arena)
{
    struct step *steps = program->steps.at;
    uint32_t inputs[MAX_FORMULA_INPUTS + 1], most_parts = 1;
    for (uint32_t end = (uint32_t)program->steps.count, count; end; end -= count) {
        count = 1;
        while (count < end && count < MOST_PARTS && may_be_part(&steps[end - 1]) &&
               may_be_part(&steps[end - count - 1]) && steps[end - count - 1].last_use < end &&
               steps[end - count - 1].insn->block == steps[end - 1].insn->block &&
               find_inputs(program, &steps[end - count - 1], count + 1, inputs) <= MAX_FORMULA_INPUTS)
            count++;
        if (count > 1)
            fuse(program, &steps[end - count], count, arena);
        most_parts = count > most_parts ? count : most_parts;
    }
    program->slot_count += most_parts - 1;
}
