/* deadlock: every thread waits, and nothing that could release one is left to run. */
#include "engine/rules/report/rule.h"

enum { MAX_WAITS = 4 };

/* The most telling waits, each with all the threads that wait at its instruction. */
struct waits {
    struct chosen_wait {
        const struct wait *wait;
        uint32_t threads;
    } at[MAX_WAITS];
    size_t count;
    bool has_tensor_memory;
};

/* The wait that says most about the cause scores highest. */
static unsigned interest(const struct waits *waits, const struct wait *wait)
{
    const struct mbarrier *barrier = wait->mbarrier;
    if (barrier)
        return barrier->promised_bytes != barrier->delivered_bytes ? 5 : barrier->pending != barrier->expected ? 3 : 1;
    /* Idle threads often wait at a closing barrier. With tensor memory nearly every kernel has one. */
    const bool is_closing = wait->state == AT_CLUSTER_BARRIER ||
                            (waits->has_tensor_memory && (wait->state == AT_BARRIER || wait->state == GATHERING));
    return wait->state == PARKED || wait->state == FOR_COLUMNS || wait->state == FOR_PEER ? 4 : is_closing ? 0 : 2;
}

static void count_wait(struct waits *waits, const struct wait *wait)
{
    struct chosen_wait chosen = {wait, __builtin_popcount(wait->lanes)};
    size_t i = 0;
    while (i < waits->count && waits->at[i].wait->step != wait->step)
        i++;
    if (i < waits->count)
        chosen.threads = waits->at[i].threads += chosen.threads;
    else if (waits->count < MAX_WAITS)
        waits->at[waits->count++] = chosen;
    else
        i = MAX_WAITS - 1;
    if (interest(waits, wait) > interest(waits, waits->at[i].wait))
        waits->at[i] = chosen;
    for (; i && interest(waits, waits->at[i].wait) > interest(waits, waits->at[i - 1].wait); i--) {
        chosen = waits->at[i];
        waits->at[i] = waits->at[i - 1];
        waits->at[i - 1] = chosen;
    }
}

static const char *describe_mbarrier(struct pending_finding *finding, const struct mbarrier_record *record)
{
    const struct mbarrier *barrier = record->object;
    const char *place = words_shared_place(finding, barrier->address);
    unsigned long long promised = barrier->promised_bytes, delivered = barrier->delivered_bytes;
    if (promised == delivered)
        return arena_format(finding->arena, "the mbarrier at %s, which has had %u of its %u arrivals in phase %u",
                            place, barrier->expected - barrier->pending, barrier->expected, barrier->phase);
    if (!delivered)
        return arena_format(finding->arena,
                            "the mbarrier at %s, which expects %llu bytes in phase %u; no copy delivers any", place,
                            promised, barrier->phase);
    return arena_format(finding->arena,
                        "the mbarrier at %s, which expects %llu bytes in phase %u; the copy on %s brings them to %llu",
                        place, promised, barrier->phase, words_line(finding, record->last_delivery.site), delivered);
}

static const char *describe(struct pending_finding *finding, const struct cluster_record *cluster,
                            const struct wait *wait)
{
    if (wait->mbarrier)
        return describe_mbarrier(finding, mbarrier_record(cluster, wait->mbarrier));
    switch (wait->state) {
    case AT_BARRIER:
        return arena_format(finding->arena, "block barrier %u, at which %u of %u threads have arrived", wait->barrier,
                            wait->arrived, wait->participants);
    case AT_CLUSTER_BARRIER:
        return "the cluster barrier, which other threads never reach";
    case AT_WARPGROUP:
        return "the other warps of their warpgroup";
    case FOR_REGISTERS:
        return arena_format(finding->arena, "%u registers each, which no warp of their block gives up",
                            wait->step->insn->number);
    case FOR_COLUMNS:
        return "columns of tensor memory that their block holds, and never frees";
    case FOR_PEER:
        return arena_format(finding->arena, "a warp of the peer block to execute `%s` too",
                            source_api_name(wait->step->insn));
    case GATHERING:
        return "the other lanes of their warp";
    default:
        return wait->step->op == OP_ENDLESS ? "a loop condition that never changes"
                                            : "a word in memory that no thread is left to change";
    }
}

static void explain_grid(struct pending_finding *finding, const struct deadlock *deadlock)
{
    const struct launch_state *state = finding->state;
    const struct launch *launch = state->launch;
    unsigned long long blocks = state->cluster_count * state->cluster_blocks;
    if (deadlock->clusters_unstarted) {
        struct residency_picture picture = {blocks, launch->resident_blocks, launch->sm_count,
                                            launch->sm_count ? launch->resident_blocks / launch->sm_count : 0};
        finding->data.residency = arena_copy(finding->arena, &picture, sizeof picture);
        finding_message(
            finding,
            "resident blocks wait for blocks that cannot start until they finish: the grid has %llu, and %u fit",
            blocks, launch->resident_blocks);
        finding_help(
            finding,
            "launch at most %u blocks, cooperatively and with a grid-stride loop, or split the kernel in two launches",
            launch->resident_blocks);
    } else if (deadlock->clusters_finished) {
        finding_site_in(finding, deadlock->exit_cluster, (struct stamp){.site = deadlock->exit_site}, "exited");
        finding_message(finding, "blocks wait for the whole grid, but %llu of its %llu have exited without arriving",
                        (unsigned long long)deadlock->clusters_finished * state->cluster_blocks, blocks);
        finding_help(finding, "every block must reach a grid barrier: guard the work instead of returning early");
    } else {
        finding_help(finding,
                     "make every block arrive as often as the others wait, and check the count that they wait for");
    }
}

static void advise(struct pending_finding *finding, const struct cluster_record *cluster, const struct wait *wait)
{
    const struct mbarrier *barrier = wait->mbarrier;
    const struct mbarrier_record *record = barrier ? mbarrier_record(cluster, barrier) : NULL;
    if (barrier && barrier->promised_bytes != barrier->delivered_bytes) {
        if (barrier->promised_bytes)
            finding_site(finding, record->last_promise, "bytes expected");
        if (record->last_delivery.time > barrier->completions)
            finding_site(finding, record->last_delivery, "bytes delivered");
        finding_help(finding,
                     "expect exactly the bytes that this phase's copies deliver: a tensor copy delivers its whole "
                     "box, even over the edge, and a bulk copy a multiple of 16");
    } else if (barrier) {
        finding_site(finding, record->init, "initialised");
        finding_help(finding,
                     "make the mbarrier's count equal the arrivals of each phase, and flip the parity waited for "
                     "each time that the barrier is reused");
    } else if (wait->state == FOR_REGISTERS) {
        finding_help(finding,
                     "the block starts with %u registers for each thread: the counts of all its `setmaxnreg` must "
                     "average no more",
                     cluster->state->launch->registers);
    } else if (wait->state == FOR_COLUMNS) {
        finding_help(finding, "a multiprocessor has %d columns: have one warp allocate, once, and share the address",
                     TMEM_COLUMNS);
    } else if (wait->state == FOR_PEER) {
        finding_help(finding, "with `.cta_group::2` one warp of each block of the pair must execute it, on the same "
                              "side of every barrier");
    } else if (wait->state == AT_BARRIER) {
        finding_help(finding,
                     "every thread that the barrier counts must reach it: if only some warps come here, give them "
                     "a named barrier with their own thread count");
    } else {
        finding_help(finding, "make sure that the threads which must release this wait can get there first");
    }
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    struct waits waits = {.has_tensor_memory = cluster->state->code->uses_tensor_memory};
    for (size_t i = 0; i < event->deadlock->wait_count; i++)
        count_wait(&waits, &event->deadlock->waits[i]);
    struct pending_finding *finding = waits.count ? finding_begin(cluster, RULE_DEADLOCK, 0, 0, 1) : NULL;
    if (!finding)
        return;
    const struct wait *chief = waits.at[0].wait;
    finding_message(finding, "threads wait forever for %s", describe(finding, cluster, chief));
    for (size_t i = 0; i < (chief->on_global_word ? 1 : waits.count); i++) {
        const struct wait *wait = waits.at[i].wait;
        finding_site_now(finding, &cluster->warps[wait->warp], wait->step->site, first_lane(wait->lanes), "awaited");
        if (!chief->on_global_word)
            finding_note(finding, "%u %s on %s for %s", waits.at[i].threads,
                         waits.at[i].threads == 1 ? "thread waits" : "threads wait",
                         words_line(finding, wait->step->site), describe(finding, cluster, wait));
    }
    if (chief->on_global_word)
        explain_grid(finding, event->deadlock);
    else
        advise(finding, cluster, chief);
}

const struct rule deadlock = {ON(DEADLOCK), .on_event = on_event};
