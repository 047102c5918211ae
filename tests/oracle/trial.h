/* One seed, from generating its kernel to judging the engine's answer. */
#ifndef TESTS_ORACLE_TRIAL_H
#define TESTS_ORACLE_TRIAL_H

#include "tests/oracle/judge.h"
#include "tests/oracle/subject.h"

/* Zero-initialise. It can be run again and again, which reuses its memory; each run ends the previous one's life. */
struct trial {
    struct recipe recipe;
    struct program program;
    struct expectation expectation;
    struct subject subject;
    struct rehearsal rehearsal;
    struct judgement judgement;
    uint32_t schedule_seed; /* of the engine */

    struct arena arena, scratch;
    struct reason why;
};

void trial_run(struct trial *trial, uint64_t seed);
void trial_release(struct trial *trial);
/* The PTX, then as comments the recipe, the reference's faults, the engine's findings and the judgement. */
void trial_show(const struct trial *trial, FILE *file);

#endif
