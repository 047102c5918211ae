/* Compares a rehearsal with the expectation. */
#ifndef TESTS_ORACLE_JUDGE_H
#define TESTS_ORACLE_JUDGE_H

#include "engine/engine.h"
#include "tests/oracle/expectation.h"

enum disagreement {
    AGREED,
    STOPPED_BY_FAULT,  /* one fault is reported, and the rest of the kernel as not checked. This passes */
    WRONG_CLEAN,       /* there is a fault, and no finding */
    FALSE_ERROR,       /* a finding, even a warning, that no schedule bears out */
    HIDDEN_FAULT,      /* a fault has no finding, though another has */
    ONLY_A_WARNING,    /* for what must be an error */
    HIDDEN_BY_DISABLE, /* a fault loses its finding when the rule of another is disabled */
    NOT_CHECKED,       /* the kernel does not open, or the verdict is `partial` */
    WRONG_RESULT,      /* of executing a correct kernel */
    ORACLE_AT_FAULT,   /* the generator, the reference and the schedules contradict each other */
    DISAGREEMENT_COUNT
};

extern const char *const disagreement_names[DISAGREEMENT_COUNT];

struct judgement {
    enum disagreement kind;
    uint32_t part; /* or MAX_PARTS */
    const char *detail;
};

/* Whether the reference finds faults only where they were planted, and finds one if the schedules' results differ. */
struct judgement judge_reference(const struct expectation *expectation, const struct recipe *recipe);
struct judgement judge_rehearsal(const struct expectation *expectation, const struct rehearsal *rehearsal);
/* `without` is the same rehearsal as `whole`, but with a rule disabled. */
struct judgement judge_disabled(const struct expectation *expectation, const struct rehearsal *whole,
                                const struct rehearsal *without, enum rule_id disabled);

uint32_t site_line(const struct site *site);

#endif
