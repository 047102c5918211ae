/*
 * tcgen05.alloc and dealloc. A block has all of a multiprocessor's columns to itself. The warps of a pair wait for each
 * other, as the ISA allows, and that orders nothing.
 */
#include "engine/interp/tcgen05/tiles.h"

#include <string.h>

enum { ADDRESS, COLUMNS };

static struct tmem_tile whole_columns(uint32_t first, uint32_t count)
{
    return (struct tmem_tile){first, count, {ALL_LANES, ALL_LANES, ALL_LANES, ALL_LANES}};
}

/* NONE if there is no room. */
static uint32_t first_free_column(uint32_t held_units, uint32_t count)
{
    for (struct tmem_tile tile = {.columns = count}; tile.column < TMEM_COLUMNS; tile.column += count)
        if (!(tmem_units(&tile) & held_units))
            return tile.column;
    return NONE;
}

static void allocate(const struct issue *issue, uint32_t first)
{
    struct warp *warp = issue->warp;
    const struct tmem_tile tile = whole_columns(first, (uint32_t)issue_operand(issue, COLUMNS));
    struct datum address = {0};
    struct access access;
    tile_announce(issue, warp->cta, &tile, COLUMNS_ALLOCATED);
    warp->cta->held_units |= tmem_units(&tile);
    memcpy(address.value, &first, sizeof first);
    access_begin(&access, warp, issue->step, ADDRESS, 1U << issue->lane, ROLE_WRITE, sizeof first, sizeof first);
    if (access_next(&access))
        memory_write(&access, access_lane(&access, issue->lane), sizeof first, &address);
    announce_lanes(warp, EVENT_WARP_SYNC, issue->step, warp->live);
}

/* Whoever gets the columns next finds nothing in them. */
static void free_columns(const struct issue *issue)
{
    struct cta *cta = issue->warp->cta;
    const struct launch_state *state = cta->cluster->state;
    const struct tmem_tile tile =
        whole_columns((uint32_t)issue_operand(issue, ADDRESS), (uint32_t)issue_operand(issue, COLUMNS));
    if (!tile_announce(issue, cta, &tile, COLUMNS_FREED))
        return;
    cta->held_units &= ~tmem_units(&tile);
    for (unsigned lane = 0; cta->shared.state && lane < TMEM_LANES; lane++) {
        const size_t start = state->tensor_start + tmem_offset(lane, tile.column),
                     size_bytes = (size_t)tile.columns * TMEM_WORD_BYTES;
        memset(cta->shared.state + start, BYTE_UNTOUCHED, size_bytes);
        if (cta->shared.taint)
            memset(cta->shared.taint + start, 0, size_bytes);
    }
    for (uint32_t w = 0; w < state->block_warps; w++)
        warp_wake(&cta->warps[w], FOR_COLUMNS, 0);
}

/* Wakes the warp of the peer block that waits to do the same, and returns its issue; else one with no warp. */
static struct issue meet_peer(const struct issue *issue, struct cta *peer)
{
    for (struct warp *warp = peer->warps; warp < peer->warps + peer->cluster->state->block_warps; warp++)
        for (uint32_t i = 0; i < warp->lane_group_count; i++) {
            const struct lane_group waiting = warp->lane_groups[i];
            if (waiting.state == FOR_PEER && warp_wake(warp, FOR_PEER, issue->step->op))
                return (struct issue){warp, waiting.step, first_lane(waiting.mask), BY_THREAD};
        }
    return (struct issue){0};
}

void exec_tmem_allocation(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct issue issues[2] = {{warp, step, first_lane(mask), BY_THREAD}};
    struct cta *blocks = warp_controls_known(warp, step, mask) ? issue_blocks(issues) : NULL;
    const bool for_pair = step->insn->memory.tcgen05.for_pair;
    const uint32_t count = (uint32_t)issue_operand(issues, COLUMNS);
    struct reason why;
    if (!blocks)
        return;
    if (count < TMEM_UNIT_COLUMNS || count > TMEM_COLUMNS || count & (count - 1)) {
        reason_set(&why, "it names %u columns, and must name a power of two from %d to %d", count, TMEM_UNIT_COLUMNS,
                   TMEM_COLUMNS);
        issue_refuse(issues, why.text);
        return;
    }
    if (step->op == OP_TMEM_FREE && tmem_lane((uint32_t)issue_operand(issues, ADDRESS))) {
        issue_refuse(issues, "its address names a lane, and must be the one that `tcgen05.alloc` gave");
        return;
    }
    const uint32_t first = first_free_column(blocks[0].held_units | blocks[for_pair].held_units, count);
    if (step->op == OP_TMEM_ALLOCATE && first_free_column(warp->cta->held_units, count) == NONE) {
        warp_suspend(warp, mask, FOR_COLUMNS, pc_of(warp, step), step, 0);
        return;
    }
    warp->cluster->progress++;
    if (for_pair && !(issues[1] = meet_peer(issues, &blocks[warp->cta == blocks])).warp) {
        warp_suspend(warp, mask, FOR_PEER, warp->pc, step, step->op);
        return;
    }
    if (for_pair && (issue_operand(&issues[1], COLUMNS) != issue_operand(issues, COLUMNS) ||
                     (step->op == OP_TMEM_ALLOCATE && first == NONE))) {
        issue_refuse(issues, "the two blocks of its pair ask for different columns");
        return;
    }
    for (unsigned i = 0; i <= for_pair; i++) {
        exec_announced(issues[i].warp, issues[i].step, issues[i].warp->live);
        if (step->op == OP_TMEM_ALLOCATE)
            allocate(&issues[i], first);
        else
            free_columns(&issues[i]);
    }
}
