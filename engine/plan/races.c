/* Races between blocks. Where not all are known, the block that conflicts with a rehearsed one is searched for by
 * bisection. */
#include "engine/plan/rehearsal.h"

/* The sample includes the partners of this many accesses. */
enum { SAMPLED_TARGETS = 4 };

struct search {
    struct attempt *attempt;
    uint64_t target;
    bool seeks_write;
    const struct region *region;
};

/* How far below the target the nearest access of the kind sought ends; UINT64_MAX if there is none. */
static uint64_t distance(const struct search *search, const struct footprint *footprint)
{
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; footprint && i < footprint->runs.count; i++) {
        const struct run *run = &footprint->runs.at[i];
        if (touch_writes(run->touch) != search->seeks_write || run->address > search->target ||
            !region_holds(search->region, run->address, 1))
            continue;
        uint64_t piece = run->repeats ? (search->target - run->address) / run->stride_bytes : 0;
        uint64_t last = run_end(run_piece(*run, piece < run->repeats ? piece : run->repeats)) - 1,
                 gap = last < search->target ? search->target - last : 0;
        least = gap < least ? gap : least;
    }
    return least;
}

static const struct footprint *footprint_of(const struct attempt *attempt, uint64_t cluster)
{
    const struct footprint *footprint = attempt->footprints;
    while (footprint && (footprint->cluster != cluster || !footprint->runs.count))
        footprint = footprint->next;
    return footprint;
}

static void rehearse_once(struct search *search, uint64_t cluster)
{
    struct attempt *attempt = search->attempt;
    uint64_t budget = attempt->options->budget_steps / SERIAL_SHARE;
    if (footprint_of(attempt, cluster))
        return;
    if (attempt->steps + 2 * attempt->costliest_cluster < budget)
        examine_class(attempt, attempt->examiners, (struct roster){&cluster, 1, budget - attempt->steps}, NULL);
}

static uint64_t probe(struct search *search, uint64_t cluster)
{
    rehearse_once(search, cluster);
    return distance(search, footprint_of(search->attempt, cluster));
}

/* Along each axis in turn, goes as far as brings a block's accesses nearer to the target. */
static bool approach(struct search *search, const unsigned axes[3])
{
    const uint32_t *extents = search->attempt->state->clusters;
    const uint64_t strides[3] = {1, extents[0], (uint64_t)extents[0] * extents[1]};
    uint64_t best = 0, nearest = probe(search, 0);
    for (unsigned i = 0; i < 3 && nearest; i++)
        for (uint64_t low = 0, high = extents[axes[i]], start = best; high - low > 1 && nearest;) {
            uint64_t middle = (low + high) / 2, cluster = start + middle * strides[axes[i]],
                     gap = probe(search, cluster);
            if (gap == UINT64_MAX || gap > nearest) {
                high = middle;
                continue;
            }
            low = middle;
            best = cluster;
            nearest = gap;
        }
    return !nearest;
}

/* The corners of a grid are often where a permutation moves nothing. */
static void probe_interior(struct search *search)
{
    static const unsigned thousandths[][3] = {{382, 709, 553}, {854, 236, 127}, {91, 472, 811}};
    const struct launch_state *state = search->attempt->state;
    bool any_tracked = false;
    for (size_t i = 0; i < state->regions.capacity; i++) {
        const struct region *region = state->regions.entries[i].value;
        any_tracked |= region && region->tracked;
    }
    for (size_t i = 0; any_tracked && i < COUNT_OF(thousandths); i++) {
        uint64_t cluster = 0;
        for (unsigned axis = 3; axis--;)
            cluster = cluster * state->clusters[axis] + (uint64_t)state->clusters[axis] * thousandths[i][axis] / 1000;
        rehearse_once(search, cluster);
    }
}

/* A block that reads and writes the same bytes owns them. Others that it touches may be another block's too. */
static void find_witness(struct attempt *attempt)
{
    static const unsigned orders[][3] = {{2, 1, 0}, {2, 0, 1}};
    struct search search = {.attempt = attempt};
    unsigned targets = 0;
    probe_interior(&search);
    for (const struct footprint *footprint = attempt->footprints; footprint; footprint = footprint->next) {
        bool tried[2] = {false};
        for (size_t i = 0; i < footprint->runs.count && targets < SAMPLED_TARGETS; i++) {
            const struct run *run = &footprint->runs.at[i];
            if (tried[touch_writes(run->touch)] || run->touch > TOUCH_WRITE)
                continue;
            tried[touch_writes(run->touch)] = true;
            search.target = run->address;
            search.seeks_write = !touch_writes(run->touch);
            search.region = launch_region(attempt->state, run->address, false);
            if (!search.region || !search.region->tracked || !distance(&search, footprint))
                continue;
            targets++;
            if (approach(&search, orders[0]) || (attempt->state->clusters[1] > 1 && approach(&search, orders[1])))
                return;
        }
    }
}

static struct agreed find_agreed(struct attempt *attempt)
{
    const struct table *regions = &attempt->state->regions;
    struct agreed agreed = {0};
    for (size_t i = 0; HAS_FAST_PATHS && i < regions->capacity; i++) {
        const struct region *region = regions->entries[i].value;
        if (region && region->constant && !region->has_other_writes)
            *LIST_PUSH(&attempt->arena, agreed.spans) =
                (struct byte_span){region->allocation.base, region->allocation.base + region->allocation.size_bytes};
    }
    return agreed;
}

static struct overlaps find_overlaps(struct attempt *attempt, const struct footprint *footprints)
{
    const uint64_t budget = attempt->options->budget_steps;
    return overlaps_find(footprints, find_agreed(attempt),
                         !attempt_has_budget(attempt)    ? UINT64_MAX
                         : budget > DEFAULT_BUDGET_STEPS ? budget
                                                         : DEFAULT_BUDGET_STEPS,
                         &attempt->arena, &attempt->scratch);
}

void races_search(struct attempt *attempt, struct roster coupled)
{
    if (attempt->options->disabled_rules >> RULE_GLOBAL_RACE & 1 || !attempt->footprints)
        return;
    struct overlaps overlaps = find_overlaps(attempt, attempt->footprints);
    bool has_left_some = overlaps.is_incomplete || attempt->clusters_covered < attempt->state->cluster_count;
    if (!overlaps.list.count && !attempt->program->coupled && has_left_some) {
        const struct footprint *newest = attempt->footprints;
        find_witness(attempt);
        if (attempt->footprints != newest)
            overlaps = find_overlaps(attempt, attempt->footprints);
    }
    attempt->needs_all_loads = attempt->needs_all_loads || overlaps.list.count;
    if (attempt_is_void(attempt))
        return;
    if (overlaps.list.count && attempt->order_unsure)
        attempt_gap(attempt, 0, "blocks synchronise too often for races between them to be followed");
    else
        conflicts_between_blocks(attempt, coupled, &overlaps);
}

bool races_are_ruled_out_by_epoch(struct attempt *attempt)
{
    struct footprint **by_epoch = ARENA_NEW(&attempt->arena, struct footprint *, attempt->epoch_count);
    for (const struct footprint *footprint = attempt->footprints; footprint; footprint = footprint->next) {
        if (footprint->epoch >= attempt->epoch_count)
            return false;
        struct footprint *copy = arena_copy(&attempt->arena, footprint, sizeof *footprint);
        copy->next = by_epoch[copy->epoch];
        by_epoch[copy->epoch] = copy;
    }
    for (uint32_t epoch = 0; epoch < attempt->epoch_count; epoch++) {
        const struct overlaps overlaps = find_overlaps(attempt, by_epoch[epoch]);
        if (overlaps.list.count || overlaps.gave_up || overlaps.is_incomplete)
            return false;
    }
    return true;
}
