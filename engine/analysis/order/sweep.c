#include "engine/analysis/order/sweep.h"

enum { MAX_COMPARISONS = 200000000, MAX_OVERLAPS = 500000, MOST_UNACQUIRED = 4 };

int runs_by_address(const void *left, const void *right)
{
    const struct owned_run *a = left, *b = right;
    if (a->run.address != b->run.address)
        return a->run.address < b->run.address ? -1 : 1;
    if (a->cluster != b->cluster)
        return a->cluster < b->cluster ? -1 : 1;
    return a->run.segment != b->run.segment ? (a->run.segment < b->run.segment ? -1 : 1) : a->run.touch - b->run.touch;
}

static bool has_polled(struct sweep *sweep, const struct footprint *footprint, uint64_t lowest, uint64_t end)
{
    for (const struct run *run = footprint->runs.at; run < footprint->runs.at + footprint->runs.count;
         run++, sweep->comparisons++)
        if (run->touch >= TOUCH_STRONG_READ && run->touch < TOUCH_KINDS && run->address < end &&
            lowest < strided_end(run_strided(*run)))
            return true;
    return false;
}

/* A strong write that was posted may land after a later signal. Whoever has seen its own word needs no fence. */
static bool needs_fence(struct sweep *sweep, const struct release *release, const struct owned_run *a,
                        const struct owned_run *b)
{
    if (a->run.touch != TOUCH_STRONG_WRITE || b->run.touch != TOUCH_READ || !segment_of(a).has_posted)
        return a->run.touch == TOUCH_WRITE;
    const uint64_t a_end = strided_end(run_strided(a->run)), b_end = strided_end(run_strided(b->run));
    const uint64_t lowest = a->run.address > b->run.address ? a->run.address : b->run.address,
                   end = a_end < b_end ? a_end : b_end;
    if (release->flags.end <= lowest || end <= release->flags.lowest)
        return true;
    /* All of a warp's stores are one chain, so it may have been a later one that was seen. */
    const struct chain_mark next = {release->mark.chain, release->mark.position + 1};
    return release->is_store && horizon_covers(segment_of(b).horizon, next) &&
           !has_polled(sweep, b->footprint, lowest, end);
}

/* What is still missing between two runs that a release orders. */
static enum lack lack_after(const struct release *release, const struct owned_run *a, const struct owned_run *b)
{
    const struct segment earlier = segment_of(a), later = segment_of(b);
    if (!touch_writes(a->run.touch) || b->run.touch != TOUCH_READ)
        return LACKS_NOTHING;
    if (later.path == PATH_ASYNC && earlier.path != PATH_ASYNC && release->proxied[earlier.warp] < earlier.time &&
        !horizon_covers(later.proxied, release->mark))
        return LACKS_PROXY_FENCE;
    return later.path == PATH_NONCOHERENT                                                     ? LACKS_COHERENCE
           : later.path == PATH_CACHED && !horizon_has_acquired(later.horizon, release->mark) ? LACKS_ACQUIRE
                                                                                              : LACKS_NOTHING;
}

/* For the first to come before the second. Only a release made between the starts of their segments can order them. */
static enum lack lack_between(struct sweep *sweep, const struct owned_run *a, const struct owned_run *b)
{
    const struct segment earlier = segment_of(a), later = segment_of(b);
    enum lack least = LACKS_ORDER;
    for (size_t i = earlier.own_releases; later.horizon && least != LACKS_NOTHING && i < a->footprint->releases.count;
         i++, sweep->comparisons++) {
        const struct release *release = &a->footprint->releases.at[i];
        if (release->serial >= later.releases)
            break;
        if (release->reads[earlier.warp] >= earlier.done_time && horizon_covers(later.horizon, release->mark) &&
            lack_after(release, a, b) > least &&
            (release->writes[earlier.warp] >= earlier.done_time || !needs_fence(sweep, release, a, b)))
            least = lack_after(release, a, b);
    }
    return least;
}

static struct overlap_side side_of(const struct owned_run *entry)
{
    return (struct overlap_side){entry->cluster, segment_of(entry), entry->run.touch};
}

/* Lists the two runs' overlap, if they race. */
static bool pair(struct sweep *sweep, const struct owned_run *earlier, const struct owned_run *next)
{
    if (earlier->cluster == next->cluster ||
        (segment_of(earlier).epoch == sweep->later_epoch && segment_of(next).epoch == sweep->later_epoch))
        return false;
    enum lack lack = lack_between(sweep, earlier, next);
    lack = lack == LACKS_ORDER ? lack_between(sweep, next, earlier) : lack;
    if (lack == LACKS_NOTHING || (lack == LACKS_ACQUIRE && sweep->unacquired++ >= MOST_UNACQUIRED))
        return false;
    bool earlier_writes = touch_writes(earlier->run.touch);
    *LIST_PUSH(sweep->arena, sweep->found.list) = (struct overlap){
        lack, next->run.address, run_end(run_end(earlier->run) < run_end(next->run) ? earlier->run : next->run),
        side_of(earlier_writes ? earlier : next), side_of(earlier_writes ? next : earlier)};
    return lack != LACKS_ACQUIRE;
}

/* Whether a read matters is up to the reader, so one writer of all its bytes is enough. */
static bool settles(const struct owned_run *writer, const struct owned_run *reader)
{
    return !touch_writes(reader->run.touch) && run_end(writer->run) >= run_end(reader->run);
}

/* Pairs `next` with the open runs of one kind, and drops those that are done with. Returns whether it is, too. */
static bool compare(struct sweep *sweep, enum touch touch, const struct owned_run *next)
{
    struct owned_run *open = sweep->open[touch].at;
    size_t kept = 0;
    bool settled = false;
    for (size_t i = 0; i < sweep->open[touch].count; i++, sweep->comparisons++) {
        const struct owned_run *earlier = &open[i];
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

static bool is_loner(const struct owned_run *entry)
{
    return !entry->footprint->releases.count && !segment_of(entry).horizon;
}

/* Where nothing is ordered, two clusters that write all its bytes stand for a write against any third. */
static bool has_deputies(struct sweep *sweep, const struct owned_run *write)
{
    struct owned_run *open = sweep->open[write->run.touch].at;
    uint64_t first = UINT64_MAX;
    size_t *count = &sweep->open[write->run.touch].count;
    for (size_t i = *count; i--; sweep->comparisons++) {
        const struct owned_run taken = open[i], *deputy = &taken;
        if (run_end(deputy->run) <= write->run.address)
            open[i] = open[--*count];
        if (run_end(deputy->run) < run_end(write->run) || !is_loner(deputy))
            continue;
        if (first != UINT64_MAX && first != deputy->cluster)
            return true;
        first = deputy->cluster;
    }
    return false;
}

static void drop_passed(struct sweep *sweep, enum touch touch, uint64_t address)
{
    struct owned_run *open = sweep->open[touch].at;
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

static bool is_agreed_write(struct sweep *sweep, struct run run)
{
    for (size_t i = 0; touch_writes(run.touch) && i < sweep->agreed.spans.count; i++, sweep->comparisons++)
        if (sweep->agreed.spans.at[i].lowest <= run.address && run_end(run) <= sweep->agreed.spans.at[i].end)
            return true;
    return false;
}

static void take(struct sweep *sweep, const struct owned_run *next)
{
    const bool is_agreed = is_agreed_write(sweep, next->run);
    bool done = false;
    for (enum touch touch = 0; touch < TOUCH_KINDS && !done; touch++)
        done = touches_conflict(touch, next->run.touch) && !(is_agreed && touch_writes(touch)) &&
               compare(sweep, touch, next);
    /* Runs of a kind that nothing is compared with would otherwise pile up. */
    if (sweep->open[next->run.touch].count == sweep->open[next->run.touch].capacity)
        drop_passed(sweep, next->run.touch, next->run.address);
    if (!done && !(touch_writes(next->run.touch) && is_loner(next) && has_deputies(sweep, next)))
        *LIST_PUSH(sweep->arena, sweep->open[next->run.touch]) = *next;
}

/* Restores a binary heap whose entry `at` may be too large. */
static void sift_down(struct owned_run *heap, size_t count, size_t at)
{
    const struct owned_run moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && runs_by_address(&heap[child + 1], &heap[child]) < 0;
        if (runs_by_address(&heap[child], &moved) >= 0)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

/* Gives the ranges of all runs by rising address. The runs that it has begun are a heap, where earlier ones were. */
struct merger {
    struct owned_run *entries;
    size_t count, next, begun;
};

static bool next_range(struct merger *merger, struct owned_run *range)
{
    struct owned_run *heap = merger->entries;
    if (merger->next < merger->count && (!merger->begun || runs_by_address(&heap[merger->next], heap) < 0)) {
        const struct owned_run new = heap[merger->next++];
        size_t at = merger->begun++;
        for (; at; at = (at - 1) / 2)
            heap[at] = heap[(at - 1) / 2];
        heap[0] = new;
    }
    if (!merger->begun)
        return false;
    *range = (struct owned_run){run_piece(heap->run, 0), heap->cluster, heap->footprint};
    heap->run.address += heap->run.stride_bytes;
    if (!heap->run.repeats--)
        *heap = heap[--merger->begun];
    sift_down(heap, merger->begun, 0);
    return true;
}

void sweep_runs(struct sweep *sweep, struct owned_run *runs, size_t count)
{
    struct merger merger = {runs, .count = count};
    for (enum touch touch = 0; touch < TOUCH_KINDS; touch++)
        sweep->open[touch].count = 0;
    for (struct owned_run range; !sweep->found.gave_up && next_range(&merger, &range); sweep->ranges++) {
        /* A range that overlaps nothing is still compared with its neighbours, so the limit grows with their number. */
        sweep->found.gave_up = sweep->comparisons >= MAX_COMPARISONS + 2 * TOUCH_KINDS * sweep->ranges ||
                               sweep->found.list.count >= MAX_OVERLAPS || sweep->ranges >= sweep->most_ranges;
        take(sweep, &range);
    }
}
