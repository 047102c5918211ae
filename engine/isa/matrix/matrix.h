/*
 * Tensor-core instructions: their fragment layouts and arithmetic.
 * Each `run` has a `taint` twin. It takes masks of suspect bits in place of values, and sets all bits of each
 * result element that a suspect input element feeds.
 */
#ifndef ENGINE_ISA_MATRIX_MATRIX_H
#define ENGINE_ISA_MATRIX_MATRIX_H

#include "base/lanes.h"
#include "engine/front/ptx/ptx.h"

/* How many scale factors each row of A and column of B has; 0 without .block_scale. */
unsigned scale_count_decode(const struct ptx_mnemonic *mnemonic);

/* ---- mma, mma.sp, wmma.mma and movmatrix: registers in, registers out, a whole warp at a time ---- */

enum { MMA_MAX_RESULTS = 8, MMA_MAX_SOURCES = 26 };

/* Results are the first operand and sources are the others, flattened in order. No result overlaps a source. */
struct mma_op {
    uint8_t result_count, source_count;
    uint8_t accumulator_type; /* enum ptx_type, for literals in C */
    uint32_t detail[7];       /* private to engine/isa/matrix */
};

bool mma_decode(const struct ptx_insn *insn, struct mma_op *op);
/* Whether a source only says which scale factors count. mma_taint takes its value. */
bool mma_selects_with(const struct mma_op *op, unsigned source);
void mma_run(const struct mma_op *op, struct lanes *const results[], const struct lanes *const sources[]);
void mma_taint(const struct mma_op *op, struct lanes *const results[], const struct lanes *const sources[]);

/* ---- wmma.load and wmma.store ---- */

/* Each lane moves piece_count pieces of piece_bytes. They fill its registers in order, from the low bits up. */
struct fragment_op {
    uint8_t register_count, register_bytes;
    uint8_t piece_count, piece_bytes;
    uint8_t element_bits;
    uint16_t default_stride;          /* in elements */
    uint8_t base_align, stride_align; /* in bytes: what the hardware faults without */
    uint8_t stride_unit; /* in bytes: a stride is silently rounded down to a multiple, so rows are misplaced */
    uint32_t detail[2];
};

bool fragment_decode(const struct ptx_insn *insn, struct fragment_op *op);
/* Each lane's distance in bytes from the matrix's start to one of its pieces. */
void fragment_offsets(const struct fragment_op *op, unsigned piece, uint64_t stride_bytes, struct lanes *offsets);

/* ---- wgmma.mma_async, a whole warpgroup at a time ---- */

enum { WARPGROUP_WARPS = 4, WGMMA_MAX_ACCUMULATORS = 128, WGMMA_CHUNK_BYTES = 16, WGMMA_MAX_CHUNKS = 1024 };

struct wgmma_op {
    uint8_t accumulator_count; /* registers of operand 0 */
    uint8_t a_register_count;  /* registers of operand 1; 0 if that is a descriptor */
    uint8_t scale_d_operand;   /* index of the predicate that keeps the old accumulators */
    uint8_t metadata_operand;  /* index of the sparsity metadata; 0 if dense */
    uint32_t detail[6];        /* with the immediate operands */
};

struct wgmma_operands {
    const uint8_t *shared; /* the block's shared window from address 0; bytes past its size read as 0 */
    uint32_t shared_bytes;
    uint64_t a_descriptor, b_descriptor;
    bool scale_d;
    const struct lanes *a[WARPGROUP_WARPS][4], *metadata[WARPGROUP_WARPS];
    struct lanes *accumulators[WARPGROUP_WARPS][WGMMA_MAX_ACCUMULATORS]; /* read and written */
};

bool wgmma_decode(const struct ptx_insn *insn, struct wgmma_op *op);
/* The shared addresses of the 16-byte chunks that are read, and their number. Each warp reads its own rows of A. */
size_t wgmma_a_chunks(const struct wgmma_op *op, uint64_t descriptor, unsigned warp, uint32_t chunks[WGMMA_MAX_CHUNKS]);
size_t wgmma_b_chunks(const struct wgmma_op *op, uint64_t descriptor, uint32_t chunks[WGMMA_MAX_CHUNKS]);
void wgmma_run(const struct wgmma_op *op, const struct wgmma_operands *operands);
void wgmma_taint(const struct wgmma_op *op, const struct wgmma_operands *operands);

#endif
