/* Turns the footprints of clusters and classes into the bytes that the whole launch touches. */
#include "engine/plan/rehearsal.h"

enum { MOST_RANGES = 1 << 22 };

struct gathering {
    struct arena *arena;
    LIST(struct strided) ranges;
    bool is_inexact;
};

struct dimension {
    uint64_t count, pitch_bytes;
};

/* Dimensions come by rising pitch. One that leaves no gaps only makes the range larger. */
static void add_lattice(struct gathering *gathering, struct strided range, const struct dimension *dimensions,
                        unsigned count)
{
    for (; count; dimensions++, count--) {
        const uint64_t reach = (dimensions->count - 1) * dimensions->pitch_bytes;
        if (!reach)
            continue;
        if (dimensions->pitch_bytes <= range.size_bytes)
            range.size_bytes += reach;
        else if (range.rows == 1)
            range = (struct strided){range.address, range.size_bytes, dimensions->count, dimensions->pitch_bytes};
        else if (dimensions->pitch_bytes % range.pitch_bytes == 0 &&
                 dimensions->pitch_bytes <= range.rows * range.pitch_bytes)
            range.rows += reach / range.pitch_bytes;
        else
            break;
    }
    gathering->is_inexact |= gathering->ranges.count >= MOST_RANGES;
    if (!count && !gathering->is_inexact)
        *LIST_PUSH(gathering->arena, gathering->ranges) = range;
    for (uint64_t i = 0; count && i < dimensions->count && !gathering->is_inexact;
         i++, range.address += dimensions->pitch_bytes)
        add_lattice(gathering, range, dimensions + 1, count - 1);
}

static void add_run(struct gathering *gathering, const struct footprint *footprint, struct run run)
{
    const struct cluster_set *members = footprint->members;
    const struct offsets *offsets = members ? &footprint->offsets[run.segment] : NULL;
    struct dimension dimensions[4] = {{run.repeats + 1, run.stride_bytes}};
    unsigned count = 1;
    for (unsigned axis = 0; members && !members->list && !offsets->at && axis < 3; axis++) {
        const int64_t step = offsets->per_axis[axis];
        const struct dimension added = {members->extents[axis], (uint64_t)(step < 0 ? -step : step)};
        unsigned at = count++;
        run.address -= step < 0 ? (added.count - 1) * added.pitch_bytes : 0;
        for (; at && dimensions[at - 1].pitch_bytes > added.pitch_bytes; at--)
            dimensions[at] = dimensions[at - 1];
        dimensions[at] = added;
    }
    for (uint64_t place = 0; place < (offsets && offsets->at ? members->count : 1); place++)
        add_lattice(gathering,
                    (struct strided){run.address + (offsets && offsets->at ? (uint64_t)offsets->at[place] : 0),
                                     run.size_bytes, 1, 0},
                    dimensions, count);
}

/* Whether the host will want to know of a write: it lies in an allocation that has unwritten bytes. */
static bool meets_unwritten(const struct launch_state *state, struct run run)
{
    for (size_t i = 0; i < state->regions.capacity; i++) {
        const struct region *region = state->regions.entries[i].value;
        if (region && region->allocation.written &&
            run.address < region->allocation.base + region->allocation.size_bytes &&
            region->allocation.base < run_end(run_piece(run, run.repeats)))
            return true;
    }
    return false;
}

static bool has_unwritten(const struct launch_state *state)
{
    return meets_unwritten(state, (struct run){.size_bytes = 1, .repeats = UINT32_MAX, .stride_bytes = UINT32_MAX});
}

void touched_describe(struct attempt *attempt, struct arena *arena, struct rehearsal *result)
{
    const bool surveys = attempt->options->survey != NULL;
    for (enum touch touch = 0; touch < TOUCHED_KINDS && (surveys || has_unwritten(attempt->state)); touch++) {
        struct gathering gathering = {.arena = &attempt->scratch};
        const bool is_wanted = surveys ? touch < TOUCH_KINDS : touch >= TOUCH_KINDS || touch_writes(touch);
        for (const struct footprint *footprint = is_wanted ? attempt->footprints : NULL; footprint;
             footprint = footprint->next)
            for (const struct run *run = footprint->runs.at; run < footprint->runs.at + footprint->runs.count; run++)
                if (run->touch == touch && (surveys || touch >= TOUCH_KINDS || meets_unwritten(attempt->state, *run)))
                    add_run(&gathering, footprint, *run);
        const size_t count = strides_compact(gathering.ranges.at, gathering.ranges.count);
        result->touched[touch] =
            (struct byte_set){arena_copy(arena, gathering.ranges.at, count * sizeof *gathering.ranges.at), count};
        result->touched_is_inexact |= gathering.is_inexact;
        arena_reset(&attempt->scratch);
    }
}

bool touched_by(const struct attempt *attempt, const struct survey *survey, uint64_t *cluster)
{
    const struct strided sought = {survey->address, 1, 1, 0};
    uint64_t address;
    for (const struct footprint *footprint = attempt->footprints; footprint; footprint = footprint->next)
        for (const struct run *run = footprint->runs.at; run < footprint->runs.at + footprint->runs.count; run++)
            for (uint64_t place = 0;
                 run->touch == survey->touch && footprint->members && place < footprint->members->count; place++) {
                const struct offsets *offsets = &footprint->offsets[run->segment];
                struct strided range = run_strided(*run);
                if (sought.address < range.address + (uint64_t)offsets->least ||
                    sought.address >= strided_end(range) + (uint64_t)offsets->most)
                    break;
                range.address += (uint64_t)offset_at(offsets, footprint->members, place);
                *cluster = cluster_set_at(footprint->members, place);
                if (strides_meet(&range, 1, &sought, 1, &address) == STRIDES_MEET)
                    return true;
            }
    return false;
}
