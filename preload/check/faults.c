#include "preload/check/faults.h"

#include "log/common/text.h"
#include "preload/check/check.h"

#include <inttypes.h>

/* Once a post-mortem has taken this long, it starts on no further launch. */
enum { POSTMORTEM_MS = 30000 };

static _Atomic bool has_faulted;

CUresult fault_code(enum gpu_fault fault)
{
    switch (fault) {
    case FAULT_MISALIGNED:
        return CUDA_ERROR_MISALIGNED_ADDRESS;
    case FAULT_ILLEGAL_ADDRESS:
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    case FAULT_ILLEGAL_INSTRUCTION:
        return CUDA_ERROR_ILLEGAL_INSTRUCTION;
    case FAULT_ASSERT:
        return CUDA_ERROR_ASSERT;
    case FAULT_HANG:
        return CUDA_ERROR_LAUNCH_TIMEOUT;
    default:
        return CUDA_ERROR_LAUNCH_FAILED;
    }
}

static bool is_gpu_fault(CUresult result)
{
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT || result == CUDA_ERROR_ASSERT ||
           (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

static struct launch_shape shape_of(const struct flight_launch *launch)
{
    uint32_t high = (uint32_t)(launch->token >> 32);
    struct launch_shape shape = {
        .dynamic_shared_bytes = launch->dynamic_shared_bytes,
        .cooperative = (uint8_t)high,
        .cluster = {(uint8_t)(high >> 8), (uint8_t)(high >> 16), (uint8_t)(high >> 24)},
    };
    memcpy(shape.grid, launch->grid, sizeof shape.grid);
    memcpy(shape.block, launch->block, sizeof shape.block);
    return shape;
}

enum cause { CAUSE_NONE, CAUSE_POSSIBLE, CAUSE_CERTAIN };

static enum cause report_causes(const struct check *check, uint64_t record)
{
    enum cause found = CAUSE_NONE;
    for (size_t i = 0; i < check->finding_count; i++) {
        const struct finding *finding = &check->findings[i];
        if (finding->severity != SEVERITY_ERROR ||
            (finding->fault == FAULT_NONE && finding->rule != RULE_GLOBAL_OUT_OF_BOUNDS))
            continue;
        if (!found)
            reporter_note(process_reporter(),
                          "a closer look at launch %" PRIu64 " finds what can cause this fault in %s", record,
                          check->function->name);
        reporter_finding(process_reporter(), record, check->function->name, finding, false);
        found = found == CAUSE_CERTAIN || finding->fault != FAULT_NONE ? CAUSE_CERTAIN : CAUSE_POSSIBLE;
    }
    return found;
}

/* The context is dead, so all facts come from what was kept. */
static enum cause rehearse_again(const struct flight_entry *entry, struct function *function)
{
    struct check check = {.function = function, .faulted_ticks = entry->ticks};
    pthread_mutex_lock(&function->lock);
    check.arguments = arena_copy(&check.arena, entry->arguments, function->argument_bytes);
    if (function->kernel && check.arguments) {
        check.facts = (struct launch_facts){shape_of(&entry->launch), function->device->limits, function->limits, {0}};
        launch_apply_directives(&check.facts);
        devices_occupancy(function->device, NULL, &check.facts);
        check_rehearse(&check);
    }
    pthread_mutex_unlock(&function->lock);
    enum cause found = report_causes(&check, entry->launch.launch);
    arena_release(&check.arena);
    return found;
}

static bool can_be_rehearsed(const struct flight_entry *entry)
{
    return entry->launch.outcome != OUTCOME_EXCLUDED && entry->arguments &&
           entry->launch.argument_bytes <= FLIGHT_ARGUMENT_BYTES;
}

static bool repeats_earlier(const struct flight_entry *entries, const struct flight_entry *entry)
{
    for (const struct flight_entry *earlier = entries; earlier < entry; earlier++)
        if (can_be_rehearsed(earlier) && memcmp(&earlier->launch, &entry->launch, sizeof entry->launch) == 0 &&
            memcmp(earlier->arguments, entry->arguments, entry->launch.argument_bytes) == 0)
            return true;
    return false;
}

/* The launches since the last good synchronisation. */
struct suspects {
    struct flight_entry *at;
    size_t count;
};

/* An overrun that need not fault does not end the search: a later launch may be the one that did. */
static bool postmortem(struct suspects suspects)
{
    double began_ms = process_clock_ms();
    bool found = false;
    for (size_t i = 0; i < suspects.count && process_clock_ms() - began_ms < POSTMORTEM_MS; i++) {
        if (!can_be_rehearsed(&suspects.at[i]) || repeats_earlier(suspects.at, &suspects.at[i]))
            continue;
        struct function *function = functions_by_serial((uint32_t)suspects.at[i].launch.token);
        enum cause cause = function ? rehearse_again(&suspects.at[i], function) : CAUSE_NONE;
        function_release(function);
        if (cause == CAUSE_CERTAIN)
            return true;
        found |= cause == CAUSE_POSSIBLE;
    }
    return found;
}

/* Whether a reported error may explain the fault, or a launch made while paused, which may be wrong on purpose. */
static bool is_accounted_for(struct reporter *reporter, struct suspects suspects)
{
    size_t paused = 0, clean = 0;
    for (const struct flight_entry *entry = suspects.at; entry < suspects.at + suspects.count; entry++) {
        if (entry->launch.outcome == VERDICT_HAZARD)
            return true;
        bool is_excluded = entry->launch.outcome == OUTCOME_EXCLUDED;
        const char *kernel = is_excluded ? reporter_kernel_of(reporter, entry->launch.launch) : NULL;
        paused += kernel && reporter_selects(reporter, kernel);
        clean += entry->launch.outcome == VERDICT_CLEAN;
    }
    return process_is_paused() || (paused && paused + clean == suspects.count);
}

/* NULL unless all are launches of one kernel. */
static const char *only_kernel(struct reporter *reporter, struct suspects suspects)
{
    const char *only = NULL;
    for (size_t i = 0; i < suspects.count; i++) {
        const char *kernel = reporter_kernel_of(reporter, suspects.at[i].launch.launch);
        if (!kernel || (only && strcmp(kernel, only) != 0))
            return NULL;
        only = kernel;
    }
    return only;
}

static void report_unexplained(struct reporter *reporter, struct suspects suspects, const char *call, CUresult result)
{
    const char *kernel = only_kernel(reporter, suspects);
    struct reason message, note;
    if (kernel)
        reason_set(&message, "the GPU faulted with %s after a launch of `%s`", driver_error_name(result),
                   kernel_short_name(kernel).text);
    else
        reason_set(&message, "the GPU faulted with %s", driver_error_name(result));
    reason_set(&note, "%s was the first to return it, with %s since the last good synchronisation", call,
               counted(suspects.count, "launch", "launches").text);
    struct finding finding = {
        .rule = RULE_GPU_FAULT,
        .severity = SEVERITY_ERROR,
        .message = message.text,
        .notes = (const char *[]){note.text},
        .note_count = 1,
        .help = result == CUDA_ERROR_ASSERT
                    ? "the assertion's own message names its line and its thread"
                    : "the cause may be a trap, or lie in a kernel or a block that was not checked: build with "
                      "`-lineinfo`, leave out filters, and run with `--blocks all`",
        .count = 1,
    };
    uint64_t launch = kernel ? suspects.at[suspects.count - 1].launch.launch : 0;
    if (!reporter_silences(reporter, kernel, &finding))
        reporter_finding(reporter, launch, kernel, &finding, false);
}

static void investigate(struct reporter *reporter, const char *call, CUresult result)
{
    struct arena arena = {0};
    struct suspects suspects;
    suspects.count = flight_read_unfinished(reporter_flight(reporter), &arena, &suspects.at);
    reporter_fault(reporter, call, driver_error_name(result), suspects.at, suspects.count);
    /* The kernel's own assertion has said where it failed. */
    bool found = result != CUDA_ERROR_ASSERT && postmortem(suspects);
    if (!found && !is_accounted_for(reporter, suspects))
        report_unexplained(reporter, suspects, call, result);
    arena_release(&arena);
}

CUresult faults_watch(const char *call, CUresult result)
{
    if (!is_gpu_fault(result) || atomic_exchange(&has_faulted, true))
        return result;
    struct host_state host;
    host_state_save(&host);
    struct reporter *reporter = process_begin();
    if (reporter)
        investigate(reporter, call, result);
    host_state_restore(&host);
    return result;
}

void faults_forget(void)
{
    has_faulted = false;
}
