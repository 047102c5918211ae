#include "preload/tensor_maps.h"

#include "preload/gate.h"
#include "preload/hash_table.h"
#include "preload/process.h"

/* Beyond these, the map that was used longest ago is forgotten, and failures are no longer explained. */
enum { MAPS_REMEMBERED = 32768, FAILURES_EXPLAINED = 20 };
enum { IM2COL_OTHER_DIMENSIONS = 2 }; /* channels and images */

struct known_map {
    uint8_t opaque[TENSOR_MAP_BYTES];
    struct tensor_map map;
    UT_hash_handle hh;
};

static struct known_map *maps; /* in order of use */

static struct known_map *take_out(const void *opaque)
{
    struct known_map *known;
    HASH_FIND(hh, maps, opaque, TENSOR_MAP_BYTES, known);
    if (known)
        HASH_DEL(maps, known);
    return known;
}

static void put_last(struct known_map *known)
{
    HASH_ADD(hh, maps, opaque, TENSOR_MAP_BYTES, known);
    if (!HASH_HOLDS(known))
        free(known);
}

static void remember(const void *opaque, const struct tensor_map *map)
{
    process_lock();
    struct known_map *known = take_out(opaque);
    if (!known)
        known = HASH_COUNT(maps) < MAPS_REMEMBERED ? malloc(sizeof *known) : take_out(maps->opaque);
    if (known) {
        memcpy(known->opaque, opaque, TENSOR_MAP_BYTES);
        known->map = *map;
        put_last(known);
    }
    process_unlock();
}

bool tensor_maps_find(const void *opaque, struct tensor_map *map)
{
    process_lock();
    struct known_map *known = take_out(opaque);
    bool found = known != NULL;
    if (found) {
        *map = known->map;
        put_last(known);
    }
    process_unlock();
    return found;
}

bool tensor_maps_have_overflowed(void)
{
    process_lock();
    bool is_full = HASH_COUNT(maps) >= MAPS_REMEMBERED;
    process_unlock();
    return is_full;
}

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
    if (reporter && !gate_is_paused() && !tensor_map_check(map, &why) && explained < FAILURES_EXPLAINED) {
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
        remember(encoding->map, &map);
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
        remember(map, &described);
    else if (known && result == CUDA_ERROR_INVALID_VALUE)
        explain("cuTensorMapReplaceAddress", &described);
    return result;
}
