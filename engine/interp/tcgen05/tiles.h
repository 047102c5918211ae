/* What the handlers of tcgen05 share: reaching tiles of tensor memory, and matrices in shared memory. */
#ifndef ENGINE_INTERP_TCGEN05_TILES_H
#define ENGINE_INTERP_TCGEN05_TILES_H

#include "engine/interp/memory/chunks.h"
#include "engine/isa/tcgen05/tcgen05.h"

/* One lane's instruction, or one warp's. */
struct issue {
    struct warp *warp;
    const struct step *step;
    unsigned lane;
    enum performer performer;
};

static inline uint64_t issue_operand(const struct issue *issue, unsigned source)
{
    return source_of(issue->warp, issue->step, source)->value.at[issue->lane];
}

/* The sources that are addresses in tensor memory are numbered as their matrices are. */
static inline uint32_t issue_address(const struct issue *issue, enum tmem_matrix matrix)
{
    return (uint32_t)issue_operand(issue, matrix) + (uint32_t)issue->step->insn->memory.tcgen05.offsets[matrix];
}

/* Says that the hardware has no such instruction. */
void issue_refuse(const struct issue *issue, const char *why);
/* The first of the blocks that it works on, which are two for a pair. NULL, after refusing it, if there is no peer. */
struct cta *issue_blocks(const struct issue *issue);
/* Says, in a rehearsal, that what it does is only the likeliest reading of the ISA. */
void issue_doubt(const struct issue *issue);

/* Says what is done with a tile. Returns whether its block holds all of its columns. */
bool tile_announce(const struct issue *issue, const struct cta *cta, const struct tmem_tile *tile, enum column_use use);

/* Bytes of one lane of tensor memory. */
struct tile_piece {
    struct access *access;
    uint32_t address, size_bytes;
    unsigned lane, first_byte; /* the latter from the tile's first column */
};

/* Calls `visit` for each piece of at most 16 bytes. With no `visit` it makes the access, and the values do not matter.
 */
void tile_walk(const struct issue *issue, struct cta *cta, const struct tmem_tile *tile, enum role role,
               void (*visit)(void *context, const struct tile_piece *piece), void *context);

/* Readies the reading of a matrix in a block's shared memory, and makes it if the values do not matter. False if any of
 * it lies outside. */
bool matrix_open(struct access *access, const struct issue *issue, struct cta *cta, const struct shared_matrix *matrix);

/* Moves each lane's words of a tile to the lane before it, within each quarter. */
void tile_shift(const struct issue *issue, struct cta *cta, const struct tmem_tile *tile);

#endif
