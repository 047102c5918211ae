/* Takes a group of clusters through the passes that it needs: see engine/analysis/taint_pass.h. */
#include "engine/plan/rehearsal.h"

#include <string.h>

/* A taint pass runs every instruction of the path on which the detect pass ran a few. */
enum { TAINT_STEPS_PER_DETECT_STEP = 64, STEPS_WORTH_A_THREAD = 4000 };
/* Once a launch has an error, blocks whose conflicts have been followed before get this fraction of the budget. */
enum { REPEATS_SHARE = 64 };

struct examiner *attempt_examiner(struct attempt *attempt, unsigned index)
{
    struct examiner *examiner = &attempt->examiners[index];
    if (examiner->in_conflict)
        return examiner;
    if (!examiner->worker && !(examiner->worker = worker_create()))
        return NULL;
    examiner->findings = findings_new(attempt->options->disabled_rules, &examiner->worker->arena);
    struct arena *arena = &examiner->worker->arena;
    arena->escape = NULL;
    examiner->in_conflict = ARENA_NEW(arena, bool, shadow_group_count(attempt->state->on_chip_end));
    arena->escape = &examiner->worker->escape;
    return examiner->in_conflict ? examiner : NULL;
}

void attempt_gap(struct attempt *attempt, uint64_t cluster, const char *text)
{
    pthread_mutex_lock(&attempt->lock);
    if (text[0] && (!attempt->gap.text[0] || cluster < attempt->gap_cluster)) {
        reason_set(&attempt->gap, "%s", text);
        attempt->gap_cluster = cluster;
    }
    pthread_mutex_unlock(&attempt->lock);
}

static uint64_t first_cluster(struct roster roster)
{
    return roster.clusters ? roster.clusters[0] : 0;
}

static void keep_footprints(struct attempt *attempt, const struct analysis *analysis)
{
    pthread_mutex_lock(&attempt->lock);
    for (struct footprint *footprint = analysis->footprints, *next; footprint; footprint = next) {
        next = footprint->next;
        footprint->next = attempt->footprints;
        attempt->footprints = footprint;
    }
    pthread_mutex_unlock(&attempt->lock);
}

void examine_pass(struct attempt *attempt, struct examiner *examiner, struct roster roster, struct examination *group,
                  enum pass pass)
{
    static const enum program_kind kinds[] = {
        [PASS_TAINT] = PROGRAM_FLOW, [PASS_TAINT_WITH_DATA] = PROGRAM_FLOW_WITH_DATA};
    const struct analysis last = group->analysis;
    struct store_set stores = attempt->program->stores;
    /* Unwritten global bytes have values in a detect pass, but none to go by. */
    if (last.read_unwritten)
        store_set_add(&stores, PICKS_MAY_BE_UNKNOWN);
    const struct program *program =
        pass == PASS_DETECT ? attempt->program : kernel_program(attempt->kernel, kinds[pass], &stores, NULL);
    group->run = (struct group){
        .state = attempt->state,
        .program = program,
        .observer = &all_rules,
        .context = &group->analysis,
        .follows_taint = pass != PASS_DETECT,
        .fetches_all = pass == PASS_TAINT_WITH_DATA,
        .doubts_atomics = last.watched && !attempt->program->coupled,
        .shows_global = last.watched || (last.contests && last.contests->is_known && last.contests->by_cluster.count) ||
                        (pass != PASS_DETECT && last.read_unwritten),
        .shows_reads = attempt->options->survey,
        .shows_steps = last.class && !last.class->is_dissolved,
        .cancel_stride = attempt->cancel_stride,
        .is_contrary = attempt->is_contrary,
        .cuts = pass == PASS_DETECT ? group->run.cuts : CUTS_BARRED,
        .arena = {.cap_bytes = MAX_GROUP_BYTES, .escape = &examiner->worker->escape}};
    group->analysis =
        (struct analysis){.state = attempt->state,
                          .program = program,
                          .pass = pass,
                          .pass_number = last.pass_number + 1,
                          .pedantic = attempt->options->pedantic,
                          .is_repeat = pass == PASS_DETECT && last.is_repeat,
                          .extra_agents = attempt->lessons.extra_agents,
                          .in_conflict = examiner->in_conflict,
                          .arena = &group->run.arena,
                          .notes = last.notes,
                          .lasting = &examiner->worker->arena,
                          .class = last.class,
                          .contests = last.contests,
                          .survey = attempt->options->survey,
                          .meter = attempt->options->meter,
                          .lacks_writers = attempt->program->coupled && roster.count < attempt->state->cluster_count,
                          .read_unwritten = last.read_unwritten,
                          .watched = last.watched,
                          .on_misuse = rules_on_misuse,
                          .on_unfenced_reuse = rules_on_unfenced_reuse,
                          .findings = &examiner->findings,
                          .suspicions = last.suspicions,
                          .suspects = last.suspects,
                          .clusters_left = roster.count};
    if (program)
        group_run(&group->run, roster, &examiner->worker, 1);
    if (!program || group->run.out_of_memory)
        attempt_gap(attempt, first_cluster(roster), "the rehearsal ran out of memory");
    arena_release(&group->run.arena);
    if (pass != PASS_DETECT) {
        attempt->taint_steps += group->run.steps_run;
        keep_footprints(attempt, &group->analysis);
    }
    group->steps += group->run.steps_run;
    group->has_gap |= !program || group->run.out_of_memory || group->run.out_of_steps || group->run.gap.text[0];
}

/* All blocks must call grid.sync() equally often. */
static void compare_epochs(struct attempt *attempt, const struct analysis *analysis)
{
    if (analysis->needs_whole_grid || analysis->suspicions.count || analysis->findings->newest ||
        (attempt->epoch_count &&
         (attempt->epoch_count != analysis->epoch_count || attempt->grid_counter != analysis->grid_counter)))
        attempt->needs_whole_grid = true;
    attempt->epoch_count = analysis->epoch_count;
    attempt->grid_counter = analysis->grid_counter;
}

/* Returns whether its conflicts are worth a taint pass, which they are not if the attempt is void. */
static bool record_detection(struct attempt *attempt, struct roster roster, struct examination *detect)
{
    launch_count_data(attempt->state);
    attempt_gap(attempt, first_cluster(roster), detect->run.gap.text);
    keep_footprints(attempt, &detect->analysis);
    pthread_mutex_lock(&attempt->lock);
    attempt->steps += detect->run.steps_run;
    attempt->clusters_run += detect->run.clusters_started;
    attempt->clusters_done += detect->run.clusters_started;
    if (detect->run.steps_run / roster.count > attempt->costliest_cluster)
        attempt->costliest_cluster = detect->run.steps_run / roster.count;
    bool narrow = detect->run.gap.text[0] && !store_set_is_empty(&detect->run.wanted);
    if (narrow)
        store_set_join(&attempt->wanted, &detect->run.wanted);
    if (attempt->program->is_worst_case && ((detect->run.gap.text[0] && !narrow && !detect->analysis.needs_agents) ||
                                            detect->run.out_of_steps || detect->analysis.saw_unordered_writes))
        attempt->needs_all_loads = true;
    attempt->needs_agents |= detect->analysis.needs_agents;
    attempt->out_of_steps = attempt->out_of_steps || detect->run.out_of_steps;
    attempt->stalled |= detect->run.stalled;

    if (attempt->program->has_epochs)
        compare_epochs(attempt, &detect->analysis);
    attempt->cut_iterations |= detect->run.cuts == CUTS_MADE;
    attempt->order_unsure |= detect->analysis.order_unsure;
    attempt->read_unwritten |= detect->analysis.read_unwritten;
    if (attempt->options->progress)
        attempt->options->progress(attempt->options->context, attempt->clusters_done * attempt->state->cluster_blocks,
                                   attempt->clusters_planned * attempt->state->cluster_blocks);
    pthread_mutex_unlock(&attempt->lock);
    return !narrow && detect->analysis.suspicions.count && !attempt->options->survey && !attempt->program->has_epochs;
}

uint64_t examine_taint_steps(const struct attempt *attempt, uint64_t detect_steps)
{
    const struct rehearsal_options *options = attempt->options;
    uint64_t budget = options->budget_steps > DEFAULT_BUDGET_STEPS ? options->budget_steps : DEFAULT_BUDGET_STEPS;
    uint64_t most = attempt_has_budget(attempt) ? budget / SERIAL_SHARE : UINT64_MAX;
    /* A long run that has fitted the budget is worth following to its end. */
    most = detect_steps <= budget && 2 * detect_steps > most ? 2 * detect_steps : most;
    return detect_steps < most / TAINT_STEPS_PER_DETECT_STEP ? detect_steps * TAINT_STEPS_PER_DETECT_STEP : most;
}

void examine_note_errors(struct attempt *attempt, struct examiner *examiner)
{
    struct findings *findings = &examiner->findings;
    for (const struct pending_finding *finding = findings->newest;
         finding != findings->looked_at && !attempt->has_error; finding = finding->older) {
        if (!finding->data.help || finding->data.severity != SEVERITY_ERROR)
            continue;
        attempt->needs_all_loads = true;
        if (!finding_is_silenced(attempt, finding))
            attempt->has_error = true;
    }
    findings->looked_at = findings->newest;
}

bool examine_has_seen_enough(struct attempt *attempt)
{
    return attempt->has_error && attempt->taint_steps > attempt->options->budget_steps / REPEATS_SHARE;
}

static bool was_followed(struct attempt *attempt, uint64_t signature)
{
    pthread_mutex_lock(&attempt->lock);
    bool followed = table_get(&attempt->followed_signatures, signature);
    pthread_mutex_unlock(&attempt->lock);
    return followed;
}

static void note_followed(struct attempt *attempt, uint64_t signature)
{
    jmp_buf full;
    pthread_mutex_lock(&attempt->lock);
    attempt->shared_arena.escape = &full;
    if (!setjmp(full))
        table_put(&attempt->followed_signatures, &attempt->shared_arena, signature, attempt);
    pthread_mutex_unlock(&attempt->lock);
}

static void follow_once(struct following *following, enum pass pass)
{
    examine_pass(following->attempt, following->examiner, following->roster, following->group, pass);
    following->is_cut_short |= following->group->run.out_of_steps;

    attempt_gap(following->attempt, first_cluster(following->roster), following->group->run.gap.text);
}

static void leave_unfollowed(struct attempt *attempt, struct examination *group)
{
    attempt_gap(attempt, UINT64_MAX, "more blocks have conflicts, and were not followed");
    attempt->unfollowed_steps += group->run.steps_run;
    group->has_gap = true;
}

static void follow_suspects(struct attempt *attempt, struct examiner *examiner, struct roster roster,
                            struct examination *group)
{
    const uint64_t signature = group->analysis.signature;
    attempt->needs_all_loads = true;
    if (attempt->program->left_out || attempt_is_given_up(attempt))
        return;
    if (examine_has_seen_enough(attempt) && was_followed(attempt, signature)) {
        leave_unfollowed(attempt, group);
        return;
    }
    roster.budget_steps = examine_taint_steps(attempt, group->run.steps_run);
    if (group->run.out_of_steps && roster.budget_steps > 2 * group->run.steps_run)
        roster.budget_steps = 2 * group->run.steps_run;
    struct following following = {attempt, examiner, roster, group, follow_once, false};
    if (!suspects_follow(&following, PASS_TAINT) && !suspects_follow(&following, PASS_TAINT_WITH_DATA)) {
        attempt_gap(attempt, first_cluster(roster), "whether a suspect read matters depends on unknown data");
        group->has_gap = true;
    }
    if (following.is_cut_short)
        attempt->out_of_steps = true;
    note_followed(attempt, signature);
}

/* A detect pass is made again if it cut iterations that it should not have, or met conflicted bytes that it had no
 * history of. Such a history is costly, so it is not kept once many blocks have had one in vain. */
static void detect(struct attempt *attempt, struct examiner *examiner, struct roster roster, struct examination *group)
{
    struct arena *notes = group->analysis.notes;
    struct block_class *class = group->analysis.class;
    struct contests *contests = group->analysis.contests;
    bool may_cut = HAS_FAST_PATHS && !attempt->options->every_iteration && !program_bypasses_picks(attempt->program),
         is_repeat = false;
    const bool keeps_history = attempt->unfollowed_steps <= attempt->options->budget_steps / REPEATS_SHARE;
    if (!keeps_history)
        memset(examiner->in_conflict, 0, shadow_group_count(attempt->state->on_chip_end));
    do {
        *group = (struct examination){
            .run.cuts = may_cut ? CUTS_ALLOWED : CUTS_BARRED,
            .analysis = {.notes = notes, .class = class, .contests = contests, .is_repeat = is_repeat}};
        arena_reset(notes);
        if (class)
            class->footprints.count = 0;
        examine_pass(attempt, examiner, roster, group, PASS_DETECT);
        if (contests)
            contests->is_known |= group->run.cuts != CUTS_FAILED;
        may_cut &= group->run.cuts != CUTS_FAILED;
        is_repeat |= group->run.cuts != CUTS_FAILED;
    } while (group->run.cuts == CUTS_FAILED ||
             (keeps_history && group->analysis.found_conflict && !group->run.out_of_memory));
}

/* With `must_finish`, a run that needs more steps is forgotten, and has taken none. */
static struct examined examine(struct attempt *attempt, struct examiner *examiner, struct roster roster,
                               struct block_class *class, bool must_finish)
{
    struct arena notes = {.cap_bytes = MAX_GROUP_BYTES, .escape = &examiner->worker->escape};
    struct contests contests = {.arena = notes};
    struct examination group = {
        .analysis = {.notes = &notes, .class = class, .contests = attempt->options->survey ? NULL : &contests}};
    detect(attempt, examiner, roster, &group);
    bool counts = !(must_finish && group.run.out_of_steps);
    const bool is_suspect = counts && record_detection(attempt, roster, &group);
    if (counts && group.analysis.found_conflict && !group.run.out_of_memory)
        leave_unfollowed(attempt, &group);
    else if (is_suspect && !group.analysis.needs_agents)
        follow_suspects(attempt, examiner, roster, &group);
    examine_note_errors(attempt, examiner);
    arena_release(&notes);
    arena_release(&contests.arena);
    return (struct examined){counts ? group.steps : 0, !group.has_gap};
}

struct examined examine_class(struct attempt *attempt, struct examiner *examiner, struct roster roster,
                              struct block_class *class)
{
    return examine(attempt, examiner, roster, class, false);
}

void examine_together(struct attempt *attempt, struct examiner *examiner, struct roster roster)
{
    if (examine(attempt, examiner, roster, NULL, false).is_whole)
        attempt->clusters_covered += roster.count;
}

bool examine_briefly(struct attempt *attempt, struct roster roster)
{
    const struct examined examined = examine(attempt, attempt->examiners, roster, NULL, true);
    attempt->clusters_covered += examined.is_whole ? roster.count : 0;
    if (examined.steps)
        return true;
    attempt->costliest_cluster = roster.budget_steps;
    attempt->has_error = false;
    attempt->examiners->findings = findings_new(attempt->options->disabled_rules, &attempt->examiners->worker->arena);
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

/* Blocks were let in by an estimate of their cost, which may have been far too low. */
static bool is_over_budget(struct attempt *attempt)
{
    if (!attempt_has_budget(attempt))
        return false;
    pthread_mutex_lock(&attempt->lock);
    bool is_over = (attempt->steps + attempt->taint_steps) / 2 > attempt->options->budget_steps;
    pthread_mutex_unlock(&attempt->lock);
    return is_over;
}

static void serve_queue(void *context, unsigned index)
{
    struct queue *queue = context;
    struct attempt *attempt = queue->attempt;
    struct examiner *examiner = attempt_examiner(attempt, index);
    for (uint64_t at; examiner && !queue->closed && (at = queue->next++) < queue->roster.count;) {
        uint64_t cluster = queue->roster.clusters ? queue->roster.clusters[at] : at;
        size_t i = 0;
        while (i < queue->skipped_count && queue->skipped[i] != cluster)
            i++;
        if (i == queue->skipped_count)
            examine_together(attempt, examiner, (struct roster){&cluster, 1, queue->roster.budget_steps});
        /* With no budget, a block that never ends has cost a minute, and the next one would too. */
        if ((attempt->options->post_mortem && examiner->findings.has_fault) || attempt->needs_whole_grid ||
            attempt_is_given_up(attempt) ||
            (attempt->options->blocks != REHEARSE_SAMPLE && (attempt->out_of_steps || is_over_budget(attempt))))
            queue->closed = true;
    }
}

unsigned examine_jobs(const struct attempt *attempt, uint64_t tasks, uint64_t steps_each)
{
    uint64_t worthwhile = steps_each >= STEPS_WORTH_A_THREAD ? tasks : tasks * steps_each / STEPS_WORTH_A_THREAD;
    return worthwhile < attempt->jobs ? (unsigned)worthwhile : attempt->jobs;
}

void examine_apart(struct attempt *attempt, struct roster roster, const uint64_t *skipped, size_t skipped_count)
{
    struct queue queue = {.attempt = attempt, .roster = roster, .skipped = skipped, .skipped_count = skipped_count};
    threads_run(examine_jobs(attempt, roster.count, attempt->costliest_cluster), serve_queue, &queue);
}
