/* Prints a trial for a person to read. */
#include "tests/oracle/trial.h"

static void show_recipe(const struct trial *trial, FILE *file)
{
    const struct program *program = &trial->program;
    fprintf(file, "// grid %u x %u, block %u x %u, %u bytes of dynamic shared memory, schedule seed %u\n",
            program->grid[0], program->grid[1], program->block[0], program->block[1],
            trial->subject.launch.dynamic_shared_bytes, trial->schedule_seed);
    for (size_t i = 0; i < program->objects.count; i++)
        if (program->objects.at[i].space == SPACE_GLOBAL && !program->objects.at[i].is_variable)
            fprintf(file, "// argument o%zu: %u bytes\n", i, program->objects.at[i].size_bytes);
    for (uint32_t line = 1, part = 0; part < trial->recipe.part_count; part++) {
        const uint32_t first = line;
        const char *fault = trial->recipe.parts[part].fault;
        while (part_of_line(program, line) == part)
            line++;
        fprintf(file, "// part %u, lines %u to %u: %s, %s\n", part, first, line - 1, trial->recipe.parts[part].kind,
                fault ? fault : "correct");
    }
}

static void show_expectation(const struct expectation *expectation, FILE *file)
{
    static const char *const demands[] = {"may be reported", "at least a warning", "an error"};
    fprintf(file, "// %u schedules give %s results\n", expectation->schedules,
            expectation->outputs_differ ? "different" : "the same");
    for (size_t i = 0; i < expectation->faults.count; i++) {
        const struct fault *fault = &expectation->faults.at[i];
        const char *separator = "// expected: ";
        for (unsigned bit = 0; bit < BREACH_COUNT; bit++)
            if (fault->breaches >> bit & 1) {
                fprintf(file, "%s%s", separator, breach_rules[bit]);
                separator = " or ";
            }
        fprintf(file, ", line %u", fault->line);
        if (fault->other_line)
            fprintf(file, " and line %u", fault->other_line);
        fprintf(file, ": %s\n", demands[fault->demand]);
    }
}

static void show_rehearsal(const struct rehearsal *rehearsal, FILE *file)
{
    static const char *const verdicts[] = {"clean", "hazard", "partial", "unchecked"};
    for (size_t i = 0; i < rehearsal->finding_count; i++) {
        const struct finding *finding = &rehearsal->findings[i];
        fprintf(file, "// actual: %s[%s]: %s\n", finding->severity == SEVERITY_ERROR ? "error" : "warning",
                rule_name(finding->rule), finding->message);
        for (const struct site *site = finding->sites; site < finding->sites + finding->site_count; site++)
            fprintf(file, "//     line %u: %s, block (%u,%u), thread (%u,%u)\n", site_line(site), site->label,
                    site->block[0], site->block[1], site->thread[0], site->thread[1]);
    }
    fprintf(file, "// verdict: %s%s%s\n", verdicts[rehearsal->verdict], rehearsal->reason ? ": " : "",
            rehearsal->reason ? rehearsal->reason : "");
}

void trial_show(const struct trial *trial, FILE *file)
{
    const struct judgement *judgement = &trial->judgement;
    program_print_ptx(&trial->program, file);
    show_recipe(trial, file);
    show_expectation(&trial->expectation, file);
    show_rehearsal(&trial->rehearsal, file);
    fprintf(file, "// judgement: %s", disagreement_names[judgement->kind]);
    if (judgement->part < MAX_PARTS)
        fprintf(file, " in part %u", judgement->part);
    fprintf(file, "%s%s\n", judgement->detail ? ": " : "", judgement->detail ? judgement->detail : "");
}
