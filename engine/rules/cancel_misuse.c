/* cancel-misuse: cluster launch control goes on after a request has failed. */
#include "engine/rules/report/rule.h"

/* A query is announced only in the lanes whose response is a failure. */
static void on_event(struct cluster_record *cluster, const struct event *event)
{
    const enum op op = event->step->op;
    if (!cluster->warps->order)
        return;
    const struct warp_record *warp = &cluster->warps[event->warp];
    struct stamp *failures = rule_state(cluster, RULE_CANCEL_MISUSE, cluster->clocks.threads * sizeof *failures);
    FOR_LANES (lane, op == OP_QUERY_CANCEL ? event->lanes : 0)
        if (!failures[warp->index * WARP_LANES + lane].time)
            failures[warp->index * WARP_LANES + lane] = stamp_now(warp, event->step->site, lane);
    const struct actor actor = lane_actor(warp, event->step->site, first_lane(event->lanes));
    const uint32_t first = warp->cta->warps->index * WARP_LANES;
    for (uint32_t thread = first; op == OP_TRY_CANCEL && thread < first + cluster->state->block_threads; thread++) {
        struct pending_finding *finding = failures[thread].time && actor_sees(&actor, thread, failures[thread].time)
                                              ? finding_event(cluster, event, RULE_CANCEL_MISUSE, 0, "requested")
                                              : NULL;
        if (!finding)
            continue;
        finding_site(finding, failures[thread], "seen to fail");
        finding_message(finding, "a block asks to cancel a cluster after it has seen a request fail");
        finding_help(finding, "leave the loop at the first response whose `is_canceled` is false");
        return;
    }
}

static void on_misuse(struct cluster_record *cluster, const struct cause *cause)
{
    struct pending_finding *finding = conflict_begin(cluster, cause, RULE_CANCEL_MISUSE);
    if (!finding)
        return;
    finding_site(finding, cause->read, "queried");
    if (cause->use.site != cause->read.site)
        finding_site(finding, cause->use, "used");
    finding_message(finding, "the block index of a cancellation that failed is used");
    finding_help(finding, "test `is_canceled` first: `get_first_ctaid` is undefined unless that is true");
}

static bool heeds(const struct code *code, const struct insn *insn)
{
    (void)code;
    return insn->op == OP_TRY_CANCEL || insn->op == OP_QUERY_CANCEL;
}

const struct rule cancel_misuse = {ON(INSTRUCTION), on_event, .on_misuse = on_misuse, .heeds = heeds};
