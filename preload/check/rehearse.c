/* One use of the engine on one launch: the facts that it needs, the findings that stand, and what they rest on. */
#include "base/stack.h"
#include "preload/cache/store.h"
#include "preload/check/view.h"
#include "preload/process/loader.h"

#include <sched.h>
#include <stdlib.h>

/* After a GPU fault the program is lost anyway, so looking for the cause may take far longer than a check. */
enum { POSTMORTEM_BUDGET_FACTOR = 8 };

bool check_gather_facts(struct check *check)
{
    struct function *function = check->function;
    struct launch_facts *facts = &check->facts;
    assert(function_is_locked(function));
    check->began_ms = process_clock_ms();
    check->attribute_generation = attribute_generations[function->attribute_slot];
    check->allocations_generation = allocations_generation;
    check->resolved = function_resolve(function);
    if (!check->resolved || !devices_kernel_limits(check->resolved, &facts->kernel))
        return false;
    if (function->is_selected)
        function_open(function);
    if (function->kernel) {
        const struct ptx_body *body = kernel_body(function->kernel);
        memcpy(facts->kernel.required_block, body->required_threads, sizeof facts->kernel.required_block);
        facts->kernel.max_cluster_blocks = body->max_cluster_blocks;
        facts->kernel.grid_counts_clusters = body->blocks_are_clusters;
        if (kernel_prints(function->kernel))
            faults_note_printf();
    }
    launch_apply_directives(facts);
    function->limits = facts->kernel;
    facts->device = function->device->limits;
    facts->device.sm_count = function->sm_count;
    devices_occupancy(function->device, check->resolved, facts);
    return true;
}

static unsigned usable_cores(void)
{
    /* A verdict that is recalled takes only a few system calls, and a thread is seldom moved. */
    enum { USES_PER_ANSWER = 64 };
    static _Thread_local unsigned count, uses;
    cpu_set_t cores;
    if (uses++ % USES_PER_ANSWER == 0)
        count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
    return count;
}

static void show_progress(void *context, uint64_t blocks_done, uint64_t blocks_planned)
{
    const struct check *check = context;
    reporter_progress(process_reporter(), check->function->name, blocks_done, blocks_planned);
}

static bool is_suppressed(void *context, const struct finding *finding)
{
    const struct check *check = context;
    return reporter_suppresses(process_reporter(), check->function->name, finding);
}

enum rehearsed_blocks check_blocks_wanted(void)
{
    const struct options *options = reporter_options(process_reporter());
    if (options->blocks == BLOCKS_BY_DEVICE && driver()->virtual_read && !options->check_only)
        return REHEARSE_ALL;
    return options->blocks == BLOCKS_ALL      ? REHEARSE_ALL
           : options->blocks == BLOCKS_SAMPLE ? REHEARSE_SAMPLE
                                              : REHEARSE_CLASSES;
}

static struct rehearsal_options options_for(struct check *check)
{
    const struct options *options = reporter_options(process_reporter());
    bool is_postmortem = check->faulted_ticks != 0,
         is_captured = check->request && check->request->key.route == ROUTE_CAPTURE;
    const uint32_t all_but_bounds = ~(UINT32_C(1) << RULE_GLOBAL_OUT_OF_BOUNDS);
    uint64_t factor =
        is_postmortem && options->budget_steps < UINT64_MAX / POSTMORTEM_BUDGET_FACTOR ? POSTMORTEM_BUDGET_FACTOR : 1;
    return (struct rehearsal_options){
        .blocks = check->survey ? REHEARSE_CLASSES : check_blocks_wanted(),
        .survey = check->survey,
        .budget_steps = options->budget_steps * factor,
        .jobs = options->jobs ? (unsigned)options->jobs : usable_cores(),
        .pedantic = options->pedantic,
        .disabled_rules = check->survey ? 0 : options->disabled_rules | (is_captured ? all_but_bounds : 0),
        .post_mortem = is_postmortem,
        .expects_to_exceed = !is_postmortem && !check->survey && !audit_is_on() &&
                             memcmp(&check->function->over_budget, &check->facts.shape, sizeof check->facts.shape) == 0,
        .progress = show_progress,
        .silences = check->survey ? NULL : is_suppressed,
        .context = check,
    };
}

static const uint8_t *repack_arguments(const struct function *function, const void *arguments, struct arena *arena)
{
    uint8_t *packed = ARENA_NEW(arena, uint8_t, kernel_body(function->kernel)->param_bytes + 1);
    for (uint32_t i = 0; packed && i < function->parameter_count; i++)
        memcpy(packed + function_ptx_offset(function, i), (const uint8_t *)arguments + function->parameters[i].offset,
               function->parameters[i].size_bytes);
    return packed;
}

/* Restates what a rehearsal says of the arguments. If memory has run out, the verdict rests on all of them. */
static void repack_uses(const struct function *function, struct rehearsal *rehearsal, struct arena *arena)
{
    uint8_t *use = ARENA_NEW(arena, uint8_t, function->argument_bytes + 1);
    struct pointer_use *pointers = ARENA_NEW(arena, struct pointer_use, rehearsal->pointer_count + 1);
    if (!use || !pointers || !rehearsal->argument_use) {
        rehearsal->argument_use = NULL;
        rehearsal->pointer_count = 0;
        return;
    }
    for (uint32_t i = 0; i < function->parameter_count; i++)
        memcpy(use + function->parameters[i].offset, rehearsal->argument_use + function_ptx_offset(function, i),
               function->parameters[i].size_bytes);
    for (size_t i = 0; i < rehearsal->pointer_count; i++) {
        pointers[i] = rehearsal->pointers[i];
        pointers[i].argument_offset = function_driver_offset(function, pointers[i].argument_offset);
    }
    rehearsal->argument_use = use;
    rehearsal->pointers = pointers;
}

struct run {
    struct check *check;
    struct rehearsal_options options;
    struct view view;
    struct traffic_report traffic;
};

/* Its arguments are NULL if memory has run out. */
static struct launch launch_of(struct check *check)
{
    const struct launch_facts *facts = &check->facts;
    struct launch launch = {
        .dynamic_shared_bytes = facts->shape.dynamic_shared_bytes,
        .cooperative = facts->shape.cooperative,
        .arguments = repack_arguments(check->function, check->arguments, &check->arena),
        .sm_count = facts->device.sm_count,
        .registers = facts->kernel.registers,
        /* If it is not known, no deadlock may be blamed on it. */
        .resident_blocks = facts->occupancy.resident_blocks ? (uint32_t)facts->occupancy.resident_blocks : UINT32_MAX,
    };
    memcpy(launch.grid, facts->shape.grid, sizeof launch.grid);
    memcpy(launch.block, facts->shape.block, sizeof launch.block);
    launch.explicit_cluster = launch_cluster(&facts->shape, &facts->kernel, launch.cluster);
    return launch;
}

static struct rehearsal ask_engine(const struct question *question, struct arena *arena)
{
    if (!question->launch->arguments || !kernel_restore(question->kernel, &(struct reason){0}))
        return (struct rehearsal){.verdict = VERDICT_PARTIAL, .reason = "out of memory"};
    return kernel_rehearse(question->kernel, question->launch, question->device, question->options, arena);
}

static void run_engine(void *context)
{
    struct run *run = context;
    struct check *check = run->check;
    const struct launch launch = launch_of(check);
    const struct question question = {check->function->kernel, &launch, &run->view.device, &run->options};
    struct arena scratch = {0};
    check->is_recalled = launch.arguments && store_recall(check->function, &question, &check->arena, &check->rehearsal);
    if (!check->is_recalled) {
        check->rehearsal = ask_engine(&question, &check->arena);
        if (!run->view.answers.limit)
            store_keep(check->function, &question, &check->rehearsal, &scratch);
    } else if (audit_is_on()) {
        const struct rehearsal fresh = ask_engine(&question, &scratch);
        audit_compare_recalled(check->function, &check->rehearsal, &fresh);
    }
    arena_release(&scratch);
    repack_uses(check->function, &check->rehearsal, &check->arena);
    show_progress(check, 0, 0);
}

/* Drops what the user has silenced, and what rests on a layout of shared memory that the driver contradicts. */
static void filter_findings(struct check *check)
{
    const struct function *function = check->function;
    const struct rehearsal *rehearsal = &check->rehearsal;
    bool trusts_layout = kernel_layout(function->kernel)->static_bytes == check->facts.kernel.static_shared_bytes;
    struct finding *kept = ARENA_NEW(&check->arena, struct finding, rehearsal->finding_count);
    bool has_error = false;
    for (size_t i = 0; kept && i < rehearsal->finding_count; i++) {
        const struct finding *finding = &rehearsal->findings[i];
        if ((!trusts_layout && finding_needs_layout(finding)) ||
            (finding->rule == RULE_GLOBAL_UNINITIALIZED && loader_has_unseen_writer()) ||
            reporter_silences(process_reporter(), function->name, finding))
            continue;
        kept[check->finding_count++] = *finding;
        has_error |= finding->severity == SEVERITY_ERROR;
    }
    check->findings = kept;
    check->reason = rehearsal->reason;
    if (!kept && rehearsal->finding_count)
        check->reason = "out of memory";
    else if (!trusts_layout)
        check->reason = "the driver's size for its static shared memory is not that of our layout, so shared "
                        "addresses were not checked";
    if (has_error)
        check->verdict = VERDICT_HAZARD;
    else if (rehearsal->verdict == VERDICT_HAZARD || rehearsal->verdict == VERDICT_CLEAN)
        check->verdict = check->reason ? VERDICT_PARTIAL : VERDICT_CLEAN;
    else
        check->verdict = rehearsal->verdict;
}

/* Our own limits are named beside the engine's reason, which knows only that an answer was missing. */
static void name_limits(struct check *check)
{
    const char *both = check->reason && check->answers.limit
                           ? arena_format(&check->arena, "%s: %s", check->reason, check->answers.limit)
                           : NULL;
    if (both)
        check->reason = both;
    if (check->verdict == VERDICT_CLEAN && allocations_live.was_emptied) {
        check->verdict = VERDICT_PARTIAL;
        check->reason = "memory ran out for the table of allocations, so their exact sizes are not known";
    }
}

static void call_engine(struct run *run)
{
    bool may_be_long = run->options.blocks == REHEARSE_ALL || run->options.budget_steps > DEFAULT_BUDGET_STEPS;
    run->options.probe_witness = run->check->probe_witness;
    if (!(may_be_long ? process_call : stack_call)(run_engine, run))
        run->check->rehearsal = (struct rehearsal){.verdict = VERDICT_PARTIAL, .reason = STACK_FAILURE};
}

void check_rehearse(struct check *check)
{
    assert(function_is_locked(check->function) && check->function->kernel);
    struct run run = {.check = check, .options = options_for(check)};
    view_open(&run.view, check);
    run.options.may_probe = probe_is_ready(&run.view);
    call_engine(&run);
    /* A verdict on part of its data could not be cached. */
    if (run.view.met_graph_write) {
        check->stream = NULL;
        call_engine(&run);
    }
    if (check->survey) {
        if (!view_has_recalled_all(check->recalled, &check->rehearsal))
            check->rehearsal = (struct rehearsal){.verdict = VERDICT_PARTIAL};
        view_close(&run.view);
        function_note_rehearsal(check->function, check->rehearsal.finding_count != 0);
        return;
    }
    check->rehearsal.needs_probe &= check->rehearsal.verdict == VERDICT_CLEAN;
    if (check->rehearsal.needs_probe && (check->probe_witness = probe_run(&run.view, &check->rehearsal))) {
        run.options.may_probe = false;
        call_engine(&run);
    }
    if (check->probe_witness && check->probe_witness != PROBE_NO_ANSWER && check->rehearsal.verdict == VERDICT_CLEAN)
        check->function->needless_probe_alarms++;
    /* Such a launch may be rehearsed again for its data each time, and would spend the whole budget each time. */
    if (check->rehearsal.exceeded_budget && check->rehearsal.read_device_data && !run.options.expects_to_exceed)
        check->function->over_budget = check->facts.shape;
    else if (!check->rehearsal.read_device_data)
        check->function->over_budget = (struct launch_shape){0};
    view_close(&run.view);
    check->answers = run.view.answers;
    filter_findings(check);
    name_limits(check);
    function_note_rehearsal(check->function, check->finding_count != 0);
}

static void measure_traffic(void *context)
{
    struct run *run = context;
    const struct launch launch = launch_of(run->check);
    struct kernel *kernel = run->check->function->kernel;
    if (launch.arguments && kernel_restore(kernel, &(struct reason){0}))
        run->traffic = kernel_traffic(kernel, &launch, &run->view.device, &run->options, &run->check->arena);
    show_progress(run->check, 0, 0);
}

void check_traffic(struct check *check, uint64_t record)
{
    struct run run = {.check = check, .options = options_for(check), .traffic.gap = "memory ran out"};
    view_open(&run.view, check);
    process_call(measure_traffic, &run);
    view_close(&run.view);
    if (run.traffic.gap)
        reporter_note(process_reporter(), "the traffic of `%s` was not measured: %s",
                      kernel_short_name(check->function->name).text, run.traffic.gap);
    reporter_traffic(process_reporter(), record, check->function->name, &run.traffic);
}

bool check_data_holds(struct check *check, const struct rehearsal *rehearsal)
{
    struct view view;
    struct context_guard guard = driver_enter(check->function->context);
    view_open(&view, check);
    bool holds = !rehearsal->needs_probe || !(check->probe_witness = probe_run(&view, rehearsal));
    uint8_t *now = rehearsal->data_count ? malloc(DATA_RANGE_BYTES) : NULL;
    for (const struct data_range *range = rehearsal->data; holds && range < rehearsal->data + rehearsal->data_count;
         range++)
        holds = now && view.device.read(&view, range->address, now, range->size_bytes) &&
                memcmp(now, range->bytes, range->size_bytes) == 0;
    free(now);
    view_close(&view);
    driver_leave(guard);
    return holds;
}

struct residency check_residency(const struct check *check)
{
    struct residency residency = {.resident_blocks = check->facts.occupancy.resident_blocks};
    residency.has_cluster = launch_cluster(&check->facts.shape, &check->facts.kernel, residency.cluster);
    return residency;
}

/* We cannot see the host's mappings change, or data of which we have no copy, and a rehearsal that broke off does not
 * say what it used. */
static bool is_single_use(const struct check *check)
{
    return (check->rehearsal.read_device_data && check->stream && !check->rehearsal.data) ||
           check->answers.said_unmapped || !check->rehearsal.argument_use ||
           ((check->rehearsal.data || check->rehearsal.needs_probe) && !check->result.findings);
}

/* More room or other memory would change these verdicts, which the engine's conditions on pointers do not express. */
static bool rests_on_exact_memory(const struct check *check)
{
    const struct rehearsal *rehearsal = &check->rehearsal;
    for (size_t i = 0; i < rehearsal->finding_count; i++)
        if (rehearsal->findings[i].rule == RULE_GLOBAL_OUT_OF_BOUNDS || rehearsal->findings[i].rule == RULE_DEADLOCK)
            return true;
    for (size_t i = 0; i < rehearsal->pinned_count; i++)
        if (rehearsal->pinned[i].freed)
            return true;
    /* A wait that the host or a peer might end would be a deadlock in memory that they cannot write. */
    return rehearsal->read_unwritten || check->answers.was_asked_unmapped || check->answers.was_asked_textures ||
           (check->answers.said_outside_writers && rehearsal->reason && kernel_may_poll(check->function->kernel));
}

struct conditions check_conditions(const struct check *check)
{
    struct conditions conditions = {.residency = check_residency(check),
                                    .attribute_generation = check->attribute_generation};
    if (function_is_rehearsed(check->function)) {
        conditions.rehearsal = &check->rehearsal;
        conditions.is_single_use = is_single_use(check);
        conditions.needs_whole_pointers = check->rehearsal.data != NULL;
        conditions.generation = rests_on_exact_memory(check) ? check->allocations_generation : 0;
    }
    return conditions;
}
