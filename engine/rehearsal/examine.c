/* Takes a group of units through the passes that it needs: see engine/machine/trace.h. */
#include "engine/rehearsal/rehearsal.h"

#include <string.h>

/* A trace runs every instruction of the path on which the scan ran a few. */
enum { TRACE_STEPS_PER_SCAN_STEP = 64, STEPS_WORTH_A_THREAD = 4000 };

struct worker *attempt_worker(struct attempt *attempt, unsigned index)
{
    if (!attempt->workers[index]) {
        attempt->notebooks[index].disabled_rules = attempt->options->disabled_rules;
        attempt->workers[index] = worker_create(&attempt->notebooks[index]);
    }
    return attempt->workers[index];
}

void attempt_gap(struct attempt *attempt, uint64_t unit, const char *text)
{
    pthread_mutex_lock(&attempt->lock);
    if (text[0] && (!attempt->gap.text[0] || unit < attempt->gap_unit)) {
        reason_set(&attempt->gap, "%s", text);
        attempt->gap_unit = unit;
    }
    pthread_mutex_unlock(&attempt->lock);
}

static uint64_t first_unit(struct roster roster)
{
    return roster.units ? roster.units[0] : 0;
}

void examine_pass(struct attempt *attempt, struct worker *worker, struct roster roster, struct group *group,
                  enum pass pass)
{
    static const enum program_kind kinds[] = {[PASS_TRACE] = PROGRAM_FLOW, [PASS_TRACE_WITH_DATA] = PROGRAM_WHOLE};
    *group = (struct group){.world = attempt->world,
                            .program = pass == PASS_SCAN
                                           ? attempt->program
                                           : kernel_program(attempt->kernel, kinds[pass], &attempt->program->stores),
                            .pass = pass,
                            .cuts = pass == PASS_SCAN ? group->cuts : CUTS_BARRED,
                            .arena = {.cap_bytes = MAX_GROUP_BYTES, .escape = &worker->escape},
                            .lasting = &worker->arena,
                            .notes = group->notes,
                            .suspicions = group->suspicions,
                            .watched = group->watched};
    if (group->program)
        group_run(group, roster, &worker, 1);
    if (!group->program || group->out_of_memory)
        attempt_gap(attempt, first_unit(roster), "the rehearsal ran out of memory");
    arena_release(&group->arena);
    if (pass != PASS_SCAN)
        attempt->trace_steps += group->steps_run;
}

static uint64_t signature_of(const struct group *group)
{
    uint64_t signature = 0;
    for (size_t i = 0; i < group->suspicions.capacity; i++) {
        const struct suspicion *suspicion = group->suspicions.entries[i].value;
        signature |= suspicion ? suspicion->signature : 0;
    }
    return signature;
}

/* Returns whether the suspects are new. */
static bool record_scan(struct attempt *attempt, struct roster roster, struct group *scan)
{
    uint64_t signature = signature_of(scan);
    attempt_gap(attempt, first_unit(roster), scan->gap.text);
    pthread_mutex_lock(&attempt->lock);
    attempt->steps += scan->steps_run;
    attempt->units_run += scan->units_started;
    if (scan->steps_run / roster.count > attempt->costliest_unit)
        attempt->costliest_unit = scan->steps_run / roster.count;
    bool narrow = scan->gap.text[0] && store_set_join(&scan->wanted, &(struct store_set){0});
    if (narrow)
        store_set_join(&attempt->wanted, &scan->wanted);
    attempt->needs_agents |= scan->needs_agents;
    attempt->out_of_steps = attempt->out_of_steps || scan->out_of_steps;
    attempt->stalled |= scan->stalled;
    attempt->talks |= scan->talks;
    attempt->cut_laps |= scan->cuts == CUTS_MADE;
    attempt->order_unsure |= scan->order_unsure;
    for (struct footprint *footprint = scan->footprints, *next; footprint; footprint = next) {
        next = footprint->next;
        footprint->next = attempt->footprints;
        attempt->footprints = footprint;
    }
    bool fresh = !narrow && signature & ~attempt->proved_signatures;
    if (attempt->options->progress)
        attempt->options->progress(attempt->options->progress_context,
                                   attempt->units_run * attempt->world->cluster_blocks,
                                   attempt->units_planned * attempt->world->cluster_blocks);
    pthread_mutex_unlock(&attempt->lock);
    return fresh;
}

uint64_t examine_trace_steps(const struct attempt *attempt, uint64_t scan_steps)
{
    const struct rehearsal_options *options = attempt->options;
    uint64_t budget = options->budget_steps > DEFAULT_BUDGET_STEPS ? options->budget_steps : DEFAULT_BUDGET_STEPS;
    uint64_t most = options->all_blocks ? UINT64_MAX : budget / SERIAL_SHARE;
    return scan_steps < most / TRACE_STEPS_PER_SCAN_STEP ? scan_steps * TRACE_STEPS_PER_SCAN_STEP : most;
}

static void trace_suspects(struct attempt *attempt, struct worker *worker, struct roster roster, struct group *group)
{
    roster.budget_steps = examine_trace_steps(attempt, group->steps_run);
    if (group->out_of_steps && roster.budget_steps > 2 * group->steps_run)
        roster.budget_steps = 2 * group->steps_run;
    examine_pass(attempt, worker, roster, group, PASS_TRACE);
    if (group->undecided && !group->proved)
        examine_pass(attempt, worker, roster, group, PASS_TRACE_WITH_DATA);
    pthread_mutex_lock(&attempt->lock);
    attempt->proved_signatures |= group->proved ? signature_of(group) : 0;
    attempt->out_of_steps = attempt->out_of_steps || group->out_of_steps;
    pthread_mutex_unlock(&attempt->lock);
    if (group->undecided && !group->proved)
        attempt_gap(attempt, first_unit(roster),
                    "whether a suspect read of shared memory matters depends on unknown data");
    attempt_gap(attempt, first_unit(roster), group->gap.text);
}

static bool examine(struct attempt *attempt, struct worker *worker, struct roster roster, bool must_finish)
{
    struct arena notes = {.cap_bytes = MAX_GROUP_BYTES, .escape = &worker->escape};
    struct group group = {.notes = &notes, .cuts = attempt->options->every_lap ? CUTS_BARRED : CUTS_ALLOWED};
    examine_pass(attempt, worker, roster, &group, PASS_SCAN);
    if (group.cuts == CUTS_FAILED) {
        group = (struct group){.notes = &notes};
        examine_pass(attempt, worker, roster, &group, PASS_SCAN);
    }
    bool counts = !(must_finish && group.out_of_steps);
    if (counts && record_scan(attempt, roster, &group) && !group.needs_agents)
        trace_suspects(attempt, worker, roster, &group);
    arena_release(&notes);
    return counts;
}

void examine_together(struct attempt *attempt, struct worker *worker, struct roster roster)
{
    examine(attempt, worker, roster, false);
}

bool examine_briefly(struct attempt *attempt, struct roster roster)
{
    if (examine(attempt, attempt->workers[0], roster, true))
        return true;
    attempt->costliest_unit = roster.budget_steps;
    attempt->notebooks[0] = (struct notebook){.disabled_rules = attempt->options->disabled_rules};
    return false;
}

struct queue {
    struct attempt *attempt;
    struct roster roster;
    const uint64_t *skipped;
    size_t skipped_count;
    atomic_uint_fast64_t next;
    atomic_bool closed;
};

static void serve_queue(void *context, unsigned index)
{
    struct queue *queue = context;
    struct attempt *attempt = queue->attempt;
    struct worker *worker = attempt_worker(attempt, index);
    for (uint64_t at; worker && !queue->closed && (at = queue->next++) < queue->roster.count;) {
        uint64_t unit = queue->roster.units ? queue->roster.units[at] : at;
        size_t i = 0;
        while (i < queue->skipped_count && queue->skipped[i] != unit)
            i++;
        if (i == queue->skipped_count)
            examine_together(attempt, worker, (struct roster){&unit, 1, queue->roster.budget_steps});
        /* With no budget, a block that never ends has cost a minute, and the next one would too. */
        if ((attempt->options->hunt_fault && attempt->notebooks[index].has_fault) ||
            (attempt->options->all_blocks && attempt->out_of_steps))
            queue->closed = true;
    }
}

void examine_apart(struct attempt *attempt, struct roster roster, const uint64_t *skipped, size_t skipped_count)
{
    struct queue queue = {.attempt = attempt, .roster = roster, .skipped = skipped, .skipped_count = skipped_count};
    uint64_t worthwhile = attempt->costliest_unit >= STEPS_WORTH_A_THREAD
                              ? roster.count
                              : roster.count * attempt->costliest_unit / STEPS_WORTH_A_THREAD;
    threads_run(worthwhile < attempt->jobs ? (unsigned)worthwhile : attempt->jobs, serve_queue, &queue);
}
