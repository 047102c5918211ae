/* local-out-of-bounds: outside a thread's stack. */
#include "engine/rules/report/rule.h"

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    if (event->memory.problem != ADDRESS_PAST_FRAME || access->space != PTX_LOCAL)
        return;
    struct pending_finding *finding =
        finding_event(cluster, event, RULE_LOCAL_OUT_OF_BOUNDS, 0, access->role >= ROLE_ATOMIC ? "written" : "read");
    if (!finding)
        return;
    finding_message(finding, "%s of %u bytes at offset %d is outside the thread's local memory",
                    words_instruction(finding, event->step->insn), access->size_bytes, (int32_t)event_address(event));
    finding_help(finding, "keep the index within the thread's own array, or declare the array for the largest index");
}

const struct rule local_out_of_bounds = {ON(BAD_ADDRESS), .on_event = on_event};
