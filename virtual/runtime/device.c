/* The thread's context and last error, and the device. */
#include <cuda_runtime_api.h>
#include <pthread.h>

#include "log/common/shield.h"
#include "virtual/generated.h"
#include "virtual/runtime/runtime.h"

static _Thread_local cudaError_t last_error;
static pthread_once_t started = PTHREAD_ONCE_INIT;
static CUresult start_status;
static CUcontext primary;

static void start(void)
{
    start_status = cuInit(0) ?: cuDevicePrimaryCtxRetain(&primary, 0);
}

cudaError_t runtime_begin(void)
{
    CUcontext current;
    static _Atomic bool has_started;
    if (!has_started) {
        shield_raise();
        pthread_once(&started, start);
        has_started = true;
        shield_lower();
    }
    return (cudaError_t)(start_status ?: cuCtxGetCurrent(&current) ?: current ? CUDA_SUCCESS : cuCtxSetCurrent(primary));
}

cudaError_t runtime_end(int status)
{
    if (status && status != cudaErrorNotReady)
        last_error = status;
    return status;
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t status = last_error;
    last_error = cudaSuccess;
    return status;
}

const char *cudaGetErrorName(cudaError_t error)
{
    return error_name(error) ?: "unrecognized error code";
}

const char *cudaGetErrorString(cudaError_t error)
{
    const char *text;
    switch (error) {
    case cudaErrorInvalidConfiguration:
        return "invalid configuration argument";
    case cudaErrorInvalidPitchValue:
        return "invalid pitch argument";
    case cudaErrorInvalidSymbol:
        return "invalid device symbol";
    case cudaErrorInvalidMemcpyDirection:
        return "invalid copy direction for memcpy";
    case cudaErrorInvalidDeviceFunction:
        return "invalid device function";
    default:
        return cuGetErrorString((CUresult)error, &text) == CUDA_SUCCESS ? text : cudaGetErrorName(error);
    }
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    return runtime_end(require(version) ?: (*version = runtime_version, 0));
}

cudaError_t cudaSetDevice(int ordinal)
{
    return RUNTIME_CALL(cuDeviceGet(&(CUdevice){0}, ordinal) ?: cuCtxSetCurrent(primary));
}

cudaError_t cudaInitDevice(int ordinal, unsigned device_flags, unsigned flags)
{
    return RUNTIME_CALL(cuDeviceGet(&(CUdevice){0}, ordinal)
                            ?: flags & cudaInitDeviceFlagsAreValid ? cuDevicePrimaryCtxSetFlags(ordinal, device_flags)
                                                                   : CUDA_SUCCESS);
}

cudaError_t cudaGetDeviceFlags(unsigned *flags)
{
    return RUNTIME_CALL(cuCtxGetFlags(flags) ?: (*flags |= cudaDeviceMapHost, 0));
}

cudaError_t cudaDeviceReset(void)
{
    last_error = cudaSuccess;
    return RUNTIME_CALL(cuDevicePrimaryCtxReset(0));
}

cudaError_t cudaGetDriverEntryPointByVersion_ptsz(const char *name, void **function, unsigned version,
                                                  unsigned long long flags,
                                                  enum cudaDriverEntryPointQueryResult *result)
{
    return cudaGetDriverEntryPointByVersion(name, function, version, flags ?: cudaEnablePerThreadDefaultStream, result);
}

cudaError_t cudaGetDriverEntryPoint_ptsz(const char *name, void **function, unsigned long long flags,
                                         enum cudaDriverEntryPointQueryResult *result)
{
    return cudaGetDriverEntryPointByVersion_ptsz(name, function, runtime_version, flags, result);
}
