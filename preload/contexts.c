#include "preload/contexts.h"

#include "cupti/recorder.h"
#include "preload/allocations.h"
#include "preload/devices.h"
#include "preload/driver.h"
#include "preload/ending.h"
#include "preload/faults.h"
#include "preload/functions.h"
#include "preload/gate.h"
#include "preload/last_look.h"
#include "preload/modules.h"
#include "preload/process.h"
#include "preload/readback.h"
#include "preload/waits.h"

enum { AWAIT_WORK_MS = 5000 };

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
    ending_note_teardown();
    for (CUcontext green; (green = green_any_of(context));) {
        last_look_at(green);
        functions_forget(NULL, green);
        readback_forget(green);
        green_remove(green);
    }
    functions_forget(NULL, context);
    modules_forget_context(context);
    allocations_free_owned(context);
    readback_forget(context);
    waits_forget(context);
    faults_forget();
}

CUresult contexts_initialised(CUresult result)
{
    if (result == CUDA_SUCCESS)
        process_begin();
    return result;
}

CUresult contexts_retained(CUresult result, const CUcontext *context, CUdevice device)
{
    if (result == CUDA_SUCCESS && device >= 0 && device < MAX_DEVICES) {
        primaries[device] = *context;
        retains[device]++;
    }
    return result;
}

CUresult contexts_destroy(__typeof__(cuCtxDestroy_v2) *real, CUcontext context)
{
    bool is_primary = false;
    for (CUdevice device = 0; device < MAX_DEVICES; device++)
        is_primary |= primaries[device] == context;
    /* The driver refuses to destroy a primary context. */
    if (!is_primary) {
        last_look_at(context);
        recorder_flush();
        forget(context);
    }
    return real(context);
}

static void before_release(CUdevice device)
{
    if (primary_of(device) && retains[device] > 0 && --retains[device] == 0)
        last_look_at(primary_of(device));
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
    last_look_at(primary_of(device));
    recorder_flush();
    forget(primary_of(device));
    return real(device);
}

CUresult contexts_green_created(CUresult result, const CUgreenCtx *handle, CUdevice device)
{
    struct green green = {.device = device};
    CUdevResource resource = {0};
    /* A green context holds its primary, so ours neither makes nor ends that, and is counted in its place. */
    if (result != CUDA_SUCCESS || driver()->cuCtxFromGreenCtx(&green.context, *handle) != CUDA_SUCCESS ||
        contexts_retained(driver()->cuDevicePrimaryCtxRetain(&green.primary, device), &green.primary, device) !=
            CUDA_SUCCESS)
        return result;
    driver()->cuDevicePrimaryCtxRelease_v2(device);
    if (driver()->cuGreenCtxGetDevResource(*handle, &resource, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS)
        green.sm_count = resource.sm.smCount;
    green_add(green);
    return result;
}

CUresult contexts_destroy_green(__typeof__(cuGreenCtxDestroy) *real, CUgreenCtx handle)
{
    CUcontext context = NULL;
    if (handle)
        driver()->cuCtxFromGreenCtx(&context, handle);
    struct green green = green_find(context);
    if (!green.context)
        return real(handle);
    last_look_at(context);
    before_release(green.device);
    recorder_flush();
    functions_forget(NULL, context);
    readback_hand_over(context, green.primary);
    green_remove(context);
    return primary_released(real(handle), green.device);
}

CUcontext contexts_of_stream(CUstream stream, CUcontext current)
{
    CUcontext own;
    if (stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD || gate_is_capturing(stream) ||
        driver()->cuStreamGetCtx(stream, &own) != CUDA_SUCCESS)
        return current;
    return green_owner(own) == green_owner(current) ? own : current;
}

/* Not cuCtxSynchronize: a kernel may be waiting for this very thread. */
static bool await_work(CUcontext context, double limit_ms)
{
    CUevent event;
    struct visit visit = driver_enter(context);
    bool is_done = false;
    if (driver()->cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS) {
        is_done = driver()->cuCtxRecordEvent(context, event) == CUDA_SUCCESS &&
                  readback_await(event, NULL, limit_ms) == CUDA_SUCCESS;
        driver()->cuEventDestroy_v2(event);
    }
    driver_leave(visit);
    return is_done;
}

bool contexts_await_work(void)
{
    double deadline_ms = process_clock_ms() + AWAIT_WORK_MS;
    /* An event that covers a whole context would break a capture. */
    bool is_done = !gate_has_captures();
    for (CUcontext context = NULL; is_done && (context = functions_next_context(context));)
        is_done = await_work(context, deadline_ms - process_clock_ms());
    return is_done;
}
