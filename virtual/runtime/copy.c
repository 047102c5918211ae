/* Copies. Each is described as the driver's 3D copy, which graphs' nodes also take. */
#include <cuda_runtime_api.h>

#include "virtual/runtime/runtime.h"

int copy_from_parms(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *parms)
{
    if (!parms)
        return cudaErrorInvalidValue;
    enum cudaMemcpyKind kind = parms->kind;
    if (kind > cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
#define SIDE(end, on_device)                                                                               \
    .end##MemoryType = parms->end##Array ? CU_MEMORYTYPE_ARRAY                                             \
                       : (on_device)     ? CU_MEMORYTYPE_DEVICE                                            \
                                         : CU_MEMORYTYPE_UNIFIED,                                              \
    .end##Device = (uintptr_t)parms->end##Ptr.ptr, .end##Pitch = parms->end##Ptr.pitch,                    \
    .end##Height = parms->end##Ptr.ysize, .end##XInBytes = parms->end##Pos.x, .end##Y = parms->end##Pos.y, \
    .end##Z = parms->end##Pos.z
    *copy = (CUDA_MEMCPY3D){SIDE(src, from_device), SIDE(dst, to_device), .WidthInBytes = parms->extent.width,
                            .Height = parms->extent.height, .Depth = parms->extent.depth};
    bool many_rows = copy->Height > 1 || copy->Depth > 1;
    return many_rows && (copy->WidthInBytes > copy->srcPitch || copy->WidthInBytes > copy->dstPitch)
               ? cudaErrorInvalidPitchValue
               : cudaSuccess;
}

static int copy_rows(CUDA_MEMCPY3D *copy, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                     size_t width_bytes, size_t height, enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms parms = {
        .srcPtr = {(void *)from, from_pitch, width_bytes, height},
        .dstPtr = {to, to_pitch, width_bytes, height},
        .extent = {width_bytes, height, 1},
        .kind = kind,
    };
    return copy_from_parms(copy, &parms) ?: require(!height || (width_bytes <= to_pitch && width_bytes <= from_pitch));
}

int copy_linear(CUDA_MEMCPY3D *copy, void *to, const void *from, size_t size_bytes, enum cudaMemcpyKind kind)
{
    return copy_rows(copy, to, size_bytes, from, size_bytes, size_bytes, 1, kind);
}

static int symbol_part(void **part, const void *symbol, size_t size_bytes, size_t offset)
{
    CUdeviceptr address = 0;
    size_t whole_bytes = 0;
    int status = registry_variable(symbol, &address, &whole_bytes);
    *part = (void *)(address + offset);
    return status ?: require(offset <= whole_bytes && size_bytes <= whole_bytes - offset);
}

static int direction_check(enum cudaMemcpyKind kind, enum cudaMemcpyKind with_host)
{
    return kind == with_host || kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault
               ? cudaSuccess
               : cudaErrorInvalidMemcpyDirection;
}

int copy_to_symbol(CUDA_MEMCPY3D *copy, const void *symbol, const void *from, size_t size_bytes, size_t offset,
                   enum cudaMemcpyKind kind)
{
    void *to;
    return symbol_part(&to, symbol, size_bytes, offset)
               ?: direction_check(kind, cudaMemcpyHostToDevice)
               ?: copy_linear(copy, to, from, size_bytes, kind);
}

int copy_from_symbol(CUDA_MEMCPY3D *copy, void *to, const void *symbol, size_t size_bytes, size_t offset,
                     enum cudaMemcpyKind kind)
{
    void *from;
    return symbol_part(&from, symbol, size_bytes, offset)
               ?: direction_check(kind, cudaMemcpyDeviceToHost)
               ?: copy_linear(copy, to, from, size_bytes, kind);
}

/* A copy that waits, and its Async form. */
#define COPIES(name, params, describe)                                          \
    cudaError_t name params                                                     \
    {                                                                           \
        CUDA_MEMCPY3D copy;                                                     \
        return RUNTIME_CALL((describe) ?: (int)cuMemcpy3D(&copy));              \
    }                                                                           \
    cudaError_t name##Async(SPREAD params, cudaStream_t stream)                 \
    {                                                                           \
        CUDA_MEMCPY3D copy;                                                     \
        return RUNTIME_CALL((describe) ?: (int)cuMemcpy3DAsync(&copy, stream)); \
    }

/* clang-format off */
COPIES(cudaMemcpy, (void *to, const void *from, size_t size_bytes, enum cudaMemcpyKind kind),
       copy_linear(&copy, to, from, size_bytes, kind))
COPIES(cudaMemcpy2D, (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width_bytes, size_t height,
                      enum cudaMemcpyKind kind),
       copy_rows(&copy, to, to_pitch, from, from_pitch, width_bytes, height, kind))
COPIES(cudaMemcpy3D, (const struct cudaMemcpy3DParms *parms),
       copy_from_parms(&copy, parms))
COPIES(cudaMemcpyPeer, (void *to, int to_device, const void *from, int from_device, size_t size_bytes),
       to_device || from_device ? cudaErrorInvalidDevice
                                : copy_linear(&copy, to, from, size_bytes, cudaMemcpyDeviceToDevice))
COPIES(cudaMemcpyToSymbol, (const void *symbol, const void *from, size_t size_bytes, size_t offset,
                            enum cudaMemcpyKind kind),
       copy_to_symbol(&copy, symbol, from, size_bytes, offset, kind))
COPIES(cudaMemcpyFromSymbol, (void *to, const void *symbol, size_t size_bytes, size_t offset, enum cudaMemcpyKind kind),
       copy_from_symbol(&copy, to, symbol, size_bytes, offset, kind))
/* clang-format on */
