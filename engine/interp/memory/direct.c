/* An execution's commonest accesses, for all lanes at once. It has no observer, and its bytes carry only values. */
#include "engine/interp/memory/access.h"

#include <string.h>

enum { ROW_HALVES = 8, QUAD_LANES = 4 };

typedef uint16_t row_vector __attribute__((vector_size(ROW_HALVES * sizeof(uint16_t)), aligned(1), may_alias));
typedef uint32_t pair_vector __attribute__((vector_size(sizeof(row_vector))));
typedef uint64_t quad_vector __attribute__((vector_size(QUAD_LANES * sizeof(uint64_t)), aligned(8), may_alias));

static inline uint8_t *place_of(const struct access *access, unsigned lane)
{
    return (uint8_t *)((access->space == PTX_SHARED ? (uintptr_t)access->cta->shared.value : 0) +
                       access->address.at[lane]);
}

/* Inlined for each size. */
static inline void load_elements(const struct access *access, struct reg *const out[], unsigned size_bytes)
{
    const struct access own = *access;
    const struct memory_form *form = &own.step->insn->memory;
    const uint64_t sign = (uint64_t)form->is_signed << (8 * size_bytes - 1);
    for (unsigned i = 0; i < form->elements; i++) {
        uint64_t *values = out[i]->value.at;
        FOR_LANES (lane, own.mask) {
            uint64_t value = 0;
            memcpy(&value, place_of(&own, lane) + i * size_bytes, size_bytes);
            values[lane] = (value ^ sign) - sign;
        }
    }
}

static inline void store_elements(const struct access *access, unsigned size_bytes)
{
    const struct access own = *access;
    /* Where lanes store to one place, the last one's elements all stay. */
    for (unsigned i = 0; i < own.step->insn->memory.elements; i++) {
        const uint64_t *values = source_of(own.warp, own.step, 1 + i)->value.at;
        FOR_LANES (lane, own.mask)
            memcpy(place_of(&own, lane) + i * size_bytes, &values[lane], size_bytes);
    }
}

VECTOR_CLONES void direct_load(const struct access *access, struct reg *const out[])
{
    BY_SIZE(access->step->insn->memory.element_bytes, load_elements, access, out);
}

VECTOR_CLONES void direct_store(const struct access *access)
{
    BY_SIZE(access->step->insn->memory.element_bytes, store_elements, access);
}

/* Three rounds of interleaving each row with the one four further on. */
static inline void transpose(row_vector rows[MATRIX_ROWS])
{
#pragma GCC unroll 3
    for (unsigned round = 0; round < 3; round++) {
        row_vector mixed[MATRIX_ROWS];
#pragma GCC unroll 4
        for (unsigned i = 0; i < MATRIX_ROWS / 2; i++) {
            mixed[2 * i] = __builtin_shufflevector(rows[i], rows[i + MATRIX_ROWS / 2], 0, 8, 1, 9, 2, 10, 3, 11);
            mixed[2 * i + 1] = __builtin_shufflevector(rows[i], rows[i + MATRIX_ROWS / 2], 4, 12, 5, 13, 6, 14, 7, 15);
        }
        memcpy(rows, mixed, sizeof mixed);
    }
}

VECTOR_CLONES void direct_load_matrices(const struct access *access, struct reg *const out[])
{
    const struct memory_form *form = &access->step->insn->memory;
    for (unsigned i = 0; i < form->elements; i++) {
        row_vector rows[MATRIX_ROWS];
#pragma GCC unroll 8
        for (unsigned row = 0; row < MATRIX_ROWS; row++)
            rows[row] = *(const row_vector *)place_of(access, i * MATRIX_ROWS + row);
        if (form->matrix.transposed)
            transpose(rows);
#pragma GCC unroll 8
        for (unsigned row = 0; row < MATRIX_ROWS; row++)
            ((quad_vector *)out[i]->value.at)[row] = __builtin_convertvector((pair_vector)rows[row], quad_vector);
    }
}

VECTOR_CLONES void direct_store_matrices(const struct access *access)
{
    const struct memory_form *form = &access->step->insn->memory;
    for (unsigned i = 0; i < form->elements; i++) {
        const quad_vector *quads = (const quad_vector *)source_of(access->warp, access->step, 1 + i)->value.at;
        row_vector rows[MATRIX_ROWS];
        for (unsigned row = 0; row < MATRIX_ROWS; row++)
            rows[row] = (row_vector) __builtin_convertvector(quads[row], pair_vector);
        if (form->matrix.transposed)
            transpose(rows);
        for (unsigned row = 0; row < MATRIX_ROWS; row++)
            *(row_vector *)place_of(access, i * MATRIX_ROWS + row) = rows[row];
    }
}

static inline void copy_elements(const struct access *to, const struct access *from, unsigned size_bytes)
{
    FOR_LANES (lane, to->mask)
        memcpy(place_of(to, lane), place_of(from, lane), size_bytes);
}

void direct_copy(const struct access *to, const struct access *from)
{
    if (to->size_bytes == sizeof(row_vector))
        copy_elements(to, from, sizeof(row_vector));
    else
        copy_elements(to, from, to->size_bytes);
}
