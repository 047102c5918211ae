/* Remembers each tensor map that is encoded, and says which constraint a failed encoding broke. */
#include "preload/state/tensor_maps.h"
#include "preload/hooks/hooks.h"
#include "preload/state/devices.h"

#include <limits.h>

enum { FAILURES_EXPLAINED = 20 };
enum { IM2COL_OTHER_DIMENSIONS = 2 }; /* channels and images */

static struct tensor_map describe(const struct encoding *given)
{
    struct tensor_map map = {
        .address = (uintptr_t)given->address,
        .data_type = given->data_type,
        .rank = given->rank,
        .interleave = given->interleave,
        .swizzle = given->swizzle,
        .l2_promotion = given->l2_promotion,
        .oob_fill = given->oob_fill,
        .im2col = given->lower && given->upper,
        .channels_per_pixel = given->channels,
        .pixels_per_column = given->pixels,
    };
    /* A rank that is out of range says nothing of how long the arrays are. */
    uint32_t rank = given->rank <= TENSOR_MAX_RANK ? given->rank : 0;
    for (uint32_t i = 0; i < rank; i++) {
        map.extents[i] = given->extents ? given->extents[i] : 0;
        map.box[i] = given->box ? given->box[i] : 0;
        map.element_strides[i] = given->element_strides ? given->element_strides[i] : 0;
        if (i + 1 < rank && given->strides_bytes)
            map.strides_bytes[i] = given->strides_bytes[i];
        if (i + IM2COL_OTHER_DIMENSIONS < rank && map.im2col) {
            map.lower_corner[i] = given->lower[i];
            map.upper_corner[i] = given->upper[i];
        }
    }
    return map;
}

static void explain(const char *call, const struct tensor_map *map)
{
    static _Atomic unsigned explained;
    struct reason why;
    struct reporter *reporter = process_begin();
    const struct device *device = reporter ? devices_current() : NULL;
    if (reporter && !process_is_paused() && !tensor_map_check_on(map, device ? device->arch : UINT_MAX, &why) &&
        explained < FAILURES_EXPLAINED) {
        reporter_note(reporter, "%s failed: %s", call, why.text);
        if (++explained == FAILURES_EXPLAINED)
            reporter_note(reporter, "after %d failures, those of further tensor maps are not explained",
                          FAILURES_EXPLAINED);
    }
}

CUresult tensor_maps_encoded(CUresult result, const char *call, const struct encoding *encoding)
{
    struct tensor_map map = describe(encoding);
    if (result == CUDA_SUCCESS)
        tensor_maps_add(encoding->map, &map);
    else if (result == CUDA_ERROR_INVALID_VALUE)
        explain(call, &map);
    return result;
}

CUresult tensor_maps_replace_address(__typeof__(cuTensorMapReplaceAddress) *real, CUtensorMap *map, void *address)
{
    struct tensor_map described;
    bool known = map && tensor_maps_find(map, &described);
    CUresult result = real(map, address);
    described.address = (uintptr_t)address;
    if (known && result == CUDA_SUCCESS)
        tensor_maps_add(map, &described);
    else if (known && result == CUDA_ERROR_INVALID_VALUE)
        explain("cuTensorMapReplaceAddress", &described);
    return result;
}
