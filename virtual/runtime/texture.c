/* Arrays, and texture and surface objects, whose formats the two APIs describe differently. */
#include <cuda_runtime_api.h>
#include <string.h>

#include "base/arena.h"
#include "virtual/runtime/runtime.h"

static const struct format {
    enum cudaChannelFormatKind kind;
    int bits;
    CUarray_format format;
} formats[] = {
    {cudaChannelFormatKindUnsigned, 8, CU_AD_FORMAT_UNSIGNED_INT8},
    {cudaChannelFormatKindUnsigned, 16, CU_AD_FORMAT_UNSIGNED_INT16},
    {cudaChannelFormatKindUnsigned, 32, CU_AD_FORMAT_UNSIGNED_INT32},
    {cudaChannelFormatKindSigned, 8, CU_AD_FORMAT_SIGNED_INT8},
    {cudaChannelFormatKindSigned, 16, CU_AD_FORMAT_SIGNED_INT16},
    {cudaChannelFormatKindSigned, 32, CU_AD_FORMAT_SIGNED_INT32},
    {cudaChannelFormatKindFloat, 16, CU_AD_FORMAT_HALF},
    {cudaChannelFormatKindFloat, 32, CU_AD_FORMAT_FLOAT},
};

static int driver_format(const struct cudaChannelFormatDesc *texel, CUarray_format *format, unsigned *channels)
{
    *channels = !!texel->x + !!texel->y + !!texel->z + !!texel->w;
    /* The driver refuses it by name. */
    *format = CU_AD_FORMAT_NV12;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].kind == texel->f && formats[i].bits == texel->x)
            *format = formats[i].format;
    const bool is_plain = texel->f <= cudaChannelFormatKindNone;
    return is_plain && (*format == CU_AD_FORMAT_NV12 || *channels == 3 ||
                        texel->x * (int)*channels != texel->x + texel->y + texel->z + texel->w)
               ? cudaErrorInvalidChannelDescriptor
               : cudaSuccess;
}

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, enum cudaChannelFormatKind kind)
{
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *texel, struct cudaExtent extent,
                              unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {extent.width, extent.height, extent.depth, .Flags = flags};
    return RUNTIME_CALL(require(texel) ?: driver_format(texel, &shape.Format, &shape.NumChannels) ?: (int)cuArray3DCreate((CUarray *)array, &shape));
}

cudaError_t cudaArrayGetInfo(struct cudaChannelFormatDesc *texel, struct cudaExtent *extent, unsigned *flags,
                             cudaArray_t array)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {0};
    const cudaError_t status = RUNTIME_CALL(cuArray3DGetDescriptor(&shape, (CUarray)array));
    for (const struct format *known = formats; texel && known < formats + COUNT_OF(formats); known++)
        if (known->format == shape.Format)
            *texel = (struct cudaChannelFormatDesc){known->bits, known->bits * (shape.NumChannels > 1),
                                                    known->bits * (shape.NumChannels > 2),
                                                    known->bits * (shape.NumChannels > 3), known->kind};
    if (extent)
        *extent = (struct cudaExtent){shape.Width, shape.Height, shape.Depth};
    if (flags)
        *flags = shape.Flags;
    return status;
}

size_t array_texel_bytes(cudaArray_const_t array)
{
    struct cudaChannelFormatDesc texel = {0};
    cudaArrayGetInfo(&texel, NULL, NULL, (cudaArray_t)array);
    return (size_t)(texel.x + texel.y + texel.z + texel.w) / 8;
}

static int driver_resource(CUDA_RESOURCE_DESC *to, const struct cudaResourceDesc *from)
{
    *to = (CUDA_RESOURCE_DESC){.resType = (CUresourcetype)from->resType,
                               .res.array.hArray = (CUarray)from->res.array.array};
    if (from->resType == cudaResourceTypeLinear) {
        to->res.linear.sizeInBytes = from->res.linear.sizeInBytes;
        return driver_format(&from->res.linear.desc, &to->res.linear.format, &to->res.linear.numChannels);
    }
    if (from->resType != cudaResourceTypePitch2D)
        return cudaSuccess;
    to->res.pitch2D.width = from->res.pitch2D.width;
    to->res.pitch2D.height = from->res.pitch2D.height;
    to->res.pitch2D.pitchInBytes = from->res.pitch2D.pitchInBytes;
    return driver_format(&from->res.pitch2D.desc, &to->res.pitch2D.format, &to->res.pitch2D.numChannels);
}

static CUDA_TEXTURE_DESC driver_sampling(const struct cudaTextureDesc *from)
{
    CUDA_TEXTURE_DESC to = {.filterMode = (CUfilter_mode)from->filterMode,
                            .flags = (from->readMode == cudaReadModeElementType ? CU_TRSF_READ_AS_INTEGER : 0) |
                                     (from->normalizedCoords ? CU_TRSF_NORMALIZED_COORDINATES : 0) |
                                     (from->sRGB ? CU_TRSF_SRGB : 0)};
    memcpy(to.addressMode, from->addressMode, sizeof to.addressMode);
    memcpy(to.borderColor, from->borderColor, sizeof to.borderColor);
    return to;
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *object, const struct cudaResourceDesc *resource,
                                    const struct cudaTextureDesc *sampling, const struct cudaResourceViewDesc *view)
{
    CUDA_RESOURCE_DESC what;
    const CUDA_TEXTURE_DESC how = sampling ? driver_sampling(sampling) : (CUDA_TEXTURE_DESC){0};
    return RUNTIME_CALL(require(resource && sampling) ?: driver_resource(&what, resource) ?: (int)cuTexObjectCreate(object, &what, &how, (const CUDA_RESOURCE_VIEW_DESC *)view));
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t *object, const struct cudaResourceDesc *resource)
{
    CUDA_RESOURCE_DESC what;
    return RUNTIME_CALL(require(resource) ?: driver_resource(&what, resource) ?: (int)cuSurfObjectCreate(object, &what));
}
