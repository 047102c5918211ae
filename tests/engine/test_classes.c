/* Covering a grid by classes gives what rehearsing every block gives, on generated index arithmetic. */
#include <stdio.h>
#include <string.h>

#include "tests/engine/scene.h"

enum { VALUES = 8, TABLE_WORDS = 1024, TEXT_BYTES = 8192 };
#define HUGE_WORDS (UINT64_C(1) << 34)

struct text {
    char at[TEXT_BYTES];
    size_t length;
};

__attribute__((format(printf, 2, 3))) static void put(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text->length += (size_t)vsnprintf(text->at + text->length, TEXT_BYTES - text->length, format, arguments);
    va_end(arguments);
    assert_in_range(text->length, 0, TEXT_BYTES - 1);
}

#define ONE_OF(...) (((const char *[]){__VA_ARGS__})[random_below(COUNT_OF(((const char *[]){__VA_ARGS__})))])

static int random_constant(void)
{
    static const int usual[] = {1,   2,   3,   4,   7,    8,    31,   32, 33,  64,    96,
                                127, 128, 255, 256, 1000, 1023, 4096, -1, -32, 0x7f0, 1 << 24};
    return one_in(4) ? (int)random_below(3000) : usual[random_below(COUNT_OF(usual))];
}

/* As compilers and libraries do; and now and then with a reciprocal or a shift that is a little off. */
static void put_division(struct text *text, unsigned to, unsigned from, uint32_t divisor)
{
    const unsigned bits = 32 - (unsigned)__builtin_clz(divisor - 1), shift = bits - 1 - (bits > 1 && one_in(6));
    const uint64_t error = one_in(4) ? random_below(1 << 26) : 0;
    const uint32_t full = (uint32_t)((UINT64_C(1) << (31 + bits)) / divisor + 1 + error);
    const char *other = one_in(8) ? "%r10" : "%r12";
    put(text, "mov.u32 %%r12, %%r%u;", from);
    switch (random_below(5)) {
    case 0:
        put(text, "mul.wide.u32 %%rd0, %%r12, %u; shr.u64 %%rd0, %%rd0, %u; cvt.u32.u64 %%r%u, %%rd0;\n", full,
            32 + shift, to);
        break;
    case 1:
        put(text, "mul.hi.u32 %%r%u, %%r12, %u; shr.u32 %%r%u, %%r%u, %u;\n", from, full, to, from, shift);
        break;
    case 2:
        put(text,
            "mul.hi.s32 %%r9, %%r12, %d; add.s32 %%r9, %%r9, %s; shr.u32 %%r11, %%r9, 31; shr.s32 %%r9, %%r9, %u;"
            "add.s32 %%r%u, %%r9, %%r11;\n",
            (int)full, other, shift, to);
        break;
    case 3:
        put(text, "mul.hi.u32 %%r9, %%r12, %u; add.s32 %%r9, %s, %%r9; shr.u32 %%r%u, %%r9, %u;\n", 2 * full, other, to,
            shift + 1);
        break;
    default:
        put(text,
            "cvt.s64.s32 %%rd0, %%r12; mul.hi.u64 %%rd0, %%rd0, %llu; shr.u64 %%rd0, %%rd0, %u; cvt.u32.u64 %%r%u, "
            "%%rd0;\n",
            (unsigned long long)(((unsigned __int128)1 << (63 + bits)) / divisor + 1 + (error << 32)), shift, to);
    }
}

static void put_operation(struct text *text, unsigned to)
{
    const unsigned a = random_below(VALUES), b = random_below(VALUES);
    const char *type = ONE_OF("s32", "u32");
    char second[16];
    if (one_in(3))
        snprintf(second, sizeof second, "%%r%u", b);
    else
        snprintf(second, sizeof second, "%d", random_constant());
    switch (random_below(17)) {
    case 15:
    case 16:
        put(text,
            "shl.b32 %%r9, %%r%u, %u; shl.b32 %%r11, %%r%u, %u; and.b32 %%r11, %%r11, %d; %s.b32 %%r%u, %%r9, %s;\n", a,
            random_below(12), b, random_below(7), random_constant(), ONE_OF("or", "xor"), to,
            ONE_OF("%r11", "%r11", "64", "8192"));
        break;
    case 0:
    case 1:
        put(text, "mad.lo.s32 %%r%u, %%r%u, %d, %%r%u;\n", to, a, random_constant(), b);
        break;
    case 2:
        put(text, "%s.%s %%r%u, %%r%u, %s;\n", ONE_OF("add", "sub", "mul.lo", "mul.hi", "min", "max"), type, to, a,
            second);
        break;
    case 3:
        put(text, "%s.%s %%r%u, %%r%u, %s;\n", ONE_OF("div", "rem"), type, to, a, second);
        break;
    case 4:
        put(text, "%s %%r%u, %%r%u, %u;\n", ONE_OF("shl.b32", "shr.s32", "shr.u32"), to, a,
            random_below(one_in(8) ? 34 : 12));
        break;
    case 5:
        put(text, "%s.b32 %%r%u, %%r%u, %s;\n", ONE_OF("and", "and", "or", "xor"), to, a, second);
        break;
    case 6:
        put(text, "setp.%s.%s %%p0, %%r%u, %s; selp.b32 %%r%u, %%r%u, %%r%u, %%p0;\n",
            ONE_OF("lt", "le", "eq", "ne", "ge", "gt"), type, a, second, to, b, random_below(VALUES));
        break;
    case 7:
        put(text, "setp.%s.%s %%p0, %%r%u, %s; @%%p0 add.s32 %%r%u, %%r%u, %d;\n", ONE_OF("lt", "eq", "ge"), type, a,
            second, to, b, random_constant());
        break;
    case 8:
        put(text, "mul.wide.%s %%rd0, %%r%u, %d; shr.%s %%rd0, %%rd0, %u; cvt.u32.u64 %%r%u, %%rd0;\n", type, a,
            one_in(2) ? 0x10624dd3 : random_constant(), ONE_OF("s64", "u64"), random_below(40), to);
        break;
    case 9:
        put(text, "and.b32 %%r9, %%r%u, %d; mad.wide.u32 %%rd0, %%r9, 4, %%b; ld.global.%s %%r%u, [%%rd0];\n", a,
            TABLE_WORDS - 1, ONE_OF("u32", "s16", "u8"), to);
        break;
    case 11:
    case 12:
    case 13:
        put_division(text, to, one_in(2) ? 6 : a, 3 + random_below(one_in(2) ? 12 : 400));
        break;
    case 10:
        put(text, "shfl.sync.%s.b32 %%r%u, %%r%u, %u, 31, -1;\n", ONE_OF("idx", "bfly", "down"), to, a,
            random_below(32));
        break;
    default:
        if (one_in(3))
            put(text,
                "mul.wide.s32 %%rd0, %%r%u, 32; and.b64 %%rd0, %%rd0, %s; "
                "cvt.u32.u64 %%r9, %%rd0; shr.u64 %%rd0, %%rd0, 52; cvt.u32.u64 %%r%u, %%rd0; add.u32 %%r%u, %%r%u, "
                "%%r9;\n",
                a, ONE_OF("0x3ffffffffffffff0", "0x7fffffffffffff00", "0x5ffffffffffffff0"), to, to, to);
        else if (one_in(2))
            put(text, "%s %%r%u, %%r%u;\n", ONE_OF("neg.s32", "not.b32", "abs.s32", "popc.b32"), to, a);
        else
            put(text, "cvt.u16.u32 %%h, %%r%u; add.u16 %%h, %%h, 65000; cvt.%s %%r%u, %%h;\n", a,
                ONE_OF("u32.u16", "s32.s16"), to);
    }
}

/* %r8 is what the kernel then acts on, and %r10 the thread's index in the whole grid. */
static void put_arithmetic(struct text *text)
{
    put(text,
        ".reg .b16 %%h; mov.u32 %%r0, %%c; mov.u32 %%r1, %%ctaid.y; mov.u32 %%r2, %%ctaid.z; mov.u32 %%r3, %%t;\n"
        "mov.u32 %%r4, %%i; mov.u32 %%r9, %%nctaid.y; mad.lo.u32 %%r5, %%r2, %%r9, %%r1; mov.u32 %%r9, %%nctaid.x;\n"
        "mad.lo.u32 %%r5, %%r5, %%r9, %%c; mad.lo.u32 %%r10, %%r5, %%threads, %%t; mov.u32 %%r6, %%r10;\n"
        "shr.u32 %%r7, %%t, 5;\n");
    unsigned last = random_below(VALUES);
    for (unsigned count = random_below(7); count--;)
        put_operation(text, last = random_below(VALUES));
    put(text, "mad.lo.s32 %%r8, %%r%u, %d, %%r%u;\n", random_below(VALUES), one_in(2) ? 0 : random_constant(), last);
}

static void put_use(struct text *text)
{
    static const char *const uses[] = {
        "mad.wide.s32 %rd1, %r8, 4, %a; ld.global.u32 %r9, [%rd1];",
        "mad.wide.u32 %rd1, %r8, 4, %a; ld.global.v2.u32 {%r9, %r11}, [%rd1];",
        "setp.lt.s32 %p1, %r8, %n; mad.wide.u32 %rd1, %r10, 4, %a; @%p1 st.global.u32 [%rd1], %r10;",
        "setp.eq.s32 %p1, %r8, %n; @%p1 st.shared.u32 [tile+1024], 0;",
        "setp.eq.s32 %p1, %r8, %n; @%p1 st.global.u32 [%a], %r10;",
        "mad.wide.s32 %rd1, %r8, 4, %a; setp.eq.u32 %p1, %t, 0; @%p1 st.global.u32 [%rd1], %r10;",
        "mad.wide.u32 %rd1, %r8, 512, %a; mad.wide.u32 %rd1, %t, 4, %rd1; st.global.u32 [%rd1], %r10;"
        "st.global.u32 [%rd1+65536], %r10; st.global.u32 [%rd1+131072], %r10;",
        "mov.u32 %r9, tile; mad.lo.u32 %r11, %t, 4, %r9; st.shared.u32 [%r11], %t; setp.ne.s32 %p1, %r8, %n;"
        "vote.sync.all.pred %p1, %p1, -1; @%p1 bar.sync 0; ld.shared.u32 %r11, [%r9]; mad.wide.u32 %rd1, %r10, 4, %a;"
        "st.global.u32 [%rd1], %r11;",
        "mov.u32 %r11, 0; AGAIN: mad.lo.s32 %r9, %r11, 4096, %r8; mad.wide.s32 %rd1, %r9, 4, %a; ld.global.u32 %r12, "
        "[%rd1];"
        "bar.sync 0; add.u32 %r11, %r11, 1; setp.lt.u32 %p1, %r11, 9; @%p1 bra AGAIN;",
    };
    put(text, "%s\n", uses[random_below(COUNT_OF(uses))]);
}

struct shape {
    uint32_t grid[3], threads, table[TABLE_WORDS];
};

static struct scene *open_shape(const struct text *text, const struct shape *shape)
{
    struct scene *scene = scene_open(".shared .align 4 .u32 tile[256];", text->at, 1, shape->threads);
    memcpy(scene->launch.grid, shape->grid, sizeof shape->grid);
    struct buffer *table = scene_buffer(scene, TABLE_WORDS);
    memcpy(table->words, shape->table, sizeof shape->table);
    scene->arguments.b = table->allocation.base;
    return scene;
}

/* What %r8 is in some thread. */
static uint32_t some_result(struct text text, const struct shape *shape)
{
    const uint32_t threads = shape->grid[0] * shape->grid[1] * shape->grid[2] * shape->threads;
    put(&text, "mad.wide.u32 %%rd1, %%r10, 4, %%a; st.global.u32 [%%rd1], %%r8;");
    struct scene *scene = open_shape(&text, shape);
    const struct buffer *results = scene_buffer(scene, threads);
    scene->arguments.a = results->allocation.base;
    assert_int_equal(scene_execute(scene, 1), FAULT_NONE);
    return results->words[random_below(threads)];
}

static uint32_t rules_of(const struct rehearsal *result)
{
    uint32_t rules = 0;
    for (size_t i = 0; i < result->finding_count; i++)
        rules |= 1U << result->findings[i].rule;
    return rules;
}

static bool spans_hold(const struct rehearsal *by_classes, const struct rehearsal *all)
{
    bool hold = by_classes->pointer_count == all->pointer_count;
    for (size_t i = 0; hold && i < all->pointer_count; i++)
        hold = by_classes->pointers[i].lowest <= all->pointers[i].lowest &&
               by_classes->pointers[i].end >= all->pointers[i].end;
    return hold;
}

static uint64_t blocks_saved, blocks_launched;

static struct rehearsal compare(struct scene *scene)
{
    scene->options.blocks = REHEARSE_ALL;
    const struct rehearsal all = scene_rehearse(scene);
    scene->options.blocks = REHEARSE_CLASSES;
    const struct rehearsal by_classes = scene_rehearse(scene);
    bool agrees = by_classes.verdict == all.verdict &&
                  (by_classes.reason || all.reason || rules_of(&by_classes) == rules_of(&all));
    if (all.verdict == VERDICT_CLEAN) {
        agrees &= by_classes.blocks_covered == all.blocks_covered && spans_hold(&by_classes, &all);
        blocks_saved += all.blocks_rehearsed - by_classes.blocks_rehearsed;
        blocks_launched += all.blocks_rehearsed;
    }
    if (!agrees) {
        scene_show(scene, &all);
        scene_show(scene, &by_classes);
        fail_msg("they differ with n = %d on %u x %u x %u blocks", (int)scene->arguments.n, scene->launch.grid[0],
                 scene->launch.grid[1], scene->launch.grid[2]);
    }
    return all;
}

static void classes_agree_with_every_block(void **state)
{
    (void)state;
    FOR_SEEDS (seed, 400) {
        struct shape shape = {
            {1 + random_below(one_in(2) ? 12 : 60), one_in(2) ? 1 : 1 + random_below(7), one_in(4) ? 3 : 1},
            .threads = one_in(2) ? 32 : 64};
        for (size_t i = 0; i < TABLE_WORDS; i++)
            shape.table[i] = seed % 2 ? random_below(4) : one_in(50) ? random_bits() : 5;
        struct text text = {0};
        put_arithmetic(&text);
        const uint32_t special = some_result(text, &shape) + one_in(3);
        put_use(&text);
        struct scene *scene = open_shape(&text, &shape);
        struct buffer *data = scene_range(scene, HUGE_WORDS);
        scene->arguments.a = data->allocation.base + (seed % 3 ? 0 : 2 * HUGE_WORDS);
        scene->arguments.n = special;
        scene->options.jobs = 1 + seed % 2;
        const struct rehearsal all = compare(scene);
        /* Then with an allocation that just fits, and with one that does not. */
        if (all.verdict != VERDICT_CLEAN || !all.pointer_count || all.pointers->argument_offset ||
            all.pointers->end < 8)
            continue;
        data->allocation.size_bytes = scene->arguments.a - data->allocation.base + (uint64_t)all.pointers->end;
        assert_int_equal(compare(scene).verdict, VERDICT_CLEAN);
        data->allocation.size_bytes--;
        assert_int_equal(compare(scene).verdict, VERDICT_HAZARD);
    }
    assert_true(blocks_saved > blocks_launched / 2);
}

/* A fault awaits the thread, if any, whose result is %n. */
static void classes_agree_on_operands_that_share_bits(void **state)
{
    (void)state;
    FOR_SEEDS (seed, 600) {
        const struct shape shape = {{2 + random_below(40), 1, 1}, .threads = 32};
        struct text text = {0};
        put(&text, "mov.u32 %%r10, %%i;");
        for (unsigned i = 0; i < 2; i++)
            put(&text, "mul.lo.u32 %%r%u, %%c, %u; mad.lo.u32 %%r%u, %%t, %u, %%r%u; add.u32 %%r%u, %%r%u, %u;", i,
                random_below(4) << random_below(9), i, random_below(2) << random_below(6), i, i, i,
                1U << random_below(10));
        const unsigned start = random_below(one_in(8) ? 34 : 12);
        if (seed % 3)
            put(&text, "%s.b32 %%r8, %%r0, %%r1;", ONE_OF("or", "xor"));
        else
            put(&text, "bfi.b32 %%r8, %%r0, %%r1, %u, %u;", start, one_in(2) ? 32 - start : random_below(34));
        const uint32_t special = some_result(text, &shape) + one_in(3);
        put(&text, "setp.eq.s32 %%p1, %%r8, %%n; @%%p1 st.shared.u32 [tile+1024], 0;");
        struct scene *scene = open_shape(&text, &shape);
        scene->arguments.n = special;
        compare(scene);
    }
}

/* Tiles of 4 x 32 words, in a matrix of %n words to a row, of which %m are used. */
static const char tiles[] =
    "mov.u32 %r0, %ctaid.y; mov.u32 %r1, %c; %s\n"
    "and.b32 %r2, %t, 31; mad.lo.u32 %r2, %r1, 32, %r2; setp.ge.u32 %p0, %r2, %m; @%p0 ret;\n"
    "shr.u32 %r3, %t, 5; mad.lo.u32 %r3, %r0, 4, %r3; mul.wide.u32 %rd0, %r3, %n; cvt.u64.u32 %rd1, %r2;\n"
    "add.u64 %rd0, %rd0, %rd1; shl.b64 %rd0, %rd0, 2; add.u64 %rd0, %rd0, %a; st.global.u32 [%rd0], %r2;";

static struct scene *open_tiles(const char *decoding, uint32_t across, uint32_t down, uint32_t width, uint32_t pitch)
{
    struct text text = {0};
    const char *hole = strstr(tiles, "%s");
    put(&text, "%.*s%s%s", (int)(hole - tiles), tiles, decoding, hole + 2);
    struct scene *scene = scene_open("", text.at, across, 128);
    scene->launch.grid[1] = down;
    scene->arguments = (struct arguments){.a = scene_range(scene, HUGE_WORDS)->allocation.base, .n = pitch, .m = width};
    return scene;
}

static void an_affine_grid_costs_the_same_whatever_its_size(void **state)
{
    (void)state;
    const struct rehearsal small = expect_clean(open_tiles("", 10, 10, 300, 300));
    const struct rehearsal large = expect_clean(open_tiles("", 40000, 3000, 1279980, 1279980));
    assert_int_equal(large.blocks_covered, 120000000);
    assert_int_equal(large.blocks_rehearsed, small.blocks_rehearsed);
    assert_int_equal(large.steps, small.steps);
    expect_hazard(open_tiles("", 40000, 3000, 1279980, 1279979), RULE_GLOBAL_RACE);
}

static void tiles_found_by_division_are_covered_by_few_leaders(void **state)
{
    static const char decoding[] = "div.u32 %r0, %c, 300; rem.u32 %r1, %c, 300;";
    (void)state;
    const struct rehearsal result = expect_clean(open_tiles(decoding, 300 * 500, 1, 9590, 9590));
    assert_int_equal(result.blocks_covered, 300 * 500);
    assert_in_range(result.blocks_rehearsed, 2, 50);
    expect_hazard(open_tiles(decoding, 300 * 500, 1, 9590, 9589), RULE_GLOBAL_RACE);
}

static void blocks_that_all_differ_are_partial_past_the_budget(void **state)
{
    enum { BLOCKS = 2000 };
    struct scene *scene = scene_open(
        "", "mul.lo.u32 %r0, %i, %i; and.b32 %r0, %r0, 255; mad.wide.u32 %rd0, %r0, 4, %a; ld.global.u32 %r1, [%rd0];",
        BLOCKS, 32);
    (void)state;
    scene->arguments.a = scene_range(scene, 256)->allocation.base;
    assert_int_equal(expect_clean(scene).blocks_covered, BLOCKS);
    scene->options.budget_steps = 20000;
    assert_in_range(expect_partial(scene, "differ from each other").blocks_covered, 1, BLOCKS - 1);
}

/* Loads the word of `a` that %r0 names. */
static struct scene *loading_at(const char *index, uint32_t blocks, uint64_t words)
{
    struct text text = {0};
    put(&text, "%s mad.wide.u32 %%rd1, %%r0, 4, %%a; ld.global.u32 %%r4, [%%rd1];", index);
    struct scene *scene = scene_open("", text.at, blocks, 64);
    scene->arguments.a = scene_range(scene, words)->allocation.base;
    return scene;
}

static void a_division_by_a_reciprocal_keeps_the_classes(void **state)
{
    static const char *const by_96[] = {
        "mul.wide.u32 %rd0, %i, 0xaaaaaaab; shr.u64 %rd0, %rd0, 38; cvt.u32.u64 %r0, %rd0;",
        "mul.hi.s32 %r1, %i, 715827883; shr.u32 %r2, %r1, 31; shr.s32 %r3, %r1, 4; add.s32 %r0, %r3, %r2;",
        "mul.hi.u32 %r1, %i, 0x55555556; add.s32 %r1, %r1, %i; shr.u32 %r0, %r1, 7;",
        "cvt.u64.u32 %rd0, %i; mul.hi.u64 %rd0, %rd0, 0xaaaaaaaaaaaaaaab; shr.u64 %rd0, %rd0, 6; cvt.u32.u64 %r0, "
        "%rd0;"};
    enum { BLOCKS = 3000, ROWS = BLOCKS * 64 / 96 };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(by_96); i++) {
        assert_in_range(expect_clean(loading_at(by_96[i], BLOCKS, ROWS)).blocks_rehearsed, 1, 8);
        expect_hazard(loading_at(by_96[i], BLOCKS, ROWS - 1), RULE_GLOBAL_OUT_OF_BOUNDS);
    }
}

static void a_high_product_that_ends_no_division_has_no_drift(void **state)
{
    (void)state;
    expect_clean(loading_at("mul.hi.u32 %r0, %i, 0x40000000;", 20, 320));
    expect_hazard(loading_at("mul.hi.u32 %r0, %i, 0x40000000;", 20, 319), RULE_GLOBAL_OUT_OF_BOUNDS);
}

static void a_wide_mask_keeps_the_blocks_in_which_it_clears_nothing(void **state)
{
#define MASKED "sub.s32 %r1, %n, %i; mul.wide.s32 %rd0, %r1, 32; and.b64 %rd0, %rd0, 0x3ffffffffffffff0;"
    (void)state;
    struct scene *scene = loading_at(MASKED "setp.gt.s64 %p0, %rd0, 0xffffffff; selp.u32 %r0, 1, 0, %p0;", 20, 1);
    scene->arguments.n = 20 * 64;
    assert_int_equal(expect_clean(scene).blocks_rehearsed, 1);
    scene->arguments.n = 19 * 64;
    expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
}

/* A tile's row and column, with a lane and a constant joined in between their bits. */
static void an_or_in_place_of_a_sum_keeps_the_classes(void **state)
{
    static const char index[] = "shr.u32 %r1, %c, 4; shl.b32 %r1, %r1, 12; and.b32 %r2, %c, 15; shl.b32 %r2, %r2, 6;"
                                "or.b32 %r2, %r2, %t; or.b32 %r0, %r1, %r2; or.b32 %r0, %r0, 2048;";
    enum { ROWS = 20, WORDS = (ROWS - 1) * 4096 + 2048 + 1024 };
    (void)state;
    assert_int_equal(expect_clean(loading_at(index, ROWS * 16, WORDS)).blocks_rehearsed, 1);
    expect_hazard(loading_at(index, ROWS * 16, WORDS - 1), RULE_GLOBAL_OUT_OF_BOUNDS);
}

static void an_insertion_in_place_of_a_sum_keeps_the_classes(void **state)
{
    static const char index[] = "bfi.b32 %r0, %c, %t, 6, 26;";
    (void)state;
    assert_int_equal(expect_clean(loading_at(index, 50, 3200)).blocks_rehearsed, 1);
    expect_hazard(loading_at(index, 50, 3199), RULE_GLOBAL_OUT_OF_BOUNDS);
}

static void blocks_whose_insertion_wraps_are_seen_to_race(void **state)
{
    static const char index[] =
        "bfi.b32 %r1, %c, %t, 6, 3; mad.wide.u32 %rd0, %r1, 4, %a; st.global.u32 [%rd0], %i; mov.u32 %r0, 4000;";
    (void)state;
    expect_clean(loading_at(index, 8, 4096));
    expect_hazard(loading_at(index, 9, 4096), RULE_GLOBAL_RACE);
}

static void a_pointer_made_global_keeps_the_classes(void **state)
{
    static const char index[] =
        "mad.wide.u32 %rd1, %i, 4, %a; cvta.to.global.u64 %rd0, %rd1; ld.global.u32 %r1, [%rd0]; mov.u32 %r0, 0;";
    (void)state;
    assert_int_equal(expect_clean(loading_at(index, 50, 3200)).blocks_rehearsed, 1);
    expect_hazard(loading_at(index, 50, 3199), RULE_GLOBAL_OUT_OF_BOUNDS);
}

/* Block n alone takes a ticket, which is its index. */
static void a_signal_couples_only_the_launches_that_reach_it(void **state)
{
    (void)state;
    struct scene *scene =
        loading_at("mov.u32 %r0, 0; setp.eq.u32 %p0, %c, %n; @%p0 atom.global.add.u32 %r0, [%b], 1;", 50, 63);
    scene->arguments.b = scene_buffer(scene, 1)->allocation.base;
    for (unsigned round = 0; round < 2; round++) {
        scene->arguments.n = 50;
        assert_int_equal(expect_clean(scene).blocks_rehearsed, 1);
        scene->arguments.n = 31;
        expect_hazard(scene, RULE_GLOBAL_OUT_OF_BOUNDS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(classes_agree_with_every_block),
                                       cmocka_unit_test(a_high_product_that_ends_no_division_has_no_drift),
                                       cmocka_unit_test(a_wide_mask_keeps_the_blocks_in_which_it_clears_nothing),
                                       cmocka_unit_test(an_or_in_place_of_a_sum_keeps_the_classes),
                                       cmocka_unit_test(a_pointer_made_global_keeps_the_classes),
                                       cmocka_unit_test(classes_agree_on_operands_that_share_bits),
                                       cmocka_unit_test(an_insertion_in_place_of_a_sum_keeps_the_classes),
                                       cmocka_unit_test(blocks_whose_insertion_wraps_are_seen_to_race),
                                       cmocka_unit_test(a_signal_couples_only_the_launches_that_reach_it),
                                       cmocka_unit_test(a_division_by_a_reciprocal_keeps_the_classes),
                                       cmocka_unit_test(an_affine_grid_costs_the_same_whatever_its_size),
                                       cmocka_unit_test(tiles_found_by_division_are_covered_by_few_leaders),
                                       cmocka_unit_test(blocks_that_all_differ_are_partial_past_the_budget)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
