/* grid-sync-not-cooperative. grid.sync() traps when %envreg1 and %envreg2 name no workspace, as in an ordinary launch.
 */
#include "engine/rules/report/rule.h"

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    const struct launch_state *state = cluster->state;
    const struct ptx_location *location = event->step->insn->ptx ? event->step->insn->ptx->location : NULL;
    if (event->fault != FAULT_TRAP || !state->code->reads_workspace || state->launch->cooperative ||
        (location && !location->in_library))
        return;
    struct pending_finding *finding = finding_event(cluster, event, RULE_GRID_SYNC_NOT_COOPERATIVE, 0, "reached");
    if (!finding)
        return;
    const uint32_t *grid = state->launch->grid;
    finding_message(finding, "`grid.sync()` is reached in a launch that is not cooperative");
    finding_note(finding, "it traps in a fresh process; after any cooperative launch it may seem to work, or hang");
    finding_note(finding, "the grid has %llu blocks, and %u can be resident",
                 (unsigned long long)grid[0] * grid[1] * grid[2], state->launch->resident_blocks);
    finding_help(finding, "launch with `cudaLaunchCooperativeKernel`, or set `cudaLaunchAttributeCooperative` on the "
                          "launch or the graph node");
}

const struct rule grid_sync_not_cooperative = {ON(TRAP), .on_event = on_event};
