/*
 * A set of disjoint address ranges that launches search without a lock (see threads.h). It is a directory of sorted
 * leaves. Neither is changed once published: an update copies the directory and the few leaves that it touches.
 */
#ifndef PRELOAD_STATE_RANGES_H
#define PRELOAD_STATE_RANGES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct range {
    uint64_t base, end;
    const void *owner;
    uint64_t ticks;
    unsigned kind;
    bool is_exported;
    bool is_captured; /* a pool has cut blocks from it for a graph, which uses them again after they are freed */
};

struct range_leaf {
    uint64_t base; /* of its first range */
    size_t count;
    struct range *ranges;
};

struct range_directory {
    size_t count; /* at least 1 */
    struct range_leaf leaves[];
};

/* Zero-initialise. */
struct range_set {
    struct range_directory *_Atomic directory;
    _Atomic bool was_emptied; /* for lack of memory */
};

/* Moves `item` to the last of `count` items whose base is at most `address`; it stays if there is none. */
#define RANGE_SEARCH(item, count, address)                                    \
    for (size_t left = (count), half; (half = left / 2) != 0; left -= half) { \
        (item) = (item)[half].base <= (address) ? (item) + half : (item);     \
    }

/* The range that starts last at or below `address`; else the first of all; NULL if the set is empty. */
static inline const struct range *ranges_floor(const struct range_set *set, uint64_t address)
{
    const struct range_directory *directory = atomic_load(&set->directory);
    if (!directory)
        return NULL;
    const struct range_leaf *leaf = directory->leaves;
    RANGE_SEARCH(leaf, directory->count, address);
    const struct range *range = leaf->ranges;
    RANGE_SEARCH(range, leaf->count, address);
    return range;
}

/* What these return is good until the read section ends or the set changes. */
static inline const struct range *ranges_find(const struct range_set *set, uint64_t address)
{
    const struct range *range = ranges_floor(set, address);
    return range && range->base <= address && address < range->end ? range : NULL;
}

/* The first range that ends after `address`, or NULL. */
const struct range *ranges_next(const struct range_set *set, uint64_t address);

/*
 * Removes every range that overlaps [base, end), and adds `count` sorted ones, which must overlap none that stay.
 * If memory runs out the set is emptied, since knowing nothing raises no false alarm. Needs the process's lock.
 */
void ranges_replace(struct range_set *set, uint64_t base, uint64_t end, const struct range *added, size_t count);
/* Removes the bytes [base, end), and keeps what is left of the ranges at their edges. */
void ranges_cut(struct range_set *set, uint64_t base, uint64_t end);

#endif
