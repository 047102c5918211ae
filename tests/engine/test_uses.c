/* A bad value is harmless only if it dies, and no fault hides another. */
#include <stdio.h>
#include <string.h>

#include "tests/engine/scene.h"

enum { THREADS = 64, WORDS = 256 };

static const char top_level[] =
    ".file 1 \"k.cu\"\n"
    ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);\n"
    ".extern .func (.param .b64 block) malloc(.param .b64 size);\n"
    ".global .align 1 .b8 one_int[3] = {37, 100, 0};\n"
    ".global .align 1 .b8 double_then_int[8] = {37, 102, 37, 37, 37, 51, 100, 0};\n"
    ".func (.param .b32 y) sign(.param .b32 x) { .reg .b32 %v; .reg .pred %q; ld.param.u32 %v, [x];\n"
    "setp.lt.s32 %q, %v, 0; @%q bra LESS; st.param.u32 [y], 1; ret; LESS: st.param.u32 [y], 2; ret; }\n"
    ".func (.param .b32 y) keep(.param .b32 x, .param .b32 depth) { .reg .b32 %v, %d; .reg .pred %q;\n"
    "ld.param.u32 %v, [x]; ld.param.u32 %d, [depth]; setp.eq.u32 %q, %d, 0; @%q bra OUT;\n"
    "{ .param .b32 p0; .param .b32 p1; .param .b32 r; st.param.u32 [p0], 0; st.param.u32 [p1], 0;\n"
    "call (r), keep, (p0, p1); } OUT: st.param.u32 [y], %v; ret; }\n";

/*
 * %r0 and %r1 are the thread's words of `first` and `second`, and %r2 and %r3 those of its partner in the other warp.
 * %rd0 is its word of the output, and %r15 is data: 1 in every thread.
 */
static struct scene *with_tiles(const char *rest)
{
    char body[4096];
    snprintf(body, sizeof body,
             ".shared .align 16 .u32 first[64]; .shared .align 16 .u32 second[64]; .local .align 8 .b8 frame[32];\n"
             "mov.u32 %%r4, first; mov.u32 %%r5, second; xor.b32 %%r6, %%t, 32;\n"
             "mad.lo.u32 %%r0, %%t, 4, %%r4; mad.lo.u32 %%r1, %%t, 4, %%r5;\n"
             "mad.lo.u32 %%r2, %%r6, 4, %%r4; mad.lo.u32 %%r3, %%r6, 4, %%r5;\n"
             "mad.wide.u32 %%rd0, %%i, 4, %%b; ld.global.u32 %%r15, [%%a];\n%s",
             rest);
    struct scene *scene = scene_open(top_level, body, 1, THREADS);
    scene->arguments.a = scene_buffer(scene, WORDS)->allocation.base;
    scene->arguments.b = scene_buffer(scene, WORDS)->allocation.base;
    scene->buffers[0].words[0] = 1;
    return scene;
}

#define BAD "ld.shared.u32 %r7, [%r0];\n"
#define OUT(r) "st.global.u32 [%rd0], " r ";\n"
#define PRINT(format)                                                                                         \
    "mov.u64 %rd1, frame; cvta.local.u64 %rd1, %rd1; mov.u64 %rd2, " format "; cvta.global.u64 %rd2, %rd2;\n" \
    "{ .param .b64 f; .param .b64 v; .param .b32 r; st.param.b64 [f], %rd2; st.param.b64 [v], %rd1;\n"        \
    "call (r), vprintf, (f, v); }\n"
#define IF_BAD(code) BAD "setp.eq.u32 %p0, %r7, 5; @%p0 bra PAST;\n" code "PAST:\n"

static void whatever_a_bad_value_reaches_is_a_use(void **state)
{
    static const char *const uses[] = {
        BAD "st.local.u32 [frame], %r7;" PRINT("one_int"),
        BAD "st.local.f64 [frame], 0d0000000000000000; st.local.u32 [frame+8], %r7;" PRINT("double_then_int"),
        IF_BAD(PRINT("one_int")),
        BAD "cvt.u64.u32 %rd1, %r7; { .param .b64 s; .param .b64 r; st.param.b64 [s], %rd1; call (r), malloc, (s); }",
        BAD "tex.1d.v4.u32.s32 {%r8, %r9, %r10, %r11}, [%a, {%r7}];",
        "mov.u32 %r8, 0;" IF_BAD("mov.u32 %r8, 1;") OUT("%r8"),
        BAD "mov.u32 %r8, 0; setp.eq.u32 %p0, %r7, 5; @%p0 mov.u32 %r8, 1;" OUT("%r8"),
        BAD "mov.u32 %r8, 0; AGAIN: add.u32 %r8, %r8, 3; setp.lt.u32 %p0, %r8, %r7; @%p0 bra AGAIN;" OUT("%r8"),
        /* Under a branch on data, under another on the bad value. */
        "mov.u32 %r8, 0;" BAD "setp.eq.u32 %p1, %r15, 0; @%p1 bra END; setp.eq.u32 %p0, %r7, 5; @%p0 bra END;"
        "mov.u32 %r8, 1; END:" OUT("%r8"),
        /* Handed on from one iteration to the next, in a loop that data ends. */
        BAD "mov.u32 %r8, 0; mov.u32 %r9, 0; mov.u32 %r10, 0; AGAIN: mov.u32 %r8, %r9; mov.u32 %r9, %r7;"
            "add.u32 %r10, %r10, 1; setp.le.u32 %p0, %r10, %r15; @%p0 bra AGAIN;" OUT("%r8"),
        BAD "shfl.sync.bfly.b32 %r8, %t, 1, %r7, -1;" OUT("%r8"),
        BAD "{ .param .b32 x; .param .b32 y; st.param.u32 [x], %r7; call (y), sign, (x); ld.param.u32 %r8, [y]; }" OUT(
            "%r8"),
        BAD "{ .param .b32 x; .param .b32 d; .param .b32 y; st.param.u32 [x], %r7; st.param.u32 [d], 1;"
            "call (y), keep, (x, d); ld.param.u32 %r8, [y]; }" OUT("%r8"),
        BAD "and.b32 %r7, %r7, 255; st.shared.u32 [%r1], 255; atom.shared.add.u32 %r8, [%r1], %r7;"
            "ld.shared.u8 %r8, [%r1+1];" OUT("%r8"),
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        expect_hazard(with_tiles(uses[i]), RULE_SHARED_UNINITIALIZED);
}

/* The low two bytes of %r7 have been written, and the high two have not. */
#define HALF_BAD(code, mask) "st.shared.u16 [%r0], %t;" BAD code "and.b32 %r8, %r8, " mask ";" OUT("%r8")
#define PAIR_OF_BYTES "ld.shared.b16 %h, [%r1]; cvt.rn.f16x2.e4m3x2 %r8, %h;"

static void bad_bits_reach_only_what_they_can_change(void **state)
{
    static const struct {
        const char *harmless, *used;
    } pairs[] = {
#define PAIR(code) {HALF_BAD(code, "0xffff"), HALF_BAD(code, "0x10000")}
        PAIR("xor.b32 %r8, %r7, %t;"),
        PAIR("not.b32 %r8, %r7;"),
        PAIR("add.u32 %r8, %r7, %t;"),
        PAIR("sub.u32 %r8, %t, %r7;"),
        PAIR("mad.lo.u32 %r8, %r7, 3, %t;"),
        PAIR("vabsdiff4.u32.u32.u32 %r8, %r7, %t, %t;"),
        {HALF_BAD("brev.b32 %r8, %r7;", "0xffff0000"), HALF_BAD("brev.b32 %r8, %r7;", "1")},
        {HALF_BAD("dp4a.u32.u32 %r8, %r7, 0x0101, 0;", "-1"), HALF_BAD("dp4a.u32.u32 %r8, %r7, 0x010101, 0;", "1")},
        {HALF_BAD("mul.lo.u32 %r8, %r7, 0;", "-1"), HALF_BAD("mad.lo.u32 %r8, %t, 0, %r7;", "-1")},
        {HALF_BAD("shr.u32 %r8, %r7, 8; add.u16x2 %r8, %r8, %t;", "0xff"),
         HALF_BAD("shr.u32 %r8, %r7, 8; add.u16x2 %r8, %r8, %t;", "0x100")},
        PAIR("lop3.b32 %r8, %r7, 0x000f000f, 0x64006400, 0xea;"),
        PAIR("{ .reg .b16 %h; st.shared.u8 [%r1], %t;" PAIR_OF_BYTES "}"),
        {HALF_BAD("lop3.b32 %r8, 0xffff, %r7, %t, 0xca;", "-1"),
         HALF_BAD("lop3.b32 %r8, 0xffff, %t, %r7, 0xca;", "-1")},
        {HALF_BAD("shr.u32 %r8, %r7, 16; xor.b32 %r8, %r8, 1;", "0x10000"),
         HALF_BAD("shr.u32 %r8, %r7, 16; add.u32 %r8, %r8, 1;", "0x10000")},
        {BAD "{ .reg .b16 %h; cvt.rn.satfinite.e4m3x2.f32 %h, %r7, %t; st.global.u8 [%rd0], %h; }",
         BAD "{ .reg .b16 %h; cvt.rn.satfinite.e4m3x2.f32 %h, %t, %r7; st.global.u8 [%rd0], %h; }"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        expect_clean(with_tiles(pairs[i].harmless));
        expect_hazard(with_tiles(pairs[i].used), RULE_SHARED_UNINITIALIZED);
    }
}

static void a_bad_value_that_dies_is_harmless(void **state)
{
    static const char *const deaths[] = {
        BAD "st.local.u32 [frame], %t; st.local.u32 [frame+4], %r7;" PRINT("one_int"),
        BAD "st.shared.u32 [%r1], %r7;",
        IF_BAD("mov.u32 %r8, 1;") OUT("%t"),
        "mov.u32 %r8, 0;" BAD "setp.ne.u32 %p1, %r15, 0; @%p1 bra END; add.u32 %r8, %r7, 1; END:" OUT("%r8"),
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(deaths); i++)
        expect_clean(with_tiles(deaths[i]));
}

/* ---- One fault beside another ---- */

#define AT(line) "\n.loc 1 " #line " 0\n"
#define RACE_ON_FIRST AT(10) "st.shared.u32 [%r0], %t;" AT(11) "ld.shared.u32 %r7, [%r2];"
#define RACE_ON_SECOND AT(20) "st.shared.u32 [%r1], %t;" AT(21) "ld.shared.u32 %r8, [%r3];"
#define UNWRITTEN_SECOND AT(21) "ld.shared.u32 %r8, [%r1];"
#define LANES_OF_FIRST AT(10) "st.shared.u32 [%r0], %t; xor.b32 %r9, %r0, 4;" AT(11) "ld.shared.u32 %r7, [%r9];"
#define SUM AT(30) "add.u32 %r9, %r7, %r8;" OUT("%r9")
#define PACKED AT(30) "prmt.b32 %r9, %r7, %r8, 0x5410;"

static bool blames(struct rehearsal result, enum severity severity, uint32_t line)
{
    for (size_t i = 0; i < result.finding_count; i++)
        if (result.findings[i].severity == severity && result.findings[i].sites[0].frames[0].line == line)
            return true;
    return false;
}

static void expect_lines(struct scene *scene, enum severity first_severity, uint32_t first, uint32_t second)
{
    struct rehearsal result = scene_rehearse(scene);
    if (result.finding_count != 1U + (second != 0) || !blames(result, first_severity, first) ||
        (second && !blames(result, SEVERITY_ERROR, second))) {
        scene_show(scene, &result);
        fail_msg("expected findings on lines %u and %u", first, second);
    }
}

static void faults_that_meet_in_one_value_are_each_found(void **state)
{
    (void)state;
    expect_lines(with_tiles(RACE_ON_FIRST RACE_ON_SECOND SUM), SEVERITY_ERROR, 11, 21);
    expect_lines(with_tiles(RACE_ON_FIRST UNWRITTEN_SECOND SUM), SEVERITY_ERROR, 11, 21);
    expect_lines(with_tiles(LANES_OF_FIRST UNWRITTEN_SECOND SUM), SEVERITY_WARNING, 11, 21);
    expect_lines(with_tiles(RACE_ON_FIRST UNWRITTEN_SECOND PACKED OUT("%r9")), SEVERITY_ERROR, 11, 21);
    expect_lines(with_tiles(RACE_ON_FIRST OUT("%r7") "bar.sync 0;" AT(20) "st.shared.u32 [%r0], %r6;" AT(
                     21) "ld.shared.u32 %r8, [%r2];" OUT("%r8")),
                 SEVERITY_ERROR, 11, 21);
}

static void a_fault_that_is_dropped_is_not_blamed_for_its_neighbour(void **state)
{
    (void)state;
    expect_lines(with_tiles(LANES_OF_FIRST UNWRITTEN_SECOND PACKED "and.b32 %r9, %r9, 0xffff;" OUT("%r9")),
                 SEVERITY_WARNING, 11, 0);
    expect_lines(with_tiles(RACE_ON_FIRST UNWRITTEN_SECOND PACKED "shr.b32 %r9, %r9, 16;" OUT("%r9")), SEVERITY_ERROR,
                 21, 0);
}

static void a_proved_fault_does_not_end_the_search_through_data(void **state)
{
    struct scene *scene = with_tiles(RACE_ON_FIRST OUT("%r7") UNWRITTEN_SECOND
                                     "setp.ne.u32 %p0, %r15, 0; selp.u32 %r8, %r8, 0, %p0;" OUT("%r8"));
    (void)state;
    expect_lines(scene, SEVERITY_ERROR, 11, 21);
    scene->buffers[0].words[0] = 0;
    expect_lines(scene, SEVERITY_ERROR, 11, 0);
    scene->buffers[0].words = NULL;
    scene->options.disabled_rules = 1U << RULE_SHARED_RACE;
    expect_partial(scene, "unknown data");
}

static bool silences_line_11(void *context, const struct finding *finding)
{
    (void)context;
    return finding->sites[0].frames[0].line == 11;
}

static void a_silenced_finding_absorbs_no_other(void **state)
{
    struct scene *scene = with_tiles(RACE_ON_FIRST AT(21) "ld.shared.u32 %r8, [%r2];" SUM);
    (void)state;
    expect_lines(scene, SEVERITY_ERROR, 11, 0);
    scene->options.silences = silences_line_11;
    expect_lines(scene, SEVERITY_ERROR, 11, 21);
}

static void each_race_between_blocks_is_found(void **state)
{
    struct scene *scene =
        with_tiles("xor.b32 %r9, %i, 64; mad.wide.u32 %rd1, %r9, 4, %b;" AT(11) "ld.global.u32 %r7, [%rd1];" AT(
            21) "ld.global.u32 %r8, [%rd1+512];" AT(30) "add.u32 %r9, %r7, %r8;" OUT("%r9")
                       AT(31) "st.global.u32 [%rd0+512], %t;");
    (void)state;
    scene->launch.grid[0] = 2;
    expect_lines(scene, SEVERITY_ERROR, 11, 21);
}

/* ---- Writes that race with each other ---- */

#define ONLY(thread) "setp.eq.u32 %p0, %t, " #thread "; @%p0 "
#define THEN_READ "bar.sync 0; ld.shared.u32 %r7, [first];" OUT("%r7")

static void a_third_write_hides_no_race(void **state)
{
    (void)state;
    expect_hazard(with_tiles(ONLY(0) "st.shared.u32 [first], 1;" ONLY(32) "st.shared.u32 [first], 2;" ONLY(
                      32) "st.shared.u32 [first], 3;" THEN_READ),
                  RULE_SHARED_RACE);
    expect_clean(with_tiles(ONLY(0) "st.shared.u32 [first], 1;" ONLY(32) "st.shared.u32 [first], 2;" ONLY(
        32) "st.shared.u32 [first], 1;" THEN_READ));
    expect_clean(with_tiles("st.shared.u32 [first], %t; bar.sync 0; st.shared.u32 [first], 1;" THEN_READ));
}

/* ---- Looking ahead of an atomic ---- */

#define CLEARED ONLY(0) "st.shared.u32 [first], 0; bar.sync 0; ld.shared.u32 %r7, [first];"
#define SWAP_LOOP                                                                               \
    "SWAP: mov.u32 %r8, %r7; add.u32 %r9, %r8, %t; atom.shared.cas.b32 %r7, [first], %r8, %r9;" \
    "setp.ne.u32 %p1, %r7, %r8; @%p1 bra SWAP;"

static void only_a_look_ahead_of_an_atomic_may_be_stale(void **state)
{
    (void)state;
    expect_clean(with_tiles(CLEARED SWAP_LOOP OUT("%r8") THEN_READ));
    expect_clean(with_tiles(CLEARED "setp.gt.u32 %p1, %t, %r7; @%p1 red.shared.max.u32 [first], %t;" THEN_READ));
    expect_clean(with_tiles(CLEARED "PUSH: mov.u32 %r8, %r7;" OUT(
        "%r8") "atom.shared.cas.b32 %r7, [first], %r8, %t; setp.ne.u32 %p1, %r7, %r8; @%p1 bra PUSH;"));
    expect_hazard(with_tiles(CLEARED OUT("%r7") SWAP_LOOP), RULE_SHARED_RACE);
    expect_hazard(with_tiles(CLEARED "atom.shared.cas.b32 %r8, [first], 0, %t;" OUT("%r7")), RULE_SHARED_RACE);
    expect_hazard(with_tiles(CLEARED "red.shared.max.u32 [first], %t; setp.gt.u32 %p1, %r7, 5; @%p1 " OUT("1")),
                  RULE_SHARED_RACE);
    expect_hazard(with_tiles(CLEARED "setp.lt.u32 %p1, %r7, 5; @%p1 red.shared.add.u32 [first], 1;"), RULE_SHARED_RACE);
}

/* ---- Flags ---- */

/* Warp 0 fills its words of `first` and raises a flag; warp 1 takes an atomic's word for it, and reads them. */
static struct scene *handed_over(const char *raise, uint32_t polled_offset)
{
    char rest[1024];
    snprintf(rest, sizeof rest,
             ".shared .align 4 .u32 flags[8192]; st.shared.u32 [flags], 0; st.shared.u32 [flags+%u], 0; bar.sync 0;\n"
             "setp.ge.u32 %%p0, %%t, 32; @%%p0 bra READER; st.shared.u32 [%%r0], %%t; membar.cta; %s ret;\n"
             "READER: atom.shared.add.u32 %%r7, [flags+%u], 0; setp.lt.u32 %%p1, %%r7, %u; @%%p1 bra READER;\n"
             "ld.shared.u32 %%r8, [%%r2]; st.global.u32 [%%rd0], %%r8;",
             polled_offset, raise, polled_offset, polled_offset ? 0 : 32);
    return with_tiles(rest);
}

static void atomics_order_only_through_their_own_word(void **state)
{
    (void)state;
    expect_clean(handed_over("red.shared.add.u32 [flags], 1;", 0));
    for (uint32_t offset = 4; offset < 1200; offset += 4)
        expect_hazard(handed_over("red.shared.add.u32 [flags], 1;", offset), RULE_SHARED_RACE);
}

/* Block 0 writes the output's first words and signals; block 1 waits, and reads them. */
static struct scene *between_blocks(const char *signal, const char *wait)
{
    char rest[1024];
    snprintf(rest, sizeof rest,
             "setp.ne.u32 %%p0, %%c, 0; @%%p0 bra WAIT; st.global.u32 [%%rd0], %%t; %s ret;\n"
             "WAIT: ld.relaxed.gpu.global.u32 %%r7, [%%a+4]; setp.eq.u32 %%p1, %%r7, 0; @%%p1 bra WAIT; %s\n"
             "ld.global.u32 %%r8, [%%rd0+-256]; st.global.u32 [%%rd0], %%r8;",
             signal, wait);
    struct scene *scene = with_tiles(rest);
    scene->launch.grid[0] = 2;
    return scene;
}

static void a_flag_may_be_acquired_late_and_raised_by_another_warp(void **state)
{
    static const char released[] = "bar.sync 0;" ONLY(0) "st.release.gpu.global.u32 [%a+4], 1;";
    (void)state;
    expect_clean(between_blocks(released, "ld.acquire.gpu.global.u32 %r9, [%a+4];"));
    expect_hazard(between_blocks(released, "ld.acquire.gpu.global.u32 %r9, [%a+8];"), RULE_GLOBAL_RACE);
    expect_hazard(between_blocks(released, ""), RULE_GLOBAL_RACE);
    expect_clean(between_blocks("bar.sync 0;" ONLY(0) "membar.gl; bar.sync 0;" ONLY(32) "red.global.add.u32 [%a+4], 1;",
                                "membar.gl;"));
}

static void every_spelling_of_the_proxy_fence_counts(void **state)
{
#define STORED_AFTER(fence)                                                                       \
    "st.shared.u32 [%r0], %t;" fence "bar.sync 0; setp.ne.u32 %p0, %t, 0; @%p0 ret;"              \
    "cp.async.bulk.global.shared::cta.bulk_group [%b], [first], 256; cp.async.bulk.commit_group;" \
    "cp.async.bulk.wait_group 0;"
    (void)state;
    expect_clean(with_tiles(STORED_AFTER("fence.proxy.async;")));
    expect_clean(with_tiles(STORED_AFTER("fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;")));
    expect_hazard(with_tiles(STORED_AFTER("fence.proxy.async.global;")), RULE_MISSING_PROXY_FENCE);
}

static void a_wait_that_reaches_past_the_ring_is_partial(void **state)
{
    (void)state;
    expect_partial(with_tiles("cp.async.ca.shared.global [%r0], [%a], 4; mov.u32 %r7, 0;"
                              "MORE: cp.async.commit_group; add.u32 %r7, %r7, 1; setp.lt.u32 %p0, %r7, 80;"
                              "@%p0 bra MORE; cp.async.wait_group 70;" BAD OUT("%r7")),
                   "63 groups");
}

/* The first warp's words of `first` are written. Each thread picks an offset by its word, and the first `users` use it.
 */
#define PICKED(pick, users)                                                                           \
    "setp.lt.u32 %p1, %t, 32; @%p1 st.shared.u32 [%r0], %r15;" BAD pick "setp.lt.u32 %p2, %t, " users \
    "; mad.wide.u32 %rd1, %r8, 256, %rd0; @%p2 st.global.u32 [%rd1], 1;"
#define BY_BRANCH "mov.u32 %r8, 0; setp.eq.u32 %p0, %r7, 5; @%p0 bra PAST; mov.u32 %r8, 1; PAST:"
#define BY_LOOP \
    "mov.u32 %r8, 0; AGAIN: add.u32 %r8, %r8, 1; shr.u32 %r7, %r7, 1; setp.ne.u32 %p0, %r7, 0; @%p0 bra AGAIN;"
#define BY_CALL "{ .param .b32 x; .param .b32 y; st.param.u32 [x], %r7; call (y), sign, (x); ld.param.u32 %r8, [y]; }"

static void a_branch_that_picks_an_index_is_a_use_only_where_that_is_used(void **state)
{
    static const char *const twins[][2] = {{PICKED(BY_BRANCH, "32"), PICKED(BY_BRANCH, "33")},
                                           {PICKED(BY_LOOP, "32"), PICKED(BY_LOOP, "33")},
                                           {PICKED(BY_CALL, "32"), PICKED(BY_CALL, "33")}};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(twins); i++) {
        expect_clean(with_tiles(twins[i][0]));
        expect_hazard(with_tiles(twins[i][1]), RULE_SHARED_UNINITIALIZED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(whatever_a_bad_value_reaches_is_a_use),
                                       cmocka_unit_test(bad_bits_reach_only_what_they_can_change),
                                       cmocka_unit_test(a_bad_value_that_dies_is_harmless),
                                       cmocka_unit_test(a_branch_that_picks_an_index_is_a_use_only_where_that_is_used),
                                       cmocka_unit_test(faults_that_meet_in_one_value_are_each_found),
                                       cmocka_unit_test(a_fault_that_is_dropped_is_not_blamed_for_its_neighbour),
                                       cmocka_unit_test(a_proved_fault_does_not_end_the_search_through_data),
                                       cmocka_unit_test(a_silenced_finding_absorbs_no_other),
                                       cmocka_unit_test(each_race_between_blocks_is_found),
                                       cmocka_unit_test(a_third_write_hides_no_race),
                                       cmocka_unit_test(only_a_look_ahead_of_an_atomic_may_be_stale),
                                       cmocka_unit_test(atomics_order_only_through_their_own_word),
                                       cmocka_unit_test(a_flag_may_be_acquired_late_and_raised_by_another_warp),
                                       cmocka_unit_test(every_spelling_of_the_proxy_fence_counts),
                                       cmocka_unit_test(a_wait_that_reaches_past_the_ring_is_partial)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
