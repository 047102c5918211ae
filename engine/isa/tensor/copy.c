/* Which bytes a tensor copy moves, in tiled and im2col mode (PTX ISA 5.5). */
#include <inttypes.h>

#include "engine/isa/tensor/elements.h"

enum { PATTERN_ROW_SHIFT = 7 };

/* How many elements of the box a traversal of one dimension lands on. */
static uint32_t steps_along(const struct tensor_map *map, unsigned dimension)
{
    uint64_t step = map->element_strides[dimension];
    return step ? (uint32_t)((map->box[dimension] + step - 1) / step) : 0;
}

/* What the first coordinate counts: elements, or the groups of channels of an interleaved layout. */
static uint32_t unit_bytes(const struct tensor_map *map)
{
    return map->interleave ? map->interleave * TENSOR_CHUNK_BYTES : tensor_element_bytes(map);
}

/* How many elements share a unit. */
static int elements_per_unit(const struct tensor_map *map)
{
    return map->data_type == TYPE_PACKED_4_BITS ? 2 : 1;
}

/* Only an interleaved layout has a traversal stride in its first dimension. */
static uint32_t row_bytes(const struct tensor_map *map)
{
    if (map->im2col)
        return tensor_shared_bytes(map, map->channels_per_pixel);
    return map->interleave ? steps_along(map, 0) * unit_bytes(map) : tensor_shared_bytes(map, map->box[0]);
}

/* A copy takes one group of channels from an interleaved layout, whatever the box says. */
static uint32_t rows_along(const struct tensor_map *map, unsigned dimension)
{
    return map->interleave && dimension == map->rank - 2 ? 1 : steps_along(map, dimension);
}

uint32_t tensor_box_bytes(const struct tensor_map *map)
{
    uint32_t bytes = row_bytes(map);
    if (map->im2col)
        return bytes * map->pixels_per_column;
    for (unsigned i = 1; i < map->rank && i < TENSOR_MAX_RANK; i++)
        if (__builtin_mul_overflow(bytes, rows_along(map, i), &bytes))
            return UINT32_MAX;
    return bytes;
}

uint64_t tensor_pitch_bytes(const struct tensor_map *map, unsigned dimension)
{
    if (map->im2col || map->interleave || dimension >= map->rank || map->element_strides[dimension] != 1 ||
        (!dimension && map->data_type >= TYPE_PACKED_4_BITS))
        return 0;
    return dimension ? map->strides_bytes[dimension - 1] : unit_bytes(map);
}

static bool check_filter_base(const struct tensor_map *map, const struct tensor_copy *copy, struct reason *why)
{
    for (unsigned i = 1; i + 1 < map->rank && i + 1 < TENSOR_MAX_RANK; i++) {
        int32_t lower = map->lower_corner[i - 1], upper = map->upper_corner[i - 1];
        int64_t last = (int64_t)(map->extents[i] + upper - 1);
        if (copy->coordinates[i] < lower || copy->coordinates[i] > last)
            return reason_set(why, "coordinate %u is %d, and must be within the bounding box, from %d to %" PRId64, i,
                              copy->coordinates[i], lower, last);
        if (copy->is_store && (lower < 0 || upper > 0))
            return reason_set(why, "the corners %d and %d reach outside dimension %u, which those of a store must not",
                              lower, upper, i);
    }
    return true;
}

bool tensor_copy_check(const struct tensor_map *map, const struct tensor_copy *copy, struct reason *why)
{
    const int per_unit = elements_per_unit(map);
    int64_t start_bytes = (int64_t)copy->coordinates[0] * unit_bytes(map) / per_unit;
    if (copy->four_rows && (map->box[1] != 1 || map->interleave))
        return reason_set(why, "it moves four rows, so its map's box must be one row high, and is %u", map->box[1]);
    if (start_bytes % TENSOR_CHUNK_BYTES || copy->coordinates[0] % per_unit)
        return reason_set(
            why, "coordinate 0 is %d, which is %" PRId64 " bytes into a row, and must be a multiple of %d bytes",
            copy->coordinates[0], start_bytes, TENSOR_CHUNK_BYTES);
    for (unsigned i = 0; copy->is_store && (i < map->rank || copy->four_rows) && i < TENSOR_MAX_RANK; i++)
        if (copy->coordinates[i] < 0)
            return reason_set(why, "coordinate %u is %d, and a store cannot start before the tensor", i,
                              copy->coordinates[i]);
    return !map->im2col || map->interleave || check_filter_base(map, copy, why);
}

enum region { OUTSIDE, INSIDE, OVERWRITTEN };

struct walk {
    const struct tensor_map *map;
    void (*visit)(void *context, const struct tensor_piece *piece);
    void *context;
    uint32_t swizzled_bits, atom_bytes, padded_bits;
    bool joins_rows;
    /* Every row is cut alike, at these offsets in shared memory. */
    uint32_t inside_from, inside_to, overwritten_to, row_bytes;
    uint32_t unit_bytes, gap_bytes; /* a traversal stride leaves a gap after each unit */
    uint64_t origin;                /* the global address of the first row's start, were all other coordinates 0 */
    uint32_t shared_address;        /* of the next row, before swizzling */
    uint32_t shared_pitch;
};

static uint32_t cut_at(uint32_t size, uint32_t position, uint32_t power_of_two)
{
    uint32_t room = power_of_two - (position & (power_of_two - 1));
    return size < room ? size : room;
}

/* Visits the bytes from `from` to `to` of the next row. */
static inline void visit_span(const struct walk *walk, uint64_t row_address, uint32_t from, uint32_t to,
                              enum region region)
{
    while (from < to) {
        uint32_t address = walk->shared_address + from;
        uint32_t flip = (address >> PATTERN_ROW_SHIFT) * walk->atom_bytes & walk->swizzled_bits;
        struct tensor_piece piece = {row_address + tensor_global_bytes(walk->padded_bits, from), address ^ flip,
                                     to - from, region == INSIDE, .overwritten = region == OVERWRITTEN};
        if (walk->padded_bits) {
            piece.size_bytes = TENSOR_CHUNK_BYTES;
        } else if (walk->joins_rows && to - from == walk->shared_pitch) {
            piece.shared_address = address;
            piece.flip = (uint8_t)flip;
        } else if (walk->swizzled_bits) {
            /* Chunks stay together up to the lowest bit that is flipped. */
            uint32_t limits = flip | 1U << PATTERN_ROW_SHIFT;
            piece.size_bytes = cut_at(piece.size_bytes, address, limits & -limits);
        }
        if (walk->gap_bytes) {
            piece.size_bytes = cut_at(piece.size_bytes, from, walk->unit_bytes);
            piece.global_address += from / walk->unit_bytes * walk->gap_bytes;
        }
        from += piece.size_bytes;
        walk->visit(walk->context, &piece);
    }
}

static void visit_row(struct walk *walk, const int64_t coordinates[TENSOR_MAX_RANK])
{
    const struct tensor_map *map = walk->map;
    uint64_t address = walk->origin;
    bool inside = true;
    for (unsigned i = 1; i < map->rank; i++) {
        inside &= (uint64_t)coordinates[i] < map->extents[i];
        address += (uint64_t)coordinates[i] * map->strides_bytes[i - 1];
    }
    if (inside) {
        visit_span(walk, address, 0, walk->inside_from, OUTSIDE);
        visit_span(walk, address, walk->inside_from, walk->inside_to, INSIDE);
        visit_span(walk, address, walk->inside_to, walk->overwritten_to, OVERWRITTEN);
    }
    visit_span(walk, address, inside ? walk->overwritten_to : 0, walk->row_bytes, OUTSIDE);
    walk->shared_address += walk->shared_pitch;
}

static void walk_tiled(struct walk *walk, const struct tensor_copy *copy)
{
    const struct tensor_map *map = walk->map;
    int64_t at[TENSOR_MAX_RANK], end[TENSOR_MAX_RANK];
    for (unsigned i = 0; i < TENSOR_MAX_RANK; i++) {
        at[i] = copy->coordinates[i];
        end[i] = at[i] + (i < map->rank ? rows_along(map, i) * map->element_strides[i] : 0);
    }
    for (unsigned carry = 0; carry < map->rank;) {
        visit_row(walk, at);
        for (carry = 1; carry < map->rank; carry++) {
            at[carry] += map->element_strides[carry];
            if (at[carry] < end[carry])
                break;
            at[carry] = copy->coordinates[carry];
        }
    }
}

/* The filter's base runs through the bounding box, and then on into the next image. */
static void walk_im2col(struct walk *walk, const struct tensor_copy *copy)
{
    const struct tensor_map *map = walk->map;
    unsigned image = map->rank - 1;
    int64_t offsets[TENSOR_MAX_RANK] = {0}, at[TENSOR_MAX_RANK] = {0};
    for (unsigned i = 1; i <= image; i++) {
        offsets[i] = i < image ? copy->im2col_offsets[i - 1] : 0;
        at[i] = copy->coordinates[i] + offsets[i];
    }
    for (uint32_t pixel = 0; pixel < map->pixels_per_column; pixel++) {
        visit_row(walk, at);
        for (unsigned i = 1; i <= image; i++) {
            at[i] += map->element_strides[i];
            if (i == image || at[i] - offsets[i] < (int64_t)map->extents[i] + map->upper_corner[i - 1])
                break;
            at[i] = map->lower_corner[i - 1] + offsets[i];
        }
    }
}

/* The bytes of a row that come before the first coordinate has advanced by `distance`. */
static uint32_t bytes_before(const struct walk *walk, int64_t distance, uint32_t step)
{
    int64_t bytes = (distance + step - 1) / step * walk->unit_bytes;
    return bytes < 0 ? 0 : bytes > walk->row_bytes ? walk->row_bytes : (uint32_t)bytes;
}

static void cut_rows(struct walk *walk, const struct tensor_copy *copy)
{
    const struct tensor_map *map = walk->map;
    uint32_t step = map->interleave ? map->element_strides[0] : 1, span = tensor_swizzle_span(map);
    int64_t start = copy->coordinates[0] / elements_per_unit(map);
    walk->padded_bits = tensor_padded_bits(map);
    walk->atom_bytes = tensor_swizzle_atom(map);
    walk->unit_bytes = unit_bytes(map);
    walk->gap_bytes = (step - 1) * walk->unit_bytes;
    walk->row_bytes = row_bytes(map);
    walk->inside_from = bytes_before(walk, -start, step);
    walk->inside_to = bytes_before(walk, (int64_t)map->extents[0] / elements_per_unit(map) - start, step);
    walk->overwritten_to = walk->inside_to + (copy->is_store ? -walk->inside_to % TENSOR_CHUNK_BYTES : 0);
    walk->origin =
        map->address + (uint64_t)(walk->padded_bits ? start * walk->padded_bits / 8 : start * walk->unit_bytes);
    walk->swizzled_bits = span ? span - walk->atom_bytes : 0;
    /* A row that is narrower than the swizzle still takes its whole span. */
    walk->shared_pitch = span && !map->interleave ? span : walk->row_bytes;
    walk->joins_rows = copy->joins_rows && !map->interleave;
}

bool tensor_copy_is_plain(const struct tensor_map *map, const struct tensor_copy *copy, struct tensor_piece *span)
{
    const uint32_t swizzle_span = tensor_swizzle_span(map);
    uint64_t size_bytes = unit_bytes(map);
    *span = (struct tensor_piece){map->address, copy->shared_address, .inside = true};
    if (copy->four_rows || map->swizzle == SWIZZLE_ATOM_32B_FLIP_8B || tensor_box_bytes(map) > MAX_BOX_BYTES ||
        (swizzle_span && (swizzle_span != row_bytes(map) || copy->shared_address % swizzle_span)))
        return false;
    for (unsigned i = 0; i < map->rank; i++) {
        const uint64_t pitch_bytes = tensor_pitch_bytes(map, i), start = (uint64_t)copy->coordinates[i];
        const bool is_flat = i && !start && map->box[i] == 1;
        if (!(pitch_bytes || is_flat) || copy->coordinates[i] < 0 || start + map->box[i] > map->extents[i])
            return false;
        span->global_address += start * pitch_bytes;
        size_bytes += (map->box[i] - 1) * pitch_bytes;
    }
    span->size_bytes = (uint32_t)size_bytes;
    return size_bytes <= UINT32_MAX;
}

bool tensor_copy_walk(const struct tensor_map *map, const struct tensor_copy *copy,
                      void (*visit)(void *context, const struct tensor_piece *piece), void *context)
{
    struct reason why;
    if (!tensor_map_check(map, &why) || (map->interleave && (map->im2col || map->data_type >= TYPE_PACKED_4_BITS)) ||
        map->swizzle == SWIZZLE_ATOM_32B_FLIP_8B || tensor_box_bytes(map) > MAX_BOX_BYTES)
        return false;
    struct walk walk = {.map = map, .visit = visit, .context = context, .shared_address = copy->shared_address};
    cut_rows(&walk, copy);
    for (unsigned row = 1; copy->four_rows && row <= TENSOR_GATHERED_ROWS; row++)
        visit_row(&walk, (int64_t[TENSOR_MAX_RANK]){0, copy->coordinates[row]});
    if (map->im2col)
        walk_im2col(&walk, copy);
    else if (!copy->four_rows)
        walk_tiled(&walk, copy);
    return true;
}
