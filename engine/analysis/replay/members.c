/* Who is in a class: see drift.h. */
#include "engine/analysis/replay/drift.h"

/* A listed class is at most this large, so that its numbers stay in the cache, and threads share a large grid. */
enum { MOST_LISTED = 1 << 16 };

void class_open(struct block_class *class)
{
    *LIST_PUSH(class->arena, class->drifts) = (struct drift){.is_affine = true};
    class->is_dissolved = class->pool.count == 1;
    if (class->pool.list)
        class_list_members(class);
}

void class_list_members(struct block_class *class)
{
    struct cluster_set *pool = &class->pool;
    if (class->places)
        return;
    for (unsigned axis = 3; !pool->list && pool->count > MOST_LISTED && axis--;) {
        uint64_t room = MOST_LISTED / (pool->count / pool->extents[axis]);
        pool->extents[axis] = room ? (uint32_t)room : 1;
        *pool = cluster_box(*pool);
    }
    class->places = ARENA_NEW(class->arena, uint32_t, pool->count);
    for (class->place_count = 0; class->place_count < pool->count; class->place_count++)
        class->places[class->place_count] = class->place_count;
}

const int64_t *drift_numbers(struct block_class *class, drift_id id)
{
    struct drift *drift = &class->drifts.at[id];
    class_list_members(class);
    if (drift->of)
        return drift->of;
    int64_t *next = drift->of = ARENA_NEW(class->arena, int64_t, class->pool.count);
    const uint32_t *extents = class->pool.extents;
    class->effort += class->pool.count;
    for (uint64_t z = 0; id && z < extents[2]; z++)
        for (uint64_t y = 0; y < extents[1]; y++)
            for (uint64_t x = 0; x < extents[0]; x++)
                *next++ = (int64_t)(x * (uint64_t)drift->per_axis[0] + y * (uint64_t)drift->per_axis[1] +
                                    z * (uint64_t)drift->per_axis[2]);
    return drift->of;
}

static void measure_affine(const struct cluster_set *box, struct drift *drift)
{
    __int128 least = 0, most = 0;
    drift->bits = 0;
    for (unsigned axis = 0; axis < 3; axis++) {
        __int128 reach = (__int128)drift->per_axis[axis] * (box->extents[axis] - 1);
        *(reach < 0 ? &least : &most) += reach;
        drift->bits |= reach ? (uint64_t)drift->per_axis[axis] | -(uint64_t)drift->per_axis[axis] : 0;
    }
    bool wraps = least < INT64_MIN || most > INT64_MAX;
    drift->least = wraps ? INT64_MIN : (int64_t)least;
    drift->most = wraps ? INT64_MAX : (int64_t)most;
}

void drift_measure(struct block_class *class, struct drift *drift)
{
    int64_t least = 0, most = 0;
    uint64_t bits = 0;
    if (!drift->of) {
        measure_affine(&class->pool, drift);
        return;
    }
    FOR_MEMBERS(place, class)
    {
        least = drift->of[place] < least ? drift->of[place] : least;
        most = drift->of[place] > most ? drift->of[place] : most;
        bits |= (uint64_t)drift->of[place];
    }
    drift->least = least;
    drift->most = most;
    drift->bits = bits;
}

bool class_is_within(struct block_class *class, drift_id id, int64_t least, int64_t most)
{
    struct drift *drift = &class->drifts.at[id];
    if (drift->least < least || drift->most > most)
        drift_measure(class, drift);
    return class->is_dissolved || (drift->least >= least && drift->most <= most);
}

/*
 * Cuts the box short along the axes that take a drift past a bound, the longest steps first. With several such axes
 * that may shut out blocks which could have stayed; they are candidates for a later class.
 */
static void shrink_box(struct cluster_set *box, const struct drift *drift, int sign, __int128 room)
{
    bool is_done[3] = {false};
    for (unsigned turn = 0; turn < 3; turn++) {
        unsigned axis = 3;
        for (unsigned i = 0; i < 3; i++)
            if (!is_done[i] &&
                (axis == 3 || sign * (__int128)drift->per_axis[i] < sign * (__int128)drift->per_axis[axis]))
                axis = i;
        is_done[axis] = true;
        __int128 step = sign * (__int128)drift->per_axis[axis];
        if (step <= 0)
            continue;
        if (room / step < box->extents[axis] - 1)
            box->extents[axis] = (uint32_t)(room / step) + 1;
        room -= step * (box->extents[axis] - 1);
    }
    *box = cluster_box(*box);
}

/* Whether a drift rises along one axis and falls along another, so that its level lines are diagonals. */
static bool is_diagonal(const struct cluster_set *box, const struct drift *drift)
{
    bool rises = false, falls = false;
    for (unsigned axis = 0; axis < 3; axis++) {
        rises |= box->extents[axis] > 1 && drift->per_axis[axis] > 0;
        falls |= box->extents[axis] > 1 && drift->per_axis[axis] < 0;
    }
    return rises && falls;
}

static void settle(struct block_class *class, struct drift *drift)
{
    drift_measure(class, drift);
    class->is_dissolved |= (class->places ? class->place_count : class->pool.count) == 1;
}

void class_keep_within(struct block_class *class, drift_id id, int64_t least, int64_t most)
{
    struct drift *drift = &class->drifts.at[id];
    if ((drift->least >= least && drift->most <= most) || class_is_within(class, id, least, most))
        return;
    if (!class->places && !is_diagonal(&class->pool, drift)) {
        shrink_box(&class->pool, drift, 1, most);
        shrink_box(&class->pool, drift, -1, -(__int128)least);
    } else {
        const int64_t *of = drift_numbers(class, id);
        uint32_t kept = 0;
        FOR_MEMBERS(place, class)
        if (of[place] >= least && of[place] <= most)
            class->places[kept++] = place;
        class->place_count = kept;
    }
    settle(class, drift);
}

static bool divides(uint64_t divisor, int64_t number)
{
    return divisor & (divisor - 1) ? number % (int64_t)divisor == 0 : !((uint64_t)number & (divisor - 1));
}

bool class_is_multiple(struct block_class *class, drift_id id, uint64_t divisor)
{
    const struct drift *drift = &class->drifts.at[id];
    bool is_affine_multiple = drift->is_affine && drift->least > INT64_MIN;
    if (!(divisor & (divisor - 1)) && !(drift->bits & (divisor - 1)))
        return true;
    for (unsigned axis = 0; axis < 3; axis++)
        is_affine_multiple &= class->pool.extents[axis] == 1 || divides(divisor, drift->per_axis[axis]);
    return class->is_dissolved || is_affine_multiple || (drift->divisor && drift->divisor % divisor == 0);
}

void class_keep_multiples(struct block_class *class, drift_id id, uint64_t divisor)
{
    if (class_is_multiple(class, id, divisor))
        return;
    const int64_t *of = drift_numbers(class, id);
    uint32_t kept = 0;
    FOR_MEMBERS(place, class)
    if (divides(divisor, of[place]))
        class->places[kept++] = place;
    class->place_count = kept;
    class->drifts.at[id].divisor = divisor;
    settle(class, &class->drifts.at[id]);
}

void class_keep_if(struct block_class *class, drift_id id, bool (*stays)(void *context, int64_t drift), void *context)
{
    const int64_t *of = drift_numbers(class, id);
    uint32_t kept = 0;
    FOR_MEMBERS(place, class)
    if (!of[place] || (class->effort <= class->most_effort && stays(context, of[place])))
        class->places[kept++] = place;
    class->place_count = kept;
    settle(class, &class->drifts.at[id]);
}

void class_keep_pairs(struct block_class *class, const drift_id ids[2], bool (*stays)(void *context, int64_t, int64_t),
                      void *context)
{
    class->is_dissolved |= class->effort > class->most_effort;
    if (class->is_dissolved)
        return;
    const int64_t *first = drift_numbers(class, ids[0]), *second = drift_numbers(class, ids[1]);
    uint32_t kept = 0;
    class->effort += 2 * (uint64_t) class->place_count;
    FOR_MEMBERS(place, class)
    if (stays(context, first[place], second[place]))
        class->places[kept++] = place;
    class->place_count = kept;
    class->is_dissolved = kept == 1;
}
