/*
 * The clocks let one warp's wait end a wgmma for its whole warpgroup, as pipelines that refill a stage rely on. A
 * thread that stores over the operands itself must know that all four warps have waited.
 */
#include "engine/rules/cluster/checks.h"

/* The latest of a warp's wgmma that a lane knows it to have waited for. */
static uint32_t known_finished(const struct warp_record *warp, const struct warp_record *knower, unsigned lane)
{
    const uint32_t time = clock_warp_time(knower->order->clock[lane], warp->index);

    size_t at = warp->wgmma_waits.count;
    while (at && warp != knower && warp->wgmma_waits.at[at - 1].time > time)
        at--;
    return at ? warp->wgmma_waits.at[at - 1].finished : 0;
}

static void check_warpgroup(struct cluster_record *cluster, const struct event *event, const struct warp_record *first,
                            uint32_t agent)
{
    const struct access *access = event->memory.access;
    const struct warp_record *storer = &cluster->warps[event->warp];
    const uint32_t taken_as_finished = storer->order->clock[first_lane(access->mask)]->at[agent];
    uint32_t finished = taken_as_finished;
    for (unsigned w = 0; w < WARPGROUP_WARPS && finished; w++) {
        const uint32_t own = known_finished(first + w, storer, first_lane(access->mask));
        finished = own < finished ? own : finished;
    }
    FOR_LANES (lane, finished < taken_as_finished ? access->mask : 0) {
        const uint32_t address = (uint32_t)access->address.at[lane];
        struct stamp read = shadow_last_read_by(&cluster->ctas[access->rank].shared.shadow, address, agent);
        if (read.time <= finished || read.time > taken_as_finished)
            continue;
        const struct shared_variable *variable = launch_variable_at(cluster->state, address);
        struct pending_finding *finding = finding_uncut(cluster, RULE_OVERWRITE_IN_FLIGHT, (uintptr_t)variable,
                                                        hash_mix(read.site, access->step->site), 1);
        if (!finding)
            return;
        read.thread = (uint16_t)(first->index * WARP_LANES);
        finding_site_now(finding, storer, access->step->site, lane, "overwritten");
        finding_site(finding, read, "still being read");
        finding_message(finding, "%s is overwritten by %s while another warp's part of a wgmma may still be reading it",
                        words_variable(finding, variable), words_instruction(finding, access->step->insn));
        finding_note(finding, "`wgmma.wait_group` waits for the warp's own part only");
        finding_picture(finding, variable, address, access->size_bytes, 1);
        finding_help(finding, "put a barrier for the warpgroup between the wait and the store");
        return;
    }
}

void warpgroup_check_store(struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    const struct block_record *cta = &cluster->ctas[access->rank];
    if (!cta->warpgroups || access->role != ROLE_WRITE)
        return;
    for (uint32_t group = 0; group < cluster->state->block_warps / WARPGROUP_WARPS; group++)
        if (cta->warpgroups[group].agent)
            check_warpgroup(cluster, event, &cta->warps[group * WARPGROUP_WARPS], cta->warpgroups[group].agent);
}
