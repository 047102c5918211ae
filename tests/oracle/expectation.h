/* What a checker must and may say of a program: the reference's answers under several schedules, taken together. */
#ifndef TESTS_ORACLE_EXPECTATION_H
#define TESTS_ORACLE_EXPECTATION_H

#include "tests/oracle/generator/generate.h"
#include "tests/oracle/reference/reference.h"

struct expectation {
    const struct program *program;
    uint32_t schedules;
    LIST(struct fault) faults;      /* of any schedule: these may be reported */
    enum demand demands[MAX_PARTS]; /* what every schedule demands of each part */
    uint32_t stopping_part;         /* the first after which the kernel may not go on, or MAX_PARTS */
    uint64_t outputs;               /* of the first schedule */
    bool outputs_differ;
    /* A refill that does not wait for its readers may also overtake their waits, though no schedule here shows it. */
    bool refills_early[MAX_PARTS];
};

struct expectation expectation_new(const struct program *program);
/* Runs further schedules until there are `count`. The first are the extreme ones. `scratch` is reset. */
void expectation_extend(struct expectation *expectation, uint32_t count, struct arena *arena, struct arena *scratch);
/* MAX_PARTS if there is no such line. */
uint32_t part_of_line(const struct program *program, uint32_t line);

#endif
