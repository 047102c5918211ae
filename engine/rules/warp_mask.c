/* warp-mask: the mask of a shuffle, vote, match, redux or __syncwarp disagrees with the lanes that run it. */
#include "engine/rules/report/rule.h"

static const char *name_of(const struct insn *insn)
{
    return insn->op == OP_WARP_SYNC         ? "`__syncwarp`"
           : insn->variant <= SHUFFLE_INDEX ? "a shuffle"
           : insn->variant <= VOTE_BALLOT   ? "a vote"
                                            : "a warp-wide instruction";
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    const struct lanes *masks = event->exchange.masks;
    const uint32_t first = (uint32_t)masks->at[first_lane(event->lanes)];
    FOR_LANES (lane, event->lanes) {
        const uint32_t mask = (uint32_t)masks->at[lane];
        const bool is_left_out = !(mask >> lane & 1);
        struct pending_finding *finding =
            is_left_out || (mask ^ first) & event->exchange.live
                ? finding_event(cluster, &(struct event){event->kind, event->warp, 1U << lane, .step = event->step},
                                RULE_WARP_MASK, 0, "run")
                : NULL;
        if (!finding)
            continue;
        if (is_left_out)
            finding_message(finding, "lane %u runs %s with the mask 0x%08x, which leaves it out", lane,
                            name_of(event->step->insn), mask);
        else
            finding_message(finding, "lanes %u and %u meet at %s with different masks, 0x%08x and 0x%08x",
                            first_lane(event->lanes), lane, name_of(event->step->insn), first, mask);
        finding_help(finding, "give each lane the mask of its own group, such as `__ballot_sync(~0u, takes_part)` from "
                              "before the branch");
        return;
    }
}

static void on_misuse(struct cluster_record *cluster, const struct cause *cause)
{
    struct pending_finding *finding = conflict_begin(cluster, cause, RULE_WARP_MASK);
    if (!finding)
        return;
    finding_site(finding, cause->read, "shuffled");
    if (cause->use.site != cause->read.site)
        finding_site(finding, cause->use, "used");
    finding_message(finding, "a shuffle reads lane %u, which does not take part, and the value is used",
                    cause->address);
    finding_note(finding, "that lane has exited, does not exist or is not in the mask, so its value is undefined");
    finding_help(
        finding,
        "keep all lanes alive and give the idle ones a neutral value, or use the result only where its lane took part");
}

const struct rule warp_mask = {ON(EXCHANGE), on_event, .on_misuse = on_misuse};
