/*
 * The way of a launch, in order: 1. the verdict cache, 2. the launch rules, 3. the rehearsal and its findings, 4. the
 * record in the log, 5. the report and the refusal, 6. the launch's place among the work of the streams. check_kernel
 * then takes these steps, and the file ends with what follows the driver's call. Most launches end at the first step,
 * on a fast path with no lock or system call.
 */
#include "preload/check/launch.h"

#include "cupti/recorder.h"
#include "preload/cache/search.h"
#include "preload/check/between/between.h"
#include "preload/check/check.h"
#include "preload/process/exit.h"
#include "preload/process/loader.h"
#include "preload/state/green.h"
#include "preload/state/memory/unwritten.h"
#include "preload/state/streams.h"

static const struct options *options(void)
{
    return reporter_options(process_reporter());
}

/* 1. The verdict cache */

/* Enters the launch in the flight recorder, from which the summary and a post-mortem are made. */
ALWAYS_INLINE void count(struct thread *self, struct request *request, const struct launch_verdict *verdict)
{
    const struct flight_launch *launch = &verdict->flight;
    uint64_t stream = thread_stream_id(self, request->stream);
    if (launch->stream != stream) {
        self->launch = *launch;
        self->launch.stream = stream;
        launch = &self->launch;
    }
    flight_record(&self->flight, launch, self->arguments);
    request->outcome = launch->outcome;
}

/* A rationed kernel misses the cache at nearly every launch, so its misses must be fast too. */
static __attribute__((noinline)) bool count_if_rationed(struct thread *self, struct request *request,
                                                        struct function *function)
{
    if (!function->skip_records[SKIP_RATIONED] || !ration_denies(&function->ration))
        return false;
    request->outcome = record_skip_outcome(function, SKIP_RATIONED);
    record_outline(&self->launch, function, request, request->outcome);
    self->launch.launch = function->skip_records[SKIP_RATIONED];
    flight_record(&self->flight, &self->launch, self->arguments);
    if (!between_repeat_launch(self, request, NULL))
        between_launch(request, NULL);
    return true;
}

static void note_arguments(struct request *request, const struct function *function,
                           const struct launch_verdict *verdict)
{
    request->reaches_only_arguments = function->reaches_only_arguments;
    request->argument_bytes = (uint16_t)function->argument_bytes;
    request->record = verdict->flight.launch;
}

/* A cached verdict holds, but its stream must be told of the launch. That ends the read section. */
static __attribute__((noinline)) bool count_and_issue(struct thread *self, struct request *request,
                                                      const struct function *function,
                                                      const struct launch_verdict *verdict)
{
    if (verdict->effects && pools_have_fresh) {
        rcu_read_end(self);
        between_track_fresh();
        rcu_read_begin(self);
        if (!(function = functions_find(request->handle, request->context)))
            return false;
        verdict = NULL;
    }
    if ((!verdict || unwritten_anywhere()) &&
        (!(verdict = cache_search(function, &request->key, self)) || verdict->findings))
        return false;
    count(self, request, verdict);
    note_arguments(request, function, verdict);
    struct effects *effects = effects_retain(verdict->effects);
    rcu_read_end(self);
    if (!between_repeat_launch(self, request, effects))
        between_launch(request, effects);
    effects_release(effects);
    return true;
}

/* In a read section. True if the launch has been counted and may go on, with nothing to report. */
ALWAYS_INLINE bool take_fast_path(struct thread *self, struct request *request)
{
    struct function *function = functions_find(request->handle, request->context);
    if (!function || !request_arguments(request, function, self->arguments))
        return false;
    const struct launch_verdict *verdict = cache_find(function, &request->key, self);
    if (__builtin_expect(!verdict || verdict->findings, 0))
        return !verdict && count_if_rationed(self, request, function);
    if (__builtin_expect(!between_repeat_launch(self, request, verdict->effects), 0))
        return count_and_issue(self, request, function, verdict);
    count(self, request, verdict);
    return true;
}

/* Captured work writes nothing yet. */
static void track_fresh(struct check *check)
{
    if (check->request->key.route != ROUTE_CAPTURE)
        between_track_fresh();
    check->allocations_generation = allocations_generation;
}

/* The same search on the slow path, where the verdict must outlive the read section. */
static bool find_cached(struct check *check)
{
    if (check->function->has_been_rehearsed)
        track_fresh(check);
    rcu_read_begin(thread_own);
    const struct launch_verdict *cached = cache_search(check->function, &check->request->key, thread_own);
    check->is_cached = cached != NULL;
    if (cached) {
        check->result = *cached;
        verdict_retain(cached);
    }
    rcu_read_end(thread_own);
    return check->is_cached;
}

static bool rests_on_data(const struct check *check)
{
    return check->result.findings && check->result.findings->rests_on_data;
}

/* Under the function's lock. Drops a cached verdict that does not hold for this launch's data. */
static bool holds_for_data(struct check *check)
{
    if (!rests_on_data(check) ||
        (!ration_denies(&check->function->ration) && check_data_holds(check, &check->result.findings->rehearsal)))
        return true;
    verdict_release(&check->result);
    check->result = (struct launch_verdict){0};
    check->is_cached = false;
    check->has_new_data = true;
    return false;
}

/* 2. The launch rules */

static struct check new_check(struct function *function, const struct request *request)
{
    return (struct check){
        .function = function,
        .request = request,
        .arguments = thread_own->arguments,
        /* A later node may find its data only as its graph runs, and then there is no stream to read that after. */
        .stream = (request->key.route == ROUTE_NODE && !request->graph_writes) || request->key.route == ROUTE_CAPTURE
                      ? NULL
                      : request->stream,
        .facts.shape = request->key.shape,
    };
}

/* A node always passes: the driver accepted it with its graph, under limits that may since have changed. */
static bool passes_launch_rules(struct check *check)
{
    struct launch_fault fault;
    return check_gather_facts(check) &&
           (check->request->key.route != ROUTE_STREAM || !launch_breaks_rule(&check->facts, &fault));
}

/* A change of the kernel's attributes hides its cached verdicts. They still hold if its residency is the same. */
static bool revalidate_cached(struct check *check)
{
    struct residency residency = check_residency(check);
    check->is_cached = cache_revalidate(check->function, &check->request->key, thread_own, &residency,
                                        check->attribute_generation, &check->result);
    return check->is_cached;
}

/* 3. The rehearsal and its findings */

/*
 * Takes over the check's arena, in which the findings live. NULL if there are none, or memory has run out. A verdict
 * that has a list never takes the fast path, so an empty one is kept for one that rests on data, and under the audit.
 */
static struct cached_findings *keep_findings(struct check *check, const struct finding *at, size_t count)
{
    const struct rehearsal *rehearsal = &check->rehearsal;
    const bool rests_on_data = rehearsal->data || rehearsal->needs_probe;
    struct cached_findings *findings = count || rests_on_data || audit_is_on() ? malloc(sizeof *findings) : NULL;
    if (!findings)
        return NULL;
    check->function->references++;
    *findings = (struct cached_findings){.references = 1, .function = check->function, .at = at, .count = count};
    if (rests_on_data) {
        findings->rehearsal = *rehearsal;
        findings->rests_on_data = true;
    }
    if (count || rests_on_data) {
        findings->arena = check->arena;
        check->arena = (struct arena){0};
    }
    return findings;
}

static CUresult refusal_for(const struct cached_findings *findings)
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

/* Sets the check's result, and returns its record, which is not logged yet. */
static struct launch_record rehearse(struct check *check)
{
    const struct function *function = check->function;
    struct launch_record record = record_describe(function, &check->facts);
    record.excluded = !function->is_selected;
    record.reason = record.excluded ? "excluded by --kernel or --kernel-exclude" : function->no_kernel.text;
    if (function_is_rehearsed(function)) {
        check->function->has_been_rehearsed = true;
        check_rehearse(check);
        record.verdict = check->verdict;
        record.reason = check->reason;
        record.blocks_rehearsed = check->rehearsal.blocks_rehearsed;
        record.blocks_covered = check->rehearsal.blocks_covered;
        record.recalled = check->is_recalled;
        record.rehearsal_ms = process_clock_ms() - check->began_ms;
    }
    struct cached_findings *findings = keep_findings(check, check->findings, check->finding_count);
    check->result = record_verdict(check, &record, findings,
                                   check->request->key.route == ROUTE_CAPTURE ? CUDA_SUCCESS : refusal_for(findings));
    if (!check->result.refusal)
        check->result.effects = effects_create(function, &check->facts.shape, &check->rehearsal, check->arguments);
    record.rejected = check->result.refusal != CUDA_SUCCESS;
    return record;
}

/* 4. The record in the log */

/* Caches the result. Its record is logged, unless an earlier one for this key says the same. */
static void log_and_cache(struct check *check, const union shape_key *key, const struct conditions *conditions,
                          struct launch_record *record)
{
    uint64_t earlier = cache_find_record(check->function, key, check->arguments, check->result.digest);
    check->has_new_record = !earlier;
    const bool is_logged = key->route != ROUTE_CAPTURE || check->finding_count;
    check->result.flight.launch = earlier || !is_logged ? earlier : record_write(record);
    if (check->result.effects)
        check->result.effects->record = check->result.flight.launch;
    if (!earlier || !conditions->is_single_use)
        cache_add(check->function, key, check->arguments, conditions, &check->result);
}

static void charge_ration(const struct check *check)
{
    bool is_repeat = !check->has_new_record;
    /* A wild pointer is not cached. Its repeats must not use up the ration, after which they would go through. */
    if (!(is_repeat && check->answers.said_unmapped && check->result.refusal))
        ration_charge(&check->function->ration, check->rehearsal.steps, is_repeat && check->rehearsal.read_device_data,
                      check->began_ms);
}

/* 5. The report and the refusal */

static void report_findings(const struct check *check, bool is_refused)
{
    const struct launch_verdict *verdict = &check->result;
    for (size_t i = 0; verdict->findings && i < verdict->findings->count; i++)
        reporter_finding(process_reporter(), verdict->flight.launch, check->function->name, &verdict->findings->at[i],
                         is_refused);
}

/* Gives up the result's reference to its findings. */
static void report(const struct check *check, struct request *request)
{
    count(thread_own, request, &check->result);
    report_findings(check, check->result.refusal != CUDA_SUCCESS);
    cached_findings_release(check->result.findings);
}

static void start_cupti(const struct check *check, struct request *request)
{
    unsigned mode = options()->cupti;
    if (mode == CUPTI_MODE_OFF || driver()->virtual_read || (mode == CUPTI_MODE_FIRST && !check->has_new_record))
        return;
    if (mode == CUPTI_MODE_ALL)
        slow_path |= SLOW_FOR_GOOD;
    struct expected_kernel expected = {check->result.flight.launch, check->function->symbol, &request->key.shape};
    if (recorder_begin(process_reporter(), loader_symbol, &expected))
        request->stage = STAGE_RECORDED;
}

static void refuse_or_let_go(const struct check *check, struct request *request)
{
    if (check->result.refusal)
        streams_defer_refusal(request->context, request->stream, check->result.refusal);
    else if (check->result.flight.outcome != OUTCOME_EXCLUDED)
        start_cupti(check, request);
}

/* The steps, taken in order */

/* Steps 2 to 4, under the function's lock. False if the launch breaks a launch rule; it then has no verdict yet. */
static bool check_uncached(struct check *check)
{
    if (ration_denies(&check->function->ration)) {
        check->result = record_skipped(check->function, check->request, SKIP_RATIONED);
        return true;
    }
    struct context_guard guard = driver_enter(check->function->context);
    bool is_valid = passes_launch_rules(check);
    if (function_is_rehearsed(check->function))
        track_fresh(check);
    if (is_valid && (check->has_new_data || !revalidate_cached(check) || !holds_for_data(check))) {
        struct launch_record record = rehearse(check);
        struct conditions conditions = check_conditions(check);
        log_and_cache(check, &check->request->key, &conditions, &record);
        charge_ration(check);
        if (options()->traffic && check->has_new_record && record.blocks_rehearsed && !record.rejected &&
            check->request->key.route != ROUTE_CAPTURE)
            check_traffic(check, check->result.flight.launch);
    }
    driver_leave(guard);
    return is_valid;
}

/* Repeats steps 2 and 3 for a cache hit. It is not inlined, so that only an audit needs stack for a second check. */
static __attribute__((noinline)) void audit(const struct check *cached)
{
    struct function *function = cached->function;
    struct check fresh = new_check(function, cached->request);
    pthread_mutex_lock(&function->lock);
    struct context_guard guard = driver_enter(function->context);
    bool is_valid = passes_launch_rules(&fresh);
    const char *reason = is_valid ? rehearse(&fresh).reason : NULL;
    driver_leave(guard);
    pthread_mutex_unlock(&function->lock);
    /* A context that has faulted or is ending describes no kernel, so there is nothing to compare. */
    if (fresh.facts.kernel.max_threads)
        audit_compare(function, &cached->result, is_valid ? &fresh.result : NULL, reason);
    verdict_release(&fresh.result);
    arena_release(&fresh.arena);
}

static enum rehearsing_extent rehearsing_extent(void)
{
    if (check_blocks_wanted() != REHEARSE_ALL)
        return REHEARSING_IN_BUDGET;
    return options()->blocks == BLOCKS_ALL ? REHEARSING_ALL_AS_ASKED : REHEARSING_ALL_BY_DEFAULT;
}

/* Steps 1 to 4; false as for check_uncached. The flight recorder names the launch, in case the process dies in it. */
static bool reach_verdict(struct check *check)
{
    struct function *function = check->function;
    const struct launch_shape *shape = &check->facts.shape;
    bool is_valid = true;
    if (function->is_selected)
        flight_rehearsal_begin(&thread_own->flight, rehearsing_extent(), function->name, shape->grid, shape->block);
    if (!find_cached(check) || rests_on_data(check)) {
        pthread_mutex_lock(&function->lock);
        /* Another thread may have rehearsed this shape while we waited for the lock. */
        is_valid = ((check->is_cached || find_cached(check)) && holds_for_data(check)) || check_uncached(check);
        pthread_mutex_unlock(&function->lock);
    }
    if (check->is_cached && audit_is_on())
        audit(check);
    flight_rehearsal_end(&thread_own->flight);
    return is_valid;
}

static CUresult check_kernel(struct function *function, struct request *request)
{
    struct check check = new_check(function, request);
    faults_note_launch(request->context);
    bool has_arguments =
        request_arguments(request, function, thread_own->arguments) && request->key.route != ROUTE_UPDATABLE_NODE;
    bool is_paused = process_is_paused(), is_valid = true;
    if (has_arguments && !is_paused) {

        is_valid = reach_verdict(&check);
    } else {
        pthread_mutex_lock(&function->lock);
        check.result = record_skipped(function, request, is_paused ? SKIP_PAUSED : SKIP_UNKNOWN_ARGUMENTS);
        pthread_mutex_unlock(&function->lock);
    }
    arena_release(&check.arena);
    request->stage = is_valid ? STAGE_COUNTED : STAGE_INVALID;
    if (is_valid) {
        report(&check, request);
        refuse_or_let_go(&check, request);
    }
    if (has_arguments && is_valid)
        note_arguments(request, function, &check.result);
    /* 6. A launch that fails counts as one that may write anything, so that its output causes no second finding. */
    between_launch(request, check.result.effects);
    effects_release(check.result.effects);
    return check.result.refusal;
}

/*
 * A graph's tensors have their bounds only while it is captured, since its pool is used again afterwards. All else is
 * checked, and counted, when it is launched.
 */
static void check_captured(const struct request *captured)
{
    struct request request = *captured;
    struct function *function = functions_get(request.handle, request.context);
    request.key.route = ROUTE_CAPTURE;
    if (function && request_arguments(&request, function, thread_own->arguments)) {
        struct check check = new_check(function, &request);
        thread_own->checks_capture = true;
        allocations_generation++;
        if (reach_verdict(&check))
            report_findings(&check, false);
        thread_own->checks_capture = false;
        allocations_generation++;
        verdict_release(&check.result);
        arena_release(&check.arena);
    }
    function_release(function);
}

static CUresult check_request(struct request *request)
{
    struct function *function = NULL;
    CUresult refusal = CUDA_SUCCESS;
    /* A library's kernel needs no current context: it runs in its stream's. */
    if (!request->context)
        driver()->cuStreamGetCtx(request->stream, &request->context);
    if (!thread_self())
        request->stage = STAGE_IGNORED;
    else if (request->key.route == ROUTE_STREAM && stream_is_capturing(request->stream))
        request->stage = STAGE_CAPTURED;
    else if ((function = functions_get(request->handle, request->context)))
        refusal = check_kernel(function, request);
    else
        request->stage = STAGE_INVALID;
    if (request->stage == STAGE_CAPTURED && pools_exist && !process_is_paused())
        check_captured(request);
    if (!function && request->stage == STAGE_INVALID)
        between_launch(request, NULL);
    function_release(function);
    return refusal;
}

static void begin_exit(void)
{
    static _Atomic bool has_begun;
    if (atomic_exchange(&has_begun, true))
        return;
    faults_query_all();
    slow_path |= SLOW_FOR_GOOD;
    exit_begin();
}

static void watch_for_exit(_Atomic bool *is_watching)
{
    if (!*is_watching && !atomic_exchange(is_watching, true))
        atexit(begin_exit);
}

/* Shields the check from the host's signals and its exit, and the host from the check. */
static __attribute__((noinline)) CUresult take_slow_path(struct request *request)
{
    struct host_state host;
    host_state_save(&host);
    CUresult refusal = exit_hold_launch();
    if (exit_guard_is_entered()) {
        request->stage = STAGE_IGNORED; /* A signal handler has interrupted a check, which still holds its lock. */
    } else if (!refusal) {
        exit_guard_enter();
        request->is_unguarded = driver()->virtual_read;
        guard_pages_lift();
        /* Exit handlers run newest first. Ours must precede the runtime's, and CUPTI's, which this launch may add. */
        static _Atomic bool since_runtime, since_cupti;
        watch_for_exit(&since_runtime);
        refusal = check_request(request);
        watch_for_exit(&since_cupti);
        exit_guard_leave();
    }
    if (!refusal)
        refusal = exit_hold_launch();
    host_state_restore(&host);
    return refusal;
}

CUresult check_launch(struct request *request)
{
    struct thread *self = thread_own;
    if (!request->context)
        driver()->cuCtxGetCurrent(&request->context);
    if (__builtin_expect(green_slots != NULL, 0) && request->key.route == ROUTE_STREAM)
        request->context = stream_context(request->stream, request->context);
    if (__builtin_expect(!self || atomic_load_explicit(&slow_path, memory_order_relaxed), 0))
        return take_slow_path(request);
    rcu_read_begin(self);
    bool is_done = take_fast_path(self, request);
    rcu_read_end(self);
    return is_done ? CUDA_SUCCESS : take_slow_path(request);
}

/* After the driver's call */

static bool is_refusal_on_size(CUresult result)
{
    return result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ||
           result == CUDA_ERROR_INVALID_CLUSTER_SIZE || result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
}

/* Sets the check's result from the driver's. `fault` is the launch rule that the launch breaks, or NULL. */
static void record_driver_result(struct check *check, const struct launch_fault *fault, CUresult result)
{
    struct function *function = check->function;
    struct launch_record record = record_describe(function, &check->facts);
    struct cached_findings *findings = NULL;
    struct reason why;
    record.rejected = result != CUDA_SUCCESS;
    if (!record.rejected) {
        record.reason = "the launch rules expected the driver to refuse it, so it was not rehearsed";
    } else if (fault && !reporter_silences(process_reporter(), function->name, &fault->finding)) {
        record.verdict = VERDICT_HAZARD;
        findings = keep_findings(check, &fault->finding, 1);
    } else {
        reason_set(&why, "the driver refused it with %s", driver_error_name(result));
        record.reason = why.text;
        record.excluded = fault != NULL;
    }
    check->result = record_verdict(check, &record, findings, result);
    /* A program that keeps failing in new shapes must not fill the disk, so past its ration it shares a record. */
    if (ration_denies(&function->ration) && (check->result.flight.launch = function->skip_records[SKIP_REFUSED_AGAIN]))
        return;
    double began_ms = process_clock_ms();
    union shape_key key = {.shape = check->facts.shape, .route = ROUTE_DRIVER_REFUSED};
    log_and_cache(check, &key, &(struct conditions){.is_single_use = true}, &record);
    if (check->has_new_record)
        ration_charge(&function->ration, 0, false, began_ms);
    function->skip_records[SKIP_REFUSED_AGAIN] = check->result.flight.launch;
}

static void recheck_kernel(struct function *function, struct request *request, CUresult result, bool is_launch)
{
    struct check check = new_check(function, request);
    struct launch_fault *fault = ARENA_NEW(&check.arena, struct launch_fault, 1);
    pthread_mutex_lock(&function->lock);
    struct context_guard guard = driver_enter(function->context);
    bool breaks_rule = fault && check_gather_facts(&check) && launch_breaks_rule(&check.facts, fault);
    driver_leave(guard);
    if (breaks_rule || is_launch)
        record_driver_result(&check, breaks_rule ? fault : NULL, result);
    pthread_mutex_unlock(&function->lock);
    arena_release(&check.arena);
    if (!breaks_rule && !is_launch)
        return;
    if (request->stage == STAGE_COUNTED)
        flight_retract(&thread_own->flight, request->outcome);
    request_arguments(request, function, thread_own->arguments);
    report(&check, request);
}

/*
 * Applies the launch rules again, to a request that the driver refused, or accepted when we expected otherwise. A
 * launch is always counted. A node that was only being added or set is counted only if it breaks a rule.
 */
static void recheck(struct request *request, CUresult result, bool is_launch)
{
    struct host_state host;
    host_state_save(&host);
    struct function *function = thread_self() ? functions_get(request->handle, request->context) : NULL;
    if (function) {
        recheck_kernel(function, request, result, is_launch);
    } else if (thread_own && result == CUDA_SUCCESS) {
        struct launch_verdict verdict = record_unseen(request, UNSEEN_KERNEL);
        count(thread_own, request, &verdict);
    }
    function_release(function);
    host_state_restore(&host);
}

CUresult check_launch_end(struct request *request, CUresult result)
{
    if (request->is_unguarded)
        guard_pages_restore_after_launch();
    request->is_unguarded = false;
    return result;
}

void check_unusual_result(struct request *request, const char *call, CUresult result)
{
    if (request->stage == STAGE_RECORDED) {
        recorder_end();
        request->stage = STAGE_COUNTED;
    }
    bool was_refused = is_refusal_on_size(result) && request->stage != STAGE_IGNORED && !process_is_paused();
    if (was_refused || (request->stage == STAGE_INVALID && result == CUDA_SUCCESS))
        recheck(request, result, true);
    faults_watch(call, result);
    check_launch_end(request, result);
}

void check_explain_refusal(struct request *request, CUresult result)
{
    request->stage = STAGE_INVALID;
    if (!request->context)
        request->context = driver_current_context();
    if (is_refusal_on_size(result) && !process_is_paused())
        recheck(request, result, false);
}

void check_count_unseen(enum unseen unseen, CUstream stream)
{
    struct host_state host;
    host_state_save(&host);
    if (thread_self()) {
        struct request request = {.stream = stream, .context = driver_current_context()};
        struct launch_verdict verdict = record_unseen(&request, unseen);
        count(thread_own, &request, &verdict);
    }
    host_state_restore(&host);
}
