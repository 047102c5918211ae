/*
 * A finding is right if it names a rule and a line of one of the reference's faults. Each faulty part needs a right
 * finding. Past a fault that stops the kernel, anything may be said and nothing need be.
 */
#include "tests/oracle/judge.h"

#include <string.h>

const char *const disagreement_names[DISAGREEMENT_COUNT] = {
    "agreed",         "stopped by another fault", "wrong clean", "false error",  "hidden fault",
    "only a warning", "hidden by --disable",      "not checked", "wrong result", "oracle at fault"};

static const struct judgement agreed = {AGREED, MAX_PARTS, NULL};

uint32_t site_line(const struct site *site)
{
    return site->frame_count ? site->frames[0].line : 0;
}

static unsigned breach_of(enum rule_id rule)
{
    for (unsigned i = 0; i < BREACH_COUNT; i++)
        if (!strcmp(breach_rules[i], rule_name(rule)))
            return 1u << i;
    return 0;
}

static bool describes(const struct finding *finding, const struct fault *fault)
{
    if (!(breach_of(finding->rule) & (fault->breaches | fault->also)))
        return false;
    for (size_t i = 0; i < finding->site_count; i++) {
        const uint32_t line = site_line(&finding->sites[i]);
        if (line && (line == fault->line || line == fault->other_line))
            return true;
    }
    return false;
}

static bool describes_part(const struct expectation *expectation, const struct finding *finding, uint32_t part)
{
    for (size_t i = 0; i < expectation->faults.count; i++) {
        const struct fault *fault = &expectation->faults.at[i];
        if (part_of_line(expectation->program, fault->line) == part && describes(finding, fault))
            return true;
    }
    return false;
}

/* The most that the findings, but for those of one rule, say about a part. */
static enum demand said_of(const struct expectation *expectation, const struct rehearsal *rehearsal, uint32_t part,
                           enum rule_id ignored)
{
    enum demand most = DEMAND_NOTHING;
    for (size_t i = 0; i < rehearsal->finding_count && most < DEMAND_ERROR; i++) {
        const struct finding *finding = &rehearsal->findings[i];
        if (finding->rule != ignored && describes_part(expectation, finding, part))
            most = finding->severity == SEVERITY_ERROR ? DEMAND_ERROR : DEMAND_WARNING;
    }
    return most;
}

static enum demand demand_of(const struct expectation *expectation, uint32_t part)
{
    return part <= expectation->stopping_part ? expectation->demands[part] : DEMAND_NOTHING;
}

static struct judgement find_false_error(const struct expectation *expectation, const struct rehearsal *rehearsal)
{
    for (size_t i = 0; i < rehearsal->finding_count; i++) {
        const struct finding *finding = &rehearsal->findings[i];
        const uint32_t part = part_of_line(expectation->program, finding->site_count ? site_line(finding->sites) : 0);
        const bool past_a_stop = expectation->stopping_part < MAX_PARTS && part >= expectation->stopping_part;
        if (!past_a_stop && !describes_part(expectation, finding, part) &&
            !(finding->rule == RULE_MBARRIER_MISUSE && part < MAX_PARTS && expectation->refills_early[part]))
            return (struct judgement){FALSE_ERROR, part, rule_name(finding->rule)};
    }
    return agreed;
}

struct judgement judge_reference(const struct expectation *expectation, const struct recipe *recipe)
{
    bool any_demand = false;
    for (size_t i = 0; i < expectation->faults.count; i++) {
        const struct fault *fault = &expectation->faults.at[i];
        const uint32_t part = expectation->program->statements.at[fault->line - 1].part;
        if (!recipe->parts[part].fault && (part <= expectation->stopping_part || !recipe->fault_count))
            return (struct judgement){ORACLE_AT_FAULT, part, "a fault where none was planted"};
        any_demand |= fault->demand > DEMAND_NOTHING;
    }
    if (expectation->outputs_differ && !any_demand)
        return (struct judgement){ORACLE_AT_FAULT, MAX_PARTS, "the results differ, and there is no fault"};
    return agreed;
}

struct judgement judge_rehearsal(const struct expectation *expectation, const struct rehearsal *rehearsal)
{
    const struct judgement false_error = find_false_error(expectation, rehearsal);
    if (false_error.kind)
        return false_error;
    if (rehearsal->verdict == VERDICT_PARTIAL || rehearsal->verdict == VERDICT_UNCHECKED)
        return (struct judgement){NOT_CHECKED, MAX_PARTS, rehearsal->reason};
    for (uint32_t part = 0; part < MAX_PARTS; part++) {
        const enum demand said = said_of(expectation, rehearsal, part, RULE_COUNT);
        if (said >= demand_of(expectation, part))
            continue;

        if (!rehearsal->finding_count)
            return (struct judgement){WRONG_CLEAN, part, NULL};
        /* The run fails, and says that it could not go on: no value is known for a bad read that steers. */
        if (rehearsal->verdict == VERDICT_HAZARD && rehearsal->reason &&
            strstr(rehearsal->reason, "depends on unknown data"))
            return (struct judgement){STOPPED_BY_FAULT, part, rehearsal->reason};
        if (said)
            return (struct judgement){ONLY_A_WARNING, part, NULL};
        const bool stops_later = part < expectation->stopping_part && expectation->stopping_part < MAX_PARTS;
        return (struct judgement){HIDDEN_FAULT, part,
                                  stops_later ? "a later fault stops the kernel" : rehearsal->reason};
    }
    if (expectation->outputs_differ && !rehearsal->finding_count)
        return (struct judgement){WRONG_CLEAN, MAX_PARTS, "the results depend on the schedule"};
    return agreed;
}

struct judgement judge_disabled(const struct expectation *expectation, const struct rehearsal *whole,
                                const struct rehearsal *without, enum rule_id disabled)
{
    for (uint32_t part = 0; part < MAX_PARTS; part++) {
        const enum demand demand = demand_of(expectation, part);
        if (said_of(expectation, whole, part, disabled) >= demand &&
            said_of(expectation, without, part, RULE_COUNT) < demand)
            return (struct judgement){HIDDEN_BY_DISABLE, part, rule_name(disabled)};
    }
    return find_false_error(expectation, without);
}
