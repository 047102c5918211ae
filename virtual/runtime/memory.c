/* Allocations, memsets and questions about pointers, where the runtime differs from the driver. */
#include <cuda_runtime_api.h>

#include "base/arena.h"
#include "virtual/runtime/runtime.h"

enum { WIDEST_ELEMENT_BYTES = 16 };

/* Unlike the driver, the runtime gives a null pointer for no bytes. */
#define ALLOCATE(pointer, wanted, status) \
    RUNTIME_CALL(require(pointer) ?: (*(pointer) = NULL, (wanted) ? (int)(status) : 0))

cudaError_t cudaMalloc(void **pointer, size_t size_bytes)
{
    return ALLOCATE(pointer, size_bytes > 0, cuMemAlloc((CUdeviceptr *)pointer, size_bytes));
}

cudaError_t cudaMallocManaged(void **pointer, size_t size_bytes, unsigned flags)
{
    return ALLOCATE(pointer, size_bytes > 0, cuMemAllocManaged((CUdeviceptr *)pointer, size_bytes, flags));
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width_bytes, size_t height)
{
    if (pitch)
        *pitch = 0;
    return ALLOCATE(pointer, width_bytes && height,
                    cuMemAllocPitch((CUdeviceptr *)pointer, pitch, width_bytes, height, WIDEST_ELEMENT_BYTES));
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *pitched, struct cudaExtent extent)
{
    size_t rows;
    if (!pitched || __builtin_mul_overflow(extent.height, extent.depth, &rows))
        return runtime_end(cudaErrorInvalidValue);
    *pitched = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    return cudaMallocPitch(&pitched->ptr, &pitched->pitch, extent.width, rows);
}

cudaError_t cudaMemset3DAsync(struct cudaPitchedPtr to, int value, struct cudaExtent extent, cudaStream_t stream)
{
    cudaError_t status = cudaSuccess;
    for (size_t z = 0; !status && z < extent.depth; z++)
        status = cudaMemset2DAsync((char *)to.ptr + z * to.ysize * to.pitch, to.pitch, value, extent.width,
                                   extent.height, stream);
    return status;
}

static CUresult describe_pointer(struct cudaPointerAttributes *out, const void *pointer)
{
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                   CU_POINTER_ATTRIBUTE_HOST_POINTER};
    int managed = 0;
    void *answers[] = {&out->type, &managed, &out->device, (void *)&out->devicePointer, (void *)&out->hostPointer};
    CUresult status = cuPointerGetAttributes(COUNT_OF(asked), asked, answers, (uintptr_t)pointer);
    if (managed)
        out->type = cudaMemoryTypeManaged;
    return status;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
    return RUNTIME_CALL(require(attributes) ?: (int)describe_pointer(attributes, pointer));
}
