/*
 * Warnings of what the ISA asks for and CUTLASS and Triton leave out: tcgen05.fence, tcgen05.wait::ld before a loaded
 * register is used, and a cluster barrier before a pair's allocation. Their own instructions are left to --pedantic.
 */
#include "engine/rules/tcgen05/checks.h"

/* `site` is the tcgen05 instruction that lacks something. */
static struct pending_finding *warn(struct cluster_record *cluster, const struct event *event, enum rule_id rule,
                                    uint32_t site, const char *label)
{
    if (!cluster->group->pedantic &&
        exempt(EXEMPT_UNFENCED_TCGEN05, source_is_generated(insn_of(cluster->state, site))))
        return NULL;
    struct pending_finding *finding =
        finding_event(cluster, event, rule, OP_TMEM_FENCE_AFTER + (site != event->step->site), label);
    if (finding)
        finding->data.severity = SEVERITY_WARNING;
    return finding;
}

static void note_knowledge(struct cluster_record *cluster, struct warp_fences *fences, const struct event *event)
{
    const struct clocks *clocks = &cluster->clocks;
    const struct clock *last = NULL;
    fences->known =
        fences->known ? fences->known : ARENA_NEW(cluster->arena, uint32_t, clocks->agents - clocks->first_extra);
    FOR_LANES (lane, event->lanes) {
        const struct clock *clock = cluster->warps[event->warp].order->clock[lane];
        for (uint32_t i = 0; clock != last && clocks->first_extra + i < clocks->next_extra; i++)
            fences->known[i] = clock->at[clocks->first_extra + i] > fences->known[i]
                                   ? clock->at[clocks->first_extra + i]
                                   : fences->known[i];
        last = clock;
    }
}

/* A commit stands for the fence before. */
static void check_pair(struct cluster_record *cluster, const struct tensor_memory *memory, const struct event *event,
                       struct stamp earlier)
{
    const struct warp_fences *theirs = &memory->warps[earlier.thread / WARP_LANES], *own = &memory->warps[event->warp];
    const struct insn *insn = insn_of(cluster->state, earlier.site);
    const bool lacks_before = insn->op == OP_TMEM_LOAD ? theirs->loads < earlier.time
                                                       : insn->op == OP_TMEM_STORE && theirs->stores < earlier.time;
    if (!lacks_before && own->known && own->known[earlier.agent - cluster->clocks.first_extra] >= earlier.time)
        return;
    struct pending_finding *finding =
        warn(cluster, event, RULE_MISSING_PROXY_FENCE, lacks_before ? earlier.site : event->step->site, "issued");
    if (!finding)
        return;
    const char *fence = lacks_before ? "before" : "after";
    finding_site(finding, earlier, "issued before");
    finding_message(finding, "%s follows %s on the same tensor memory, with no `tcgen05.fence::%s_thread_sync` between",
                    words_instruction(finding, event->step->insn), words_instruction(finding, insn), fence);
    finding_note(finding, "a barrier alone does not keep the assembler from moving tcgen05 instructions");
    finding_help(finding, "execute `tcgen05.fence::%s_thread_sync` just %s the %s that orders the two", fence, fence,
                 lacks_before ? "arrival or barrier" : "wait or barrier");
}

/* An access that is not ordered at all is a conflict in the shadow. */
static void check_fences(struct cluster_record *cluster, const struct tensor_memory *memory, const struct event *event)
{
    const struct warp_record *warp = &cluster->warps[event->warp];
    const struct block_columns *block = &memory->blocks[event->columns.rank];
    const struct actor actor = tensor_cores_actor(warp, event->step, first_lane(event->lanes));
    const uint32_t *known = warp->order->clock[first_lane(event->lanes)]->at;
    for (size_t i = 0; i < block->uses.count; i++) {
        const struct tile_use *use = &block->uses.at[i];
        const uint32_t agent = use->stamp.agent;
        const bool is_own =
            agent == actor.stamp.agent || agent == warp->tmem_loads.agent || agent == warp->tmem_stores.agent;
        if (!is_own && (use->writes || event->columns.use == COLUMNS_WRITTEN) && known[agent] >= use->stamp.time &&
            tiles_overlap(&use->tile, event->columns.tile))
            check_pair(cluster, memory, event, use->stamp);
    }
}

static void check_loaded(struct cluster_record *cluster, const struct warp_fences *fences, const struct event *event)
{
    if (event->flight <= cluster->warps[event->warp].tmem_loads.awaited || event->step->may_not_run ||
        cluster->state->code->debug)
        return;
    struct pending_finding *finding = warn(cluster, event, RULE_READ_BEFORE_WAIT, fences->load_site, "used");
    if (!finding)
        return;
    struct stamp load = event_stamp(cluster, event);
    load.site = fences->load_site;
    finding_site(finding, load, "loaded");
    finding_message(finding, "a register is used before the `tcgen05.wait::ld` for the load that fills it");
    finding_note(finding, "the use waits for that one register's load, and orders nothing else");
    finding_help(finding, "execute `tcgen05.wait::ld.sync.aligned` between the load and the first use");
}

static void check_peer_started(struct cluster_record *cluster, const struct event *event)
{
    const struct warp_record *warp = &cluster->warps[event->warp];
    if (block_has_started(&cluster->ctas[warp->cta->shared.rank ^ 1], warp, first_lane(event->lanes)))
        return;
    struct pending_finding *finding = warn(cluster, event, RULE_TENSOR_MEMORY, event->step->site, "allocated");
    if (!finding)
        return;
    finding_message(finding, "a pair's tensor memory is allocated before the peer block is known to have started");
    finding_help(finding, "put a cluster barrier before `tcgen05.alloc.cta_group::2`");
}

void fences_event(struct cluster_record *cluster, struct tensor_memory *memory, const struct event *event)
{
    const struct warp_record *warp = &cluster->warps[event->warp];
    struct warp_fences *fences = &memory->warps[event->warp];
    const enum op op = event->step->op;
    if (event->kind == EVENT_ACCUMULATOR_READ) {
        check_loaded(cluster, fences, event);
    } else if (event->kind == EVENT_COLUMNS) {
        if (event->columns.use >= COLUMNS_READ)
            check_fences(cluster, memory, event);
        else if (op == OP_TMEM_ALLOCATE && event->step->insn->memory.tcgen05.for_pair)
            check_peer_started(cluster, event);
    } else if (op == OP_TMEM_LOAD) {
        fences->load_site = event->step->site;
    } else if (op == OP_TMEM_FENCE_AFTER) {
        note_knowledge(cluster, fences, event);
    } else if (op == OP_TMEM_FENCE_BEFORE) {
        fences->loads = warp->tmem_loads.issued;
        fences->stores = warp->tmem_stores.issued;
    }
}
