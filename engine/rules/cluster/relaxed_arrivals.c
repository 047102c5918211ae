/*
 * A relaxed arrival at a barrier says that a thread has come so far, and the clocks count it so. It does not publish
 * the thread's stores: that takes a release or a fence, by it or by a thread that knows of them.
 */
#include "engine/rules/cluster/checks.h"

#include "engine/analysis/global/global.h"

/* For each warp, the time up to which its stores are published within its block, and within its cluster. */
struct published {
    uint32_t in_block, in_cluster;
    uint32_t last_store;
    /* The first warp's speak for all. The latter: some store may not be published in its block, or in its cluster. */
    bool has_stored_remotely, may_have_news[2];
};

static void raise_published(struct published *warp, uint32_t time, bool to_cluster)
{
    warp->in_block = time > warp->in_block ? time : warp->in_block;
    warp->in_cluster = to_cluster && time > warp->in_cluster ? time : warp->in_cluster;
}

static void publish(struct cluster_record *cluster, struct published *warps, const struct event *event, bool to_cluster)
{
    uint32_t times[MAX_CLUSTER_WARPS];
    if (HAS_FAST_PATHS && !warps->may_have_news[to_cluster]) {
        raise_published(&warps[event->warp], event->lanes ? cluster->warps[event->warp].order->now : 0, to_cluster);
        return;
    }
    warp_known_times(&cluster->warps[event->warp], event->lanes, times);
    warps->may_have_news[to_cluster] = false;
    for (uint32_t w = 0; w < cluster->warp_count; w++) {
        raise_published(&warps[w], times[w], to_cluster);
        warps->may_have_news[to_cluster] |=
            warps[w].last_store > (to_cluster ? warps[w].in_cluster : warps[w].in_block);
    }
}

static void check_read(struct cluster_record *cluster, const struct published *warps, const struct event *event)
{
    const struct access *access = event->memory.access;
    const struct warp_record *reader = &cluster->warps[event->warp];
    FOR_LANES (lane, access->mask) {
        const uint32_t address = (uint32_t)access->address.at[lane];
        const bool is_global = access->space == PTX_GLOBAL;
        const struct stamp write = is_global ? contested_last_write(cluster, access->address.at[lane])
                                             : shadow_last_write(&cluster->ctas[access->rank].shared.shadow, address);
        const struct warp_record *writer = &cluster->warps[write.thread / WARP_LANES];
        const struct insn *store = insn_of(cluster->state, write.site);
        const uint32_t published =
            writer->cta == reader->cta ? warps[writer->index].in_block : warps[writer->index].in_cluster;
        if (write.time <= published || stamp_is_async(write) || writer == reader || store->op == OP_MBAR_INIT ||
            store->memory.strength != WEAK || reader->order->clock[lane]->at[write.agent] < write.time)
            continue;
        const struct shared_variable *variable = is_global ? NULL : launch_variable_at(cluster->state, address);
        struct pending_finding *finding =
            finding_uncut(cluster, is_global ? RULE_GLOBAL_RACE : RULE_SHARED_RACE, (uintptr_t)variable,
                          hash_mix(write.site, access->step->site), 1);
        if (!finding)
            return;
        finding->data.severity = SEVERITY_WARNING;
        finding_site_now(finding, reader, access->step->site, lane, "read");
        finding_site(finding, write, "written");
        finding_message(finding, "%s is read after another thread's store that only a relaxed arrival orders",
                        is_global ? words_buffer(finding, access->region) : words_variable(finding, variable));
        finding_note(finding, "a relaxed arrival does not make earlier stores visible");
        if (!is_global)
            finding_picture(finding, variable, address, access->size_bytes, 1);
        finding_help(finding, "leave out `.relaxed`, or fence before the arrival");
        return;
    }
}

void relaxed_arrivals_event(struct cluster_record *cluster, const struct event *event)
{
    const struct code *code = cluster->state->code;
    const struct insn *insn = event->step->insn;
    if (!cluster->warps->order ||
        !(code->relaxes_mbarriers || (code->relaxes_cluster_barrier && cluster->state->cluster_blocks > 1)))
        return;
    struct published *warps = rule_state(cluster, RULE_SHARED_RACE, cluster->warp_count * sizeof *warps);
    const struct access *access = event->memory.access;
    const bool is_access =
        event->kind == EVENT_SHARED_ACCESS || event->kind == EVENT_GLOBAL_ACCESS || event->kind == EVENT_FLAG_ACCESS;
    if (is_access && access->role == ROLE_WRITE && access->performer == BY_THREAD) {
        warps[event->warp].last_store = cluster->warps[event->warp].order->now;
        warps->may_have_news[false] = warps->may_have_news[true] = true;
    }
    if (event->kind == EVENT_SHARED_ACCESS) {
        const bool is_remote = &cluster->ctas[access->rank] != cluster->warps[event->warp].cta;
        const bool is_plain = insn->op == OP_LOAD || insn->op == OP_STORE || insn->op == OP_LDMATRIX ||
                              insn->op == OP_TMEM_MMA || insn->op == OP_TMEM_COPY;
        warps->has_stored_remotely |= is_plain && is_remote && access->role == ROLE_WRITE;
        if (is_plain && access->role == ROLE_READ &&
            (is_remote || warps->has_stored_remotely || code->relaxes_mbarriers))
            check_read(cluster, warps, event);
    } else if (event->kind == EVENT_GLOBAL_ACCESS) {
        if (insn->op == OP_LOAD && access->role == ROLE_READ)
            check_read(cluster, warps, event);
    } else if (event->kind == EVENT_BARRIER_ARRIVE) {
        publish(cluster, warps, event, false);
    } else if (event->kind == EVENT_FLAG_ACCESS) {
        if (exempt(EXEMPT_UNFENCED_FLAG, access->role >= ROLE_ATOMIC))
            publish(cluster, warps, event, true);
    } else if (event->kind == EVENT_MBARRIER_ARRIVED || insn->op == OP_CLUSTER_ARRIVE || insn->op == OP_FENCE) {
        if (insn->memory.releases || insn->op == OP_ASYNC_STORE)
            publish(cluster, warps, event, insn->op != OP_FENCE || insn->memory.scope >= SCOPE_CLUSTER);
    } else if (event->step->op == OP_EXIT || event->step->op == OP_RETURN) {
        publish(cluster, warps, event, true);
    }
}
