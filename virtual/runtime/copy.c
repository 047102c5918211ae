/* Copies. Each is described as the driver's 3D copy, which graphs' nodes also take. */
#include <cuda_runtime_api.h>

#include "virtual/runtime/runtime.h"

/* All its positions and its width are in bytes. */
static int copy_in_bytes(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *parms)
{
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
    .end##Z = parms->end##Pos.z, .end##Array = (CUarray)parms->end##Array
    *copy = (CUDA_MEMCPY3D){SIDE(src, from_device), SIDE(dst, to_device), .WidthInBytes = parms->extent.width,
                            .Height = parms->extent.height, .Depth = parms->extent.depth};
    bool many_rows = copy->Height > 1 || copy->Depth > 1;
    return many_rows && ((!parms->srcArray && copy->WidthInBytes > copy->srcPitch) ||
                         (!parms->dstArray && copy->WidthInBytes > copy->dstPitch))
               ? cudaErrorInvalidPitchValue
               : cudaSuccess;
}

int copy_from_parms(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *parms)
{
    if (!parms)
        return cudaErrorInvalidValue;
    struct cudaMemcpy3DParms in_bytes = *parms;
    const size_t texel_bytes =
        parms->srcArray || parms->dstArray ? array_texel_bytes(parms->srcArray ?: parms->dstArray) : 1;
    in_bytes.extent.width *= texel_bytes;
    in_bytes.srcPos.x *= parms->srcArray ? texel_bytes : 1;
    in_bytes.dstPos.x *= parms->dstArray ? texel_bytes : 1;
    return require(texel_bytes) ?: copy_in_bytes(copy, &in_bytes);
}

static int copy_with_array(CUDA_MEMCPY3D *copy, bool to_array, cudaArray_const_t array, struct cudaPos at,
                           const void *linear, size_t pitch, struct cudaExtent extent, enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms parms = {.extent = extent, .kind = kind};
    *(to_array ? &parms.dstArray : &parms.srcArray) = (cudaArray_t)array;
    *(to_array ? &parms.dstPos : &parms.srcPos) = at;
    *(to_array ? &parms.srcPtr : &parms.dstPtr) =
        (struct cudaPitchedPtr){(void *)linear, pitch, extent.width, extent.height};
    return copy_in_bytes(copy, &parms);
}

/* Part of a row, or whole rows. */
static int copy_run_with_array(CUDA_MEMCPY3D *copy, bool to_array, cudaArray_const_t array, struct cudaPos at,
                               const void *linear, size_t size_bytes, enum cudaMemcpyKind kind)
{
    struct cudaExtent whole = {0};
    const int status = cudaArrayGetInfo(NULL, &whole, NULL, (cudaArray_t)array);
    const size_t row_bytes = whole.width * array_texel_bytes(array),
                 rows = row_bytes && size_bytes % row_bytes == 0 && size_bytes ? size_bytes / row_bytes : 1;
    return status
               ?: copy_with_array(copy, to_array, array, at, linear, size_bytes / rows,
                                  (struct cudaExtent){size_bytes / rows, rows, 1}, kind);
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
COPIES(cudaMemcpy2DToArray, (cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width_bytes,
                             size_t height, enum cudaMemcpyKind kind),
       copy_with_array(&copy, true, to, (struct cudaPos){x, y, 0}, from, pitch,
                       (struct cudaExtent){width_bytes, height, 1}, kind))
COPIES(cudaMemcpy2DFromArray, (void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width_bytes,
                               size_t height, enum cudaMemcpyKind kind),
       copy_with_array(&copy, false, from, (struct cudaPos){x, y, 0}, to, pitch,
                       (struct cudaExtent){width_bytes, height, 1}, kind))
COPIES(cudaMemcpyToArray, (cudaArray_t to, size_t x, size_t y, const void *from, size_t size_bytes,
                           enum cudaMemcpyKind kind),
       copy_run_with_array(&copy, true, to, (struct cudaPos){x, y, 0}, from, size_bytes, kind))
COPIES(cudaMemcpyFromArray, (void *to, cudaArray_const_t from, size_t x, size_t y, size_t size_bytes,
                             enum cudaMemcpyKind kind),
       copy_run_with_array(&copy, false, from, (struct cudaPos){x, y, 0}, to, size_bytes, kind))
COPIES(cudaMemcpyPeer, (void *to, int to_device, const void *from, int from_device, size_t size_bytes),
       to_device || from_device ? cudaErrorInvalidDevice
                                : copy_linear(&copy, to, from, size_bytes, cudaMemcpyDeviceToDevice))
COPIES(cudaMemcpyToSymbol, (const void *symbol, const void *from, size_t size_bytes, size_t offset,
                            enum cudaMemcpyKind kind),
       copy_to_symbol(&copy, symbol, from, size_bytes, offset, kind))
COPIES(cudaMemcpyFromSymbol, (void *to, const void *symbol, size_t size_bytes, size_t offset, enum cudaMemcpyKind kind),
       copy_from_symbol(&copy, to, symbol, size_bytes, offset, kind))
/* clang-format on */
