/* exit-in-flight: a block's shared memory is given away once its last thread has exited. */
#include "engine/rules/report/rule.h"

static struct draft *begin(const struct block_record *cta, struct stamp user, const char *label)
{
    struct unit_record *unit = cta->shared.unit;
    struct draft *draft = draft_begin(unit, RULE_EXIT_IN_FLIGHT, insn_of(unit->world, user.site)->op, user.site, 1);
    if (draft) {
        draft_site(draft, user, label);
        draft_site(draft, (struct stamp){.site = cta->warps->exit_site, .thread = cta->warps->index * WARP_LANES},
                   "exited");
    }
    return draft;
}

static void check_stores(const struct block_record *cta, const struct warp_record *warp)
{
    for (unsigned lane = 0; warp->bulk && lane < WARP_LANES; lane++) {
        const struct bulk_queue *queue = &warp->bulk[lane];
        struct draft *draft = queue->finished < queue->issued ? begin(cta, queue->newest, "store issued") : NULL;
        if (!draft)
            continue;
        draft_message(draft, "a block exits while a bulk store may still be reading its shared memory");
        draft_help(draft, "have the issuing thread run `cp.async.bulk.commit_group` and `cp.async.bulk.wait_group.read "
                          "0` before it exits");
    }
}

static void check_loads(const struct block_record *cta)
{
    for (size_t i = cta->shared.unit->mbarriers.count; i--;) {
        const struct mbarrier_record *record = &cta->shared.unit->mbarriers.at[i];
        const struct mbarrier *barrier = record->object;
        struct draft *draft = barrier->rank == cta->shared.rank && record->last_delivery.time > barrier->awaited
                                  ? begin(cta, record->last_delivery, "copy issued")
                                  : NULL;
        if (!draft)
            continue;
        draft_message(draft, "a block exits while a bulk copy may still be writing its shared memory");
        draft_help(draft, "wait on the mbarrier at %s before the block ends, or do not prefetch past the last tile",
                   words_shared_place(draft, barrier->address));
    }
}

static void check_visitors(const struct block_record *cta)
{
    for (uint32_t thread = 0; cta->visits && thread < cta->shared.unit->clocks.threads; thread++) {
        struct draft *draft = cta->visits[thread].time > cta->departed->at[thread]
                                  ? begin(cta, cta->visits[thread], "accessed from another block")
                                  : NULL;
        if (!draft)
            continue;
        draft_message(draft, "block %u of a cluster may exit while another block still uses its shared memory",
                      cta->shared.rank);
        draft_help(
            draft,
            "call `cluster.sync()` after the last access to another block's shared memory, before any block exits");
    }
}

static void on_event(struct unit_record *unit, const struct event *event)
{
    for (uint32_t rank = 0; event->is_complete && unit->warps->order && rank < unit->world->cluster_blocks; rank++) {
        const struct block_record *cta = &unit->ctas[rank];
        for (uint32_t w = 0; w < unit->world->block_warps; w++)
            check_stores(cta, &cta->warps[w]);
        check_loads(cta);
        check_visitors(cta);
    }
}

const struct rule exit_in_flight = {ON(END), .on_event = on_event};
