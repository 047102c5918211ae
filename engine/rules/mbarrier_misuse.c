/* mbarrier-misuse: use before init, an init that is not visible, or counts that cannot be right. */
#include "engine/rules/report/rule.h"

enum misuse { MISSING, HIDDEN, BAD_COUNT, STRAY, SURPLUS, OVERFILLED, OVERTAKEN, REMOTE, COMPLETES, APART };

/* The barrier's state lies beside shared memory, so only the shadow shows that its bytes have been overwritten. */
static bool check_exists(struct cluster_record *cluster, const struct event *event)
{
    struct stamp last = cluster->warps->order ? shadow_last_write(&cluster->ctas[event->mbarrier.rank].shared.shadow,
                                                                  event->mbarrier.address)
                                              : (struct stamp){0};
    bool overwritten = last.time && insn_of(cluster->state, last.site)->op != OP_MBAR_INIT;
    if (event->mbarrier.object && !overwritten)
        return true;
    struct pending_finding *finding = finding_event(cluster, event, RULE_MBARRIER_MISUSE, MISSING, "used");
    cluster_abandon(cluster->running, event->warp, event->step, "an mbarrier is not initialised");
    if (!finding)
        return false;
    const char *place = words_shared_place(finding, event->mbarrier.address);
    if (overwritten) {
        finding_site(finding, last, "overwritten");
        finding_message(finding, "the bytes at %s are used as an mbarrier, but were last written by %s", place,
                        words_instruction(finding, insn_of(finding->state, last.site)));
        finding_help(finding, "give the barrier 8 bytes that no buffer overlaps, and set it up with `mbarrier.init`");
    } else {
        finding_message(finding, "the mbarrier at %s is used, but is not initialised", place);
        finding_help(finding, "have one thread initialise every stage's barrier, then synchronise the block");
    }
    return false;
}

static void check_init_is_seen(struct cluster_record *cluster, const struct event *event)
{
    const struct warp_record *warp = &cluster->warps[event->warp];
    const struct stamp init = mbarrier_record(cluster, event->mbarrier.object)->init;
    struct event hidden = {event->kind, event->warp, .step = event->step};
    FOR_LANES (lane, warp->order ? event->lanes : 0)
        if (warp->order->clock[lane]->at[init.agent] < init.time && warp->order->first_thread + lane != init.thread)
            hidden.lanes |= 1U << lane;
    struct pending_finding *finding =
        hidden.lanes ? finding_event(cluster, &hidden, RULE_MBARRIER_MISUSE, HIDDEN, "used") : NULL;
    if (!finding)
        return;
    bool remote = cluster->warps[init.thread / WARP_LANES].cta != warp->cta;
    finding_site(finding, init, "initialised");
    finding_message(finding, "the mbarrier at %s is used with nothing ordering that after its init",
                    words_shared_place(finding, event->mbarrier.address));
    finding_help(finding, "call `%s` between the init and the first use by another %s",
                 remote ? "cluster.sync()" : "__syncthreads()", remote ? "block" : "thread");
}

static void report_count(struct cluster_record *cluster, const struct event *event, uint32_t count)
{
    struct pending_finding *finding = finding_event(cluster, event, RULE_MBARRIER_MISUSE, BAD_COUNT, "used");
    if (!finding)
        return;
    finding_message(finding, "an mbarrier is given a count of %u", count);
    finding_help(finding, "keep arrival counts between 1 and %u, and transaction bytes at most that",
                 MAX_MBARRIER_COUNT);
}

/*
 * Some wait must see a phase end before an arrival in the next (PTX ISA, "Phase of the mbarrier object"). Without one,
 * an arrival that is not ordered after those of the last phase might as well have been counted among them.
 */
static bool strays_from_last_phase(const struct cluster_record *cluster, const struct event *event)
{
    const struct mbarrier *barrier = event->mbarrier.object;
    const struct clock *released = mbarrier_record(cluster, barrier)->released;
    if (!released || !barrier->phase || barrier->awaited == barrier->completions ||
        barrier->pending != barrier->expected)
        return false;
    struct actor actor = lane_actor(&cluster->warps[event->warp], event->step->site, first_lane(event->lanes));
    for (uint32_t thread = 0; thread < cluster->clocks.threads; thread++)
        if (!actor_sees(&actor, thread, released->at[thread]))
            return true;
    return false;
}

static void report_arrival(struct cluster_record *cluster, const struct event *event, enum misuse misuse)
{
    const struct mbarrier *barrier = event->mbarrier.object;
    struct pending_finding *finding = finding_event(cluster, event, RULE_MBARRIER_MISUSE, misuse, "used");
    if (!finding)
        return;
    finding_site(finding, mbarrier_record(cluster, barrier)->init, "initialised");
    finding_message(finding, "the mbarrier at %s gets more than its %u arrivals in phase %u",
                    words_shared_place(finding, barrier->address), barrier->expected,
                    barrier->phase - (misuse == STRAY));
    if (misuse == STRAY)
        finding_note(finding, "the phase ends early, and this arrival is counted in the next");
    else if (barrier->promised_bytes != barrier->delivered_bytes)
        finding_note(finding, "the phase expects %llu bytes, and has been given %llu",
                     (unsigned long long)barrier->promised_bytes, (unsigned long long)barrier->delivered_bytes);
    finding_help(finding, "initialise it with the number of arrivals in one phase, and wait for a phase to end before "
                          "arriving for the next");
}

static void check_bytes(struct cluster_record *cluster, const struct mbarrier_record *record)
{
    const struct mbarrier *barrier = record->object;
    unsigned long long promised = barrier->promised_bytes,
                       brought = barrier->delivered_bytes + barrier->bytes_in_flight;
    struct pending_finding *finding =
        brought > promised ? finding_uncut(cluster, RULE_MBARRIER_MISUSE, OVERFILLED, 0, 1) : NULL;
    if (!finding)
        return;
    finding_site(finding, record->last_delivery, "bytes delivered");
    if (promised)
        finding_site(finding, record->last_promise, "bytes expected");
    finding_message(finding, "the mbarrier at %s expects %llu bytes in phase %u, but its copies deliver %llu",
                    words_shared_place(finding, barrier->address), promised, barrier->phase, brought);
    finding_note(finding, "the phase ends before they have all landed, or never");
    finding_help(finding,
                 "expect the bytes of every copy that names the barrier: a tensor copy delivers its whole box, "
                 "even over the edge");
}

/* The wait of one of these warps, unless the phase that is ending comes after that of any. */
static const struct stamp *overtaken_wait(const struct mbarrier_record *record, uint32_t first, uint32_t end)
{
    const struct stamp *missed = NULL;
    for (uint32_t w = first; w < end; w++) {
        const struct stamp *wait = &record->waits[w].stamp, *herald = &record->waits[w].herald;
        if (wait->time && herald->time && record->gathered->at[herald->agent] >= herald->time)
            return NULL;
        missed = wait->time ? wait : missed;
        for (unsigned lane = 0; wait->time && lane < WARP_LANES; lane++)
            if (exempt(EXEMPT_ONE_FOR_MANY, record->gathered->at[(wait->thread & -WARP_LANES) + lane] >= wait->time))
                return NULL;
    }
    return missed;
}

/* A wait knows a phase by its parity, so it never ends if the next phase ends first. */
static void check_waits(struct cluster_record *cluster, const struct mbarrier_record *record)
{
    const uint32_t together = cluster->state->code->uses[OP_WGMMA] ? WARPGROUP_WARPS : 1,
                   warps = cluster->state->block_warps;
    for (uint32_t first = 0; record->waits && record->gathered && first < warps; first += together) {
        const struct stamp *wait = overtaken_wait(record, first, first + together < warps ? first + together : warps);
        struct pending_finding *finding =
            wait ? finding_uncut(cluster, RULE_MBARRIER_MISUSE, OVERTAKEN, wait->site, 1) : NULL;
        if (!finding)
            continue;
        finding_site(finding, *wait, "waited");
        finding_site(finding, record->init, "initialised");
        finding_message(finding, "phase %u of the mbarrier at %s can end before a thread has waited for the one before",
                        record->object->phase, words_shared_place(finding, record->object->address));
        finding_note(finding, "that thread then finds the parity that it started with, and waits for ever");
        finding_help(finding, "start the next phase only after all waiters are through: put `__syncthreads()`, or the "
                              "stage's empty barrier, between their wait and the refill");
    }
}

static void check_form(struct cluster_record *cluster, const struct event *event)
{
    const struct mbarrier *barrier = event->mbarrier.object;
    const struct insn *insn = event->step->insn;
    const bool is_remote = event->kind == EVENT_MBARRIER_USE && insn->op == OP_MBAR_WAIT &&
                           &cluster->ctas[barrier->rank] != cluster->warps[event->warp].cta;
    const bool completes = event->kind == EVENT_MBARRIER_ARRIVED && insn->op == OP_MBAR_UPDATE &&
                           insn->memory.mbarrier.must_not_complete && !barrier->pending;
    struct pending_finding *finding = is_remote || completes ? finding_event(cluster, event, RULE_MBARRIER_MISUSE,
                                                                             is_remote ? REMOTE : COMPLETES, "used")
                                                             : NULL;
    if (!finding)
        return;
    finding_message(finding,
                    is_remote ? "a thread waits on the mbarrier at %s in another block"
                              : "an arrival with `.noComplete` is the last of a phase of the mbarrier at %s",
                    words_shared_place(finding, barrier->address));
    finding_help(finding, is_remote ? "wait on the block's own mbarrier, and let the other block arrive there"
                                    : "use a plain arrival where it may be the last");
}

static void check_destination(struct cluster_record *cluster, const struct event *event)
{
    const bool for_pair = event->step->op == OP_TENSOR_COPY && event->step->insn->memory.copy.for_pair;
    const uint32_t counting = event->mbarrier.object->rank;
    const bool is_apart = (counting ^ event->mbarrier.rank) >> for_pair;
    struct pending_finding *finding =
        is_apart ? finding_event(cluster, event, RULE_MBARRIER_MISUSE, APART, "issued") : NULL;
    if (!finding)
        return;
    finding_message(finding, "%s fills the shared memory of block %u of its cluster, and names an mbarrier of block %u",
                    words_instruction(finding, event->step->insn), event->mbarrier.rank, counting);
    finding_help(
        finding,
        "name the mbarrier of the block that is filled; only a copy with `.cta_group::2` may name that of its peer");
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    const struct mbarrier *barrier = event->mbarrier.object;
    if (event->kind == EVENT_MBARRIER_INIT && (!barrier->expected || barrier->expected > MAX_MBARRIER_COUNT)) {
        report_count(cluster, event, barrier->expected);
    } else if (event->kind == EVENT_MBARRIER_USE && check_exists(cluster, event)) {
        check_init_is_seen(cluster, event);
        check_form(cluster, event);
    } else if (event->kind == EVENT_MBARRIER_ARRIVED) {
        check_form(cluster, event);
    } else if (event->kind == EVENT_MBARRIER_UPDATE) {
        if (event->mbarrier.bytes > MAX_MBARRIER_COUNT)
            report_count(cluster, event, event->mbarrier.bytes);
        if (event->mbarrier.count && strays_from_last_phase(cluster, event))
            report_arrival(cluster, event, STRAY);
        if (event->mbarrier.count > barrier->pending)
            report_arrival(cluster, event, SURPLUS);
    } else if (event->kind == EVENT_MBARRIER_DELIVER) {
        check_destination(cluster, event);
    } else if (event->kind == EVENT_MBARRIER_COMPLETE) {
        check_bytes(cluster, mbarrier_record(cluster, barrier));
        check_waits(cluster, mbarrier_record(cluster, barrier));
    }
}

const struct rule mbarrier_misuse = {ON(MBARRIER_ARRIVED) | ON(MBARRIER_INIT) | ON(MBARRIER_USE) | ON(MBARRIER_UPDATE) |
                                         ON(MBARRIER_COMPLETE) | ON(MBARRIER_DELIVER),
                                     .on_event = on_event};
