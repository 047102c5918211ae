/* Makes drifts from other drifts. Each is made once: the warps of a block mostly ask for the same ones. */
#include "engine/analysis/replay/drift.h"

#include <string.h>

/* Past this the class is its leader alone, which is slower and no less exact. */
#define MAX_DRIFT_BYTES (UINT64_C(256) << 20)

enum making { BY_AXIS = 1, BY_COEFFICIENTS, BY_SUM, BY_DIVISION, BY_ARITHMETIC, BY_FETCH };

static uint64_t key_of(enum making making, uint64_t a, uint64_t b, uint64_t c)
{
    return hash_mix(hash_mix(hash_mix(hash_mix(0, making), a), b), c);
}

/* Returns whether it is still to be made. If not, `*id` is set. Ids are kept plus 1, as a table holds no NULL. */
static bool is_new(struct block_class *class, uint64_t key, drift_id *id)
{
    uintptr_t found = (uintptr_t)table_get(&class->made, key);
    *id = found ? (drift_id)(found - 1) : 0;
    if (!found && (class->drifts.count > UINT16_MAX || class->arena->held_bytes > MAX_DRIFT_BYTES ||
                   class->effort > class->most_effort))
        class_dissolve(class);
    return !found && !class->is_dissolved;
}

static drift_id add(struct block_class *class, uint64_t key, struct drift drift)
{
    drift_measure(class, &drift);
    drift_id id = drift.bits ? (drift_id) class->drifts.count : 0;
    if (id)
        *LIST_PUSH(class->arena, class->drifts) = drift;
    table_put(&class->made, class->arena, key, (void *)((uintptr_t)id + 1));
    return id;
}

static drift_id affine(struct block_class *class, uint64_t x, uint64_t y, uint64_t z)
{
    const uint64_t key = key_of(BY_COEFFICIENTS, x, y, z);
    drift_id id;
    return is_new(class, key, &id)
               ? add(class, key, (struct drift){true, .per_axis = {(int64_t)x, (int64_t)y, (int64_t)z}})
               : id;
}

static int64_t *new_numbers(struct block_class *class)
{
    class_list_members(class);
    return ARENA_NEW(class->arena, int64_t, class->pool.count);
}

drift_id drift_of_axis(struct block_class *class, unsigned axis)
{
    const uint32_t *extents = class->state->clusters;
    const uint64_t key = key_of(BY_AXIS, axis, 0, 0);
    drift_id id = 0;
    if (!class->pool.list)
        return affine(class, axis == 0, axis == 1, axis == 2);
    if (extents[axis] == 1 || !is_new(class, key, &id))
        return id;
    const uint64_t pitch = axis == 0 ? 1 : axis == 1 ? extents[0] : (uint64_t)extents[0] * extents[1];
    const bool is_only_axis = extents[axis] == class->state->cluster_count;
    const int64_t own = (int64_t)(class->leader / pitch % extents[axis]);
    int64_t *of = new_numbers(class);
    FOR_MEMBERS(place, class)
    {
        uint64_t cluster = class->pool.list[place];
        of[place] = (int64_t)(is_only_axis ? cluster : cluster / pitch % extents[axis]) - own;
    }
    return add(class, key, (struct drift){.of = of});
}

drift_id drift_add(struct block_class *class, drift_id a, drift_id b, int64_t factor)
{
    if (!b || !factor || (!a && factor == 1))
        return b && factor ? b : a;
    const struct drift *first = &class->drifts.at[a], *second = &class->drifts.at[b];
    if (first->is_affine && second->is_affine) {
        uint64_t sums[3];
        for (unsigned axis = 0; axis < 3; axis++)
            sums[axis] = (uint64_t)first->per_axis[axis] + (uint64_t)factor * (uint64_t)second->per_axis[axis];
        return affine(class, sums[0], sums[1], sums[2]);
    }
    const uint64_t key = key_of(BY_SUM, a, b, (uint64_t)factor);
    drift_id id;
    if (!is_new(class, key, &id))
        return id;
    const int64_t *augends = drift_numbers(class, a), *addends = drift_numbers(class, b);
    int64_t *of = new_numbers(class);
    FOR_MEMBERS(place, class)
    of[place] = (int64_t)((uint64_t)augends[place] + (uint64_t)factor * (uint64_t)addends[place]);
    return add(class, key, (struct drift){.of = of});
}

drift_id drift_divide(struct block_class *class, drift_id id, int64_t remainder, int64_t divisor)
{
    const struct drift *whole = &class->drifts.at[id];
    bool stays_affine = whole->is_affine && whole->least > INT64_MIN;
    int64_t parts[3];
    for (unsigned axis = 0; axis < 3; axis++) {
        parts[axis] = whole->per_axis[axis] / divisor;
        stays_affine &= class->pool.extents[axis] == 1 || whole->per_axis[axis] % divisor == 0;
    }
    if (!id || stays_affine)
        return id ? affine(class, (uint64_t)parts[0], (uint64_t)parts[1], (uint64_t)parts[2]) : 0;
    const uint64_t key = key_of(BY_DIVISION, id, (uint64_t)remainder, (uint64_t)divisor);
    drift_id made;
    if (!is_new(class, key, &made))
        return made;
    const int64_t *dividends = drift_numbers(class, id);
    const int shift = divisor & (divisor - 1) ? -1 : __builtin_ctzll((uint64_t)divisor);
    int64_t *of = new_numbers(class);
    FOR_MEMBERS(place, class)
    {
        int64_t sum = dividends[place] + remainder;
        of[place] = shift >= 0 ? sum >> shift : sum / divisor - (sum % divisor < 0);
    }
    return add(class, key, (struct drift){.of = of});
}

drift_id drift_compute(struct block_class *class, const struct alu_op *op, unsigned index, const uint64_t values[],
                       const drift_id drifts[])
{
    uint64_t key = key_of(BY_ARITHMETIC, (uintptr_t)op, index, 0);
    for (unsigned i = 0; i < op->source_count; i++)
        key = hash_mix(hash_mix(key, values[i]), drifts[i]);
    drift_id id;
    if (!is_new(class, key, &id))
        return id;

    struct lanes in[ALU_MAX_SOURCES], out[ALU_MAX_RESULTS], *results[ALU_MAX_RESULTS];
    const struct lanes *sources[ALU_MAX_SOURCES];
    const int64_t *numbers[ALU_MAX_SOURCES];
    int64_t *of = new_numbers(class);
    for (unsigned i = 0; i < ALU_MAX_RESULTS; i++)
        results[i] = &out[i];
    for (unsigned i = 0; i < op->source_count; i++) {
        sources[i] = &in[i];
        numbers[i] = drifts[i] ? drift_numbers(class, drifts[i]) : NULL;
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            in[i].at[lane] = values[i];
    }
    op->run(op, results, sources, 1);
    const uint64_t own = out[index].at[0];
    class->effort += 2 * (uint64_t) class->place_count;
    for (uint32_t first = 0; first < class->place_count; first += WARP_LANES) {
        const uint32_t *places = class->places + first, left = class->place_count - first;
        const unsigned count = left < WARP_LANES ? left : WARP_LANES;
        for (unsigned i = 0; i < op->source_count; i++)
            for (unsigned lane = 0; numbers[i] && lane < count; lane++)
                in[i].at[lane] = values[i] + (uint64_t)numbers[i][places[lane]];
        op->run(op, results, sources, WARP_LANES);
        for (unsigned lane = 0; lane < count; lane++)
            of[places[lane]] = (int64_t)(out[index].at[lane] - own);
    }
    return add(class, key, (struct drift){.of = of});
}

struct reader {
    struct launch_state *state;
    struct region *region;
    uint64_t number;
    struct page *page;
};

/* An aligned element lies within one page. */
static bool read_element(struct reader *reader, const struct memory_form *form, uint64_t address, uint64_t *value)
{
    const uint64_t offset = address - reader->region->allocation.base;
    if (!reader->page || reader->number != offset / PAGE_BYTES)
        reader->page = launch_page(reader->state, reader->region, reader->number = offset / PAGE_BYTES);
    *value = 0;
    if (!reader->page || offset % PAGE_BYTES + form->element_bytes > PAGE_BYTES)
        return false;
    memcpy(value, page_read(reader->page, offset % PAGE_BYTES, form->element_bytes), form->element_bytes);
    *value = element_extend(form, *value);
    return true;
}

drift_id drift_fetch(struct block_class *class, struct region *region, const struct memory_form *form, uint64_t address,
                     drift_id id)
{
    const uint64_t key = key_of(BY_FETCH, address, id, 2 * (uint64_t)form->element_bytes + form->is_signed);
    struct reader reader = {class->state, .region = region};
    uint64_t own, value;
    drift_id made;
    if (!is_new(class, key, &made))
        return made;
    /* Where the leader's value is unknown, a member's is treated as unknown too. */
    if (!read_element(&reader, form, address, &own))
        return 0;
    const int64_t *distances = drift_numbers(class, id);
    int64_t *of = new_numbers(class);
    FOR_MEMBERS(place, class)
    {
        class->is_dissolved |= !read_element(&reader, form, address + (uint64_t)distances[place], &value);
        of[place] = (int64_t)(value - own);
    }
    return add(class, key, (struct drift){.of = of});
}
