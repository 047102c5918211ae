/* mbarrier-misuse: use before init, an init that is not visible, or counts that cannot be right. */
#include "engine/rules/rule.h"

static void explain_missing(struct draft *draft, const struct incident *incident)
{
    const char *place = words_shared_place(draft, (uint32_t)incident->value);
    if (incident->other.time && insn_of(draft->world, incident->other.site)->op != OP_MBAR_INIT) {
        draft_site(draft, incident->other, "overwritten");
        draft_message(draft, "the bytes at %s are used as an mbarrier, but were last written by %s", place,
                      words_instruction(draft, insn_of(draft->world, incident->other.site)));
        draft_help(draft, "give the barrier 8 bytes that no buffer overlaps, and set it up with `mbarrier.init`");
        return;
    }
    draft_message(draft, "the mbarrier at %s is used, but is not initialised", place);
    draft_help(draft, "have one thread initialise every stage's barrier, then synchronise the block");
}

static void explain_overfilled(const struct incident *incident)
{
    const struct mbarrier *barrier = incident->mbarrier;
    struct draft *draft = draft_begin(incident->warp->unit, RULE_MBARRIER_MISUSE, incident->kind, 0, 1);
    if (!draft)
        return;
    draft_site(draft, barrier->last_delivery, "bytes delivered");
    if (barrier->promised_bytes)
        draft_site(draft, barrier->last_promise, "bytes expected");
    draft_message(draft, "the mbarrier at %s expects %llu bytes in phase %u, but its copies deliver %llu",
                  words_shared_place(draft, barrier->address), (unsigned long long)barrier->promised_bytes,
                  barrier->phase, (unsigned long long)incident->value);
    draft_note(draft, "the phase ends before they have all landed, or never");
    draft_help(draft, "expect the bytes of every copy that names the barrier: a tensor copy delivers its whole box, "
                      "even over the edge");
}

static void explain_overtaken(const struct incident *incident)
{
    const struct mbarrier *barrier = incident->mbarrier;
    struct draft *draft =
        draft_begin(incident->warp->unit, RULE_MBARRIER_MISUSE, incident->kind, incident->other.site, 1);
    if (!draft)
        return;
    draft_site(draft, incident->other, "waited");
    draft_site(draft, barrier->init, "initialised");
    draft_message(draft, "phase %u of the mbarrier at %s can end before a thread has waited for the one before",
                  barrier->phase, words_shared_place(draft, barrier->address));
    draft_note(draft, "that thread then finds the parity that it started with, and waits for ever");
    draft_help(draft, "start the next phase only after all waiters are through: put `__syncthreads()`, or the stage's "
                      "empty barrier, between their wait and the refill");
}

static void on_incident(const struct incident *incident)
{
    if (incident->kind == INCIDENT_MBARRIER_OVERTAKEN)
        explain_overtaken(incident);
    if (incident->kind == INCIDENT_MBARRIER_OVERFILLED)
        explain_overfilled(incident);
    if (incident->kind < INCIDENT_NO_MBARRIER || incident->kind > INCIDENT_MBARRIER_SURPLUS)
        return;
    struct draft *draft = draft_incident(incident, RULE_MBARRIER_MISUSE, incident->kind, "used");
    if (!draft)
        return;
    const struct mbarrier *barrier = incident->mbarrier;
    if (incident->kind == INCIDENT_NO_MBARRIER) {
        explain_missing(draft, incident);
    } else if (incident->kind == INCIDENT_HIDDEN_MBARRIER) {
        bool remote = incident->other.thread / WARP_LANES / draft->world->block_warps != incident->warp->cta->rank;
        draft_site(draft, incident->other, "initialised");
        draft_message(draft, "the mbarrier at %s is used with nothing ordering that after its init",
                      words_shared_place(draft, (uint32_t)incident->value));
        draft_help(draft, "call `%s` between the init and the first use by another %s",
                   remote ? "cluster.sync()" : "__syncthreads()", remote ? "block" : "thread");
    } else if (incident->kind == INCIDENT_MBARRIER_COUNT) {
        draft_message(draft, "an mbarrier is given a count of %llu", (unsigned long long)incident->value);
        draft_help(draft, "keep arrival counts between 1 and %llu, and transaction bytes at most that",
                   (unsigned long long)incident->limit);
    } else {
        draft_site(draft, barrier->init, "initialised");
        bool stray = incident->kind == INCIDENT_MBARRIER_STRAY;
        if (stray)
            draft_note(draft, "the phase ends early, and this arrival is counted in the next");
        draft_message(draft, "the mbarrier at %s gets more than its %u arrivals in phase %u",
                      words_shared_place(draft, barrier->address), barrier->expected, barrier->phase - stray);
        if (!stray && barrier->promised_bytes != barrier->delivered_bytes)
            draft_note(draft, "the phase expects %llu bytes, and has been given %llu",
                       (unsigned long long)barrier->promised_bytes, (unsigned long long)barrier->delivered_bytes);
        draft_help(draft, "initialise it with the number of arrivals in one phase, and wait for a phase to end before "
                          "arriving for the next");
    }
}

const struct observer mbarrier_misuse = {.on_incident = on_incident};
