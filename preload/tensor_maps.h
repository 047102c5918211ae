/* The table of tensor maps. A map is opaque and is copied about freely, so it is known by its bytes. */
#ifndef PRELOAD_TENSOR_MAPS_H
#define PRELOAD_TENSOR_MAPS_H

#include "engine/engine.h"
#include "preload/cuda_api.h"

/* The arguments of cuTensorMapEncode*. */
struct encoding {
    const CUtensorMap *map;
    uint32_t data_type, rank;
    const void *address;
    const cuuint64_t *extents, *strides_bytes;
    const cuuint32_t *element_strides;
    uint32_t interleave, swizzle, l2_promotion, oob_fill;
    const cuuint32_t *box;    /* tiled */
    const int *lower, *upper; /* im2col */
    uint32_t channels, pixels;
};

/* Remembers the map, or says which constraint it broke. Returns `result`. */
CUresult tensor_maps_encoded(CUresult result, const char *call, const struct encoding *encoding);
CUresult tensor_maps_replace_address(__typeof__(cuTensorMapReplaceAddress) *real, CUtensorMap *map, void *address);
bool tensor_maps_find(const void *opaque, struct tensor_map *map);
/* Whether the table is full, so that it may have forgotten some. */
bool tensor_maps_have_overflowed(void);

#endif
