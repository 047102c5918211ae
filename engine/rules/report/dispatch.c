/* The observer of a rehearsal. It hands each event to the rules that listen for it, and then to the analyses. */
#include "engine/rules/report/rule.h"

#define RULE(name, id, fault, listener, ...) extern const struct rule listener;
#include "engine/rules/rules.def"
#undef RULE

const struct rule UNWATCHED = {0};

#define RULE(name, id, fault, listener, ...) &(listener),
static const struct rule *const rules[RULE_COUNT] = {
#include "engine/rules/rules.def"
};
#undef RULE

struct notebook notebook_new(uint32_t disabled_rules, struct arena *arena)
{
    _Static_assert(RULE_COUNT <= 32 && EVENT_KINDS <= 32, "each has a bit in a word");
    struct notebook notebook = {.disabled_rules = disabled_rules, .arena = arena};
    for (enum rule_id id = 0; id < RULE_COUNT; id++)
        FOR_LANES (kind, rules[id]->events)
            notebook.listeners[kind] |= 1U << id;
    return notebook;
}

/* Rules hear of an event first, and so find the analyses as they were before it. */
static void on_event(void *context, const struct event *event)
{
    struct unit_record *unit = context;
    FOR_LANES (id, unit->group->notebook->listeners[event->kind])
        /* A trace repeats its scan, so it adds only the uses of bad reads. */
        if (!unit->trace || rules[id]->hears_traces)
            rules[id]->on_event(unit, event);
    analysis_event(unit, event);
}

void rules_on_misuse(struct unit_record *unit, const struct cause *cause)
{
    for (enum rule_id id = 0; id < RULE_COUNT; id++)
        if (rules[id]->on_misuse)
            rules[id]->on_misuse(unit, cause);
}

const struct observer all_rules = {analysis_start, on_event,      analysis_lanes, analysis_chunks,
                                   analysis_bytes, analysis_step, analysis_use};

void *rule_state(struct unit_record *unit, enum rule_id rule, size_t size_bytes)
{
    if (!unit->rule_state)
        unit->rule_state = ARENA_NEW(unit->arena, void *, RULE_COUNT);
    if (!unit->rule_state[rule])
        unit->rule_state[rule] = arena_array(unit->arena, 1, size_bytes);
    return unit->rule_state[rule];
}
