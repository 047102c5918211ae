/* shared-out-of-bounds: outside the variable that the address derives from, or outside the block's memory. */
#include "engine/rules/rule.h"

static void explain_variable(struct draft *draft, const struct incident *incident,
                             const struct shared_variable *variable)
{
    const struct access *access = incident->access;
    long long size_bytes = world_variable_bytes(draft->world, variable),
              offset = (int32_t)(incident->value - variable->offset), reach = 0;
    FOR_LANES (lane, incident->lanes) {
        long long end = (int32_t)(access->address.at[lane] - variable->offset) + (long long)access->size_bytes;
        reach = end > reach ? end : reach;
    }
    draft_message(draft, "%s of %u bytes at offset %lld is outside `%s`, which has %lld bytes",
                  words_instruction(draft, incident->step->insn), access->size_bytes, offset, variable->name,
                  size_bytes);
    if (offset < 0)
        draft_help(draft, "the index is negative: test it before the access");
    else if (variable->is_dynamic)
        draft_help(
            draft,
            "launch with enough dynamic shared memory (this warp alone needs %lld bytes), or keep the index in range",
            reach);
    else
        draft_help(
            draft,
            "make `%s` large enough for every thread (this warp alone needs %lld bytes), or keep the index in range",
            variable->name, reach);
}

static void on_incident(const struct incident *incident)
{
    if (incident->kind != INCIDENT_OUTSIDE_VARIABLE && incident->kind != INCIDENT_OUTSIDE_BLOCK)
        return;
    const struct shared_variable *variable = origin_of_incident(incident)->variable;
    struct draft *draft = draft_incident(incident, RULE_SHARED_OUT_OF_BOUNDS, (uintptr_t)variable,
                                         incident->access->role >= ROLE_ATOMIC ? "written" : "read");
    if (!draft)
        return;
    const struct world *world = draft->world;
    const struct shared_variable *hit = world_variable_at(world, (uint32_t)incident->value);
    draft->bad_address = incident->value;
    draft->kind = source_api_name(incident->step->insn);
    draft_picture(draft, variable, (int32_t)incident->value, incident->access->size_bytes, incident->access->align);
    if (incident->kind == INCIDENT_OUTSIDE_BLOCK)
        draft_note(draft, "it is outside the block's shared memory: %u static and %u dynamic bytes",
                   world->code->layout.static_bytes, world->launch->dynamic_shared_bytes);
    else if (hit && hit != variable)
        draft_note(draft, "it lands in `%s`", hit->name);
    if (variable) {
        explain_variable(draft, incident, variable);
        return;
    }
    draft_message(draft, "%s at shared address %d is outside the block's shared memory, which runs from %u to %u",
                  words_instruction(draft, incident->step->insn), (int32_t)incident->value,
                  world->code->layout.reserved_bytes, world->shared_end);
    draft_help(draft, "launch with enough dynamic shared memory, or keep the address in range");
}

const struct observer shared_out_of_bounds = {.on_incident = on_incident};
