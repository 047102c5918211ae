/* Launch records for the log, and the verdicts that refer to them. */
#include "base/table.h"
#include "preload/check/check.h"

struct launch_record record_describe(const struct function *function, const struct launch_facts *facts)
{
    struct launch_record record = {
        .kernel = function->name,
        .device = function->device ? function->device->name : NULL,
        .cooperative = facts->shape.cooperative,
        .registers = facts->kernel.registers,
        .static_shared_bytes = facts->kernel.static_shared_bytes,
        .dynamic_shared_bytes = facts->shape.dynamic_shared_bytes,
        .variables = function->variables,
        .variable_count = function->variable_count,
        .parameters = function->parameters,
        .parameter_count = function->parameter_count,
        .blocks_per_sm = facts->occupancy.blocks_per_sm,
        .resident_blocks = facts->occupancy.resident_blocks,
        .limiter = limiter_name(facts->occupancy.limiter),
        .verdict = VERDICT_UNCHECKED,
    };
    memcpy(record.grid, facts->shape.grid, sizeof record.grid);
    memcpy(record.block, facts->shape.block, sizeof record.block);
    launch_cluster(&facts->shape, &facts->kernel, record.cluster);
    return record;
}

uint64_t record_write(struct launch_record *record)
{
    static _Atomic uint64_t last_id;
    record->id = ++last_id;
    reporter_launch(process_reporter(), record);
    return record->id;
}

/* The digest covers what the record and the findings say, but not their messages, which may hold addresses. */
struct launch_verdict record_verdict(const struct check *check, const struct launch_record *record,
                                     struct cached_findings *findings, CUresult refusal)
{
    struct launch_verdict verdict = {.findings = findings, .refusal = refusal};
    record_outline(&verdict.flight, check->function, check->request,
                   record->excluded ? OUTCOME_EXCLUDED : record->verdict);
    verdict.flight.rejected = refusal != CUDA_SUCCESS;
    verdict.digest = hash_mix(record->verdict, record->resident_blocks);
    for (size_t axis = 0; axis < COUNT_OF(record->cluster); axis++)
        verdict.digest = hash_mix(verdict.digest, record->cluster[axis]);
    for (const char *c = record->reason; c && *c; c++)
        verdict.digest = hash_mix(verdict.digest, (uint8_t)*c);
    for (size_t i = 0; findings && i < findings->count; i++) {
        const struct finding *finding = &findings->at[i];
        verdict.digest = hash_mix(hash_mix(verdict.digest, finding->rule + 1), finding->severity);
        verdict.digest = hash_mix(verdict.digest, finding->site_count ? finding->sites->ptx_line : 0);
    }
    return verdict;
}

struct launch_verdict record_skipped(struct function *function, const struct request *request, enum skip skip)
{
    static const char *const reasons[SKIP_COUNT] = {
        [SKIP_PAUSED] = "checking was paused by asynccheck_pause()",
        [SKIP_RATIONED] = "its shapes or its index data never repeat, so it is now checked only now and then; "
                          "without --ration on, every launch is checked",
        [SKIP_UNKNOWN_ARGUMENTS] =
            "its arguments are not known: they were not all passed, or a kernel may update its node",
    };
    assert(function_is_locked(function) && reasons[skip]);
    unsigned outcome = record_skip_outcome(function, skip);
    if (!function->skip_records[skip]) {
        struct launch_record record =
            record_describe(function, &(struct launch_facts){.shape = request->key.shape, .kernel = function->limits});
        record.reason = reasons[skip];
        record.excluded = outcome == OUTCOME_EXCLUDED;
        function->skip_records[skip] = record_write(&record);
    }
    struct launch_verdict verdict = {.flight.launch = function->skip_records[skip]};
    record_outline(&verdict.flight, function, request, outcome);
    return verdict;
}

struct launch_verdict record_unseen(const struct request *request, enum unseen unseen)
{
    static const char *const reasons[UNSEEN_COUNT] = {
        [UNSEEN_CONDITIONAL] = "the kernels in a conditional node are not seen",
        [UNSEEN_TOO_DEEP] = "child graphs are followed to a depth of 64",
        [UNSEEN_UNDESCRIBED] = "the driver does not describe all of the graph's kernels",
        [UNSEEN_UNPAIRED] = "a node was set or disabled after an update that may have swapped its several exit nodes",
        [UNSEEN_KERNEL] = ("the driver does not describe its kernels: that takes driver 555 (CUDA 12.5) or later, and "
                           "one of the first 64 devices"),
    };
    static _Atomic uint64_t shared_records[UNSEEN_COUNT];
    static const struct function graph = {.name = "(graph)"}, unknown = {.name = "(unknown)"};
    const struct function *function = unseen == UNSEEN_KERNEL ? &unknown : &graph;
    if (!shared_records[unseen]) {
        struct launch_record record = record_describe(function, &(struct launch_facts){.shape = request->key.shape});
        record.reason = reasons[unseen];
        shared_records[unseen] = record_write(&record);
    }
    struct launch_verdict verdict = {.flight.launch = shared_records[unseen]};
    record_outline(&verdict.flight, function, request, VERDICT_UNCHECKED);
    return verdict;
}
