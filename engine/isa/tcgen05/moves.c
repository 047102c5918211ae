/* The shapes of tcgen05.ld, st and cp. The ISA draws them; CuTe's copy traits give them as formulas. */
#include "engine/isa/tcgen05/tcgen05.h"

unsigned tmem_shape_lanes(enum tmem_shape shape)
{
    return shape == MOVE_32X32B ? WARP_LANES : WARP_LANES / 2;
}

unsigned tmem_shape_words(enum tmem_shape shape, unsigned registers)
{
    return shape == MOVE_32X32B || shape == MOVE_16X32BX2 ? registers : 2 * registers;
}

struct tmem_holder tmem_holder_of(enum tmem_shape shape, unsigned lane, unsigned word)
{
    const unsigned quad = lane % BLOCK_LINES * QUAD_LANES, half = lane / BLOCK_LINES;
    switch (shape) {
    case MOVE_16X64B:
        return (struct tmem_holder){quad + word % 2 * 2 + half, word / 2};
    case MOVE_16X128B:
        return (struct tmem_holder){quad + word % QUAD_LANES, word / QUAD_LANES * 2 + half};
    case MOVE_16X256B:
        return (struct tmem_holder){quad + word / 2 % QUAD_LANES, word / (2 * QUAD_LANES) * 4 + half * 2 + word % 2};
    default:
        return (struct tmem_holder){lane, word};
    }
}

struct shared_matrix tmem_copy_source(enum tmem_shape shape, uint64_t descriptor)
{
    const bool is_wide = shape == MOVE_128X256B || shape == MOVE_4X256B;
    return (struct shared_matrix){descriptor, tmem_copy_line(shape, TMEM_LANES - 1) + 1, CORE_CHUNK_BYTES << is_wide,
                                  .element_bytes = 1};
}

unsigned tmem_copy_line(enum tmem_shape shape, unsigned lane)
{
    switch (shape) {
    case MOVE_64X128B_02_13:
        return lane % (2 * WARP_LANES);
    case MOVE_64X128B_01_23:
        return lane % WARP_LANES + lane / (2 * WARP_LANES) * WARP_LANES;
    case MOVE_32X128B:
        return lane % WARP_LANES;
    case MOVE_4X256B:
        return lane / WARP_LANES;
    default:
        return lane;
    }
}
