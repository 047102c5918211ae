/* The lives of contexts. When one is destroyed, so are its modules, kernels and memory. */
#include "cupti/recorder.h"
#include "preload/check/between/between.h"
#include "preload/check/faults.h"
#include "preload/check/readback.h"
#include "preload/hooks/hooks.h"
#include "preload/process/exit.h"
#include "preload/state/functions.h"
#include "preload/state/green.h"
#include "preload/state/modules.h"
#include "preload/state/streams.h"
#include "preload/state/textures.h"

enum { AWAIT_WORK_MS = 5000, IDLE_ANSWER_MS = 2 };

static _Atomic(CUcontext) primaries[MAX_DEVICES];
static _Atomic int retains[MAX_DEVICES];

static CUcontext primary_of(CUdevice device)
{
    return device >= 0 && device < MAX_DEVICES ? primaries[device] : NULL;
}

static void forget(CUcontext context)
{
    if (!context)
        return;
    exit_note_teardown();
    for (CUcontext green; (green = green_any_of(context));) {
        faults_query_context(green);
        functions_forget(NULL, green);
        readback_forget(green);
        green_remove(green);
    }
    functions_forget(NULL, context);
    modules_forget_context(context);
    textures_forget(context, 0);
    order_forget_context(context);
    leaks_report(context);
    allocations_free_owned(context);
    readback_forget(context);
    streams_take_refusal(context, WAIT_CONTEXT, 0);
    faults_forget();
}

void contexts_retained(CUcontext context, CUdevice device)
{
    if (device >= 0 && device < MAX_DEVICES) {
        primaries[device] = context;
        retains[device]++;
    }
}

CUresult contexts_destroy(__typeof__(cuCtxDestroy_v2) *real, CUcontext context)
{
    bool is_primary = false;
    for (CUdevice device = 0; device < MAX_DEVICES; device++)
        is_primary |= primaries[device] == context;
    /* The driver refuses to destroy a primary context. */
    if (!is_primary) {
        faults_query_context(context);
        recorder_flush();
        forget(context);
    }
    return real(context);
}

static void before_release(CUdevice device)
{
    if (primary_of(device) && retains[device] > 0 && --retains[device] == 0)
        faults_query_context(primary_of(device));
}

static CUresult primary_released(CUresult result, CUdevice device)
{
    unsigned flags;
    int active;
    if (result == CUDA_SUCCESS && driver()->cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS &&
        !active)
        forget(primary_of(device));
    return result;
}

CUresult contexts_release(__typeof__(cuDevicePrimaryCtxRelease_v2) *real, CUdevice device)
{
    before_release(device);
    return primary_released(real(device), device);
}

CUresult contexts_reset(__typeof__(cuDevicePrimaryCtxReset_v2) *real, CUdevice device)
{
    faults_query_context(primary_of(device));
    recorder_flush();
    forget(primary_of(device));
    return real(device);
}

void contexts_green_created(CUgreenCtx handle, CUdevice device)
{
    struct green green = {.device = device};
    CUdevResource resource = {0};
    /* We retain the primary only to learn its handle. The green context holds it too, and is counted in our place. */
    if (driver()->cuCtxFromGreenCtx(&green.context, handle) != CUDA_SUCCESS ||
        driver()->cuDevicePrimaryCtxRetain(&green.primary, device) != CUDA_SUCCESS)
        return;
    contexts_retained(green.primary, device);
    driver()->cuDevicePrimaryCtxRelease_v2(device);
    if (driver()->cuGreenCtxGetDevResource(handle, &resource, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS)
        green.sm_count = resource.sm.smCount;
    green_add(green);
}

CUresult contexts_destroy_green(__typeof__(cuGreenCtxDestroy) *real, CUgreenCtx handle)
{
    CUcontext context = NULL;
    if (handle)
        driver()->cuCtxFromGreenCtx(&context, handle);
    struct green green = green_find(context);
    if (!green.context)
        return real(handle);
    faults_query_context(context);
    before_release(green.device);
    recorder_flush();
    functions_forget(NULL, context);
    readback_hand_over(context, green.primary);
    green_remove(context);
    return primary_released(real(handle), green.device);
}

/* Not cuCtxSynchronize: a kernel may be waiting for this very thread. */
static bool await_work(CUcontext context, double limit_ms)
{
    CUevent event;
    struct context_guard guard = driver_enter(context);
    bool is_done = false;
    if (driver()->cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS) {
        is_done = driver()->cuCtxRecordEvent(context, event) == CUDA_SUCCESS &&
                  driver_await(event, NULL, limit_ms) == CUDA_SUCCESS;
        driver()->cuEventDestroy_v2(event);
    }
    driver_leave(guard);
    return is_done;
}

static bool await_all(double limit_ms)
{
    double deadline_ms = process_clock_ms() + limit_ms;
    /* An event that covers a whole context would break a capture. */
    bool is_done = !streams_are_capturing();
    for (CUcontext context = NULL; is_done && (context = functions_next_context(context));)
        is_done = await_work(context, deadline_ms - process_clock_ms());
    return is_done;
}

bool contexts_await_work(void)
{
    return await_all(AWAIT_WORK_MS);
}

bool contexts_are_idle(void)
{
    return await_all(IDLE_ANSWER_MS);
}
