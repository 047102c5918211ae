/* wgmma-in-flight: accumulators are touched before their product is over, or a product has no wgmma.fence. */
#include "engine/rules/report/rule.h"

struct products {
    uint32_t site, wait_site; /* of the warp's last wgmma, and of its last wait plus 1 */
    bool fenced, needs_fence; /* since that wgmma */
};

static void report_touch(struct cluster_record *cluster, const struct event *event, const struct products *products)
{
    struct pending_finding *finding = finding_event(cluster, event, RULE_WGMMA_IN_FLIGHT, event->kind, "used");
    if (!finding)
        return;
    struct stamp stamp = event_stamp(cluster, event);
    stamp.site = products->site;
    finding_site(finding, stamp, "issued");
    finding_message(finding, "an accumulator is used while the wgmma that writes it is still in flight");
    if (ring_finished(cluster->warps[event->warp].wgmma_groups, 0, 0) < event->flight) {
        finding_help(finding,
                     "the wgmma is in no committed group: `wgmma.commit_group`, then `wgmma.wait_group 0`, before "
                     "using its result");
    } else if (products->wait_site && insn_of(finding->state, products->wait_site - 1)->number) {
        stamp.site = products->wait_site - 1;
        finding_site(finding, stamp, "waited");
        finding_help(finding, "the wait on %s leaves %u in flight: add `wgmma.wait_group 0` before using the result",
                     words_line(finding, stamp.site), insn_of(finding->state, stamp.site)->number);
    } else {
        finding_help(finding, "add `wgmma.wait_group 0` before using the result");
    }
}

static void report_unfenced(struct cluster_record *cluster, const struct event *event)
{
    struct pending_finding *finding = finding_event(cluster, event, RULE_WGMMA_IN_FLIGHT, event->kind, "issued");
    if (!finding)
        return;
    finding_message(finding, cluster->warps[event->warp].wgmma_issued
                                 ? "a wgmma follows ordinary use of accumulators with no `wgmma.fence` between"
                                 : "the first wgmma has no `wgmma.fence` before it");
    finding_help(finding, "execute `wgmma.fence.sync.aligned` after the last ordinary access to its registers");
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    if (event->step->may_not_run)
        return;
    const struct warp_record *warp = &cluster->warps[event->warp];
    struct products *products = rule_state(cluster, RULE_WGMMA_IN_FLIGHT, cluster->warp_count * sizeof *products);
    products += event->warp;
    /* A debug build spills accumulators all the time. */
    if (event->kind == EVENT_ACCUMULATOR_READ && !cluster->state->code->debug) {
        products->needs_fence |= warp->wgmma_finished == warp->wgmma_issued && !products->fenced;
        if (event->flight > warp->wgmma_finished)
            report_touch(cluster, event, products);
    } else if (event->step->op == OP_WGMMA) {
        if (products->needs_fence || (!warp->wgmma_issued && !products->fenced))
            report_unfenced(cluster, event);
        *products = (struct products){event->step->site, products->wait_site, false, false};
    } else if (event->step->op == OP_WGMMA_FENCE) {
        products->needs_fence = false;
        products->fenced = true;
    } else if (event->step->op == OP_WGMMA_WAIT) {
        products->wait_site = event->step->site + 1;
    }
}

static bool heeds(const struct code *code, const struct insn *insn)
{
    (void)insn;
    return code->uses[OP_WGMMA];
}

const struct rule wgmma_in_flight = {ON(INSTRUCTION) | ON(ACCUMULATOR_READ), .on_event = on_event, .heeds = heeds};
