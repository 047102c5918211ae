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

enum { KNOWN_BIT = 31 };

struct findings findings_new(uint32_t disabled_rules, struct arena *arena)
{
    _Static_assert((int)RULE_COUNT <= KNOWN_BIT && EVENT_KINDS <= 32, "each has a bit in a word");
    struct findings findings = {.disabled_rules = disabled_rules, .arena = arena};
    for (enum rule_id id = 0; id < RULE_COUNT; id++)
        FOR_LANES (kind, rules[id]->events)
            findings.listeners[kind] |= 1U << id;
    return findings;
}

static __attribute__((noinline)) uint32_t find_heeders(struct findings *findings, const struct code *code,
                                                       uint32_t site)
{
    uint32_t heeders = 1U << KNOWN_BIT;
    for (enum rule_id id = 0; id < RULE_COUNT; id++)
        if (!rules[id]->heeds || rules[id]->heeds(code, &code->insns.at[site]))
            heeders |= 1U << id;
    if (!findings->heeders)
        findings->heeders = ARENA_NEW(findings->arena, uint32_t, code->insns.count);
    return findings->heeders[site] = heeders;
}

/* Rules hear of an event first, and so find the analyses as they were before it. */
static void on_event(void *context, const struct event *event)
{
    struct cluster_record *cluster = context;
    struct findings *findings = cluster->group->findings;
    uint32_t heeders = !event->step ? UINT32_MAX : findings->heeders ? findings->heeders[event->step->site] : 0;
    if (!heeders)
        heeders = find_heeders(findings, cluster->state->code, event->step->site);
    FOR_LANES (id, findings->listeners[event->kind] & heeders)
        /* A taint pass repeats its detect pass, so it adds only the uses of bad reads. */
        if (!cluster->taint_pass || rules[id]->hears_taint_passes)
            rules[id]->on_event(cluster, event);
    analysis_event(cluster, event);
}

void rules_on_misuse(struct cluster_record *cluster, const struct cause *cause)
{
    for (enum rule_id id = 0; id < RULE_COUNT; id++)
        if (rules[id]->on_misuse)
            rules[id]->on_misuse(cluster, cause);
}

const struct observer all_rules = {analysis_start, on_event,     analysis_lanes,  analysis_chunks, analysis_bytes,
                                   analysis_guard, analysis_run, analysis_digest, analysis_step,   analysis_use};

void *rule_state(struct cluster_record *cluster, enum rule_id rule, size_t size_bytes)
{
    if (!cluster->rule_state)
        cluster->rule_state = ARENA_NEW(cluster->arena, void *, RULE_COUNT);
    if (!cluster->rule_state[rule])
        cluster->rule_state[rule] = arena_array(cluster->arena, 1, size_bytes);
    return cluster->rule_state[rule];
}
