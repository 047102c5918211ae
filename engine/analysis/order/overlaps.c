/* Parts the runs into heaps that cannot reach each other, and tries the quick proofs on each before the sweep. */
#include "engine/analysis/order/sweep.h"

#include <stdlib.h>
#include <string.h>

#include "base/lanes.h"

enum { MOST_MEMBER_RUNS = 1 << 22 };

static struct offsets offsets_of(const struct owned_run *owned)
{
    return owned->footprint->members ? owned->footprint->offsets[owned->run.segment] : (struct offsets){0};
}

static uint64_t lowest_of(const struct owned_run *owned)
{
    return owned->run.address + (uint64_t)offsets_of(owned).least;
}

static int by_lowest(const void *left, const void *right)
{
    uint64_t a = lowest_of(left), b = lowest_of(right);
    return a != b ? (a < b ? -1 : 1) : runs_by_address(left, right);
}

static void sort(struct owned_run *runs, size_t count, int (*compare)(const void *, const void *))
{
    size_t sorted = 1;
    while (sorted < count && compare(&runs[sorted - 1], &runs[sorted]) <= 0)
        sorted++;
    if (sorted < count)
        qsort(runs, count, sizeof *runs, compare);
}

/* A run for each member, by address. If they would be too many, the first members stand for their classes. */
static struct owned_run *member_runs(struct sweep *sweep, const struct owned_run *runs, size_t *count,
                                     struct arena *scratch)
{
    uint64_t total = 0;
    for (size_t i = 0; i < *count; i++)
        total += runs[i].footprint->members ? runs[i].footprint->members->count : 1;
    const uint64_t most = total > MOST_MEMBER_RUNS ? MOST_MEMBER_RUNS / 16 / *count + 1 : UINT64_MAX;
    sweep->found.is_incomplete |= total > MOST_MEMBER_RUNS;
    struct owned_run *all = ARENA_NEW(scratch, struct owned_run, total > MOST_MEMBER_RUNS ? most * *count : total),
                     *next = all;
    for (const struct owned_run *owned = runs; owned < runs + *count; owned++) {
        const struct cluster_set *members = owned->footprint->members;
        const struct offsets offsets = offsets_of(owned);
        if (!members)
            *next++ = *owned;
        for (uint64_t place = 0; members && place < members->count && place < most; place++, next++) {
            *next = (struct owned_run){owned->run, cluster_set_at(members, place), owned->footprint};
            next->run.address += (uint64_t)offset_at(&offsets, members, place);
        }
    }
    *count = (size_t)(next - all);
    sort(all, *count, runs_by_address);
    return all;
}

static void search_heap(struct sweep *sweep, struct owned_run *runs, size_t count, struct arena *scratch)
{
    bool has_class = false, has_several = false, conflicts = false;
    unsigned touches = 0;
    for (size_t i = 0; i < count; i++) {
        has_class |= runs[i].footprint->members != NULL;
        has_several |= runs[i].cluster != runs->cluster;
        touches |= 1U << runs[i].run.touch;
    }
    FOR_LANES (a, touches)
        FOR_LANES (b, touches)
            conflicts |= touches_conflict(a, b);
    if (!conflicts || !(has_class || has_several) || (has_class && HAS_FAST_PATHS && lattices_are_apart(runs, count)))
        return;
    if (has_class)
        runs = member_runs(sweep, runs, &count, scratch);
    if (!HAS_FAST_PATHS || !rectangles_are_apart(runs, count, scratch))
        sweep_runs(sweep, runs, count);
    arena_reset(scratch);
}

static void search(struct sweep *sweep, struct owned_run *runs, size_t count, struct arena *scratch)
{
    sort(runs, count, by_lowest);
    for (size_t first = 0, next = 0; first < count && !sweep->found.gave_up; first = next) {
        for (uint64_t end = 0; next < count && (next == first || lowest_of(&runs[next]) < end); next++) {
            const struct run *run = &runs[next].run;
            uint64_t own = run_end(run_piece(*run, run->repeats)) + (uint64_t)offsets_of(&runs[next]).most;
            end = own > end ? own : end;
        }
        search_heap(sweep, runs + first, next - first, scratch);
    }
}

static int by_epoch(const void *left, const void *right)
{
    uint32_t a = segment_of(left).epoch, b = segment_of(right).epoch;
    return (a > b) - (a < b);
}

static int by_overlap_address(const void *left, const void *right)
{
    uint64_t a = ((const struct overlap *)left)->address, b = ((const struct overlap *)right)->address;
    return (a > b) - (a < b);
}

/* A whole grid.sync() lies between two epochs that are not neighbours, so each is searched with the next alone. */
static void search_by_epoch(struct sweep *sweep, struct owned_run *runs, size_t count, struct arena *scratch)
{
    struct owned_run *pair = ARENA_NEW(sweep->arena, struct owned_run, count);
    sort(runs, count, by_epoch);
    for (size_t first = 0, second = 0, end = 0; first < count; first = second) {
        sweep->later_epoch = segment_of(&runs[first]).epoch + 1;
        while (second < count && segment_of(&runs[second]).epoch < sweep->later_epoch)
            second++;
        while (end < count && segment_of(&runs[end]).epoch <= sweep->later_epoch)
            end++;
        memcpy(pair, runs + first, (end - first) * sizeof *pair);
        search(sweep, pair, end - first, scratch);
    }
    if (sweep->found.list.count)
        qsort(sweep->found.list.at, sweep->found.list.count, sizeof(struct overlap), by_overlap_address);
}

struct overlaps overlaps_find(const struct footprint *first, struct agreed agreed, uint64_t most_ranges,
                              struct arena *arena, struct arena *scratch)
{
    struct sweep sweep = {.arena = arena, .agreed = agreed, .most_ranges = most_ranges, .later_epoch = UINT32_MAX};
    size_t count = 0;
    bool has_epochs = false, has_other_paths = false;
    for (const struct footprint *footprint = first; footprint; footprint = footprint->next)
        count += footprint->runs.count;
    struct owned_run *runs = ARENA_NEW(arena, struct owned_run, count), *next = runs;
    for (const struct footprint *footprint = first; footprint; footprint = footprint->next)
        for (size_t i = 0; i < footprint->runs.count; i++) {
            if (footprint->runs.at[i].touch >= TOUCH_KINDS)
                continue;
            *next = (struct owned_run){footprint->runs.at[i], footprint->cluster, footprint};
            const struct segment segment = segment_of(next);
            has_epochs |= segment.epoch > 1;
            /* For these a grid.sync() is not enough. */
            has_other_paths |= segment.path >= PATH_NONCOHERENT;
            next++;
        }
    count = (size_t)(next - runs);
    (has_epochs && !has_other_paths && HAS_FAST_PATHS ? search_by_epoch : search)(&sweep, runs, count, scratch);
    return sweep.found;
}
