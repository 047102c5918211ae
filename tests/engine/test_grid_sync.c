/* Grids that meet at grid.sync(): in a sample, class by class, and all together. */
#include "base/written.h"
#include "tests/engine/scene.h"

#include <stdio.h>

enum { THREADS = 64, BLOCKS = 200 };

/* As cooperative groups has it: the top bit of a counter in the driver's workspace flips once all have arrived. */
#define GRID_SYNC_OF(before, release, acquire, spin, after)                                                     \
    "{ " before " setp.ne.u32 %p1, %t, 0; @%p1 bra MET; mov.u32 %r0, %envreg2; mov.u32 %r1, %envreg1;\n"        \
    "mov.b64 %rd0, {%r0, %r1}; mov.u32 %r2, %nctaid.x; sub.u32 %r2, 0x80000001, %r2; setp.eq.u32 %p2, %c, 0;\n" \
    "selp.u32 %r2, %r2, 1, %p2; atom.add." release ".u32 %r3, [%rd0+4], %r2;\n"                                 \
    "SPIN: ld." acquire ".u32 %r4, [%rd0+4]; xor.b32 %r5, %r4, %r3; setp.ge.s32 %p3, %r5, 0; " spin "\n"        \
    "MET: " after " }\n"
#define BARRIER "bar.sync 0;"
#define SPIN "@%p3 bra SPIN;"
#define GRID_SYNC GRID_SYNC_OF(BARRIER, "release.gpu", "acquire.gpu", SPIN, BARRIER)

#define STORE_OWN "mad.wide.u32 %rd1, %i, 4, %a; st.global.u32 [%rd1], %i;\n"
#define LOAD_OTHERS(how) "xor.b32 %r6, %i, 64; mad.wide.u32 %rd2, %r6, 4, %a; ld.global" how ".u32 %r7, [%rd2];\n"
#define KEEP "mad.wide.u32 %rd3, %i, 4, %b; st.global.u32 [%rd3], %r7;\n"
#define PASS_ON STORE_OWN GRID_SYNC LOAD_OTHERS("") KEEP

static struct scene *open_grid(const char *body, uint32_t blocks)
{
    struct scene *scene = scene_open("", body, blocks, THREADS);
    scene->launch.cooperative = true;
    scene->arguments.a = scene_buffer(scene, blocks * THREADS)->allocation.base;
    scene->arguments.b = scene_buffer(scene, blocks * THREADS)->allocation.base;
    return scene;
}

static void a_block_that_skips_a_grid_sync_is_found_in_a_sample(void **state)
{
    enum { MANY = 1000 };
    struct scene *scene = scene_open("", GRID_SYNC "setp.eq.u32 %p0, %c, %n; @%p0 ret;" GRID_SYNC, MANY, THREADS);
    (void)state;
    scene->launch.cooperative = true;
    scene->options.blocks = REHEARSE_SAMPLE;
    scene->options.budget_steps = 200000;
    scene->arguments.n = MANY;
    assert_in_range(expect_partial(scene, "sample").blocks_covered, 1, MANY - 1);
    scene->arguments.n = MANY / 3;
    assert_in_range(expect_hazard(scene, RULE_DEADLOCK).blocks_rehearsed, 1, MANY - 1);
}

static void every_grid_sync_orders_a_sample_and_the_grid(void **state)
{
    enum { MANY = 1000 };
    static const char *const bodies[] = {PASS_ON GRID_SYNC PASS_ON GRID_SYNC PASS_ON,
                                         PASS_ON GRID_SYNC PASS_ON PASS_ON};
    (void)state;
    for (size_t racy = 0; racy < 2; racy++) {
        struct scene *scene = scene_open("", bodies[racy], MANY, THREADS);
        scene->launch.cooperative = true;
        scene->options.blocks = REHEARSE_SAMPLE;
        scene->options.budget_steps = 200000;
        scene->arguments.a = scene_range(scene, MANY * THREADS)->allocation.base;
        scene->arguments.b = scene_range(scene, MANY * THREADS)->allocation.base;
        struct rehearsal result = racy ? expect_hazard(scene, RULE_GLOBAL_RACE) : expect_partial(scene, "sample");
        assert_in_range(result.blocks_rehearsed, 2, MANY - 1);
        scene->options = (struct rehearsal_options){.budget_steps = DEFAULT_BUDGET_STEPS};
        result = racy ? expect_hazard(scene, RULE_GLOBAL_RACE) : expect_clean(scene);
        assert_int_equal(result.blocks_covered, MANY);
    }
}

static void a_few_leaders_stand_for_the_grid(void **state)
{
    (void)state;
    struct rehearsal result = expect_clean(open_grid(PASS_ON GRID_SYNC PASS_ON, BLOCKS));
    assert_int_equal(result.blocks_covered, BLOCKS);
    assert_in_range(result.blocks_rehearsed, 1, BLOCKS / 10);
}

static void a_call_that_lacks_a_part_orders_nothing(void **state)
{
#define PASS_ON_WITH(...) STORE_OWN GRID_SYNC_OF(__VA_ARGS__) LOAD_OTHERS("") KEEP
    static const char *const bodies[] = {
        PASS_ON_WITH("", "release.gpu", "acquire.gpu", SPIN, BARRIER),
        PASS_ON_WITH(BARRIER, "relaxed.gpu", "acquire.gpu", SPIN, BARRIER),
        PASS_ON_WITH(BARRIER, "release.cta", "acquire.gpu", SPIN, BARRIER),
        PASS_ON_WITH(BARRIER, "release.gpu", "acquire.cta", SPIN, BARRIER),
        PASS_ON_WITH(BARRIER, "release.gpu", "acquire.gpu", "@%p3 bar.warp.sync 1;", BARRIER),
        PASS_ON_WITH(BARRIER, "release.gpu", "acquire.gpu", SPIN, ""),
        PASS_ON_WITH(BARRIER "mad.wide.u32 %rd1, %i, 4, %a; st.global.u32 [%rd1], %t;", "release.gpu", "acquire.gpu",
                     SPIN, BARRIER),
        STORE_OWN GRID_SYNC LOAD_OTHERS(".nc") KEEP,
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        expect_hazard(open_grid(bodies[i], BLOCKS), RULE_GLOBAL_RACE);
}

static void one_block_that_calls_it_less_often_is_found(void **state)
{
    struct scene *scene = open_grid(GRID_SYNC "setp.eq.u32 %p0, %c, %n; @%p0 ret;" GRID_SYNC, BLOCKS);
    (void)state;
    scene->arguments.n = BLOCKS;
    expect_clean(scene);
    scene->arguments.n = BLOCKS / 3;
    expect_hazard(scene, RULE_DEADLOCK);
}

static void an_index_that_another_block_has_written_is_followed(void **state)
{
    struct scene *scene =
        open_grid("setp.eq.u32 %p0, %i, %n; selp.u32 %r8, 1000000, %i, %p0; mad.wide.u32 %rd1, %i, 4, %a; "
                  "st.global.u32 [%rd1], %r8;" GRID_SYNC LOAD_OTHERS(
                      "") "xor.b32 %r7, %r7, 64; mad.wide.u32 %rd3, %r7, 4, %b; st.global.u32 [%rd3], 1;",
                  BLOCKS);
    (void)state;
    scene->arguments.n = UINT32_MAX;
    expect_clean(scene);
    scene->arguments.n = BLOCKS * THREADS / 3;
    expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
}

/* Even blocks read what they have written themselves, and odd ones what the block before them has. */
static void a_word_that_no_block_has_written_is_found(void **state)
{
    struct scene *scene =
        open_grid("setp.ne.u32 %p0, %c, %n; mad.wide.u32 %rd1, %i, 4, %a; @%p0 st.global.u32 [%rd1], %i;" GRID_SYNC
                  "shr.u32 %r6, %c, 1; mad.lo.u32 %r6, %r6, 128, %t; mad.wide.u32 %rd2, %r6, 4, %a; ld.global.u32 %r7, "
                  "[%rd2]; add.u32 %r7, %r7, 1;" KEEP,
                  BLOCKS);
    struct written_bytes *written = written_create(scene->buffers->allocation.size_bytes);
    (void)state;
    scene->buffers->allocation.written = written;
    scene->arguments.n = 1;
    expect_clean(scene);
    scene->arguments.n = BLOCKS / 2;
    expect_hazard(scene, RULE_GLOBAL_UNINITIALIZED);
    written_release(written);
}

/* Each step stores to, loads from or adds to the words of some block, perhaps in one block only. */
static void classes_agree_with_the_whole_grid(void **state)
{
    enum { FEW = 12, STEPS = 5 };
    static const char *const accesses[] = {"st.global.u32 [%rd1], %c;",
                                           "ld.global.u32 %r8, [%rd1]; @%p0 add.u32 %r7, %r7, %r8;",
                                           "red.global.add.u32 [%rd1], 1;"};
    unsigned by_classes = 0, hazards = 0;
    (void)state;
    FOR_SEEDS (seed, 150) {
        char body[8192];
        FILE *out = fmemopen(body, sizeof body, "w");
        fputs("mov.u32 %r7, 0;" GRID_SYNC, out);
        for (unsigned step = 0; step < STEPS; step++)
            fprintf(out,
                    "setp.%s.u32 %%p0, %%c, %u; add.u32 %%r6, %%c, %u; rem.u32 %%r6, %%r6, %d; mad.lo.u32 %%r6, %%r6, "
                    "%d, %%t;\n"
                    "mad.wide.u32 %%rd1, %%r6, 4, %%a; @%%p0 %s\n%s",
                    one_in(3) ? "eq" : "ne", random_below(2 * FEW), random_below(3), FEW, THREADS,
                    accesses[random_below(COUNT_OF(accesses))], one_in(4) ? "" : GRID_SYNC);
        fputs(KEEP, out);
        fclose(out);
        struct scene *scene = open_grid(body, FEW);
        const struct rehearsal quick = scene_rehearse(scene);
        scene->options.blocks = REHEARSE_ALL;
        const struct rehearsal plain = scene_rehearse(scene);
        assert_int_equal(quick.verdict, plain.verdict);
        assert_int_equal(quick.finding_count, plain.finding_count);
        by_classes += quick.verdict == VERDICT_CLEAN && quick.steps != plain.steps;
        hazards += quick.verdict == VERDICT_HAZARD;
    }
    assert_true(by_classes > 20 && hazards > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_that_skips_a_grid_sync_is_found_in_a_sample),
        cmocka_unit_test(every_grid_sync_orders_a_sample_and_the_grid),
        cmocka_unit_test(a_few_leaders_stand_for_the_grid),
        cmocka_unit_test(a_call_that_lacks_a_part_orders_nothing),
        cmocka_unit_test(one_block_that_calls_it_less_often_is_found),
        cmocka_unit_test(an_index_that_another_block_has_written_is_followed),
        cmocka_unit_test(a_word_that_no_block_has_written_is_found),
        cmocka_unit_test(classes_agree_with_the_whole_grid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
