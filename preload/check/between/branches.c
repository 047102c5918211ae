/* Compares the nodes of a graph that no path connects. Each is compared as it is issued, while its memory is live. */
#include "preload/check/between/between.h"

enum { MOST_GRAPH_STEPS = 8192, WORD_BITS = 64 };

void branches_open(struct branches *branches, const struct graph_nodes *nodes)
{
    const size_t count = nodes->step_count, words = count / WORD_BITS + 1;
    *branches = (struct branches){nodes, words, .ancestors = NULL};
    if (count <= MOST_GRAPH_STEPS) {
        branches->ancestors = calloc(count * words + 1, sizeof *branches->ancestors);
        branches->operations = (struct operation **)calloc(count + 1, sizeof *branches->operations);
    }
    if (branches->ancestors && branches->operations)
        return;
    branches_close(branches);
    reporter_note(process_reporter(), "the branches of a graph are compared with each other only up to %d nodes",
                  MOST_GRAPH_STEPS);
}

static bool has(const uint64_t *set, size_t step)
{
    return set[step / WORD_BITS] >> step % WORD_BITS & 1;
}

static void add(uint64_t *set, size_t step)
{
    set[step / WORD_BITS] |= UINT64_C(1) << step % WORD_BITS;
}

/* Goes back along programmatic edges, for as long as each kernel triggers before it waits. */
static void compare_overtaken(const struct branches *branches, size_t index)
{
    struct operation *later = branches->operations[index], *earlier;
    size_t before = branches->nodes->steps[index].early_after;
    for (unsigned count = 0; count < MOST_OVERTAKEN && before < index && (earlier = branches->operations[before]);
         count++) {
        if (operations_may_conflict(earlier, later))
            stream_race_check(earlier, later, RIVALS_BY_EARLY_START);
        if (!earlier->effects || !earlier->effects->triggers_first)
            return;
        before = branches->nodes->steps[before].early_after;
    }
}

void branches_compare(const struct branches *branches, size_t index)
{
    const struct graph_step *step = &branches->nodes->steps[index];
    /* A step that waits for what we cannot follow is the last bit of its own set, and so of all that come after it. */
    const size_t opaque = branches->nodes->step_count, words = branches->words;
    struct operation *const *operations = branches->operations, *later = operations[index];
    uint64_t *own = branches->ancestors + index * words;
    for (size_t d = 0; d < step->dependency_count; d++)
        for (size_t word = 0; word < words; word++)
            own[word] |= branches->ancestors[step->dependencies[d] * words + word];
    add(own, index);
    if (step->kind == STEP_OPAQUE || step->kind == STEP_WAIT ||
        (later && later->effects && later->effects->waits_for_flags))
        add(own, opaque);
    for (size_t j = 0; later && !has(own, opaque) && j < index; j++)
        if (operations[j] && !has(own, j) && !has(branches->ancestors + j * words, opaque) &&
            operations_may_conflict(later, operations[j]))
            stream_race_check(operations[j], later, RIVALS_IN_GRAPH);
    if (later && later->effects)
        compare_overtaken(branches, index);
}

void branches_close(struct branches *branches)
{
    for (size_t i = 0; branches->operations && i < branches->nodes->step_count; i++)
        operation_release(branches->operations[i]);
    free((void *)branches->operations);
    free(branches->ancestors);
    *branches = (struct branches){0};
}
