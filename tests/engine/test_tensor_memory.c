/* The order of tcgen05 instructions, the life of their columns, and registers in flight. */
#include <stdio.h>

#include "tests/engine/scene.h"

enum { THREADS = 128, WORDS = 256 };

#define SYNC "tcgen05.fence::before_thread_sync; bar.sync 0; tcgen05.fence::after_thread_sync;\n"
#define ALLOCATE(columns) "@%p1 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], " #columns ";" SYNC
#define FREE(columns) SYNC "@%p1 tcgen05.dealloc.cta_group::1.sync.aligned.b32 0, " #columns ";\n"
#define LOAD "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r7}, [%r0];\n"
#define STORE "tcgen05.st.sync.aligned.32x32b.x1.b32 [%r0], {%t};\n"
#define WAIT(what) "tcgen05.wait::" #what ".sync.aligned;\n"
#define OUT "st.global.u32 [%rd0], %r7;\n"
#define MMA(guard, adds) "@" guard " tcgen05.mma.cta_group::1.kind::f16 [%r2], %rd1, %rd1, 0x8020010, " #adds ";\n"
#define COMMIT(guard) "@" guard " tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [done];\n"
#define AWAIT \
    "AGAIN: mbarrier.try_wait.parity.shared.b64 %p3, [done], 0; @!%p3 bra AGAIN; tcgen05.fence::after_thread_sync;\n"

/*
 * %p0 is true in thread 0, %p2 in thread 32 and %p1 in the first warp. %r0 is column 0 of the warp's lanes, and %r2 of
 * all. %rd1 describes a matrix of zeros, %rd0 is the thread's word of the output, and %r15 is data: 1 in every thread.
 */
static struct scene *written_in(const char *file, const char *rest)
{
    char top_level[64], body[4096];
    snprintf(top_level, sizeof top_level, ".file 1 \"%s\"\n", file);
    snprintf(
        body, sizeof body,
        ".shared .align 128 .b8 zeros[128]; .shared .align 8 .b64 done; .shared .align 4 .b32 slot;\n.loc 1 1 1\n"
        "setp.eq.u32 %%p0, %%t, 0; setp.lt.u32 %%p1, %%t, 32; setp.eq.u32 %%p2, %%t, 32;\n"
        "and.b32 %%r0, %%t, 96; shl.b32 %%r0, %%r0, 16; mov.u32 %%r2, 0;\n"
        "mov.u64 %%rd1, zeros; shr.u64 %%rd1, %%rd1, 4; or.b64 %%rd1, %%rd1, 0x400000000000;\n"
        "mad.wide.u32 %%rd0, %%i, 4, %%b; ld.global.u32 %%r15, [%%a];\n"
        "@%%p0 st.bulk.shared::cta [zeros], 128, 0; @%%p0 mbarrier.init.shared.b64 [done], 1; fence.proxy.async;\n%s",
        rest);
    struct scene *scene = scene_open(top_level, body, 1, THREADS);
    scene->arguments.a = scene_buffer(scene, WORDS)->allocation.base;
    scene->arguments.b = scene_buffer(scene, WORDS)->allocation.base;
    scene->buffers[0].words[0] = 1;
    return scene;
}

static struct scene *by_hand(const char *rest)
{
    return written_in("k.cu", rest);
}

static void expect_warning(struct scene *scene, enum rule_id rule)
{
    const struct rehearsal result = scene_rehearse(scene);
    assert_int_equal(result.finding_count, 1);
    assert_int_equal(result.findings[0].rule, rule);
    assert_int_equal(result.findings[0].severity, SEVERITY_WARNING);
}

static void a_product_is_over_at_the_commit_of_its_own_thread(void **state)
{
    (void)state;
    expect_clean(by_hand(ALLOCATE(32) MMA("%p0", 0) COMMIT("%p0") AWAIT LOAD WAIT(ld) OUT FREE(32)));
    expect_hazard(by_hand(ALLOCATE(32) MMA("%p0", 0) SYNC LOAD WAIT(ld) OUT COMMIT("%p0") AWAIT FREE(32)),
                  RULE_READ_BEFORE_WAIT);
    expect_hazard(by_hand(ALLOCATE(32) MMA("%p0", 0) SYNC COMMIT("%p2") AWAIT FREE(32)), RULE_TENSOR_MEMORY);
    expect_hazard(by_hand(ALLOCATE(32) MMA("%p0", 1) COMMIT("%p0") AWAIT LOAD WAIT(ld) OUT FREE(32)),
                  RULE_SHARED_UNINITIALIZED);
}

static void products_run_in_the_order_of_their_issue(void **state)
{
    (void)state;
    expect_clean(by_hand(ALLOCATE(32) MMA("%p0", 0) SYNC MMA("%p2", 1) COMMIT("%p2") AWAIT LOAD WAIT(ld) OUT FREE(32)));
    expect_hazard(by_hand(ALLOCATE(32) MMA("%p0", 0) MMA("%p2", 1) SYNC MMA("%p2", 1) COMMIT("%p2") AWAIT LOAD WAIT(ld)
                              OUT FREE(32)),
                  RULE_READ_BEFORE_WAIT);
}

static void a_store_is_over_at_its_wait(void **state)
{
    (void)state;
    struct scene *scene = by_hand(ALLOCATE(32) STORE WAIT(st) LOAD WAIT(ld) OUT FREE(32));
    expect_clean(scene);
    assert_int_equal(scene_execute(scene, 1), FAULT_NONE);
    for (uint32_t thread = 0; thread < THREADS; thread++)
        assert_int_equal(scene->buffers[1].words[thread], thread);
    expect_hazard(by_hand(ALLOCATE(32) STORE LOAD WAIT(ld) OUT WAIT(st) FREE(32)), RULE_READ_BEFORE_WAIT);
}

#define UNLESS(condition, code) "setp." condition "; @%p4 bra PAST;" code "PAST:\n"

static void a_load_is_over_at_its_wait_or_its_first_use(void **state)
{
    (void)state;
    expect_clean(written_in("k.py", ALLOCATE(32) STORE WAIT(st) LOAD OUT FREE(32)));
    expect_hazard(written_in("k.py", ALLOCATE(32) STORE WAIT(st) LOAD FREE(32) OUT), RULE_TENSOR_MEMORY);
    expect_clean(written_in("k.py", ALLOCATE(32) STORE WAIT(st)
                                        LOAD UNLESS("eq.u32 %p4, %r15, 0", "add.u32 %r8, %r7, 1;") FREE(32)));
    expect_hazard(written_in("k.py", ALLOCATE(32) STORE WAIT(st)
                                         LOAD UNLESS("eq.u32 %p4, %r15, 1", "add.u32 %r8, %r7, 1;") FREE(32)),
                  RULE_TENSOR_MEMORY);
}

#define WGMMA                                                                                                          \
    "bar.sync 0; wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r8, %r9, %r10, %r11}, " \
    "%rd1, %rd1, 0, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;\n"

static void an_accumulator_is_followed_under_a_branch_on_data(void **state)
{
    (void)state;
    expect_clean(
        by_hand(WGMMA UNLESS("eq.u32 %p4, %r15, 1", "add.u32 %r7, %r8, 1;") "wgmma.wait_group.sync.aligned 0;" OUT));
    expect_hazard(
        by_hand(WGMMA UNLESS("eq.u32 %p4, %r15, 0", "add.u32 %r7, %r8, 1;") "wgmma.wait_group.sync.aligned 0;" OUT),
        RULE_WGMMA_IN_FLIGHT);
}

/* Each warp gives a shared word to a sparse product. One thread waits for the product, and overwrites the word. */
#define WORD_AS_METADATA                                                \
    "bar.sync 0; ld.shared.u32 %r7, [slot]; wgmma.fence.sync.aligned; " \
    "wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.f16.f16 "             \
    "{%r8, %r9, %r10, %r11}, %rd1, %rd1, %r7, 0, 0, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;\n"
#define SET_WORD "@%p0 st.shared.u32 [slot], 0x44444444;"
#define WAIT_AND_OVERWRITE "wgmma.wait_group.sync.aligned 0; @%p0 st.shared.u32 [slot], 0;" OUT

static void a_finished_product_has_read_its_metadata_in_every_warp(void **state)
{
    (void)state;
    expect_clean(by_hand(SET_WORD WORD_AS_METADATA WAIT_AND_OVERWRITE));
    expect_hazard(by_hand(SET_WORD WORD_AS_METADATA "ld.shared.u32 %r7, [slot];" WAIT_AND_OVERWRITE), RULE_SHARED_RACE);
}

static void fences_are_asked_of_handwritten_code(void **state)
{
    static const char unfenced[] = ALLOCATE(32) STORE WAIT(st) "bar.sync 0;" MMA("%p0", 0) COMMIT("%p0") AWAIT FREE(32);
    (void)state;
    expect_warning(by_hand(unfenced), RULE_MISSING_PROXY_FENCE);
    expect_warning(by_hand(ALLOCATE(32) STORE WAIT(st) LOAD OUT FREE(32)), RULE_READ_BEFORE_WAIT);
    struct scene *generated = written_in("k.py", unfenced);
    expect_clean(generated);
    generated->options.pedantic = true;
    expect_warning(generated, RULE_MISSING_PROXY_FENCE);
}

static void columns_live_from_their_allocation_to_their_release(void **state)
{
    static const char *const misuses[] = {
        ALLOCATE(32),
        ALLOCATE(64) FREE(32),
        ALLOCATE(32) FREE(32) FREE(32),
        ALLOCATE(32) FREE(32) SYNC STORE WAIT(st),
        ALLOCATE(32) "add.u32 %r0, %r0, 32;" STORE WAIT(st) FREE(32),
        ALLOCATE(32) "xor.b32 %r0, %r0, 0x400000;" STORE WAIT(st) FREE(32),
        ALLOCATE(32) FREE(32) ALLOCATE(64) FREE(64),
        "@%p1 tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;" ALLOCATE(32) FREE(32),
        ALLOCATE(48),
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(misuses); i++)
        expect_hazard(by_hand(misuses[i]), RULE_TENSOR_MEMORY);
    expect_hazard(by_hand(ALLOCATE(512) ALLOCATE(32)), RULE_DEADLOCK);
    expect_hazard(by_hand(ALLOCATE(32) STORE WAIT(st) FREE(32) ALLOCATE(32) LOAD WAIT(ld) OUT FREE(32)),
                  RULE_SHARED_UNINITIALIZED);
}

#define PRODUCT(kind, descriptor) "@%p0 tcgen05.mma.cta_group::1.kind::" kind " [%r2], %rd1, %rd1, " descriptor ", 0;"
#define MMA_OF(kind, descriptor) ALLOCATE(32) PRODUCT(#kind, #descriptor) COMMIT("%p0") AWAIT FREE(32)

static void a_descriptor_must_name_what_exists(void **state)
{
    static const char *const misfits[] = {
        MMA_OF(f16, 0x6020010),    /* M = 96 */
        MMA_OF(f16, 0x8020480),    /* bf16 into f16 */
        MMA_OF(f16, 0x8020014),    /* sparse, with no .sp */
        MMA_OF(tf32, 0x8020010),   /* of f16 */
        MMA_OF(i8, 0x8022020),     /* negated */
        MMA_OF(f8f6f4, 0x8030010), /* B transposed, with N = 8 */
        "xor.b64 %rd1, %rd1, 0x400000000000;" MMA_OF(f16, 0x8020010),
    };
    (void)state;
    expect_clean(by_hand(MMA_OF(i8, 0x8020020)));
    for (size_t i = 0; i < COUNT_OF(misfits); i++)
        expect_hazard(by_hand(misfits[i]), RULE_TENSOR_MEMORY);
}

static void what_the_isa_leaves_open_is_partial(void **state)
{
    (void)state;
    expect_partial(by_hand(ALLOCATE(32) "@%p0 tcgen05.shift.cta_group::1.down [%r2];" COMMIT("%p0") AWAIT FREE(32)),
                   "the ISA does not say");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_product_is_over_at_the_commit_of_its_own_thread),
                                       cmocka_unit_test(products_run_in_the_order_of_their_issue),
                                       cmocka_unit_test(a_store_is_over_at_its_wait),
                                       cmocka_unit_test(a_load_is_over_at_its_wait_or_its_first_use),
                                       cmocka_unit_test(an_accumulator_is_followed_under_a_branch_on_data),
                                       cmocka_unit_test(a_finished_product_has_read_its_metadata_in_every_warp),
                                       cmocka_unit_test(fences_are_asked_of_handwritten_code),
                                       cmocka_unit_test(columns_live_from_their_allocation_to_their_release),
                                       cmocka_unit_test(a_descriptor_must_name_what_exists),
                                       cmocka_unit_test(what_the_isa_leaves_open_is_partial)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
