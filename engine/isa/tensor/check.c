/* The constraints of cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col, with arguments named as the API names them. */
#include <inttypes.h>

#include "engine/isa/tensor/elements.h"

enum { MAX_BOX = 256, MAX_ELEMENT_STRIDE = 8, MAX_PIXELS = 1024, MIN_SPATIAL_RANK = 3, PADDED_ROW_ELEMENTS = 128 };
#define MAX_EXTENT (UINT64_C(1) << 32)
#define ADDRESS_LIMIT (UINT64_C(1) << 57)
#define STRIDE_LIMIT (UINT64_C(1) << 40)

static bool check_choice(const char *name, uint32_t value, uint32_t last, struct reason *why)
{
    return value <= last || reason_set(why, "%s is %u, and this GPU knows only the values 0 to %u", name, value, last);
}

static bool check_range(const char *name, int index, int64_t value, int64_t least, int64_t most, struct reason *why)
{
    if (value >= least && value <= most)
        return true;
    if (index < 0)
        return reason_set(why, "%s is %" PRId64 ", and must be from %" PRId64 " to %" PRId64, name, value, least, most);
    return reason_set(why, "%s[%d] is %" PRId64 ", and must be from %" PRId64 " to %" PRId64, name, index, value, least,
                      most);
}

static bool check_modes(const struct tensor_map *map, struct reason *why)
{
    if (!check_choice("tensorDataType", map->data_type, TENSOR_DATA_TYPES - 1, why) ||
        !check_choice("interleave", map->interleave, INTERLEAVE_32B, why) ||
        !check_choice("swizzle", map->swizzle, SWIZZLE_ATOM_64B, why) ||
        !check_choice("l2Promotion", map->l2_promotion, TENSOR_L2_PROMOTIONS - 1, why) ||
        !check_choice("oobFill", map->oob_fill, FILL_NAN, why) ||
        !check_range("tensorRank", -1, map->rank, map->im2col ? MIN_SPATIAL_RANK : 1, TENSOR_MAX_RANK, why))
        return false;
    if (map->interleave && map->rank < MIN_SPATIAL_RANK)
        return reason_set(why, "tensorRank is %u, and an interleaved layout needs at least %d", map->rank,
                          MIN_SPATIAL_RANK);
    if (map->oob_fill == FILL_NAN && !ptx_type_is_float(tensor_element_type(map)))
        return reason_set(why, "oobFill asks for NaN, which needs a floating-point tensorDataType, and that is %u",
                          map->data_type);
    return true;
}

static bool check_tensor(const struct tensor_map *map, struct reason *why)
{
    unsigned align =
        map->interleave == INTERLEAVE_32B || tensor_padded_bits(map) ? 2 * TENSOR_CHUNK_BYTES : TENSOR_CHUNK_BYTES;
    if (map->address % align)
        return reason_set(why, "globalAddress is 0x%" PRIx64 ", and must be a multiple of %u bytes", map->address,
                          align);
    const unsigned row_unit = tensor_padded_bits(map)                ? PADDED_ROW_ELEMENTS
                              : map->data_type == TYPE_PACKED_4_BITS ? 2
                                                                     : 1;
    if (map->extents[0] % row_unit)
        return reason_set(why, "globalDim[0] is %" PRIu64 ", and must be a multiple of %u for this tensorDataType",
                          map->extents[0], row_unit);
    if (map->address >= ADDRESS_LIMIT)
        return reason_set(why, "globalAddress is 0x%" PRIx64 ", and must be below 2^57", map->address);
    for (int i = 0; i < (int)map->rank; i++)
        if (!check_range("globalDim", i, (int64_t)map->extents[i], 1, MAX_EXTENT, why) ||
            !check_range("elementStrides", i, map->element_strides[i], 1, MAX_ELEMENT_STRIDE, why))
            return false;
    for (unsigned i = 0; i + 1 < map->rank; i++) {
        uint64_t stride = map->strides_bytes[i];
        if (stride % align)
            return reason_set(why, "globalStrides[%u] is %" PRIu64 " bytes, and must be a multiple of %u", i, stride,
                              align);
        if (stride >= STRIDE_LIMIT)
            return reason_set(why, "globalStrides[%u] is %" PRIu64 " bytes, and must be below 2^40", i, stride);
    }
    return true;
}

static bool check_inner_size(const struct tensor_map *map, const char *name, uint32_t count, struct reason *why)
{
    unsigned element_bytes = tensor_element_bytes(map), bytes = tensor_shared_bytes(map, count),
             span = tensor_swizzle_span(map);
    if (tensor_padded_bits(map) && count != PADDED_ROW_ELEMENTS)
        return reason_set(why, "%s is %u, and must be %d for this tensorDataType", name, count, PADDED_ROW_ELEMENTS);
    if (map->data_type == TYPE_PACKED_4_BITS && (count % (2 * TENSOR_CHUNK_BYTES) || (span && bytes > span)))
        return reason_set(why,
                          "%s is %u elements of 4 bits, which must fill a multiple of %d bytes and fit the swizzle",
                          name, count, TENSOR_CHUNK_BYTES);
    if (bytes % TENSOR_CHUNK_BYTES)
        return reason_set(why, "%s is %u elements of %u bytes, which is %u bytes, and must be a multiple of %d bytes",
                          name, count, element_bytes, bytes, TENSOR_CHUNK_BYTES);
    if (!map->interleave && span && bytes > span)
        return reason_set(why, "%s is %u elements of %u bytes, which is %u bytes, and must fit the swizzle's %u bytes",
                          name, count, element_bytes, bytes, span);
    return true;
}

static bool check_volume(const struct tensor_map *map, uint64_t elements, struct reason *why)
{
    uint64_t bytes = tensor_shared_bytes(map, elements);
    return bytes <= MAX_BOX_BYTES ||
           reason_set(why,
                      "the box holds %" PRIu64 " bytes, and must fit the %d bytes of a multiprocessor's shared memory",
                      bytes, MAX_BOX_BYTES);
}

static bool check_box(const struct tensor_map *map, struct reason *why)
{
    uint64_t elements = 1;
    for (int i = 0; i < (int)map->rank; i++) {
        if (!check_range("boxDim", i, map->box[i], 1, MAX_BOX, why))
            return false;
        elements *= map->box[i] / map->element_strides[i]; /* the driver rounds down, though a copy rounds up */
    }
    return check_inner_size(map, "boxDim[0]", map->box[0], why) && check_volume(map, elements, why);
}

static bool check_pixel_box(const struct tensor_map *map, struct reason *why)
{
    /* The corners of all spatial dimensions share 16 bits. */
    static const int limits[TENSOR_MAX_RANK + 1] = {[3] = 1 << 15, [4] = 1 << 7, [5] = 1 << 4};
    for (int i = 0; i + 2 < (int)map->rank; i++) {
        int32_t limit = limits[map->rank];
        int32_t lower = map->lower_corner[i], upper = map->upper_corner[i];
        if (!check_range("pixelBoxLowerCorner", i, lower, -limit, limit - 1, why) ||
            !check_range("pixelBoxUpperCorner", i, upper, -limit, limit - 1, why))
            return false;
        int dimension = map->interleave ? i : i + 1;
        if ((int32_t)(map->extents[dimension] + upper) <= lower) /* the driver's sum wraps too */
            return reason_set(why, "the corners %d and %d leave no pixel of globalDim[%d], which is %" PRIu64, lower,
                              upper, dimension, map->extents[dimension]);
    }
    return check_range("channelsPerPixel", -1, map->channels_per_pixel, 1, MAX_BOX, why) &&
           check_range("pixelsPerColumn", -1, map->pixels_per_column, 1, MAX_PIXELS, why) &&
           check_inner_size(map, "channelsPerPixel", map->channels_per_pixel, why) &&
           check_volume(map, (uint64_t)map->channels_per_pixel * map->pixels_per_column, why);
}

bool tensor_map_check(const struct tensor_map *map, struct reason *why)
{
    return check_modes(map, why) && check_tensor(map, why) &&
           (map->im2col ? check_pixel_box(map, why) : check_box(map, why));
}

bool tensor_map_check_on(const struct tensor_map *map, unsigned arch, struct reason *why)
{
    enum { FIRST_WITH_SUB_BYTE_TYPES = 100 };
    return (arch >= FIRST_WITH_SUB_BYTE_TYPES ||
            (check_choice("tensorDataType", map->data_type, TYPE_PACKED_4_BITS - 1, why) &&
             check_choice("swizzle", map->swizzle, SWIZZLE_128B, why))) &&
           tensor_map_check(map, why);
}
