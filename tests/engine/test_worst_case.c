/* A worst case is clean only if no data could make the launch faulty. */
#include <stdio.h>
#include <stdlib.h>

#include "base/written.h"
#include "tests/engine/scene.h"

enum { BLOCKS = 3, THREADS = 64, WORDS = BLOCKS * THREADS };

/* %r0 is the thread's word of the data, %rd0 its place in the output, and %r1 its place in a tile that has been filled.
 */
static struct scene *open_with_data(const char *rest, uint32_t blocks)
{
    char *body;
    assert_true(
        asprintf(&body,
                 ".shared .align 16 .u32 tile[64], blank[64]; .local .align 4 .u32 own[4];\n"
                 "mad.wide.u32 %%rd1, %%i, 4, %%a; ld.global.u32 %%r0, [%%rd1]; mad.wide.u32 %%rd0, %%i, 4, %%b;\n"
                 "mov.u32 %%r2, tile; mad.lo.u32 %%r1, %%t, 4, %%r2; st.shared.u32 [%%r1], %%r0; bar.sync 0;\n%s",
                 rest) > 0);
    struct scene *scene = scene_open("", body, blocks, THREADS);
    free(body);
    scene->arguments.a = scene_buffer(scene, blocks * THREADS)->allocation.base;
    scene->arguments.b = scene_buffer(scene, blocks * THREADS)->allocation.base;
    return scene;
}

/* With data that cannot be known, only the worst case can make it clean. */
static bool holds_for_any_data(struct scene *scene)
{
    uint32_t *words = scene->buffers[0].words;
    scene->buffers[0].words = NULL;
    const struct rehearsal result = scene_rehearse(scene);
    scene->buffers[0].words = words;
    return result.verdict == VERDICT_CLEAN && !result.finding_count;
}

#define IF_ODD(code) "and.b32 %r3, %r0, 1; setp.eq.u32 %p0, %r3, 0; { @%p0 bra PAST;" code " PAST: }"
#define EITHER(one, other) "setp.lt.s32 %p0, %r0, 0; { @%p0 bra OTHER;" one " bra PAST; OTHER:" other " PAST: }"
#define LOOK_UP(index) index "mad.lo.u32 %r4, %r3, 4, %r2; ld.shared.u32 %r5, [%r4]; st.global.u32 [%rd0], %r5;"
#define BLANK "mov.u32 %r6, blank; mad.lo.u32 %r6, %t, 4, %r6;"

static void data_that_cannot_matter_is_not_needed(void **state)
{
    static const char *const kernels[] = {
        IF_ODD("st.global.u32 [%rd0], %r0;"),
        IF_ODD("red.global.add.u32 [%b], 1;"),
        EITHER("st.global.u32 [%rd0], 1;", "st.shared.u32 [%r1], 2;"),
        "setp.lt.s32 %p0, %r0, 0; setp.lt.u32 %p1, %t, 63; and.pred %p2, %p0, %p1; @%p2 ld.shared.u32 %r5, [%r1+4];",
        LOOK_UP("and.b32 %r3, %r0, 63;"),
        LOOK_UP("shr.u32 %r3, %r0, 26;"),
        LOOK_UP("rem.u32 %r3, %r0, 64;"),
        LOOK_UP("bfe.u32 %r3, %r0, 9, 6;"),
        LOOK_UP("max.s32 %r7, %r0, 0; min.s32 %r3, %r7, 63;"),
        LOOK_UP("min.s32 %r7, %r0, 63; max.s32 %r3, %r7, 0;"),
        "and.b32 %r3, %r0, 252; add.u32 %r4, %r2, %r3; red.shared.add.u32 [%r4], 1;",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        if (!holds_for_any_data(open_with_data(kernels[i], BLOCKS)))
            fail_msg("it should hold: %s", kernels[i]);
}

static void data_that_could_make_a_fault_is_needed(void **state)
{
    static const char *const kernels[] = {
        IF_ODD("st.global.u32 [%rd0+4], %r0;"),
        IF_ODD("st.global.u32 [%b], %r0;"),
        IF_ODD("bar.sync 1;"),
        IF_ODD("trap;"),
        BLANK IF_ODD("st.shared.u32 [%r6], 1;") "ld.shared.u32 %r5, [%r6]; st.global.u32 [%rd0], %r5;",
        /* Only the write that may not be made would replace the two that clash. */
        "st.shared.u32 [tile], %t; bar.sync 0; setp.ne.u32 %p1, %t, 0; @%p1 ret;" IF_ODD(
            "st.shared.u32 [tile], 0;") "ld.shared.u32 %r5, [tile]; st.global.u32 [%rd0], %r5;",
        "mov.u32 %r7, 999;" IF_ODD(
            "mov.u32 %r7, 0; st.global.u32 [%rd0], 1;") "add.u32 %r4, %r1, %r7; ld.shared.u32 %r5, [%r4];",
        "st.local.u32 [own], 999;" IF_ODD(
            "st.local.u32 [own], 0;") "ld.local.u32 %r7, [own]; add.u32 %r4, %r1, %r7; ld.shared.u32 %r5, [%r4];",
        EITHER("st.global.u32 [%rd0], 1;", "ld.shared.u32 %r5, [%r1+4];"),
        EITHER("ld.shared.u32 %r5, [%r1+4];", "st.global.u32 [%rd0], 1;"),
        "mov.u32 %r7, 4;" EITHER("mov.u32 %r7, 0; add.u32 %r4, %r1, %r7; ld.shared.u32 %r5, [%r4];",
                                 "add.u32 %r8, %r1, %r7; ld.shared.u32 %r5, [%r8];"),
        "setp.lt.s32 %p0, %r0, 0; setp.lt.u32 %p1, %t, 63; or.pred %p2, %p0, %p1; @%p2 ld.shared.u32 %r5, [%r1+4];",
        "setp.lt.s32 %p0, %r0, 0; setp.eq.u32 %p1, %t, 63; and.pred %p2, %p0, %p1; @!%p2 ld.shared.u32 %r5, [%r1+4];",
        LOOK_UP("and.b32 %r3, %r0, 64;"),
        LOOK_UP("shr.s32 %r3, %r0, 26;"),
        LOOK_UP("rem.s32 %r3, %r0, 64;"),
        LOOK_UP("bfe.s32 %r3, %r0, 9, 6;"),
        LOOK_UP("min.s32 %r3, %r0, 63;"),
        LOOK_UP("and.b32 %r7, %r0, 1; sub.u32 %r3, %t, %r7;"),
        LOOK_UP("and.b32 %r7, %r0, 1; mul.lo.s32 %r8, %r7, -1; add.u32 %r3, %r8, %t;"),
        LOOK_UP("and.b32 %r7, %r0, 1; mad.lo.u32 %r3, %r7, %t, %t;"),
        "and.b32 %r3, %r0, 14; add.u32 %r4, %r2, %r3; ld.shared.u32 %r5, [%r4];",
        "and.b32 %r3, %r0, 4; add.u32 %r4, %r2, %r3; st.shared.u32 [%r4], %r0;",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        if (holds_for_any_data(open_with_data(kernels[i], BLOCKS)))
            fail_msg("it should not hold: %s", kernels[i]);
}

static void data_is_needed_to_tell_which_global_bytes_stay_unwritten(void **state)
{
    (void)state;
    struct scene *scene = open_with_data(IF_ODD("st.global.u32 [%rd0], %r0;"), BLOCKS);
    struct written_bytes *written = written_create(WORDS * sizeof(uint32_t));
    scene->buffers[1].allocation.written = written;
    assert_false(holds_for_any_data(scene));
    written_release(written);
}

static void much_data_is_left_unread_unless_it_matters(void **state)
{
    enum { MANY_BLOCKS = 2 * MUCH_DATA_BYTES / THREADS / sizeof(uint32_t) };
    (void)state;
    assert_true(expect_clean(open_with_data(IF_ODD("st.global.u32 [%rd0], %r0;"), BLOCKS)).read_device_data);
    assert_false(expect_clean(open_with_data(IF_ODD("st.global.u32 [%rd0], %r0;"), MANY_BLOCKS)).read_device_data);
    struct scene *scene = open_with_data(IF_ODD("st.global.u32 [%rd0+4], %r0;"), MANY_BLOCKS);
    assert_true(expect_clean(scene).read_device_data);
    scene->buffers[0].words[MANY_BLOCKS * THREADS - 1] = 1;
    expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
}

/* The scalar lies at the start of the data, and decides a barrier and a store. */
static void what_decides_a_barrier_is_read_and_the_rest_is_assumed(void **state)
{
    enum { MANY_BLOCKS = 2 * MUCH_DATA_BYTES / THREADS / sizeof(uint32_t) };
    (void)state;
    struct scene *scene = open_with_data(
        "ld.global.f32 %r7, [%a]; setp.eq.f32 %p1, %r7, 0f00000000; @%p1 bra DONE; bar.sync 1; DONE:"
        "@%p1 bra SPARED; st.global.u32 [%rd0+4], 0; SPARED: bar.sync 0;" IF_ODD("st.global.u32 [%rd0], %r0;"),
        MANY_BLOCKS);
    const struct rehearsal result = expect_clean(scene);
    assert_true(result.data_count == 1 && result.data[0].size_bytes == sizeof(float));
    assert_true(result.blocks_rehearsed < MANY_BLOCKS / 8);
    scene->buffers[0].words[0] = 0x3f800000;
    expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
}

struct generator {
    FILE *out;
    unsigned next; /* number of a register or a label */
};

enum { MOST_NAMES = 256 };

/* Mostly the thread's own word, so that many kernels are right. */
static void print_access(struct generator *generator)
{
    static const char *const shared[] = {"ld.shared.u32 %%r5, [%%x%u]; add.u32 %%r9, %%r9, %%r5;",
                                         "st.shared.u32 [%%x%u], %%r0;", "red.shared.add.u32 [%%x%u], 1;"};
    static const char *const global[] = {"ld.global.u32 %%r5, [%%y%u]; add.u32 %%r9, %%r9, %%r5;",
                                         "st.global.u32 [%%y%u], %%r0;", "red.global.add.u32 [%%y%u], 1;"};
    const unsigned name = generator->next += 2, kind = random_below(3);
    const bool is_shared = !one_in(3);
    const char *own = is_shared ? "%t" : "%i";
    if (one_in(4))
        fprintf(generator->out, "bfe.u32 %%x%u, %%r0, %u, %u;", name - 1, random_below(8), 1 + random_below(7));
    else
        fprintf(generator->out, "%s %%x%u, %s, %u;", one_in(2) ? "xor.b32" : "add.u32", name - 1, own,
                one_in(10) ? 1 + 31 * random_below(2) : 0);
    if (is_shared)
        fprintf(generator->out, "mov.u32 %%z%u, %s; mad.lo.u32 %%x%u, %%x%u, 4, %%z%u;", name,
                one_in(12) ? "blank" : "tile", name, name - 1, name);
    else
        fprintf(generator->out, "mad.wide.u32 %%y%u, %%x%u, 4, %%b;", name, name - 1);
    fprintf(generator->out, (is_shared ? shared : global)[kind], name);
    fputc('\n', generator->out);
}

static void print_statement(struct generator *generator, unsigned depth)
{
    FILE *out = generator->out;
    if (depth == 2 || one_in(3)) {
        print_access(generator);
        return;
    }
    const unsigned name = generator->next += 3;
    fprintf(out, "and.b32 %%x%u, %%r0, %u; setp.eq.u32 %%q%u, %%x%u, 0; setp.lt.u32 %%q%u, %%t, %u;", name,
            1U << random_below(8), name - 2, name, name - 1, one_in(2) ? 1 : 63);
    fprintf(out, "%s.pred %%q%u, %%q%u, %%q%u; @%s%%q%u bra OTHER%u;\n", one_in(2) ? "and" : "or", name, name - 1,
            name - 2, one_in(2) ? "!" : "", name - random_below(3), name);
    print_statement(generator, depth + 1);
    fprintf(out, "bra PAST%u; OTHER%u:\n", name, name);
    if (one_in(2))
        print_statement(generator, depth + 1);
    fprintf(out, "PAST%u:\n", name);
}

static struct scene *open_generated(void)
{
    char *body;
    size_t length;
    struct generator generator = {open_memstream(&body, &length), 0};
    fprintf(generator.out,
            ".reg .b32 %%x<%u>, %%z<%u>; .reg .b64 %%y<%u>; .reg .pred %%q<%u>; mov.u32 %%r9, 0; mov.u32 %%r10, 0; "
            "ROUND:\n",
            MOST_NAMES, MOST_NAMES, MOST_NAMES, MOST_NAMES);
    if (one_in(3))
        fputs("ld.global.u32 %r11, [%b]; setp.eq.u32 %p1, %r11, 7; @%p1 bar.sync 1;\n", generator.out);
    for (unsigned left = 1 + random_below(2); left; left--) {
        print_statement(&generator, 0);
        fputs(one_in(6) ? "" : "bar.sync 0;\n", generator.out);
    }
    fprintf(generator.out,
            "add.u32 %%r10, %%r10, 1; setp.lt.u32 %%p0, %%r10, %u; @%%p0 bra ROUND; st.global.u32 [%%rd1], %%r9;",
            one_in(2) ? 1 : 7);
    fclose(generator.out);
    struct scene *scene = open_with_data(body, BLOCKS);
    free(body);
    return scene;
}

static void no_data_makes_a_fault_where_the_worst_case_has_none(void **state)
{
    enum { SEEDS = 400, DATA_SETS = 6 };
    unsigned proved = 0, faulty = 0;
    (void)state;
    FOR_SEEDS (seed, SEEDS) {
        struct scene *scene = open_generated();
        const bool holds = holds_for_any_data(scene);
        bool has_fault = false;
        scene->options.blocks = REHEARSE_ALL;
        for (unsigned set = 0; set < DATA_SETS && !has_fault; set++) {
            for (unsigned i = 0; i < WORDS; i++)
                scene->buffers[0].words[i] = set < 2 ? -set : random_bits();
            const struct rehearsal result = scene_rehearse(scene);
            has_fault = result.verdict != VERDICT_CLEAN || result.finding_count;
            if (holds && has_fault) {
                scene_show(scene, &result);
                fail_msg("seed %u: its worst case was clean", seed);
            }
        }
        proved += holds;
        faulty += has_fault;
    }
    assert_true(proved > SEEDS / 5 && faulty > SEEDS / 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(data_that_cannot_matter_is_not_needed),
                                       cmocka_unit_test(data_that_could_make_a_fault_is_needed),
                                       cmocka_unit_test(data_is_needed_to_tell_which_global_bytes_stay_unwritten),
                                       cmocka_unit_test(much_data_is_left_unread_unless_it_matters),
                                       cmocka_unit_test(what_decides_a_barrier_is_read_and_the_rest_is_assumed),
                                       cmocka_unit_test(no_data_makes_a_fault_where_the_worst_case_has_none)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
