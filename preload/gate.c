#include "preload/gate.h"

#include "cupti/recorder.h"
#include "preload/cache_search.h"
#include "preload/contexts.h"
#include "preload/ending.h"
#include "preload/faults.h"
#include "preload/judge.h"
#include "preload/last_look.h"
#include "preload/process.h"
#include "preload/threads.h"
#include "preload/waits.h"

#include <stdlib.h>

/* Reasons not to take the quick way, counted in one word so that a launch tests them all at once. */
#define ONE_PAUSE UINT64_C(1)
#define ONE_CAPTURE (UINT64_C(1) << 32)
#define EXITING (UINT64_C(1) << 62)
#define RECORDING_ALL (UINT64_C(1) << 63)
#define PAUSES (ONE_CAPTURE - 1)
#define CAPTURES (EXITING - ONE_CAPTURE)

static _Atomic uint64_t detours;

static void count_down(uint64_t field, uint64_t one)
{
    uint64_t seen = detours;
    while (seen & field && !atomic_compare_exchange_weak(&detours, &seen, seen - one))
        continue;
}

void gate_pause(void)
{
    detours += ONE_PAUSE;
}

void gate_resume(void)
{
    count_down(PAUSES, ONE_PAUSE);
}

bool gate_is_paused(void)
{
    return detours & PAUSES;
}

CUresult gate_capture_began(CUresult result)
{
    if (result == CUDA_SUCCESS)
        detours += ONE_CAPTURE;
    return result;
}

bool gate_has_captures(void)
{
    return detours & CAPTURES;
}

bool gate_is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    /* The query fails for the legacy stream while a blocking stream captures; so will the program's own call. */
    return detours & CAPTURES &&
           (driver()->cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS || status != CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult gate_end_capture(__typeof__(cuStreamEndCapture) *real, CUstream stream, CUstream meant, CUgraph *graph)
{
    bool was_capturing = gate_is_capturing(meant);
    CUresult result = real(stream, graph);
    if (was_capturing && !gate_is_capturing(meant))
        count_down(CAPTURES, ONE_CAPTURE);
    return result;
}

QUICK void count(struct thread *self, struct request *request, const struct ruling *ruling)
{
    const struct flight_launch *launch = &ruling->flight;
    uint64_t stream = thread_stream_id(self, request->stream);
    if (launch->stream != stream) {
        self->launch = *launch;
        self->launch.stream = stream;
        launch = &self->launch;
    }
    flight_record(&self->flight, launch, self->arguments);
    request->outcome = launch->outcome;
}

/* Takes over the ruling's reference to its findings. */
static void pronounce(struct thread *self, struct request *request, const struct function *function,
                      const struct ruling *ruling)
{
    count(self, request, ruling);
    for (size_t i = 0; ruling->findings && i < ruling->findings->count; i++)
        reporter_finding(process_reporter(), ruling->flight.launch, function->name, &ruling->findings->at[i],
                         ruling->refusal != CUDA_SUCCESS);
    findings_release(ruling->findings);
}

static void start_recording(struct request *request, const struct function *function, const struct judgement *judgement)
{
    unsigned mode = reporter_options(process_reporter())->cupti;
    if (mode == CUPTI_MODE_OFF || driver()->virtual_read || (mode == CUPTI_MODE_FIRST && !judgement->is_new))
        return;
    if (mode == CUPTI_MODE_ALL)
        detours |= RECORDING_ALL;
    struct expected_kernel expected = {judgement->ruling.flight.launch, function->symbol, &request->key.shape};
    if (recorder_begin(process_reporter(), &expected))
        request->stage = STAGE_RECORDED;
}

static enum rehearsing_extent rehearsing_extent(void)
{
    const struct options *options = reporter_options(process_reporter());
    if (options->blocks == BLOCKS_ALL)
        return REHEARSING_ALL_AS_ASKED;
    bool is_all = options->blocks == BLOCKS_BY_DEVICE && driver()->virtual_read && !options->check_only;
    return is_all ? REHEARSING_ALL_BY_DEFAULT : REHEARSING_IN_BUDGET;
}

static CUresult admit_function(struct thread *self, struct request *request, struct function *function)
{
    struct judgement judgement = {0};
    last_look_note(request->context);
    bool is_knowable =
        request_arguments(request, function, self->arguments) && request->key.setting != SETTING_UPDATABLE_NODE;
    if (gate_is_paused() || !is_knowable) {
        judgement.ruling = judge_skip(function, request, gate_is_paused() ? SKIP_PAUSED : SKIP_UNKNOWABLE);
    } else {
        const struct launch_shape *shape = &request->key.shape;
        if (function->is_selected)
            flight_rehearsal_begin(&self->flight, rehearsing_extent(), function->name, shape->grid, shape->block);
        judgement = judge_launch(function, request, self);
        flight_rehearsal_end(&self->flight);
    }
    request->stage = judgement.is_doomed ? STAGE_DOOMED : STAGE_COUNTED;
    if (judgement.is_doomed)
        return CUDA_SUCCESS;
    pronounce(self, request, function, &judgement.ruling);
    if (judgement.ruling.refusal)
        waits_defer(request->context, request->stream, judgement.ruling.refusal);
    else if (judgement.ruling.flight.outcome != OUTCOME_EXCLUDED)
        start_recording(request, function, &judgement);
    return judgement.ruling.refusal;
}

static CUresult admit_request(struct request *request)
{
    struct thread *self = thread_self();
    struct function *function = NULL;
    CUresult refusal = CUDA_SUCCESS;
    /* A library's kernel needs no current context: it runs in its stream's. */
    if (!request->context)
        driver()->cuStreamGetCtx(request->stream, &request->context);
    if (!self)
        request->stage = STAGE_IGNORED;
    else if (request->key.setting == SETTING_STREAM && gate_is_capturing(request->stream))
        request->stage = STAGE_CAPTURED;
    else if ((function = functions_get(request->handle, request->context)))
        refusal = admit_function(self, request, function);
    else
        request->stage = STAGE_DOOMED;
    function_release(function);
    return refusal;
}

static void begin_exit(void)
{
    static _Atomic bool has_begun;
    if (atomic_exchange(&has_begun, true))
        return;
    last_look_at_all();
    detours |= EXITING;
    ending_begin();
}

static void watch_for_exit(_Atomic bool *is_watching)
{
    if (!*is_watching && !atomic_exchange(is_watching, true))
        atexit(begin_exit);
}

static __attribute__((noinline)) CUresult admit_slowly(struct request *request)
{
    struct host_state host;
    process_set_aside(&host);
    CUresult refusal = ending_hold();
    if (ending_is_inside()) {
        request->stage = STAGE_IGNORED; /* The interrupted check still holds its kernel's lock. */
    } else if (!refusal) {
        ending_enter();
        /* Ours must run before the runtime's exit handlers, and before CUPTI's, which the first launch registers. */
        static _Atomic bool since_runtime, since_cupti;
        watch_for_exit(&since_runtime);
        refusal = admit_request(request);
        watch_for_exit(&since_cupti);
        ending_leave();
    }
    if (!refusal)
        refusal = ending_hold();
    process_restore(&host);
    return refusal;
}

static __attribute__((noinline)) bool count_if_rationed(struct thread *self, struct request *request,
                                                        struct function *function)
{
    if (!function->skip_records[SKIP_RATIONED] || !ration_denies(&function->ration))
        return false;
    request->outcome = judge_skip_outcome(function, SKIP_RATIONED);
    judge_outline(&self->launch, function, request, request->outcome);
    self->launch.launch = function->skip_records[SKIP_RATIONED];
    flight_record(&self->flight, &self->launch, self->arguments);
    return true;
}

/* During a reading. True if the launch may go on, and there is nothing to say. */
QUICK bool admit_quickly(struct thread *self, struct request *request)
{
    struct function *function = functions_find(request->handle, request->context);
    if (!function || !request_arguments(request, function, self->arguments))
        return false;
    const struct ruling *ruling = cache_find(function, &request->key, self);
    if (__builtin_expect(!ruling || ruling->findings, 0))
        return !ruling && count_if_rationed(self, request, function);
    count(self, request, ruling);
    return true;
}

CUresult gate_admit(struct request *request)
{
    struct thread *self = thread_own;
    if (!request->context)
        driver()->cuCtxGetCurrent(&request->context);
    if (__builtin_expect(green_slots != NULL, 0) && request->key.setting == SETTING_STREAM)
        request->context = contexts_of_stream(request->stream, request->context);
    if (__builtin_expect(!self || atomic_load_explicit(&detours, memory_order_relaxed), 0))
        return admit_slowly(request);
    reading_begin(self);
    bool is_settled = admit_quickly(self, request);
    reading_end(self);
    return is_settled ? CUDA_SUCCESS : admit_slowly(request);
}

static bool is_refusal_on_size(CUresult result)
{
    return result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ||
           result == CUDA_ERROR_INVALID_CLUSTER_SIZE || result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
}

/* Judges a launch again, now that the driver has answered. With `always`, also if no rule explains the answer. */
static bool settle(struct request *request, CUresult result, bool always)
{
    struct host_state host;
    process_set_aside(&host);
    struct thread *self = thread_self();
    struct function *function = self ? functions_get(request->handle, request->context) : NULL;
    struct ruling ruling;
    bool settled = function && judge_answer(function, request, result, always, &ruling);
    if (settled) {
        if (request->stage == STAGE_COUNTED)
            flight_retract(&self->flight, request->outcome);
        request_arguments(request, function, self->arguments);
        pronounce(self, request, function, &ruling);
    } else if (self && result == CUDA_SUCCESS) {
        ruling = judge_stranger(request);
        count(self, request, &ruling);
    }
    function_release(function);
    process_restore(&host);
    return settled;
}

void gate_follow_up(struct request *request, const char *call, CUresult result)
{
    if (request->stage == STAGE_RECORDED) {
        recorder_end();
        request->stage = STAGE_COUNTED;
    }
    bool was_turned_down = is_refusal_on_size(result) && request->stage != STAGE_IGNORED && !gate_is_paused();
    if (was_turned_down || (request->stage == STAGE_DOOMED && result == CUDA_SUCCESS))
        settle(request, result, true);
    faults_watch(call, result);
}

bool gate_explain(struct request *request, CUresult result)
{
    request->stage = STAGE_DOOMED;
    if (!request->context)
        request->context = driver_current_context();
    return is_refusal_on_size(result) && !gate_is_paused() && settle(request, result, false);
}
