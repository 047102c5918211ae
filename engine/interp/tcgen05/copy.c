/* tcgen05.cp and shift, which one thread issues for its block or its pair. */
#include "engine/interp/tcgen05/tiles.h"

enum { DESCRIPTOR = 1, SHIFTED_COLUMNS = 8 };

struct copy {
    const struct tcgen05_op *op;
    struct shared_matrix matrix;
    struct access from;
    uint32_t chunks[MAX_MATRIX_CHUNKS];
};

static void copy_piece(void *context, const struct tile_piece *piece)
{
    struct copy *copy = context;
    const unsigned bits = copy->op->packed_bits;
    const unsigned byte = tmem_copy_line(copy->op->shape, piece->lane) * copy->matrix.line_bytes + piece->first_byte;
    struct datum datum;
    memory_read(&copy->from, copy->chunks[byte / CORE_CHUNK_BYTES], CORE_CHUNK_BYTES, &datum);
    if (bits)
        datum_repack(&datum, bits, true, bits == 4 ? E2M1_PADDING_BITS : 0);
    memory_write(piece->access, piece->address, piece->size_bytes, &datum);
}

static void copy_matrix(const struct issue *issue, struct cta *blocks)
{
    struct copy copy = {.op = &issue->step->insn->memory.tcgen05};
    struct reason why;
    const uint32_t address = issue_address(issue, MATRIX_D);
    const uint32_t lanes = copy.op->shape == MOVE_4X256B ? 1U << tmem_lane(address) % WARP_LANES : ALL_LANES;
    copy.matrix = tmem_copy_source(copy.op->shape, issue_operand(issue, DESCRIPTOR));
    const struct tmem_tile tile = {
        tmem_column(address), copy.matrix.line_bytes / TMEM_WORD_BYTES, {lanes, lanes, lanes, lanes}};
    if (!descriptor_check(&copy.matrix, &why)) {
        issue_refuse(issue, why.text);
        return;
    }
    if (tile.column * TMEM_WORD_BYTES % CORE_CHUNK_BYTES) {
        warp_abandon(issue->warp, issue->step, "a tcgen05.cp to a column that is no multiple of 4 is not modelled");
        return;
    }
    if (copy.op->shape == MOVE_4X256B || tmem_lane(address))
        issue_doubt(issue);
    if (issue->step->with_data)
        descriptor_chunks(&copy.matrix, copy.chunks);
    for (struct cta *cta = blocks; cta <= blocks + copy.op->for_pair; cta++) {
        const bool with_data = matrix_open(&copy.from, issue, cta, &copy.matrix) && issue->step->with_data;

        if (tile_announce(issue, cta, &tile, COLUMNS_WRITTEN))
            tile_walk(issue, cta, &tile, ROLE_WRITE, with_data ? copy_piece : NULL, &copy);
    }
}

static void shift_piece(void *context, const struct tile_piece *piece)
{
    const struct issue *issue = context;
    struct datum room, *datum = issue->step->with_data ? &room : NULL;
    memory_get(piece->access, piece->address + TMEM_LANE_BYTES, piece->size_bytes, &room);
    memory_write(piece->access, piece->address, piece->size_bytes, datum);
}

void tile_shift(const struct issue *issue, struct cta *cta, const struct tmem_tile *tile)
{
    const uint32_t lanes = ALL_LANES >> 1;
    const struct tmem_tile moved = {tile->column, tile->columns, {lanes, lanes, lanes, lanes}};
    struct issue shifting = *issue;
    issue_doubt(issue);
    if (tile_announce(issue, cta, &moved, COLUMNS_WRITTEN))
        tile_walk(issue, cta, &moved, ROLE_WRITE, shift_piece, &shifting);
}

void exec_tmem_write(struct warp *warp, const struct step *step, uint32_t mask)
{
    FOR_LANES (lane, warp_controls_known(warp, step, mask) ? mask : 0) {
        const struct issue issue = {warp, step, lane, BY_TENSOR_CORE};
        struct cta *blocks = issue_blocks(&issue);
        if (!blocks || warp->abandoned)
            return;
        exec_announced(warp, step, 1U << lane);
        if (step->op == OP_TMEM_COPY)
            copy_matrix(&issue, blocks);
        for (unsigned i = 0; step->op == OP_TMEM_SHIFT && i <= step->insn->memory.tcgen05.for_pair; i++)
            tile_shift(&issue, &blocks[i],
                       &(struct tmem_tile){tmem_column(issue_address(&issue, MATRIX_D)), .columns = SHIFTED_COLUMNS});
    }
}
