#include "engine/interp/tcgen05/tiles.h"

void issue_refuse(const struct issue *issue, const char *why)
{
    announce_fault(issue->warp,
                   &(struct event){EVENT_ILLEGAL, .lanes = 1U << issue->lane, .step = issue->step, .text = why},
                   FAULT_ILLEGAL_INSTRUCTION, false);
    warp_abandon(issue->warp, issue->step, "a tcgen05 instruction is not valid");
}

struct cta *issue_blocks(const struct issue *issue)
{
    struct cta *own = issue->warp->cta;
    if (!issue->step->insn->memory.tcgen05.for_pair)
        return own;
    if ((own->rank | 1) < own->cluster->state->cluster_blocks)
        return own - (own->rank & 1);
    issue_refuse(issue, "it is for a pair of blocks, and its block has no peer in its cluster");
    return NULL;
}

void issue_doubt(const struct issue *issue)
{
    if (issue->warp->cluster->observer)
        cluster_gap(issue->warp->cluster, issue->step,
                    "the ISA does not say which lanes of tensor memory this instruction moves");
}

bool tile_announce(const struct issue *issue, const struct cta *cta, const struct tmem_tile *tile, enum column_use use)
{
    const bool is_held = !(tmem_units(tile) & ~cta->held_units);
    announce_fault(issue->warp,
                   &(struct event){EVENT_COLUMNS, .lanes = 1U << issue->lane, .step = issue->step,
                                   .columns = {tile, use, cta->rank, cta->held_units}},
                   is_held || use < COLUMNS_READ ? FAULT_NONE : FAULT_ILLEGAL_ADDRESS, false);
    return is_held;
}

static void begin_on_chip(struct access *access, const struct issue *issue, uint32_t address, enum role role)
{
    struct reg *base = reg_scratch(issue->warp, 0);
    reg_fill(base, address, PROVENANCE_NONE);
    access_begin_at(access, issue->warp, issue->step, base,
                    (struct address_form){.space = PTX_SHARED, .cluster_wide = true}, 1U << issue->lane, role,
                    CORE_CHUNK_BYTES, 1);
    access->performer = issue->performer;
    access->lane = issue->lane;
}

void tile_walk(const struct issue *issue, struct cta *cta, const struct tmem_tile *tile, enum role role,
               void (*visit)(void *context, const struct tile_piece *piece), void *context)
{
    enum { BYTES_PER_STEP = 1024 };
    struct cluster *cluster = cta->cluster;
    const uint32_t row_bytes = tile->columns * TMEM_WORD_BYTES;
    struct access access;
    begin_on_chip(&access, issue, 0, role);
    access.space = PTX_SHARED;
    access.cta = cta;
    access.rank = cta->rank;
    for (unsigned quarter = 0; quarter < TMEM_QUARTERS; quarter++) {
        cluster->steps_run += __builtin_popcount(tile->lanes[quarter]) * row_bytes / BYTES_PER_STEP;
        FOR_LANES (within, tile->lanes[quarter]) {
            struct tile_piece piece = {&access, .lane = quarter * WARP_LANES + within};
            piece.address = cluster->state->tensor_start + tmem_offset(piece.lane, tile->column);
            if (!visit && role == ROLE_READ)
                memory_read(&access, piece.address, row_bytes, NULL);
            else if (!visit)
                memory_write(&access, piece.address, row_bytes, NULL);
            for (; visit && piece.first_byte < row_bytes;
                 piece.first_byte += piece.size_bytes, piece.address += piece.size_bytes) {
                const uint32_t room = CORE_CHUNK_BYTES - piece.address % CORE_CHUNK_BYTES,
                               left = row_bytes - piece.first_byte;
                piece.size_bytes = left < room ? left : room;
                visit(context, &piece);
            }
        }
    }
}

bool matrix_open(struct access *access, const struct issue *issue, struct cta *cta, const struct shared_matrix *matrix)
{
    const uint64_t shape = (uint64_t)matrix->lines << 32 | matrix->line_bytes << 16 | matrix->element_bytes << 8 |
                           matrix->packed_bits << 1 | matrix->transposed;
    const struct chunk_key key = {matrix->descriptor, shape, issue->step->site};
    const struct chunk_set *set = chunks_recall(cta->cluster, key);
    if (!set) {
        uint32_t chunks[MAX_MATRIX_CHUNKS];
        set = chunks_remember(cta->cluster, key, chunks, descriptor_chunks(matrix, chunks));
    }
    begin_on_chip(access, issue, set->highest + shared_rank_bits(issue->warp, cta->rank), ROLE_READ);
    cta->cluster->steps_run += set->count / WARP_LANES;
    if (!access_next(access))
        return false;
    if (!issue->step->with_data)
        chunks_touch(access, set);
    return true;
}
