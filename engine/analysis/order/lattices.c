/*
 * A run of a class with affine offsets is a lattice: a first byte, plus so many steps of each of a few strides. Two
 * lattices meet if some choice of steps makes up the distance between their first bytes. Arrays nest their strides, so
 * taking the longest first leaves one or two choices for each.
 */
#include "engine/analysis/order/strided.h"

enum { MOST_RUNS = 128, MOST_TERMS = 8, MOST_TRIES = 2000 };

/* From `fewest` to `most` steps. */
struct term {
    int64_t stride, fewest, most;
    bool is_between_clusters;
};

struct equation {
    struct term terms[MOST_TERMS];
    unsigned count, tries;
};

/* Terms are kept by falling stride. Those of one stride and kind are one. */
static void add_term(struct equation *equation, struct term term)
{
    if (term.fewest == term.most)
        return;
    if (term.stride < 0)
        term = (struct term){-term.stride, -term.most, -term.fewest, term.is_between_clusters};
    unsigned at = 0;
    while (at < equation->count && equation->terms[at].stride > term.stride)
        at++;
    struct term *there = &equation->terms[at];
    if (at < equation->count && there->stride == term.stride && !there->is_between_clusters &&
        !term.is_between_clusters) {
        there->fewest += term.fewest;
        there->most += term.most;
        return;
    }
    for (unsigned i = equation->count++; i > at; i--)
        equation->terms[i] = equation->terms[i - 1];
    *there = term;
}

static int64_t divide_down(int64_t dividend, int64_t divisor)
{
    return dividend / divisor - (dividend % divisor < 0);
}

/* Whether the terms from `at` on may sum to a value in a range; with a step between clusters, if one is `owed`. */
static bool may_reach(struct equation *equation, unsigned at, int64_t least, int64_t most, bool owed)
{
    if (at == equation->count)
        return least <= 0 && most >= 0 && !owed;
    const struct term *term = &equation->terms[at];
    int64_t rest_least = 0, rest_most = 0;
    for (const struct term *later = term + 1; later < equation->terms + equation->count; later++) {
        rest_least += later->stride * later->fewest;
        rest_most += later->stride * later->most;
    }
    if (!term->stride)
        return may_reach(equation, at + 1, least, most, owed && !term->is_between_clusters);
    int64_t first = -divide_down(rest_most - least, term->stride), last = divide_down(most - rest_least, term->stride);
    for (int64_t steps = first > term->fewest ? first : term->fewest; steps <= last && steps <= term->most; steps++)
        if (++equation->tries > MOST_TRIES ||
            may_reach(equation, at + 1, least - steps * term->stride, most - steps * term->stride,
                      owed && !(steps && term->is_between_clusters)))
            return true;
    return false;
}

static void add_class(struct equation *equation, const struct owned_run *owned, int sign, bool to_itself)
{
    const struct footprint *footprint = owned->footprint;
    for (unsigned axis = 0; footprint->members && axis < 3; axis++) {
        int64_t reach = footprint->members->extents[axis] - 1;
        add_term(equation, (struct term){sign * footprint->offsets[owned->run.segment].per_axis[axis],
                                         to_itself ? -reach : 0, reach, to_itself});
    }
}

static bool may_meet(const struct owned_run *a, const struct owned_run *b)
{
    struct equation equation = {0};
    /* Where both move alike, only the distance between two members counts, and that must not be 0. */
    bool move_alike = a->footprint == b->footprint && (!a->footprint->members || a->run.segment == b->run.segment);
    add_class(&equation, a, 1, move_alike);
    if (!move_alike)
        add_class(&equation, b, -1, false);
    add_term(&equation, (struct term){a->run.stride_bytes, .most = a->run.repeats});
    add_term(&equation, (struct term){-(int64_t)b->run.stride_bytes, .most = b->run.repeats});
    int64_t distance = (int64_t)(b->run.address - a->run.address);
    return may_reach(&equation, 0, distance - a->run.size_bytes + 1, distance + b->run.size_bytes - 1, move_alike);
}

bool lattices_are_apart(const struct owned_run *runs, size_t count)
{
    if (count > MOST_RUNS)
        return false;
    for (const struct owned_run *a = runs; a < runs + count; a++) {
        const struct footprint *footprint = a->footprint;
        if (footprint->members && (footprint->members->list || footprint->offsets[a->run.segment].at))
            return false;
        for (const struct owned_run *b = runs; b <= a; b++)
            if (touches_conflict(a->run.touch, b->run.touch) && may_meet(a, b))
                return false;
    }
    return true;
}
