/* Runs the residues of a period: first unseen, to find how often it repeats, and then in its place. See periods.h. */
#include "engine/interp/periods/periods.h"

#include <string.h>

static bool try_residue(struct warp *warp, const struct warp_trace *trace)
{
    warp->cluster->steps_run += trace->residue.count;
    for (const struct residual_step *at = trace->residue.at, *end = at + trace->residue.count; at < end; at++) {
        if (!at->step && reg_digest(&warp->regs[at->slot], at->lanes) != at->digest)
            return false;
        if (at->step && !at->is_global)
            warp_run_unseen(warp, at->step, at->lanes);
    }
    return true;
}

/* The warps from `first` to before `end`. */
struct warp_range {
    uint32_t first, end;
};

/* Between the warps' registers and the period's room for them. */
static void move_clobbered(struct cluster *cluster, const struct period *period, struct warp_range warps, bool saves)
{
    struct reg *saved = period->saved;
    for (uint32_t w = warps.first; w < warps.end; w++)
        for (size_t i = 0; i < period->warps[w].clobbered.count; i++, saved++) {
            struct reg *own = &cluster->warps[w].regs[period->warps[w].clobbered.at[i]];
            memcpy(saves ? saved : own, saves ? own : saved, sizeof *own);
        }
}

/* How often these warps would repeat the period, up to `most`; UINT64_MAX if nothing could end that. */
static uint64_t count_repeats(struct cluster *cluster, struct period *period, struct warp_range warps, uint64_t most)
{
    size_t clobbered = 0;
    bool may_end = false;
    for (uint32_t w = warps.first; w < warps.end; w++) {
        const struct warp_trace *trace = &period->warps[w];
        if (!residue_find(&cluster->warps[w], period))
            return 0;
        clobbered += trace->clobbered.count;
        for (size_t i = 0; !may_end && i < trace->residue.count; i++)
            may_end = !trace->residue.at[i].step;
    }
    if (!may_end)
        return UINT64_MAX;
    if (clobbered > period->saved_capacity)
        period->saved = ARENA_NEW(&cluster->arena, struct reg, period->saved_capacity = clobbered);
    move_clobbered(cluster, period, warps, true);
    /* Half of the steps that are left go to the skipping itself. */
    const uint64_t last_step = cluster->steps_run + (cluster->step_limit - cluster->steps_run) / 2;
    uint64_t count = 0;
    for (uint32_t w = warps.first;
         count < most && cluster->steps_run < last_step && try_residue(&cluster->warps[w], &period->warps[w]);) {
        w = w + 1 < warps.end ? w + 1 : warps.first;
        count += w == warps.first;
    }
    move_clobbered(cluster, period, warps, false);
    return count;
}

uint64_t periods_ahead(struct cluster *cluster, struct period *period, uint64_t of_use)
{
    /* The warp that has least to do, but something, is asked first. */
    uint32_t scout = 0;
    for (uint32_t w = 1; w < cluster->warp_count; w++)
        scout = period->warps[w].steps.count - 1 < period->warps[scout].steps.count - 1 ? w : scout;
    uint64_t count = count_repeats(cluster, period, (struct warp_range){scout, scout + 1}, of_use + 1);
    if (count > of_use)
        count = count_repeats(cluster, period, (struct warp_range){0, cluster->warp_count}, UINT64_MAX);
    return count == UINT64_MAX ? 0 : count;
}

static void run_residue(struct warp *warp, const struct warp_trace *trace)
{
    struct cluster *cluster = warp->cluster;
    cluster->steps_run += trace->residue.count;
    for (const struct residual_step *at = trace->residue.at, *end = at + trace->residue.count; at < end; at++) {
        assert(at->step || reg_digest(&warp->regs[at->slot], at->lanes) == at->digest);
        if (at->step)
            warp_run_step(warp, at->step, at->lanes);
        else if (cluster->shows_steps)
            cluster->observer->on_guard(cluster->observed, warp->index, at->slot, at->lanes);
    }
}

void periods_skip(struct cluster *cluster, const struct period *period, uint64_t count)
{
    cluster->group->cuts = CUTS_MADE;
    cluster->is_skipping = true;
    for (uint64_t done = 0; done < count && !cluster->halted; done++)
        for (uint32_t w = 0; w < cluster->warp_count && !cluster->halted; w++) {
            run_residue(&cluster->warps[w], &period->warps[w]);
            if (cluster->warps[w].abandoned)
                iterations_object(cluster);
        }
    cluster->is_skipping = false;
}
