/* The shadow of a cluster's contested pages: see global.h. */
#include "engine/analysis/global/global.h"

#include <string.h>

#include "engine/analysis/taint_pass.h"

void contested_start(struct cluster_record *cluster)
{
    struct analysis *group = cluster->group;
    struct contest *contest = cluster->contest;
    const uint32_t size_bytes = (uint32_t)contest->pages.count * GLOBAL_PAGE_BYTES;
    if (!contest->in_conflict)
        contest->in_conflict = ARENA_NEW(&group->contests->arena, bool, shadow_group_count(size_bytes));
    cluster->global = (struct address_space){cluster,
                                             GLOBAL_RANK,
                                             {.clocks = &cluster->clocks,
                                              .arena = cluster->arena,
                                              .on_conflict = taint_pass_conflict,
                                              .context = &cluster->global,
                                              .is_global = true,
                                              .checks_scopes = group->contests->has_narrow_scopes,
                                              .with_data = group->pass == PASS_TAINT_WITH_DATA,
                                              .in_conflict = contest->in_conflict}};
    shadow_init(&cluster->global.shadow, size_bytes);
}

void contested_access(struct cluster_record *cluster, const struct access *access, unsigned lane, uint64_t address,
                      uint32_t size_bytes, struct datum *read, const struct datum *written)
{
    for (uint32_t done = 0, piece; done < size_bytes; done += piece) {
        const uint32_t within = (address + done) % GLOBAL_PAGE_BYTES;
        const uintptr_t place = (uintptr_t)table_get(&cluster->contest->places, (address + done) / GLOBAL_PAGE_BYTES);
        piece = size_bytes - done < GLOBAL_PAGE_BYTES - within ? size_bytes - done : GLOBAL_PAGE_BYTES - within;
        if (place)
            accesses_visit(&cluster->global, access, lane, (uint32_t)(place - 1) * GLOBAL_PAGE_BYTES + within, piece,
                           done, read, written);
    }
}

struct stamp contested_last_write(const struct cluster_record *cluster, uint64_t address)
{
    const uintptr_t place = cluster->global.shadow.clocks
                                ? (uintptr_t)table_get(&cluster->contest->places, address / GLOBAL_PAGE_BYTES)
                                : 0;
    return place ? shadow_last_write(&cluster->global.shadow,
                                     (uint32_t)(place - 1) * GLOBAL_PAGE_BYTES + address % GLOBAL_PAGE_BYTES)
                 : (struct stamp){0};
}

void contested_proxy_fence(struct warp_record *warp, uint32_t lanes)
{
    struct cluster_record *cluster = warp->cluster;
    struct proxy_fence *fence = LIST_PUSH(cluster->arena, cluster->global_proxy_fences);
    *fence = (struct proxy_fence){.first_thread = warp->index * WARP_LANES, .lanes = lanes, .time = warp->order->now};
    order_release(&cluster->clocks, warp->order, lanes, &fence->known);
}

bool contested_is_fenced(const struct cluster_record *cluster, const struct actor *actor, struct stamp write)
{
    for (size_t i = cluster->global_proxy_fences.count; i--;) {
        const struct proxy_fence *fence = &cluster->global_proxy_fences.at[i];
        if (fence->known->at[write.agent] >= write.time &&
            actor_misses(actor, fence->first_thread, fence->lanes, fence->time) != fence->lanes)
            return true;
    }
    return false;
}

void contested_finish(struct cluster_record *cluster)
{
    struct shadow *shadow = &cluster->global.shadow;
    if (!shadow->saw_unordered_writes || shadow->is_incomplete)
        return;
    uint32_t *everything = ARENA_NEW(cluster->arena, uint32_t, cluster->clocks.width);
    memset(everything, UINT8_MAX, cluster->clocks.width * sizeof *everything);
    const struct actor host = {
        {1, 1, cluster->warps->exit_site, 0, 0}, &cluster->clocks, cluster->warps->order, .known = everything};
    for (uint32_t address = 0; address < cluster->contest->pages.count * GLOBAL_PAGE_BYTES; address += GROUP_BYTES) {
        struct datum left = {0};
        if (!shadow->in_conflict[address / GROUP_BYTES])
            continue;
        if (cluster->taint_pass) {
            cluster->taint_pass->address = address;
            cluster->taint_pass->incoming = &left;
        }
        shadow_access_plainly(shadow, &host, ROLE_READ, address, GROUP_BYTES);
        /* Each was raised for bytes of its own, so none can have been dropped. */
        if (left.causes)
            analysis_use(cluster, 0, &(struct step){.site = host.stamp.site},
                         causes_flagged(left.causes, 0, CAUSE_POOLED), USE_OPERAND);
    }
}
