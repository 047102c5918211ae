#include "preload/work/transfer.h"

#include "preload/state/memory/unwritten.h"

struct transfer transfer_of_bytes(CUmemorytype to_type, uint64_t to, CUmemorytype from_type, uint64_t from,
                                  uint64_t size_bytes)
{
    return (struct transfer){{to, .type = to_type}, {from, .type = from_type}, size_bytes, 1, 1, 0};
}

static struct transfer_side side_of(CUmemorytype type, const void *host, CUdeviceptr device, uint64_t x, uint64_t y,
                                    uint64_t z, uint64_t pitch_bytes, uint64_t slice_rows)
{
    const uint64_t base = type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device;
    return (struct transfer_side){type == CU_MEMORYTYPE_ARRAY ? 0 : base + (z * slice_rows + y) * pitch_bytes + x,
                                  pitch_bytes, slice_rows * pitch_bytes, type};
}

#define SIDE(end, z, slice_rows)                                                                             \
    side_of(copy->end##MemoryType, copy->end##Host, copy->end##Device, copy->end##XInBytes, copy->end##Y, z, \
            copy->end##Pitch, slice_rows)

struct transfer transfer_of_2d(const CUDA_MEMCPY2D *copy)
{
    return copy ? (struct transfer){SIDE(dst, 0, 0), SIDE(src, 0, 0), copy->WidthInBytes, copy->Height, 1, 0}
                : (struct transfer){0};
}

#define BOX                                                                                                 \
    (struct transfer)                                                                                       \
    {                                                                                                       \
        SIDE(dst, copy->dstZ, copy->dstHeight), SIDE(src, copy->srcZ, copy->srcHeight), copy->WidthInBytes, \
            copy->Height, copy->Depth, 0                                                                    \
    }

struct transfer transfer_of_3d(const CUDA_MEMCPY3D *copy)
{
    return copy ? BOX : (struct transfer){0};
}

struct transfer transfer_of_peers(const CUDA_MEMCPY3D_PEER *copy)
{
    return copy ? BOX : (struct transfer){0};
}

struct transfer transfer_of_memset(const CUDA_MEMSET_NODE_PARAMS *parameters)
{
    if (!parameters)
        return (struct transfer){0};
    const uint32_t value = parameters->elementSize == 1   ? (uint8_t)parameters->value * (UINT32_MAX / UINT8_MAX)
                           : parameters->elementSize == 2 ? (uint16_t)parameters->value * (UINT32_MAX / UINT16_MAX)
                                                          : parameters->value;
    return (struct transfer){.to = {parameters->dst, parameters->pitch, 0, CU_MEMORYTYPE_DEVICE},
                             .width_bytes = parameters->width * parameters->elementSize,
                             .height = parameters->height,
                             .depth = 1,
                             .value = value};
}

void transfer_write(const struct transfer *transfer)
{
    if (!unwritten_anywhere() || !transfer->to.address)
        return;
    process_lock();
    for (uint64_t z = 0; z < transfer->depth; z++) {
        const struct strided to = transfer_slice(transfer, &transfer->to, z);
        const struct strided from = transfer_slice(transfer, &transfer->from, z);
        if (!transfer->from.address || !unwritten_within(from))
            unwritten_mark_written(to);
        else
            for (uint64_t y = 0; y < transfer->height; y++)
                unwritten_copy(to.address + y * transfer->to.pitch_bytes, from.address + y * transfer->from.pitch_bytes,
                               transfer->width_bytes);
    }
    process_unlock();
}
