/* What the decoders share: an instruction's shape and types, and the order of the blocks in a fragment's registers. */
#ifndef ENGINE_ISA_MATRIX_SHAPE_H
#define ENGINE_ISA_MATRIX_SHAPE_H

#include "engine/isa/matrix/block.h"

struct shape {
    unsigned m, n, k;
};

/* From a modifier such as m16n8k16. False unless m and n are multiples of 8, and nothing is above 256. */
bool shape_decode(const struct ptx_mnemonic *mnemonic, struct shape *shape);
/* Whether wmma has this shape for a matrix of this type. */
bool shape_suits_wmma(struct shape shape, enum ptx_type type);
/* Completes a product whose four types are set. False if no instruction combines them. */
bool product_decode(const struct ptx_mnemonic *mnemonic, unsigned k, struct product *product);
/* The layout that the first or second of the .row and .col modifiers names. */
bool layout_is_row(const struct ptx_mnemonic *mnemonic, unsigned which);
/* How many registers or literals an operand holds; 0 if it is something else. */
unsigned operand_width(const struct ptx_operand *operand);

/*
 * A fragment is a grid of blocks, `strips` high and `columns` wide. The hardware works on 16 rows of A or C at a
 * time, so their strips come in pairs whose blocks alternate. The strips of B come one after the other.
 */
struct tiling {
    uint8_t strips, columns, bundle;
};

static inline struct tiling tiling_of(unsigned lines, unsigned columns, bool paired)
{
    return (struct tiling){lines / BLOCK_LINES, columns, paired && lines > BLOCK_LINES ? 2 : 1};
}

/* The place of a block among the fragment's. */
static inline unsigned tiling_index(struct tiling tiling, unsigned strip, unsigned column)
{
    unsigned within = strip & (tiling.bundle - 1U);
    return (strip - within) * tiling.columns + column * tiling.bundle + within;
}

/* wmma computes m8n32 as the transpose of m32n8, with A and B in each other's place. */
static inline bool shape_is_swapped(struct shape shape)
{
    return shape.n > shape.m;
}

#endif
