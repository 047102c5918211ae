/* shared-out-of-bounds: outside the variable that the address derives from, or outside the block's memory. */
#include "engine/rules/report/rule.h"

static void explain_variable(struct draft *draft, const struct event *event, const struct shared_variable *variable)
{
    const struct access *access = event->memory.access;
    long long size_bytes = world_variable_bytes(draft->world, variable),
              offset = (int32_t)(event_address(event) - variable->offset), reach = 0;
    FOR_LANES (lane, event->lanes) {
        long long end = (int32_t)(access->address.at[lane] - variable->offset) + (long long)access->size_bytes;
        reach = end > reach ? end : reach;
    }
    draft_message(draft, "%s of %u bytes at offset %lld is outside `%s`, which has %lld bytes",
                  words_instruction(draft, event->step->insn), access->size_bytes, offset, variable->name, size_bytes);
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

static void report(struct unit_record *unit, const struct event *event)
{
    const struct shared_variable *variable = event_origin(unit, event)->variable;
    struct draft *draft = draft_event(unit, event, RULE_SHARED_OUT_OF_BOUNDS, (uintptr_t)variable,
                                      event->memory.access->role >= ROLE_ATOMIC ? "written" : "read");
    if (!draft)
        return;
    const struct world *world = draft->world;
    const struct shared_variable *hit = world_variable_at(world, (uint32_t)event_address(event));
    draft->bad_address = event_address(event);
    draft->kind = source_api_name(event->step->insn);
    draft_picture(draft, variable, (int32_t)event_address(event), event->memory.access->size_bytes,
                  event->memory.access->align);
    if (event->kind == EVENT_BAD_ADDRESS)
        draft_note(draft, "it is outside the block's shared memory: %u static and %u dynamic bytes",
                   world->code->layout.static_bytes, world->launch->dynamic_shared_bytes);
    else if (hit && hit != variable)
        draft_note(draft, "it lands in `%s`", hit->name);
    if (variable) {
        explain_variable(draft, event, variable);
        return;
    }
    draft_message(draft, "%s at shared address %d is outside the block's shared memory, which runs from %u to %u",
                  words_instruction(draft, event->step->insn), (int32_t)event_address(event),
                  world->code->layout.reserved_bytes, world->shared_end);
    draft_help(draft, "launch with enough dynamic shared memory, or keep the address in range");
}

/* The reserved bytes at the start are for the library that asks where they are, and it keeps to them. */
static uint32_t lanes_on_wrong_side(const struct unit_record *unit, const struct access *access)
{
    const struct code *code = unit->world->code;
    origin_id origin = origin_of(access->base, first_lane(access->mask));
    uint32_t lanes = 0;
    if (origin >= FIRST_SHARED_ORIGIN || (origin == ORIGIN_WILD && code->uses_reserved_shared))
        return 0;
    FOR_LANES (lane, access->mask)
        lanes |=
            (uint32_t)((access->address.at[lane] < code->layout.reserved_bytes) != (origin == ORIGIN_RESERVED_SHARED))
            << lane;
    return lanes;
}

static void on_event(struct unit_record *unit, const struct event *event)
{
    const struct access *access = event->memory.access;
    uint32_t lanes = event->kind == EVENT_SHARED_ACCESS ? access->past_origin | lanes_on_wrong_side(unit, access)
                     : event->memory.problem == ADDRESS_PAST_SHARED ? event->lanes
                                                                    : 0;
    if (!lanes)
        return;
    struct event outside = *event;
    outside.lanes = lanes;
    report(unit, &outside);
}

const struct rule shared_out_of_bounds = {ON(SHARED_ACCESS) | ON(BAD_ADDRESS), .on_event = on_event};
