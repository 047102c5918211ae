/*
 * Cluster launch control. Which clusters a request gets is the group's choice: see `cancel_stride`. A response holds
 * the first block's index in its low half, as x, y and z in 32, 16 and 16 bits, and 1 in its high half if it has one.
 */
#include "engine/interp/memory/access.h"

#include <string.h>

enum { RESPONSE, BARRIER };
enum { INDEX, IS_CANCELLED };

static struct datum next_response(struct cluster *cluster)
{
    const uint64_t stride = cluster->group->cancel_stride, id = cluster->id + ++cluster->cancellations * stride;
    uint64_t halves[2] = {0};
    struct datum response = {0};
    if (stride && id < cluster->state->cluster_count) {
        uint32_t index[3];
        launch_block_index(cluster->state, id, 0, index);
        halves[INDEX] = index[0] | (uint64_t)index[1] << 32 | (uint64_t)index[2] << 48;
        halves[IS_CANCELLED] = 1;
    }
    memcpy(response.value, halves, sizeof halves);
    return response;
}

void exec_try_cancel(struct warp *warp, const struct step *step, uint32_t mask)
{
    enum { RESPONSE_BYTES = 16 };
    struct cluster *cluster = warp->cluster;
    FOR_LANES (lane, warp_controls_known(warp, step, mask) ? mask : 0) {
        const struct datum response = next_response(cluster);
        struct access access;
        struct cta *own;
        exec_announced(warp, step, 1U << lane);
        access_begin(&access, warp, step, RESPONSE, 1U << lane, ROLE_WRITE, RESPONSE_BYTES, RESPONSE_BYTES);
        access.performer = BY_BULK_COPY;
        const bool admitted = access_next(&access) && access.space == PTX_SHARED;
        const struct mbarrier *named = mbarrier_find(warp, step, BARRIER, lane, &own);
        FOR_LANES (rank, !named                              ? 0
                         : step->insn->memory.copy.multicast ? (1U << cluster->state->cluster_blocks) - 1
                                                             : 1U << own->rank) {
            struct mbarrier *barrier = mbarrier_at(warp, step, 1U << lane, &cluster->ctas[rank], named->address);
            if (!barrier)
                return;
            access.cta = &cluster->ctas[rank];
            access.rank = rank;
            access.barrier = barrier;
            if (admitted)
                memory_write(&access, access_lane(&access, lane), RESPONSE_BYTES, &response);
            mbarrier_deliver(warp, step, lane, access.cta, barrier, rank, RESPONSE_BYTES);
        }
    }
}

void exec_query_cancel(struct warp *warp, const struct step *step, uint32_t mask)
{
    const enum cancel_query query = step->insn->variant;
    const unsigned count = step->result_count;
    struct reg *out[4];
    if (!warp_controls_known(warp, step, mask))
        return;
    const uint32_t failed = mask & ~reg_truth(source_of(warp, step, IS_CANCELLED));
    announce_lanes(warp, EVENT_INSTRUCTION, step, failed);
    for (unsigned i = 0; i < count; i++)
        out[i] = reg_scratch(warp, i);
    FOR_LANES (lane, mask) {
        const uint64_t index = source_of(warp, step, INDEX)->value.at[lane];
        const uint32_t axes[4] = {(uint32_t)index, (uint16_t)(index >> 32), (uint16_t)(index >> 48)};
        struct datum undefined = {0};
        if (failed >> lane & 1 && query != QUERY_IS_CANCELLED)
            announce(warp, &(struct event){EVENT_UNDEFINED_RESULT, .lanes = 1U << lane, .step = step,
                                           .exchange.value = warp->cluster->follows_taint ? &undefined : NULL});
        for (unsigned i = 0; i < count; i++) {
            out[i]->value.at[lane] =
                query == QUERY_IS_CANCELLED ? ~failed >> lane & 1 : axes[query == QUERY_BLOCK ? i : query];
            taint_lane(out[i], lane, UINT32_MAX, undefined.causes);
        }
    }
    results_commit(warp, step, out, mask);
}
