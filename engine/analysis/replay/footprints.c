/* Makes a leader's footprint that of its class. */
#include "engine/analysis/replay/drift.h"

enum { MOST_COMPARED_RUNS = 2048 };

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
    assert(of || !class->place_count);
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

static bool stays_apart(void *context, int64_t drift)
{
    const struct strided *pair = context;
    struct strided moved = pair[0];
    uint64_t address;
    moved.address += (uint64_t)drift;
    return strides_meet(&moved, 1, &pair[1], 1, &address) == STRIDES_APART;
}

static void keep_aliasing(struct block_class *class, struct run a, struct run b)
{
    struct strided pair[] = {run_strided(a), run_strided(b)};
    const struct drift *first = &class->drifts.at[a.segment], *second = &class->drifts.at[b.segment];
    const int64_t room_above = (int64_t)(b.address - strided_end(pair[0])),
                  room_below = (int64_t)(a.address - strided_end(pair[1]));
    if (first->most - second->least <= room_above || second->most - first->least <= room_below)
        return;
    const drift_id id = drift_add(class, a.segment, b.segment, -1);
    if (!stays_apart(pair, 0))
        class_pin(class, id);
    else if (id && !class_is_within(class, id, INT64_MIN, room_above) &&
             !class_is_within(class, id, -room_below, INT64_MAX))
        class_keep_if(class, id, stays_apart, pair);
}

void class_keep_aliasing(struct block_class *class, const struct footprint *footprint)
{
    const struct run *runs = footprint->runs.at, *end = runs + footprint->runs.count;
    if (footprint->runs.count > MOST_COMPARED_RUNS && runs->segment != end[-1].segment)
        class_dissolve(class);
    for (const struct run *a = runs; a < end; a++)
        for (const struct run *b = runs; b->segment != a->segment && !class->is_dissolved; b++)
            if (touches_conflict(a->touch, b->touch))
                keep_aliasing(class, *a, *b);
}

/* Its runs are in the order of their segments, which are now numbered anew. */
static void hand_over(struct block_class *class, struct footprint *footprint, const struct cluster_set *members,
                      struct arena *lasting)
{
    LIST(struct offsets) all = {0};
    for (size_t i = 0, last = SIZE_MAX; i < footprint->runs.count; i++) {
        struct run *run = &footprint->runs.at[i];
        if (run->segment != last)
            *LIST_PUSH(lasting, all) = offsets_of(class, (drift_id)(last = run->segment), !members->list, lasting);
        run->segment = (uint32_t)all.count - 1;
    }
    footprint->offsets = all.at;
    footprint->members = arena_copy(lasting, members, sizeof *members);
}

struct cluster_set class_close(struct block_class *class, struct arena *lasting)
{
    struct cluster_set members = class->pool;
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
    for (size_t i = 0; i < class->footprints.count; i++)
        hand_over(class, class->footprints.at[i], &members, lasting);
    return members;
}
