/* Blocks that signal to each other: the second order, and races that change nothing. */
#include "tests/engine/scene.h"

enum { WORDS = 4096, WARP = 32 };

static struct scene *open_signals(const char *body, uint32_t blocks, uint32_t threads)
{
    struct scene *scene = scene_open("", body, blocks, threads);
    scene->arguments.a = scene_buffer(scene, WORDS)->allocation.base;
    scene->arguments.b = scene_buffer(scene, WORDS)->allocation.base;
    scene->arguments.n = scene->launch.resident_blocks = blocks;
    return scene;
}

#define LOCKED_COUNT                                                                                 \
    "LOCK: atom.acquire.gpu.global.cas.b32 %r1, [%a], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra LOCK;" \
    "ld.global.u32 %r0, [%b]; add.u32 %r0, %r0, 1; st.global.u32 [%b], %r0; st.release.gpu.global.u32 [%a], 0;"

static void no_budget_leaves_out_the_second_order(void **state)
{
    unsigned hazards = 0;
    (void)state;
    for (uint64_t budget = 16; budget < DEFAULT_BUDGET_STEPS; budget *= 2) {
        struct scene *scene = open_signals("setp.eq.u32 %p2, %c, 0; @%p2 st.global.u32 [%b], 9;" LOCKED_COUNT, 8, 1);
        scene->options.budget_steps = budget;
        const enum verdict verdict = scene_rehearse(scene).verdict;
        assert_int_not_equal(verdict, VERDICT_CLEAN);
        hazards += verdict == VERDICT_HAZARD;
    }
    assert_int_not_equal(hazards, 0);
}

/* The first block waits for %m of the others, and reads what the second and the last have written. */
static void a_lock_hides_no_wait_for_too_few(void **state)
{
    enum { BLOCKS = 17 };
    static const char body[] =
        "setp.eq.u32 %p0, %c, 0; @%p0 bra GATHER;" LOCKED_COUNT
        "mad.wide.u32 %rd0, %c, 4, %b; st.global.u32 [%rd0], %c; red.release.gpu.global.add.u32 [%a+128], 1; ret;"
        "GATHER: ld.acquire.gpu.global.u32 %r1, [%a+128]; setp.lt.u32 %p1, %r1, %m; @%p1 bra GATHER;"
        "ld.global.u32 %r0, [%b+4]; ld.global.u32 %r1, [%b+64]; add.u32 %r0, %r0, %r1; st.global.u32 [%b+256], %r0;";
    (void)state;
    struct scene *scene = open_signals(body, BLOCKS, 1);
    scene->arguments.m = BLOCKS - 1;
    expect_clean(scene);
    scene->arguments.m = BLOCKS - 2;
    expect_hazard(scene, RULE_GLOBAL_RACE);
}

/* The first block reads a word and raises 32 flags. The second polls them, a lane each, and then overwrites the word.
 */
#define LOOK(flag_of_lane)                                                                              \
    "setp.eq.u32 %p2, %t, 0; setp.ne.u32 %p0, %c, 0; @%p0 bra LOOK;"                                    \
    "ld.global.u32 %r0, [%b]; @%p2 st.global.u32 [%b+128], %r0; bar.sync 0;"                            \
    "mad.wide.u32 %rd0, %t, 4, %a; st.relaxed.gpu.global.u32 [%rd0], 1; ret;"                           \
    "LOOK:" flag_of_lane "mad.wide.u32 %rd0, %r2, 4, %a; AGAIN: ld.relaxed.gpu.global.u32 %r1, [%rd0];" \
    "setp.eq.u32 %p1, %r1, 0; vote.sync.any.pred %p1, %p1, -1; @%p1 bra AGAIN; @%p2 st.global.u32 [%b], 7;"

static void only_a_look_back_lets_a_write_follow_a_read_with_no_acquire(void **state)
{
    (void)state;
    expect_clean(open_signals(LOOK("sub.u32 %r2, 31, %t;"), 2, WARP));
    expect_hazard(open_signals(LOOK("mov.u32 %r2, %t;"), 2, WARP), RULE_GLOBAL_RACE);
    expect_hazard(open_signals(LOOK("mov.u32 %r2, 0;"), 2, WARP), RULE_GLOBAL_RACE);
}

/* The block with the second ticket reads a word that holds 0. */
#define BESIDE_A_READ(writes)                                                          \
    "atom.global.add.u32 %r1, [%a], 1; setp.eq.u32 %p0, %r1, 1; @%p0 bra READ;" writes \
    "ret; READ: ld.global.u32 %r0, [%b]; st.global.u32 [%b+128], %r0;"

static void a_read_races_only_with_writes_that_change_its_bytes(void **state)
{
    (void)state;
    expect_clean(open_signals(BESIDE_A_READ("st.global.u32 [%b], %r1;"), 2, 1));
    expect_hazard(open_signals(BESIDE_A_READ("st.global.u32 [%b], 256;"), 2, 1), RULE_GLOBAL_RACE);
    expect_hazard(open_signals(BESIDE_A_READ("st.global.u32 [%b], 1; st.global.u32 [%b], 0;"), 2, 1), RULE_GLOBAL_RACE);
    expect_hazard(open_signals(BESIDE_A_READ("st.global.u32 [%b], 0; red.global.add.u32 [%b], 1;"), 2, 1),
                  RULE_GLOBAL_RACE);
}

/* Each block waits until %m more than its own number have been counted, adds to a total, and is counted. */
#define IN_TURN(poll)                                                                                  \
    "add.s32 %r2, %c, %m; WAIT:" poll "; setp.lt.s32 %p1, %r1, %r2; @%p1 bra WAIT; fence.acq_rel.gpu;" \
    "ld.global.u32 %r0, [%b]; add.u32 %r0, %r0, 1; st.global.u32 [%b], %r0; red.release.gpu.global.add.u32 [%a], 1;"

/* Only one block is let in early, and it is far from those whose signals are held. */
static void a_wait_gets_no_more_order_than_it_asks_for(void **state)
{
    enum { BLOCKS = 600 };
    static const char *const bodies[] = {
#define ONE_EARLY(poll) "setp.eq.u32 %p0, %c, 400; selp.u32 %m, %m, 0, %p0;" IN_TURN(poll)
        ONE_EARLY("ld.volatile.global.u32 %r1, [%a]"), ONE_EARLY("ld.acquire.gpu.global.u32 %r1, [%a]"),
        ONE_EARLY("atom.global.add.u32 %r1, [%a], 0"), ONE_EARLY("atom.global.cas.b32 %r1, [%a], %r2, %r2")};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct scene *scene = open_signals(bodies[i], BLOCKS, 1);
        scene->launch.resident_blocks = RESIDENT_BLOCKS;
        expect_clean(scene);
        scene->arguments.m = UINT32_MAX;
        expect_hazard(scene, RULE_GLOBAL_RACE);
    }
}

static void a_chain_of_waits_costs_steps_in_proportion_to_its_length(void **state)
{
    enum { BLOCKS = 2000, STEPS_A_BLOCK = 250 };
    struct scene *scene = open_signals(IN_TURN("ld.acquire.gpu.global.u32 %r1, [%a]"), BLOCKS, 1);
    (void)state;
    scene->launch.resident_blocks = BLOCKS;
    assert_in_range(expect_clean(scene).steps, BLOCKS, BLOCKS * STEPS_A_BLOCK);
}

/* A block that finds the other's flag down after raising its own writes a word. The loop makes the poll a wait. */
#define EXCLUSION(fence)                                                                   \
    "mad.wide.u32 %rd0, %c, 4, %a; xor.b32 %r2, %c, 1; mad.wide.u32 %rd1, %r2, 4, %a;"     \
    "st.relaxed.gpu.global.u32 [%rd0], 1;" fence                                           \
    "WAIT: ld.relaxed.gpu.global.u32 %r1, [%rd1]; setp.eq.u32 %p1, %r1, 9; @%p1 bra WAIT;" \
    "setp.eq.u32 %p1, %r1, 0; @%p1 st.global.u32 [%b], %c;"

/* The third block learns from the second that the first has moved the flag on, and may not see its first value. */
static const char relay[] =
    "setp.eq.u32 %p0, %c, 0; @%p0 st.global.u32 [%b], 5; @%p0 st.release.gpu.global.u32 [%a], 1; @%p0 ret;"
    "sub.u32 %r2, %c, 1; mad.wide.u32 %rd0, %r2, 4, %a;"
    "WAIT: ld.acquire.gpu.global.u32 %r1, [%rd0]; setp.eq.u32 %p1, %r1, 0; @%p1 bra WAIT;"
    "st.release.gpu.global.u32 [%rd0+4], 1;"
    "CHECK: ld.relaxed.gpu.global.u32 %r1, [%a]; setp.eq.u32 %p1, %r1, 9; @%p1 bra CHECK;"
    "setp.eq.u32 %p1, %r1, 0; @%p1 st.global.u32 [%b+65536], 1;";

static void no_wait_sees_a_value_that_the_memory_model_forbids(void **state)
{
    (void)state;
    expect_clean(open_signals(relay, 3, 1));
    expect_clean(open_signals(EXCLUSION("fence.sc.gpu;"), 2, 1));
    expect_hazard(open_signals(EXCLUSION(""), 2, 1), RULE_GLOBAL_RACE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_budget_leaves_out_the_second_order),
                                       cmocka_unit_test(a_lock_hides_no_wait_for_too_few),
                                       cmocka_unit_test(a_wait_gets_no_more_order_than_it_asks_for),
                                       cmocka_unit_test(a_chain_of_waits_costs_steps_in_proportion_to_its_length),
                                       cmocka_unit_test(no_wait_sees_a_value_that_the_memory_model_forbids),
                                       cmocka_unit_test(only_a_look_back_lets_a_write_follow_a_read_with_no_acquire),
                                       cmocka_unit_test(a_read_races_only_with_writes_that_change_its_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
