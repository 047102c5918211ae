/*
 * Chooses blocks by class: see classes.h. Between two blocks where an operand changes sides lies one where it may be
 * equal, and that is found by refinement. This only chooses: it proves nothing.
 */
#include "engine/plan/classes.h"
#include "engine/plan/rehearsal.h"

enum { MAX_EVALUATED_STEPS = 40000, MAX_LANDMARKS = 5, MAX_NEW_MIXES = 3, MAX_REFINEMENTS = 2, MAX_EDGES = 3 };

struct chooser {
    const struct launch_state *state;
    struct classes *classes;
    uint64_t *clusters;
    struct outcomes chosen[MAX_SAMPLE], seen;
    size_t count, mixes;
    uint64_t edges; /* bounds whose last block has been chosen */
    uint32_t landmarks[3][MAX_LANDMARKS], landmark_count[3];
};

static void choose(struct chooser *chooser, const uint32_t at[3], struct outcomes outcomes)
{
    const uint32_t *extents = chooser->state->clusters;
    uint64_t cluster = at[0] + extents[0] * (at[1] + (uint64_t)extents[1] * at[2]);
    for (size_t i = 0; i < chooser->count; i++)
        if (chooser->clusters[i] == cluster)
            return;
    if (chooser->count == MAX_SAMPLE)
        return;
    chooser->chosen[chooser->count] = outcomes;
    chooser->clusters[chooser->count++] = cluster;
    chooser->seen.held |= outcomes.held;
    chooser->seen.failed |= outcomes.failed;
}

/* A block with an outcome that none has had is always taken, and a new mix of known outcomes while there are few. */
static void consider(struct chooser *chooser, const struct points *points, size_t most_mixes)
{
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        struct outcomes outcomes = points->outcomes[lane];
        bool new_outcome = (outcomes.held & ~chooser->seen.held) | (outcomes.failed & ~chooser->seen.failed),
             new_mix = true;
        for (size_t i = 0; i < chooser->count; i++)
            new_mix &= chooser->chosen[i].held != outcomes.held || chooser->chosen[i].failed != outcomes.failed;
        if (!new_outcome && !(new_mix && chooser->mixes < most_mixes))
            continue;
        chooser->mixes += !new_outcome;
        choose(chooser, points->at[lane], outcomes);
        for (unsigned axis = 0; new_outcome && axis < 3; axis++)
            if (chooser->landmark_count[axis] < MAX_LANDMARKS)
                chooser->landmarks[axis][chooser->landmark_count[axis]++] = points->at[lane][axis];
    }
}

/* Where a bound falls between two neighbours, no block is ragged, and a fault of one too many is in the first. */
static void consider_edge(struct chooser *chooser, const struct points *points, unsigned lane)
{
    const uint64_t *before = points->outcomes[lane].bounds, *after = points->outcomes[lane + 1].bounds;
    uint64_t crossed = (before[0] ^ after[0]) & (before[1] ^ after[1]);
    if (!(crossed & ~chooser->edges) || __builtin_popcountll(chooser->edges) >= MAX_EDGES)
        return;
    chooser->edges |= crossed;
    choose(chooser, points->at[lane], points->outcomes[lane]);
}

/* Blocks from `start`, one step at a time along each of the `axes`. */
struct line {
    uint32_t start[3];
    unsigned axes;
};

static void walk(struct chooser *chooser, struct line line, uint64_t first, uint64_t last, unsigned refinements)
{
    struct points points;
    uint64_t places[WARP_LANES];
    if (classes_steps(chooser->classes) > MAX_EVALUATED_STEPS)
        return;
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        places[lane] = first + (last - first) * lane / (WARP_LANES - 1);
        for (unsigned axis = 0; axis < 3; axis++)
            points.at[lane][axis] = line.start[axis] + (line.axes >> axis & 1 ? (uint32_t)places[lane] : 0);
    }
    classes_evaluate(chooser->classes, &points);
    consider(chooser, &points, MAX_NEW_MIXES);
    for (unsigned lane = 1; lane < WARP_LANES; lane++)
        if (places[lane] - places[lane - 1] == 1)
            consider_edge(chooser, &points, lane - 1);
    for (unsigned lane = 1; lane < WARP_LANES && refinements; lane++)
        if (places[lane] - places[lane - 1] > 1 && points.outcomes[lane].sides != points.outcomes[lane - 1].sides) {
            refinements--;
            walk(chooser, line, places[lane - 1], places[lane], MAX_REFINEMENTS);
        }
}

static void walk_line(struct chooser *chooser, struct line line)
{
    uint32_t length = UINT32_MAX;
    for (unsigned axis = 0; axis < 3; axis++)
        if (line.axes >> axis & 1 && chooser->state->clusters[axis] - line.start[axis] < length)
            length = chooser->state->clusters[axis] - line.start[axis];
    if (length > 2)
        walk(chooser, line, 0, length - 1, 2 * MAX_REFINEMENTS);
    if (length > WARP_LANES)
        walk(chooser, line, 0, WARP_LANES - 1, 0);
}

static void choose_corners(struct chooser *chooser)
{
    enum { CORNERS = 8 };
    const uint32_t *extents = chooser->state->clusters;
    struct points points = {0};
    for (unsigned axis = 0; axis < 3; axis++) {
        for (unsigned corner = 0; corner < CORNERS; corner++)
            points.at[corner][axis] = corner >> axis & 1 ? extents[axis] - 1 : 0;
        points.at[CORNERS + axis][axis] = extents[axis] > 1;
    }
    classes_evaluate(chooser->classes, &points);
    for (unsigned i = 0; i < CORNERS + 3; i++)
        choose(chooser, points.at[i], points.outcomes[i]);
}

/* Conditions on several axes hold together where the blocks found for each one cross. */
static void cross_landmarks(struct chooser *chooser)
{
    struct points points;
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        for (unsigned axis = 0, rest = lane; axis < 3; rest /= chooser->landmark_count[axis++])
            points.at[lane][axis] = chooser->landmarks[axis][rest % chooser->landmark_count[axis]];
    classes_evaluate(chooser->classes, &points);
    consider(chooser, &points, 2 * MAX_NEW_MIXES);
}

size_t sample_choose(const struct launch_state *state, const struct program *program, struct arena *arena,
                     uint64_t clusters[MAX_SAMPLE])
{
    const uint32_t *extents = state->clusters;
    struct chooser chooser = {.state = state, .classes = classes_open(state, program, arena), .clusters = clusters};
    choose_corners(&chooser);
    if (!chooser.seen.held && !chooser.seen.failed)
        return chooser.count;
    for (unsigned axis = 0; axis < 3; axis++) {
        struct line middle = {{extents[0] / 2, extents[1] / 2, extents[2] / 2}, 1U << axis};
        middle.start[axis] = 0;
        walk_line(&chooser, middle);
    }
    walk_line(&chooser, (struct line){{0}, 3});
    for (unsigned axis = 0; axis < 3 && (uint64_t)extents[axis] != state->cluster_count; axis++)
        walk_line(&chooser, (struct line){{0}, 1U << axis});
    if (chooser.landmark_count[0])
        cross_landmarks(&chooser);
    return chooser.count;
}
