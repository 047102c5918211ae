#include "preload/state/memory/ranges.h"

#include "preload/process/threads.h"

#include <stdlib.h>
#include <string.h>

enum { LEAF_RANGES = 128 };

static size_t leaf_index(const struct range_directory *directory, uint64_t address)
{
    const struct range_leaf *leaf = directory->leaves;
    RANGE_SEARCH(leaf, directory->count, address);
    return (size_t)(leaf - directory->leaves);
}

const struct range *ranges_next(const struct range_set *set, uint64_t address)
{
    const struct range_directory *directory = atomic_load(&set->directory);
    if (!directory)
        return NULL;
    size_t index = leaf_index(directory, address);
    const struct range_leaf *leaf = &directory->leaves[index];
    const struct range *range = leaf->ranges;
    RANGE_SEARCH(range, leaf->count, address);
    if (range->end > address)
        return range;
    if (range + 1 < leaf->ranges + leaf->count)
        return range + 1;
    return index + 1 < directory->count ? leaf[1].ranges : NULL;
}

/* An update: leaves [first, after) give way to new ones that hold `ranges`. */
struct splice {
    struct range_directory *old;
    size_t first, after;
    struct range *ranges;
    size_t count;
};

static bool gather(struct splice *splice, uint64_t base, uint64_t end, const struct range *added, size_t added_count)
{
    splice->ranges = malloc(((splice->after - splice->first) * LEAF_RANGES + added_count + 1) * sizeof(struct range));
    if (!splice->ranges)
        return false;
    size_t below = 0;
    for (size_t i = splice->first; i < splice->after; i++) {
        const struct range_leaf *leaf = &splice->old->leaves[i];
        for (const struct range *range = leaf->ranges; range < leaf->ranges + leaf->count; range++) {
            if (range->end <= base)
                below++;
            if (range->end <= base || range->base >= end)
                splice->ranges[splice->count++] = *range;
        }
    }
    struct range *gap = splice->ranges + below;
    memmove(gap + added_count, gap, (splice->count - below) * sizeof *gap);
    for (size_t i = 0; i < added_count; i++)
        gap[i] = added[i];
    splice->count += added_count;
    for (size_t i = 1; i < splice->count; i++)
        assert(splice->ranges[i - 1].end <= splice->ranges[i].base);
    return true;
}

static bool make_leaves(const struct splice *splice, struct range_leaf *leaves, size_t leaf_count)
{
    for (size_t i = 0; i < leaf_count; i++) {
        size_t from = splice->count * i / leaf_count, count = splice->count * (i + 1) / leaf_count - from;
        struct range *copy = malloc(count * sizeof *copy);
        if (!copy) {
            while (i--)
                free(leaves[i].ranges);
            return false;
        }
        memcpy(copy, splice->ranges + from, count * sizeof *copy);
        leaves[i] = (struct range_leaf){copy->base, count, copy};
    }
    return true;
}

/* NULL if it would be empty, or memory has run out. */
static struct range_directory *make_directory(const struct splice *splice)
{
    size_t made = (splice->count + LEAF_RANGES - 1) / LEAF_RANGES;
    size_t later = splice->old ? splice->old->count - splice->after : 0, total = splice->first + made + later;
    struct range_directory *directory = total ? malloc(sizeof *directory + total * sizeof *directory->leaves) : NULL;
    if (!directory || !make_leaves(splice, directory->leaves + splice->first, made)) {
        free(directory);
        return NULL;
    }
    directory->count = total;
    if (splice->old) {
        memcpy(directory->leaves, splice->old->leaves, splice->first * sizeof *directory->leaves);
        memcpy(directory->leaves + total - later, splice->old->leaves + splice->after,
               later * sizeof *directory->leaves);
    }
    return directory;
}

void ranges_replace(struct range_set *set, uint64_t base, uint64_t end, const struct range *added, size_t count)
{
    assert(process_is_locked());
    const struct range *overlapping = ranges_next(set, base);
    if (base >= end || (!count && (!overlapping || overlapping->base >= end)))
        return;
    struct splice splice = {.old = atomic_load(&set->directory)};
    if (splice.old) {
        splice.first = leaf_index(splice.old, base);
        splice.after = leaf_index(splice.old, end - 1) + 1;
    }
    bool is_gathered = gather(&splice, base, end, added, count);
    struct range_directory *directory = is_gathered ? make_directory(&splice) : NULL;
    bool keeps_leaves = splice.old && splice.after - splice.first < splice.old->count;
    if (!directory && (!is_gathered || splice.count || keeps_leaves))
        set->was_emptied = true;
    free(splice.ranges);
    atomic_store(&set->directory, directory);
    if (!splice.old)
        return;
    for (size_t i = directory ? splice.first : 0; i < (directory ? splice.after : splice.old->count); i++)
        rcu_free(splice.old->leaves[i].ranges);
    rcu_free(splice.old);
}

void ranges_cut(struct range_set *set, uint64_t base, uint64_t end)
{
    struct range kept[2];
    size_t count = 0;
    const struct range *first = ranges_find(set, base), *last = ranges_find(set, end - 1);
    if (first && first->base < base) {
        kept[count] = *first;
        kept[count++].end = base;
    }
    if (last && last->end > end) {
        kept[count] = *last;
        kept[count++].base = end;
    }
    ranges_replace(set, base, end, kept, count);
}
