/* tcgen05.ld and st. Their words move at once: only happens-before says that they are in flight. */
#include "engine/interp/tcgen05/tiles.h"
#include "engine/isa/alu/floats.h"

struct move {
    struct issue issue;
    const struct tcgen05_op *op;
    unsigned registers;
    unsigned first_lane; /* of the tile in hand, less 16 for the second of two halves */
};

/* A word of a register, or with packing half of one, and the word of a piece that holds it. */
struct slot {
    struct tmem_holder holder;
    unsigned shift, size_bytes;
};

static struct slot slot_at(const struct move *move, const struct tile_piece *piece, unsigned offset)
{
    const unsigned column = (piece->first_byte + offset) / TMEM_WORD_BYTES, packs = move->op->packed_bits != 0;
    return (struct slot){tmem_holder_of(move->op->shape, piece->lane - move->first_lane, column >> packs),
                         (column & packs) * move->op->packed_bits, TMEM_WORD_BYTES >> packs};
}

static void load_piece(void *context, const struct tile_piece *piece)
{
    const struct move *move = context;
    struct warp *warp = move->issue.warp;
    struct reg *word = reg_scratch(warp, 1);
    struct datum datum;
    memory_read(piece->access, piece->address, piece->size_bytes, &datum);
    datum.rooted = 0;
    for (unsigned offset = 0; offset < piece->size_bytes; offset += TMEM_WORD_BYTES) {
        const struct slot slot = slot_at(move, piece, offset);
        const unsigned thread = slot.holder.thread;
        struct reg *reg = &warp->regs[move->issue.step->results[slot.holder.index]];
        word->suspect = 0;
        datum_to_lane(&datum, offset, slot.size_bytes, word, 0);
        reg->value.at[thread] |= word->value.at[0] << slot.shift;
        reg->unknown |= (word->unknown & 1) << thread;
        if (!word->suspect)
            continue;
        reg->taint = reg->taint ? reg->taint : ARENA_NEW(&warp->cluster->arena, struct taint, 1);
        const bool has_half = reg->suspect >> thread & 1;
        taint_lane(reg, thread, word->taint->bits.at[0] << slot.shift | (has_half ? reg->taint->bits.at[thread] : 0),
                   causes_pool(word->taint->causes[0], has_half ? reg->taint->causes[thread] : NULL));
    }
}

static void store_piece(void *context, const struct tile_piece *piece)
{
    const struct move *move = context;
    struct datum datum = {0};
    for (unsigned offset = 0; offset < piece->size_bytes; offset += TMEM_WORD_BYTES) {
        const struct slot slot = slot_at(move, piece, offset);
        struct datum word = {0};
        datum_from_lane(&word, 0, TMEM_WORD_BYTES, source_of(move->issue.warp, move->issue.step, 1 + slot.holder.index),
                        slot.holder.thread);
        datum_copy(&datum, offset, &word, slot.shift / 8, slot.size_bytes);
    }
    memory_write(piece->access, piece->address, piece->size_bytes, &datum);
}

/* A warp gets its own quarter, whichever the address names. Returns whether all of the columns are held. */
static bool move_words(struct move *move, uint32_t address, enum role role,
                       void (*visit)(void *, const struct tile_piece *))
{
    struct warp *warp = move->issue.warp;
    const unsigned quarter = (unsigned)(warp - warp->cta->warps) % TMEM_QUARTERS,
                   lanes = tmem_shape_lanes(move->op->shape), first = tmem_lane(address) % WARP_LANES;
    struct tmem_tile tile = {tmem_column(address), .columns = tmem_shape_words(move->op->shape, move->registers)
                                                              << !!move->op->packed_bits};
    bool is_held = true;
    if (first % lanes) {
        issue_refuse(&move->issue,
                     lanes == WARP_LANES ? "its lane is no multiple of 32" : "its lane is no multiple of 16");
        return false;
    }
    warp->cluster->last_accumulator = 0;
    tile.lanes[quarter] = ALL_LANES >> (WARP_LANES - lanes) << first;
    for (unsigned half = 0; half <= (move->op->shape == MOVE_16X32BX2);
         half++, tile.column += move->issue.step->insn->number) {
        move->first_lane = quarter * WARP_LANES + first - half * lanes;
        if (tile_announce(&move->issue, warp->cta, &tile, role == ROLE_READ ? COLUMNS_READ : COLUMNS_WRITTEN))
            tile_walk(&move->issue, warp->cta, &tile, role, move->issue.step->with_data ? visit : NULL, move);
        else
            is_held = false;
    }
    return is_held;
}

static uint32_t extreme(const struct ptx_mnemonic *mnemonic, uint32_t a, uint32_t b)
{
    const bool is_least = ptx_has(mnemonic, "min");
    if (mnemonic->types[0] != PTX_F32)
        return (order_key(a, WORD_BITS, mnemonic->types[0] == PTX_S32) <
                order_key(b, WORD_BITS, mnemonic->types[0] == PTX_S32)) == is_least
                   ? a
                   : b;
    const uint32_t kept_bits = ptx_has(mnemonic, "abs") ? ~F32_SIGN : UINT32_MAX;
    const float x = f32_from_bits(a & kept_bits), y = f32_from_bits(b & kept_bits);
    return ptx_has(mnemonic, "NaN") && isunordered(x, y)
               ? F32_NAN
               : f32_result((float)(is_least ? float_min(x, y) : float_max(x, y)));
}

static void reduce(struct warp *warp, const struct step *step, unsigned registers)
{
    struct reg *total = &warp->regs[step->results[registers]];
    total->value = warp->regs[step->results[0]].value;
    for (unsigned i = 0; i < registers; i++) {
        const struct reg *reg = &warp->regs[step->results[i]];
        total->unknown |= reg->unknown;
        FOR_LANES (lane, ALL_LANES) {
            total->value.at[lane] =
                extreme(step->insn->ptx->mnemonic, (uint32_t)total->value.at[lane], (uint32_t)reg->value.at[lane]);
            taint_slot(warp, step->results[registers], lane, taint_causes(reg, 1U << lane));
        }
    }
}

void exec_tmem_load(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct tcgen05_op *op = &step->insn->memory.tcgen05;
    struct move move = {
        {warp, step, first_lane(mask), BY_TMEM_LOAD}, op, .registers = step->result_count - op->reduces};
    if (!warp_controls_known(warp, step, mask))
        return;
    const uint32_t address = issue_address(&move.issue, MATRIX_D);
    exec_announced(warp, step, mask);
    warp->flights++;
    for (unsigned i = 0; i < step->result_count; i++) {
        struct reg *reg = &warp->regs[step->results[i]];
        *reg = (struct reg){.taint = reg->taint, .flight = warp->flights};
    }
    const bool is_known = move_words(&move, address, ROLE_READ, load_piece) && step->with_data;
    for (unsigned i = 0; !is_known && i < step->result_count; i++)
        warp->regs[step->results[i]].unknown = ALL_LANES;
    if (is_known && op->reduces)
        reduce(warp, step, move.registers);
}

void exec_tmem_store(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct move move = {{warp, step, first_lane(mask), BY_TMEM_STORE},
                        &step->insn->memory.tcgen05,
                        .registers = step->source_count - 1};
    if (!warp_controls_known(warp, step, mask))
        return;
    exec_announced(warp, step, mask);
    move_words(&move, issue_address(&move.issue, MATRIX_D), ROLE_WRITE, store_piece);
}
