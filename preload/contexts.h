/* Contexts: which one a launch runs in, and the end of one, which takes its modules, kernels and memory along. */
#ifndef PRELOAD_CONTEXTS_H
#define PRELOAD_CONTEXTS_H

#include "preload/green.h"

/* These three are given the driver's result, and return it. */
CUresult contexts_initialised(CUresult result);
CUresult contexts_retained(CUresult result, const CUcontext *context, CUdevice device);
CUresult contexts_green_created(CUresult result, const CUgreenCtx *handle, CUdevice device);

CUresult contexts_destroy_green(__typeof__(cuGreenCtxDestroy) *real, CUgreenCtx handle);
CUresult contexts_destroy(__typeof__(cuCtxDestroy_v2) *real, CUcontext context);
CUresult contexts_release(__typeof__(cuDevicePrimaryCtxRelease_v2) *real, CUdevice device);
CUresult contexts_reset(__typeof__(cuDevicePrimaryCtxReset_v2) *real, CUdevice device);

/* Where green contexts exist, a launch runs in its stream's context, whichever is current. */
CUcontext contexts_of_stream(CUstream stream, CUcontext current);
/* Waits a few seconds for the work of every context that has launched a kernel. False if some may be left. */
bool contexts_await_work(void);

#endif
