/*
 * Cutting laps that provably repeat: see engine/ir/repeats.c.
 *
 * Once a loop has done the same to shared memory twice, its later laps only check their other accesses. Every lap uses
 * the same bytes, so a conflict between any two is also one between the two that were run; and more laps could only add
 * order between the code before the loop and that after it. So a scan with cuts that finds no conflict holds for the
 * whole loop, if all warps cut the same laps. It proves nothing else: in any other case it is made again without them.
 */
#include "engine/interp/state.h"

enum { STEADY_LAPS = 2, MOST_LAPS_TO_SETTLE = 8 };

static uint64_t digest_inputs(const struct warp *warp, const struct lap *lap)
{
    uint64_t digest = 1;
    for (size_t i = 0; i < lap->inputs.count; i++) {
        const struct reg *reg = &warp->regs[lap->inputs.at[i]];
        digest = hash_mix(digest, reg->unknown & warp->live);
        FOR_LANES (lane, warp->live & ~reg->unknown)
            digest = hash_mix(digest, reg->value.at[lane]);
    }
    return digest;
}

static void watch_lap(struct warp *warp, const struct lap *lap)
{
    struct lap_watch *watch = &warp->laps[lap->depth];
    struct group *group = warp->unit->group;
    if (watch->laps++ >= MOST_LAPS_TO_SETTLE)
        return;
    uint64_t digest = digest_inputs(warp, lap);
    watch->steady_laps = digest == watch->digest ? watch->steady_laps + 1 : 0;
    watch->digest = digest;

    if (watch->steady_laps >= STEADY_LAPS && !warp->unit->keeps_laps) {
        warp->cutting = lap;
        group->cuts = CUTS_MADE;
    }
}

void exec_lap(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct lap *lap = step->lap;
    enum cuts cuts = warp->unit->group->cuts;
    exec_branch(warp, step, mask);
    bool together = warp->running == warp->live, stays = warp->pc >= lap->first && warp->pc <= lap->latch;
    if (warp->cutting == lap) {
        warp->cut_digest = hash_mix(warp->cut_digest, 2 * (uint64_t)step->site + stays);
        warp->cutting = stays && together ? lap : NULL;
        if (!together && !warp->abandoned) {
            laps_object(warp->unit);
            warp->running = 0;
        }
    }
    if (!stays || !together)
        warp->laps[lap->depth] = (struct lap_watch){0};
    else if (!warp->cutting && (cuts == CUTS_ALLOWED || cuts == CUTS_MADE))
        watch_lap(warp, lap);
}

bool laps_object(struct unit *unit)
{
    enum cuts *cuts = &unit->group->cuts;
    if (*cuts == CUTS_ALLOWED)
        *cuts = CUTS_BARRED;
    if (*cuts == CUTS_BARRED)
        return false;
    *cuts = CUTS_FAILED;
    return unit->halted = true;
}

void laps_confirm(struct unit *unit)
{
    bool doubt = unit->spoils_cuts;
    for (uint32_t w = 1; w < unit->warp_count && !unit->live_warps; w++)
        doubt |= unit->warps[w].cut_digest != unit->warps[0].cut_digest;
    if (doubt && unit->group->cuts == CUTS_MADE)
        laps_object(unit);
}
