/*
 * The litmus tests of chapter 8 of the PTX ISA, and weaker variants. Two threads race where their accesses conflict,
 * are not morally strong, and are not in causality order in every execution (8.7.1).
 */
#include <stdio.h>

#include "tests/engine/scene.h"

enum { THREADS = 64, WORDS = 64, MOST_TEXT = 1024, SCHEDULES = 4 };

/* Where the second thread is, seen from the first. */
enum distance { OTHER_LANE, OTHER_WARP, OTHER_BLOCK_OF_CLUSTER, OTHER_CLUSTER, DISTANCES };

#define X "[%a]"
#define Y "[%a+128]"
#define FLAG Y
/* A race counts only if the value read is used. */
#define KEEP " st.global.u32 [%rd0], %r0;"
#define WRITE_X "st.global.u32 " X ", 1;"
#define READ_X "ld.global.u32 %r0, " X ";" KEEP
#define RAISE(how) "st.global." how ".u32 " FLAG ", 1;"
#define UNTIL_RAISED(load) "SPIN: " load "; setp.eq.u32 %p1, %r1, 0; @%p1 bra SPIN;"
#define AWAIT(how) UNTIL_RAISED("ld.global." how ".u32 %r1, " FLAG)

/* `outcomes` has a letter for each distance: no finding (.), an error (E), or a warning (w), which is all that lanes of
 * a warp get. */
static void litmus(const char *outcomes, const char *first, const char *second)
{
    static const unsigned threads[DISTANCES] = {1, 32, THREADS, THREADS};
    for (unsigned run = 0; run < 2 * DISTANCES; run++) {
        const enum distance distance = run / 2;
        const unsigned one = run % 2 ? threads[distance] : 0, other = threads[distance] - one;
        char body[MOST_TEXT];
        snprintf(body, sizeof body,
                 "mad.wide.u32 %%rd0, %%i, 4, %%b;\nsetp.ne.u32 %%p0, %%i, %u; @%%p0 bra SECOND; { %s } ret;\n"
                 "SECOND: setp.ne.u32 %%p0, %%i, %u; @%%p0 ret; { %s }",
                 one, first, other, second);
        struct scene *scene = scene_open("", body, 2, THREADS);
        scene->launch.cluster[0] = distance == OTHER_BLOCK_OF_CLUSTER ? 2 : 1;
        scene->arguments.a = scene_buffer(scene, WORDS)->allocation.base;
        scene->arguments.b = scene_buffer(scene, 2 * THREADS)->allocation.base;
        for (; scene->options.schedule_seed < SCHEDULES; scene->options.schedule_seed++) {
            const struct rehearsal result = scene_rehearse(scene);
            char outcome = result.verdict == VERDICT_HAZARD ? 'E' : result.finding_count ? 'w' : '.';
            for (size_t i = 0; i < result.finding_count; i++)
                outcome = result.findings[i].rule == RULE_GLOBAL_RACE ? outcome : '?';
            if (outcome == outcomes[distance] && !result.reason)
                continue;
            scene_show(scene, &result);
            fail_msg("expected '%c' at distance %u", outcomes[distance], distance);
        }
    }
}

#define INCREMENT(scope) "atom.global." scope ".inc.u32 %r0, " X ", 9;"

/* 8.10.3 */
static void atomics_are_atomic_within_both_scopes(void **state)
{
    (void)state;
    litmus("....", INCREMENT("sys"), INCREMENT("sys"));
    litmus("....", INCREMENT("gpu"), INCREMENT("sys"));
    litmus("...E", INCREMENT("cluster"), INCREMENT("gpu"));
    litmus("..EE", INCREMENT("cta"), INCREMENT("gpu"));
    litmus("..EE", INCREMENT("cta") KEEP, INCREMENT("cta") KEEP);
    litmus("..EE", "red.global.cta.add.u32 " X ", 1;", "red.global.sys.add.u32 " X ", 1;");
    litmus("wEEE", INCREMENT("sys"), "st.global.u32 " X ", 5;");
    litmus("wEEE", INCREMENT("sys"), READ_X);
}

#define COPY(how, from, to) "ld.global" how ".u32 %r0, " from "; st.global" how ".u32 " to ", %r0;"
#define PASS_ON(from, to) "ld.global.u32 %r0, " from "; add.u32 %r0, %r0, 1; st.global.u32 " to ", %r0;"

/* 8.10.4 */
static void load_buffering(void **state)
{
    (void)state;
    litmus("wEEE", COPY("", X, Y), COPY("", Y, X));
    litmus("wEEE", PASS_ON(X, Y), PASS_ON(Y, X));
    litmus("....", COPY(".relaxed.gpu", X, Y), COPY(".relaxed.gpu", Y, X));
    litmus("..EE", COPY(".relaxed.cta", X, Y), COPY(".relaxed.cta", Y, X));
}

#define READ_TWICE(first, second) \
    "ld.global" first ".u32 %r0, " X "; ld.global" second ".u32 %r1, " X "; sub.u32 %r0, %r1, %r0;" KEEP

/* 8.10.5 */
static void coherent_read_read(void **state)
{
    (void)state;
    litmus("....", "st.global.relaxed.sys.u32 " X ", 1;", READ_TWICE(".relaxed.sys", ".relaxed.sys"));
    litmus("wEEE", "st.global.relaxed.sys.u32 " X ", 1;", READ_TWICE(".relaxed.sys", ""));
    litmus("wEEE", WRITE_X, READ_TWICE(".relaxed.sys", ".relaxed.sys"));
    litmus("..EE", "st.global.relaxed.cta.u32 " X ", 1;", READ_TWICE(".relaxed.sys", ".relaxed.sys"));
    litmus("..EE", "st.global.relaxed.sys.u32 " X ", 1;", READ_TWICE(".relaxed.cta", ".relaxed.cta"));
    litmus("...E", "st.global.relaxed.cluster.u32 " X ", 1;", READ_TWICE(".relaxed.cluster", ".relaxed.gpu"));
}

#define SEND(fence) WRITE_X fence RAISE("relaxed.sys")
#define RECEIVE(fence) AWAIT("relaxed.sys") fence READ_X

/* 8.10.6, and each of the patterns of 8.8 */
static void message_passing(void **state)
{
    static const char *const senders[] = {SEND("fence.sys;"),
                                          SEND("fence.release.gpu;"),
                                          SEND("membar.gl;"),
                                          WRITE_X RAISE("release.gpu"),
                                          WRITE_X "red.release.gpu.global.add.u32 " FLAG ", 1;",
                                          WRITE_X "st.global.release.gpu.u32 " FLAG ", 0;" RAISE("relaxed.gpu")};
    static const char *const receivers[] = {
        RECEIVE("fence.sys;"),
        RECEIVE("fence.acquire.gpu;"),
        RECEIVE("ld.global.acquire.gpu.u32 %r2, " FLAG ";"),
        AWAIT("acquire.gpu") READ_X,
        UNTIL_RAISED("atom.global.relaxed.gpu.add.u32 %r1, " FLAG ", 0") "fence.acquire.gpu;" READ_X,
        "ld.global.relaxed.sys.u32 %r1, " FLAG "; fence.sys; setp.eq.u32 %p1, %r1, 0; @%p1 ret;" READ_X};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(senders); i++)
        for (size_t j = 0; j < COUNT_OF(receivers); j++)
            litmus("....", senders[i], receivers[j]);
}

static void message_passing_out_of_order(void **state)
{
    (void)state;
    litmus("wEEE", "fence.sys;" RAISE("relaxed.sys") WRITE_X, RECEIVE("fence.sys;"));
    litmus("wEEE", SEND("fence.sys;"), READ_X AWAIT("acquire.sys"));
    litmus("wEEE", WRITE_X "fence.sys; st.global.u32 " FLAG ", 1;", RECEIVE("fence.sys;"));
    litmus("wEEE", SEND("fence.sys;"), "ld.global.relaxed.sys.u32 %r1, " FLAG "; fence.sys;" READ_X);
    litmus("..EE", WRITE_X RAISE("release.cta"), AWAIT("acquire.gpu") READ_X);
    litmus("..EE", WRITE_X RAISE("release.gpu"), AWAIT("acquire.cta") READ_X);
    litmus("...E", WRITE_X RAISE("release.cluster"), AWAIT("acquire.cluster") READ_X);
    litmus("...E", SEND("fence.cluster;"), RECEIVE("fence.cluster;"));
}

/* The ISA has a race at every distance, or for block scope at the last two. See UNFENCED_FLAG and UNFENCED_READER. */
static void message_passing_with_too_weak_a_fence_is_excused_within_a_cluster(void **state)
{
    (void)state;
    litmus("...E", SEND(""), RECEIVE("fence.sys;"));
    litmus("...E", SEND("fence.sys;"), RECEIVE(""));
    litmus("...E", SEND("fence.acquire.sys;"), RECEIVE("fence.sys;"));
    litmus("...E", SEND("fence.sys;"), RECEIVE("fence.release.sys;"));
    litmus("...E", "fence.sys;" SEND(""), RECEIVE("fence.sys;"));
    litmus("...E", SEND("fence.sys;"), "fence.sys;" RECEIVE(""));
    litmus("...E", SEND("fence.cta;"), RECEIVE("fence.sys;"));
    litmus("...E", SEND("fence.sys;"), RECEIVE("fence.cta;"));
    litmus("...w", SEND("fence.sys;"), AWAIT("volatile") READ_X);
}

#define STORE_STRONG "st.volatile.global.u32 " X ", 1;"
#define REDUCE "red.global.add.u32 " X ", 1;"

static void a_strong_write_needs_a_fence_before_a_signal_through_another_word(void **state)
{
    (void)state;
    litmus("...E", STORE_STRONG RAISE("relaxed.gpu"), AWAIT("acquire.gpu") READ_X);
    litmus("...E", REDUCE RAISE("relaxed.gpu"), AWAIT("acquire.gpu") READ_X);
    litmus("....", STORE_STRONG RAISE("release.gpu"), AWAIT("acquire.gpu") READ_X);
    litmus("....", REDUCE RAISE("release.gpu"), AWAIT("acquire.gpu") READ_X);
    litmus("....", STORE_STRONG, UNTIL_RAISED("ld.global.acquire.gpu.u32 %r1, " X) READ_X);
    litmus("....", STORE_STRONG RAISE("relaxed.gpu"),
           "{" AWAIT("acquire.gpu") "}" UNTIL_RAISED("ld.global.acquire.gpu.u32 %r1, " X) READ_X);
}

static void a_relaxed_poll_does_not_let_a_write_follow_a_read(void **state)
{
    (void)state;
    litmus("...E", READ_X RAISE("release.gpu"), AWAIT("relaxed.gpu") WRITE_X);
    litmus("....", READ_X RAISE("release.gpu"), AWAIT("acquire.gpu") WRITE_X);
}

/* As in a sequence lock. */
static void a_volatile_read_may_be_retried_with_its_flag(void **state)
{
    (void)state;
    litmus("....", STORE_STRONG RAISE("release.gpu"),
           UNTIL_RAISED("ld.volatile.global.u32 %r0, " X "; fence.gpu; ld.global.relaxed.gpu.u32 %r1, " FLAG) KEEP);
    litmus("wEEE", WRITE_X RAISE("release.gpu"),
           UNTIL_RAISED("ld.volatile.global.u32 %r0, " X "; fence.gpu; ld.global.relaxed.gpu.u32 %r1, " FLAG) KEEP);
}

/* 8.11.1 */
static void a_reduction_acquires_nothing(void **state)
{
    (void)state;
    litmus("wEEE", WRITE_X RAISE("release.gpu"), "red.sys.global.add.u32 " FLAG ", 1; fence.acquire.gpu;" READ_X);
    litmus("....", WRITE_X RAISE("release.gpu"),
           "atom.sys.global.add.u32 %r1, " FLAG ", 2; fence.acquire.gpu; setp.eq.u32 %p1, %r1, 0; @%p1 ret;" READ_X);
}

#define STORE_THEN_LOAD(how, fence, to, from) \
    "st.global" how ".u32 " to ", 1;" fence "ld.global" how ".u32 %r0, " from ";" KEEP
#define BUFFERED(how, fence) STORE_THEN_LOAD(how, fence, X, Y), STORE_THEN_LOAD(how, fence, Y, X)

/* 8.10.6. Whichever fence comes first orders one of the two writes before its read, and leaves the other a race. */
static void store_buffering(void **state)
{
    (void)state;
    litmus("wEEE", BUFFERED("", "fence.sc.sys;"));
    litmus("wEEE", BUFFERED("", "fence.acq_rel.sys;"));
    litmus("....", BUFFERED(".relaxed.sys", "fence.sc.sys;"));
    litmus("....", BUFFERED(".relaxed.sys", "fence.acq_rel.sys;"));
    litmus("..EE", BUFFERED(".relaxed.cta", "fence.sc.sys;"));
}

/* 8.10.6. A device view cannot say that two addresses are aliases, so only the fence itself is tried. */
static void an_alias_fence_orders_no_other_thread(void **state)
{
    (void)state;
    litmus("....", WRITE_X "fence.proxy.alias;" READ_X, "");
    litmus("wEEE", WRITE_X "fence.proxy.alias;", "fence.proxy.alias;" READ_X);
    litmus("...E", SEND("fence.proxy.alias;"), RECEIVE("fence.sys;"));
}

#define STAGE                                                                                           \
    ".shared .align 16 .u32 stage[4]; .shared .align 8 .u64 full; mbarrier.init.shared.b64 [full], 1; " \
    "fence.proxy.async;"
#define COPY_X "cp.async.ca.shared.global [stage], " X ", 4;"
#define BULK_COPY_X                                       \
    "mbarrier.arrive.expect_tx.shared.b64 _, [full], 16;" \
    "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [stage], " X ", 16, [full];"
#define ARRIVE_ON_LANDING "cp.async.mbarrier.arrive.noinc.shared.b64 [full];"
#define AWAIT_FULL "FILL: mbarrier.try_wait.parity.shared.b64 %p2, [full], 0; @!%p2 bra FILL;"
#define USE_STAGE "ld.shared.u32 %r0, [stage];" KEEP
#define FREE_X RAISE("release.sys")

/* A copy is in no order with what its thread does next, until it has been waited for. */
static void a_copy_reads_its_source_until_it_is_over(void **state)
{
    static const char overwrite[] = AWAIT("acquire.sys") WRITE_X;
    (void)state;
    litmus("....", STAGE COPY_X "cp.async.wait_all;" FREE_X USE_STAGE, overwrite);
    litmus("EEEE", STAGE COPY_X FREE_X "cp.async.wait_all;" USE_STAGE, overwrite);
    litmus("....", STAGE COPY_X FREE_X "cp.async.wait_all;", overwrite);
    litmus("....", STAGE COPY_X ARRIVE_ON_LANDING AWAIT_FULL FREE_X USE_STAGE, overwrite);
    litmus("EEEE", STAGE COPY_X ARRIVE_ON_LANDING FREE_X AWAIT_FULL USE_STAGE, overwrite);
    litmus("....", STAGE BULK_COPY_X AWAIT_FULL FREE_X USE_STAGE, overwrite);
    litmus("EEEE", STAGE BULK_COPY_X FREE_X AWAIT_FULL USE_STAGE, overwrite);
    litmus("....",
           STAGE COPY_X "cp.async.commit_group; cp.async.ca.shared.global [stage+4], [%a+64], 4; "
                        "cp.async.commit_group; cp.async.wait_group 1;" FREE_X USE_STAGE "cp.async.wait_all;",
           overwrite);
}

/* Each thread stores the number that it has drawn. A block is rehearsed alone, and cannot know another's. */
static void tickets_from_one_counter_differ(void **state)
{
    (void)state;
    for (uint32_t blocks = 1; blocks <= 2; blocks++) {
        struct scene *scene =
            scene_open("", "atom.global.add.u32 %r0, [%a], 1; st.global.u32 [%b], %r0;", blocks, 3 - blocks);
        scene->arguments.a = scene_buffer(scene, WORDS)->allocation.base;
        scene->arguments.b = scene_buffer(scene, WORDS)->allocation.base;
        if (blocks == 1)
            expect_hazard(scene, RULE_GLOBAL_RACE);
        else
            expect_partial(scene, "two blocks touch the same global bytes");
    }
}

static void expect_outcome(const char *body, uint32_t blocks, uint32_t threads, enum rule_id rule, bool is_faulty)
{
    struct scene *scene = scene_open("", body, blocks, threads);
    scene->arguments.a = scene_buffer(scene, WORDS)->allocation.base;
    scene->arguments.b = scene_buffer(scene, WORDS)->allocation.base;
    scene->launch.cluster[0] = rule == RULE_EXIT_IN_FLIGHT ? blocks : 1;
    if (is_faulty)
        expect_hazard(scene, rule);
    else
        expect_clean(scene);
}

#define FIRST_LANES "and.b32 %r9, %t, 31; setp.ne.u32 %p0, %r9, 0; @%p0 ret;"
#define QUEUE(slot)                                                                                \
    FIRST_LANES "DRAW: atom.global.add.u32 %r1, " X ", 1; setp.ge.u32 %p1, %r1, 8; @%p1 ret;" slot \
                "mad.wide.u32 %rd0, %r1, 4, %b; ld.global.u32 %r0, [%rd0]; add.u32 %r0, %r0, 1;" KEEP "bra DRAW;"

static void a_queue_is_not_drained_by_one_warp(void **state)
{
    (void)state;
    for (uint32_t blocks = 1; blocks <= 2; blocks++) {
        expect_outcome(QUEUE(""), blocks, 64 / blocks, RULE_GLOBAL_RACE, false);
        expect_outcome(QUEUE("shr.u32 %r1, %r1, 1;"), blocks, 64 / blocks, RULE_GLOBAL_RACE, true);
    }
}

#define BY_FIRST_BLOCK(what) "setp.eq.u32 %p2, %c, 0; @%p2 " what
#define LOCK "LOCK: atom.acquire.gpu.global.cas.b32 %r1, " X ", 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra LOCK;"
#define COUNT_AND_UNLOCK \
    "ld.global.u32 %r0, [%b]; add.u32 %r0, %r0, 1; st.global.u32 [%b], %r0; st.release.gpu.global.u32 " X ", 0;"

static void any_block_may_take_a_lock_first(void **state)
{
    (void)state;
    expect_outcome(LOCK BY_FIRST_BLOCK("st.global.u32 [%b], 9;") COUNT_AND_UNLOCK, 2, 1, RULE_GLOBAL_RACE, false);
    expect_outcome(BY_FIRST_BLOCK("st.global.u32 [%b], 9;") LOCK COUNT_AND_UNLOCK, 2, 1, RULE_GLOBAL_RACE, true);
}

#define COPY_TWICE(between) \
    "mov.u64 %rd0, %b;" STAGE COPY_X "cp.async.wait_all;" between COPY_X USE_STAGE "cp.async.wait_all;"
#define STORE_STAGE \
    "fence.proxy.async; cp.async.bulk.global.shared::cta.bulk_group [%b], [stage], 16; cp.async.bulk.commit_group;"
#define FILL_STAGE(value) "st.shared.v4.u32 [stage], {" value ", 0, 0, 0};"
#define STORE_TWICE(between)                                                                 \
    STAGE FILL_STAGE("1") STORE_STAGE "cp.async.bulk.wait_group.read 0;" between STORE_STAGE \
                                      "cp.async.bulk.wait_group 0;"

static void a_copy_repeats_another_only_while_its_source_is_unchanged(void **state)
{
    (void)state;
    expect_outcome(COPY_TWICE("st.global.u32 [%a+4], 1;"), 1, 1, RULE_READ_BEFORE_WAIT, false);
    expect_outcome(COPY_TWICE(WRITE_X), 1, 1, RULE_READ_BEFORE_WAIT, true);
    expect_outcome(STORE_TWICE(""), 1, 1, RULE_GLOBAL_RACE, false);
    expect_outcome(STORE_TWICE(FILL_STAGE("2")), 1, 1, RULE_GLOBAL_RACE, true);
}

#define CLUSTER_SYNC "barrier.cluster.arrive; barrier.cluster.wait;"
#define PUSH_TO_PEER                                                                               \
    STAGE FILL_STAGE(                                                                              \
        "1") "fence.proxy.async;" CLUSTER_SYNC "setp.eq.u32 %p0, %c, 0; @%p0 bra SEND;"            \
             "mbarrier.arrive.expect_tx.shared.b64 _, [full], 16;" AWAIT_FULL "bra END;"           \
             "SEND: mov.u32 %r1, stage; mapa.shared::cluster.u32 %r1, %r1, 1; mov.u32 %r2, full; " \
             "mapa.shared::cluster.u32 %r2, %r2, 1;"                                               \
             "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%r1], [stage], 16, [%r2]; END:"

static void a_block_outlives_its_copy_to_a_peer(void **state)
{
    (void)state;
    expect_outcome(PUSH_TO_PEER CLUSTER_SYNC, 2, 1, RULE_EXIT_IN_FLIGHT, false);
    expect_outcome(PUSH_TO_PEER "barrier.cluster.arrive.relaxed; barrier.cluster.wait;", 2, 1, RULE_EXIT_IN_FLIGHT,
                   false);
    expect_outcome(PUSH_TO_PEER "ret;", 2, 1, RULE_EXIT_IN_FLIGHT, true);
}

static void clocks_are_not_known_to_agree(void **state)
{
    (void)state;
    struct scene *scene = scene_open("", "mov.u32 %r0, %clock; st.global.u32 [%a], %r0;", 2, 1);
    scene->arguments.a = scene_buffer(scene, WORDS)->allocation.base;
    expect_partial(scene, "two blocks touch the same global bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(atomics_are_atomic_within_both_scopes),
        cmocka_unit_test(load_buffering),
        cmocka_unit_test(coherent_read_read),
        cmocka_unit_test(message_passing),
        cmocka_unit_test(message_passing_out_of_order),
        cmocka_unit_test(message_passing_with_too_weak_a_fence_is_excused_within_a_cluster),
        cmocka_unit_test(a_strong_write_needs_a_fence_before_a_signal_through_another_word),
        cmocka_unit_test(a_relaxed_poll_does_not_let_a_write_follow_a_read),
        cmocka_unit_test(a_volatile_read_may_be_retried_with_its_flag),
        cmocka_unit_test(a_reduction_acquires_nothing),
        cmocka_unit_test(store_buffering),
        cmocka_unit_test(an_alias_fence_orders_no_other_thread),
        cmocka_unit_test(a_copy_reads_its_source_until_it_is_over),
        cmocka_unit_test(tickets_from_one_counter_differ),
        cmocka_unit_test(a_queue_is_not_drained_by_one_warp),
        cmocka_unit_test(any_block_may_take_a_lock_first),
        cmocka_unit_test(a_copy_repeats_another_only_while_its_source_is_unchanged),
        cmocka_unit_test(a_block_outlives_its_copy_to_a_peer),
        cmocka_unit_test(clocks_are_not_known_to_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
