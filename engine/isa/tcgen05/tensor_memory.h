/*
 * Blackwell's tensor memory, and what the text of a tcgen05 instruction says. A block has 128 lanes of 512 columns,
 * each a word. Here they are stored lane after lane.
 */
#ifndef ENGINE_ISA_TCGEN05_TENSOR_MEMORY_H
#define ENGINE_ISA_TCGEN05_TENSOR_MEMORY_H

#include <stdbool.h>

#include "base/lanes.h"

enum {
    TMEM_QUARTERS = 4, /* a warp reaches the 32 lanes of one */
    TMEM_LANES = TMEM_QUARTERS * WARP_LANES,
    TMEM_COLUMNS = 512,
    TMEM_UNIT_COLUMNS = 32, /* of allocation */
    TMEM_WORD_BYTES = 4,
    TMEM_LANE_BYTES = TMEM_COLUMNS * TMEM_WORD_BYTES,
    TMEM_BYTES = TMEM_LANES * TMEM_LANE_BYTES,
};

static inline uint32_t tmem_lane(uint32_t address)
{
    return address >> 16;
}

static inline uint32_t tmem_column(uint32_t address)
{
    return address & UINT16_MAX;
}

static inline uint32_t tmem_offset(uint32_t lane, uint32_t column)
{
    return lane * TMEM_LANE_BYTES + column * TMEM_WORD_BYTES;
}

/* Some columns of some lanes. */
struct tmem_tile {
    uint32_t column, columns;
    uint32_t lanes[TMEM_QUARTERS];
};

/* The units that a tile touches, as a set. Columns that do not exist are in the bits above those that do. */
static inline uint32_t tmem_units(const struct tmem_tile *tile)
{
    const uint32_t most = TMEM_COLUMNS / TMEM_UNIT_COLUMNS;
    const uint64_t first = tile->column / TMEM_UNIT_COLUMNS,
                   last = ((uint64_t)tile->column + tile->columns - 1) / TMEM_UNIT_COLUMNS;
    return (2U << (last < most ? last : most)) - (1U << (first < most ? first : most));
}

/* Of ld and st, and then of cp. */
enum tmem_shape {
    MOVE_32X32B,
    MOVE_16X64B,
    MOVE_16X128B,
    MOVE_16X256B,
    MOVE_16X32BX2,
    MOVE_128X256B,
    MOVE_128X128B,
    MOVE_64X128B_02_13,
    MOVE_64X128B_01_23,
    MOVE_32X128B,
    MOVE_4X256B,
};

enum mma_kind { KIND_F16, KIND_TF32, KIND_I8, KIND_F8F6F4, KIND_MXF8F6F4, KIND_MXF4, KIND_MXF4NVF4 };

/* The matrices that may lie in tensor memory. */
enum tmem_matrix { MATRIX_D, MATRIX_A, MATRIX_METADATA, MATRIX_SCALE_A, MATRIX_SCALE_B, TMEM_MATRICES };

struct tcgen05_op {
    int32_t offsets[TMEM_MATRICES]; /* added to each address; other instructions than mma have the first */
    uint8_t kind, shape;
    uint8_t scale_count, d_shift; /* D is first divided by 2 to that power */
    uint8_t packed_bits;          /* 16 for .pack and .unpack; 4 or 6 for a copy that expands */
    bool for_pair, sparse, weight_stationary, a_in_tmem, shifts_a;
    bool reduces, is_for_sm_103;
};

#endif
