#include "virtual/driver/memory/arrays.h"

#include "virtual/driver/memory/regions.h"

struct CUarray_st {
    struct handle handle;
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    struct texture texels;
};

struct object {
    struct handle handle;
    CUDA_RESOURCE_DESC resource;
    struct texture texture;
};

static CUresult describe_texels(struct texture *texels, CUarray_format format, unsigned channels, size_t width,
                                size_t height, size_t depth)
{
    static const struct {
        enum channel_kind kind;
        unsigned size_bytes;
    } formats[] = {
        [CU_AD_FORMAT_UNSIGNED_INT8] = {CHANNEL_UNSIGNED, 1},
        [CU_AD_FORMAT_UNSIGNED_INT16] = {CHANNEL_UNSIGNED, 2},
        [CU_AD_FORMAT_UNSIGNED_INT32] = {CHANNEL_UNSIGNED, 4},
        [CU_AD_FORMAT_SIGNED_INT8] = {CHANNEL_SIGNED, 1},
        [CU_AD_FORMAT_SIGNED_INT16] = {CHANNEL_SIGNED, 2},
        [CU_AD_FORMAT_SIGNED_INT32] = {CHANNEL_SIGNED, 4},
        [CU_AD_FORMAT_HALF] = {CHANNEL_FLOAT, 2},
        [CU_AD_FORMAT_FLOAT] = {CHANNEL_FLOAT, 4},
    };
    if (format >= COUNT_OF(formats))
        return UNSUPPORTED("compressed, planar and packed texel formats");
    *texels = (struct texture){.extents = {width, height ?: 1, depth ?: 1},
                               .pitch_bytes = width * channels * formats[format].size_bytes,
                               .kind = formats[format].kind,
                               .channels = channels,
                               .channel_bytes = formats[format].size_bytes};
    return require(texels->pitch_bytes && (channels == 1 || channels == 2 || channels == 4) && width <= INT32_MAX &&
                   height <= INT32_MAX && depth <= INT32_MAX);
}

CUresult cuArray3DCreate(CUarray *created, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    LOCKED;
    struct texture texels = {0};
    const CUresult status = context_check() ?: require(created && shape)
        ?: describe_texels(&texels, shape->Format, shape->NumChannels, shape->Width, shape->Height, shape->Depth);
    if (status)
        return status;
    texels.bytes = calloc(texels.extents[1] * texels.extents[2], texels.pitch_bytes);
    CUarray array = texels.bytes ? handle_create(HANDLE_ARRAY, sizeof *array) : NULL;
    if (!array) {
        free(texels.bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    array->handle.owner = context_current();
    array->descriptor = *shape;
    array->texels = texels;
    return ANSWER(created, array);
}

CUresult cuArrayCreate(CUarray *created, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    return require(shape)
               ?: cuArray3DCreate(created, &(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0, shape->Format,
                                                                      shape->NumChannels, 0});
}

CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray array)
{
    LOCKED;
    return handle_check(array, HANDLE_ARRAY) ?: ANSWER(shape, array->descriptor);
}

static void destroy_array(void *handle)
{
    CUarray array = handle;
    free(array->texels.bytes);
    handle_destroy(&array->handle);
}

CUresult cuArrayDestroy(CUarray array)
{
    LOCKED;
    return handle_check(array, HANDLE_ARRAY) ?: (destroy_array(array), CUDA_SUCCESS);
}

const struct texture *array_texels(CUarray array)
{
    return handle_find(array, HANDLE_ARRAY) ? &array->texels : NULL;
}

static bool has_memory(const CUDA_RESOURCE_DESC *resource, const struct texture *texture)
{
    if (resource->resType == CU_RESOURCE_TYPE_ARRAY)
        return array_texels(resource->res.array.hArray) && resource->res.array.hArray->texels.bytes == texture->bytes;
    return regions_hold((uintptr_t)texture->bytes,
                        (texture->extents[1] - 1) * texture->pitch_bytes +
                            texture->extents[0] * texture->channels * texture->channel_bytes);
}

static CUresult describe_resource(struct texture *texture, const CUDA_RESOURCE_DESC *resource)
{
    const __typeof__(resource->res) *of = &resource->res;
    CUresult status;
    if (resource->resType == CU_RESOURCE_TYPE_ARRAY)
        return handle_check(of->array.hArray, HANDLE_ARRAY) ?: ANSWER(texture, of->array.hArray->texels);
    if (resource->resType == CU_RESOURCE_TYPE_LINEAR) {
        status = describe_texels(texture, of->linear.format, of->linear.numChannels, 1, 1, 1);
        texture->extents[0] = status ? 0 : of->linear.sizeInBytes / texture->pitch_bytes;
        texture->bytes = (uint8_t *)of->linear.devPtr;
    } else if (resource->resType == CU_RESOURCE_TYPE_PITCH2D) {
        status = describe_texels(texture, of->pitch2D.format, of->pitch2D.numChannels, of->pitch2D.width,
                                 of->pitch2D.height, 1);
        texture->pitch_bytes = of->pitch2D.pitchInBytes;
        texture->bytes = (uint8_t *)of->pitch2D.devPtr;
    } else {
        return UNSUPPORTED("mipmapped arrays");
    }
    return status ?: require(texture->extents[0] && has_memory(resource, texture));
}

static void describe_sampling(struct texture *texture, const CUDA_TEXTURE_DESC *sampling, bool is_linear_memory)
{
    for (unsigned axis = 0; axis < 3; axis++)
        texture->modes[axis] = is_linear_memory ? ADDRESS_BORDER : (enum address_mode)(sampling->addressMode[axis] & 3);
    texture->has_normalised_coordinates = sampling->flags & CU_TRSF_NORMALIZED_COORDINATES;
    texture->gives_normalised_values =
        !(sampling->flags & CU_TRSF_READ_AS_INTEGER) && texture->channel_bytes < sizeof(int);
    texture->interpolates = sampling->filterMode == CU_TR_FILTER_MODE_LINEAR &&
                            (texture->gives_normalised_values || texture->kind == CHANNEL_FLOAT);
    if (!is_linear_memory)
        memcpy(texture->border, sampling->borderColor, sizeof texture->border);
}

CUresult cuTexObjectCreate(CUtexObject *created, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *sampling,
                           const CUDA_RESOURCE_VIEW_DESC *view)
{
    LOCKED;
    struct texture texture = {0};
    const CUresult status = context_check() ?: require(created && resource && sampling)
        ?: view || sampling->flags & CU_TRSF_SRGB ? UNSUPPORTED("resource views and sRGB textures") : describe_resource(&texture, resource);
    struct object *object = status ? NULL : handle_create(HANDLE_TEXTURE, sizeof *object);
    if (!object)
        return status ?: CUDA_ERROR_OUT_OF_MEMORY;
    describe_sampling(&texture, sampling, resource->resType == CU_RESOURCE_TYPE_LINEAR);
    object->handle.owner = context_current();
    object->resource = *resource;
    object->texture = texture;
    return ANSWER(created, (uintptr_t)object);
}

static void destroy_object(void *handle)
{
    handle_destroy(handle);
}

CUresult cuTexObjectDestroy(CUtexObject object)
{
    LOCKED;
    return !object ? CUDA_SUCCESS : handle_check((void *)object, HANDLE_TEXTURE) ?: (destroy_object((void *)object), CUDA_SUCCESS);
}

const struct texture *texture_of_object(uint64_t handle)
{
    const struct object *object = handle_find((void *)handle, HANDLE_TEXTURE);
    return object && has_memory(&object->resource, &object->texture) ? &object->texture : NULL;
}

void arrays_drop(CUcontext owner)
{
    handle_each(HANDLE_TEXTURE, owner, destroy_object);
    handle_each(HANDLE_ARRAY, owner, destroy_array);
}
