/* swizzle-off-period. The copy engine swizzles by address, while code that indexes a tile swizzles by row. */
#include "engine/rules/report/rule.h"

struct tile {
    uint32_t address, size_bytes, period;
    struct stamp copy;
};

struct tiles {
    LIST(struct tile) list;
};

/* Code that swizzles the address itself is right wherever the tile lies. */
static bool swizzles_by_address(const struct access *access)
{
    origin_id origin = origin_of(access->base, first_lane(access->mask));
    return origin == ORIGIN_WILD;
}

static void report(struct unit_record *unit, const struct tile *tile, struct stamp access)
{
    struct draft *draft = draft_begin(unit, RULE_SWIZZLE_OFF_PERIOD,
                                      (uintptr_t)world_variable_at(unit->world, tile->address), tile->copy.site, 1);
    if (!draft)
        return;

    draft_site(draft, tile->copy, "swizzled by address");
    draft_site(draft, access, "indexed by hand");
    draft_picture(draft, world_variable_at(unit->world, tile->address), tile->address, tile->size_bytes, tile->period);
    draft_message(
        draft, "a swizzled tile at %s starts %u bytes into its %u-byte pattern, so its rows are permuted differently",
        words_shared_place(draft, tile->address), tile->address % tile->period, tile->period);
    draft_help(draft, "align the tile to %u bytes, or take the swizzle from bits 7 and up of the shared address",
               tile->period);
}

static void on_copy(struct unit_record *unit, const struct event *event)
{
    struct tile tile = {event->tensor.address, tensor_box_bytes(event->tensor.map),
                        tensor_swizzle_period(event->tensor.map), event_stamp(unit, event)};
    if (!tile.period || tile.address % tile.period == 0)
        return;
    struct tiles *tiles = rule_state(unit, RULE_SWIZZLE_OFF_PERIOD, sizeof *tiles);
    struct stamp filled = shadow_last_write(&unit->warps[event->warp].cta->shared.shadow, tile.address);
    bool stores = !event->step->insn->memory.copy.has_barrier;
    if (stores && filled.time && !stamp_is_async(filled))
        report(unit, &tile, filled);

    for (size_t i = 0; i < tiles->list.count; i++)
        if (tiles->list.at[i].address == tile.address)
            return;
    if (!stores)
        *LIST_PUSH(unit->arena, tiles->list) = tile;
}

static void on_event(struct unit_record *unit, const struct event *event)
{
    const struct access *access = event->memory.access;
    const struct tiles *tiles = unit->rule_state ? unit->rule_state[RULE_SWIZZLE_OFF_PERIOD] : NULL;
    if (event->kind == EVENT_TENSOR_COPY)
        on_copy(unit, event);
    if (!tiles || !access || access->performer >= BY_BULK_COPY || swizzles_by_address(access))
        return;
    unsigned lane = first_lane(access->mask);
    for (size_t i = 0; i < tiles->list.count; i++)
        if (access->address.at[lane] - tiles->list.at[i].address < tiles->list.at[i].size_bytes)
            report(unit, &tiles->list.at[i], event_stamp(unit, event));
}

const struct rule swizzle_off_period = {ON(TENSOR_COPY) | ON(SHARED_ACCESS), .on_event = on_event};
