#include "preload/contexts.h"

#include "cupti/recorder.h"
#include "preload/allocations.h"
#include "preload/devices.h"
#include "preload/driver.h"
#include "preload/ending.h"
#include "preload/faults.h"
#include "preload/functions.h"
#include "preload/last_look.h"
#include "preload/modules.h"
#include "preload/process.h"
#include "preload/readback.h"
#include "preload/waits.h"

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

CUresult contexts_release(__typeof__(cuDevicePrimaryCtxRelease_v2) *real, CUdevice device)
{
    unsigned flags;
    int active;
    if (primary_of(device) && retains[device] > 0 && --retains[device] == 0)
        last_look_at(primary_of(device));
    CUresult result = real(device);
    if (result == CUDA_SUCCESS && driver()->cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS &&
        !active)
        forget(primary_of(device));
    return result;
}

CUresult contexts_reset(__typeof__(cuDevicePrimaryCtxReset_v2) *real, CUdevice device)
{
    last_look_at(primary_of(device));
    recorder_flush();
    forget(primary_of(device));
    return real(device);
}
