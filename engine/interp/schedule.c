/* Takes a group's clusters in turn, and works out what it means when they all wait. */
#include "engine/interp/memory/access.h"

#include "base/threads.h"

enum {
    ROUNDS_FOR_PROOF = 5, /* with no progress, before any wait is called endless */
    MAX_PATIENCE_SHIFT = 12,
    MAX_PROBED_CLUSTERS = 64,
    HELD_SIGNALS = 256,
    MOST_TURNS_FOR_HOLDING = 16384, /* each signal that is let go alone costs every live cluster a turn */
    IDLE_STEPS_REHEARSING = 2000000,
    IDLE_STEPS_EXECUTING = 200000000,
};
/* Whatever the budget, a loop that runs this long in one cluster is taken not to end. */
#define MAX_CLUSTER_STEPS UINT64_C(2000000000)

struct schedule {
    struct group *group;
    struct roster roster;
    struct worker *const *workers;
    unsigned worker_count;
    uint64_t capacity;
    uint32_t idle_rounds;
    uint64_t idle_steps, turns_for_holding;

    pthread_mutex_t lock; /* over the rest, and the group */
    struct cluster *due, *waiting, **waiting_end;
    uint64_t started, live, progress;
    bool stopped;
    uint64_t exit_cluster;
    uint32_t exit_site;
    uint32_t exit_arrivals; /* at grid.sync(): no block that has ended made fewer */
};

static uint64_t steps_left(const struct schedule *schedule)
{
    uint64_t spent = schedule->group->steps_run, budget = schedule->roster.budget_steps;
    return spent < budget ? budget - spent : 0;
}

/* The next cluster to run in this round, or NULL with `*id` set for a new one. False if there is none. */
static bool take_turn(struct schedule *schedule, struct cluster **cluster, uint64_t *id, uint64_t *allowance)
{
    pthread_mutex_lock(&schedule->lock);
    *cluster = schedule->stopped ? NULL : schedule->due;
    *allowance = steps_left(schedule);
    bool starts = !*cluster && !schedule->stopped && schedule->started < schedule->roster.count &&
                  schedule->live < schedule->capacity;
    if (*cluster)
        schedule->due = (*cluster)->next;
    if (starts) {
        const uint64_t wave = schedule->roster.count < schedule->capacity ? schedule->roster.count : schedule->capacity,
                       at = schedule->group->is_contrary && schedule->started < wave ? wave - 1 - schedule->started
                                                                                     : schedule->started;
        *id = schedule->roster.clusters ? schedule->roster.clusters[at] : at;
        schedule->started++;
        schedule->group->clusters_started++;
        schedule->live++;
    }
    pthread_mutex_unlock(&schedule->lock);
    return *cluster || starts;
}

static void note_exit(struct schedule *schedule, const struct cluster *cluster)
{
    if (schedule->group->clusters_finished > 1 && cluster->ctas->grid_arrivals > schedule->exit_arrivals)
        return;
    schedule->exit_site = cluster->warps[0].exit_site;
    schedule->exit_cluster = cluster->id;
    schedule->exit_arrivals = cluster->ctas->grid_arrivals;
}

static void end_turn(struct schedule *schedule, struct cluster *cluster, bool over, uint64_t steps, uint64_t progress)
{
    struct group *group = schedule->group;
    pthread_mutex_lock(&schedule->lock);
    group->steps_run += steps;
    schedule->progress += progress + over;
    if (!over) {
        cluster->next = NULL;
        *schedule->waiting_end = cluster;
        schedule->waiting_end = &cluster->next;
    } else if (cluster->live_warps) {
        group->out_of_steps |= !cluster->halted;
        schedule->stopped = true;
    } else {
        group->clusters_finished++;
        schedule->live--;
        note_exit(schedule, cluster);
    }
    pthread_mutex_unlock(&schedule->lock);
}

static void take_turns(struct schedule *schedule, struct worker *worker)
{
    struct cluster *cluster;
    uint64_t id = 0, allowance;
    uint32_t shift = 2 * schedule->idle_rounds < MAX_PATIENCE_SHIFT ? 2 * schedule->idle_rounds : MAX_PATIENCE_SHIFT;
    while (take_turn(schedule, &cluster, &id, &allowance)) {
        uint64_t steps = cluster ? cluster->steps_run : 0, progress = cluster ? cluster->progress : 0;
        cluster = cluster ? cluster : cluster_start(schedule->group, worker, id, 0);
        cluster->step_limit = allowance < MAX_CLUSTER_STEPS - steps ? steps + allowance : MAX_CLUSTER_STEPS;
        cluster->idle_rounds = schedule->idle_rounds;
        bool over = cluster_run(cluster, worker, schedule->idle_rounds ? 1U << (shift - 2) : 0);
        end_turn(schedule, cluster, over, cluster->steps_run - steps, cluster->progress - progress);
        if (over)
            cluster_retire(cluster, worker);
    }
}

static void work(void *context, unsigned index)
{
    struct schedule *schedule = context;
    struct worker *worker = schedule->workers[index];
    if (!setjmp(worker->escape)) {
        take_turns(schedule, worker);
        return;
    }
    pthread_mutex_lock(&schedule->lock);
    schedule->group->out_of_memory = schedule->stopped = true;
    pthread_mutex_unlock(&schedule->lock);
}

static struct cluster *reversed(struct cluster *list)
{
    struct cluster *result = NULL;
    for (struct cluster *next; list; result = list, list = next) {
        next = list->next;
        list->next = result;
    }
    return result;
}

static void run_round(struct schedule *schedule)
{
    uint64_t progress = schedule->progress, steps = schedule->group->steps_run;
    /* A chain of waits that runs against the order would move on by one block in each round. */
    schedule->due = polls_are_mostly_vain(schedule->group) ? reversed(schedule->waiting) : schedule->waiting;
    schedule->waiting = NULL;
    schedule->waiting_end = &schedule->waiting;
    bool alone = schedule->live + schedule->roster.count - schedule->started < 2 || schedule->idle_rounds;
    threads_run(alone ? 1 : schedule->worker_count, work, schedule);
    *schedule->waiting_end = schedule->due;
    schedule->idle_rounds = schedule->progress == progress ? schedule->idle_rounds + 1 : 0;
    schedule->idle_steps = schedule->idle_rounds ? schedule->idle_steps + schedule->group->steps_run - steps : 0;
}

/* What the waiting threads are waiting for. */
struct census {
    bool incomplete, may_time_out, on_outsiders;
    const struct lane_group *global_poll; /* one on global memory that the grid has not written, else any */
    struct cluster *polling_cluster;
};

static void count_lane_group(struct census *census, struct cluster *cluster, const struct lane_group *lane_group)
{
    const struct insn *insn = lane_group->step ? lane_group->step->insn : NULL;
    if (lane_group->state != PARKED || !insn || lane_group->step->op == OP_ENDLESS)
        return;
    census->may_time_out |= !loops_only_wait(cluster->program->code, insn);
    if ((insn->op != OP_POLL && insn->op != OP_ATOMIC) || !lane_group->subject)
        return;
    const struct region *region = launch_region(cluster->state, lane_group->subject, false);
    census->on_outsiders |= !region || region->allocation.outside_writers || insn->memory.scope == SCOPE_SYSTEM;
    if (!census->global_poll || !overlay_written(cluster->group, lane_group->subject)) {
        census->global_poll = lane_group;
        census->polling_cluster = cluster;
    }
}

static void count_cluster(struct census *census, struct cluster *cluster)
{
    census->incomplete |= cluster->incomplete;
    for (uint32_t w = 0; w < cluster->warp_count; w++)
        for (uint32_t i = 0; i < cluster->warps[w].lane_group_count; i++)
            count_lane_group(census, cluster, &cluster->warps[w].lane_groups[i]);
}

static struct census take_census(const struct schedule *schedule)
{
    struct census census = {0};
    for (struct cluster *cluster = schedule->waiting; cluster; cluster = cluster->next)
        count_cluster(&census, cluster);
    return census;
}

/* Nobody outside can release a cluster that waits only for itself. Returns whether there is one, and puts it first. */
static bool bring_forward_jammed(struct schedule *schedule)
{
    for (struct cluster **link = &schedule->waiting; *link; link = &(*link)->next) {
        struct cluster *cluster = *link;
        struct census own = {0};
        count_cluster(&own, cluster);
        if (own.global_poll || own.may_time_out)
            continue;
        *link = cluster->next;
        cluster->next = schedule->waiting;
        schedule->waiting = cluster;
        return true;
    }
    return false;
}

static struct wait describe_wait(const struct warp *warp, const struct lane_group *lane_group)
{
    const struct cta *cta = warp->cta;
    const struct block_barrier *barrier = &cta->barriers[lane_group->subject % BLOCK_BARRIERS].counts;
    enum op op = lane_group->step->op;
    return (struct wait){warp->index,
                         lane_group->mask,
                         lane_group->step,
                         lane_group->state,
                         .on_global_word = (op == OP_POLL || op == OP_ATOMIC) && lane_group->subject,
                         .mbarrier =
                             op == OP_MBAR_WAIT ? table_get(&cta->mbarriers, (uint32_t)lane_group->subject) : NULL,
                         .barrier = (uint32_t)lane_group->subject,
                         .arrived = barrier->arrived,
                         .participants = barrier->expected ? barrier->expected : cta->live_warps * WARP_LANES};
}

static void announce_deadlock(const struct schedule *schedule, uint64_t unstarted)
{
    struct cluster *cluster = schedule->waiting;
    struct group *group = schedule->group;
    const struct step *step = NULL;
    LIST(struct wait) waits = {0};
    for (const struct warp *warp = cluster->warps; warp < cluster->warps + cluster->warp_count; warp++)
        for (const struct lane_group *lane_group = warp->lane_groups;
             lane_group < warp->lane_groups + warp->lane_group_count; lane_group++) {
            step = !step || lane_group->state == PARKED ? lane_group->step : step;
            if (lane_group->step)
                *LIST_PUSH(&cluster->arena, waits) = describe_wait(warp, lane_group);
        }
    if (!cluster->observer)
        cluster_fault(cluster, step, FAULT_HANG, "a wait that never ends");
    else if (!group->gap.text[0])
        reason_set(&group->gap, "the threads deadlock, and what would follow is not known");
    announce(cluster->warps,
             &(struct event){EVENT_DEADLOCK, .fault = FAULT_HANG,
                             .deadlock = &(struct deadlock){waits.at, waits.count, unstarted, group->clusters_finished,
                                                            schedule->exit_cluster, schedule->exit_site}});
}

static void declare_deadlock(struct schedule *schedule, uint64_t unstarted)
{
    struct worker *worker = schedule->workers[0];
    schedule->waiting->worker = worker;
    schedule->waiting->arena.escape = &worker->escape;
    schedule->stopped = true;
    if (iterations_object(schedule->waiting))
        return;
    if (setjmp(worker->escape))
        schedule->group->out_of_memory = true;
    else
        announce_deadlock(schedule, unstarted);
}

/* Lets some blocks start that the device has no room for, to see whether they would write the word. */
static bool unstarted_would_write(struct schedule *schedule, uint64_t address)
{
    struct schedule probe = {.group = schedule->group,
                             .workers = schedule->workers,
                             .worker_count = 1,
                             .capacity = MAX_PROBED_CLUSTERS + 1,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    uint64_t clusters[MAX_PROBED_CLUSTERS + 1], finished = schedule->group->clusters_finished;
    probe.roster = (struct roster){.clusters = clusters, .budget_steps = schedule->roster.budget_steps};
    while (probe.roster.count < MAX_PROBED_CLUSTERS &&
           schedule->started + probe.roster.count < schedule->roster.count - 1) {
        clusters[probe.roster.count] = schedule->started + probe.roster.count;
        probe.roster.count++;
    }
    clusters[probe.roster.count++] = schedule->roster.count - 1;
    schedule->group->signals_to_hold = 0;
    run_round(&probe);
    schedule->group->clusters_finished = finished;
    return overlay_written(schedule->group, address);
}

static void give_up(struct schedule *schedule, const struct census *census, const char *why)
{
    cluster_gap(census->polling_cluster ? census->polling_cluster : schedule->waiting,
                census->global_poll ? census->global_poll->step : NULL, why);
    schedule->stopped = true;
}

/*
 * A sample that waits at grid.sync() is let through, unless one of its blocks has ended without coming to it.
 * What the other blocks wrote before it is then unknown.
 */
static void judge_sample(struct schedule *schedule, const struct census *census)
{
    struct group *group = schedule->group;
    const struct region *workspace = group->state->workspace;
    group->stalled = true;
    if (!workspace || !region_holds(workspace, census->global_poll->subject, 1) ||
        (group->program->has_epochs && census->may_time_out)) {
        give_up(schedule, census, "the rehearsed blocks wait for others");
        return;
    }
    if (group->clusters_finished && schedule->exit_arrivals < census->polling_cluster->ctas->grid_arrivals) {
        declare_deadlock(schedule, 0);
        return;
    }
    overlay_complete_grid_sync(group, census->global_poll->subject);
    group->unsure = true;
    schedule->idle_rounds = 0;
}

/*
 * Another kernel or the host may write any word. The wait is endless only if the word is this grid's own: a lock that
 * it took, a counter that some of its blocks will never raise, or one that its blocks would write if they could start.
 */
static void judge_global_wait(struct schedule *schedule, const struct census *census)
{
    const struct group *group = schedule->group;
    const struct insn *poll = census->global_poll->step->insn;
    uint64_t unstarted = schedule->roster.count - schedule->started, address = census->global_poll->subject;
    bool own = (group->state->workspace && region_holds(group->state->workspace, address, 1)) ||
               (overlay_updated(group, address) && (insn_swaps(poll) || unstarted || group->clusters_finished)) ||
               (unstarted && !overlay_written(group, address) && unstarted_would_write(schedule, address));
    if (own && !census->on_outsiders)
        declare_deadlock(schedule, unstarted);
    else if (bring_forward_jammed(schedule))
        declare_deadlock(schedule, 0);
    else
        give_up(schedule, census, "a thread waits for a flag that the host or another kernel may set");
}

static void judge(struct schedule *schedule)
{
    const struct launch_state *state = schedule->group->state;
    struct census census = take_census(schedule);
    bool patient = schedule->idle_steps < (state->executing ? IDLE_STEPS_EXECUTING : IDLE_STEPS_REHEARSING);
    if (census.on_outsiders && schedule->idle_rounds >= ROUNDS_FOR_PROOF && state->device->waiting)
        state->device->waiting(state->device->context);
    if (census.incomplete)
        schedule->stopped = true;
    else if (census.global_poll && !state->executing && schedule->roster.count < state->cluster_count &&
             (!census.may_time_out || schedule->idle_rounds >= ROUNDS_FOR_PROOF))
        judge_sample(schedule, &census);
    else if (schedule->idle_rounds < ROUNDS_FOR_PROOF ||
             (patient && (census.may_time_out || (state->executing && census.on_outsiders))))
        return;
    else if (state->executing || (!census.may_time_out && !census.global_poll))
        declare_deadlock(schedule, state->executing ? schedule->roster.count - schedule->started : 0);
    else if (!census.may_time_out)
        judge_global_wait(schedule, &census);
    else {
        schedule->group->stalled = census.global_poll != NULL;
        give_up(schedule, &census, "a thread waits in a loop that may time out");
    }
}

/* Returns whether there was one. */
static bool let_one_signal(struct schedule *schedule)
{
    bool has_let = false;
    const bool lets_all = schedule->turns_for_holding > MOST_TURNS_FOR_HOLDING;
    if (lets_all)
        schedule->group->signals_to_hold = 0;
    for (struct cluster *cluster = schedule->waiting; cluster; cluster = cluster->next)
        for (uint32_t w = 0; w < cluster->warp_count; w++)
            if (!cluster->warps[w].abandoned && warp_wake(&cluster->warps[w], HELD_BACK, 0)) {
                cluster->warps[w].may_signal = true;
                schedule->idle_rounds = 0;
                has_let = true;
                if (lets_all)
                    continue;
                schedule->turns_for_holding += schedule->live;
                return true;
            }
    return has_let;
}

static void retire_waiting(struct schedule *schedule)
{
    struct worker *worker = schedule->workers[0];
    if (setjmp(worker->escape))
        schedule->group->out_of_memory = true;
    while (schedule->waiting && !schedule->group->out_of_memory) {
        struct cluster *cluster = schedule->waiting;
        schedule->waiting = cluster->next;
        cluster_retire(cluster, worker);
    }
}

static bool holds_signals(const struct group *group, uint64_t cluster_count)
{
    return group->observer && group->program->spins && !group->state->workspace &&
           (cluster_count <= MOST_HOLDING_CLUSTERS || group->is_contrary);
}

void group_run(struct group *group, struct roster roster, struct worker *const workers[], unsigned worker_count)
{
    const struct launch_state *state = group->state;
    uint64_t resident = state->launch->resident_blocks / state->cluster_blocks;
    struct schedule schedule = {.group = group,
                                .roster = roster,
                                .workers = workers,
                                .worker_count = worker_count,
                                .capacity = resident && !state->launch->cooperative ? resident : UINT64_MAX,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    if (holds_signals(group, roster.count))
        group->signals_to_hold = HELD_SIGNALS;
    while (!schedule.stopped && (schedule.waiting || schedule.started < roster.count)) {
        run_round(&schedule);
        if (schedule.idle_rounds && !schedule.stopped && !let_one_signal(&schedule))
            judge(&schedule);
    }
    retire_waiting(&schedule);
}
