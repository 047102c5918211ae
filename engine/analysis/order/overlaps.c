#include "engine/analysis/order/overlaps.h"

#include <stdlib.h>

enum { MAX_COMPARISONS = 200000000, MAX_OVERLAPS = 500000 };

/* A run with its owner. */
struct entry {
    struct run run;
    const struct footprint *footprint;
};

struct sweep {
    struct arena *arena;
    LIST(struct entry) open[TOUCH_KINDS]; /* earlier runs that may reach the one in hand */
    struct overlaps found;
    uint64_t comparisons;
};

static int by_address(const struct entry *a, const struct entry *b)
{
    if (a->run.address != b->run.address)
        return a->run.address < b->run.address ? -1 : 1;
    if (a->footprint->cluster != b->footprint->cluster)
        return a->footprint->cluster < b->footprint->cluster ? -1 : 1;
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
        if (covered[segment.warp] >= segment.time && horizon_covers(known, release->mark))
            return true;
    }
    return false;
}

static struct overlap_side side_of(const struct entry *entry)
{
    return (struct overlap_side){entry->footprint->cluster, segment_of(entry), entry->run.touch};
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
    struct entry *open = sweep->open[touch].at;
    size_t kept = 0;
    bool settled = false;
    for (size_t i = 0; i < sweep->open[touch].count; i++, sweep->comparisons++) {
        const struct entry *earlier = &open[i];
        if (run_end(earlier->run) <= next->run.address)
            continue;
        bool races = !settled && pair(sweep, earlier, next);
        settled |= races && settles(earlier, next);
        if (!(races && settles(next, earlier)))
            open[kept++] = *earlier;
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
    struct entry *open = sweep->open[write->run.touch].at;
    const struct footprint *first = NULL;
    size_t *count = &sweep->open[write->run.touch].count;
    for (size_t i = *count; i--; sweep->comparisons++) {
        const struct entry taken = open[i], *deputy = &taken;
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

static void drop_passed(struct sweep *sweep, enum touch touch, uint64_t address)
{
    struct entry *open = sweep->open[touch].at;
    size_t kept = 0, count = sweep->open[touch].count;
    for (size_t i = 0; i < count; i++)
        kept += run_end(open[i].run) > address;
    /* Unless that frees half, the list grows instead, so that the work stays linear. */
    if (2 * kept > count)
        return;
    kept = 0;
    for (size_t i = 0; i < count; i++)
        if (run_end(open[i].run) > address)
            open[kept++] = open[i];
    sweep->open[touch].count = kept;
}

static void take(struct sweep *sweep, const struct entry *next)
{
    bool done = false;
    for (enum touch touch = 0; touch < TOUCH_KINDS && !done; touch++)
        done = conflicting(touch, next->run.touch) && compare(sweep, touch, next);
    /* Runs of a kind that nothing is compared with would otherwise pile up. */
    if (sweep->open[next->run.touch].count == sweep->open[next->run.touch].capacity)
        drop_passed(sweep, next->run.touch, next->run.address);
    if (!done && !(touch_writes(next->run.touch) && is_loner(next) && has_deputies(sweep, next)))
        *LIST_PUSH(sweep->arena, sweep->open[next->run.touch]) = *next;
}

/* Restores a binary heap whose entry `at` may be too large. */
static void sift_down(struct entry *heap, size_t count, size_t at)
{
    const struct entry moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && by_address(&heap[child + 1], &heap[child]) < 0;
        if (by_address(&heap[child], &moved) >= 0)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static int by_first_address(const void *a, const void *b)
{
    return by_address(a, b);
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
    qsort(entries, *count, sizeof *entries, by_first_address);
    return entries;
}

/* Gives the ranges of all runs by rising address. The runs that it has begun are a heap, where earlier ones were. */
struct merger {
    struct entry *entries;
    size_t count, next, begun;
};

static bool next_range(struct merger *merger, struct entry *range)
{
    struct entry *heap = merger->entries;
    if (merger->next < merger->count && (!merger->begun || by_address(&heap[merger->next], heap) < 0)) {
        const struct entry new = heap[merger->next++];
        size_t at = merger->begun++;
        for (; at; at = (at - 1) / 2)
            heap[at] = heap[(at - 1) / 2];
        heap[0] = new;
    }
    if (!merger->begun)
        return false;
    *range = (struct entry){run_piece(heap->run, 0), heap->footprint};
    heap->run.address += heap->run.stride_bytes;
    if (!heap->run.repeats--)
        *heap = heap[--merger->begun];
    sift_down(heap, merger->begun, 0);
    return true;
}

struct overlaps overlaps_find(const struct footprint *first, struct arena *arena)
{
    struct merger merger = {0};
    struct sweep sweep = {.arena = arena};
    merger.entries = sorted_entries(first, arena, &merger.count);
    /* A range that overlaps nothing is still compared with its neighbours, so the limit grows with their number. */
    uint64_t allowed = MAX_COMPARISONS;
    for (struct entry range; !sweep.found.gave_up && next_range(&merger, &range); allowed += 2 * TOUCH_KINDS) {
        sweep.found.gave_up = sweep.comparisons >= allowed || sweep.found.list.count >= MAX_OVERLAPS;
        take(&sweep, &range);
    }
    return sweep.found;
}
