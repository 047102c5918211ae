/* Iterations that repeat are cut. A rehearsal must come to the same as one that runs every iteration. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/engine/scene.h"

enum { THREADS = 64, ITERATIONS = 14, LATE_ITERATION = 9, WORDS = THREADS * ITERATIONS, MAX_PIECES = 6 };

/*
 * %r0 is the thread's own word and %r1 one of the other warp's. %r2 counts iterations, and %rd0 and %rd1 move with it.
 * Data goes through %r4, which no address may use: the slice would take in all its definitions.
 */
#define START                                                                                                \
    ".shared .align 16 .u32 tile[128]; mov.u32 %r0, tile; mad.lo.u32 %r0, %t, 4, %r0;\n"                     \
    "xor.b32 %r1, %t, 32; mov.u32 %r9, tile; mad.lo.u32 %r1, %r1, 4, %r9; mov.u32 %r2, 0; mov.u32 %r8, 0;\n" \
    "mad.wide.u32 %rd0, %t, 4, %a; mad.wide.u32 %rd1, %t, 4, %b; mov.u32 %r3, %n;\n"                         \
    "setp.lt.u32 %p2, %t, 32; st.shared.u32 [%r0], %t; bar.sync 0;\n"
#define ADVANCE "add.u32 %r2, %r2, 1; add.u64 %rd0, %rd0, 256; add.u64 %rd1, %rd1, 256;\n"
#define TEST "setp.lt.u32 %p0, %r2, %r3;\n"
#define WRITE "mad.lo.u32 %r4, %r2, 64, %t; st.shared.u32 [%r0], %r4;\n"
#define READ "ld.shared.u32 %r4, [%r1]; st.global.u32 [%rd1], %r4;\n"
#define SYNC "bar.sync 0;\n"
#define IN_LATE_ITERATION "setp.eq.u32 %p1, %r2, %m;"

static struct scene *open_loop(const char *body)
{
    struct scene *scene = scene_open("", body, 1, THREADS);
    const struct buffer *source = scene_buffer(scene, WORDS + THREADS);
    for (uint32_t i = 0; i < WORDS + THREADS; i++)
        source->words[i] = ~i;
    scene->arguments = (struct arguments){source->allocation.base, scene_range(scene, WORDS + THREADS)->allocation.base,
                                          ITERATIONS, LATE_ITERATION};
    return scene;
}

static void print_piece(FILE *out, bool in_loop)
{
    static const char *const anywhere[] = {
        WRITE,
        READ,
        READ,
        "ld.shared.u32 %r4, [%r1];\n",
        "cp.async.ca.shared.global [%r0], [%rd0], 4; cp.async.wait_all;\n",
        "cp.async.ca.shared.global [%r0+256], [%rd0], 4; cp.async.commit_group;\n",
        "cp.async.commit_group; cp.async.wait_group 6;\n",
        "ld.shared.u32 %r4, [%r1+256]; st.global.u32 [%rd1], %r4;\n",
        "@%p2 bar.arrive 1, 64; @!%p2 bar.sync 1, 64;\n",
        "bar.warp.sync -1;\n",
        "shfl.sync.idx.b32 %r6, %r2, 0, 31, -1; mad.wide.u32 %rd3, %r6, 4, %a; ld.global.u32 %r4, [%rd3];\n",
        "{ mov.u32 %r5, 0; INNER: " WRITE SYNC READ SYNC
        "add.u32 %r5, %r5, 1; setp.lt.u32 %p3, %r5, 6; @%p3 bra INNER; }\n",
        "{ and.b32 %r7, %r2, 3; setp.lt.u32 %p4, %t, %r7; @%p4 bra OVER; ld.global.u32 %r4, [%rd0]; OVER: }\n",
        "add.u32 %r8, %r8, %r2;\n",
    };
    static const char *const by_iteration[] = {
        IN_LATE_ITERATION "@%p1 st.shared.u32 [%r1], %t;\n",
        IN_LATE_ITERATION "@!%p1 bar.sync 0;\n",
        IN_LATE_ITERATION "@%p1 ld.global.u32 %r4, [%rd0+4096];\n",
        IN_LATE_ITERATION "selp.u32 %r10, 512, 0, %p1; add.u32 %r10, %r10, %r0; ld.shared.u32 %r4, [%r10];\n",
        IN_LATE_ITERATION
        "selp.u64 %rd2, 2, 0, %p1; add.u64 %rd2, %rd2, %rd0; cp.async.ca.shared.global [%r0+256], [%rd2], 4;"
        "cp.async.wait_all;\n",
        "mov.u32 %r11, %r0; mov.u32 %r0, %r1; mov.u32 %r1, %r11;\n",
    };
    bool varies = in_loop && one_in(8);
    fputs(varies ? by_iteration[random_below(COUNT_OF(by_iteration))] : anywhere[random_below(COUNT_OF(anywhere))],
          out);
    fputs(one_in(6) ? "" : SYNC, out);
}

static struct scene *random_loop(void)
{
    static const char *const uneven[] = {"@%p2 sub.u32 %r3, %r3, 1;\n", "and.b32 %r9, %t, 1; sub.u32 %r3, %r3, %r9;\n"};
    char *body;
    size_t length;
    FILE *out = open_memstream(&body, &length);
    unsigned count = 1 + random_below(MAX_PIECES), exit_at = one_in(2) ? count : random_below(count);
    fputs(START, out);
    fputs(one_in(8) ? uneven[random_below(COUNT_OF(uneven))] : "", out);
    print_piece(out, false);
    fputs("LOOP:\n", out);
    for (unsigned i = 0; i < count; i++) {
        fputs(i == exit_at ? TEST "@!%p0 bra END;\n" : "", out);
        print_piece(out, true);
    }
    fputs(exit_at == count ? ADVANCE TEST "@%p0 bra LOOP; END:\n" : ADVANCE "bra LOOP; END:\n", out);
    print_piece(out, false);
    fputs("mad.wide.u32 %rd2, %r8, 20, %a; ld.global.u32 %r4, [%rd2]; cp.async.wait_all;\n", out);
    fclose(out);
    struct scene *scene = open_loop(body);
    free(body);
    return scene;
}

static void cutting_iterations_changes_no_verdict(void **state)
{
    unsigned cut_and_clean = 0, cut_and_faulty = 0;
    (void)state;
    FOR_SEEDS (seed, 400) {
        struct scene *scene = random_loop();
        scene->options.schedule_seed = seed % 3;
        bool was_cut;
        const enum verdict verdict = expect_same_uncut(scene, seed, &was_cut).verdict;
        cut_and_clean += was_cut && verdict == VERDICT_CLEAN;
        cut_and_faulty += was_cut && verdict == VERDICT_HAZARD;
    }
    assert_true(cut_and_clean > 50 && cut_and_faulty > 5);
}

#define FOUR(text) text text text text

static void a_long_loop_fits_the_budget_and_its_last_iteration_is_still_checked(void **state)
{
    enum { MANY_ITERATIONS = 1000 };
    struct scene *scene = open_loop(START "LOOP: ld.global.u32 %r4, [%rd0];\n" FOUR(
        FOUR(WRITE SYNC "ld.shared.u32 %r4, [%r1];\n" SYNC)) ADVANCE TEST "@%p0 bra LOOP;");
    (void)state;
    scene->arguments.a = scene_range(scene, MANY_ITERATIONS * THREADS)->allocation.base;
    scene->arguments.n = MANY_ITERATIONS;
    scene->options.budget_steps = 20 * MANY_ITERATIONS;
    expect_clean(scene);
    scene->arguments.n++;
    expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
    scene->options.every_iteration = true;
    expect_partial(scene, "budget");
}

/* The few iterations that are run in full commit too few groups to cover the copy. */
static void a_wait_that_needs_many_iterations_is_no_false_alarm(void **state)
{
    struct scene *scene = open_loop(START "cp.async.ca.shared.global [%r0+256], [%rd0], 4;\n"
                                          "LOOP: cp.async.commit_group; cp.async.wait_group 8;\n" ADVANCE TEST
                                          "@%p0 bra LOOP; ld.shared.u32 %r4, [%r0+256];\n"
                                          "mad.wide.u32 %rd1, %t, 4, %b; st.global.u32 [%rd1], %r4;");
    (void)state;
    expect_clean(scene);
    scene->arguments.n = 8;
    expect_hazard(scene, RULE_READ_BEFORE_WAIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cutting_iterations_changes_no_verdict),
        cmocka_unit_test(a_long_loop_fits_the_budget_and_its_last_iteration_is_still_checked),
        cmocka_unit_test(a_wait_that_needs_many_iterations_is_no_false_alarm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
