/* A copy or a memset, in one form for all of the driver's calls. */
#ifndef PRELOAD_WORK_TRANSFER_H
#define PRELOAD_WORK_TRANSFER_H

#include "base/strides.h"
#include "preload/process/driver.h"

struct transfer_side {
    uint64_t address; /* 0 for a CUDA array, and for the source of a memset */
    uint64_t pitch_bytes, slice_bytes;
    uint64_t type; /* the CUmemorytype that the call names */
};

/* It has no padding, so it can be hashed. */
struct transfer {
    struct transfer_side to, from;
    uint64_t width_bytes, height, depth;
    uint64_t value; /* of a memset, repeated to fill 4 bytes */
};

static inline bool transfer_is_memset(const struct transfer *transfer)
{
    return !transfer->from.type;
}

static inline struct strided transfer_slice(const struct transfer *transfer, const struct transfer_side *side,
                                            uint64_t z)
{
    return transfer->height > 1 && side->pitch_bytes > transfer->width_bytes
               ? (struct strided){side->address + z * side->slice_bytes, transfer->width_bytes, transfer->height,
                                  side->pitch_bytes}
               : (struct strided){side->address + z * side->slice_bytes, transfer->width_bytes * transfer->height, 1,
                                  0};
}

static inline uint64_t transfer_end(const struct transfer *transfer, const struct transfer_side *side)
{
    return strided_end(transfer_slice(transfer, side, transfer->depth - 1));
}

struct transfer transfer_of_bytes(CUmemorytype to_type, uint64_t to, CUmemorytype from_type, uint64_t from,
                                  uint64_t size_bytes);

/* What an allocation or a free does to these bytes, as far as other work is concerned. */
static inline struct transfer transfer_of_whole(uint64_t address, uint64_t size_bytes)
{
    return transfer_of_bytes(CU_MEMORYTYPE_DEVICE, address, 0, 0, size_bytes);
}

/* These give an empty transfer for NULL. */
struct transfer transfer_of_2d(const CUDA_MEMCPY2D *copy);
struct transfer transfer_of_3d(const CUDA_MEMCPY3D *copy);
struct transfer transfer_of_peers(const CUDA_MEMCPY3D_PEER *copy);
struct transfer transfer_of_memset(const CUDA_MEMSET_NODE_PARAMS *parameters);

/* Marks what it writes. A copy within the device passes on which bytes are unwritten. */
void transfer_write(const struct transfer *transfer);

#endif
