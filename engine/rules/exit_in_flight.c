/* exit-in-flight: a block's shared memory exists from its start until its last thread has exited. */
#include "engine/rules/report/rule.h"

static struct pending_finding *begin(const struct block_record *cta, struct stamp user, const char *label)
{
    struct cluster_record *cluster = cta->shared.cluster;
    const struct insn *insn = insn_of(cluster->state, user.site);
    /* All of CUTLASS's epilogues for Blackwell leave a store in flight, unless they reuse the buffer of C. */
    const bool is_usual = cluster->state->code->uses_tensor_memory &&
                          (insn->op == OP_TENSOR_COPY || insn->op == OP_BULK_COPY) && !insn->memory.copy.has_barrier &&
                          source_is_generated(insn);
    struct pending_finding *finding =
        (is_usual ? finding_begin : finding_uncut)(cluster, RULE_EXIT_IN_FLIGHT, insn->op, user.site, 1);
    if (finding) {
        finding->data.severity = is_usual ? SEVERITY_WARNING : finding->data.severity;

        finding_site(finding, user, label);
        finding_site(finding, (struct stamp){.site = cta->warps->exit_site, .thread = cta->warps->index * WARP_LANES},
                     "exited");
    }
    return finding;
}

static void check_stores(const struct block_record *cta, const struct warp_record *warp)
{
    for (unsigned lane = 0; warp->bulk && lane < WARP_LANES; lane++) {
        const struct bulk_queue *queue = &warp->bulk[lane];
        struct pending_finding *finding =
            queue->finished < queue->issued ? begin(cta, queue->newest, "store issued") : NULL;
        if (!finding)
            continue;
        finding_message(finding, "a block exits while a bulk store may still be reading its shared memory");
        finding_help(finding,
                     "have the issuing thread run `cp.async.bulk.commit_group` and `cp.async.bulk.wait_group.read "
                     "0` before it exits");
    }
}

static void check_loads(const struct block_record *cta)
{
    for (size_t i = cta->shared.cluster->mbarriers.count; i--;) {
        const struct mbarrier_record *record = &cta->shared.cluster->mbarriers.at[i];
        const struct mbarrier *barrier = record->object;
        struct pending_finding *finding =
            barrier->rank == cta->shared.rank && record->last_delivery.time > barrier->awaited
                ? begin(cta, record->last_delivery, "copy issued")
                : NULL;
        if (!finding)
            continue;
        finding_message(finding, "a block exits while %s may still be writing its shared memory",
                        insn_of(finding->state, record->last_delivery.site)->op == OP_TRY_CANCEL
                            ? "the response to a `try_cancel`"
                            : "a bulk copy");
        finding_help(finding, "wait on the mbarrier at %s before the block ends, or do not prefetch past the last tile",
                     words_shared_place(finding, barrier->address));
    }
}

/* Only the block that receives a copy can see it end. */
static void check_pushes(const struct block_record *cta)
{
    const uint32_t rank = cta->shared.rank;
    for (size_t i = cta->shared.cluster->mbarriers.count; i--;) {
        const struct mbarrier_record *record = &cta->shared.cluster->mbarriers.at[i];
        struct pending_finding *finding = record->pushes && record->object->rank != rank &&
                                                  record->pushes[rank].time > cta->departed->at[record->agent]
                                              ? begin(cta, record->pushes[rank], "copy issued")
                                              : NULL;
        if (!finding)
            continue;
        finding_message(
            finding, "block %u of a cluster may exit while a bulk copy to another block still reads its shared memory",
            rank);
        finding_help(finding,
                     "call `cluster.sync()` after the receiving block has waited for the copy, before any block exits");
    }
}

static void check_visitors(const struct block_record *cta)
{
    for (uint32_t thread = 0; cta->visits && thread < cta->shared.cluster->clocks.threads; thread++) {
        struct pending_finding *finding = cta->visits[thread].time > cta->departed->at[thread]
                                              ? begin(cta, cta->visits[thread], "accessed from another block")
                                              : NULL;
        if (!finding)
            continue;
        finding_message(finding, "block %u of a cluster may exit while another block still uses its shared memory",
                        cta->shared.rank);
        finding_help(
            finding,
            "call `cluster.sync()` after the last access to another block's shared memory, before any block exits");
    }
}

static void check_started(struct cluster_record *cluster, const struct event *event)
{
    const struct warp_record *warp = &cluster->warps[event->warp];
    const struct block_record *peer = &cluster->ctas[event->memory.access->rank];
    if (peer == warp->cta || !warp->order || block_has_started(peer, warp, first_lane(event->lanes)))
        return;
    struct pending_finding *finding =
        finding_event(cluster, event, RULE_EXIT_IN_FLIGHT, OP_COUNT, "accessed from another block");
    if (!finding)
        return;
    finding_message(finding,
                    "the shared memory of block %u of a cluster is accessed before that block is known to have started",
                    peer->shared.rank);
    finding_help(finding, "call `cluster.sync()` before the first access to another block's shared memory");
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    if (event->kind == EVENT_SHARED_ACCESS) {
        check_started(cluster, event);
        return;
    }
    for (uint32_t rank = 0; event->is_complete && cluster->warps->order && rank < cluster->state->cluster_blocks;
         rank++) {
        const struct block_record *cta = &cluster->ctas[rank];
        for (uint32_t w = 0; w < cluster->state->block_warps; w++)
            check_stores(cta, &cta->warps[w]);
        check_loads(cta);
        check_pushes(cta);
        check_visitors(cta);
    }
}

const struct rule exit_in_flight = {ON(END) | ON(SHARED_ACCESS), .on_event = on_event};
