/* Handles, their settings, and cuBLAS's copies of vectors and matrices. */
#include <stdlib.h>

#include "virtual/blas/blas.h"
#include "virtual/generated.h"

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    CUcontext context = NULL;
    if (!handle)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (cuInit(0) || cuCtxGetCurrent(&context) ||
        (!context && (cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = calloc(1, sizeof **handle);
    return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

static cublasStatus_t check(cublasHandle_t handle, bool valid)
{
    return !handle ? CUBLAS_STATUS_NOT_INITIALIZED : valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    cublasStatus_t status = check(handle, true);
    free(handle);
    return status;
}

#define SETTING(getter, setter, field, valid)                                           \
    cublasStatus_t getter(cublasHandle_t handle, __typeof__(handle->field) *value)      \
    {                                                                                   \
        return check(handle, value) ?: (*value = handle->field, CUBLAS_STATUS_SUCCESS); \
    }                                                                                   \
    cublasStatus_t setter(cublasHandle_t handle, __typeof__(handle->field) value)       \
    {                                                                                   \
        return check(handle, valid) ?: (handle->field = value, CUBLAS_STATUS_SUCCESS);  \
    }

SETTING(cublasGetStream, cublasSetStream, stream, true)
SETTING(cublasGetPointerMode, cublasSetPointerMode, pointer_mode, value <= CUBLAS_POINTER_MODE_DEVICE)
SETTING(cublasGetMathMode, cublasSetMathMode, math_mode, true)
SETTING(cublasGetAtomicsMode, cublasSetAtomicsMode, atomics_mode, value <= CUBLAS_ATOMICS_ALLOWED)

/* None is needed. */
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t size_bytes)
{
    return check(handle, workspace || !size_bytes);
}

cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version)
{
    (void)handle;
    return version ? (*version = CUBLAS_VERSION, CUBLAS_STATUS_SUCCESS) : CUBLAS_STATUS_INVALID_VALUE;
}

const char *cublasGetStatusName(cublasStatus_t status)
{
    return error_name(status) ?: "<unknown>";
}

cublasStatus_t cublasSetMatrixAsync(int rows, int columns, int size_bytes, const void *from, int from_leading, void *to,
                                    int to_leading, cudaStream_t stream)
{
    if (rows < 0 || columns < 0 || size_bytes <= 0 || from_leading <= 0 || to_leading <= 0)
        return CUBLAS_STATUS_INVALID_VALUE;
    CUDA_MEMCPY2D copy = {
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = (uintptr_t)from,
        .srcPitch = (size_t)from_leading * size_bytes,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = (uintptr_t)to,
        .dstPitch = (size_t)to_leading * size_bytes,
        .WidthInBytes = (size_t)rows * size_bytes,
        .Height = columns,
    };
    return cuMemcpy2DAsync(&copy, stream) ? CUBLAS_STATUS_MAPPING_ERROR : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMatrix(int rows, int columns, int size_bytes, const void *from, int from_leading, void *to,
                               int to_leading)
{
    return cublasSetMatrixAsync(rows, columns, size_bytes, from, from_leading, to, to_leading, NULL)
               ?: cuStreamSynchronize(NULL) ? CUBLAS_STATUS_MAPPING_ERROR
                                            : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetVectorAsync(int count, int size_bytes, const void *from, int from_step, void *to, int to_step,
                                    cudaStream_t stream)
{
    return cublasSetMatrixAsync(1, count, size_bytes, from, from_step, to, to_step, stream);
}

cublasStatus_t cublasSetVector(int count, int size_bytes, const void *from, int from_step, void *to, int to_step)
{
    return cublasSetMatrix(1, count, size_bytes, from, from_step, to, to_step);
}

#define SAME_AS(twin, name) __typeof__(twin)(name) __attribute__((alias(#twin)))
SAME_AS(cublasGetStatusName, cublasGetStatusString);
/* With one address space, the direction makes no difference. */
SAME_AS(cublasSetMatrixAsync, cublasGetMatrixAsync);
SAME_AS(cublasSetMatrix, cublasGetMatrix);
SAME_AS(cublasSetVectorAsync, cublasGetVectorAsync);
SAME_AS(cublasSetVector, cublasGetVector);
