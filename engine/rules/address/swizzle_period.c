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
    provenance_id provenance = provenance_of(access->base, first_lane(access->mask));
    return provenance == PROVENANCE_WILD;
}

static void report(struct cluster_record *cluster, const struct tile *tile, struct stamp access)
{
    struct pending_finding *finding =
        finding_begin(cluster, RULE_SWIZZLE_OFF_PERIOD, (uintptr_t)launch_variable_at(cluster->state, tile->address),
                      tile->copy.site, 1);
    if (!finding)
        return;

    finding_site(finding, tile->copy, "swizzled by address");
    finding_site(finding, access, "indexed by hand");
    finding_picture(finding, launch_variable_at(cluster->state, tile->address), tile->address, tile->size_bytes,
                    tile->period);
    finding_message(
        finding, "a swizzled tile at %s starts %u bytes into its %u-byte pattern, so its rows are permuted differently",
        words_shared_place(finding, tile->address), tile->address % tile->period, tile->period);
    finding_help(finding, "align the tile to %u bytes, or take the swizzle from bits 7 and up of the shared address",
                 tile->period);
}

static void on_copy(struct cluster_record *cluster, const struct event *event)
{
    struct tile tile = {event->tensor.address, tensor_box_bytes(event->tensor.map),
                        tensor_swizzle_period(event->tensor.map), event_stamp(cluster, event)};
    if (!tile.period || tile.address % tile.period == 0)
        return;
    struct tiles *tiles = rule_state(cluster, RULE_SWIZZLE_OFF_PERIOD, sizeof *tiles);
    struct stamp filled = shadow_last_write(&cluster->warps[event->warp].cta->shared.shadow, tile.address);
    bool stores = !event->step->insn->memory.copy.has_barrier;
    if (stores && filled.time && !stamp_is_async(filled))
        report(cluster, &tile, filled);

    for (size_t i = 0; i < tiles->list.count; i++)
        if (tiles->list.at[i].address == tile.address)
            return;
    if (!stores)
        *LIST_PUSH(cluster->arena, tiles->list) = tile;
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    const struct tiles *tiles = cluster->rule_state ? cluster->rule_state[RULE_SWIZZLE_OFF_PERIOD] : NULL;
    if (event->kind == EVENT_TENSOR_COPY)
        on_copy(cluster, event);
    if (!tiles || !access || access->performer >= BY_BULK_COPY || swizzles_by_address(access))
        return;
    unsigned lane = first_lane(access->mask);
    for (size_t i = 0; i < tiles->list.count; i++)
        if (access->address.at[lane] - tiles->list.at[i].address < tiles->list.at[i].size_bytes)
            report(cluster, &tiles->list.at[i], event_stamp(cluster, event));
}

static bool heeds(const struct code *code, const struct insn *insn)
{
    return code->uses[OP_TENSOR_COPY] && insn->op != OP_WGMMA && insn->op != OP_MBAR_WAIT && insn->op != OP_MBAR_UPDATE;
}

const struct rule swizzle_off_period = {ON(TENSOR_COPY) | ON(SHARED_ACCESS), .on_event = on_event, .heeds = heeds};
