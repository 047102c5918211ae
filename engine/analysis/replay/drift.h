/*
 * How a value differs from block to block. One cluster of a class, its *leader*, is rehearsed. A value's *drift* says
 * what must be added to the leader's value to give each other member's, in every lane alike and modulo the value's
 * width. Where that cannot be said of a member, or it would behave otherwise than the leader, it leaves the class.
 *
 * A class starts as a box of the grid with the leader in its first corner, and drifts that are affine in the block's
 * index. All that costs the same for any number of blocks. Only when that will not do are its members listed, with a
 * number for each in every drift that needs it.
 */
#ifndef ENGINE_ANALYSIS_REPLAY_DRIFT_H
#define ENGINE_ANALYSIS_REPLAY_DRIFT_H

#include "base/table.h"
#include "engine/analysis/order/footprint.h"
#include "engine/interp/events.h"

/* 0 is the drift of a value that all members share. */
typedef uint16_t drift_id;

struct drift {
    bool is_affine;
    int64_t per_axis[3];
    int64_t *of; /* by place in the pool. An affine drift gets them when they are first needed */
    /* These hold for the members, and may be looser than they need be. */
    int64_t least, most;
    uint64_t bits, divisor; /* the OR of all; and a number that divides all, or 0 */
};

struct block_class {
    struct launch_state *state;
    struct arena *arena;
    uint64_t leader;
    uint64_t most_effort;    /* past this it dissolves */
    struct cluster_set pool; /* the candidates. A box shrinks until the members are listed */

    uint32_t *places; /* of the members in the pool, rising; NULL while all are members */
    uint32_t place_count;
    bool is_dissolved; /* the leader is alone */
    LIST(struct drift) drifts;
    struct table made;                   /* by how each was made */
    uint64_t effort;                     /* members visited */
    LIST(struct footprint *) footprints; /* of the leader's passes. Their runs have drifts for segments */
};

/* The first paragraph must be set. */
void class_open(struct block_class *class);
/* Returns the members, and makes the footprints speak for them. All then live in `lasting`. */
struct cluster_set class_close(struct block_class *class, struct arena *lasting);
/* Gives one id to the drifts of a footprint's runs that have come out equal. */
void class_unite_drifts(struct block_class *class, struct footprint *footprint);

/* Keeps the members whose runs meet each other just where the leader's do. The footprint is closed. */
void class_keep_aliasing(struct block_class *class, const struct footprint *footprint);

static inline void class_dissolve(struct block_class *class)
{
    class->is_dissolved = true;
}

/* Whether each member's drift lies in a range, or is a multiple of a number. */
bool class_is_within(struct block_class *class, drift_id id, int64_t least, int64_t most);
bool class_is_multiple(struct block_class *class, drift_id id, uint64_t divisor);
/* Keep only the members of which that is so. The range must hold 0. */
void class_keep_within(struct block_class *class, drift_id id, int64_t least, int64_t most);
void class_keep_multiples(struct block_class *class, drift_id id, uint64_t divisor);

void class_keep_if(struct block_class *class, drift_id id, bool (*stays)(void *context, int64_t drift), void *context);
/* The same for two drifts. It must hold of the leader's, which are 0. */
void class_keep_pairs(struct block_class *class, const drift_id ids[2], bool (*stays)(void *context, int64_t, int64_t),
                      void *context);

static inline void class_pin(struct block_class *class, drift_id id)
{
    if (id)
        class_keep_within(class, id, 0, 0);
}

/* Of a cluster's index along an axis. */
drift_id drift_of_axis(struct block_class *class, unsigned axis);
/* a + factor * b. */
drift_id drift_add(struct block_class *class, drift_id a, drift_id b, int64_t factor);
/* (drift + remainder) / divisor, rounded down. The remainder is below the divisor, and the sum must not overflow. */
drift_id drift_divide(struct block_class *class, drift_id id, int64_t remainder, int64_t divisor);
/* Of result `index` of any arithmetic, which is run with a member in each lane. `values` are the leader's operands. */
drift_id drift_compute(struct block_class *class, const struct alu_op *op, unsigned index, const uint64_t values[],
                       const drift_id drifts[]);
/* Of the element that a load finds at a drifting address, which lies in the region for all members. */
drift_id drift_fetch(struct block_class *class, struct region *region, const struct memory_form *form, uint64_t address,
                     drift_id id);

/* ---- Among the files of this folder ---- */

#define FOR_MEMBERS(place, class)                                                     \
    for (uint32_t place##_at = ((class)->effort += (class)->place_count, 0), (place); \
         place##_at < (class)->place_count && ((place) = (class)->places[place##_at], 1); place##_at++)

/* Lists the members, if they are not yet. */
void class_list_members(struct block_class *class);
/* A drift's number for each member. It lists them. */
const int64_t *drift_numbers(struct block_class *class, drift_id id);
/* Makes a drift's bounds and bits as tight as they cheaply can be. */
void drift_measure(struct block_class *class, struct drift *drift);

#endif
