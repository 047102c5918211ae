/* wgmma-in-flight: accumulators are touched before their product is over, or a product has no wgmma.fence. */
#include "engine/rules/report/rule.h"

struct products {
    uint32_t site, wait_site; /* of the warp's last wgmma, and of its last wait plus 1 */
    bool fenced, needs_fence; /* since that wgmma */
};

static void report_touch(struct unit_record *unit, const struct event *event, const struct products *products)
{
    struct draft *draft = draft_event(unit, event, RULE_WGMMA_IN_FLIGHT, event->kind, "used");
    if (!draft)
        return;
    struct stamp stamp = event_stamp(unit, event);
    stamp.site = products->site;
    draft_site(draft, stamp, "issued");
    draft_message(draft, "an accumulator is used while the wgmma that writes it is still in flight");
    if (ring_finished(unit->warps[event->warp].wgmma_groups, 0, 0) < event->flight) {
        draft_help(draft, "the wgmma is in no committed group: `wgmma.commit_group`, then `wgmma.wait_group 0`, before "
                          "using its result");
    } else if (products->wait_site && insn_of(draft->world, products->wait_site - 1)->number) {
        stamp.site = products->wait_site - 1;
        draft_site(draft, stamp, "waited");
        draft_help(draft, "the wait on %s leaves %u in flight: add `wgmma.wait_group 0` before using the result",
                   words_line(draft, stamp.site), insn_of(draft->world, stamp.site)->number);
    } else {
        draft_help(draft, "add `wgmma.wait_group 0` before using the result");
    }
}

static void report_unfenced(struct unit_record *unit, const struct event *event)
{
    struct draft *draft = draft_event(unit, event, RULE_WGMMA_IN_FLIGHT, event->kind, "issued");
    if (!draft)
        return;
    draft_message(draft, unit->warps[event->warp].wgmma_issued
                             ? "a wgmma follows ordinary use of accumulators with no `wgmma.fence` between"
                             : "the first wgmma has no `wgmma.fence` before it");
    draft_help(draft, "execute `wgmma.fence.sync.aligned` after the last ordinary access to its registers");
}

static void on_event(struct unit_record *unit, const struct event *event)
{
    if (!unit->world->code->uses[OP_WGMMA])
        return;
    const struct warp_record *warp = &unit->warps[event->warp];
    struct products *products = rule_state(unit, RULE_WGMMA_IN_FLIGHT, unit->warp_count * sizeof *products);
    products += event->warp;
    /* A debug build spills accumulators all the time. */
    if (event->kind == EVENT_ACCUMULATOR_READ && !unit->world->code->debug) {
        products->needs_fence |= warp->wgmma_finished == warp->wgmma_issued && !products->fenced;
        if (event->flight > warp->wgmma_finished)
            report_touch(unit, event, products);
    } else if (event->step->op == OP_WGMMA) {
        if (products->needs_fence || (!warp->wgmma_issued && !products->fenced))
            report_unfenced(unit, event);
        *products = (struct products){event->step->site, products->wait_site, false, false};
    } else if (event->step->op == OP_WGMMA_FENCE) {
        products->needs_fence = false;
        products->fenced = true;
    } else if (event->step->op == OP_WGMMA_WAIT) {
        products->wait_site = event->step->site + 1;
    }
}

const struct rule wgmma_in_flight = {ON(INSTRUCTION) | ON(ACCUMULATOR_READ), .on_event = on_event};
