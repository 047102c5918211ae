/* Hands each access to the shadow of its address space, or to its cluster's footprint, with the agent that makes it. */
#include "engine/analysis/global/global.h"
#include "engine/analysis/watch.h"

/*
 * Every warp reads all of a wgmma's B, so only what all four know counts. Unless it is `whole`, what they know of
 * threads is left out: tiles that copies have filled need none of that.
 */
static const uint32_t *known_to_warpgroup(struct warp_record *warps, bool whole)
{
    struct clocks *clocks = &warps->cluster->clocks;
    struct warpgroup *group = warpgroup_of(warps);
    struct common_clock *common = &group->common[whole];
    bool has_changed = false;
    for (unsigned w = 0; w < WARPGROUP_WARPS; w++) {
        has_changed |= common->versions[w] != warps[w].order->clock[0]->version;
        common->versions[w] = warps[w].order->clock[0]->version;
    }
    if (has_changed && whole) {
        clock_drop(clocks, common->clock);
        common->clock = clock_copy(clocks, warps->order->clock[0]);
        for (unsigned w = 1; w < WARPGROUP_WARPS; w++)
            clock_meet(clocks, common->clock, warps[w].order->clock[0]);
    } else if (has_changed) {
        common->clock = common->clock ? common->clock : clock_copy(clocks, NULL);
        for (uint32_t agent = clocks->first_extra; agent < clocks->next_extra; agent++) {
            uint32_t time = UINT32_MAX;
            for (unsigned w = 0; w < WARPGROUP_WARPS; w++)
                time = warps[w].order->clock[0]->at[agent] < time ? warps[w].order->clock[0]->at[agent] : time;
            common->clock->at[agent] = time;
        }
    }
    return common->clock->at;
}

static inline __attribute__((always_inline)) struct actor access_actor(const struct cluster_record *cluster,
                                                                       const struct access *access, unsigned lane)
{
    struct warp_record *warp = &cluster->warps[access->warp_index];
    if (access->performer >= BY_TMEM_LOAD)
        return tensor_cores_actor(warp, access->step, lane);
    struct actor actor = lane_actor(warp, access->step->site, lane);
    actor.source = access->lane_sources ? access->lane_sources[lane] : access->source;
    actor.lane_sources = access->lane_sources;
    actor.lane_bytes = access->lane_bytes;
    /* st.async and red.async complete like bulk copies, but in the generic proxy. */
    actor.async_proxy = (access->performer >= BY_BULK_COPY && access->step->op != OP_ASYNC_STORE) ||
                        (access->space == PTX_GLOBAL && access->step->insn->memory.noncoherent);
    if (access->performer == BY_THREAD)
        return actor;
    if (access->performer == BY_COPY) {
        actor.stamp.agent += cluster->clocks.threads;
        actor.stamp.time = warp->order->copies;
    } else if (access->barrier) {
        actor.stamp.agent = (uint16_t)mbarrier_record(cluster, access->barrier)->agent;
        actor.stamp.time = access->barrier->completions + 1;
    } else if (access->performer == BY_BULK_COPY) {
        actor.stamp = warp->bulk[lane].newest;
        actor.stamp.agent = access->space == PTX_GLOBAL ? (uint16_t)warp->bulk[lane].writing_agent : actor.stamp.agent;
    } else {
        actor.stamp.agent =
            (uint16_t)(access->performer == BY_WGMMA_WARP ? warpgroup_of(warp)->rows_agent : warpgroup_of(warp)->agent);
        actor.stamp.time = warp->wgmma_issued;
    }
    return actor;
}

void accesses_note_uncertain(struct cluster_record *cluster, const struct access *access)
{
    bool meets_unwritten = access->space == PTX_GLOBAL && access->region->allocation.written;
    for (uint32_t left = access->space == PTX_SHARED && cluster->warps->order ? access->mask : 0; left;) {
        uint64_t address;
        access_take_alike(access, &left, &address);
        for (uint32_t i = 0; i < access->size_bytes; i++)
            meets_unwritten |=
                !shadow_last_write(&cluster->ctas[access->rank].shared.shadow, (uint32_t)address + i).time;
    }
    if (meets_unwritten)
        cluster_halt(cluster->running, "data decides which bytes are left unwritten");
}

void accesses_note_shared(struct cluster_record *cluster, const struct access *access)
{
    struct warp_record *warp = &cluster->warps[access->warp_index];
    struct block_record *cta = &cluster->ctas[access->rank];
    if (access->step->may_not_run && access->role >= ROLE_ATOMIC)
        accesses_note_uncertain(cluster, access);
    cluster->write_serial += access->role >= ROLE_ATOMIC;
    FOR_LANES (lane, cta != warp->cta && cta->visits && !access->names_barrier ? access->mask : 0)
        cta->visits[warp->index * WARP_LANES + lane] = stamp_now(warp, access->step->site, lane);
}

/* Work in a conflicted group counts towards the budget. Unordered copies are excused by their sources, which need not
 * repeat.
 */
static void settle_with(struct cluster_record *cluster, struct shadow *shadow)
{
    enum { RECORDS_PER_STEP = 16 };
    if (shadow->effort >= RECORDS_PER_STEP) {
        cluster_charge(cluster->running, shadow->effort / RECORDS_PER_STEP);
        shadow->effort %= RECORDS_PER_STEP;
    }
    if (shadow->saw_unordered_copies)
        cluster_keep_iterations(cluster->running, false);
}

void analysis_lanes(void *context, const struct access *access)
{
    struct cluster_record *cluster = context;
    FOR_LANES (lane, access->space == PTX_GLOBAL && cluster->contest ? access->mask : 0)
        contested_access(cluster, access, lane, access->address.at[lane], access->size_bytes, NULL, NULL);
    if (access->space == PTX_GLOBAL || !cluster->warps->order)
        return;
    struct shadow *shadow = &cluster->ctas[access->rank].shared.shadow;
    if (cluster->taint_pass)
        cluster->taint_pass->incoming = NULL;
    struct actor actor = access_actor(cluster, access, first_lane(access->mask));
    shadow_access_lanes(shadow, &actor, access->role, &access->address, access->mask, access->size_bytes);
    settle_with(cluster, shadow);
}

void analysis_chunks(void *context, const struct access *access, const struct chunk_page *pages, size_t count)
{
    struct cluster_record *cluster = context;
    if (!cluster->warps->order)
        return;
    struct actor actor = access_actor(cluster, access, access->lane);
    struct shadow *shadow = &cluster->ctas[access->rank].shared.shadow;
    size_t done = 0;
    if (HAS_FAST_PATHS && access->performer == BY_WGMMA_WARPGROUP) {
        actor.known = known_to_warpgroup(&cluster->warps[access->warp_index], false);
        done = shadow_read_tiles(shadow, &actor, pages, count);
    }
    if (done < count && access->performer == BY_WGMMA_WARPGROUP)
        actor.known = known_to_warpgroup(&cluster->warps[access->warp_index], true);
    shadow_read_chunks(shadow, &actor, pages + done, count - done);
}

void accesses_visit(struct address_space *space, const struct access *access, unsigned lane, uint32_t address,
                    uint32_t size_bytes, uint32_t skipped, struct datum *read, const struct datum *written)
{
    struct cluster_record *cluster = space->cluster;
    struct actor actor = access_actor(cluster, access, lane);
    if (access->performer == BY_WGMMA_WARPGROUP)
        actor.known = known_to_warpgroup(&cluster->warps[access->warp_index], true);
    actor.bytes = written ? written->value + skipped : NULL;
    actor.unknown = written ? written->unknown >> skipped : 0;
    if (cluster->taint_pass) {
        cluster->taint_pass->address = (uint64_t)address - skipped;
        cluster->taint_pass->incoming = read;
    }
    if (cluster->taint_pass && read)
        taint_pass_late_writes(space, &actor, access->role, address, size_bytes);
    (space->shadow.is_global ? shadow_access_plainly : shadow_access)(&space->shadow, &actor, access->role, address,
                                                                      size_bytes);
    settle_with(cluster, &space->shadow);
}

void analysis_bytes(void *context, const struct access *access, uint64_t address, uint32_t size_bytes,
                    struct datum *read, const struct datum *written)
{
    struct cluster_record *cluster = context;
    /* An exchange moves bytes as a store does, but its races are those of an atomic. */
    const struct datum *stored = access->role == ROLE_ATOMIC ? NULL : written;
    if (access->space != PTX_GLOBAL) {
        if (cluster->warps->order)
            accesses_visit(&cluster->ctas[access->rank].shared, access, access->lane, (uint32_t)address, size_bytes, 0,
                           read, stored);
    } else if (cluster->group->watched) {
        watch_access(cluster, access, address, size_bytes, read, stored);
    } else {
        if (cluster->contest)
            contested_access(cluster, access, access->lane, address, size_bytes, read, stored);
        if (cluster->taint_pass)
            unwritten_follow(cluster, access, address, size_bytes, read, written);
    }
}
