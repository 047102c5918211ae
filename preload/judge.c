#include "preload/judge.h"

#include "base/table.h"
#include "preload/audit.h"
#include "preload/basis.h"
#include "preload/cache_search.h"
#include "preload/driver.h"
#include "preload/faults.h"
#include "preload/process.h"
#include "preload/trial.h"

#include <stdlib.h>

static _Atomic uint64_t last_record;

static const struct options *options(void)
{
    return reporter_options(process_reporter());
}

static struct launch_record describe(const struct function *function, const struct launch_facts *facts)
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

static uint64_t write_record(struct launch_record *record)
{
    record->id = ++last_record;
    reporter_launch(process_reporter(), record);
    return record->id;
}

/* With no findings, and no record yet. */
static struct ruling bare_ruling(const struct function *function, const struct request *request, unsigned outcome)
{
    struct ruling ruling = {0};
    judge_outline(&ruling.flight, function, request, outcome);
    return ruling;
}

/* The digest is of what the record and the findings say, but for their messages, which may hold addresses. */
static struct ruling ruling_of(const struct function *function, const struct request *request,
                               const struct launch_record *record, struct findings *findings, CUresult refusal)
{
    struct ruling ruling = bare_ruling(function, request, record->excluded ? OUTCOME_EXCLUDED : record->verdict);
    ruling.flight.rejected = refusal != CUDA_SUCCESS;
    ruling.findings = findings;
    ruling.refusal = refusal;
    ruling.digest = hash_mix(record->verdict, record->resident_blocks);
    for (size_t axis = 0; axis < COUNT_OF(record->cluster); axis++)
        ruling.digest = hash_mix(ruling.digest, record->cluster[axis]);
    for (const char *c = record->reason; c && *c; c++)
        ruling.digest = hash_mix(ruling.digest, (uint8_t)*c);
    for (size_t i = 0; findings && i < findings->count; i++) {
        const struct finding *finding = &findings->at[i];
        ruling.digest = hash_mix(hash_mix(ruling.digest, finding->rule + 1), finding->severity);
        ruling.digest = hash_mix(ruling.digest, finding->site_count ? finding->sites->ptx_line : 0);
    }
    return ruling;
}

/* Gives the ruling a record, new or shared, and caches it. True if the record is new. */
static bool publish(struct function *function, const union shape_key *key, const uint64_t *arguments,
                    const struct basis *basis, struct launch_record *record, struct ruling *ruling)
{
    ruling->flight.launch = cache_recall(function, key, arguments, ruling->digest);
    bool is_new = !ruling->flight.launch;
    if (is_new)
        ruling->flight.launch = write_record(record);
    if (is_new || !basis->is_for_once)
        cache_add(function, key, arguments, basis, ruling);
    return is_new;
}

static void charge(struct function *function, uint64_t steps, bool is_repeat, double began_ms)
{
    if (options_rationed(options()))
        ration_charge(&function->ration, steps, is_repeat, began_ms);
}

static struct ruling skipped(const struct function *function, const struct request *request, enum skip skip)
{
    struct ruling ruling = bare_ruling(function, request, judge_skip_outcome(function, skip));
    ruling.flight.launch = function->skip_records[skip];
    return ruling;
}

/* Needs `judging`. */
static struct ruling skip_launch(struct function *function, const struct request *request, enum skip skip)
{
    static const char *const reasons[SKIP_COUNT] = {
        [SKIP_PAUSED] = "checking was paused by asynccheck_pause()",
        [SKIP_RATIONED] = "its shapes or its index data never repeat, so it is now checked only now and then; "
                          "--ration off checks every launch",
        [SKIP_UNKNOWABLE] = "its arguments are not known: they were not all passed, or a kernel may update its node",
    };
    if (!function->skip_records[skip]) {
        struct launch_record record =
            describe(function, &(struct launch_facts){.shape = request->key.shape, .kernel = function->limits});
        record.reason = reasons[skip];
        record.excluded = judge_skip_outcome(function, skip) == OUTCOME_EXCLUDED;
        function->skip_records[skip] = write_record(&record);
    }
    return skipped(function, request, skip);
}

struct ruling judge_skip(struct function *function, const struct request *request, enum skip skip)
{
    pthread_mutex_lock(&function->judging);
    struct ruling ruling = skip_launch(function, request, skip);
    pthread_mutex_unlock(&function->judging);
    return ruling;
}

struct ruling judge_stranger(const struct request *request)
{
    static _Atomic uint64_t shared_record;
    static const struct function stranger = {.name = "(unknown)"};
    if (!shared_record) {
        struct launch_record record = describe(&stranger, &(struct launch_facts){.shape = request->key.shape});
        record.reason = "the driver does not describe its kernels: that takes driver 555 (CUDA 12.5) or later, and one "
                        "of the first 64 devices";
        shared_record = write_record(&record);
    }
    struct ruling ruling = bare_ruling(&stranger, request, VERDICT_UNCHECKED);
    ruling.flight.launch = shared_record;
    return ruling;
}

void judge_unseen(enum unseen unseen, CUstream stream)
{
    static const char *const reasons[UNSEEN_COUNT] = {
        [UNSEEN_CONDITIONAL] = "the kernels in a conditional node are not seen",
        [UNSEEN_TOO_DEEP] = "child graphs are followed to a depth of 64",
        [UNSEEN_UNDESCRIBED] = "the driver does not describe all of the graph's kernels",
        [UNSEEN_UNPAIRED] = "a node was set or disabled after an update that may have swapped its several exit nodes",
    };
    static _Atomic uint64_t shared_records[UNSEEN_COUNT];
    static const struct function graph = {.name = "(graph)"};
    struct host_state host;
    process_set_aside(&host);
    struct thread *self = thread_self();
    struct request request = {.stream = stream, .context = driver_current_context()};
    if (self && !shared_records[unseen]) {
        struct launch_record record = describe(&graph, &(struct launch_facts){0});
        record.reason = reasons[unseen];
        shared_records[unseen] = write_record(&record);
    }
    if (self) {
        judge_outline(&self->launch, &graph, &request, VERDICT_UNCHECKED);
        self->launch.launch = shared_records[unseen];
        flight_record(&self->flight, &self->launch, self->arguments);
    }
    process_restore(&host);
}

/*
 * Takes over the arena, if there are findings. NULL if there are none, or memory has run out. But under the audit an
 * empty list is kept too: a ruling that has one never takes the quick way through the gate.
 */
static struct findings *keep_findings(struct function *function, struct arena *arena, const struct finding *at,
                                      size_t count)
{
    struct findings *findings = count || audit_is_on() ? malloc(sizeof *findings) : NULL;
    if (!findings)
        return NULL;
    function->references++;
    *findings = (struct findings){.references = 1, .function = function, .at = at, .count = count};
    if (count) {
        findings->arena = *arena;
        *arena = (struct arena){0};
    }
    return findings;
}

static CUresult refusal_for(const struct findings *findings)
{
    CUresult refusal = CUDA_SUCCESS;
    for (size_t i = 0; findings && options()->reject != REJECT_NONE && i < findings->count; i++) {
        const struct finding *finding = &findings->at[i];
        if (finding->severity == SEVERITY_ERROR && finding->fault != FAULT_NONE)
            return fault_code(finding->fault);
        if (options()->reject == REJECT_ALL && (finding->severity == SEVERITY_ERROR || options()->strict))
            refusal = CUDA_ERROR_LAUNCH_FAILED;
    }
    return refusal;
}

static struct trial trial_of(struct function *function, const struct request *request, const uint64_t *arguments)
{
    /* What a node will read is unknown. */
    CUstream stream = request->key.setting == SETTING_NODE ? NULL : request->stream;
    return (struct trial){
        .function = function, .arguments = arguments, .stream = stream, .facts.shape = request->key.shape};
}

/* Gathers the facts. A node was accepted with its graph, under limits that may since have changed. */
static bool passes_launch_rules(struct trial *trial, const struct request *request)
{
    struct launch_fault fault;
    return trial_prepare(trial) && (request->key.setting == SETTING_NODE || !launch_breaks_rule(&trial->facts, &fault));
}

/* The ruling has no record in the log yet. */
static struct ruling rehearse(struct trial *trial, const struct request *request, struct launch_record *record)
{
    struct function *function = trial->function;
    *record = describe(function, &trial->facts);
    record->excluded = !function->is_selected;
    record->reason = record->excluded ? "excluded by --kernel or --kernel-exclude" : function->no_kernel.text;
    if (function_is_rehearsed(function)) {
        trial_rehearse(trial);
        record->verdict = trial->verdict;
        record->reason = trial->reason;
        record->blocks_rehearsed = trial->rehearsal.blocks_rehearsed;
        record->rehearsal_ms = process_clock_ms() - trial->began_ms;
    }
    struct findings *findings = keep_findings(function, &trial->arena, trial->findings, trial->finding_count);
    struct ruling ruling = ruling_of(function, request, record, findings, refusal_for(findings));
    record->rejected = ruling.refusal != CUDA_SUCCESS;
    return ruling;
}

static struct judgement rehearse_and_publish(struct trial *trial, const struct request *request)
{
    struct launch_record record;
    struct judgement judgement = {.ruling = rehearse(trial, request, &record)};
    struct basis basis = basis_of(trial);
    judgement.is_new = publish(trial->function, &request->key, trial->arguments, &basis, &record, &judgement.ruling);
    /* A wild pointer is not cached. Its repeats must not use up the ration, after which they would go through. */
    if (judgement.is_new || !(trial->answers.said_unmapped && record.rejected))
        charge(trial->function, trial->rehearsal.steps, !judgement.is_new && trial->rehearsal.read_device_data,
               trial->began_ms);
    return judgement;
}

static struct judgement judge_afresh(struct function *function, const struct request *request, struct thread *self)
{
    struct trial trial = trial_of(function, request, self->arguments);
    struct visit visit = driver_enter(function->context);
    struct judgement judgement = {.is_doomed = !passes_launch_rules(&trial, request)};
    if (!judgement.is_doomed) {
        struct fit fit = basis_fit(&trial);
        judgement.is_cached =
            cache_confirm(function, &request->key, self, &fit, trial.attribute_generation, &judgement.ruling);
        if (!judgement.is_cached)
            judgement = rehearse_and_publish(&trial, request);
    }
    driver_leave(visit);
    arena_release(&trial.arena);
    return judgement;
}

static void audit(struct function *function, const struct request *request, const uint64_t *arguments,
                  const struct ruling *cached)
{
    struct trial trial = trial_of(function, request, arguments);
    struct launch_record record = {0};
    pthread_mutex_lock(&function->judging);
    struct visit visit = driver_enter(function->context);
    bool passes = passes_launch_rules(&trial, request);
    struct ruling fresh = passes ? rehearse(&trial, request, &record) : (struct ruling){0};
    driver_leave(visit);
    pthread_mutex_unlock(&function->judging);
    /* A context that has faulted or is ending describes no kernel. */
    if (trial.facts.kernel.max_threads)
        audit_compare(function, cached, passes ? &fresh : NULL, record.reason);
    findings_release(fresh.findings);
    arena_release(&trial.arena);
}

static bool find_cached(const struct function *function, const struct request *request, struct thread *self,
                        struct judgement *judgement)
{
    reading_begin(self);
    const struct ruling *cached = cache_find(function, &request->key, self);
    if (cached) {
        *judgement = (struct judgement){.ruling = *cached, .is_cached = true};
        findings_retain(cached->findings);
    }
    reading_end(self);
    return cached != NULL;
}

static struct judgement judge_miss(struct function *function, const struct request *request, struct thread *self)
{
    struct judgement judgement = {0};
    pthread_mutex_lock(&function->judging);
    /* Another thread may have rehearsed this shape while we waited. */
    if (!find_cached(function, request, self, &judgement)) {
        if (ration_denies(&function->ration))
            judgement.ruling = skip_launch(function, request, SKIP_RATIONED);
        else
            judgement = judge_afresh(function, request, self);
    }
    pthread_mutex_unlock(&function->judging);
    return judgement;
}

struct judgement judge_launch(struct function *function, const struct request *request, struct thread *self)
{
    struct judgement judgement;
    if (!find_cached(function, request, self, &judgement))
        judgement = judge_miss(function, request, self);
    if (judgement.is_cached && audit_is_on())
        audit(function, request, self->arguments, &judgement.ruling);
    return judgement;
}

static struct ruling rule_on_answer(struct trial *trial, const struct request *request,
                                    const struct launch_fault *fault, CUresult result)
{
    struct function *function = trial->function;
    struct launch_record record = describe(function, &trial->facts);
    struct findings *findings = NULL;
    struct reason why;
    record.rejected = result != CUDA_SUCCESS;
    if (!record.rejected) {
        record.reason = "the launch rules expected the driver to refuse it, so it was not rehearsed";
    } else if (fault && !reporter_silences(process_reporter(), function->name, &fault->finding)) {
        record.verdict = VERDICT_HAZARD;
        findings = keep_findings(function, &trial->arena, &fault->finding, 1);
    } else {
        reason_set(&why, "the driver refused it with %s", driver_error_name(result));
        record.reason = why.text;
        record.excluded = fault != NULL;
    }
    struct ruling ruling = ruling_of(function, request, &record, findings, result);
    /* A program that keeps failing in new shapes must not fill the disk. */
    if (ration_denies(&function->ration) && (ruling.flight.launch = function->skip_records[SKIP_REFUSED_AGAIN]))
        return ruling;
    double began_ms = process_clock_ms();
    union shape_key key = {.shape = trial->facts.shape, .setting = SETTING_DRIVER_REFUSED};
    if (publish(function, &key, trial->arguments, &(struct basis){.is_for_once = true}, &record, &ruling))
        charge(function, 0, false, began_ms);
    function->skip_records[SKIP_REFUSED_AGAIN] = ruling.flight.launch;
    return ruling;
}

bool judge_answer(struct function *function, const struct request *request, CUresult result, bool always,
                  struct ruling *ruling)
{
    struct trial trial = {.function = function, .arguments = thread_own->arguments, .facts.shape = request->key.shape};
    struct launch_fault *fault = ARENA_NEW(&trial.arena, struct launch_fault, 1);
    pthread_mutex_lock(&function->judging);
    struct visit visit = driver_enter(function->context);
    bool breaks_rule = fault && trial_prepare(&trial) && launch_breaks_rule(&trial.facts, fault);
    driver_leave(visit);
    if (breaks_rule || always)
        *ruling = rule_on_answer(&trial, request, breaks_rule ? fault : NULL, result);
    pthread_mutex_unlock(&function->judging);
    arena_release(&trial.arena);
    return breaks_rule || always;
}
