/* grid-sync-not-cooperative. grid.sync() traps when %envreg1 and %envreg2 name no workspace, as in an ordinary launch.
 */
#include "engine/rules/report/rule.h"

static void on_event(struct unit_record *unit, const struct event *event)
{
    const struct world *world = unit->world;
    const struct ptx_location *location = event->step->insn->ptx ? event->step->insn->ptx->location : NULL;
    if (event->fault != FAULT_TRAP || !world->code->reads_workspace || world->launch->cooperative ||
        (location && !location->in_library))
        return;
    struct draft *draft = draft_event(unit, event, RULE_GRID_SYNC_NOT_COOPERATIVE, 0, "reached");
    if (!draft)
        return;
    const uint32_t *grid = world->launch->grid;
    draft_message(draft, "`grid.sync()` is reached in a launch that is not cooperative");
    draft_note(draft, "it traps in a fresh process; after any cooperative launch it may seem to work, or hang");
    draft_note(draft, "the grid has %llu blocks, and %u can be resident",
               (unsigned long long)grid[0] * grid[1] * grid[2], world->launch->resident_blocks);
    draft_help(draft, "launch with `cudaLaunchCooperativeKernel`, or set `cudaLaunchAttributeCooperative` on the "
                      "launch or the graph node");
}

const struct rule grid_sync_not_cooperative = {ON(TRAP), .on_event = on_event};
