/* barrier-divergence: live threads do not all reach the same barrier or warp-wide instruction. */
#include "engine/rules/report/rule.h"

/* Warps may meet at a barrier by different instructions. It is a slip if one then comes to the other's instruction. */
struct pairing {
    uint32_t cluster_arrived; /* lanes that have not waited since */
    uint32_t from, with;      /* a warp's last barrier, and the other warps' plus 1 if that was another */
    uint32_t
        other_site[BLOCK_BARRIERS]; /* in a block's first warp: an instruction other than the first to come, plus 1 */
};

enum slip {
    STRAY_LANES,
    SPLIT_WARP,
    SKIPPED_BARRIER,
    REPEATED_ARRIVAL,
    RAGGED_COUNT,
    OTHER_COUNT,
    CLUSTER_TURN,
    OTHER_OPERANDS
};

static struct pending_finding *begin(struct cluster_record *cluster, const struct event *event, enum slip slip,
                                     const struct step *step, uint32_t lanes)
{
    struct pending_finding *finding =
        finding_uncut(cluster, RULE_BARRIER_DIVERGENCE, 0, (uint64_t)step->site << 8 | slip, __builtin_popcount(lanes));
    if (finding)
        finding_site_now(finding, &cluster->warps[event->warp], step->site, first_lane(lanes), "reached");
    return finding;
}

static void check_lanes(struct cluster_record *cluster, const struct event *event)
{
    struct pending_finding *finding = begin(cluster, event, STRAY_LANES, event->step, event->lanes);
    if (!finding)
        return;
    finding_message(finding, "only lanes 0x%08x of a warp reach `%s`; the others %s", event->lanes,
                    event->step->insn->ptx->mnemonic->text,
                    event->absent ? "are alive and never come" : "go past it, or do not exist");
    finding_help(finding,
                 event->step->insn->aligned
                     ? "every lane of the warp must execute it: move it out of the branch, and mask the results instead"
                     : "move it out of the branch, or name only the lanes that come in its mask");
}

static void explain_two_barriers(struct pending_finding *finding, const char *who, struct stamp other, uint32_t site)
{
    if (!finding)
        return;
    finding_site(finding, other, "reached instead");
    finding_message(finding, "%s wait at different `__syncthreads()` calls, on %s and %s", who,
                    words_line(finding, other.site), words_line(finding, site));
    finding_help(finding, "move the barrier out of the branch or loop that only some threads take");
}

static void check_counts(struct cluster_record *cluster, const struct event *event, uint32_t first_warp)
{
    const struct block_barrier *barrier = event->barrier.state;
    const uint32_t threads = event->barrier.threads, whole = cluster->state->block_warps * WARP_LANES;
    struct pending_finding *finding;
    if (threads % WARP_LANES && (finding = begin(cluster, event, RAGGED_COUNT, event->step, event->lanes))) {
        finding_message(finding, "a barrier counts %u threads, which is no multiple of the warp size", threads);
        finding_help(finding, "count whole warps: 32 threads for each one that takes part");
    }
    if (barrier->warps >> (event->warp - first_warp) & 1 &&
        (finding = begin(cluster, event, REPEATED_ARRIVAL, event->step, event->lanes))) {
        finding_message(
            finding, "a warp arrives at barrier %u again before it has completed, and is counted in place of another",
            event->barrier.number);
        finding_help(finding, "after `bar.arrive`, wait on a second barrier for the other warps before arriving again");
    }
    if (barrier->arrived && threads != barrier->expected &&
        (finding = begin(cluster, event, OTHER_COUNT, event->step, event->lanes))) {
        finding_site(finding, stamp_now(&cluster->warps[first_warp + first_lane(barrier->warps)], barrier->site, 0),
                     "reached");
        finding_message(finding, "warps meet at one barrier with different thread counts: %u and %u",
                        threads ? threads : whole, barrier->expected ? barrier->expected : whole);
        finding_help(finding,
                     "give every warp the same count, and give barriers with different members different numbers; "
                     "`__syncthreads()` uses number 0");
    }
}

/* An instruction's `number` says that it must be the same one in all threads. */
static void on_arrival(struct cluster_record *cluster, const struct event *event, struct pairing *pairings)
{
    const struct warp_record *warp = &cluster->warps[event->warp];
    const struct step *step = event->step, *other = event->barrier.other;
    const struct block_barrier *barrier = event->barrier.state;
    struct pairing *own = &pairings[event->warp];
    if (other && other->insn->number)
        explain_two_barriers(begin(cluster, event, SPLIT_WARP, other, event->barrier.other_lanes), "lanes of one warp",
                             stamp_now(warp, step->site, first_lane(event->lanes & ~event->barrier.other_lanes)),
                             other->site);
    check_counts(cluster, event, warp->cta->warps->index);
    if (own->with == step->site + 1 && step->insn->number)
        explain_two_barriers(begin(cluster, event, SKIPPED_BARRIER, step, event->lanes), "warps of one block",
                             stamp_now(warp, own->from, 0), step->site);
    own->with = 0;
    if (barrier->arrived && barrier->site != step->site && step->insn->number)
        pairings[warp->cta->warps->index].other_site[event->barrier.number] = step->site + 1;
}

static void on_completion(const struct event *event, struct pairing *block)
{
    const struct block_barrier *barrier = event->barrier.state;
    uint32_t *other_site = &block->other_site[event->barrier.number];
    FOR_LANES (index, *other_site && !barrier->expected ? barrier->warps : 0) {
        uint32_t site = event->barrier.sites[index];
        if (site == NONE)
            continue;
        block[index].from = site;
        block[index].with = site == barrier->site ? *other_site : barrier->site + 1;
    }
    *other_site = 0;
}

/* Each thread arrives and waits in turn. */
static void check_cluster_turn(struct cluster_record *cluster, const struct event *event, uint32_t *arrived)
{
    const bool arrives = event->kind == EVENT_INSTRUCTION;
    const uint32_t wrong = event->lanes & (arrives ? *arrived : ~*arrived);
    *arrived = arrives ? *arrived | event->lanes : *arrived & ~event->lanes;
    struct pending_finding *finding = wrong ? begin(cluster, event, CLUSTER_TURN, event->step, wrong) : NULL;
    if (!finding)
        return;
    finding_message(finding, arrives ? "a thread arrives at the cluster barrier again without having waited"
                                     : "a thread waits at the cluster barrier without having arrived");
    finding_help(finding, "pair each `barrier.cluster.arrive` with one `barrier.cluster.wait`, in every thread");
}

/* The four warps make one product, of the same matrices. */
static void check_descriptors(struct cluster_record *cluster, const struct event *event)
{
    enum { DESCRIPTORS = 2 };
    const struct warp_record *warp = &cluster->warps[event->warp];
    const uint32_t first = event->warp - (uint32_t)(warp - warp->cta->warps) % WARPGROUP_WARPS;
    for (unsigned i = event->step->insn->wgmma.a_register_count != 0; i < DESCRIPTORS; i++) {
        if (cluster_operand(cluster->running, event->warp, event->step, i)->value.at[0] ==
            cluster_operand(cluster->running, first, event->step, i)->value.at[0])
            continue;
        struct pending_finding *finding = begin(cluster, event, OTHER_OPERANDS, event->step, event->lanes);
        if (!finding)
            return;
        finding_message(finding, "the warps of a warpgroup give one wgmma different descriptors for matrix %c",
                        'A' + i);
        finding_help(
            finding,
            "make descriptors from the warpgroup's index, and not the warp's: the hardware gives each warp its rows");
    }
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    if (event->kind == EVENT_INSTRUCTION && event->step->op != OP_CLUSTER_ARRIVE)
        return;
    struct pairing *pairings = rule_state(cluster, RULE_BARRIER_DIVERGENCE, cluster->warp_count * sizeof *pairings);
    if (event->kind == EVENT_INSTRUCTION || event->kind == EVENT_CLUSTER_RESUME)
        check_cluster_turn(cluster, event, &pairings[event->warp].cluster_arrived);
    else if (event->kind == EVENT_WGMMA_STARTED)
        check_descriptors(cluster, event);
    else if (event->kind == EVENT_PART_OF_WARP)
        check_lanes(cluster, event);
    else if (event->kind == EVENT_BARRIER_ARRIVE)
        on_arrival(cluster, event, pairings);
    else
        on_completion(event, &pairings[event->warp]);
}

const struct rule barrier_divergence = {ON(INSTRUCTION) | ON(CLUSTER_RESUME) | ON(WGMMA_STARTED) | ON(PART_OF_WARP) |
                                            ON(BARRIER_ARRIVE) | ON(BARRIER_COMPLETE),
                                        .on_event = on_event};
