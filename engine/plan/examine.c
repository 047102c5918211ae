/* Takes a group of units through the passes that it needs: see engine/analysis/trace.h. */
#include "engine/plan/rehearsal.h"

#include <string.h>

/* A trace runs every instruction of the path on which the scan ran a few. */
enum { TRACE_STEPS_PER_SCAN_STEP = 64, STEPS_WORTH_A_THREAD = 4000 };
/* Once a launch has an error, blocks whose conflicts have been traced before get this fraction of the budget. */
enum { REPEATS_SHARE = 64 };

struct examiner *attempt_examiner(struct attempt *attempt, unsigned index)
{
    struct examiner *examiner = &attempt->examiners[index];
    if (examiner->contested)
        return examiner;
    if (!examiner->worker && !(examiner->worker = worker_create()))
        return NULL;
    examiner->notebook = notebook_new(attempt->options->disabled_rules, &examiner->worker->arena);
    struct arena *arena = &examiner->worker->arena;
    arena->escape = NULL;
    examiner->contested = ARENA_NEW(arena, bool, shadow_group_count(attempt->world->shared_end));
    arena->escape = &examiner->worker->escape;
    return examiner->contested ? examiner : NULL;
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

void examine_pass(struct attempt *attempt, struct examiner *examiner, struct roster roster, struct examination *group,
                  enum pass pass)
{
    static const enum program_kind kinds[] = {
        [PASS_TRACE] = PROGRAM_FLOW, [PASS_TRACE_WITH_DATA] = PROGRAM_FLOW_WITH_DATA};
    const struct program *program =
        pass == PASS_SCAN ? attempt->program : kernel_program(attempt->kernel, kinds[pass], &attempt->program->stores);
    const struct analysis last = group->analysis;
    group->run = (struct group){.world = attempt->world,
                                .program = program,
                                .observer = &all_rules,
                                .context = &group->analysis,
                                .follows_taint = pass != PASS_SCAN,
                                .fetches_all = pass == PASS_TRACE_WITH_DATA,
                                .shows_global = last.watched,
                                .cuts = pass == PASS_SCAN ? group->run.cuts : CUTS_BARRED,
                                .arena = {.cap_bytes = MAX_GROUP_BYTES, .escape = &examiner->worker->escape}};
    group->analysis = (struct analysis){.world = attempt->world,
                                        .program = program,
                                        .pass = pass,
                                        .pass_number = last.pass_number + 1,
                                        .pedantic = attempt->options->pedantic,
                                        .is_rescan = pass == PASS_SCAN && last.is_rescan,
                                        .extra_agents = attempt->extra_agents,
                                        .contested = examiner->contested,
                                        .arena = &group->run.arena,
                                        .notes = last.notes,
                                        .lasting = &examiner->worker->arena,
                                        .watched = last.watched,
                                        .on_misuse = rules_on_misuse,
                                        .on_unfenced_reuse = rules_on_unfenced_reuse,
                                        .notebook = &examiner->notebook,
                                        .suspicions = last.suspicions,
                                        .suspects = last.suspects};
    if (program)
        group_run(&group->run, roster, &examiner->worker, 1);
    if (!program || group->run.out_of_memory)
        attempt_gap(attempt, first_unit(roster), "the rehearsal ran out of memory");
    arena_release(&group->run.arena);
    if (pass != PASS_SCAN)
        attempt->trace_steps += group->run.steps_run;
}

/* Returns whether its conflicts are worth a trace, which they are not if the attempt is void. */
static bool record_scan(struct attempt *attempt, struct roster roster, struct examination *scan)
{

    attempt_gap(attempt, first_unit(roster), scan->run.gap.text);
    pthread_mutex_lock(&attempt->lock);
    attempt->steps += scan->run.steps_run;
    attempt->units_run += scan->run.units_started;
    if (scan->run.steps_run / roster.count > attempt->costliest_unit)
        attempt->costliest_unit = scan->run.steps_run / roster.count;
    bool narrow = scan->run.gap.text[0] && store_set_join(&scan->run.wanted, &(struct store_set){0});
    if (narrow)
        store_set_join(&attempt->wanted, &scan->run.wanted);
    attempt->needs_agents |= scan->analysis.needs_agents;
    attempt->out_of_steps = attempt->out_of_steps || scan->run.out_of_steps;
    attempt->stalled |= scan->run.stalled;
    attempt->talks |= scan->analysis.talks;
    attempt->cut_laps |= scan->run.cuts == CUTS_MADE;
    attempt->order_unsure |= scan->analysis.order_unsure;
    for (struct footprint *footprint = scan->analysis.footprints, *next; footprint; footprint = next) {
        next = footprint->next;
        footprint->next = attempt->footprints;
        attempt->footprints = footprint;
    }

    if (attempt->options->progress)
        attempt->options->progress(attempt->options->context, attempt->units_run * attempt->world->cluster_blocks,
                                   attempt->units_planned * attempt->world->cluster_blocks);
    pthread_mutex_unlock(&attempt->lock);
    return !narrow && scan->analysis.suspicions.count;
}

uint64_t examine_trace_steps(const struct attempt *attempt, uint64_t scan_steps)
{
    const struct rehearsal_options *options = attempt->options;
    uint64_t budget = options->budget_steps > DEFAULT_BUDGET_STEPS ? options->budget_steps : DEFAULT_BUDGET_STEPS;
    uint64_t most = options->all_blocks ? UINT64_MAX : budget / SERIAL_SHARE;
    return scan_steps < most / TRACE_STEPS_PER_SCAN_STEP ? scan_steps * TRACE_STEPS_PER_SCAN_STEP : most;
}

void examine_note_errors(struct attempt *attempt, struct examiner *examiner)
{
    struct notebook *notebook = &examiner->notebook;
    for (const struct draft *draft = notebook->newest; draft != notebook->looked_at && !attempt->has_error;
         draft = draft->older)
        if (draft->finding.help && draft->finding.severity == SEVERITY_ERROR && !draft_is_silenced(attempt, draft))
            attempt->has_error = true;
    notebook->looked_at = notebook->newest;
}

bool examine_has_seen_enough(struct attempt *attempt)
{
    return attempt->has_error && attempt->trace_steps > attempt->options->budget_steps / REPEATS_SHARE;
}

static bool was_traced(struct attempt *attempt, uint64_t signature)
{
    pthread_mutex_lock(&attempt->lock);
    bool traced = table_get(&attempt->traced_signatures, signature);
    pthread_mutex_unlock(&attempt->lock);
    return traced;
}

static void note_traced(struct attempt *attempt, uint64_t signature)
{
    jmp_buf full;
    pthread_mutex_lock(&attempt->lock);
    attempt->shared_arena.escape = &full;
    if (!setjmp(full))
        table_put(&attempt->traced_signatures, &attempt->shared_arena, signature, attempt);
    pthread_mutex_unlock(&attempt->lock);
}

static void trace_once(struct tracing *tracing, enum pass pass)
{
    examine_pass(tracing->attempt, tracing->examiner, tracing->roster, tracing->group, pass);
    tracing->is_cut_short |= tracing->group->run.out_of_steps;

    attempt_gap(tracing->attempt, first_unit(tracing->roster), tracing->group->run.gap.text);
}

static void trace_suspects(struct attempt *attempt, struct examiner *examiner, struct roster roster,
                           struct examination *group)
{
    const uint64_t signature = group->analysis.signature;
    if (examine_has_seen_enough(attempt) && was_traced(attempt, signature)) {
        attempt_gap(attempt, UINT64_MAX,
                    "more blocks have conflicts between the same instructions, and were not traced");
        return;
    }
    roster.budget_steps = examine_trace_steps(attempt, group->run.steps_run);
    if (group->run.out_of_steps && roster.budget_steps > 2 * group->run.steps_run)
        roster.budget_steps = 2 * group->run.steps_run;
    struct tracing tracing = {attempt, examiner, roster, group, trace_once, false};
    if (!suspects_follow(&tracing, PASS_TRACE) && !suspects_follow(&tracing, PASS_TRACE_WITH_DATA))
        attempt_gap(attempt, first_unit(roster),
                    "whether a suspect read of shared memory matters depends on unknown data");
    if (tracing.is_cut_short)
        attempt->out_of_steps = true;
    note_traced(attempt, signature);
    examine_note_errors(attempt, examiner);
}

/* A scan is made again if it cut laps that it should not have, or met contested bytes that it had no history of. */
static void scan(struct attempt *attempt, struct examiner *examiner, struct roster roster, struct examination *group)
{
    struct arena *notes = group->analysis.notes;
    bool may_cut = HAS_FAST_PATHS && !attempt->options->every_lap, is_rescan = false;
    do {
        *group = (struct examination){.run.cuts = may_cut ? CUTS_ALLOWED : CUTS_BARRED,
                                      .analysis = {.notes = notes, .is_rescan = is_rescan}};
        arena_reset(notes);
        examine_pass(attempt, examiner, roster, group, PASS_SCAN);
        may_cut &= group->run.cuts != CUTS_FAILED;
        is_rescan |= group->run.cuts != CUTS_FAILED;
    } while (group->run.cuts == CUTS_FAILED || (group->analysis.contests && !group->run.out_of_memory));
}

static bool examine(struct attempt *attempt, struct examiner *examiner, struct roster roster, bool must_finish)
{
    struct arena notes = {.cap_bytes = MAX_GROUP_BYTES, .escape = &examiner->worker->escape};
    struct examination group = {.analysis.notes = &notes};
    scan(attempt, examiner, roster, &group);
    bool counts = !(must_finish && group.run.out_of_steps);
    if (counts && record_scan(attempt, roster, &group) && !group.analysis.needs_agents)
        trace_suspects(attempt, examiner, roster, &group);
    arena_release(&notes);
    return counts;
}

void examine_together(struct attempt *attempt, struct examiner *examiner, struct roster roster)
{
    examine(attempt, examiner, roster, false);
}

bool examine_briefly(struct attempt *attempt, struct roster roster)
{
    if (examine(attempt, attempt->examiners, roster, true))
        return true;
    attempt->costliest_unit = roster.budget_steps;
    attempt->has_error = false;
    attempt->examiners->notebook = notebook_new(attempt->options->disabled_rules, &attempt->examiners->worker->arena);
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
    struct examiner *examiner = attempt_examiner(attempt, index);
    for (uint64_t at; examiner && !queue->closed && (at = queue->next++) < queue->roster.count;) {
        uint64_t unit = queue->roster.units ? queue->roster.units[at] : at;
        size_t i = 0;
        while (i < queue->skipped_count && queue->skipped[i] != unit)
            i++;
        if (i == queue->skipped_count)
            examine_together(attempt, examiner, (struct roster){&unit, 1, queue->roster.budget_steps});
        /* With no budget, a block that never ends has cost a minute, and the next one would too. */
        if ((attempt->options->hunt_fault && examiner->notebook.has_fault) ||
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
