/*
 * Cutting iterations that provably repeat: see engine/ir/repeats.c.
 *
 * Once a loop has done the same to shared memory twice, its later iterations only check their other accesses. Every
 * iteration uses the same bytes, so a conflict between any two is also one between the two that were run; and more
 * iterations could only add order between the code before the loop and that after it. So a detect pass with cuts that
 * finds no conflict holds for the whole loop, if all warps cut the same iterations. It proves nothing else: in any
 * other case it is made again without them.
 */
#include "engine/interp/state.h"

enum { STEADY_ITERATIONS = 2, MOST_ITERATIONS_TO_SETTLE = 8 };

static uint64_t digest_inputs(const struct warp *warp, const struct iteration *iteration)
{
    const struct cluster *cluster = warp->cluster;
    uint64_t digest = cluster->shows_steps ? cluster->observer->digest(cluster->observed, warp->index,
                                                                       iteration->inputs.at, iteration->inputs.count)
                                           : 1;
    for (size_t i = 0; i < iteration->inputs.count; i++) {
        const struct reg *reg = &warp->regs[iteration->inputs.at[i]];
        digest = hash_mix(digest, reg->unknown & warp->live);
        FOR_LANES (lane, warp->live & ~reg->unknown)
            digest = hash_mix(digest, reg->value.at[lane]);
    }
    return digest;
}

static void watch_iteration(struct warp *warp, const struct iteration *iteration)
{
    struct iteration_watch *watch = &warp->iterations[iteration->depth];
    struct group *group = warp->cluster->group;
    if (watch->iterations++ >= MOST_ITERATIONS_TO_SETTLE)
        return;
    uint64_t digest = digest_inputs(warp, iteration);
    watch->steady_iterations = digest == watch->digest ? watch->steady_iterations + 1 : 0;
    watch->digest = digest;

    if (watch->steady_iterations >= STEADY_ITERATIONS && !warp->cluster->keeps_iterations) {
        warp->cutting = iteration;
        group->cuts = CUTS_MADE;
    }
}

void exec_iteration(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct iteration *iteration = step->iteration;
    enum cuts cuts = warp->cluster->group->cuts;
    exec_branch(warp, step, mask);
    bool together = warp->running == warp->live, stays = warp->pc >= iteration->first && warp->pc <= iteration->latch;
    if (warp->cutting == iteration) {
        warp->cut_digest = hash_mix(warp->cut_digest, 2 * (uint64_t)step->site + stays);
        warp->cutting = stays && together ? iteration : NULL;
        if (!together && !warp->abandoned) {
            iterations_object(warp->cluster);
            warp->running = 0;
        }
    }
    if (!stays || !together)
        warp->iterations[iteration->depth] = (struct iteration_watch){0};
    else if (!warp->cutting && (cuts == CUTS_ALLOWED || cuts == CUTS_MADE))
        watch_iteration(warp, iteration);
}

bool iterations_object(struct cluster *cluster)
{
    enum cuts *cuts = &cluster->group->cuts;
    if (*cuts == CUTS_ALLOWED)
        *cuts = CUTS_BARRED;
    if (*cuts == CUTS_BARRED)
        return false;
    *cuts = CUTS_FAILED;
    return cluster->halted = true;
}

void iterations_confirm(struct cluster *cluster)
{
    bool doubt = cluster->spoils_cuts;
    for (uint32_t w = 1; w < cluster->warp_count && !cluster->live_warps; w++)
        doubt |= cluster->warps[w].cut_digest != cluster->warps[0].cut_digest;
    if (doubt && cluster->group->cuts == CUTS_MADE)
        iterations_object(cluster);
}
