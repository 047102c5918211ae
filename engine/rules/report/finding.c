/* The table of rules. */
#include <string.h>

#include "engine/rules/report/rule.h"

#define ONLY(name) (1U << RULE_##name)
#define ANY_ORDERING \
    (ONLY(READ_BEFORE_WAIT) | ONLY(OVERWRITE_IN_FLIGHT) | ONLY(SHARED_RACE) | ONLY(SHARED_UNINITIALIZED))

const struct rule_row rule_rows[RULE_COUNT] = {
#define RULE(name, id, fault, rule, severity, refusal, traits, explains) \
    {id, fault, SEVERITY_##severity, refusal, traits, explains},
#include "engine/rules/rules.def"
#undef RULE
};

const char *rule_name(enum rule_id rule)
{
    return rule_rows[rule].id;
}

const char *rule_fault(enum rule_id rule)
{
    return rule_rows[rule].fault;
}

enum rule_id rule_named(const char *name)
{
    enum rule_id rule = 0;
    while (rule < RULE_COUNT && strcmp(rule_rows[rule].id, name) != 0)
        rule++;
    return rule;
}

bool finding_needs_layout(const struct finding *finding)
{
    return rule_rows[finding->rule].traits & NEEDS_LAYOUT || (finding->rule == RULE_MISALIGNED && finding->memory);
}
