/* The layouts and arithmetic of tcgen05 (PTX ISA 9.7.16). */
#ifndef ENGINE_ISA_TCGEN05_TCGEN05_H
#define ENGINE_ISA_TCGEN05_TCGEN05_H

#include "engine/isa/matrix/block.h"
#include "engine/isa/tcgen05/tensor_memory.h"

/* ---- Matrices in shared memory (descriptor.c) ---- */

enum { CORE_CHUNK_BYTES = 16, MAX_MATRIX_LINES = 256 + 32, MAX_LINE_BYTES = 64 };
enum { MAX_MATRIX_CHUNKS = MAX_MATRIX_LINES * MAX_LINE_BYTES / CORE_CHUNK_BYTES };

/* A line is a row of A or a column of B. */
struct shared_matrix {
    uint64_t descriptor;
    unsigned lines, line_bytes, element_bytes;
    unsigned packed_bits; /* of elements that lie together at the start of each chunk; else 0 */
    bool transposed;
};

bool descriptor_check(const struct shared_matrix *matrix, struct reason *why);
/* The addresses of its chunks, and their number. Those of a line follow each other, unless it is transposed. */
size_t descriptor_chunks(const struct shared_matrix *matrix, uint32_t chunks[MAX_MATRIX_CHUNKS]);
/* Gives each element a byte or more, and puts each line's in order. All its chunks must lie in `shared`. */
void descriptor_gather(const struct shared_matrix *matrix, const uint8_t *shared, uint8_t (*lines)[MAX_LINE_BYTES]);

/* ---- tcgen05.ld, st and cp (moves.c) ---- */

/* A register of one thread. */
struct tmem_holder {
    unsigned thread, index;
};

/* How many lanes a load or store reaches, and how many words of each for so many registers. */
unsigned tmem_shape_lanes(enum tmem_shape shape);
unsigned tmem_shape_words(enum tmem_shape shape, unsigned registers);
/* Where a word goes. The lanes of the second half of MOVE_16X32BX2 are counted from 16. */
struct tmem_holder tmem_holder_of(enum tmem_shape shape, unsigned lane, unsigned word);
/* The source of a copy, and the line of it that a lane gets. */
struct shared_matrix tmem_copy_source(enum tmem_shape shape, uint64_t descriptor);
unsigned tmem_copy_line(enum tmem_shape shape, unsigned lane);

/* ---- tcgen05.mma (product.c, instruction.c) ---- */

/* An mma, with what its registers say. */
struct tcgen05_product {
    const struct tcgen05_op *op;
    uint32_t addresses[TMEM_MATRICES];
    uint64_t zero_columns;
    bool accumulates;

    /* From the instruction descriptor. The lines of `a` and `b` are those in one block. */
    struct product product;
    struct shared_matrix a, b;
    unsigned columns;
    unsigned parts;         /* with fewer rows than lanes, the columns may be shared out among so many sets of lanes */
    bool is_half_path;      /* or 16 lanes of each quarter are left out */
    uint8_t scale_bytes[2]; /* the first that counts, in the words of A's and B's factors */
};

/* What a descriptor can be. */
enum product_state { PRODUCT_VALID, PRODUCT_ILLEGAL, PRODUCT_NOT_MODELLED };

/* Its first paragraph, and the descriptors of `a` and `b`, must be set. */
enum product_state tcgen05_decode(struct tcgen05_product *product, uint32_t descriptor, struct reason *why);
/* What it reaches of a matrix in each block. It has no columns if that is not in tensor memory. */
struct tmem_tile tcgen05_tile(const struct tcgen05_product *product, enum tmem_matrix matrix);

/* The values of a block, or with `product.taints` the masks of their suspect bits. */
struct block_memory {
    const uint8_t *shared;
    uint8_t *tensor;
};

/* Updates D in the `lanes` of one of the blocks, which are two for a pair. All operands must lie within them. */
void tcgen05_multiply(const struct tcgen05_product *product, const struct block_memory blocks[2], unsigned block,
                      const uint32_t lanes[TMEM_QUARTERS]);

#endif
