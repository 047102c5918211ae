/* Warps under any control flow, whole or sliced, against a plain evaluation of one thread at a time. */
#include <string.h>

#include "base/lanes.h"
#include "tests/engine/maze.h"

enum { BLOCKS = 2, MOST_THREADS = 40, COUNTERS = 256, WIDE_INDEX_MASK = 0xfffffff };

static struct maze maze;
static struct maze_thread expected[BLOCKS * MOST_THREADS];

/* Returns how many words of `b` the launch needs. */
static uint32_t evaluate_launch(const struct scene *scene, uint32_t *counters)
{
    uint32_t threads = scene->launch.block[0], needed = 0;
    for (uint32_t i = 0; i < BLOCKS * threads; i++) {
        expected[i] = (struct maze_thread){.index_mask = scene->arguments.m, .counters = counters};
        maze_evaluate(&maze, i, i / threads + scene->arguments.n, &expected[i]);
        needed = expected[i].counters_needed > needed ? expected[i].counters_needed : needed;
    }
    return needed;
}

static struct scene *random_scene(uint32_t index_mask)
{
    maze_generate(&maze);
    struct scene *scene = maze_open(&maze, BLOCKS, one_in(2) ? WARP_LANES : 1 + random_below(MOST_THREADS));
    scene->arguments.a = scene_buffer(scene, COUNT_OF(expected) * MAZE_ROW_WORDS)->allocation.base;
    scene->arguments.n = random_bits();
    scene->arguments.m = index_mask;
    return scene;
}

/* The lanes of a thread's warp that reach the end of the kernel. */
static uint32_t survivors_beside(const struct maze_thread *block, uint32_t thread, uint32_t threads)
{
    uint32_t first = thread & -WARP_LANES, lanes = 0;
    for (uint32_t lane = 0; lane < WARP_LANES && first + lane < threads; lane++)
        lanes |= (uint32_t)!block[first + lane].exited << lane;
    return lanes;
}

static void expect_words(const struct scene *scene, const char *what, const uint32_t *found, const uint32_t *wanted,
                         size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (found[i] != wanted[i]) {
            scene_show(scene, NULL);
            fail_msg("word %zu of %s is %#x, not %#x", i, what, found[i], wanted[i]);
        }
}

static void execution_gives_each_threads_results_and_reconverges(void **state)
{
    (void)state;
    FOR_SEEDS (seed, 300) {
        uint32_t counters[COUNTERS] = {0};
        struct scene *scene = random_scene(COUNTERS - 1);
        const struct buffer *rows = &scene->buffers[0], *counted = scene_buffer(scene, COUNTERS);
        uint32_t threads = scene->launch.block[0];
        scene->arguments.b = counted->allocation.base;
        evaluate_launch(scene, counters);
        assert_int_equal(scene_execute(scene, 1 + seed % 2), FAULT_NONE);
        expect_words(scene, "the counters", counted->words, counters, COUNTERS);
        for (uint32_t first = 0; first < BLOCKS * threads; first += threads)
            for (uint32_t i = first; i < first + threads; i++) {
                uint32_t *row = expected[i].row;
                row[MAZE_LANES_WORD] = expected[i].exited ? 0 : survivors_beside(&expected[first], i - first, threads);
                expect_words(scene, "a thread's row", rows->words + i * MAZE_ROW_WORDS, row, MAZE_ROW_WORDS);
            }
    }
}

static void the_slice_finds_the_farthest_access_and_none_beyond(void **state)
{
    unsigned overruns = 0;
    (void)state;
    FOR_SEEDS (seed, 300) {
        struct scene *scene = random_scene(WIDE_INDEX_MASK);
        uint32_t needed = evaluate_launch(scene, NULL);
        struct buffer *counted = scene_range(scene, needed ? needed : 1);
        scene->arguments.b = counted->allocation.base;
        scene->options.schedule_seed = seed % 3;
        expect_clean(scene);
        if (needed < 2)
            continue;
        counted->allocation.size_bytes -= sizeof(uint32_t);
        expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
        overruns++;
    }
    assert_true(overruns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(execution_gives_each_threads_results_and_reconverges),
                                       cmocka_unit_test(the_slice_finds_the_farthest_access_and_none_beyond)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
