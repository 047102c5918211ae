/* A pointer is held to its own variable or allocation, by whatever way it travels. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/engine/scene.h"

enum { WORDS = 64, BYTES = 4 * WORDS };

static const char top_level[] = ".func (.param .b64 out) same(.param .b64 in) { .reg .b64 %v; ld.param.u64 %v, [in]; "
                                "st.param.u64 [out], %v; ret; }";

/* Each takes a generic pointer from %rd0 to %rd1. %b points to a word for each thread. */
static const char *const journeys[] = {
    "{ .param .b64 x; .param .b64 y; st.param.u64 [x], %rd0; call (y), same, (x); ld.param.u64 %rd1, [y]; }",
    ".local .align 8 .u64 spill; st.local.u64 [spill], %rd0; ld.local.u64 %rd1, [spill];",
    ".shared .align 8 .u64 slot; st.shared.u64 [slot], %rd0; bar.sync 0; ld.shared.u64 %rd1, [slot];",
    "st.global.u64 [%b], %rd0; bar.sync 0; ld.global.u64 %rd1, [%b];",
    ("mov.b64 {%r0, %r1}, %rd0; shfl.sync.idx.b32 %r0, %r0, 0, 31, -1; shfl.sync.idx.b32 %r1, %r1, 0, 31, -1;"
     "mov.b64 %rd1, {%r0, %r1};"),
};

/* The pointer's first buffer has a neighbour, in which an overrun lands. Argument n is the offset that is written. */
static struct scene *after_journey(const char *start, const char *journey)
{
    char body[1024];
    snprintf(body, sizeof body,
             ".shared .align 8 .u32 tile[64]; .shared .align 8 .u32 next[64]; st.shared.u32 [next], 0;\n"
             "%s\n%s\ncvt.u64.u32 %%rd2, %%n; add.u64 %%rd1, %%rd1, %%rd2; st.u32 [%%rd1], 0;",
             start, journey);
    struct scene *scene = scene_open(top_level, body, 1, 32);
    scene->arguments.a = scene_range(scene, WORDS)->allocation.base;
    scene_range(scene, WORDS)->allocation.base = scene->arguments.a + BYTES;
    scene->arguments.b = scene_buffer(scene, WORDS)->allocation.base;
    return scene;
}

static void expect_bounds(struct scene *scene, enum rule_id rule)
{
    scene->arguments.n = BYTES - 4;
    expect_clean(scene);
    scene->arguments.n = BYTES;
    expect_hazard(scene, rule);
}

static void a_pointer_keeps_its_bounds_on_its_way(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(journeys); i++) {
        expect_bounds(after_journey("mov.u64 %rd0, %a;", journeys[i]), RULE_GLOBAL_OUT_OF_BOUNDS);
        expect_bounds(after_journey("mov.u64 %rd0, tile; cvta.shared.u64 %rd0, %rd0;", journeys[i]),
                      RULE_SHARED_OUT_OF_BOUNDS);
    }
}

static void a_pointer_from_a_table_has_the_bounds_of_its_allocation(void **state)
{
    struct scene *scene = after_journey("", "ld.global.u64 %rd1, [%b];");
    (void)state;
    memcpy(scene->buffers[2].words, &scene->arguments.a, sizeof scene->arguments.a);
    scene->arguments.a = 0;
    expect_bounds(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
}

static void a_pointer_to_the_end_of_an_allocation_belongs_to_it(void **state)
{
    struct scene *scene = after_journey("", "add.u64 %rd1, %b, -4;");
    (void)state;
    scene->arguments.b += BYTES;
    expect_clean(scene);
    scene->arguments.n = 4;
    expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
}

static void a_pointer_between_adjoining_allocations_serves_only_one(void **state)
{
    static const char *const bodies[] = {"ld.global.u32 %r0, [%a+-4];",
                                         "ld.global.u32 %r0, [%a+-4]; ld.global.u32 %r1, [%a];"};
    (void)state;
    for (size_t both = 0; both < 2; both++) {
        struct scene *scene = scene_open("", bodies[both], 1, 1);
        const struct allocation first = scene_range(scene, 64)->allocation;
        scene->arguments.a = scene_range(scene, 64)->allocation.base = first.base + first.size_bytes;
        if (both)
            expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
        else
            expect_clean(scene);
    }
}

static void the_last_of_many_variables_has_bounds_too(void **state)
{
    enum { VARIABLES = 300 };
    static char body[VARIABLES * 64];
    size_t length = 0;
    (void)state;
    for (unsigned i = 0; i < VARIABLES; i++)
        length += (size_t)sprintf(body + length, ".shared .u32 v%u; st.shared.u32 [v%u], 0;\n", i, i);
    sprintf(body + length, "st.shared.u32 [v%u+4], 0;", VARIABLES - 2);
    expect_hazard(scene_open("", body, 1, 1), RULE_SHARED_OUT_OF_BOUNDS);
}

static void an_address_in_no_allocation_is_fatal_if_it_must_fault(void **state)
{
    static const char *const wild[] = {"add.u64 %rd1, 0x7f0000000000, 0;",
                                       "cvt.u32.u64 %r0, %a; or.b32 %r0, %r0, 0; cvt.u64.u32 %rd1, %r0;"};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(wild); i++) {
        struct scene *scene = after_journey("", wild[i]);
        scene->arguments.n = 1U << 30;
        assert_int_not_equal(scene_rehearse(scene).verdict, VERDICT_CLEAN);
        scene->knows_all_memory = true;
        assert_int_equal(expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS).findings[0].fault, FAULT_ILLEGAL_ADDRESS);
    }
    expect_partial(after_journey("", wild[0]), "no allocation");
}

static void alignment_is_luck_only_beside_a_variable_of_an_odd_size(void **state)
{
#define WIDE_STORE(neighbour)                                                      \
    ".shared .align 4 .u32 tile[64]; .shared .align 4 .u32 other[" #neighbour "];" \
    "st.shared.v2.u32 [tile], {0, 0}; st.shared.u32 [other], 0;"
    (void)state;
    struct scene *scene = scene_open("", WIDE_STORE(2), 1, 1);
    expect_clean(scene);
    scene->options.pedantic = true;
    assert_int_equal(scene_rehearse(scene).findings[0].rule, RULE_ALIGNMENT_BY_LUCK);
    struct rehearsal result = scene_rehearse(scene_open("", WIDE_STORE(1), 1, 1));
    assert_int_equal(result.finding_count, 1);
    assert_int_equal(result.findings[0].rule, RULE_ALIGNMENT_BY_LUCK);
}

/* The depot holds arrays of 32, 16 and 16 bytes. Argument n is an offset in the second. */
#define IN_DEPOT(access)                                                                               \
    ".local .align 8 .b8 __local_depot0[64]; mov.u64 %rd0, __local_depot0; cvta.local.u64 %rd1, %rd0;" \
    "add.u64 %rd2, %rd0, 0; add.u64 %rd3, %rd0, 32; add.u64 %rd4, %rd1, 32; add.u64 %rd5, %rd1, 48;"   \
    "cvt.s64.s32 %rd6, %n;" access

static void a_local_array_ends_where_the_next_begins(void **state)
{
    static const char *const bodies[] = {
        IN_DEPOT("add.s64 %rd7, %rd3, %rd6; st.local.u32 [%rd7], 0;"),
        IN_DEPOT("add.s64 %rd7, %rd4, %rd6; ld.u32 %r0, [%rd7];"),
        IN_DEPOT(
            "setp.lt.u32 %p0, %t, 99; selp.b64 %rd8, %rd4, %rd5, %p0; add.s64 %rd7, %rd8, %rd6; st.u32 [%rd7], 0;"),
        IN_DEPOT("st.local.u64 [%rd2], %rd4; ld.local.u64 %rd8, [%rd2]; add.s64 %rd7, %rd8, %rd6; st.u32 [%rd7], 0;"),
        IN_DEPOT("add.s64 %rd7, %rd4, %rd6; { .param .b64 x; st.param.u64 [x], %rd7; call clear, (x); }"),
        /* A sum that the compiler writes otherwise starts no array. */
        IN_DEPOT("add.s64 %rd8, %rd0, 40; add.s64 %rd7, %rd3, %rd6; st.local.u32 [%rd7], 0;")};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct scene *scene =
            scene_open(".func clear(.param .b64 x) { .reg .b64 %v; ld.param.u64 %v, [x]; st.u32 [%v], 0; ret; }",
                       bodies[i], 1, 32);
        for (int offset = -8; offset < 24; offset += 4) {
            scene->arguments.n = (uint32_t)offset;
            if (offset < 0 || offset >= 16)
                expect_hazard(scene, RULE_LOCAL_OUT_OF_BOUNDS);
            else
                expect_clean(scene);
        }
    }
}

/* Stores at offset n of the last array but one. Each has 4 bytes. */
static struct scene *scene_of_local_arrays(unsigned count, uint32_t offset)
{
    char *body;
    size_t size_bytes;
    FILE *text = open_memstream(&body, &size_bytes);
    fprintf(text, ".local .align 8 .b8 __local_depot0[%u]; mov.u64 %%rd0, __local_depot0;", 4 * count);
    for (unsigned i = 0; i < count; i++)
        fprintf(text, "add.u64 %%rd%u, %%rd0, %u;\n", i == count - 2 ? 2 : 1, 4 * i);
    fputs("cvt.s64.s32 %rd6, %n; add.s64 %rd7, %rd2, %rd6; st.local.u32 [%rd7], 0;", text);
    fclose(text);
    struct scene *scene = scene_open("", body, 1, 1);
    free(body);
    scene->arguments.n = offset;
    return scene;
}

static void no_number_of_local_arrays_hides_an_overrun(void **state)
{
    (void)state;
    expect_clean(scene_of_local_arrays(5000, 0));
    expect_hazard(scene_of_local_arrays(5000, 4), RULE_LOCAL_OUT_OF_BOUNDS);
    assert_int_equal(scene_rehearse(scene_of_local_arrays(66000, 4)).verdict, VERDICT_PARTIAL);
}

static void a_pointer_to_before_the_stack_does_not_wrap(void **state)
{
#define DOWN_TO(base, store) \
    IN_DEPOT("sub.s64 %rd7, " base ", 4; setp.lt.u64 %p0, %rd7, " base "; @%p0 " store " [%rd7], 0;")
    (void)state;
    expect_hazard(scene_open("", DOWN_TO("%rd0", "st.local.u32"), 1, 32), RULE_LOCAL_OUT_OF_BOUNDS);
    expect_hazard(scene_open("", DOWN_TO("%rd1", "st.u32"), 1, 32), RULE_LOCAL_OUT_OF_BOUNDS);
}

static void a_pointer_to_either_of_two_local_arrays_may_reach_both(void **state)
{
    (void)state;
    expect_clean(scene_open("",
                            IN_DEPOT("setp.eq.u32 %p0, %t, 0; mov.u64 %rd7, %rd2; @%p0 mov.u64 %rd7, %rd3;"
                                     "st.local.u32 [%rd7], 0; selp.b64 %rd8, %rd4, %rd5, %p0; st.u32 [%rd8], 0;"),
                            1, 32));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_pointer_keeps_its_bounds_on_its_way),
                                       cmocka_unit_test(a_pointer_from_a_table_has_the_bounds_of_its_allocation),
                                       cmocka_unit_test(a_pointer_to_the_end_of_an_allocation_belongs_to_it),
                                       cmocka_unit_test(a_pointer_between_adjoining_allocations_serves_only_one),
                                       cmocka_unit_test(a_local_array_ends_where_the_next_begins),
                                       cmocka_unit_test(no_number_of_local_arrays_hides_an_overrun),
                                       cmocka_unit_test(a_pointer_to_before_the_stack_does_not_wrap),
                                       cmocka_unit_test(a_pointer_to_either_of_two_local_arrays_may_reach_both),
                                       cmocka_unit_test(the_last_of_many_variables_has_bounds_too),
                                       cmocka_unit_test(an_address_in_no_allocation_is_fatal_if_it_must_fault),
                                       cmocka_unit_test(alignment_is_luck_only_beside_a_variable_of_an_odd_size)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
