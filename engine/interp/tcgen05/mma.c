/* tcgen05.mma. All that it reads is noted first, for both blocks of a pair; then it multiplies, and writes D. */
#include "engine/interp/tcgen05/tiles.h"

#include <string.h>

struct multiplication {
    struct issue issue;
    struct tcgen05_product product;
    struct cta *blocks;
    unsigned block_count;
    struct tmem_tile results[2];
    bool unknown;
    const struct causes *causes;
};

/* Where the suspect bits of a block's operands are noted. Only while taint is followed. */
static uint8_t *masks_of(const struct multiplication *work, const struct cta *cta)
{
    struct cluster *cluster = cta->cluster;
    if (!cluster->operand_taint)
        cluster->operand_taint = ARENA_NEW(&cluster->arena, uint8_t, (size_t)2 * cluster->state->on_chip_end);
    return cluster->operand_taint + (cta - work->blocks) * cluster->state->on_chip_end;
}

static void note_piece(void *context, const struct tile_piece *piece)
{
    struct multiplication *work = context;
    const struct cta *cta = piece->access->cta;
    struct datum datum;
    memory_read(piece->access, piece->address, piece->size_bytes, &datum);
    work->unknown |= datum.unknown != 0;
    if (!cta->cluster->follows_taint)
        return;
    uint8_t *masks = masks_of(work, cta) + piece->address;
    for (unsigned i = 0; i < piece->size_bytes; i++)
        masks[i] = datum.suspect >> i & 1 ? datum.taint[i] : 0;
    work->causes = causes_pool(work->causes, datum.causes);
}

static void write_piece(void *context, const struct tile_piece *piece)
{
    const struct multiplication *work = context;
    const struct cta *cta = piece->access->cta;
    struct datum datum = {.unknown = work->unknown ? datum_bytes(0, piece->size_bytes) : 0};
    memcpy(datum.value, cta->shared.value + piece->address, piece->size_bytes);
    if (work->causes)
        memcpy(datum.taint, masks_of(work, cta) + piece->address, piece->size_bytes);
    for (unsigned i = 0; work->causes && i < piece->size_bytes; i++)
        datum.suspect |= (uint32_t)(datum.taint[i] != 0) << i;
    datum.causes = datum.suspect ? work->causes : NULL;
    memory_write(piece->access, piece->address, piece->size_bytes, &datum);
}

static bool read_matrix(struct multiplication *work, struct cta *cta, const struct shared_matrix *matrix)
{
    uint32_t chunks[MAX_MATRIX_CHUNKS];
    struct access access;
    if (!matrix_open(&access, &work->issue, cta, matrix))
        return false;
    const size_t count = work->issue.step->with_data && cta->cluster->observer ? descriptor_chunks(matrix, chunks) : 0;
    for (size_t i = 0; i < count; i++)
        note_piece(work, &(struct tile_piece){&access, chunks[i], .size_bytes = CORE_CHUNK_BYTES});
    return true;
}

/* Returns whether all of its operands exist. */
static bool read_operands(struct multiplication *work, unsigned block, bool reads_d)
{
    const struct tcgen05_product *product = &work->product;
    struct cta *cta = &work->blocks[block];
    bool exist = product->op->a_in_tmem || read_matrix(work, cta, &product->a);
    exist &= read_matrix(work, cta, &product->b);
    for (enum tmem_matrix matrix = 0; matrix < TMEM_MATRICES; matrix++) {
        const struct tmem_tile tile = matrix == MATRIX_D ? work->results[block] : tcgen05_tile(product, matrix);
        const bool is_held = !tile.columns || tile_announce(&work->issue, cta, &tile,
                                                            matrix == MATRIX_D ? COLUMNS_WRITTEN : COLUMNS_READ);
        exist &= is_held;
        if (tile.columns && is_held && cta->cluster->observer && (matrix != MATRIX_D || reads_d))
            tile_walk(&work->issue, cta, &tile, ROLE_READ, work->issue.step->with_data ? note_piece : NULL, work);
    }
    return exist;
}

static void multiply(struct multiplication *work, bool taints)
{
    struct block_memory memories[2];
    for (unsigned i = 0; i < work->block_count; i++) {
        uint8_t *bytes = taints ? masks_of(work, &work->blocks[i]) : work->blocks[i].shared.value;
        memories[i] = (struct block_memory){bytes, bytes + work->blocks->cluster->state->tensor_start};
    }
    work->product.product.taints = taints;
    for (unsigned i = 0; i < work->block_count; i++)
        tcgen05_multiply(&work->product, memories, i, work->results[i].lanes);
}

static bool decode(struct multiplication *work)
{
    const struct issue *issue = &work->issue;
    struct tcgen05_product *product = &work->product;
    struct reason why;
    for (enum tmem_matrix matrix = 0; matrix < TMEM_MATRICES; matrix++)
        product->addresses[matrix] = issue_address(issue, matrix);
    product->a.descriptor = issue_operand(issue, MATRIX_A);
    product->b.descriptor = issue_operand(issue, SOURCE_B);
    product->accumulates = issue_operand(issue, SOURCE_ACCUMULATES) & 1;
    product->zero_columns = issue_operand(issue, SOURCE_ZERO_COLUMNS);
    const enum product_state state = tcgen05_decode(product, (uint32_t)issue_operand(issue, SOURCE_INSTRUCTION), &why);
    if (state == PRODUCT_ILLEGAL)
        issue_refuse(issue, why.text);
    else if (state == PRODUCT_NOT_MODELLED)
        warp_abandon(issue->warp, issue->step, why.text);
    for (unsigned i = 0; state == PRODUCT_VALID && i < work->block_count; i++)
        work->results[i] = tcgen05_tile(product, MATRIX_D);
    for (unsigned i = 0; SOURCE_DISABLED_LANES + i < issue->step->source_count; i++)
        work->results[i / TMEM_QUARTERS].lanes[i % TMEM_QUARTERS] &=
            ~(uint32_t)issue_operand(issue, SOURCE_DISABLED_LANES + i);
    return state == PRODUCT_VALID;
}

/*
 * Only a commit shows that a product is over. So where values do not matter, one that follows another of its thread
 * into the same accumulator, with no commit, load or store between, does nothing new to it.
 */
static bool repeats_accumulator(const struct multiplication *work)
{
    struct cluster *cluster = work->blocks->cluster;
    uint64_t digest = hash_mix(work->issue.warp->index * WARP_LANES + work->issue.lane + 1,
                               (uint64_t)work->results->column << 32 | work->results->columns);
    for (unsigned i = 0; i < work->block_count * TMEM_QUARTERS; i++)
        digest = hash_mix(digest, work->results[i / TMEM_QUARTERS].lanes[i % TMEM_QUARTERS]);
    const bool repeats = HAS_FAST_PATHS && digest == cluster->last_accumulator && !work->issue.step->with_data &&
                         work->product.accumulates;
    cluster->last_accumulator = digest;
    return repeats;
}

static void run(struct multiplication *work)
{
    const struct cluster *cluster = work->blocks->cluster;
    const bool repeats = repeats_accumulator(work);
    bool computes = work->issue.step->with_data;
    for (unsigned i = 0; i < work->block_count; i++)
        computes &= read_operands(work, i, work->product.accumulates && !repeats);
    if (computes && !work->unknown)
        multiply(work, false);
    if (computes && work->causes)
        multiply(work, true);
    work->causes = causes_flagged(work->causes, 0, CAUSE_MOVED);
    for (unsigned i = 0; i < work->block_count; i++) {
        struct cta *cta = &work->blocks[i];
        const struct tmem_tile a = tcgen05_tile(&work->product, MATRIX_A);
        if (cluster->observer && !repeats && !(tmem_units(&work->results[i]) & ~cta->held_units))
            tile_walk(&work->issue, cta, &work->results[i], ROLE_WRITE, computes ? write_piece : NULL, work);
        if (work->product.op->shifts_a && a.columns)
            tile_shift(&work->issue, cta, &a);
    }
}

void exec_tmem_mma(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct tcgen05_op *op = &step->insn->memory.tcgen05;
    FOR_LANES (lane, warp_controls_known(warp, step, mask) ? mask : 0) {
        struct multiplication work = {{warp, step, lane, BY_TENSOR_CORE}, {.op = op}, .block_count = 1 + op->for_pair};
        work.blocks = issue_blocks(&work.issue);
        if (!work.blocks || !decode(&work))
            return;
        exec_announced(warp, step, 1U << lane);
        run(&work);
    }
}
