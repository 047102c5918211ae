/* Tensor maps as they were described to cuTensorMapEncode*, and the bytes that a tensor copy moves. */
#ifndef ENGINE_ISA_TENSOR_TENSOR_MAP_H
#define ENGINE_ISA_TENSOR_TENSOR_MAP_H

#include "engine/front/ptx/ptx.h"

enum { TENSOR_MAX_RANK = 5, TENSOR_MAP_BYTES = 128, TENSOR_GATHERED_ROWS = 4 };

/* The enumerations have the driver API's values. Nothing is narrowed, so that bad arguments can be named. */
struct tensor_map {
    uint64_t address;
    uint32_t data_type, rank;
    uint64_t extents[TENSOR_MAX_RANK];
    uint64_t strides_bytes[TENSOR_MAX_RANK - 1]; /* of dimensions 1 and up */
    uint32_t box[TENSOR_MAX_RANK], element_strides[TENSOR_MAX_RANK];
    uint32_t interleave, swizzle, l2_promotion, oob_fill;
    bool im2col;
    int32_t lower_corner[3], upper_corner[3];
    uint32_t channels_per_pixel, pixels_per_column;
};

/* Whether the driver accepts the map. If not, `why` names the broken constraint and the value that breaks it. */
bool tensor_map_check(const struct tensor_map *map, struct reason *why);
/* The same for a device of one architecture, which may know fewer modes. */
bool tensor_map_check_on(const struct tensor_map *map, unsigned arch, struct reason *why);

/* To and from TENSOR_MAP_BYTES. Unpacking is false for bytes that were not packed, and checks nothing else. */
void tensor_map_pack(const struct tensor_map *map, uint8_t *opaque);
bool tensor_map_unpack(const uint8_t *opaque, struct tensor_map *map);

/* What tensormap.replace can change. The fields before TENSOR_FIELD_ADDRESS have one value for each dimension. */
enum tensor_field {
    TENSOR_FIELD_BOX,
    TENSOR_FIELD_EXTENT,
    TENSOR_FIELD_STRIDE,
    TENSOR_FIELD_ELEMENT_STRIDE,
    TENSOR_FIELD_ADDRESS,
    TENSOR_FIELD_RANK,
    TENSOR_FIELD_DATA_TYPE,
    TENSOR_FIELD_INTERLEAVE,
    TENSOR_FIELD_SWIZZLE,
    TENSOR_FIELD_FILL,
};

/* `value` is as PTX gives it, and `index` is below TENSOR_MAX_RANK. */
void tensor_map_replace(struct tensor_map *map, enum tensor_field field, unsigned index, uint64_t value);

enum ptx_type tensor_element_type(const struct tensor_map *map);
/* Whether the hardware has this reduction for the map's elements. If not, `why` names those that it has. */
bool tensor_reduction_check(const struct tensor_map *map, const struct ptx_mnemonic *mnemonic, struct reason *why);
/* Whether a reduction treats subnormal values as zero. Loads and stores never do. */
bool tensor_flushes_subnormals(const struct tensor_map *map);
/* Of a box in shared memory. */
uint32_t tensor_box_bytes(const struct tensor_map *map);
/* If 16 elements of 4 or 6 bits take 16 bytes in shared memory: their bits. Else 0. */
unsigned tensor_padded_bits(const struct tensor_map *map);

/* What those bytes of shared memory take in global memory, and add to an mbarrier's transaction count. */
static inline uint64_t tensor_global_bytes(unsigned padded_bits, uint64_t shared_bytes)
{
    return padded_bits ? shared_bytes * padded_bits / 8 : shared_bytes;
}

/* How far a box moves for each step of a coordinate; 0 if it is no plain box. */
uint64_t tensor_pitch_bytes(const struct tensor_map *map, unsigned dimension);
/* After how many bytes the swizzle pattern repeats; 0 without one. */
uint32_t tensor_swizzle_period(const struct tensor_map *map);
/* Fills `size_bytes` with what a load gives for elements outside the tensor. */
void tensor_fill(const struct tensor_map *map, uint8_t *out, size_t size_bytes);
/* Applies to loaded bytes what the copy engine does to them on the way, such as rounding to tf32. */
void tensor_convert(const struct tensor_map *map, uint8_t *bytes, size_t size_bytes);

/* Bytes that are contiguous on both sides. Its size is that in shared memory, and at most 16 for padded elements. */
struct tensor_piece {
    uint64_t global_address;
    uint32_t shared_address, size_bytes;
    bool inside; /* if not, a load fills it and a store skips it */
    /* Not inside, yet a store writes it: the rest of the 16 bytes in which a row of the tensor ends. */
    bool overwritten;
    uint8_t flip; /* of a joined row: the bits that the swizzle inverts in the shared address of each of its bytes */
};

struct tensor_copy {
    int32_t coordinates[TENSOR_MAX_RANK];
    uint16_t im2col_offsets[3];
    uint32_t shared_address;
    bool is_store;
    bool four_rows;  /* the coordinates are a column and TENSOR_GATHERED_ROWS rows */
    bool joins_rows; /* a swizzled row may be one piece */
};

/* Whether the hardware takes these coordinates. If not, `why` says what is wrong with them. */
bool tensor_copy_check(const struct tensor_map *map, const struct tensor_copy *copy, struct reason *why);
/*
 * Whether a copy's box lies wholly within its tensor, and fills tensor_box_bytes of shared memory without a gap. Then
 * `span` is the least piece of global memory that holds it. The map must be valid.
 */
bool tensor_copy_is_plain(const struct tensor_map *map, const struct tensor_copy *copy, struct tensor_piece *span);
/*
 * Visits every piece of a copy, row by row. False, with nothing visited, for a map that is not valid, a box that
 * no shared memory holds, or a mode that is not modelled.
 */
bool tensor_copy_walk(const struct tensor_map *map, const struct tensor_copy *copy,
                      void (*visit)(void *context, const struct tensor_piece *piece), void *context);

#endif
