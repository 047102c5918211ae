/* Hands each event to every rule. A trace repeats its scan, so it adds only the uses of bad reads. */
#include "engine/rules/rule.h"

static const struct observer *const observers[] = {
#define OBSERVER(name) &(name),
#include "engine/rules/observers.def"
#undef OBSERVER
};

static bool is_scan(const struct unit *unit)
{
    return unit->group->pass == PASS_SCAN;
}

static void on_incident(const struct incident *incident)
{
    for (size_t i = 0; i < COUNT_OF(observers) && is_scan(incident->warp->unit); i++)
        if (observers[i]->on_incident)
            observers[i]->on_incident(incident);
}

static void on_access(const struct access *access)
{
    for (size_t i = 0; i < COUNT_OF(observers); i++)
        if (observers[i]->on_access)
            observers[i]->on_access(access);
}

static void on_misuse(struct unit *unit, const struct cause *announced)
{
    struct cause classified = *announced, *cause = &classified;

    classified.rule = conflict_rule(unit, announced);
    for (size_t i = 0; i < COUNT_OF(observers); i++)
        if (observers[i]->on_misuse)
            observers[i]->on_misuse(unit, cause);
}

static void on_finish(struct unit *unit)
{
    for (size_t i = 0; i < COUNT_OF(observers) && is_scan(unit); i++)
        if (observers[i]->on_finish)
            observers[i]->on_finish(unit);
}

static void on_standstill(const struct standstill *standstill)
{
    for (size_t i = 0; i < COUNT_OF(observers) && is_scan(standstill->first); i++)
        if (observers[i]->on_standstill)
            observers[i]->on_standstill(standstill);
}

const struct observer all_rules = {on_incident, on_access, on_misuse, on_finish, on_standstill};

void *rule_state(struct unit *unit, enum rule_id rule, size_t size_bytes)
{
    if (!unit->rule_state[rule])
        unit->rule_state[rule] = arena_array(&unit->arena, 1, size_bytes);
    return unit->rule_state[rule];
}
