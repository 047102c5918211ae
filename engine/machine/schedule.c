#include "engine/machine/schedule.h"

#include "engine/base/threads.h"
#include "engine/machine/events.h"

enum {
    ROUNDS_FOR_PROOF = 5, /* with no progress, before any wait is called endless */
    MAX_PATIENCE_SHIFT = 12,
    MAX_PROBED_UNITS = 64,
    LARGEST_HOLDING_GROUP = 16,
    HELD_SIGNALS = 256,
    IDLE_STEPS_REHEARSING = 2000000,
    IDLE_STEPS_EXECUTING = 200000000,
};
/* Whatever the budget, a loop that runs this long in one cluster is taken not to end. */
#define MAX_UNIT_STEPS UINT64_C(2000000000)

struct schedule {
    struct group *group;
    struct roster roster;
    struct worker *const *workers;
    unsigned worker_count;
    uint64_t capacity;
    uint32_t idle_rounds;
    uint64_t idle_steps;

    pthread_mutex_t lock; /* over the rest, and the group */
    struct unit *due, *waiting, **waiting_end;
    uint64_t started, live, progress;
    bool stopped;
    struct stamp an_exit;
    uint64_t exit_unit;
    uint32_t exit_arrivals; /* at grid.sync(): no block that has ended made fewer */
};

static uint64_t steps_left(const struct schedule *schedule)
{
    uint64_t spent = schedule->group->steps_run, budget = schedule->roster.budget_steps;
    return spent < budget ? budget - spent : 0;
}

/* The next unit to run in this round, or NULL with `*id` set for a new one. False if there is none. */
static bool take_turn(struct schedule *schedule, struct unit **unit, uint64_t *id, uint64_t *allowance)
{
    pthread_mutex_lock(&schedule->lock);
    *unit = schedule->stopped ? NULL : schedule->due;
    *allowance = steps_left(schedule);
    bool starts = !*unit && !schedule->stopped && schedule->started < schedule->roster.count &&
                  schedule->live < schedule->capacity;
    if (*unit)
        schedule->due = (*unit)->next;
    if (starts) {
        *id = schedule->roster.units ? schedule->roster.units[schedule->started] : schedule->started;
        schedule->started++;
        schedule->group->units_started++;
        schedule->live++;
    }
    pthread_mutex_unlock(&schedule->lock);
    return *unit || starts;
}

static void note_exit(struct schedule *schedule, const struct unit *unit)
{
    if (schedule->an_exit.time && unit->ctas->grid_arrivals > schedule->exit_arrivals)
        return;
    schedule->an_exit = (struct stamp){1, 1, unit->warps[0].exit_site, 0, 0};
    schedule->exit_unit = unit->id;
    schedule->exit_arrivals = unit->ctas->grid_arrivals;
}

static void end_turn(struct schedule *schedule, struct unit *unit, bool over, uint64_t steps, uint64_t progress)
{
    struct group *group = schedule->group;
    pthread_mutex_lock(&schedule->lock);
    group->steps_run += steps;
    schedule->progress += progress + over;
    if (!over) {
        unit->next = NULL;
        *schedule->waiting_end = unit;
        schedule->waiting_end = &unit->next;
    } else if (unit->live_warps) {
        group->out_of_steps |= !unit->halted;
        schedule->stopped = true;
    } else {
        group->units_finished++;
        schedule->live--;
        note_exit(schedule, unit);
    }
    pthread_mutex_unlock(&schedule->lock);
}

static void take_turns(struct schedule *schedule, struct worker *worker)
{
    struct unit *unit;
    uint64_t id = 0, allowance;
    uint32_t shift = 2 * schedule->idle_rounds < MAX_PATIENCE_SHIFT ? 2 * schedule->idle_rounds : MAX_PATIENCE_SHIFT;
    while (take_turn(schedule, &unit, &id, &allowance)) {
        uint64_t steps = unit ? unit->steps_run : 0, progress = unit ? unit->progress : 0;
        unit = unit ? unit : unit_start(schedule->group, worker, id, 0);
        unit->step_limit = allowance < MAX_UNIT_STEPS - steps ? steps + allowance : MAX_UNIT_STEPS;
        unit->idle_rounds = schedule->idle_rounds;
        bool over = unit_run(unit, worker, schedule->idle_rounds ? 1U << (shift - 2) : 0);
        end_turn(schedule, unit, over, unit->steps_run - steps, unit->progress - progress);
        if (over)
            unit_retire(unit, worker);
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

static void run_round(struct schedule *schedule)
{
    uint64_t progress = schedule->progress, steps = schedule->group->steps_run;
    schedule->due = schedule->waiting;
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
    const struct strand *global_poll; /* one on global memory that the grid has not written, else any */
    struct unit *polling_unit;
};

static void count_strand(struct census *census, struct unit *unit, const struct strand *strand)
{
    const struct insn *insn = strand->step ? strand->step->insn : NULL;
    if (strand->state != PARKED || !insn || strand->step->op == OP_ENDLESS)
        return;
    census->may_time_out |= !loops_only_wait(unit->program->code, insn);
    if ((insn->op != OP_POLL && insn->op != OP_ATOMIC) || !strand->subject)
        return;
    const struct region *region = world_region(unit->world, strand->subject, false);
    census->on_outsiders |= !region || region->allocation.outside_writers || insn->memory.scope == SCOPE_SYSTEM;
    if (!census->global_poll || !overlay_written(unit->group, strand->subject)) {
        census->global_poll = strand;
        census->polling_unit = unit;
    }
}

static struct census take_census(const struct schedule *schedule)
{
    struct census census = {0};
    for (struct unit *unit = schedule->waiting; unit; unit = unit->next) {
        census.incomplete |= unit->incomplete;
        for (uint32_t w = 0; w < unit->warp_count; w++)
            for (uint32_t i = 0; i < unit->warps[w].strand_count; i++)
                count_strand(&census, unit, &unit->warps[w].strands[i]);
    }
    return census;
}

static void declare_standstill(struct schedule *schedule, uint64_t unstarted)
{
    struct group *group = schedule->group;
    for (struct unit *unit = schedule->waiting; unit; unit = unit->next)
        unit->worker = schedule->workers[0];
    schedule->stopped = true;
    if (laps_object(schedule->waiting))
        return;
    if (!group->world->executing && !group->gap.text[0])
        reason_set(&group->gap, "the threads deadlock, and what would follow is not known");
    if (!setjmp(schedule->workers[0]->escape))
        group->world->observer->on_standstill(&(struct standstill){schedule->waiting, unstarted, group->units_finished,
                                                                   group->units_finished ? &schedule->an_exit : NULL,
                                                                   schedule->exit_unit});
}

/* Lets some blocks start that the device has no room for, to see whether they would write the word. */
static bool unstarted_would_write(struct schedule *schedule, uint64_t address)
{
    struct schedule probe = {.group = schedule->group,
                             .workers = schedule->workers,
                             .worker_count = 1,
                             .capacity = MAX_PROBED_UNITS + 1,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    uint64_t units[MAX_PROBED_UNITS + 1], finished = schedule->group->units_finished;
    probe.roster = (struct roster){.units = units, .budget_steps = schedule->roster.budget_steps};
    while (probe.roster.count < MAX_PROBED_UNITS &&
           schedule->started + probe.roster.count < schedule->roster.count - 1) {
        units[probe.roster.count] = schedule->started + probe.roster.count;
        probe.roster.count++;
    }
    units[probe.roster.count++] = schedule->roster.count - 1;
    schedule->group->signals_to_hold = 0;
    run_round(&probe);
    schedule->group->units_finished = finished;
    return overlay_written(schedule->group, address);
}

static void give_up(struct schedule *schedule, const struct census *census, const char *why)
{
    unit_gap(census->polling_unit ? census->polling_unit : schedule->waiting,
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
    const struct region *workspace = group->world->workspace;
    group->stalled = true;
    if (!workspace || !region_holds(workspace, census->global_poll->subject, 1)) {
        give_up(schedule, census, "the rehearsed blocks wait for others");
        return;
    }
    if (schedule->an_exit.time && schedule->exit_arrivals < census->polling_unit->ctas->grid_arrivals) {
        declare_standstill(schedule, 0);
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
    bool locks = poll->op == OP_ATOMIC && (poll->memory.atomic.operand_count == 2 || poll->memory.atomic.replaces);
    bool own = (group->world->workspace && region_holds(group->world->workspace, address, 1)) ||
               (overlay_updated(group, address) && (locks || unstarted || group->units_finished)) ||
               (unstarted && !overlay_written(group, address) && unstarted_would_write(schedule, address));
    if (own && !census->on_outsiders)
        declare_standstill(schedule, unstarted);
    else
        give_up(schedule, census, "a thread waits for a flag that the host or another kernel may set");
}

static void judge(struct schedule *schedule)
{
    const struct world *world = schedule->group->world;
    struct census census = take_census(schedule);
    bool patient = schedule->idle_steps < (world->executing ? IDLE_STEPS_EXECUTING : IDLE_STEPS_REHEARSING);
    if (census.on_outsiders && schedule->idle_rounds >= ROUNDS_FOR_PROOF && world->device->waiting)
        world->device->waiting(world->device->context);
    if (census.incomplete)
        schedule->stopped = true;
    else if (census.global_poll && schedule->roster.count < world->unit_count &&
             (!census.may_time_out || schedule->idle_rounds >= ROUNDS_FOR_PROOF))
        judge_sample(schedule, &census);
    else if (schedule->idle_rounds < ROUNDS_FOR_PROOF ||
             (patient && (census.may_time_out || (world->executing && census.on_outsiders))))
        return;
    else if (world->executing || (!census.may_time_out && !census.global_poll))
        declare_standstill(schedule, world->executing ? schedule->roster.count - schedule->started : 0);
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
    for (struct unit *unit = schedule->waiting; unit; unit = unit->next)
        for (uint32_t w = 0; w < unit->warp_count; w++)
            if (!unit->warps[w].abandoned && warp_wake(&unit->warps[w], HELD_BACK, 0)) {
                unit->warps[w].may_signal = true;
                schedule->idle_rounds = 0;
                return true;
            }
    return false;
}

static void retire_waiting(struct schedule *schedule)
{
    struct worker *worker = schedule->workers[0];
    if (setjmp(worker->escape))
        schedule->group->out_of_memory = true;
    while (schedule->waiting && !schedule->group->out_of_memory) {
        struct unit *unit = schedule->waiting;
        schedule->waiting = unit->next;
        unit_retire(unit, worker);
    }
}

void group_run(struct group *group, struct roster roster, struct worker *const workers[], unsigned worker_count)
{
    const struct world *world = group->world;
    uint64_t resident = world->launch->resident_blocks / world->cluster_blocks;
    struct schedule schedule = {.group = group,
                                .roster = roster,
                                .workers = workers,
                                .worker_count = worker_count,
                                .capacity = resident && !world->launch->cooperative ? resident : UINT64_MAX,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!world->executing && group->program->spins && roster.count <= LARGEST_HOLDING_GROUP && !world->workspace)
        group->signals_to_hold = HELD_SIGNALS;
    while (!schedule.stopped && (schedule.waiting || schedule.started < roster.count)) {
        run_round(&schedule);
        if (schedule.idle_rounds && !schedule.stopped && !let_one_signal(&schedule))
            judge(&schedule);
    }
    retire_waiting(&schedule);
}
