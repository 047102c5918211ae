/* ldmatrix, stmatrix, wmma's loads and stores, and mma. */
#include "engine/interp/memory/access.h"

#include <string.h>

enum { ROW_BYTES = 16, LANES_PER_ROW = 4, ELEMENT_BYTES = 2, PAIR_BYTES = 4 };

/* Where half `half` of a lane's register lies in a matrix. */
static void locate(const struct step *step, unsigned lane, unsigned half, unsigned *row, unsigned *offset)
{
    unsigned major = lane / LANES_PER_ROW, minor = lane % LANES_PER_ROW * 2 + half;
    bool transposed = step->insn->memory.matrix.transposed;
    *row = transposed ? minor : major;
    *offset = (transposed ? major : minor) * ELEMENT_BYTES;
}

/* The same for the matrices of bytes, which are always transposed. A loaded one has 16 rows, and two registers. */
static void locate_byte(const struct step *step, unsigned index, unsigned lane, unsigned byte, unsigned *row,
                        unsigned *offset)
{
    const unsigned member = lane % LANES_PER_ROW;
    const bool loads = step->op == OP_LDMATRIX;
    *row =
        loads ? index / 2 * 2 * MATRIX_ROWS + member * PAIR_BYTES + byte : index * MATRIX_ROWS + member * 2 + byte % 2;
    *offset = lane / LANES_PER_ROW + (loads ? index % 2 : byte / 2) * MATRIX_ROWS;
}

static void bytes_to_register(const struct step *step, const struct datum rows[WARP_LANES], unsigned index,
                              struct reg *out)
{
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        struct datum word;
        datum_clear(&word);
        for (unsigned byte = 0, row, offset; byte < PAIR_BYTES; byte++) {
            locate_byte(step, index, lane, byte, &row, &offset);
            datum_copy(&word, byte, &rows[row], offset, 1);
        }
        datum_to_lane(&word, 0, PAIR_BYTES, out, lane);
    }
}

static void rows_to_register(const struct step *step, const struct datum rows[MATRIX_ROWS], struct reg *out)
{
    uint32_t unknown = 0, suspect = 0, all_unknown = UINT16_MAX;
    for (unsigned row = 0; row < MATRIX_ROWS; row++) {
        unknown |= rows[row].unknown;
        all_unknown &= rows[row].unknown;
        suspect |= rows[row].suspect;
    }
    if (all_unknown == UINT16_MAX && !suspect)
        return;
    out->unknown = 0;
    if (!unknown && !suspect) {
        for (unsigned lane = 0; lane < WARP_LANES; lane++) {
            uint16_t halves[2];
            for (unsigned half = 0, row, offset; half < 2; half++) {
                locate(step, lane, half, &row, &offset);
                memcpy(&halves[half], rows[row].value + offset, ELEMENT_BYTES);
            }
            out->value.at[lane] = halves[0] | (uint32_t)halves[1] << 16;
        }
        return;
    }
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        struct datum pair;
        datum_clear(&pair);
        for (unsigned half = 0, row, offset; half < 2; half++) {
            locate(step, lane, half, &row, &offset);
            datum_copy(&pair, half * ELEMENT_BYTES, &rows[row], offset, ELEMENT_BYTES);
        }
        datum_to_lane(&pair, 0, PAIR_BYTES, out, lane);
    }
}

static bool moves_directly(const struct access *access, uint32_t mask)
{
    const struct memory_form *form = &access->step->insn->memory;
    return access_is_direct(access) && mask == ALL_LANES && access->mask == matrix_row_lanes(form) &&
           !form->matrix.of_bytes && !form->matrix.packed_bits;
}

void exec_ldmatrix(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct access access;
    struct datum rows[WARP_LANES];
    struct reg *out[MAX_ELEMENTS];
    bool wanted = step_has_results(step);
    access_begin(&access, warp, step, 0, mask & matrix_row_lanes(&step->insn->memory), ROLE_READ, ROW_BYTES, ROW_BYTES);
    bool is_admitted = access_next(&access);
    if (is_admitted && wanted && moves_directly(&access, mask)) {
        results_begin(warp, step, out);
        direct_load_matrices(&access, out);
        results_commit(warp, step, out, mask);
        return;
    }
    for (unsigned lane = 0; wanted && lane < WARP_LANES; lane++)
        rows[lane] = (struct datum){.unknown = warp->cluster->state->executing ? 0 : UINT32_MAX};
    for (; is_admitted; is_admitted = access_next(&access)) {
        if (!wanted)
            access_touch(&access);
        FOR_LANES (lane, wanted ? access.mask : 0)
            memory_read(&access, access_lane(&access, lane), ROW_BYTES, &rows[lane]);
    }
    if (!wanted)
        return;
    results_begin(warp, step, out);
    const struct memory_form *form = &step->insn->memory;
    FOR_LANES (row, form->matrix.packed_bits ? matrix_row_lanes(form) : 0)
        datum_repack(&rows[row], form->matrix.packed_bits, true, 0);
    for (unsigned i = 0; i < step->result_count; i++) {
        if (form->matrix.of_bytes)
            bytes_to_register(step, rows, i, out[i]);
        else
            rows_to_register(step, &rows[i * MATRIX_ROWS], out[i]);
    }
    results_commit(warp, step, out, mask);
}

void exec_stmatrix(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct access access;
    struct datum rows[WARP_LANES];
    const bool of_bytes = step->insn->memory.matrix.of_bytes;
    access_begin(&access, warp, step, 0, mask & matrix_row_lanes(&step->insn->memory), ROLE_WRITE, ROW_BYTES,
                 ROW_BYTES);
    bool is_admitted = access_next(&access);
    if (is_admitted && step->with_data && moves_directly(&access, mask)) {
        direct_store_matrices(&access);
        return;
    }

    if (step->with_data)
        memset(rows, 0, sizeof rows);
    for (unsigned i = 0; step->with_data && i < step->insn->memory.elements; i++)
        FOR_LANES (lane, mask) {
            struct datum pair = {0};
            datum_from_lane(&pair, 0, PAIR_BYTES, source_of(warp, step, 1 + i), lane);
            for (unsigned byte = 0, row, offset; of_bytes && byte < PAIR_BYTES; byte++) {
                locate_byte(step, i, lane, byte, &row, &offset);
                datum_copy(&rows[row], offset, &pair, byte, 1);
            }
            for (unsigned half = 0, row, offset; !of_bytes && half < 2; half++) {
                locate(step, lane, half, &row, &offset);
                datum_copy(&rows[i * MATRIX_ROWS + row], offset, &pair, half * ELEMENT_BYTES, ELEMENT_BYTES);
            }
        }
    for (; is_admitted; is_admitted = access_next(&access)) {
        if (!step->with_data)
            access_touch(&access);
        FOR_LANES (lane, step->with_data ? access.mask : 0)
            memory_write(&access, access_lane(&access, lane), ROW_BYTES, &rows[lane]);
    }
}

/* A fragment's alignment is that of its first two rows. */
static void check_fragment_alignment(struct warp *warp, const struct step *step, uint32_t mask, uint64_t stride_bytes)
{
    const struct fragment_op *op = &step->insn->memory.fragment;
    struct access access;
    unsigned lane = first_lane(mask);
    access_begin(&access, warp, step, 0, 1U << lane, ROLE_READ, op->piece_bytes, op->base_align);
    uint64_t base = access.address.at[lane];
    bool base_is_off = op->base_align && base % op->base_align;
    bool faults = base_is_off || (op->stride_align && stride_bytes % op->stride_align);
    access.space = access.form.space;
    if (access.left && !faults)
        announce(warp, &(struct event){EVENT_FRAGMENT, .lanes = 1U << lane, .step = step,
                                       .memory = {&access, .stride_bytes = stride_bytes, .all_lanes = mask}});
    if (!access.left || !faults)
        return;
    access.align = base_is_off ? op->base_align : op->stride_align;
    for (unsigned row = 0; row < WARP_LANES; row++)
        access.address.at[row] = base + row % 2 * stride_bytes;
    access.left = mask & 3;
    access.has_one_address = false;
    while (access_next(&access))
        ;
}

/* Moves a fragment between memory and `registers`, which holds each register's lanes, or is NULL. */
static void move_fragment(struct warp *warp, const struct step *step, uint32_t mask, enum role role,
                          struct datum (*registers)[WARP_LANES])
{
    const struct fragment_op *op = &step->insn->memory.fragment;
    const struct reg *stride = source_of(warp, step, 1);
    if (stride->unknown & mask) {
        warp_controls_known(warp, step, mask);
        return;
    }
    uint64_t stride_bytes = (uint64_t)(uint32_t)stride->value.at[first_lane(mask)] * op->element_bits / 8;
    check_fragment_alignment(warp, step, mask, stride_bytes);
    for (unsigned piece = 0; piece < op->piece_count; piece++) {
        struct access access;
        struct lanes offsets;
        unsigned index = piece * op->piece_bytes / op->register_bytes,
                 at = piece * op->piece_bytes % op->register_bytes;
        fragment_offsets(op, piece, stride_bytes, &offsets);
        access_begin(&access, warp, step, 0, mask, role, op->piece_bytes, 1);
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            access.address.at[lane] += offsets.at[lane];
        access.has_one_address = false;
        while (access_next(&access)) {
            if (!registers)
                access_touch(&access);
            FOR_LANES (lane, registers ? access.mask : 0) {
                struct datum datum = {0};
                unsigned part = op->piece_bytes < op->register_bytes ? op->piece_bytes : op->register_bytes;
                if (role == ROLE_READ)
                    memory_read(&access, access_lane(&access, lane), op->piece_bytes, &datum);
                for (unsigned i = 0; i * part < op->piece_bytes; i++)
                    if (role == ROLE_READ)
                        datum_copy(&registers[index + i][lane], at, &datum, i * part, part);
                    else
                        datum_copy(&datum, i * part, &registers[index + i][lane], at, part);
                if (role == ROLE_WRITE)
                    memory_write(&access, access_lane(&access, lane), op->piece_bytes, &datum);
            }
        }
    }
}

void exec_fragment_load(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct datum registers[MAX_ELEMENTS][WARP_LANES];
    struct reg *out[MAX_ELEMENTS];
    bool wanted = step_has_results(step);
    if (wanted)
        memset(registers, 0, step->result_count * sizeof *registers);
    move_fragment(warp, step, mask, ROLE_READ, wanted ? registers : NULL);
    if (!wanted)
        return;
    results_begin(warp, step, out);
    for (unsigned i = 0; i < step->result_count; i++)
        FOR_LANES (lane, mask & ~source_of(warp, step, 0)->unknown)
            datum_to_lane(&registers[i][lane], 0, step->insn->memory.fragment.register_bytes, out[i], lane);
    results_commit(warp, step, out, mask);
}

void exec_fragment_store(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct fragment_op *op = &step->insn->memory.fragment;
    struct datum registers[MAX_ELEMENTS][WARP_LANES];
    for (unsigned i = 0; step->with_data && i < op->register_count; i++)
        FOR_LANES (lane, mask) {
            registers[i][lane] = (struct datum){0};
            datum_from_lane(&registers[i][lane], 0, op->register_bytes, source_of(warp, step, 2 + i), lane);
        }
    move_fragment(warp, step, mask, ROLE_WRITE, step->with_data ? registers : NULL);
}

static void taint_product(struct warp *warp, const struct step *step, struct reg *const out[])
{
    struct lanes masks[MMA_MAX_SOURCES], spread[MMA_MAX_RESULTS], *results[MMA_MAX_RESULTS];
    const struct lanes *sources[MMA_MAX_SOURCES];
    const struct causes *causes = NULL;
    for (unsigned i = 0; i < step->source_count; i++) {
        taint_bits(source_of(warp, step, i), &masks[i]);
        sources[i] = mma_selects_with(&step->insn->mma, i) ? &source_of(warp, step, i)->value : &masks[i];
        causes = causes_pool(causes, taint_pooled_causes(source_of(warp, step, i), ALL_LANES));
    }
    for (unsigned i = 0; i < step->result_count; i++)
        results[i] = &spread[i];
    mma_taint(&step->insn->mma, results, sources);
    for (unsigned i = 0; i < step->result_count; i++)
        taint_from_bits(out[i], &spread[i], causes);
}

void exec_mma(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct lanes *sources[MMA_MAX_SOURCES] = {0};
    struct lanes *results[MMA_MAX_RESULTS] = {0};
    struct reg *out[MMA_MAX_RESULTS];
    uint32_t unknown = 0, suspect = 0;
    for (unsigned i = 0; i < step->source_count; i++) {
        const struct reg *in = source_of(warp, step, i);
        sources[i] = &in->value;
        unknown |= in->unknown;
        suspect |= in->suspect;
    }
    if (unknown && !suspect) {
        for (unsigned i = 0; i < step->result_count; i++)
            reg_forget(warp, step->results[i], mask);
        return;
    }
    for (unsigned i = 0; i < step->result_count; i++) {
        out[i] = reg_scratch(warp, i);
        out[i]->unknown = unknown ? ALL_LANES : 0;
        results[i] = &out[i]->value;
    }
    if (!unknown)
        mma_run(&step->insn->mma, results, sources);
    if (suspect)
        taint_product(warp, step, out);
    results_commit(warp, step, out, mask);
}
