/* shared-out-of-bounds: outside the variable that the address derives from, or outside the block's memory. */
#include "engine/rules/report/rule.h"

static void explain_variable(struct pending_finding *finding, const struct event *event,
                             const struct shared_variable *variable)
{
    const struct access *access = event->memory.access;
    long long size_bytes = launch_variable_bytes(finding->state, variable),
              offset = (int32_t)(event_address(event) - variable->offset), reach = 0;
    FOR_LANES (lane, event->lanes) {
        long long end = (int32_t)(access->address.at[lane] - variable->offset) + (long long)access->size_bytes;
        reach = end > reach ? end : reach;
    }
    finding_message(finding, "%s of %u bytes at offset %lld is outside `%s`, which has %lld bytes",
                    words_instruction(finding, event->step->insn), access->size_bytes, offset, variable->name,
                    size_bytes);
    if (offset < 0)
        finding_help(finding, "the index is negative: test it before the access");
    else if (variable->is_dynamic)
        finding_help(
            finding,
            "launch with enough dynamic shared memory (this warp alone needs %lld bytes), or keep the index in range",
            reach);
    else
        finding_help(
            finding,
            "make `%s` large enough for every thread (this warp alone needs %lld bytes), or keep the index in range",
            variable->name, reach);
}

static void report(struct cluster_record *cluster, const struct event *event)
{
    const struct shared_variable *variable = event_provenance(cluster, event)->variable;
    struct pending_finding *finding = finding_event(cluster, event, RULE_SHARED_OUT_OF_BOUNDS, (uintptr_t)variable,
                                                    event->memory.access->role >= ROLE_ATOMIC ? "written" : "read");
    if (!finding)
        return;
    const struct launch_state *state = finding->state;
    const struct shared_variable *hit = launch_variable_at(state, (uint32_t)event_address(event));
    finding->bad_address = event_address(event);
    finding->kind = source_api_name(event->step->insn);
    finding_picture(finding, variable, (int32_t)event_address(event), event->memory.access->size_bytes,
                    event->memory.access->align);
    if (event->kind == EVENT_BAD_ADDRESS)
        finding_note(finding, "it is outside the block's shared memory: %u static and %u dynamic bytes",
                     state->code->layout.static_bytes, state->launch->dynamic_shared_bytes);
    else if (hit && hit != variable)
        finding_note(finding, "it lands in `%s`", hit->name);
    if (variable) {
        explain_variable(finding, event, variable);
        return;
    }
    finding_message(finding, "%s at shared address %d is outside the block's shared memory, which runs from %u to %u",
                    words_instruction(finding, event->step->insn), (int32_t)event_address(event),
                    state->code->layout.reserved_bytes, state->shared_end);
    finding_help(finding, "launch with enough dynamic shared memory, or keep the address in range");
}

/* The reserved bytes at the start are for the library that asks where they are, and it keeps to them. */
static uint32_t lanes_on_wrong_side(const struct cluster_record *cluster, const struct access *access)
{
    const struct code *code = cluster->state->code;
    provenance_id provenance = provenance_of(access->base, first_lane(access->mask));
    uint32_t lanes = 0;
    if (provenance >= FIRST_SHARED_PROVENANCE || (provenance == PROVENANCE_WILD && code->uses_reserved_shared))
        return 0;
    FOR_LANES (lane, access->mask)
        lanes |= (uint32_t)((access->address.at[lane] < code->layout.reserved_bytes) !=
                            (provenance == PROVENANCE_RESERVED_SHARED))
                 << lane;
    return lanes;
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    uint32_t lanes = event->kind == EVENT_SHARED_ACCESS ? access->past_provenance | lanes_on_wrong_side(cluster, access)
                     : event->memory.problem == ADDRESS_PAST_SHARED ? event->lanes
                                                                    : 0;
    if (!lanes)
        return;
    struct event outside = *event;
    outside.lanes = lanes;
    report(cluster, &outside);
}

const struct rule shared_out_of_bounds = {ON(SHARED_ACCESS) | ON(BAD_ADDRESS), .on_event = on_event};
