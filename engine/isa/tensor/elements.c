/* The element types of tensor maps, and what a load does to their values. */
#include "engine/isa/tensor/elements.h"

#include <string.h>

#include "base/arena.h"
#include "engine/isa/alu/formats.h"

static const struct data_type {
    enum ptx_type type;
    bool rounds_to_tf32, flushes;
} data_types[TENSOR_DATA_TYPES + 1] = {
    {.type = PTX_U8},
    {.type = PTX_U16},
    {.type = PTX_U32},
    {.type = PTX_S32},
    {.type = PTX_U64},
    {.type = PTX_S64},
    {.type = PTX_F16},
    {.type = PTX_F32},
    {.type = PTX_F64},
    {.type = PTX_BF16},
    {.type = PTX_F32, .flushes = true},
    {.type = PTX_F32, .rounds_to_tf32 = true},
    {.type = PTX_F32, .rounds_to_tf32 = true, .flushes = true},
    {.type = PTX_U8},
    {.type = PTX_U8},
    {.type = PTX_U8},
    {.type = PTX_NO_TYPE},
};

static const struct data_type *data_type_of(const struct tensor_map *map)
{
    return &data_types[map->data_type < TENSOR_DATA_TYPES ? map->data_type : TENSOR_DATA_TYPES];
}

enum ptx_type tensor_element_type(const struct tensor_map *map)
{
    return data_type_of(map)->type;
}

bool tensor_flushes_subnormals(const struct tensor_map *map)
{
    return data_type_of(map)->flushes;
}

#define TYPE(name) (UINT64_C(1) << PTX_##name)

bool tensor_reduction_check(const struct tensor_map *map, const struct ptx_mnemonic *mnemonic, struct reason *why)
{
    static const struct {
        const char *operations[3], *type_names;
        uint64_t types;
    } reductions[] = {
        {{"add"},
         "u32, s32, u64 or floating-point",
         TYPE(U32) | TYPE(S32) | TYPE(U64) | TYPE(F16) | TYPE(BF16) | TYPE(F32) | TYPE(F64)},
        {{"min", "max"},
         "u32, s32, u64, s64, f16 or bf16",
         TYPE(U32) | TYPE(S32) | TYPE(U64) | TYPE(S64) | TYPE(F16) | TYPE(BF16)},
        {{"inc", "dec"}, "u32", TYPE(U32)},
        {{"and", "or", "xor"}, "u32, s32 or u64", TYPE(U32) | TYPE(S32) | TYPE(U64)},
    };
    for (size_t i = 0; i < COUNT_OF(reductions); i++) {
        for (size_t j = 0; j < COUNT_OF(reductions[i].operations); j++) {
            const char *operation = reductions[i].operations[j];
            if (operation && ptx_has(mnemonic, operation) && !(reductions[i].types >> tensor_element_type(map) & 1))
                return reason_set(why, ".%s needs a tensor map of %s elements", operation, reductions[i].type_names);
        }
    }
    return true;
}

unsigned tensor_element_bytes(const struct tensor_map *map)
{
    return ptx_type_bits(tensor_element_type(map)) / 8;
}

unsigned tensor_swizzle_span(const struct tensor_map *map)
{
    return map->swizzle == SWIZZLE_NONE
               ? 0
               : TENSOR_CHUNK_BYTES << (map->swizzle < SWIZZLE_128B ? map->swizzle : SWIZZLE_128B);
}

unsigned tensor_swizzle_atom(const struct tensor_map *map)
{
    return TENSOR_CHUNK_BYTES << (map->swizzle == SWIZZLE_ATOM_64B ? 2 : map->swizzle > SWIZZLE_128B);
}

uint64_t tensor_shared_bytes(const struct tensor_map *map, uint64_t elements)
{
    return map->data_type == TYPE_PACKED_4_BITS ? elements / 2 : elements * tensor_element_bytes(map);
}

unsigned tensor_padded_bits(const struct tensor_map *map)
{
    return map->data_type == TYPE_PADDED_4_BITS ? 4 : map->data_type == TYPE_PADDED_6_BITS ? 6 : 0;
}

uint32_t tensor_swizzle_period(const struct tensor_map *map)
{
    return 8 * TENSOR_CHUNK_BYTES * tensor_swizzle_span(map) / tensor_swizzle_atom(map);
}

void tensor_fill(const struct tensor_map *map, uint8_t *out, size_t size_bytes)
{
    /* Repeated, this is a NaN in every floating-point type. */
    static const uint8_t nan[] = {0xf7, 0x7f};
    if (map->oob_fill != FILL_NAN)
        memset(out, 0, size_bytes);
    else
        for (size_t i = 0; i < size_bytes; i++)
            out[i] = nan[i % sizeof nan];
}

void tensor_convert(const struct tensor_map *map, uint8_t *bytes, size_t size_bytes)
{
    if (!data_type_of(map)->rounds_to_tf32)
        return;
    for (size_t at = 0; at + sizeof(float) <= size_bytes; at += sizeof(float)) {
        float value;
        memcpy(&value, bytes + at, sizeof value);
        uint32_t rounded = format_narrow(FORMAT_TF32, value, ROUND_NEAREST, false) << TF32_UNUSED_BITS;
        memcpy(bytes + at, &rounded, sizeof rounded);
    }
}
