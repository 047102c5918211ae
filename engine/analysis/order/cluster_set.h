/* Some of a grid's clusters, in rising order. */
#ifndef ENGINE_ANALYSIS_ORDER_CLUSTER_SET_H
#define ENGINE_ANALYSIS_ORDER_CLUSTER_SET_H

#include <assert.h>
#include <stdint.h>

/* A box within the grid, unless it has a list. */
struct cluster_set {
    uint64_t count;
    const uint64_t *list;
    uint64_t first;      /* of a box */
    uint32_t extents[3]; /* of a box */
    uint64_t pitches[3]; /* between the numbers of neighbours along each axis */
};

static inline struct cluster_set cluster_box(struct cluster_set box)
{
    box.count = (uint64_t)box.extents[0] * box.extents[1] * box.extents[2];
    return box;
}

static inline uint64_t cluster_set_at(const struct cluster_set *set, uint64_t place)
{
    if (set->list)
        return set->list[place];
    if (place < set->extents[0])
        return set->first + place;
    assert(set->extents[0] && set->extents[1]);
    uint64_t row = place / set->extents[0];
    return set->first + place % set->extents[0] + row % set->extents[1] * set->pitches[1] +
           row / set->extents[1] * set->pitches[2];
}

/* How far a value lies from the leader's in each cluster of a set. */
struct offsets {
    const int64_t *at;   /* by place in the set. If it is NULL, the set is a box, and they are affine: */
    int64_t per_axis[3]; /* from its first cluster */
    int64_t least, most; /* these may be looser than they need be */
};

static inline int64_t offset_at(const struct offsets *offsets, const struct cluster_set *set, uint64_t place)
{
    if (offsets->at)
        return offsets->at[place];
    if (set->list || place < set->extents[0])
        return (int64_t)(place * (uint64_t)offsets->per_axis[0]);
    assert(set->extents[0] && set->extents[1]);
    uint64_t row = place / set->extents[0];
    return (int64_t)(place % set->extents[0] * (uint64_t)offsets->per_axis[0] +
                     row % set->extents[1] * (uint64_t)offsets->per_axis[1] +
                     row / set->extents[1] * (uint64_t)offsets->per_axis[2]);
}

#endif
