/* The oracle can fail: it is shown wrong answers of each kind. And a few seeds run under the sanitizers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/oracle/generator/parts.h"
#include "tests/oracle/trial.h"

enum { SANITIZED_SEEDS = 300, MOST_SEEDS_SEARCHED = 30000, MOST_FINDINGS = 16 };

static struct trial trial;

/* A copy of the engine's answer, to spoil. */
struct forgery {
    struct rehearsal rehearsal;
    struct finding findings[MOST_FINDINGS];
};

static bool must_be_error(uint32_t part)
{
    return trial.expectation.demands[part] == DEMAND_ERROR;
}

static bool is_correct(void)
{
    return !trial.recipe.fault_count;
}

static bool has_two_errors(void)
{
    return must_be_error(0) && must_be_error(1) && trial.expectation.stopping_part == MAX_PARTS &&
           trial.rehearsal.finding_count == 2 && trial.rehearsal.findings[0].rule != trial.rehearsal.findings[1].rule;
}

static bool has_outputs_that_differ(void)
{
    return trial.expectation.outputs_differ;
}

/* Leaves in `trial` the first such seed on which the engine is right. */
static void find_seed(bool (*wanted)(void), struct forgery *forgery)
{
    uint64_t seed = 1;
    do {
        assert_true(seed < MOST_SEEDS_SEARCHED);
        trial_run(&trial, seed++);
    } while (trial.judgement.kind != AGREED || trial.rehearsal.finding_count > MOST_FINDINGS || !wanted());
    forgery->rehearsal = trial.rehearsal;
    forgery->rehearsal.findings = forgery->findings;
    for (size_t i = 0; i < trial.rehearsal.finding_count; i++)
        forgery->findings[i] = trial.rehearsal.findings[i];
}

static enum disagreement judged(const struct forgery *forgery)
{
    return judge_rehearsal(&trial.expectation, &forgery->rehearsal).kind;
}

static void an_engine_with_no_rules_is_wrongly_clean(void **state)
{
    struct forgery forgery;
    (void)state;
    find_seed(has_two_errors, &forgery);
    forgery.rehearsal = subject_rehearse(&trial.subject, 0, (1u << RULE_COUNT) - 1, &trial.scratch);
    forgery.rehearsal.verdict = VERDICT_CLEAN;
    assert_int_equal(judged(&forgery), WRONG_CLEAN);
}

static void results_that_differ_refute_clean_without_the_rules(void **state)
{
    struct forgery forgery;
    (void)state;
    find_seed(has_outputs_that_differ, &forgery);
    for (uint32_t part = 0; part < MAX_PARTS; part++)
        trial.expectation.demands[part] = DEMAND_NOTHING;
    forgery.rehearsal = (struct rehearsal){.verdict = VERDICT_CLEAN};
    assert_int_equal(judged(&forgery), WRONG_CLEAN);
}

static void a_finding_in_a_correct_kernel_is_false(void **state)
{
    const struct site site = {.frames = &(struct frame){.line = 3}, .frame_count = 1};
    struct forgery forgery;
    (void)state;
    find_seed(is_correct, &forgery);
    forgery.findings[forgery.rehearsal.finding_count++] =
        (struct finding){.rule = RULE_SHARED_RACE, .sites = &site, .site_count = 1};
    assert_int_equal(judged(&forgery), FALSE_ERROR);
}

static void a_finding_with_the_wrong_rule_or_line_is_false(void **state)
{
    const struct site site = {.frames = &(struct frame){.line = 1}, .frame_count = 1};
    struct forgery forgery;
    (void)state;
    find_seed(has_two_errors, &forgery);
    forgery.findings[0].rule = RULE_MISALIGNED;
    assert_int_equal(judged(&forgery), FALSE_ERROR);
    forgery.findings[0] = trial.rehearsal.findings[0];
    assert_int_equal(judged(&forgery), AGREED);
    forgery.findings[0].sites = &site;
    forgery.findings[0].site_count = 1;
    assert_int_equal(judged(&forgery), FALSE_ERROR);
}

static void each_of_two_faults_needs_its_own_error(void **state)
{
    struct forgery forgery;
    (void)state;
    find_seed(has_two_errors, &forgery);
    forgery.findings[1].severity = SEVERITY_WARNING;
    assert_int_equal(judged(&forgery), ONLY_A_WARNING);
    forgery.rehearsal.finding_count = 1;
    assert_int_equal(judged(&forgery), HIDDEN_FAULT);

    const enum rule_id kept = forgery.findings[0].rule, lost = forgery.findings[1].rule;
    assert_int_equal(judge_disabled(&trial.expectation, &trial.rehearsal, &forgery.rehearsal, lost).kind, AGREED);
    assert_int_equal(judge_disabled(&trial.expectation, &trial.rehearsal, &forgery.rehearsal, kept).kind,
                     HIDDEN_BY_DISABLE);
}

static void giving_up_is_no_answer(void **state)
{
    struct forgery forgery;
    (void)state;
    find_seed(is_correct, &forgery);
    forgery.rehearsal.verdict = VERDICT_PARTIAL;
    assert_int_equal(judged(&forgery), NOT_CHECKED);
}

static void a_fault_that_was_not_planted_blames_the_oracle(void **state)
{
    struct forgery forgery;
    (void)state;
    find_seed(has_two_errors, &forgery);
    trial.recipe.parts[0].fault = NULL;
    assert_int_equal(judge_reference(&trial.expectation, &trial.recipe).kind, ORACLE_AT_FAULT);
}

static bool reference_sees(const char *kind, const char *fault, struct arena *arena, struct arena *scratch)
{
    for (uint64_t seed = 1; seed < MOST_SEEDS_SEARCHED; seed += 3) {
        struct recipe recipe;
        arena_reset(arena);
        const struct program program = generate(seed, &recipe, arena);
        for (uint32_t part = 0; part < recipe.part_count; part++) {
            if (recipe.parts[part].kind != kind || recipe.parts[part].fault != fault)
                continue;
            struct expectation expectation = expectation_new(&program);
            expectation_extend(&expectation, 1, arena, scratch);
            if (expectation.faults.count)
                return true;
        }
    }
    return false;
}

static void the_reference_sees_every_kind_of_planted_fault(void **state)
{
    struct arena arena = {0}, scratch = {0};
    (void)state;
    for (size_t i = 0; i < part_kind_count; i++)
        for (uint32_t fault = 1; fault < part_kinds[i]->fault_count; fault++)
            if (!reference_sees(part_kinds[i]->name, part_kinds[i]->faults[fault], &arena, &scratch))
                fail_msg("%s: %s", part_kinds[i]->name, part_kinds[i]->faults[fault]);
    arena_release(&arena);
    arena_release(&scratch);
}

static void the_engine_agrees(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SANITIZED_SEEDS; seed++) {
        trial_run(&trial, seed);
        if (trial.judgement.kind > STOPPED_BY_FAULT)
            fail_msg("%s: see `make oracle ORACLE_SHOW=%u`", disagreement_names[trial.judgement.kind], seed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_engine_with_no_rules_is_wrongly_clean),
        cmocka_unit_test(results_that_differ_refute_clean_without_the_rules),
        cmocka_unit_test(a_finding_in_a_correct_kernel_is_false),
        cmocka_unit_test(a_finding_with_the_wrong_rule_or_line_is_false),
        cmocka_unit_test(each_of_two_faults_needs_its_own_error),
        cmocka_unit_test(giving_up_is_no_answer),
        cmocka_unit_test(a_fault_that_was_not_planted_blames_the_oracle),
        cmocka_unit_test(the_reference_sees_every_kind_of_planted_fault),
        cmocka_unit_test(the_engine_agrees),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    trial_release(&trial);
    return failures;
}
