/* When a rehearsal may say clean or hazard, and when it must say partial. */
#include <stdio.h>
#include <string.h>

#include "tests/engine/scene.h"

enum { WORDS = 256 };

/* With `a` and `b` pointing to zeroed buffers 0 and 1. */
static struct scene *with_buffers(const char *top_level, const char *body, uint32_t blocks, uint32_t threads)
{
    struct scene *scene = scene_open(top_level, body, blocks, threads);
    scene->arguments.a = scene_buffer(scene, WORDS)->allocation.base;
    scene->arguments.b = scene_buffer(scene, WORDS)->allocation.base;
    return scene;
}

/* ---- The budget ---- */

static const char counted_loop[] = "mov.u32 %r0, 0;\n"
                                   "LOOP: ld.global.u32 %r1, [%a]; add.u32 %r0, %r0, 1;\n"
                                   "setp.lt.u32 %p0, %r0, %n; @%p0 bra LOOP;\n"
                                   "mad.wide.u32 %rd0, %m, 4, %b; ld.global.u32 %r1, [%rd0];";

static void a_spent_budget_gives_the_same_partial_verdict_each_time(void **state)
{
    struct scene *scene = with_buffers("", counted_loop, 4, 64);
    (void)state;
    scene->arguments.n = 1000;
    scene->arguments.m = WORDS;
    scene->options.budget_steps = 2000;
    struct rehearsal first = expect_partial(scene, "budget of 2000 steps");
    assert_in_range(first.steps, 1, 2 * scene->options.budget_steps);
    for (scene->options.jobs = 1; scene->options.jobs <= 4; scene->options.jobs++) {
        struct rehearsal again = expect_partial(scene, first.reason);
        assert_int_equal(again.steps, first.steps);
        assert_int_equal(again.blocks_rehearsed, first.blocks_rehearsed);
    }
    scene->options.blocks = REHEARSE_ALL;
    assert_int_equal(expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS).blocks_rehearsed, 4);
}

static void no_budget_hides_a_fault_behind_a_clean_verdict(void **state)
{
    struct scene *scene = with_buffers("", counted_loop, 3, 32);
    (void)state;
    scene->arguments.n = 10;
    scene->arguments.m = WORDS;
    for (scene->options.budget_steps = 0; scene->options.budget_steps < 300; scene->options.budget_steps++)
        assert_int_not_equal(scene_rehearse(scene).verdict, VERDICT_CLEAN);
    expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
}

/* Each read conflicts with the atomics of every other thread. */
static void a_word_that_all_threads_race_on_is_paid_for_from_the_budget(void **state)
{
    enum { THREADS = 256, ITERATIONS = 10, STEPS_OF_A_ITERATION = 100 };
    struct scene *scene = with_buffers("",
                                       ".shared .u32 hits; st.shared.u32 [hits], 0; bar.sync 0; \n"
                                       "LOOP: red.shared.add.u32 [hits], 1; ld.shared.u32 %r1, [hits];\n"
                                       "setp.lt.u32 %p0, %r1, %n; @%p0 bra LOOP;",
                                       1, THREADS);
    (void)state;
    scene->arguments.n = THREADS * ITERATIONS;
    assert_null(expect_hazard(scene, RULE_SHARED_RACE).reason);
    scene->options.budget_steps = ITERATIONS * STEPS_OF_A_ITERATION;
    assert_non_null(strstr(scene_rehearse(scene).reason, "budget"));
}

/* Every block has the same race, and block %m overruns. */
static void blocks_whose_races_are_not_followed_are_still_checked(void **state)
{
    enum { BLOCKS = 200 };
    struct scene *scene =
        with_buffers("",
                     ".shared .u32 word; st.shared.u32 [word], %t; ld.shared.u32 %r0, [word];"
                     "red.global.add.u32 [%a], %r0; setp.eq.u32 %p0, %c, %m; @%p0 st.global.u32 [%b+4096], 1;",
                     BLOCKS, 64);
    (void)state;
    scene->arguments.m = BLOCKS - 3;
    scene->options.blocks = REHEARSE_ALL;
    scene->options.budget_steps = 1000;
    const struct rehearsal result = scene_rehearse(scene);
    assert_non_null(strstr(result.reason, "not followed"));
    assert_int_equal(result.blocks_rehearsed, BLOCKS);
    uint64_t rules = 0;
    for (size_t i = 0; i < result.finding_count; i++)
        rules |= UINT64_C(1) << result.findings[i].rule;
    assert_int_equal(rules, UINT64_C(1) << RULE_SHARED_RACE | UINT64_C(1) << RULE_GLOBAL_OUT_OF_BOUNDS);
}

/* ---- What cannot be known ---- */

static void unknown_data_matters_only_where_it_steers(void **state)
{
    static const struct {
        const char *body, *reason;
    } cases[] = {
        {"ld.global.u32 %r0, [%a]; st.global.u32 [%b], %r0;", NULL},
        {"ld.global.u32 %r0, [%a]; mad.wide.u32 %rd0, %r0, 4, %b; st.global.u32 [%rd0], 1;", "an address depends"},
        {"ld.global.u32 %r0, [%a]; setp.ne.u32 %p0, %r0, 0; @%p0 bra END; st.global.u32 [%b], 1; END:", NULL},
        {"ld.global.u32 %r0, [%a]; setp.eq.u32 %p0, %r0, 0; @%p0 bra END; st.global.u32 [%b+4096], 1; END:",
         "a branch depends"},
        {"ld.global.u32 %r0, [%a]; setp.ne.u32 %p0, %r0, 0; @%p0 st.global.u32 [%b+4096], 1;", "a predicate depends"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scene *scene = with_buffers("", cases[i].body, 1, 1);
        expect_clean(scene);
        scene->buffers[0].words = NULL;
        if (cases[i].reason)
            expect_partial(scene, cases[i].reason);
        else
            expect_clean(scene);
    }
}

static void an_unmodelled_instruction_is_named_if_it_is_reached(void **state)
{
    struct scene *scene = with_buffers("",
                                       "mad.wide.u32 %rd0, %m, 4, %b; ld.global.u32 %r1, [%rd0];\n"
                                       "setp.eq.u32 %p0, %n, 0; @%p0 bra END; multimem.st.global.u32 [%rd0], %n; END:",
                                       1, 32);
    (void)state;
    assert_string_equal(kernel_unmodelled(scene->kernel), "multimem.st.global.u32");
    expect_clean(scene);
    scene->arguments.n = 1;
    expect_partial(scene, "multimem.st");
    assert_int_equal(scene_execute(scene, 1), FAULT_UNSUPPORTED);
    scene->arguments.m = WORDS;
    assert_non_null(strstr(expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS).reason, "multimem.st"));
}

static void calls_nest_up_to_a_stated_depth(void **state)
{
    enum { MAX_DEPTH = 1024 };
    struct scene *scene = with_buffers(
        ".func down(.param .u32 left, .param .u64 out) { .reg .b32 %left; .reg .b64 %out; .reg .pred %last;\n"
        "ld.param.u32 %left, [left]; ld.param.u64 %out, [out]; red.global.add.u32 [%out], 1;\n"
        "sub.u32 %left, %left, 1; setp.eq.u32 %last, %left, 0; @%last ret;\n"
        "{ .param .u32 x; .param .u64 y; st.param.u32 [x], %left; st.param.u64 [y], %out; call down, (x, y); } ret; }",
        "{ .param .u32 x; .param .u64 y; st.param.u32 [x], %n; st.param.u64 [y], %a; call down, (x, y); }", 1, 2);
    (void)state;
    scene->arguments.n = MAX_DEPTH;
    expect_clean(scene);
    assert_int_equal(scene_execute(scene, 1), FAULT_NONE);
    assert_int_equal(scene->buffers[0].words[0], 2 * MAX_DEPTH);
    scene->arguments.n++;
    expect_partial(scene, "deeper than 1024");
    assert_int_equal(scene_execute(scene, 1), FAULT_UNSUPPORTED);
}

/* ---- Waits ---- */

#define STARVED_MBARRIER                                                                                       \
    ".shared .align 8 .b64 full; setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [full], 2; bar.sync 0;" \
    "@%p0 mbarrier.arrive.shared.b64 _, [full]; mov.u32 %r0, 0; mov.u64 %rd0, %globaltimer;\n"                 \
    "SPIN: mbarrier.try_wait.parity.shared.b64 %p1, [full], 0; @%p1 bra DONE;\n"
#define GLOBAL_SPIN "SPIN: ld.acquire.gpu.global.u32 %r0, [%a]; setp.lt.u32 %p0, %r0, %n; @%p0 bra SPIN;"
#define COUNT_THIS_BLOCK "setp.eq.u32 %p1, %t, 0; @%p1 red.release.gpu.global.add.u32 [%a], 1;\n"

static void endless_waits_are_deadlocks(void **state)
{
    static const char *const bodies[] = {
        STARVED_MBARRIER "bra SPIN; DONE:",
        STARVED_MBARRIER "nanosleep.u32 100; bra SPIN; DONE:",
        "setp.lt.u32 %p0, %t, 32; @%p0 bar.sync 1, 64; @!%p0 bar.sync 2, 64;",
        ".shared .u32 flag; st.shared.u32 [flag], 0; bar.sync 0;\n"
        "SPIN: ld.volatile.shared.u32 %r0, [flag]; setp.eq.u32 %p0, %r0, 0; @%p0 bra SPIN;",
        COUNT_THIS_BLOCK "setp.eq.u32 %p2, %c, 0; @%p2 ret;" GLOBAL_SPIN,
        "LOCK: atom.global.cas.b32 %r0, [%a], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra LOCK;",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct scene *scene = with_buffers("", bodies[i], 2, 64);
        scene->arguments.n = 3;
        assert_int_equal(expect_hazard(scene, RULE_DEADLOCK).findings[0].fault, FAULT_HANG);
        assert_int_equal(scene_execute(scene, 2), FAULT_HANG);
    }
}

static void a_wait_with_a_time_out_is_no_deadlock(void **state)
{
    static const char *const bodies[] = {
        STARVED_MBARRIER "add.u32 %r0, %r0, 1; setp.lt.u32 %p2, %r0, %n; @%p2 bra SPIN; DONE:",
        STARVED_MBARRIER "mov.u64 %rd1, %globaltimer; sub.u64 %rd1, %rd1, %rd0; cvt.u64.u32 %rd2, %n;\n"
                         "setp.lt.u64 %p2, %rd1, %rd2; @%p2 bra SPIN; DONE:",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct scene *scene = with_buffers("", bodies[i], 1, 32);
        scene->arguments.n = 100;
        expect_clean(scene);
        assert_int_equal(scene_execute(scene, 1), FAULT_NONE);
        scene->arguments.n = UINT32_MAX;
        scene->options.budget_steps = 20000;
        assert_int_equal(scene_rehearse(scene).finding_count, 0);
    }
}

static void a_flag_that_others_may_set_is_no_deadlock(void **state)
{
    struct scene *scene = with_buffers("", GLOBAL_SPIN, 1, 32);
    (void)state;
    scene->arguments.n = 1;
    expect_partial(scene, "the host or another kernel may set");
    scene->buffers[0].words[0] = 1;
    expect_clean(scene);

    static const char *const waits[] = {
        "SPIN: atom.global.add.u32 %r0, [%a], 0; setp.lt.u32 %p0, %r0, %n; @%p0 bra SPIN;",
        "SPIN: atom.global.cas.b32 %r0, [%a], %n, 0; setp.ne.u32 %p0, %r0, %n; @%p0 bra SPIN;",
        "st.global.u32 [%a], 0;" GLOBAL_SPIN,
        COUNT_THIS_BLOCK GLOBAL_SPIN,
    };
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        scene = with_buffers("", waits[i], 1, 32);
        scene->arguments.n = 2;
        expect_partial(scene, "the host or another kernel may set");
    }

    scene = with_buffers("", COUNT_THIS_BLOCK GLOBAL_SPIN, 1, 32);
    scene->arguments.n = 2;
    scene->buffers[0].allocation.outside_writers = true;
    expect_partial(scene, "the host or another kernel may set");
}

static void a_spin_barrier_needs_its_whole_grid_resident(void **state)
{
    struct scene *scene = with_buffers("", COUNT_THIS_BLOCK GLOBAL_SPIN, RESIDENT_BLOCKS, 32);
    (void)state;
    scene->arguments.n = RESIDENT_BLOCKS;
    expect_clean(scene);
    scene->arguments.n = ++scene->launch.grid[0];
    expect_hazard(scene, RULE_DEADLOCK);
}

/* ---- Which blocks ---- */

#define FAULT_IF_P0 "@%p0 st.global.u32 [%a+1024], 1;"

static void one_faulty_block_in_a_million_is_found(void **state)
{
    enum { BLOCKS = 1000000, MOST_REHEARSED = 64 };
    static const char *const bodies[] = {
        "setp.eq.u32 %p0, %c, %n;" FAULT_IF_P0,
        "sub.u32 %r0, %c, %n; setp.lt.u32 %p0, %r0, 1;" FAULT_IF_P0,
        "mad.lo.u32 %r0, %n, %threads, %m; setp.eq.u32 %p0, %i, %r0;" FAULT_IF_P0,
        "mad.lo.u32 %r0, %n, %threads, %m; setp.ne.u32 %p1, %r0, %i; not.pred %p0, %p1;" FAULT_IF_P0,
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct scene *scene = with_buffers("", bodies[i], BLOCKS, 32);
        FOR_SEEDS (seed, 40) {
            scene->arguments.n = random_below(BLOCKS);
            scene->arguments.m = random_below(32);
            struct rehearsal result = expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
            assert_int_equal(result.findings[0].sites[0].block[0], scene->arguments.n);
            assert_in_range(result.blocks_rehearsed, 1, MOST_REHEARSED);
        }
        scene->arguments.n = BLOCKS;
        expect_clean(scene);
    }
}

static void the_block_that_goes_one_too_far_is_found(void **state)
{
    enum { BLOCKS = 20000, MOST_ITERATIONS = 40, MOST_REHEARSED = 12 };
#define VISIT "mad.wide.u32 %rd0, %r0, 4, %b; ld.global.u32 %r2, [%rd0];"
    static const struct {
        const char *body;
        uint32_t per_block, iterations;
    } cases[] = {
        {"mov.u32 %r0, %c; setp.gt.u32 %p0, %r0, %n; @%p0 ret;" VISIT, 1, 1},
        {"mov.u32 %r0, %c; mov.u32 %r1, %nctaid.x; LOOP: setp.gt.u32 %p0, %r0, %n; @%p0 bra END;" VISIT
         "add.u32 %r0, %r0, %r1; bra LOOP; END:",
         1, MOST_ITERATIONS},
        {"mov.u32 %r0, %i; mov.u32 %r1, %nctaid.x; add.u32 %r3, %n, 1; setp.ge.s32 %p1, %r0, %r3; @%p1 ret; LOOP:" VISIT
         "mad.lo.u32 %r0, %r1, %threads, %r0; setp.lt.s32 %p0, %r0, %r3; @%p0 bra LOOP;",
         32, MOST_ITERATIONS},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scene *scene = scene_open("", cases[i].body, BLOCKS, 32);
        struct allocation *items = &scene_range(scene, 1)->allocation;
        scene->arguments.b = items->base;
        scene->options.budget_steps = 100000;
        FOR_SEEDS (seed, 60) {
            scene->arguments.n = 1 + random_below(BLOCKS * cases[i].per_block * cases[i].iterations - 1);
            items->size_bytes = 4 * (uint64_t)scene->arguments.n;
            assert_in_range(expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS).blocks_rehearsed, 1, MOST_REHEARSED);
            items->size_bytes += 4;
            expect_clean(scene);
        }
    }
}

static void conditions_on_two_axes_are_met_together(void **state)
{
    enum { SIDE = 1000 };
    struct scene *scene = with_buffers(
        "", "mov.u32 %r0, %ctaid.y; setp.eq.u32 %p1, %c, %n; setp.eq.and.u32 %p0, %r0, %m, %p1;" FAULT_IF_P0, SIDE, 32);
    (void)state;
    scene->launch.grid[1] = SIDE;
    FOR_SEEDS (seed, 40) {
        scene->arguments.n = random_below(SIDE);
        scene->arguments.m = random_below(SIDE);
        assert_int_equal(expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS).findings[0].sites[0].block[1],
                         scene->arguments.m);
    }
}

/* ---- Bad reads ---- */

/* Each leaves in %r1 a value that may not be relied on. */
static const struct {
    const char *text;
    enum rule_id rule;
} bad_reads[] = {
    {"ld.shared.u32 %r1, [%r0];", RULE_SHARED_UNINITIALIZED},
    {"cp.async.ca.shared.global [%r0], [%a], 4; ld.shared.u32 %r1, [%r0]; cp.async.wait_all;", RULE_READ_BEFORE_WAIT},
    {"st.shared.u32 [%r0], %t; ld.shared.u32 %r1, [%r2];", RULE_SHARED_RACE},
    {"st.shared.u32 [%r0], %t; bar.sync 0; ld.shared.u32 %r1, [%r2]; st.shared.u32 [%r0], 99;", RULE_SHARED_RACE},
};

static struct scene *bad_read_then(size_t index, const char *use)
{
    char body[1024];
    snprintf(body, sizeof body,
             ".shared .align 4 .u32 tile[64]; mov.u32 %%r3, tile; mad.lo.u32 %%r0, %%t, 4, %%r3;\n"
             "xor.b32 %%r2, %%t, 32; mad.lo.u32 %%r2, %%r2, 4, %%r3; mad.wide.u32 %%rd0, %%t, 4, %%b;\n"
             "setp.eq.u32 %%p0, %%n, 0;\n%s\n%s",
             bad_reads[index].text, use);
    return with_buffers("", body, 1, 64);
}

static void a_bad_read_that_is_dropped_is_silent(void **state)
{
    static const char *const drops[] = {
        "",
        "add.u32 %r1, %r1, 1; mov.u32 %r1, %t; st.global.u32 [%rd0], %r1;",
        "selp.u32 %r1, 0, %r1, %p0; st.global.u32 [%rd0], %r1;",
        "@!%p0 st.global.u32 [%rd0], %r1;",
        "and.b32 %r1, %r1, 0; st.global.u32 [%rd0], %r1;",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(bad_reads); i++)
        for (size_t j = 0; j < COUNT_OF(drops); j++)
            expect_clean(bad_read_then(i, drops[j]));
}

static void a_bad_read_that_is_used_is_reported(void **state)
{
    static const char *const uses[] = {
        "st.global.u32 [%rd0], %r1;",
        "selp.u32 %r1, %r1, 0, %p0; st.global.u32 [%rd0], %r1;",
        "mul.f32 %r1, %r1, 0f00000000; st.global.u32 [%rd0], %r1;",
        "red.global.add.u32 [%b], %r1;",
        "shfl.sync.bfly.b32 %r1, %r1, 1, 31, -1; st.global.u32 [%rd0], %r1;",
        "st.shared.u32 [%r0], %r1; ld.shared.u32 %r4, [%r0]; st.global.u32 [%rd0], %r4;",
        ".local .u32 spill; st.local.u32 [spill], %r1; ld.local.u32 %r4, [spill]; st.global.u32 [%rd0], %r4;",
        "and.b32 %r1, %r1, 63; mad.wide.u32 %rd1, %r1, 4, %b; ld.global.u32 %r4, [%rd1];",
        "setp.eq.u32 %p1, %r1, 7; @%p1 bra END; st.global.u32 [%rd0], 1; END:",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(bad_reads); i++)
        for (size_t j = 0; j < COUNT_OF(uses); j++)
            expect_hazard(bad_read_then(i, uses[j]), bad_reads[i].rule);
}

/* Each thread writes some of its own 16 bytes, and reads them all into %r4 to %r7. */
static struct scene *partly_written(const char *written, const char *use)
{
    char body[1024];
    snprintf(body, sizeof body,
             ".shared .align 16 .u32 items[256]; mov.u32 %%r0, items; mad.lo.u32 %%r0, %%t, 16, %%r0;\n"
             "mad.wide.u32 %%rd0, %%t, 16, %%b; %s bar.sync 0; ld.shared.v4.u32 {%%r4, %%r5, %%r6, %%r7}, [%%r0];\n"
             "%s st.global.v4.u32 [%%rd0], {%%r4, %%r5, %%r6, %%r7};",
             written, use);
    return with_buffers("", body, 1, 64);
}

static void padding_may_be_copied_and_nothing_else_that_is_unwritten(void **state)
{
    static const char three_words[] = "st.shared.u64 [%r0], 1; st.shared.u32 [%r0+8], 1;";
    static const char *const no_padding[] = {
        "st.shared.u64 [%r0], 1;",
        "st.shared.u32 [%r0], 1; st.shared.u32 [%r0+8], 1;",
        "st.shared.u64 [%r0], 1; st.shared.u32 [%r0+12], 1;",
        /* Three columns of a table, each filled by another thread. */
        "st.shared.u32 [%r0], 1; xor.b32 %r8, %r0, 16; st.shared.u32 [%r8+4], 1; st.shared.u32 [%r8+8], 1;",
        "st.shared.u64 [%r0], 1; st.shared.u32 [%r0+8], 1; setp.ne.u32 %p0, %t, 63; @%p0 st.shared.u32 [%r0+12], 1;",
    };
    (void)state;
    expect_clean(partly_written(three_words, ""));
    expect_clean(partly_written(three_words, "shfl.sync.bfly.b32 %r7, %r7, 1, 31, -1;"));
    expect_hazard(partly_written(three_words, "add.u32 %r4, %r4, %r7;"), RULE_SHARED_UNINITIALIZED);
    expect_hazard(partly_written(three_words, "red.global.add.u32 [%a], %r7;"), RULE_SHARED_UNINITIALIZED);
    for (size_t i = 0; i < COUNT_OF(no_padding); i++)
        expect_hazard(partly_written(no_padding[i], ""), RULE_SHARED_UNINITIALIZED);
}

static void an_exchange_initialises_a_word_and_a_sum_does_not(void **state)
{
#define THEN_USED " bar.sync 0; ld.shared.u32 %r4, [%r3]; setp.ne.u32 %p1, %r4, 7; @%p1 st.global.u32 [%rd0], 1;"
    (void)state;
    expect_clean(bad_read_then(0, "atom.shared.exch.b32 %r5, [%r3], 7;" THEN_USED));
    expect_hazard(bad_read_then(0, "atom.shared.add.u32 %r5, [%r3], 7;" THEN_USED), RULE_SHARED_UNINITIALIZED);
    expect_hazard(bad_read_then(0, "atom.shared.exch.b32 %r5, [%r3], 7; st.global.u32 [%rd0], %r5;"),
                  RULE_SHARED_UNINITIALIZED);
}

static void the_reserved_kilobyte_is_for_the_library_and_is_checked_between_warps(void **state)
{
#define SCRATCH "mov.u32 %r5, %reserved_smem_offset_1; mad.lo.u32 %r6, %t, 4, %r5; st.shared.u32 [%r6], %t;"
#define READ_FROM(distance)                                                                                         \
    "xor.b32 %r6, %t, " #distance "; mad.lo.u32 %r6, %r6, 4, %r5; ld.shared.u32 %r4, [%r6]; st.global.u32 [%rd0], " \
    "%r4;"
    (void)state;
    expect_hazard(bad_read_then(0, "st.shared.u32 [64], %t;"), RULE_SHARED_OUT_OF_BOUNDS);
    expect_hazard(bad_read_then(0, SCRATCH "st.shared.u32 [%r5+768], %t;"), RULE_SHARED_OUT_OF_BOUNDS);
    expect_clean(bad_read_then(0, SCRATCH READ_FROM(1)));
    expect_clean(bad_read_then(0, SCRATCH "bar.sync 0;" READ_FROM(32)));
    expect_hazard(bad_read_then(0, SCRATCH READ_FROM(32)), RULE_SHARED_RACE);
}

static void a_disabled_rule_is_silent(void **state)
{
    struct scene *scene = bad_read_then(0, "st.global.u32 [%rd0], %r1;");
    (void)state;
    scene->options.disabled_rules = ~(1U << RULE_SHARED_UNINITIALIZED);
    expect_hazard(scene, RULE_SHARED_UNINITIALIZED);
    scene->options.disabled_rules = 1U << RULE_SHARED_UNINITIALIZED;
    expect_clean(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spent_budget_gives_the_same_partial_verdict_each_time),
        cmocka_unit_test(blocks_whose_races_are_not_followed_are_still_checked),
        cmocka_unit_test(no_budget_hides_a_fault_behind_a_clean_verdict),
        cmocka_unit_test(a_word_that_all_threads_race_on_is_paid_for_from_the_budget),
        cmocka_unit_test(unknown_data_matters_only_where_it_steers),
        cmocka_unit_test(an_unmodelled_instruction_is_named_if_it_is_reached),
        cmocka_unit_test(calls_nest_up_to_a_stated_depth),
        cmocka_unit_test(endless_waits_are_deadlocks),
        cmocka_unit_test(a_wait_with_a_time_out_is_no_deadlock),
        cmocka_unit_test(a_flag_that_others_may_set_is_no_deadlock),
        cmocka_unit_test(a_spin_barrier_needs_its_whole_grid_resident),
        cmocka_unit_test(one_faulty_block_in_a_million_is_found),
        cmocka_unit_test(the_block_that_goes_one_too_far_is_found),
        cmocka_unit_test(conditions_on_two_axes_are_met_together),
        cmocka_unit_test(a_bad_read_that_is_dropped_is_silent),
        cmocka_unit_test(a_bad_read_that_is_used_is_reported),
        cmocka_unit_test(padding_may_be_copied_and_nothing_else_that_is_unwritten),
        cmocka_unit_test(an_exchange_initialises_a_word_and_a_sum_does_not),
        cmocka_unit_test(the_reserved_kilobyte_is_for_the_library_and_is_checked_between_warps),
        cmocka_unit_test(a_disabled_rule_is_silent)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
