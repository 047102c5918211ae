/* What a rehearsal says that its verdict rests on. The verdict cache is only as sound as this. */
#include "tests/engine/scene.h"

enum { WORDS = 1024, BYTES = 4 * WORDS, OFFSET_BYTES = 512 };

/* `a` points into the middle of buffer 0, and `b` to the start of buffer 1. */
static struct scene *with_pointers(const char *body, uint32_t blocks)
{
    struct scene *scene = scene_open("", body, blocks, 32);
    scene->arguments.a = scene_buffer(scene, WORDS)->allocation.base + OFFSET_BYTES;
    scene->arguments.b = scene_buffer(scene, WORDS)->allocation.base;
    return scene;
}

/* A letter for each of a, b, n and m: Unused, Base, Pinned base, Map or Value. */
static void assert_uses(const struct rehearsal *result, const char *expected)
{
    static const size_t starts[] = {offsetof(struct arguments, a), offsetof(struct arguments, b),
                                    offsetof(struct arguments, n), offsetof(struct arguments, m),
                                    sizeof(struct arguments)};
    char found[COUNT_OF(starts)] = "";
    for (size_t i = 0; i + 1 < COUNT_OF(starts); i++) {
        found[i] = "UBPMV"[result->argument_use[starts[i]]];
        for (size_t byte = starts[i]; byte < starts[i + 1]; byte++)
            assert_int_equal(result->argument_use[byte], result->argument_use[starts[i]]);
    }
    assert_string_equal(found, expected);
}

static void assert_span(const struct pointer_use *use, uint32_t argument_offset, int64_t lowest, int64_t end)
{
    assert_int_equal(use->argument_offset, argument_offset);
    assert_int_equal(use->lowest, lowest);
    assert_int_equal(use->end, end);
}

static void assert_pins_only(const struct rehearsal *result, const struct buffer *buffer)
{
    assert_int_equal(result->pinned_count, 1);
    assert_int_equal(result->pinned[0].base, buffer->allocation.base);
    assert_int_equal(result->pinned[0].size_bytes, buffer->allocation.size_bytes);
}

static const char scaled_copy[] = "setp.ge.u32 %p0, %i, %n; @%p0 ret;\n"
                                  "mad.wide.u32 %rd0, %i, 4, %a; ld.global.u32 %r0, [%rd0+-8];\n"
                                  "mul.lo.u32 %r0, %r0, %m; mad.wide.u32 %rd0, %i, 4, %b; st.global.u32 [%rd0], %r0;";

static void a_plain_kernel_rests_on_its_bound_and_the_room_it_touched(void **state)
{
    struct scene *scene = with_pointers(scaled_copy, 4);
    (void)state;
    scene->arguments.n = 100;
    struct rehearsal result = expect_clean(scene);
    assert_uses(&result, "BBVU");
    assert_int_equal(result.pointer_count, 2);
    assert_span(&result.pointers[0], offsetof(struct arguments, a), -8, 392);
    assert_span(&result.pointers[1], offsetof(struct arguments, b), 0, 400);
    assert_int_equal(result.pinned_count, 0);
    assert_false(result.read_device_data);
    assert_int_equal(scene->device_reads, 0);
}

static void a_sampled_grid_rests_on_whole_allocations(void **state)
{
    struct scene *scene = with_pointers(scaled_copy, 1000000);
    (void)state;
    scene->arguments.n = 100;
    scene->options.blocks = REHEARSE_SAMPLE;
    struct rehearsal result = expect_partial(scene, "sample");
    assert_int_equal(result.pointer_count, 2);
    assert_span(&result.pointers[0], offsetof(struct arguments, a), -OFFSET_BYTES, BYTES - OFFSET_BYTES);
    assert_span(&result.pointers[1], offsetof(struct arguments, b), 0, BYTES);
}

static void a_pointer_counts_by_value_once_its_high_bits_matter(void **state)
{
    static const struct {
        const char *test, *uses;
    } cases[] = {
        {"setp.eq.u64 %p0, %a, 0;", "BBUU"},
        {"and.b64 %rd0, %a, 15; setp.ne.u64 %p0, %rd0, 0;", "BBUU"},
        {"and.b64 %rd0, %a, 4096; setp.eq.u64 %p0, %rd0, 1;", "VBUU"},
        {"shr.u64 %rd0, %a, 12; setp.eq.u64 %p0, %rd0, 1;", "VBUU"},
        {"rem.u64 %rd0, %a, 48; setp.eq.u64 %p0, %rd0, 1;", "VBUU"},
        {"cvt.u32.u64 %r0, %a; setp.eq.u32 %p0, %r0, 1;", "VBUU"},
        {"mov.b64 {%r0, %r1}, %a; setp.eq.u32 %p0, %r1, 1;", "VBUU"},
        {"setp.eq.u64 %p0, %a, 0x12345678;", "VBUU"},
        {"setp.eq.u64 %p0, %a, %b;", "VVUU"},
        {"sub.u64 %rd0, %a, %b; setp.eq.u64 %p0, %rd0, 64;", "VVUU"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct arena arena = {0};
        const char *body =
            arena_format(&arena, "%s @%%p0 ret; ld.global.u32 %%r0, [%%a]; ld.global.u32 %%r0, [%%b];", cases[i].test);
        struct rehearsal result = expect_clean(with_pointers(body, 1));
        arena_release(&arena);
        assert_uses(&result, cases[i].uses);
        assert_int_equal(result.pinned_count, (cases[i].uses[0] == 'V') + (cases[i].uses[1] == 'V'));
        assert_int_equal(result.pinned_count + result.pointer_count, 2);
    }
}

static void a_sum_that_lent_its_zero_to_a_counter_reads_no_data(void **state)
{
    struct scene *scene = with_pointers(
        "mov.u32 %r0, 0; setp.eq.u32 %p0, %n, 0; @%p0 bra END; mov.u32 %r1, %r0;\n"
        "LOOP: mad.wide.u32 %rd0, %r1, 4, %b; ld.global.u32 %r2, [%rd0]; add.u32 %r0, %r0, %r2; add.u32 %r1, %r1, 1;\n"
        "setp.lt.u32 %p1, %r1, %n; @%p1 bra LOOP; END: setp.eq.u32 %p2, %t, 0; @%p2 st.global.u32 [%a], %r0;",
        1);
    (void)state;
    scene->arguments.n = WORDS;
    assert_false(expect_clean(scene).read_device_data);
    scene->arguments.n++;
    expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
}

static void an_index_read_from_the_device_holds_for_one_launch(void **state)
{
    struct scene *scene =
        with_pointers("ld.global.u32 %r0, [%b]; mad.wide.u32 %rd0, %r0, 4, %a; ld.global.u32 %r0, [%rd0];", 2);
    (void)state;
    assert_true(expect_clean(scene).read_device_data);
    scene->buffers[1].words[0] = WORDS;
    struct rehearsal result = expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
    assert_true(result.read_device_data);
    assert_uses(&result, "VBUU");
    assert_pins_only(&result, &scene->buffers[0]);
}

static void an_allocation_reached_through_memory_is_pinned(void **state)
{
    struct scene *scene = with_pointers("ld.global.u64 %rd0, [%b]; ld.global.u32 %r0, [%rd0];", 1);
    const struct buffer *hidden = scene_buffer(scene, WORDS);
    (void)state;
    *(uint64_t *)scene->buffers[1].words = hidden->allocation.base;
    struct rehearsal result = expect_clean(scene);
    assert_uses(&result, "UBUU");
    assert_pins_only(&result, hidden);
}

static void arguments_that_decide_whether_a_bad_read_is_used_count(void **state)
{
    struct scene *scene = with_pointers(".shared .u32 word; ld.shared.u32 %r0, [word]; setp.eq.u32 %p0, %m, 0;\n"
                                        "selp.u32 %r0, 0, %r0, %p0; red.global.add.u32 [%b], %r0;",
                                        1);
    (void)state;
    struct rehearsal result = expect_clean(scene);
    assert_int_equal(result.argument_use[offsetof(struct arguments, m)], ARGUMENT_VALUE);
    scene->arguments.m = 1;
    expect_hazard(scene, RULE_SHARED_UNINITIALIZED);
}

static void a_rehearsal_writes_nothing_to_the_device(void **state)
{
    static const uint32_t zeros[WORDS];
    struct scene *scene = with_pointers("st.global.u32 [%b], 1024; bar.sync 0; ld.global.u32 %r0, [%b];\n"
                                        "mad.wide.u32 %rd0, %r0, 4, %b; ld.global.u32 %r0, [%rd0];",
                                        1);
    (void)state;
    expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
    assert_memory_equal(scene->buffers[1].words, zeros, sizeof zeros);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_plain_kernel_rests_on_its_bound_and_the_room_it_touched),
                                       cmocka_unit_test(a_sampled_grid_rests_on_whole_allocations),
                                       cmocka_unit_test(a_pointer_counts_by_value_once_its_high_bits_matter),
                                       cmocka_unit_test(a_sum_that_lent_its_zero_to_a_counter_reads_no_data),
                                       cmocka_unit_test(an_index_read_from_the_device_holds_for_one_launch),
                                       cmocka_unit_test(an_allocation_reached_through_memory_is_pinned),
                                       cmocka_unit_test(arguments_that_decide_whether_a_bad_read_is_used_count),
                                       cmocka_unit_test(a_rehearsal_writes_nothing_to_the_device)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
