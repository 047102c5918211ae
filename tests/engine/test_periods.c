/* The periods of a pipeline are skipped. A rehearsal must come to the same as one that runs them all. */
#include "tests/engine/scene.h"

enum { THREADS = 96, CONSUMERS = 64, MOST_STAGES = 4, FEWEST_CHUNKS = 250, MORE_CHUNKS = 100, BLOCKS = 3 };

/*
 * Warp 0 fills a ring of stages, and two warps drain it. In both loops %r0 counts chunks, %r1 is the stage, %r2 its
 * parity, %r3 its bytes, %r4 its `full` barrier and %r5 its `empty` one. %rd0 moves through global memory. %p1 holds
 * for chunk m, or for that chunk of the last block.
 */
#define START                                                                                                        \
    ".shared .align 128 .u32 ring[256]; .shared .align 8 .u64 full[4]; .shared .align 8 .u64 empty[4];\n"            \
    "setp.lt.u32 %%p2, %%t, 4; mov.u32 %%r4, full; mad.lo.u32 %%r4, %%t, 8, %%r4; mov.u32 %%r5, empty;\n"            \
    "mad.lo.u32 %%r5, %%t, 8, %%r5; @%%p2 mbarrier.init.shared.b64 [%%r4], %u;\n"                                    \
    "@%%p2 mbarrier.init.shared.b64 [%%r5], 64; fence.proxy.async; bar.sync 0;\n"                                    \
    "mov.u32 %%r0, 0; mov.u32 %%r1, 0; mov.u32 %%r2, 0; mul.lo.u32 %%r9, %%c, %%n; mul.wide.u32 %%rd0, %%r9, 256;\n" \
    "setp.ge.u32 %%p3, %%c, %u; setp.ge.u32 %%p2, %%t, 32; @%%p2 bra CONSUMER;\n"
#define STAGE                                                                                              \
    "mov.u32 %r3, ring; mad.lo.u32 %r3, %r1, 256, %r3; mov.u32 %r4, full;\n"                               \
    "mad.lo.u32 %r4, %r1, 8, %r4; mov.u32 %r5, empty; mad.lo.u32 %r5, %r1, 8, %r5; xor.b32 %r6, %r2, 1;\n" \
    "setp.eq.and.u32 %p1, %r0, %m, %p3;\n"
#define WAIT(barrier, parity) \
    "{ AGAIN: mbarrier.try_wait.parity.shared.b64 %p4, [" barrier "], " parity "; @!%p4 bra AGAIN; }\n"
#define UNLESS_LATE(text) "{ @%p1 bra OVER; " text "OVER: }\n"
#define EXPECT(bytes) "mbarrier.arrive.expect_tx.shared.b64 _, [%r4], " bytes ";\n"
#define BULK(target, source) \
    "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [" target "], [" source "], 256, [%r4];\n"
#define SMALL(source) "mad.lo.u32 %r7, %t, 8, %r3; cp.async.ca.shared.global [%r7], [" source "], 8;\n"
#define ARRIVE_WHEN_LANDED "cp.async.mbarrier.arrive.noinc.shared.b64 [%r4];\n"
#define LATE_SOURCE(bytes) "selp.u64 %rd2, " bytes ", 0, %p1; add.u64 %rd2, %rd2, %rd0;\n"
#define READ "mad.lo.u32 %r7, %r8, 4, %r3; ld.shared.u32 %r10, [%r7];\n"
#define STORE "st.global.u32 [%rd0], %r10;\n"
#define RELEASE "mbarrier.arrive.shared.b64 _, [%r5];\n"

/* The first of each table is correct. */
static const char *const bulk_producers[] = {
    WAIT("%r5", "%r6") EXPECT("256") BULK("%r3", "%rd0"),
    UNLESS_LATE(WAIT("%r5", "%r6")) EXPECT("256") BULK("%r3", "%rd0"),
    WAIT("%r5", "%r6") "selp.u32 %r7, 272, 256, %p1;" EXPECT("%r7") BULK("%r3", "%rd0"),
    WAIT("%r5", "%r6") EXPECT("256") LATE_SOURCE("8") BULK("%r3", "%rd2"),
    WAIT("%r5", "%r6") EXPECT("256") LATE_SOURCE("0x100000") BULK("%r3", "%rd2"),
    WAIT("%r5", "%r6") EXPECT("256") "selp.u32 %r7, 256, 0, %p1; xor.b32 %r7, %r7, %r3;" BULK("%r7", "%rd0"),
    WAIT("%r5", "%r6") EXPECT("256") UNLESS_LATE(BULK("%r3", "%rd0")),
};
static const char *const small_producers[] = {
    WAIT("%r5", "%r6") SMALL("%rd0") ARRIVE_WHEN_LANDED,
    UNLESS_LATE(WAIT("%r5", "%r6")) SMALL("%rd0") ARRIVE_WHEN_LANDED,
    WAIT("%r5", "%r6") LATE_SOURCE("4") SMALL("%rd2") ARRIVE_WHEN_LANDED,
    WAIT("%r5", "%r6") SMALL("%rd0") "@%p1 mbarrier.arrive.shared.b64 _, [%r4]; @!%p1 " ARRIVE_WHEN_LANDED,
};
static const char *const consumers[] = {
    WAIT("%r4", "%r2") READ STORE RELEASE,
    UNLESS_LATE(WAIT("%r4", "%r2")) READ STORE RELEASE,
    WAIT("%r4", "%r2") "@%p1 " RELEASE READ STORE "@!%p1 " RELEASE,
    WAIT("%r4", "%r2") READ STORE "@!%p1 " RELEASE,
    WAIT("%r4", "%r2") READ STORE "@%p1 st.global.u32 [%rd0+256], %t;" RELEASE,
    WAIT("%r4", "%r2") READ STORE "@%p1 st.global.u32 [%rd0+0x100000], %r10;" RELEASE,
    WAIT("%r4", "%r2") READ STORE "@%p1 st.shared.u32 [%r3], %t;" RELEASE,
    WAIT("%r4", "%r2") READ STORE RELEASE "@%p1 ret;",
    WAIT("%r4", "%r2") READ STORE RELEASE "selp.u64 %rd2, 4, 0, %p1; add.u64 %rd0, %rd0, %rd2;",
};

static const char *loop_of(struct arena *arena, const char *work, unsigned stages)
{
    return arena_format(arena,
                        "{ LOOP: %s%s\nadd.u32 %%r0, %%r0, 1; add.u64 %%rd0, %%rd0, 256; add.u32 %%r1, %%r1, 1;\n"
                        "setp.eq.u32 %%p0, %%r1, %u; @%%p0 mov.u32 %%r1, 0; @%%p0 xor.b32 %%r2, %%r2, 1;\n"
                        "setp.lt.u32 %%p0, %%r0, %%n; @%%p0 bra LOOP; }\n",
                        STAGE, work, stages);
}

static const char *random_body(struct arena *arena)
{
    const unsigned stages = 1 + random_below(MOST_STAGES);
    const bool is_bulk = one_in(2), producer_errs = one_in(2);
    const char *producer = is_bulk ? bulk_producers[producer_errs ? random_below(COUNT_OF(bulk_producers)) : 0]
                                   : small_producers[producer_errs ? random_below(COUNT_OF(small_producers)) : 0];
    const char *consumer = consumers[producer_errs ? 0 : random_below(COUNT_OF(consumers))];
    return arena_format(arena,
                        START "%s add.u64 %%rd0, %%rd0, %%a; mad.wide.u32 %%rd0, %%t, 8, %%rd0;\n"
                              "%s cp.async.wait_all; ret;\n"
                              "CONSUMER: sub.u32 %%r8, %%t, 32; add.u64 %%rd0, %%rd0, %%b;\n"
                              "mad.wide.u32 %%rd0, %%r8, 4, %%rd0;\n%s",
                        is_bulk ? 1U : THREADS - CONSUMERS, one_in(2) ? 0U : BLOCKS - 1,
                        is_bulk ? "setp.ne.u32 %p2, %t, 0; @%p2 ret;" : "", loop_of(arena, producer, stages),
                        loop_of(arena, consumer, stages));
}

static struct scene *random_ring(void)
{
    struct arena arena = {0};
    struct scene *scene = scene_open("", random_body(&arena), BLOCKS, THREADS);
    arena_release(&arena);
    const uint32_t chunks = FEWEST_CHUNKS + random_below(MORE_CHUNKS);
    const uint64_t words = (uint64_t)BLOCKS * chunks * CONSUMERS;
    scene->arguments.a = scene_range(scene, words - one_in(12))->allocation.base;
    scene->arguments.b = scene_range(scene, words - one_in(12))->allocation.base;
    scene->arguments.n = chunks;
    scene->arguments.m = one_in(3) ? chunks - random_below(2 * MOST_STAGES) : random_below(chunks + MORE_CHUNKS);
    return scene;
}

static void skipping_periods_changes_no_verdict(void **state)
{
    unsigned cut_and_clean = 0, faulty = 0;
    (void)state;
    FOR_SEEDS (seed, 80) {
        struct scene *scene = random_ring();
        bool was_cut;
        scene->options.schedule_seed = one_in(4) ? seed : 0;
        const enum verdict verdict = expect_same_uncut(scene, seed, &was_cut).verdict;
        cut_and_clean += was_cut && verdict == VERDICT_CLEAN;
        faulty += verdict == VERDICT_HAZARD;
    }
    assert_true(cut_and_clean > 12 && faulty > 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(skipping_periods_changes_no_verdict)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
