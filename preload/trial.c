#include "preload/trial.h"

#include "base/stack.h"
#include "preload/allocations.h"
#include "preload/attributes.h"
#include "preload/driver.h"
#include "preload/process.h"
#include "preload/repack.h"
#include "preload/view.h"

#include <sched.h>

/* The program is lost by then, so looking for the cause may take far longer than a check. */
enum { HUNT_BUDGET_FACTOR = 8 };

static void open_function(void *function)
{
    function_open(function);
}

bool trial_prepare(struct trial *trial)
{
    struct function *function = trial->function;
    struct launch_facts *facts = &trial->facts;
    trial->began_ms = process_clock_ms();
    trial->attribute_generation = attribute_generations[function->attribute_slot];
    trial->allocations_generation = allocations_generation;
    trial->resolved = function_resolve(function);
    if (!trial->resolved || !devices_kernel_limits(trial->resolved, &facts->kernel))
        return false;
    if (function->is_selected && !function->is_open && !stack_call(open_function, function))
        reason_set(&function->no_kernel, "%s", STACK_FAILURE);
    if (function->kernel) {
        const struct ptx_body *body = kernel_body(function->kernel);
        memcpy(facts->kernel.required_block, body->required_threads, sizeof facts->kernel.required_block);
        facts->kernel.max_cluster_blocks = body->max_cluster_blocks;
        facts->kernel.grid_counts_clusters = body->blocks_are_clusters;
    }
    launch_apply_directives(facts);
    function->limits = facts->kernel;
    facts->device = function->device->limits;
    facts->device.sm_count = function->sm_count;
    devices_occupancy(function->device, trial->resolved, facts);
    return true;
}

static unsigned usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

static void show_progress(void *context, uint64_t blocks_done, uint64_t blocks_planned)
{
    const struct trial *trial = context;
    reporter_progress(process_reporter(), trial->function->name, blocks_done, blocks_planned);
}

static bool is_suppressed(void *context, const struct finding *finding)
{
    const struct trial *trial = context;
    return reporter_suppresses(process_reporter(), trial->function->name, finding);
}

static struct rehearsal_options options_for(struct trial *trial)
{
    const struct options *options = reporter_options(process_reporter());
    bool is_hunt = trial->faulted_ticks != 0;
    bool all_by_default = driver()->virtual_read && !options->check_only;
    uint64_t factor = is_hunt && options->budget_steps < UINT64_MAX / HUNT_BUDGET_FACTOR ? HUNT_BUDGET_FACTOR : 1;
    return (struct rehearsal_options){
        .all_blocks = options->blocks == BLOCKS_ALL || (options->blocks == BLOCKS_BY_DEVICE && all_by_default),
        .budget_steps = options->budget_steps * factor,
        .jobs = options->jobs ? (unsigned)options->jobs : usable_cores(),
        .pedantic = options->pedantic,
        .disabled_rules = options->disabled_rules,
        .hunt_fault = is_hunt,
        .progress = show_progress,
        .silences = is_suppressed,
        .context = trial,
    };
}

struct run {
    struct trial *trial;
    struct view view;
};

static void run_engine(void *context)
{
    struct run *run = context;
    struct trial *trial = run->trial;
    const struct launch_facts *facts = &trial->facts;
    struct launch launch = {
        .dynamic_shared_bytes = facts->shape.dynamic_shared_bytes,
        .cooperative = facts->shape.cooperative,
        .arguments = repack_arguments(trial->function, trial->arguments, &trial->arena),
        .sm_count = facts->device.sm_count,
        /* If it is not known, no deadlock may be blamed on it. */
        .resident_blocks = facts->occupancy.resident_blocks ? (uint32_t)facts->occupancy.resident_blocks : UINT32_MAX,
    };
    memcpy(launch.grid, facts->shape.grid, sizeof launch.grid);
    memcpy(launch.block, facts->shape.block, sizeof launch.block);
    launch.explicit_cluster = launch_cluster(&facts->shape, &facts->kernel, launch.cluster);
    struct rehearsal_options options = options_for(trial);
    trial->rehearsal = (struct rehearsal){.verdict = VERDICT_PARTIAL, .reason = "out of memory"};
    if (!launch.arguments || !kernel_restore(trial->function->kernel, &(struct reason){0}))
        return;
    trial->rehearsal = kernel_rehearse(trial->function->kernel, &launch, &run->view.device, &options, &trial->arena);
    repack_uses(trial->function, &trial->rehearsal, &trial->arena);
    show_progress(trial, 0, 0);
}

static bool rests_on_layout(const struct finding *finding)
{
    return finding->rule == RULE_SHARED_OUT_OF_BOUNDS || finding->rule == RULE_ALIGNMENT_BY_LUCK ||
           finding->rule == RULE_SWIZZLE_OFF_PERIOD || (finding->rule == RULE_MISALIGNED && finding->memory);
}

static void sift(struct trial *trial)
{
    const struct function *function = trial->function;
    const struct rehearsal *rehearsal = &trial->rehearsal;
    bool trusts_layout = kernel_layout(function->kernel)->static_bytes == trial->facts.kernel.static_shared_bytes;
    struct finding *kept = ARENA_NEW(&trial->arena, struct finding, rehearsal->finding_count);
    bool has_error = false;
    for (size_t i = 0; kept && i < rehearsal->finding_count; i++) {
        const struct finding *finding = &rehearsal->findings[i];
        if ((!trusts_layout && rests_on_layout(finding)) ||
            reporter_silences(process_reporter(), function->name, finding))
            continue;
        kept[trial->finding_count++] = *finding;
        has_error |= finding->severity == SEVERITY_ERROR;
    }
    trial->findings = kept;
    trial->reason = rehearsal->reason;
    if (!kept && rehearsal->finding_count)
        trial->reason = "out of memory";
    else if (!trusts_layout)
        trial->reason = "the driver's size for its static shared memory is not that of our layout, so shared "
                        "addresses were not checked";
    if (has_error)
        trial->verdict = VERDICT_HAZARD;
    else if (rehearsal->verdict == VERDICT_HAZARD || rehearsal->verdict == VERDICT_CLEAN)
        trial->verdict = trial->reason ? VERDICT_PARTIAL : VERDICT_CLEAN;
    else
        trial->verdict = rehearsal->verdict;
}

/* Our own limits are named beside the engine's reason, which knows only that an answer was missing. */
static void name_limits(struct trial *trial)
{
    const char *both = trial->reason && trial->answers.limit
                           ? arena_format(&trial->arena, "%s: %s", trial->reason, trial->answers.limit)
                           : NULL;
    if (both)
        trial->reason = both;
    if (trial->verdict == VERDICT_CLEAN && allocations_live.was_emptied) {
        trial->verdict = VERDICT_PARTIAL;
        trial->reason = "memory ran out for the table of allocations, so their exact sizes are not known";
    }
}

void trial_rehearse(struct trial *trial)
{
    struct run run = {.trial = trial};
    view_open(&run.view, trial);
    struct rehearsal_options options = options_for(trial);
    bool may_be_long = options.all_blocks || options.budget_steps > DEFAULT_BUDGET_STEPS;
    if (!(may_be_long ? process_call : stack_call)(run_engine, &run))
        trial->rehearsal = (struct rehearsal){.verdict = VERDICT_PARTIAL, .reason = STACK_FAILURE};
    view_close(&run.view);
    trial->answers = run.view.answers;
    sift(trial);
    name_limits(trial);
    if (trial->finding_count) {
        process_lock();
        decoded_exempt(trial->function);
        process_unlock();
    }
    decoded_note_use(trial->function);
}
