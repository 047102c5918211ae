/* Checks and runs 3D copies and 2D memsets. */
#include "virtual/driver/memory/arrays.h"
#include "virtual/driver/memory/regions.h"
#include "virtual/driver/work/work.h"

/* One side of a copy. */
struct side {
    CUmemorytype type;
    uint64_t start, pitch, rows_per_slice;
    uint64_t room[3]; /* of an array, from there on */
};

static struct side side_of(CUmemorytype type, const void *host, CUdeviceptr device, size_t x, size_t y, size_t z,
                           size_t pitch, size_t rows_per_slice)
{
    uint64_t base = type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device;
    return (struct side){type, base + (z * rows_per_slice + y) * pitch + x, pitch, rows_per_slice, {0}};
}

static struct side array_side(CUarray array, size_t x, size_t y, size_t z)
{
    const struct texture *texels = array_texels(array);
    if (!texels || x > texels->pitch_bytes || y > texels->extents[1] || z > texels->extents[2])
        return (struct side){.type = CU_MEMORYTYPE_ARRAY};
    return (struct side){CU_MEMORYTYPE_ARRAY,
                         (uintptr_t)texels->bytes + (z * texels->extents[1] + y) * texels->pitch_bytes + x,
                         texels->pitch_bytes,
                         texels->extents[1],
                         {texels->pitch_bytes - x, texels->extents[1] - y, texels->extents[2] - z}};
}

#define SIDE(copy, end)                                                                          \
    ((copy)->end##MemoryType == CU_MEMORYTYPE_ARRAY                                              \
         ? array_side((copy)->end##Array, (copy)->end##XInBytes, (copy)->end##Y, (copy)->end##Z) \
         : LINEAR_SIDE(copy, end))
#define LINEAR_SIDE(copy, end)                                                                                      \
    side_of((copy)->end##MemoryType, (copy)->end##Host, (copy)->end##Device, (copy)->end##XInBytes, (copy)->end##Y, \
            (copy)->end##Z, (copy)->end##Pitch, (copy)->end##Height)

static CUresult side_check(struct side side, size_t width_bytes, size_t height, size_t depth)
{
    if (!side.start)
        return CUDA_ERROR_INVALID_VALUE;
    if (side.type == CU_MEMORYTYPE_ARRAY)
        return require(width_bytes <= side.room[0] && height <= side.room[1] && depth <= side.room[2]);
    uint64_t rows, span;
    if (__builtin_mul_overflow(depth - 1, side.rows_per_slice, &rows) ||
        __builtin_add_overflow(rows, height - 1, &rows) || __builtin_mul_overflow(rows, side.pitch, &span) ||
        __builtin_add_overflow(span, width_bytes, &span))
        return CUDA_ERROR_INVALID_VALUE;
    if ((rows && side.pitch < width_bytes) || (depth > 1 && side.rows_per_slice < height))
        return CUDA_ERROR_INVALID_VALUE;
    const struct region *region = region_ever_at(side.start);
    /* Only a part of the program's own buffer may be registered. */
    if (!region || region->kind == REGION_REGISTERED)
        return require(side.type != CU_MEMORYTYPE_DEVICE || regions_hold(side.start, span));
    return require(regions_hold(side.start, span));
}

CUresult copy_check(const CUDA_MEMCPY3D *copy)
{
    if (!copy->WidthInBytes || !copy->Height || !copy->Depth)
        return CUDA_SUCCESS;
    return side_check(SIDE(copy, src), copy->WidthInBytes, copy->Height, copy->Depth)
               ?: side_check(SIDE(copy, dst), copy->WidthInBytes, copy->Height, copy->Depth);
}

CUresult copy_run(const CUDA_MEMCPY3D *copy)
{
    if (copy_check(copy)) /* a graph may have outlived the memory */
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    struct side from = SIDE(copy, src), to = SIDE(copy, dst);
    if (!from.start || !to.start) /* only an empty copy has got this far */
        return CUDA_SUCCESS;

    size_t width_bytes = copy->WidthInBytes;
    for (size_t z = 0; width_bytes && z < copy->Depth; z++)
        for (size_t y = 0; y < copy->Height; y++) {
            uint64_t source = from.start + (z * from.rows_per_slice + y) * from.pitch;
            uint64_t target = to.start + (z * to.rows_per_slice + y) * to.pitch;
            memmove((void *)target, (const void *)source, width_bytes);
            if (settings.check_only)
                unknown_note_write(target, width_bytes, !unknown_within(source, width_bytes));
        }
    return CUDA_SUCCESS;
}

CUresult memset_check(const CUDA_MEMSET_NODE_PARAMS *params)
{
    size_t unit = params->elementSize, width_bytes;
    if (!params->width || !params->height)
        return CUDA_SUCCESS;
    if ((unit != 1 && unit != 2 && unit != 4) || params->dst % unit ||
        __builtin_mul_overflow(params->width, unit, &width_bytes))
        return CUDA_ERROR_INVALID_VALUE;
    return side_check((struct side){CU_MEMORYTYPE_DEVICE, params->dst, params->pitch, 0, {0}}, width_bytes,
                      params->height, 1);
}

static void fill_row(uint8_t *row, size_t width_bytes, const CUDA_MEMSET_NODE_PARAMS *params)
{
    memcpy(row, &params->value, params->elementSize);
    for (size_t done = params->elementSize; done < width_bytes; done *= 2)
        memcpy(row + done, row, done < width_bytes - done ? done : width_bytes - done);
}

CUresult memset_run(const CUDA_MEMSET_NODE_PARAMS *params)
{
    if (memset_check(params))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    size_t width_bytes = params->width * params->elementSize;
    for (size_t y = 0; width_bytes && y < params->height; y++) {
        const uint64_t row = params->dst + y * params->pitch;
        if (params->value || !region_clear(row, width_bytes))
            fill_row((uint8_t *)row, width_bytes, params);
        if (settings.check_only)
            unknown_note_write(row, width_bytes, true);
    }
    return CUDA_SUCCESS;
}
