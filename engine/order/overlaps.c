#include "engine/order/overlaps.h"

#include <stdlib.h>

enum { MAX_COMPARISONS = 200000000, MAX_OVERLAPS = 500000 };

/* A run with its owner. */
struct entry {
    struct run run;
    const struct footprint *footprint;
};

struct sweep {
    struct arena *arena;
    LIST(const struct entry *) open[TOUCH_KINDS]; /* earlier runs that may reach the one in hand */
    struct overlaps found;
    uint64_t comparisons;
};

static int by_address(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->run.address != b->run.address)
        return a->run.address < b->run.address ? -1 : 1;
    if (a->footprint->unit != b->footprint->unit)
        return a->footprint->unit < b->footprint->unit ? -1 : 1;
    return a->run.segment != b->run.segment ? (a->run.segment < b->run.segment ? -1 : 1) : a->run.touch - b->run.touch;
}

static bool conflicting(enum touch a, enum touch b)
{
    return (touch_writes(a) || touch_writes(b)) && (a < TOUCH_STRONG_READ || b < TOUCH_STRONG_READ);
}

static struct segment segment_of(const struct entry *entry)
{
    return entry->footprint->segments.count ? entry->footprint->segments.at[entry->run.segment] : (struct segment){0};
}

static bool comes_before(struct sweep *sweep, const struct entry *a, const struct entry *b)
{
    const struct horizon *known = segment_of(b).horizon;
    struct segment segment = segment_of(a);
    for (size_t i = 0; known && i < a->footprint->releases.count; i++, sweep->comparisons++) {
        const struct release *release = &a->footprint->releases.at[i];
        const uint32_t *covered = a->run.touch == TOUCH_WRITE ? release->writes : release->reads;
        if (covered[segment.warp] >= segment.time && horizon_may_cover(known, release->mark))
            return true;
    }
    return false;
}

static struct overlap_side side_of(const struct entry *entry)
{
    return (struct overlap_side){entry->footprint->unit, segment_of(entry), entry->run.touch};
}

/* Lists the two runs' overlap, if they race. */
static bool pair(struct sweep *sweep, const struct entry *earlier, const struct entry *next)
{
    if (earlier->footprint == next->footprint || comes_before(sweep, earlier, next) ||
        comes_before(sweep, next, earlier))
        return false;
    bool earlier_writes = touch_writes(earlier->run.touch);
    *LIST_PUSH(sweep->arena, sweep->found.list) = (struct overlap){
        next->run.address, run_end(run_end(earlier->run) < run_end(next->run) ? earlier->run : next->run),
        side_of(earlier_writes ? earlier : next), side_of(earlier_writes ? next : earlier)};
    return true;
}

/* Whether a read matters is up to the reader, so one writer of all its bytes is enough. */
static bool settles(const struct entry *writer, const struct entry *reader)
{
    return !touch_writes(reader->run.touch) && run_end(writer->run) >= run_end(reader->run);
}

/* Pairs `next` with the open runs of one kind, and drops those that are done with. Returns whether it is, too. */
static bool compare(struct sweep *sweep, enum touch touch, const struct entry *next)
{
    const struct entry **open = sweep->open[touch].at;
    size_t kept = 0;
    bool settled = false;
    for (size_t i = 0; i < sweep->open[touch].count; i++, sweep->comparisons++) {
        const struct entry *earlier = open[i];
        if (run_end(earlier->run) <= next->run.address)
            continue;
        bool races = !settled && pair(sweep, earlier, next);
        settled |= races && settles(earlier, next);
        if (!(races && settles(next, earlier)))
            open[kept++] = earlier;
    }
    sweep->open[touch].count = kept;
    return settled;
}

static bool is_loner(const struct entry *entry)
{
    return !entry->footprint->releases.count && !segment_of(entry).horizon;
}

/* Where nothing is ordered, two clusters that write all its bytes stand for a write against any third. */
static bool has_deputies(struct sweep *sweep, const struct entry *write)
{
    const struct entry **open = sweep->open[write->run.touch].at;
    const struct footprint *first = NULL;
    size_t *count = &sweep->open[write->run.touch].count;
    for (size_t i = *count; i--; sweep->comparisons++) {
        const struct entry *deputy = open[i];
        if (run_end(deputy->run) <= write->run.address)
            open[i] = open[--*count];
        if (run_end(deputy->run) < run_end(write->run) || !is_loner(deputy))
            continue;
        if (first && first != deputy->footprint)
            return true;
        first = deputy->footprint;
    }
    return false;
}

static void take(struct sweep *sweep, const struct entry *next)
{
    bool done = false;
    for (enum touch touch = 0; touch < TOUCH_KINDS && !done; touch++)
        done = conflicting(touch, next->run.touch) && compare(sweep, touch, next);
    if (!done && !(touch_writes(next->run.touch) && is_loner(next) && has_deputies(sweep, next)))
        *LIST_PUSH(sweep->arena, sweep->open[next->run.touch]) = next;
}

static struct entry *sorted_entries(const struct footprint *first, struct arena *arena, size_t *count)
{
    *count = 0;
    for (const struct footprint *footprint = first; footprint; footprint = footprint->next)
        *count += footprint->runs.count;
    struct entry *entries = ARENA_NEW(arena, struct entry, *count), *next = entries;
    for (const struct footprint *footprint = first; footprint; footprint = footprint->next)
        for (size_t i = 0; i < footprint->runs.count; i++)
            *next++ = (struct entry){footprint->runs.at[i], footprint};
    qsort(entries, *count, sizeof *entries, by_address);
    return entries;
}

struct overlaps overlaps_find(const struct footprint *first, struct arena *arena)
{
    size_t count, i = 0;
    const struct entry *entries = sorted_entries(first, arena, &count);
    struct sweep sweep = {.arena = arena};
    for (; i < count && sweep.comparisons < MAX_COMPARISONS && sweep.found.list.count < MAX_OVERLAPS; i++)
        take(&sweep, &entries[i]);
    sweep.found.gave_up = i < count;
    return sweep.found;
}
