/*
 * Covers a grid class by class: see engine/analysis/replay/drift.h. Each round rehearses a leader or more for every
 * set of clusters that is left, on several threads. What it does depends on the last round alone, never on timing.
 */
#include "engine/plan/rehearsal.h"

#include <string.h>

enum {
    MEMBERS_PER_STEP = 16, /* that are visited in the time of one step */
    MOST_LEADERS = 16,     /* for one set in a round */
    MOST_IN_A_WAVE = 1024,
    AFTER_ERROR_SHARE = 16, /* of the budget goes to further faults, or to a grid that is too large for all of it */
};

struct rest {
    struct cluster_set set;
    unsigned rounds; /* since one that covered most of what there was */
    unsigned axis;   /* along which a box was cut off */
};

struct task {
    struct rest from;
    uint64_t leader;
    /* What it came to. */
    struct cluster_set pool, members;
    struct footprint *footprint; /* of its detect pass */

    uint64_t steps, effort;
    bool is_whole;
};

struct coverage {
    struct attempt *attempt;
    LIST(struct rest) rests;
    LIST(struct task) tasks;
    uint64_t allowance;   /* of each task */
    uint64_t settled;     /* clusters that are in some class */
    uint64_t last_effort; /* of a task of the last round, in steps */
    atomic_size_t next;
};

static void run_task(struct coverage *coverage, struct examiner *examiner, struct task *task, struct arena *arena)
{
    struct attempt *attempt = coverage->attempt;
    if (setjmp(examiner->worker->escape))
        return;
    struct block_class *class = ARENA_NEW(arena, struct block_class, 1);
    *class = (struct block_class){attempt->state, arena, task->leader, coverage->allowance * MEMBERS_PER_STEP,
                                  .pool = task->from.set};
    class_open(class);
    const struct examined examined =
        examine_class(attempt, examiner, (struct roster){&task->leader, 1, coverage->allowance}, class);
    if (setjmp(examiner->worker->escape))
        return;
    task->members = class_close(class, &examiner->worker->arena);
    task->pool = class->pool;
    task->footprint = class->footprints.count ? class->footprints.at[0] : NULL;
    task->steps = examined.steps;
    task->effort = class->effort / MEMBERS_PER_STEP;
    task->is_whole = examined.is_whole;
}

static void serve_tasks(void *context, unsigned index)
{
    struct coverage *coverage = context;
    struct examiner *examiner = attempt_examiner(coverage->attempt, index);
    struct arena arena = {.cap_bytes = MAX_GROUP_BYTES, .escape = examiner ? &examiner->worker->escape : NULL};
    for (size_t at; examiner && (at = coverage->next++) < coverage->tasks.count; arena_reset(&arena))
        run_task(coverage, examiner, &coverage->tasks.at[at], &arena);
    arena_release(&arena);
}

/* Most grids have a class or two. One that goes on having more gets more leaders at a time. */
static void add_tasks(struct coverage *coverage, struct rest rest)
{
    const struct cluster_set whole = rest.set;
    uint64_t count = rest.rounds < 2 ? 1 : rest.rounds == 2 ? MOST_LEADERS / 4 : MOST_LEADERS;
    const uint64_t length = whole.list ? whole.count : whole.extents[rest.axis];
    count = count < length ? count : length;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t first = length * i / count, end = length * (i + 1) / count;
        if (!whole.list) {
            rest.set.first = whole.first + first * whole.pitches[rest.axis];
            rest.set.extents[rest.axis] = (uint32_t)(end - first);
            rest.set = cluster_box(rest.set);
        }
        /* The classes in a list are often periodic, so its leaders are not evenly spaced. */
        *LIST_PUSH(&coverage->attempt->arena, coverage->tasks) =
            (struct task){rest, .leader = whole.list ? whole.list[first + (i ? hash_mix(length, i) % (end - first) : 0)]
                                                     : rest.set.first};
    }
}

static void add_rest(struct coverage *coverage, const struct task *task, struct cluster_set set, unsigned axis)
{
    if (set.count)
        *LIST_PUSH(&coverage->attempt->arena, coverage->rests) =
            (struct rest){set, set.count <= task->from.set.count / 8 ? 0 : task->from.rounds + 1, axis};
}

/* Leaves what lies beyond the pool along one axis or more. */
static void leave_boxes(struct coverage *coverage, const struct task *task)
{
    for (unsigned beyond = 1; beyond < 1U << 3; beyond++) {
        struct cluster_set box = task->from.set;
        unsigned longest = first_lane(beyond);
        for (unsigned axis = 0; axis < 3; axis++) {
            const uint32_t taken = task->pool.extents[axis];
            box.first += beyond >> axis & 1 ? taken * box.pitches[axis] : 0;
            box.extents[axis] = beyond >> axis & 1 ? box.extents[axis] - taken : taken;
        }
        FOR_LANES (axis, beyond)
            longest = box.extents[axis] > box.extents[longest] ? axis : longest;
        add_rest(coverage, task, cluster_box(box), longest);
    }
}

static void count_settled(struct coverage *coverage, const struct task *task, uint64_t count)
{
    coverage->settled += count;
    coverage->attempt->clusters_covered += task->is_whole ? count : 0;
    /* Another leader has had the same class. */
    if (!count && task->footprint)
        task->footprint->runs.count = 0;
}

/* Leaves those of the tasks' one pool that are in none of their classes. */
static void leave_list(struct coverage *coverage, const struct task *tasks, size_t task_count)
{
    const struct cluster_set *pool = &tasks->pool;
    uint64_t *left = ARENA_NEW(&coverage->attempt->arena, uint64_t, pool->count), count = pool->count;
    for (uint64_t place = 0; place < count; place++)
        left[place] = cluster_set_at(pool, place);
    for (const struct task *task = tasks; task < tasks + task_count; task++) {
        uint64_t kept = 0;
        for (uint64_t place = 0, member = 0; place < count; place++) {
            while (member < task->members.count && cluster_set_at(&task->members, member) < left[place])
                member++;
            if (member == task->members.count || cluster_set_at(&task->members, member) != left[place])
                left[kept++] = left[place];
        }
        count_settled(coverage, task, count - kept);
        count = kept;
    }
    add_rest(coverage, tasks, (struct cluster_set){count, .list = left}, 0);
}

/* False if a task ran out of memory. */
static bool leave_rests(struct coverage *coverage)
{
    const struct task *end = coverage->tasks.at + coverage->tasks.count;
    for (const struct task *task = coverage->tasks.at; task < end; task++)
        if (!task->members.count)
            return false;
    coverage->rests.count = 0;
    for (const struct task *task = coverage->tasks.at, *next; task < end; task = next) {
        const uint64_t *list = task->from.set.list;
        for (next = task + 1; list && next < end && next->from.set.list == list;)
            next++;
        if (list || task->members.list)
            leave_list(coverage, task, (size_t)(next - task));
        else
            count_settled(coverage, task, task->members.count);
        if (!list)
            leave_boxes(coverage, task);
    }
    return true;
}

static uint64_t steps_left(const struct attempt *attempt)
{
    const uint64_t budget = attempt->options->budget_steps / (attempt->has_error ? AFTER_ERROR_SHARE : 1);
    const uint64_t spent = attempt->steps + attempt->taint_steps;
    return spent < budget ? budget - spent : 0;
}

/* One by one: all that are left if they fit the budget, and else some of them, evenly spread. */
static void rehearse_rests(struct coverage *coverage, uint64_t steps_each)
{
    struct attempt *attempt = coverage->attempt;
    const uint64_t total = attempt->state->cluster_count - coverage->settled, left = steps_left(attempt);
    const uint64_t count = total <= left / steps_each ? total : left / AFTER_ERROR_SHARE / steps_each;
    uint64_t *clusters = ARENA_NEW(&attempt->arena, uint64_t, count), passed = 0;
    const struct rest *rest = coverage->rests.at;
    for (uint64_t i = 0; i < count; i++) {
        /* The last is always among them. */
        const uint64_t place = (uint64_t)((unsigned __int128)total * (i + 1) / count) - 1;
        for (; place - passed >= rest->set.count; rest++)
            passed += rest->set.count;
        clusters[i] = cluster_set_at(&rest->set, place - passed);
    }
    attempt->clusters_done = coverage->settled;
    examine_apart(attempt, (struct roster){clusters, count, left}, NULL, 0);
}

/* Returns the steps that a leader took on average, and whether the round cost less than its blocks would have. */
static uint64_t run_round(struct coverage *coverage, bool *has_paid)
{
    struct attempt *attempt = coverage->attempt;
    const uint64_t settled = coverage->settled, count = coverage->tasks.count;
    uint64_t steps = 0, effort = 0;
    coverage->next = 0;
    threads_run(examine_jobs(attempt, count, attempt->costliest_cluster + coverage->last_effort), serve_tasks,
                coverage);
    for (const struct task *task = coverage->tasks.at; task < coverage->tasks.at + count; task++) {
        steps += task->steps;
        effort += task->effort;
    }
    attempt->steps += effort;
    coverage->last_effort = effort / count;
    if (!leave_rests(coverage)) {
        attempt_gap(attempt, 0, "the rehearsal ran out of memory");
        coverage->rests.count = 0;
    }
    attempt->clusters_done = coverage->settled;
    *has_paid = count < MOST_LEADERS || (coverage->settled - settled) / 2 > (steps + effort) / (steps / count + 1);
    return steps / count + 1;
}

/* A grid that just fills the device mostly shares out tiles, and its last blocks get one fewer than its first. */
static void add_first_tasks(struct coverage *coverage, struct cluster_set grid)
{
    struct attempt *attempt = coverage->attempt;
    const uint64_t resident = attempt->state->launch->resident_blocks / attempt->state->cluster_blocks;
    if (grid.count > resident || grid.count <= resident / 2 || grid.count <= 2 || grid.count > MOST_IN_A_WAVE) {
        add_tasks(coverage, (struct rest){.set = grid});
        return;
    }
    uint64_t *list = ARENA_NEW(&attempt->arena, uint64_t, grid.count);
    for (uint64_t i = 0; i < grid.count; i++)
        list[i] = i;
    for (unsigned last = 0; last < 2; last++)
        *LIST_PUSH(&attempt->arena, coverage->tasks) =
            (struct task){{.set = {grid.count, .list = list}}, .leader = last * (grid.count - 1)};
    coverage->last_effort = UINT32_MAX;
}

void coverage_by_classes(struct attempt *attempt)
{
    const uint32_t *extents = attempt->state->clusters;
    struct coverage coverage = {.attempt = attempt};
    struct cluster_set grid = {.pitches = {1, extents[0], (uint64_t)extents[0] * extents[1]}};
    memcpy(grid.extents, extents, sizeof grid.extents);
    attempt->clusters_planned = attempt->state->cluster_count;
    add_first_tasks(&coverage, cluster_box(grid));
    for (bool has_paid; coverage.tasks.count;) {
        /* One class may well cost more than another, and they are seldom all costly. */
        const uint64_t budget = attempt->options->budget_steps,
                       left = budget > attempt->steps ? budget - attempt->steps : 0;
        coverage.allowance = left / (coverage.tasks.count / 4 + 1);
        const uint64_t steps_each = run_round(&coverage, &has_paid);
        if (!coverage.rests.count || attempt->out_of_steps || attempt_is_void(attempt))
            return;
        coverage.tasks.count = 0;
        for (size_t i = 0; has_paid && i < coverage.rests.count; i++)
            add_tasks(&coverage, coverage.rests.at[i]);
        if (!has_paid || coverage.tasks.count > steps_left(attempt) / steps_each) {
            rehearse_rests(&coverage, steps_each);
            return;
        }
    }
}
