/* Runs one seed. */
#include "tests/oracle/trial.h"

#include <string.h>

#include <stdlib.h>

/* A disagreement is believed only after more schedules: the engine's own may show a fault that the first few do not. */
enum { FIRST_SCHEDULES = 3, ALL_SCHEDULES = 12 };

/* Disables each reported rule in turn. */
static struct judgement try_disabling(struct trial *trial)
{
    uint32_t rules = 0;
    for (size_t i = 0; i < trial->rehearsal.finding_count; i++)
        rules |= 1u << trial->rehearsal.findings[i].rule;
    for (enum rule_id rule = 0; rule < RULE_COUNT; rule++) {
        if (!(rules >> rule & 1) || rules == 1u << rule)
            continue;
        const struct rehearsal without =
            subject_rehearse(&trial->subject, trial->schedule_seed, 1u << rule, &trial->arena);
        const struct judgement judgement = judge_disabled(&trial->expectation, &trial->rehearsal, &without, rule);
        if (judgement.kind)
            return judgement;
    }
    return (struct judgement){AGREED, MAX_PARTS, NULL};
}

static struct judgement try_executing(struct trial *trial)
{
    uint64_t outputs = 0;
    if (!subject_execute(&trial->subject, &outputs, &trial->why))
        return (struct judgement){WRONG_RESULT, MAX_PARTS, trial->why.text};
    return (struct judgement){outputs == trial->expectation.outputs ? AGREED : WRONG_RESULT, MAX_PARTS, NULL};
}

static struct judgement judge_after(struct trial *trial, uint32_t schedules)
{
    expectation_extend(&trial->expectation, schedules, &trial->arena, &trial->scratch);
    struct judgement judgement = judge_reference(&trial->expectation, &trial->recipe);
    if (!judgement.kind)
        judgement = judge_rehearsal(&trial->expectation, &trial->rehearsal);
    return judgement.kind ? judgement : try_disabling(trial);
}

static struct judgement judge_seed(struct trial *trial, uint64_t seed)
{
    trial->program = generate(seed, &trial->recipe, &trial->arena);
    trial->expectation = expectation_new(&trial->program);
    for (uint32_t part = 0; part < trial->recipe.part_count; part++)
        trial->expectation.refills_early[part] =
            trial->recipe.parts[part].fault && strstr(trial->recipe.parts[part].fault, "before the refill");
    trial->rehearsal = (struct rehearsal){.verdict = VERDICT_UNCHECKED};
    if (!subject_open(&trial->subject, &trial->program, &trial->arena, &trial->why))
        return (struct judgement){NOT_CHECKED, MAX_PARTS, trial->why.text};
    trial->schedule_seed = seed % 4 ? 0 : (uint32_t)seed;
    trial->subject.blocks = seed % 3 ? REHEARSE_CLASSES : REHEARSE_ALL;
    trial->rehearsal = subject_rehearse(&trial->subject, trial->schedule_seed, 0, &trial->arena);
    if (judge_after(trial, FIRST_SCHEDULES).kind)
        return judge_after(trial, ALL_SCHEDULES);
    return trial->expectation.faults.count ? (struct judgement){AGREED, MAX_PARTS, NULL} : try_executing(trial);
}

void trial_run(struct trial *trial, uint64_t seed)
{
    jmp_buf escape;
    if (setjmp(escape)) {
        fputs("oracle: out of memory\n", stderr);
        abort();
    }
    subject_close(&trial->subject);
    arena_reset(&trial->arena);
    trial->arena.escape = trial->scratch.escape = &escape;
    trial->judgement = judge_seed(trial, seed);
    trial->arena.escape = trial->scratch.escape = NULL;
}

void trial_release(struct trial *trial)
{
    subject_close(&trial->subject);
    arena_release(&trial->arena);
    arena_release(&trial->scratch);
    *trial = (struct trial){0};
}
