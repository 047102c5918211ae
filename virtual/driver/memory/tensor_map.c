/* Tensor maps. All that describes one is in its opaque bytes, since programs copy them freely. */
#include "engine/engine.h"
#include "virtual/driver/core/driver.h"

static CUresult encode(CUtensorMap *out, const struct tensor_map *map)
{
    LOCKED;
    CUresult status = driver_check()
                          ?: device_attribute(CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED)
                             ? CUDA_SUCCESS
                             : CUDA_ERROR_NOT_SUPPORTED;
    const unsigned arch = status ? 0 : 10 * device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    status = status ?: require(out && tensor_map_check_on(map, arch, &(struct reason){0}));
    if (status)
        return status;
    tensor_map_pack(map, (uint8_t *)out);
    return CUDA_SUCCESS;
}

#define TENSOR \
    CUtensorMapDataType type, cuuint32_t rank, void *address, const cuuint64_t *extents, const cuuint64_t *strides_bytes
#define ACCESS                                                                                       \
    const cuuint32_t *element_strides, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, \
        CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill

static CUresult describe(struct tensor_map *map, TENSOR, ACCESS)
{
    if (!rank || rank > TENSOR_MAX_RANK || !extents || !element_strides || (rank > 1 && !strides_bytes))
        return CUDA_ERROR_INVALID_VALUE;
    *map = (struct tensor_map){.address = (uintptr_t)address,
                               .data_type = type,
                               .rank = rank,
                               .interleave = interleave,
                               .swizzle = swizzle,
                               .l2_promotion = promotion,
                               .oob_fill = fill};
    memcpy(map->extents, extents, rank * sizeof *extents);
    memcpy(map->element_strides, element_strides, rank * sizeof *element_strides);
    for (unsigned i = 0; i + 1 < rank; i++)
        map->strides_bytes[i] = strides_bytes[i];
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *out, TENSOR, const cuuint32_t *box, ACCESS)
{
    struct tensor_map map;
    if (!box || describe(&map, type, rank, address, extents, strides_bytes, element_strides, interleave, swizzle,
                         promotion, fill))
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(map.box, box, rank * sizeof *box);
    return encode(out, &map);
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap *out, TENSOR, const int *lower_corner, const int *upper_corner,
                                 cuuint32_t channels_per_pixel, cuuint32_t pixels_per_column, ACCESS)
{
    struct tensor_map map;
    if (!lower_corner || !upper_corner ||
        describe(&map, type, rank, address, extents, strides_bytes, element_strides, interleave, swizzle, promotion,
                 fill))
        return CUDA_ERROR_INVALID_VALUE;
    map.im2col = true;
    map.channels_per_pixel = channels_per_pixel;
    map.pixels_per_column = pixels_per_column;
    for (unsigned i = 0; i + 2 < rank; i++) {
        map.lower_corner[i] = lower_corner[i];
        map.upper_corner[i] = upper_corner[i];
    }
    return encode(out, &map);
}

CUresult cuTensorMapReplaceAddress(CUtensorMap *opaque, void *address)
{
    struct tensor_map map;
    if (!opaque || !tensor_map_unpack((const uint8_t *)opaque, &map))
        return CUDA_ERROR_INVALID_VALUE;
    map.address = (uintptr_t)address;
    return encode(opaque, &map);
}
