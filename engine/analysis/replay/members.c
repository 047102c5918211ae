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

static bool are_equal(struct block_class *class, const int64_t *a, const int64_t *b)
{
    FOR_MEMBERS(place, class)
    if (a[place] != b[place])
        return false;
    return true;
}

/* The first drift to be asked about that is equal to this one. */
static drift_id first_equal(struct block_class *class, struct table *by_digest, drift_id id)
{
    const struct drift *drift = &class->drifts.at[id];
    const int64_t *of = class->places ? drift_numbers(class, id) : NULL;
    int64_t per_axis[3];
    uint64_t digest = 1;
    for (unsigned axis = 0; !of && axis < 3; axis++)
        digest =
            hash_mix(digest, (uint64_t)(per_axis[axis] = class->pool.extents[axis] > 1 ? drift->per_axis[axis] : 0));
    FOR_MEMBERS(place, class)
    digest = hash_mix(digest, (uint64_t)of[place]);
    const struct drift *first = table_get(by_digest, digest);
    bool is_equal = first && (!of || are_equal(class, of, first->of));
    for (unsigned axis = 0; is_equal && !of && axis < 3; axis++)
        is_equal = class->pool.extents[axis] == 1 || first->per_axis[axis] == per_axis[axis];
    if (!first)
        table_put(by_digest, class->arena, digest, (void *)drift);
    return is_equal ? (drift_id)(first - class->drifts.at) : id;
}

void class_unite_drifts(struct block_class *class, struct footprint *footprint)
{
    struct table by_digest = {0};
    uint32_t *united = ARENA_NEW(class->arena, uint32_t, class->drifts.count); /* plus 1 */
    for (size_t i = 0; i < footprint->runs.count; i++) {
        struct run *run = &footprint->runs.at[i];
        if (!united[run->segment])
            united[run->segment] = 1 + (class->is_dissolved ? 0 : first_equal(class, &by_digest, run->segment));
        run->segment = united[run->segment] - 1;
    }
}

static struct offsets offsets_of(struct block_class *class, drift_id id, bool is_box, struct arena *lasting)
{
    struct drift *drift = &class->drifts.at[id];
    struct offsets offsets = {.per_axis = {drift->per_axis[0], drift->per_axis[1], drift->per_axis[2]}};
    if (id && !(is_box && drift->is_affine)) {
        const int64_t *of = drift_numbers(class, id);
        int64_t *next = ARENA_NEW(lasting, int64_t, class->place_count);
        offsets.at = next;
        FOR_MEMBERS(place, class)
        *next++ = of[place];
    }
    drift_measure(class, drift);
    offsets.least = drift->least;
    offsets.most = drift->most;
    return offsets;
}

struct cluster_set class_close(struct block_class *class, struct arena *lasting)
{
    struct cluster_set members = class->pool;
    struct footprint *footprint = class->footprint;
    if (class->is_dissolved) {
        members = (struct cluster_set){1, .first = class->leader, .extents = {1, 1, 1}};
        class->pool = class->pool.list ? class->pool : members;
        return members;
    }
    if (class->places && class->place_count < class->pool.count) {
        uint64_t *next = ARENA_NEW(lasting, uint64_t, class->place_count);
        members = (struct cluster_set){class->place_count, .list = next};
        FOR_MEMBERS(place, class)
        *next++ = cluster_set_at(&class->pool, place);
    }
    if (!footprint)
        return members;
    /* Its runs are in the order of their segments, which are now numbered anew. */
    LIST(struct offsets) all = {0};
    for (size_t i = 0, last = SIZE_MAX; i < footprint->runs.count; i++) {
        struct run *run = &footprint->runs.at[i];
        if (run->segment != last)
            *LIST_PUSH(lasting, all) = offsets_of(class, (drift_id)(last = run->segment), !members.list, lasting);
        run->segment = (uint32_t)all.count - 1;
    }
    footprint->offsets = all.at;
    footprint->members = arena_copy(lasting, &members, sizeof members);
    return members;
}
