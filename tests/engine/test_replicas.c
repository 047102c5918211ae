/* Lanes that store to one place agree if the code shows that they hold replicas. Otherwise the data decides. */
#include "base/table.h"
#include "tests/engine/scene.h"

enum { THREADS = 32 };

/* As a compiler writes it, with a new register for each value. */
#define BUTTERFLY(to, from, lanes, operation)                                                               \
    "{ .reg .b32 other; shfl.sync.bfly.b32 other, " from ", " lanes ", 31, -1; " operation " " to ", " from \
    ", other; }\n"
#define UPPER_TWO(operation) BUTTERFLY("%r6", "%r5", "16", operation) BUTTERFLY("%r7", "%r6", "8", operation)
#define UPPER_THREE(operation) UPPER_TWO(operation) BUTTERFLY("%r8", "%r7", "4", operation)
#define UPPER_FOUR(to, operation) UPPER_THREE(operation) BUTTERFLY(to, "%r8", "2", operation)
#define ALL_FIVE(operation) UPPER_FOUR("%r9", operation) BUTTERFLY("%r0", "%r9", "1", operation)
#define ONE_SLOT "mov.u32 %r2, 0;"
#define LOAD_AT(index) index "mad.wide.u32 %rd2, %r10, 4, %a; ld.global.u32 %r0, [%rd2];"
#define LOAD_BY(shift) LOAD_AT("shr.u32 %r10, %t, " shift ";")
#define SIGNED_WARP_OF(index) \
    "shr.s32 %r11, " index ", 31; shr.u32 %r12, %r11, 27; add.s32 %r13, " index ", %r12; shr.s32 %r10, %r13, 5;"

/* Each lane starts with a word of its own in %r5. It ends by storing %r0 in slot %r2, whose word is then used. */
static struct scene *storing(const char *work)
{
    struct arena arena = {0};
    const char *body =
        arena_format(&arena,
                     ".shared .u32 slots[32]; mad.wide.u32 %%rd0, %%t, 4, %%a; ld.global.u32 %%r5, [%%rd0];\n%s\n"
                     "mov.u32 %%r3, slots; mad.lo.u32 %%r3, %%r2, 4, %%r3; st.shared.u32 [%%r3], %%r0; bar.sync 0;\n"
                     "ld.shared.u32 %%r4, [%%r3]; mad.wide.u32 %%rd1, %%t, 4, %%b; st.global.u32 [%%rd1], %%r4;",
                     work);
    struct scene *scene = scene_open("", body, 1, THREADS);
    arena_release(&arena);
    const struct buffer *source = scene_buffer(scene, THREADS);
    for (uint32_t i = 0; i < THREADS; i++)
        source->words[i] = (uint32_t)hash_mix(1, i) >> 4;
    scene->arguments.a = source->allocation.base;
    scene->arguments.b = scene_range(scene, THREADS)->allocation.base;
    return scene;
}

static void replicas_need_no_data(void **state)
{
    static const char *const cases[] = {
        ALL_FIVE("add.u32") ONE_SLOT,
        ALL_FIVE("max.f32") ONE_SLOT,
        UPPER_FOUR("%r0", "add.u32") "and.b32 %r2, %t, 1;",
        LOAD_BY("2") "shr.u32 %r2, %t, 2;",
        LOAD_AT("shr.u32 %r10, %i, 5;") ONE_SLOT,
        LOAD_AT(SIGNED_WARP_OF("%i")) ONE_SLOT,
        LOAD_AT("shl.b32 %r11, %c, 8; add.s32 %r12, %r11, %t; mov.u32 %r13, WARP_SZ; div.s32 %r10, %r12, %r13;")
            ONE_SLOT,
        /* nvcc puts a shuffle's literals in registers. */
        "mov.u32 %r11, 1; mov.u32 %r12, 31; mov.u32 %r13, -1;" UPPER_FOUR(
            "%r9", "add.u32") "shfl.sync.bfly.b32 %r1, %r9, %r11, %r12, %r13; add.u32 %r0, %r9, %r1;" ONE_SLOT,
        "mov.u32 %r13, -1; redux.sync.add.u32 %r0, %r5, %r13;" ONE_SLOT,
        "setp.lt.u32 %p0, %r5, 99999; vote.sync.ballot.b32 %r0, %p0, -1;" ONE_SLOT,
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scene *scene = storing(cases[i]);
        expect_clean(scene);
        assert_int_equal(scene->device_reads, 0);
    }
}

static void values_that_only_look_like_replicas_race(void **state)
{
    static const char *const cases[] = {
        UPPER_FOUR("%r0", "add.u32") ONE_SLOT,
        UPPER_FOUR("%r0", "add.u32") "shr.u32 %r2, %t, 1;",
        ALL_FIVE("sub.u32") ONE_SLOT,
        ALL_FIVE("add.u32") ONE_SLOT "setp.eq.u32 %p0, %t, 7; @%p0 mov.u32 %r0, 0;",
        ALL_FIVE("add.u32") ONE_SLOT "setp.eq.u32 %p0, %t, 7; @%p0 bra OVER; add.u32 %r0, %r0, 1; OVER:",
        UPPER_FOUR("%r9", "add.u32") ONE_SLOT "shfl.sync.down.b32 %r1, %r9, 1, 31, -1; add.u32 %r0, %r9, %r1;",
        UPPER_FOUR("%r9", "add.u32") ONE_SLOT
        "shfl.sync.bfly.b32 %r1, %r9, 1, 31, -1; add.u32 %r9, %r9, %r9; add.u32 %r0, %r9, %r1;",
        LOAD_BY("1") "shr.u32 %r2, %t, 2;",
        LOAD_AT("add.u32 %r11, %i, 16; shr.u32 %r10, %r11, 5;") ONE_SLOT,
        LOAD_AT("add.u32 %r11, %c, 1; mad.lo.u32 %r12, %r11, 48, %t; shr.u32 %r10, %r12, 5;") ONE_SLOT,
        LOAD_AT("div.u32 %r10, %i, 24;") ONE_SLOT,
        LOAD_AT("add.s32 %r11, %i, -32; div.s32 %r12, %r11, 32; add.s32 %r10, %r12, 1;") ONE_SLOT,
        LOAD_AT("add.s32 %r14, %i, -32;" SIGNED_WARP_OF("%r14") "neg.s32 %r10, %r10;") ONE_SLOT,
        "setp.lt.u32 %p0, %t, 16; selp.b32 %r13, 0xffff, 0xffff0000, %p0; redux.sync.add.u32 %r0, %r5, %r13;" ONE_SLOT,
        "match.any.sync.b32 %r0, %r5, -1;" ONE_SLOT,
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_hazard(storing(cases[i]), RULE_SHARED_RACE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(replicas_need_no_data),
                                       cmocka_unit_test(values_that_only_look_like_replicas_race)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
