/* Runs the reference under adversarial schedules, and gathers its answers. */
#include "tests/oracle/expectation.h"

#include "tests/oracle/random.h"

uint32_t part_of_line(const struct program *program, uint32_t line)
{
    return line >= 1 && line <= program->statements.count ? program->statements.at[line - 1].part : MAX_PARTS;
}

struct expectation expectation_new(const struct program *program)
{
    return (struct expectation){.program = program, .stopping_part = MAX_PARTS};
}

static struct schedule schedule_number(uint32_t number)
{
    const enum turns turns = number < TURNS_RANDOM ? number : TURNS_RANDOM;
    return (struct schedule){.turns = turns,
                             .late_copies = number % 3 != 0,
                             .stalls = number > TURNS_RANDOM && number % 2,
                             .seed = scramble(number + 1)};
}

static void remember(struct expectation *expectation, struct fault fault, struct arena *arena)
{
    for (size_t i = 0; i < expectation->faults.count; i++)
        if (fault_absorb(&expectation->faults.at[i], fault))
            return;
    *LIST_PUSH(arena, expectation->faults) = fault;
}

static void take_answer(struct expectation *expectation, const struct answer *answer, struct arena *arena)
{
    enum demand demands[MAX_PARTS] = {0};
    for (size_t i = 0; i < answer->faults.count; i++) {
        const struct fault fault = answer->faults.at[i];
        const uint32_t part = expectation->program->statements.at[fault.line - 1].part;
        remember(expectation, fault, arena);
        if (demands[part] < fault.demand)
            demands[part] = fault.demand;
        if (fault.demand && fault.breaches & BREACHES_THAT_STOP && part < expectation->stopping_part)
            expectation->stopping_part = part;
    }
    const bool first = expectation->schedules++ == 0;
    for (uint32_t part = 0; part < MAX_PARTS; part++)
        if (first || demands[part] < expectation->demands[part])
            expectation->demands[part] = demands[part];
    if (first)
        expectation->outputs = answer->outputs;
    expectation->outputs_differ |= answer->outputs != expectation->outputs;
}

/* What only the letter of the memory model forbids may be reported, and need not be. */
static struct answer excuse(struct expectation *expectation, const struct answer *strict, struct arena *arena,
                            struct arena *scratch)
{
    struct schedule schedule = schedule_number(expectation->schedules);
    for (size_t i = 0; i < strict->faults.count; i++) {
        struct fault fault = strict->faults.at[i];
        fault.demand = DEMAND_NOTHING;
        remember(expectation, fault, arena);
    }
    schedule.lenient = true;
    arena_reset(scratch);
    return reference_run(expectation->program, schedule, scratch);
}

void expectation_extend(struct expectation *expectation, uint32_t count, struct arena *arena, struct arena *scratch)
{
    while (expectation->schedules < count) {
        arena_reset(scratch);
        struct answer answer = reference_run(expectation->program, schedule_number(expectation->schedules), scratch);
        if (answer.faults.count && answer.awaited_flag)
            answer = excuse(expectation, &answer, arena, scratch);
        take_answer(expectation, &answer, arena);
    }
}
