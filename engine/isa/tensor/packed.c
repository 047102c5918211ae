/* A tensor map in opaque bytes of our own, for the virtual device and for maps that kernels make or change. */
#include "engine/isa/tensor/tensor_map.h"

#include <string.h>

enum { MAGIC = 0x70614d54, CORNERS = 3 };

struct packed_map {
    uint64_t address;
    uint64_t unused; /* CUTLASS clears a bit here, to work round a fault of some drivers */
    uint64_t strides_bytes[TENSOR_MAX_RANK - 1];
    uint32_t magic, last_index[TENSOR_MAX_RANK];
    uint16_t box[TENSOR_MAX_RANK], channels_per_pixel, pixels_per_column;
    int16_t lower_corner[CORNERS], upper_corner[CORNERS];
    uint8_t element_strides[TENSOR_MAX_RANK];
    uint8_t data_type, rank, interleave, swizzle, l2_promotion, oob_fill, im2col;
};

_Static_assert(sizeof(struct packed_map) <= TENSOR_MAP_BYTES, "a tensor map must fit its opaque bytes");

/* The fields that a map and its packed form hold alike. */
#define COPY_FIELDS(to, from)                                                                             \
    do {                                                                                                  \
        (to).address = (from).address, (to).data_type = (from).data_type, (to).rank = (from).rank;        \
        (to).interleave = (from).interleave, (to).swizzle = (from).swizzle, (to).im2col = (from).im2col;  \
        (to).l2_promotion = (from).l2_promotion, (to).oob_fill = (from).oob_fill;                         \
        (to).channels_per_pixel = (from).channels_per_pixel;                                              \
        (to).pixels_per_column = (from).pixels_per_column;                                                \
        memcpy((to).strides_bytes, (from).strides_bytes, sizeof(to).strides_bytes);                       \
        for (int i = 0; i < TENSOR_MAX_RANK; i++)                                                         \
            (to).box[i] = (from).box[i], (to).element_strides[i] = (from).element_strides[i];             \
        for (int i = 0; i < CORNERS; i++)                                                                 \
            (to).lower_corner[i] = (from).lower_corner[i], (to).upper_corner[i] = (from).upper_corner[i]; \
    } while (0)

void tensor_map_pack(const struct tensor_map *map, uint8_t *opaque)
{
    struct packed_map packed;
    memset(&packed, 0, sizeof packed);
    COPY_FIELDS(packed, *map);
    packed.magic = MAGIC;
    for (unsigned i = 0; i < TENSOR_MAX_RANK; i++)
        packed.last_index[i] = map->extents[i] - 1;
    memcpy(memset(opaque, 0, TENSOR_MAP_BYTES), &packed, sizeof packed);
}

bool tensor_map_unpack(const uint8_t *opaque, struct tensor_map *map)
{
    struct packed_map packed;
    memcpy(&packed, opaque, sizeof packed);
    memset(map, 0, sizeof *map);
    COPY_FIELDS(*map, packed);
    for (unsigned i = 0; i < TENSOR_MAX_RANK; i++)
        map->extents[i] = packed.last_index[i] + UINT64_C(1);
    return packed.magic == MAGIC;
}

/* PTX numbers f32.ftz, f64 and bf16 in another order than the driver API. */
static uint32_t driver_data_type(uint32_t number)
{
    enum { FIRST_MOVED = 8, MOVED = 3 };
    return number - FIRST_MOVED < MOVED ? FIRST_MOVED + (number - FIRST_MOVED + 2) % MOVED : number;
}

void tensor_map_replace(struct tensor_map *map, enum tensor_field field, unsigned index, uint64_t value)
{
    uint32_t narrow = (uint32_t)value;
    switch (field) {
    case TENSOR_FIELD_BOX:
        map->box[index] = narrow;
        break;
    case TENSOR_FIELD_EXTENT:
        map->extents[index] = narrow;
        break;
    case TENSOR_FIELD_STRIDE:
        if (index < TENSOR_MAX_RANK - 1)
            map->strides_bytes[index] = value;
        break;
    case TENSOR_FIELD_ELEMENT_STRIDE:
        map->element_strides[index] = narrow;
        break;
    case TENSOR_FIELD_ADDRESS:
        map->address = value;
        break;
    case TENSOR_FIELD_RANK:
        map->rank = narrow + 1;
        break;
    case TENSOR_FIELD_DATA_TYPE:
        map->data_type = driver_data_type(narrow);
        break;
    case TENSOR_FIELD_INTERLEAVE:
        map->interleave = narrow;
        break;
    case TENSOR_FIELD_SWIZZLE:
        map->swizzle = narrow;
        break;
    default:
        map->oob_fill = narrow;
    }
}
