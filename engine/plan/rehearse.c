/* Plans a rehearsal within its budget, repeats it until the slice is wide enough, and gives the verdict. */
#include "engine/plan/rehearsal.h"

#include <stdlib.h>
#include <string.h>

enum {
    WHOLE_GRID_SHARE = 64, /* a grid is rehearsed whole if that takes this fraction of the budget */
    HOPELESS_SHARE = 16,
    WORST_CASE_SHARE = 4,
    PILOT_STEPS = 4000,
    ATTEMPTS_BEFORE_EVERY_STORE = 8,
    MAX_ATTEMPTS = 16,
    FIRST_EXTRA_AGENTS = 96,
    MAX_EXTRA_AGENTS = 1536,
};
#define MAX_ATTEMPT_BYTES (UINT64_C(4) << 30)

static bool lacks_tracking(const struct region *region)
{
    return region && region->read && region->written && !region->tracked;
}

/* Where allocations adjoin, one pointer is the end of the first and the start of the second. It cannot be both. */
static bool serves_twice(const struct attempt *attempt, uint32_t index)
{
    const struct provenance *provenance = launch_provenance(attempt->state, index);
    const struct provenance_use use = attempt_use_of(attempt, index);
    const bool reaches_own = use.end > provenance->pointer || (use.serves_as_bias && use.lowest < provenance->pointer);
    return (use.serves_as_end || use.serves_as_bias) && reaches_own && !provenance->is_no_end;
}

bool attempt_is_void(struct attempt *attempt)
{
    const struct table *regions = &attempt->state->regions;
    struct store_set stores = attempt->program->stores;
    store_set_join(&stores, &attempt->wanted);
    bool is_void = memcmp(&stores, &attempt->program->stores, sizeof stores) != 0 ||
                   (attempt->needs_agents && attempt->lessons.extra_agents < MAX_EXTRA_AGENTS);
    is_void |= (attempt->program->left_out && attempt->needs_all_loads) || attempt->needs_whole_grid ||
               attempt_is_given_up(attempt);
    for (size_t i = 0; i < regions->capacity; i++)
        is_void |= lacks_tracking(regions->entries[i].value);
    for (uint32_t i = 1; i < attempt->state->named_provenances; i++)
        is_void |= serves_twice(attempt, i);
    return is_void;
}

static void learn_from(struct attempt *attempt, unsigned number)
{
    struct launch_state *state = attempt->state;
    for (size_t i = 0; i < state->regions.capacity; i++) {
        struct region *region = state->regions.entries[i].value;
        if (region && (lacks_tracking(region) || number >= ATTEMPTS_BEFORE_EVERY_STORE))
            region->tracked = true;
    }
    for (uint32_t i = 1; i < state->named_provenances; i++)
        if (serves_twice(attempt, i))
            state->provenance_pages[i / PROVENANCES_PER_PAGE][i % PROVENANCES_PER_PAGE].is_no_end = true;
    attempt->lessons.has_global_signals |= store_set_has(&attempt->wanted, SIGNALS_ARE_GLOBAL);
    if (number >= ATTEMPTS_BEFORE_EVERY_STORE)
        memset(&attempt->wanted, 0xff, sizeof attempt->wanted);
    store_set_remove(&attempt->wanted, SIGNALS_ARE_GLOBAL);
    if (attempt->program->is_worst_case)
        store_set_join(&attempt->lessons.worst_stores, &attempt->wanted);
    else
        kernel_add_stores(attempt->kernel, &attempt->wanted);
    attempt->lessons.may_probe &= !attempt->needs_all_loads;
    attempt->lessons.may_have_epochs &= !attempt->needs_whole_grid;
    if (attempt->needs_agents && attempt->lessons.extra_agents < MAX_EXTRA_AGENTS)
        attempt->lessons.extra_agents *= 4;
}

static uint64_t steps_left(const struct attempt *attempt)
{
    uint64_t budget = attempt->options->budget_steps;
    return !attempt_has_budget(attempt) ? UINT64_MAX : attempt->steps < budget ? budget - attempt->steps : 0;
}

static bool grid_fits(const struct attempt *attempt, uint64_t steps)
{
    return !attempt_has_budget(attempt) || attempt->state->cluster_count <= steps / (attempt->costliest_cluster + 1);
}

/*
 * Blocks that cannot see each other's stores are rehearsed one by one: the sample, then perhaps the rest.
 * A short run of the first shows whether the slice will do, and whether a block is worth a thread.
 */
static void rehearse_apart(struct attempt *attempt, const uint64_t *sample, size_t count)
{
    const struct rehearsal_options *options = attempt->options;
    uint64_t cluster_count = attempt->state->cluster_count, share = steps_left(attempt) / count;
    attempt->clusters_planned = attempt_has_budget(attempt) ? count : cluster_count;
    bool done = count > 1 && share > PILOT_STEPS && examine_briefly(attempt, (struct roster){sample, 1, PILOT_STEPS});
    if (attempt_is_void(attempt))
        return;
    examine_apart(attempt, (struct roster){sample + done, count - done, share}, NULL, 0);
    if (count == cluster_count || attempt->out_of_steps || attempt_is_void(attempt))
        return;
    if (options->post_mortem && attempt_has_budget(attempt)) {
        uint64_t affordable = steps_left(attempt) / (attempt->costliest_cluster + 1);
        cluster_count = affordable < cluster_count ? affordable : cluster_count;
    } else if (!grid_fits(attempt, options->budget_steps / WHOLE_GRID_SHARE)) {
        return;
    }
    attempt->clusters_planned = cluster_count;
    examine_apart(
        attempt,
        (struct roster){NULL, cluster_count,
                        steps_left(attempt) / (cluster_count ? cluster_count : 1) + attempt->costliest_cluster},
        sample, count);
}

/*
 * Blocks that signal to each other run as one group. A sample shows what that will cost, and finds what it can if that
 * is too much. One that waits for the others shows little.
 */
static struct roster rehearse_together(struct attempt *attempt, const uint64_t *sample, size_t count)
{
    const struct launch_state *state = attempt->state;
    const bool samples = attempt->options->blocks == REHEARSE_SAMPLE;
    const uint64_t budget = attempt->options->budget_steps;
    struct roster whole = {NULL, state->cluster_count, steps_left(attempt) / (samples ? SERIAL_SHARE : 1)},
                  part = {sample, count, steps_left(attempt) / SERIAL_SHARE / 2};
    attempt->clusters_planned = state->cluster_count;
    if (attempt_has_budget(attempt) && count < state->cluster_count) {
        examine_together(attempt, attempt->examiners, part);
        uint64_t resident = state->launch->resident_blocks / state->cluster_blocks;
        bool may_jam = attempt->stalled && !state->launch->cooperative && resident && resident < state->cluster_count;
        bool fits = grid_fits(attempt, !samples           ? budget
                                       : attempt->stalled ? part.budget_steps
                                                          : budget / WHOLE_GRID_SHARE);

        if (!(fits || may_jam) || attempt_is_void(attempt))
            return part;
        attempt->gap.text[0] = '\0';
        attempt->footprints = NULL;
        attempt->out_of_steps = false;
        attempt->clusters_covered = attempt->clusters_run = attempt->clusters_done = 0;
    }
    examine_together(attempt, attempt->examiners, whole);
    return whole;
}

static int by_number(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void explain_gaps(struct attempt *attempt)
{
    const struct rehearsal_options *options = attempt->options;
    const unsigned long long budget = attempt->stated_budget;
    if (attempt->out_of_steps && !attempt_has_budget(attempt))
        reason_set(&attempt->gap, "a block ran for longer than any budget allows");
    else if (attempt->out_of_steps)
        reason_set(&attempt->gap, "the budget of %llu steps ran out; raise `--budget`", budget);
    else if (attempt->gap.text[0] || attempt->clusters_covered == attempt->state->cluster_count)
        return;
    else if (options->blocks == REHEARSE_SAMPLE)
        reason_set(&attempt->gap, "only a sample of the blocks was rehearsed");
    else if (attempt->has_error)
        reason_set(&attempt->gap, "not all blocks were searched for further faults");
    else
        reason_set(&attempt->gap,
                   "its blocks %s, and rehearsing each would exceed the budget of %llu steps; raise `--budget`, or use "
                   "`--blocks all`",
                   attempt->program->coupled ? "signal to each other through global memory" : "differ from each other",
                   budget);
}

static size_t choose_sample(struct attempt *attempt, uint64_t sample[MAX_SAMPLE])
{
    sample[0] = 0;
    return attempt->state->cluster_count > 1 ? sample_choose(attempt->state, attempt->program, &attempt->arena, sample)
                                             : 1;
}

static void rehearse_witness(struct attempt *attempt)
{
    const uint64_t witness = attempt->options->probe_witness;
    const uint32_t block[] = {(uint32_t)witness - 1, (uint16_t)(witness >> 32), (uint16_t)(witness >> 48)};
    uint64_t cluster = 0;
    for (unsigned axis = 3; axis--;)
        cluster = cluster * attempt->state->clusters[axis] + block[axis] / attempt->state->launch->cluster[axis];
    if (witness && cluster < attempt->state->cluster_count)
        examine_class(attempt, attempt->examiners, (struct roster){&cluster, 1, steps_left(attempt)}, NULL);
}

/*
 * So far every request to cancel a cluster has failed, and each cluster has done its own work. Now the first takes that
 * of several others in turn. Its global accesses are theirs, so its footprint is dropped.
 */
static void rehearse_cancellations(struct attempt *attempt)
{
    enum { MOST_TURNS = 8 };
    struct footprint *footprints = attempt->footprints;
    if (attempt->program->coupled) {
        attempt_gap(attempt, 0,
                    "its blocks signal to each other, and were rehearsed only with cancellations that fail");
        return;
    }
    attempt->cancel_stride = (attempt->state->cluster_count + MOST_TURNS - 1) / MOST_TURNS;
    examine_class(attempt, attempt->examiners, (struct roster){&(uint64_t){0}, 1, steps_left(attempt)}, NULL);
    attempt->cancel_stride = 0;
    attempt->footprints = footprints;
}

/*
 * Who gets a lock or a ticket first decides what is ordered. So far the lowest block and warp has. Now the highest
 * does. Of blocks that do not signal to each other, the first stands for all. It has a budget of its own.
 */
static void rehearse_contrary(struct attempt *attempt, struct roster coupled)
{
    struct footprint *footprints = attempt->footprints;
    const uint64_t clusters_run = attempt->clusters_run;
    const struct roster roster = {NULL, coupled.count ? coupled.count : 1,
                                  attempt_has_budget(attempt) ? attempt->options->budget_steps : UINT64_MAX};
    attempt->is_contrary = true;
    attempt->footprints = NULL;
    examine_class(attempt, attempt->examiners, roster, NULL);
    if (coupled.count && !attempt_is_void(attempt))
        races_search(attempt, roster);
    attempt->is_contrary = false;
    attempt->footprints = footprints;
    attempt->clusters_run = clusters_run;
}

static bool needs_another_order(struct attempt *attempt)
{
    const struct rehearsal_options *options = attempt->options;
    return (attempt->program->coupled || attempt->program->signals) && !options->survey && !options->meter &&
           !attempt->has_error && !attempt->gap.text[0] && !attempt->out_of_steps &&
           attempt->clusters_covered == attempt->state->cluster_count && !attempt_is_void(attempt);
}

/* See engine/analysis/global/epochs.c. It can only show that a launch is clean. */
static void cover_by_epoch(struct attempt *attempt)
{
    struct program *apart = arena_copy(&attempt->arena, attempt->program, sizeof *apart);
    apart->coupled = false;
    apart->has_epochs = true;
    attempt->program = apart;
    coverage_by_classes(attempt);
    if (!attempt_is_void(attempt))
        attempt->needs_whole_grid = attempt->gap.text[0] || attempt->out_of_steps ||
                                    attempt->clusters_covered < attempt->state->cluster_count ||
                                    !races_are_ruled_out_by_epoch(attempt);
}

static void make_attempt(struct attempt *attempt)
{
    uint64_t sample[MAX_SAMPLE];
    struct roster coupled = {0};
    if (attempt->program->coupled) {
        size_t count = choose_sample(attempt, sample);
        qsort(sample, count, sizeof *sample, by_number);
        coupled = rehearse_together(attempt, sample, count);
    } else if (attempt->options->blocks != REHEARSE_CLASSES || attempt->options->post_mortem) {
        rehearse_apart(attempt, sample, choose_sample(attempt, sample));
    } else {
        rehearse_witness(attempt);
        coverage_by_classes(attempt);
    }
    const struct survey *survey = attempt->options->survey;
    if (!survey && !attempt->options->meter && attempt->state->code->uses[OP_TRY_CANCEL] &&
        attempt->state->cluster_count > 1 && !attempt_is_void(attempt))
        rehearse_cancellations(attempt);
    if (!survey && !attempt_is_void(attempt))
        races_search(attempt, coupled);
    else if (survey && survey->address && touched_by(attempt, survey, sample))
        examine_class(attempt, attempt->examiners, (struct roster){sample, 1, attempt->options->budget_steps}, NULL);
    if (needs_another_order(attempt))
        rehearse_contrary(attempt, coupled);
    explain_gaps(attempt);
}

static void conclude(struct attempt *attempt, struct arena *arena, struct rehearsal *result)
{
    struct rehearsal whole = {.blocks_rehearsed = attempt->clusters_run * attempt->state->cluster_blocks,
                              .steps = attempt->steps + attempt->taint_steps,
                              .exceeded_budget = attempt->out_of_steps,
                              .blocks_covered = attempt->clusters_covered * attempt->state->cluster_blocks};
    findings_merge(attempt, arena, &whole);
    grounds_describe(attempt, arena, &whole);
    whole.is_whole = !attempt->gap.text[0] && attempt->clusters_covered == attempt->state->cluster_count;
    whole.reason = attempt->gap.text[0] ? arena_format(arena, "%s", attempt->gap.text) : NULL;
    whole.verdict = whole.reason ? VERDICT_PARTIAL : VERDICT_CLEAN;
    for (size_t i = 0; i < whole.finding_count; i++)
        whole.verdict = whole.findings[i].severity == SEVERITY_ERROR ? VERDICT_HAZARD : whole.verdict;
    *result = whole;
}

/* An offset of 32 bits that lies near its limit would wrap with an index added, and not reach further. */
static bool may_have_wrapped(const struct launch_state *state)
{
    for (size_t i = 0; i < state->regions.capacity; i++) {
        const struct region *region = state->regions.entries[i].value;
        if (region && region->allocation.size_bytes > INT32_MAX)
            return true;
    }
    return false;
}

static const struct program *choose_program(struct attempt *attempt)
{
    if (attempt->lessons.data_use == WORST_CASE) {
        attempt->state->data_limit_bytes = MUCH_DATA_BYTES;
        return kernel_worst_case(attempt->kernel, &attempt->lessons.worst_stores);
    }
    struct store_set stores = kernel_stores(attempt->kernel);
    if (attempt->lessons.has_global_signals)
        store_set_add(&stores, SIGNALS_ARE_GLOBAL);
    const struct probe *probe = attempt->lessons.may_probe ? kernel_probe(attempt->kernel) : NULL;
    const struct program *program =
        kernel_program(attempt->kernel, PROGRAM_CONTROL, &stores, probe ? probe->checks : NULL);
    if (attempt->lessons.data_use == LITTLE_DATA && program && program->reads_global && !program->coupled &&
        kernel_worst_case(attempt->kernel, &(struct store_set){0}))
        attempt->state->data_limit_bytes = MUCH_DATA_BYTES;
    return program;
}

/* Returns whether there must be another. If memory runs out, or it is given up, `result` is left as it is. */
static bool try_once(struct attempt *attempt, unsigned number, struct arena *arena, struct rehearsal *result)
{
    attempt->program = choose_program(attempt);
    attempt->arena = (struct arena){.cap_bytes = MAX_ATTEMPT_BYTES, .escape = arena->escape = &attempt->escape};
    attempt->scratch = attempt->arena;
    if (!attempt->program || !attempt_examiner(attempt, 0))
        return false;

    const bool by_epoch = attempt->program->coupled && attempt->lessons.may_have_epochs;
    /* Memory that has run out one way may do for the other. */
    if (setjmp(attempt->escape)) {
        attempt->lessons.may_have_epochs = false;
        return by_epoch;
    }
    (by_epoch ? cover_by_epoch : make_attempt)(attempt);
    if (attempt_is_given_up(attempt) || (attempt->program->has_slack && may_have_wrapped(attempt->state)))
        return false;
    if (attempt_is_void(attempt) && number < MAX_ATTEMPTS) {
        learn_from(attempt, number);
        return true;
    }
    if (attempt_is_void(attempt))
        attempt_gap(attempt, 0, "the kernel reads back what it stores in more ways than are followed");
    if (!attempt->options->survey && !attempt->options->meter)
        textures_check(attempt);
    conclude(attempt, arena, result);
    return false;
}

static bool may_have_epochs(const struct launch_state *state, const struct rehearsal_options *options)
{
    return HAS_FAST_PATHS && state->workspace && state->cluster_blocks == 1 && state->cluster_count > 1 &&
           !state->code->uses[OP_TRY_CANCEL] && options->blocks == REHEARSE_CLASSES && !options->post_mortem &&
           !options->probe_witness && !options->survey && !options->meter;
}

/* What is asked for. */
struct question {
    struct kernel *kernel;
    const struct launch *launch;
    const struct device_view *device;
    const struct rehearsal_options *options;
};

struct outcome {
    struct rehearsal rehearsal;
    bool is_at_data_limit;
};

static struct outcome rehearse_with(struct question question, enum data_use data_use, struct arena *arena)
{
    struct kernel *kernel = question.kernel;
    const struct rehearsal_options *asked = question.options;
    struct rehearsal_options within = *asked, *options = &within;
    within.budget_steps /= data_use == WORST_CASE ? WORST_CASE_SHARE : asked->expects_to_exceed ? HOPELESS_SHARE : 1;
    struct rehearsal result = {
        .verdict = VERDICT_PARTIAL, .reason = "the rehearsal ran out of memory", .read_device_data = true};
    struct launch_state state = {.code = kernel_code(kernel),
                                 .launch = question.launch,
                                 .device = question.device,
                                 .schedule_seed = options->schedule_seed};
    jmp_buf *callers_escape = arena->escape;
    bool again = launch_open(&state);
    struct lessons lessons = {FIRST_EXTRA_AGENTS, options->may_probe, may_have_epochs(&state, options),
                              .data_use = data_use};
    for (unsigned number = 1; again; number++) {
        struct attempt attempt = {.kernel = kernel,
                                  .state = &state,
                                  .options = options,
                                  .stated_budget = asked->budget_steps,
                                  .lessons = lessons,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .jobs = options->jobs < 1          ? 1
                                          : options->jobs < MAX_JOBS ? options->jobs
                                                                     : MAX_JOBS};
        again = try_once(&attempt, number, arena, &result);
        lessons = attempt.lessons;
        for (unsigned i = 0; i < attempt.jobs; i++)
            worker_destroy(attempt.examiners[i].worker);
        arena_release(&attempt.arena);
        arena_release(&attempt.scratch);
        arena_release(&attempt.shared_arena);
    }
    arena->escape = callers_escape;
    const struct outcome outcome = {result, state.is_at_data_limit};
    launch_close(&state);
    return outcome;
}

/*
 * A little data is read, as the verdict can then be cached with it, and the launch's exact accesses be compared with
 * other streams'. If there is more, or the verdict is partial, a worst case may show that the data does not matter.
 */
struct rehearsal kernel_rehearse(struct kernel *kernel, const struct launch *launch, const struct device_view *device,
                                 const struct rehearsal_options *options, struct arena *arena)
{
    const struct question question = {kernel, launch, device, options};
    const bool may_assume = HAS_FAST_PATHS && options->blocks == REHEARSE_CLASSES && !options->post_mortem &&
                            !options->probe_witness && !options->survey && !options->meter;
    const struct outcome first = rehearse_with(question, may_assume ? LITTLE_DATA : ANY_DATA, arena);
    if (!first.is_at_data_limit && !(may_assume && first.rehearsal.verdict == VERDICT_PARTIAL))
        return first.rehearsal;
    const struct rehearsal worst = rehearse_with(question, WORST_CASE, arena).rehearsal;
    if (worst.verdict == VERDICT_CLEAN && !worst.finding_count)
        return worst;
    return first.is_at_data_limit ? rehearse_with(question, ANY_DATA, arena).rehearsal : first.rehearsal;
}
