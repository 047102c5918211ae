/* Global memory: races and waits between the blocks of a launch, and unwritten bytes. */
#include "base/written.h"
#include "tests/engine/scene.h"

enum { THREADS = 64, STRIPES = 40, WORDS = 256 };

/* Every block writes the same values to 40 stripes of `a`, except to word %m of stripe %n. */
static const char redundant_writes[] =
    "mov.u32 %r0, 0; LOOP: mad.lo.u32 %r1, %r0, 128, %t; mad.wide.u32 %rd0, %r1, 4, %a;\n"
    "setp.eq.u32 %p0, %r0, %n; setp.eq.and.u32 %p0, %t, %m, %p0; selp.u32 %r2, %c, %r1, %p0;\n"
    "st.global.u32 [%rd0], %r2; add.u32 %r0, %r0, 1; setp.lt.u32 %p1, %r0, 40; @%p1 bra LOOP;";

/* Every block reads those stripes, which the first also writes, and uses only that word. */
static const char dropped_reads[] =
    "mov.u32 %r0, 0; mad.wide.u32 %rd1, %i, 4, %b; setp.eq.u32 %p2, %c, 0;\n"
    "LOOP: mad.lo.u32 %r1, %r0, 128, %t; mad.wide.u32 %rd0, %r1, 4, %a; ld.global.u32 %r2, [%rd0];\n"
    "setp.eq.u32 %p0, %r0, %n; setp.eq.and.u32 %p0, %t, %m, %p0; @%p0 st.global.u32 [%rd1], %r2;\n"
    "@%p2 st.global.u32 [%rd0], 1; add.u32 %r0, %r0, 1; setp.lt.u32 %p1, %r0, 40; @%p1 bra LOOP;";

static struct scene *open_stripes(const char *body, uint32_t blocks)
{
    struct scene *scene = scene_open("", body, blocks, THREADS);
    scene->arguments.a = scene_buffer(scene, 2 * THREADS * STRIPES)->allocation.base;
    scene->arguments.b = scene_range(scene, THREADS * blocks)->allocation.base;
    scene->arguments.n = STRIPES;
    return scene;
}

static void harmless_overlaps_hide_no_race(void **state)
{
    static const char *const bodies[] = {redundant_writes, dropped_reads};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct scene *scene = open_stripes(bodies[i], 5);
        expect_clean(scene);
        FOR_SEEDS (seed, 10) {
            scene->arguments.n = random_below(STRIPES);
            scene->arguments.m = random_below(THREADS);
            expect_hazard(scene, RULE_GLOBAL_RACE);
        }
    }
}

static void one_block_of_many_that_disagrees_on_a_flag_is_found(void **state)
{
    enum { BLOCKS = 3000 };
    struct scene *scene =
        open_stripes("setp.eq.u32 %p0, %c, %m; selp.u32 %r0, 2, 1, %p0; st.global.u32 [%a], %r0;", BLOCKS);
    (void)state;
    scene->options.blocks = REHEARSE_ALL;
    scene->arguments.m = BLOCKS;
    expect_clean(scene);
    scene->arguments.m = BLOCKS / 3;
    expect_hazard(scene, RULE_GLOBAL_RACE);
}

/* One thread of a block watches the flag of the block before, and tells the others through shared memory. */
static void a_sample_that_waits_through_shared_memory_gives_way_to_the_whole_grid(void **state)
{
    enum { BLOCKS = 100, FEW_STEPS = 100000 };
    struct scene *scene = open_stripes(
        ".shared .u32 seen; setp.eq.u32 %p0, %t, 0; mad.wide.u32 %rd0, %c, 4, %a; setp.eq.u32 %p1, %c, 0; @%p1 bra "
        "GO;\n"
        "SPIN: @%p0 atom.global.acquire.gpu.add.u32 %r0, [%rd0+-4], 0; @%p0 st.shared.u32 [seen], %r0; bar.sync 0;\n"
        "ld.shared.u32 %r1, [seen]; bar.sync 0; setp.eq.u32 %p2, %r1, 0; @%p2 bra SPIN;\n"
        "GO: @%p0 atom.global.release.gpu.exch.b32 %r2, [%rd0], 1;",
        BLOCKS);
    (void)state;
    struct rehearsal result = expect_clean(scene);
    assert_int_equal(result.blocks_rehearsed, BLOCKS);
    assert_in_range(result.steps, 1, FEW_STEPS);
}

static struct scene *open_with_buffers(const char *body, uint32_t blocks)
{
    struct scene *scene = scene_open("", body, blocks, THREADS);
    scene->arguments.a = scene_buffer(scene, WORDS)->allocation.base;
    scene->arguments.b = scene_buffer(scene, WORDS)->allocation.base;
    return scene;
}

/* Nothing has written `a`. The kernel is right if %n is THREADS, and uses unwritten bytes if it is one less. */
static void expect_use_of_unwritten(const char *body)
{
    struct scene *scene = open_with_buffers(body, 1);
    struct written_bytes *written = written_create(WORDS * sizeof(uint32_t));
    scene->buffers[0].allocation.written = written;
    scene->arguments.n = THREADS;
    expect_clean(scene);
    scene->arguments.n--;
    expect_hazard(scene, RULE_GLOBAL_UNINITIALIZED);
    written_release(written);
}

#define OWN_WORDS "mad.wide.u32 %rd0, %t, 4, %a; mad.wide.u32 %rd1, %t, 4, %b; setp.lt.u32 %p0, %t, %n;\n"

static void a_noncoherent_load_must_not_follow_a_write(void **state)
{
#define WRITE_THEN_LOAD(form) \
    OWN_WORDS "st.global.u32 [%rd0], %t; bar.sync 0; ld.global" form ".u32 %r0, [%a+4]; st.global.u32 [%rd1], %r0;"
    (void)state;
    expect_hazard(open_with_buffers(WRITE_THEN_LOAD(".nc"), 1), RULE_GLOBAL_RACE);
    expect_clean(open_with_buffers(WRITE_THEN_LOAD(".nc.L1::no_allocate"), 1));
}

/* Every block marks the same scattered words. Block %n then does something else to one of them. */
static void blocks_may_all_store_one_constant(void **state)
{
#define MARKS_THEN(other) \
    "mad.wide.u32 %rd0, %t, 8, %a; mov.u32 %r1, 1; st.global.u32 [%rd0], %r1; setp.eq.u32 %p0, %c, %n; @%p0 " other
    enum { MANY_BLOCKS = 20000 };
    static const char *const racy[] = {MARKS_THEN("st.global.u32 [%rd0], 2;"), MARKS_THEN("st.global.u8 [%rd0+1], 1;"),
                                       MARKS_THEN("red.global.add.u32 [%rd0], 1;"),
                                       MARKS_THEN("ld.global.u32 %r0, [%a]; @%p0 red.global.add.u32 [%b], %r0;")};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(racy); i++) {
        struct scene *scene = open_with_buffers(racy[i], MANY_BLOCKS);
        scene->options.blocks = REHEARSE_CLASSES;
        scene->arguments.n = MANY_BLOCKS;
        expect_clean(scene);
        scene->arguments.n = 7;
        scene->launch.grid[0] = 20;
        expect_hazard(scene, RULE_GLOBAL_RACE);
    }
}

static void a_sum_may_be_cleared_by_its_own_launch(void **state)
{
    (void)state;
    expect_use_of_unwritten(OWN_WORDS "@%p0 st.global.u32 [%rd0], 0; red.global.add.u32 [%rd0], 1;");
}

static void copied_bytes_stay_unwritten_until_they_are_replaced(void **state)
{
    (void)state;
    expect_use_of_unwritten(OWN_WORDS
                            "ld.global.u32 %r0, [%rd0]; st.global.u32 [%rd1], %r0; @%p0 st.global.u32 [%rd1], 0;\n"
                            "ld.global.u32 %r1, [%rd1]; add.u32 %r1, %r1, 1; st.global.u32 [%rd1], %r1;");
}

/* The first warp writes, and fences only after the barrier that lets the second signal. */
static void a_fence_serves_no_signal_that_it_does_not_precede(void **state)
{
#define PUBLISH(before, after)                                                                                      \
    "setp.eq.u32 %p0, %i, 0; setp.eq.u32 %p1, %i, 32; setp.eq.u32 %p2, %i, 64;\n"                                   \
    "@%p0 st.global.u32 [%a], 1;" before "bar.sync 0;" after "@%p1 st.relaxed.gpu.global.u32 [%b], 1; @!%p2 ret;\n" \
    "SPIN: ld.acquire.gpu.global.u32 %r0, [%b]; setp.eq.u32 %p3, %r0, 0; @%p3 bra SPIN;\n"                          \
    "ld.global.u32 %r1, [%a]; st.global.u32 [%b+4], %r1;"
    (void)state;
    expect_clean(open_with_buffers(PUBLISH("@%p0 fence.gpu;", ""), 2));
    expect_hazard(open_with_buffers(PUBLISH("", "@%p0 fence.gpu;"), 2), RULE_GLOBAL_RACE);
}

/* While a lane of the first block waits, its neighbour goes on past the signal, and writes. */
static void a_release_does_not_cover_lanes_that_ran_ahead(void **state)
{
    (void)state;
    expect_hazard(open_with_buffers(
                      "setp.ne.u32 %p0, %i, 0; @%p0 bra OTHERS;\n"
                      "FIRST: ld.acquire.gpu.global.u32 %r0, [%b]; setp.eq.u32 %p1, %r0, 0; @%p1 bra FIRST;\n"
                      "st.release.gpu.global.u32 [%b+4], 1;\n"
                      "OTHERS: setp.eq.u32 %p2, %i, 1; @%p2 st.global.u32 [%a], 1; setp.ne.u32 %p3, %i, 64; @%p3 ret;\n"
                      "st.release.gpu.global.u32 [%b], 1;\n"
                      "SECOND: ld.acquire.gpu.global.u32 %r1, [%b+4]; setp.eq.u32 %p4, %r1, 0; @%p4 bra SECOND;\n"
                      "ld.global.u32 %r2, [%a]; st.global.u32 [%b+8], %r2;",
                      2),
                  RULE_GLOBAL_RACE);
}

static void a_volatile_update_is_lost_even_if_its_value_steers(void **state)
{
    (void)state;
    expect_hazard(
        open_with_buffers("and.b32 %r0, %t, 31; setp.ne.u32 %p0, %r0, 0; @%p0 ret;\n"
                          "ld.volatile.global.u32 %r1, [%a]; add.u32 %r2, %r1, 1; st.volatile.global.u32 [%a], %r2;\n"
                          "mad.wide.u32 %rd0, %r1, 4, %b; st.global.u32 [%rd0], 1;",
                          1),
        RULE_GLOBAL_RACE);
}

static void a_block_deadlocks_though_another_waits_for_its_flag(void **state)
{
    (void)state;
    expect_hazard(
        open_with_buffers("setp.eq.u32 %p0, %c, 1; @%p0 bra JAM;\n"
                          "SPIN: ld.acquire.gpu.global.u32 %r0, [%b]; setp.eq.u32 %p1, %r0, 0; @%p1 bra SPIN; ret;\n"
                          "JAM: bar.sync 1, 96; st.release.gpu.global.u32 [%b], 1;",
                          2),
        RULE_DEADLOCK);
}

/* One warp fills a tile of 512 bytes. `lanes` stores 16 of them from %r1 to %rd0, and `waiters` wait for that. */
static struct scene *storing_in_bulk(const char *change, const char *lanes, const char *waiters, const char *then)
{
    struct arena arena = {0};
    struct scene *scene = scene_open(
        "",
        arena_format(&arena,
                     ".shared .align 16 .u32 tile[128]; mov.u32 %%r1, tile; mad.lo.u32 %%r2, %%t, 16, %%r1;\n"
                     "st.shared.v4.u32 [%%r2], {%%t, %%t, %%t, %%t}; fence.proxy.async; bar.sync 0;\n"
                     "mad.wide.u32 %%rd0, %%c, 1024, %%a; setp.eq.u32 %%p0, %%t, 0; %s\n"
                     "%s cp.async.bulk.global.shared::cta.bulk_group [%%rd0], [%%r1], 16; cp.async.bulk.commit_group;\n"
                     "%s cp.async.bulk.wait_group 0; bar.sync 0; %s cp.async.bulk.wait_group 0;",
                     change, lanes, waiters, then),
        8, 32);
    arena_release(&arena);
    scene->arguments.a = scene_buffer(scene, 8 * 256)->allocation.base;
    return scene;
}

static void a_warp_may_repeat_one_bulk_store(void **state)
{
#define OVERWRITE "fence.proxy.async; @%p0 st.global.u32 [%rd0], 7;"
    (void)state;
    assert_int_equal(expect_clean(storing_in_bulk("", "", "", "")).blocks_rehearsed, 1);
    expect_clean(storing_in_bulk("", "", "", OVERWRITE));
    expect_clean(storing_in_bulk("", "@%p0", "@%p0", OVERWRITE));
    /* The other lanes' copies are still in flight. */
    expect_hazard(storing_in_bulk("", "", "@%p0", OVERWRITE), RULE_GLOBAL_RACE);
    expect_hazard(storing_in_bulk("", "", "@%p0", "st.shared.u32 [%r2], 77;"), RULE_OVERWRITE_IN_FLIGHT);
    /* One lane's source differs; and then its target does, but not in the first block. */
    expect_hazard(storing_in_bulk("setp.eq.u32 %p1, %t, 9; @%p1 add.u32 %r1, %r1, 16;", "", "", ""), RULE_GLOBAL_RACE);
    expect_hazard(
        storing_in_bulk("setp.eq.u32 %p1, %t, 9; selp.s32 %r3, -1024, 0, %p1; mad.wide.s32 %rd0, %c, %r3, %rd0;"
                        "mad.lo.u32 %r1, %c, 16, %r1;",
                        "", "", ""),
        RULE_GLOBAL_RACE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(harmless_overlaps_hide_no_race),
        cmocka_unit_test(one_block_of_many_that_disagrees_on_a_flag_is_found),
        cmocka_unit_test(a_sample_that_waits_through_shared_memory_gives_way_to_the_whole_grid),
        cmocka_unit_test(a_noncoherent_load_must_not_follow_a_write),
        cmocka_unit_test(a_warp_may_repeat_one_bulk_store),
        cmocka_unit_test(blocks_may_all_store_one_constant),
        cmocka_unit_test(a_sum_may_be_cleared_by_its_own_launch),
        cmocka_unit_test(copied_bytes_stay_unwritten_until_they_are_replaced),
        cmocka_unit_test(a_fence_serves_no_signal_that_it_does_not_precede),
        cmocka_unit_test(a_release_does_not_cover_lanes_that_ran_ahead),
        cmocka_unit_test(a_volatile_update_is_lost_even_if_its_value_steers),
        cmocka_unit_test(a_block_deadlocks_though_another_waits_for_its_flag),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
