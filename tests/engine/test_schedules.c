/* Generated pipelines, correct or with one fault: what is found depends on neither the schedule nor the jobs. */
#include <stdio.h>
#include <stdlib.h>

#include "base/lanes.h"
#include "tests/engine/scene.h"

enum { MAX_STAGES = 3, SCHEDULES = 5 };

enum fill { FILL_STORE, FILL_DIVERGED_STORE, FILL_COPY, FILL_COPY_WITH_PREFETCH, FILLS };
enum meeting { MEET_BARRIER, MEET_NAMED_BARRIER, MEET_MBARRIER, MEET_MBARRIER_BY_WARP, MEET_WARP, MEETINGS };

enum fault {
    NO_FAULT,
    NO_MEETING_AFTER_FILL,
    NO_MEETING_AFTER_READ,
    WAIT_TOO_LAX,
    WAIT_AFTER_MEETING,
    ONE_THREAD_FILLS_NOTHING,
    ONE_THREAD_LEAVES_EARLY,
    READ_PAST_TILE,
    BLOCKS_SHARE_OUTPUT,
    FAULTS
};

/* Each round, every thread fills its word of the stage's tile, all meet, each reads another's word, and all meet. */
struct stage {
    enum fill fill;
    enum meeting after_fill, after_read;
    uint32_t rounds, partner_bits;
    enum fault fault;
};

struct pipeline {
    struct stage stages[MAX_STAGES];
    uint32_t stage_count, blocks, threads;
    uint32_t faulty_block; /* the others run the correct code */
    enum fault fault;
};

static const char declarations[] = ".shared .align 8 .b64 by_thread, by_warp;\n"
                                   ".shared .align 4 .u32 tile0[128], tile1[128], tile2[128], ahead[128];";

/* %p0 holds in the faulty block, and %p1 in its last thread. */
static const char prologue[] =
    ".reg .b32 %sum, %round, %own, %other, %lane; .reg .b64 %token, %source;\n"
    "mov.u32 %sum, 0; mov.u32 %lane, %laneid; setp.eq.u32 %p0, %c, %n;\n"
    "sub.u32 %r0, %threads, 1; setp.eq.and.u32 %p1, %t, %r0, %p0; setp.eq.u32 %p2, %t, 0; shr.u32 %r0, %threads, 5;\n"
    "@%p2 mbarrier.init.shared.b64 [by_thread], %threads; @%p2 mbarrier.init.shared.b64 [by_warp], %r0; bar.sync 0;\n"
    "mov.u32 %r14, 0; mad.wide.u32 %source, %t, 4, %b;\n";

static void print_meeting(FILE *out, enum meeting meeting)
{
    static const char *const texts[] = {
        [MEET_BARRIER] = "bar.sync 0;",
        [MEET_NAMED_BARRIER] = "barrier.sync 1, %threads;",
        [MEET_MBARRIER] = "{ mbarrier.arrive.shared.b64 %token, [by_thread];\n"
                          "AGAIN: mbarrier.test_wait.shared.b64 %p3, [by_thread], %token; @!%p3 bra AGAIN; }",
        [MEET_MBARRIER_BY_WARP] =
            "{ bar.warp.sync -1; setp.eq.u32 %p3, %lane, 0; @%p3 mbarrier.arrive.shared.b64 _, [by_warp];\n"
            "AGAIN: mbarrier.try_wait.parity.shared.b64 %p3, [by_warp], %r14; @!%p3 bra AGAIN; xor.b32 %r14, %r14, 1; "
            "}",
        [MEET_WARP] = "bar.warp.sync -1;"};
    fprintf(out, "%s\n", texts[meeting]);
}

static void print_meeting_unless(FILE *out, enum meeting meeting, bool skipped)
{
    fputs(skipped ? "{ @%p0 bra SKIPPED;\n" : "{\n", out);
    print_meeting(out, meeting);
    fputs("SKIPPED: }\n", out);
}

static void print_fill(FILE *out, const struct stage *stage)
{
    fputs(stage->fault == ONE_THREAD_FILLS_NOTHING ? "{ @%p1 bra FILLED;\n" : "{\n", out);
    if (stage->fill == FILL_STORE)
        fputs("mad.lo.u32 %r1, %round, 1000, %t; st.shared.u32 [%own], %r1;\n", out);
    else if (stage->fill == FILL_DIVERGED_STORE)
        fputs("and.b32 %r1, %t, 3; setp.eq.u32 %p3, %r1, 0; @%p3 bra OTHER; st.shared.u32 [%own], %round; bra FILLED;\n"
              "OTHER: not.b32 %r1, %round; st.shared.u32 [%own], %r1;\n",
              out);
    else
        fputs("mad.wide.u32 %rd1, %round, 512, %source; cp.async.ca.shared.global [%own], [%rd1], 4;\n", out);
    fputs("FILLED: cp.async.commit_group; }\n", out);
    if (stage->fill == FILL_COPY_WITH_PREFETCH)
        fputs("mov.u32 %r1, ahead; mad.lo.u32 %r1, %t, 4, %r1; cp.async.ca.shared.global [%r1], [%source], 4;\n"
              "cp.async.commit_group;\n",
              out);
}

static void print_stage(FILE *out, const struct stage *stage, unsigned number)
{
    unsigned pending = stage->fill == FILL_COPY_WITH_PREFETCH;
    fprintf(out,
            "mov.u32 %%round, 0; mov.u32 %%r0, tile%u; mad.lo.u32 %%own, %%t, 4, %%r0;\n"
            "xor.b32 %%r1, %%t, %u; %smad.lo.u32 %%other, %%r1, 4, %%r0;\nROUND%u:\n",
            number, stage->partner_bits, stage->fault == READ_PAST_TILE ? "@%p1 mov.u32 %r1, 128; " : "", number);
    if (stage->fault == ONE_THREAD_LEAVES_EARLY)
        fputs("@%p1 exit;\n", out);
    print_fill(out, stage);
    if (stage->fault == WAIT_TOO_LAX || stage->fault == WAIT_AFTER_MEETING)
        fprintf(out, "@%%p0 cp.async.wait_group %u; @!%%p0 ", pending + 1);
    fprintf(out, "cp.async.wait_group %u;\n", pending);
    print_meeting_unless(out, stage->after_fill, stage->fault == NO_MEETING_AFTER_FILL);
    if (stage->fault == WAIT_AFTER_MEETING)
        fputs("cp.async.wait_all;\n", out);
    fputs("ld.shared.u32 %r1, [%other]; add.u32 %sum, %sum, %r1; cp.async.wait_all;\n", out);
    print_meeting_unless(out, stage->after_read, stage->fault == NO_MEETING_AFTER_READ);
    fprintf(out, "add.u32 %%round, %%round, 1; setp.lt.u32 %%p3, %%round, %u; @%%p3 bra ROUND%u;\n", stage->rounds,
            number);
}

static struct scene *open_pipeline(const struct pipeline *pipeline)
{
    enum { SOURCE_WORDS = 1024 };
    char *body;
    size_t length;
    FILE *out = open_memstream(&body, &length);
    fputs(prologue, out);
    for (unsigned i = 0; i < pipeline->stage_count; i++)
        print_stage(out, &pipeline->stages[i], i);
    if (pipeline->fault == BLOCKS_SHARE_OUTPUT)
        fprintf(out, "@%%p1 mov.u32 %%i, %u;\n", pipeline->faulty_block ? 0 : pipeline->threads);
    fputs("mad.wide.u32 %rd1, %i, 4, %a; mad.lo.u32 %sum, %sum, 2, %c; st.global.u32 [%rd1], %sum;", out);
    fclose(out);
    struct scene *scene = scene_open(declarations, body, pipeline->blocks, pipeline->threads);
    free(body);
    const struct buffer *source = scene_buffer(scene, SOURCE_WORDS);
    for (uint32_t i = 0; i < SOURCE_WORDS; i++)
        source->words[i] = i << 16;
    scene->arguments =
        (struct arguments){.a = scene_buffer(scene, pipeline->blocks * pipeline->threads)->allocation.base,
                           .b = source->allocation.base,
                           .n = pipeline->faulty_block};
    return scene;
}

static struct stage random_stage(uint32_t threads, enum fault fault)
{
    bool needs_copy = fault == WAIT_TOO_LAX || fault == WAIT_AFTER_MEETING;
    struct stage stage = {.fault = fault, .partner_bits = 1 + random_below((one_in(2) ? WARP_LANES : threads) - 1)};
    unsigned meetings = stage.partner_bits < WARP_LANES ? MEETINGS : MEET_WARP;
    stage.fill = needs_copy ? FILL_COPY + random_below(2) : random_below(FILLS);
    stage.after_fill = fault == ONE_THREAD_LEAVES_EARLY ? MEET_MBARRIER : random_below(meetings);
    stage.after_read = random_below(meetings);
    stage.rounds = 2 + random_below(3);
    return stage;
}

static struct pipeline random_pipeline(enum fault fault)
{
    enum { BLOCKS_THAT_NEED_THREADS = 24 };
    struct pipeline pipeline = {.fault = fault, .stage_count = 1 + random_below(MAX_STAGES)};
    unsigned faulty_stage = random_below(pipeline.stage_count);
    pipeline.threads = WARP_LANES << (1 + one_in(3));
    pipeline.blocks = one_in(8) ? BLOCKS_THAT_NEED_THREADS : 2;
    pipeline.faulty_block = random_below(pipeline.blocks);
    for (unsigned i = 0; i < pipeline.stage_count; i++)
        pipeline.stages[i] = random_stage(pipeline.threads, i == faulty_stage ? fault : NO_FAULT);
    return pipeline;
}

/* Which of the two accesses of a race came first decides among the rules of the first family. */
enum family { ORDER = 1, WAITING = 2, BOUNDS = 4, BETWEEN_BLOCKS = 8, OTHER = 16 };

static enum family family_of(enum rule_id rule)
{
    if (rule >= RULE_READ_BEFORE_WAIT && rule <= RULE_SHARED_UNINITIALIZED)
        return ORDER;
    if (rule >= RULE_DEADLOCK && rule <= RULE_MBARRIER_MISUSE)
        return WAITING;
    return rule == RULE_SHARED_OUT_OF_BOUNDS ? BOUNDS : rule == RULE_GLOBAL_RACE ? BETWEEN_BLOCKS : OTHER;
}

static unsigned families_of(const struct rehearsal *result)
{
    unsigned families = 0;
    for (size_t i = 0; i < result->finding_count; i++)
        families |= family_of(result->findings[i].rule);
    return families;
}

static unsigned family_for(enum fault fault)
{
    static const unsigned others[FAULTS] = {
        [ONE_THREAD_LEAVES_EARLY] = WAITING, [READ_PAST_TILE] = BOUNDS, [BLOCKS_SHARE_OUTPUT] = BETWEEN_BLOCKS};
    return fault == NO_FAULT || others[fault] ? others[fault] : ORDER;
}

static void every_schedule_finds_the_fault_and_nothing_else(void **state)
{
    (void)state;
    FOR_SEEDS (seed, 120) {
        struct pipeline pipeline = random_pipeline(seed % 4 ? 1 + random_below(FAULTS - 1) : NO_FAULT);
        struct scene *scene = open_pipeline(&pipeline);
        struct rehearsal first = scene_rehearse(scene), result = first;
        for (unsigned schedule = 1; schedule <= SCHEDULES; schedule++) {
            if (result.verdict != first.verdict || result.verdict == VERDICT_PARTIAL ||
                families_of(&result) != family_for(pipeline.fault)) {
                scene_show(scene, &result);
                fail_msg("seed %u, fault %u: the first verdict was %u", seed, pipeline.fault, first.verdict);
            }
            scene->options.schedule_seed = random_bits();
            scene->options.jobs = schedule;
            result = schedule < SCHEDULES ? scene_rehearse(scene) : result;
        }
    }
}

static void jobs_change_no_finding(void **state)
{
    enum { BLOCKS = 48, JOBS = 4 };
    (void)state;
    FOR_SEEDS (seed, 2 * FAULTS) {
        struct pipeline pipeline = random_pipeline(seed % FAULTS);
        pipeline.blocks = BLOCKS;
        struct scene *scene = open_pipeline(&pipeline);
        struct rehearsal alone = scene_rehearse(scene);
        scene->options.jobs = JOBS;
        struct rehearsal shared = scene_rehearse(scene);
        assert_int_equal(shared.verdict, alone.verdict);
        assert_int_equal(shared.blocks_rehearsed, alone.blocks_rehearsed);
        /* A worker that has met a race keeps a history of those bytes in its later blocks. */
        if (pipeline.fault == NO_FAULT)
            assert_int_equal(shared.steps, alone.steps);
        assert_int_equal(shared.finding_count, alone.finding_count);
        for (size_t i = 0; i < alone.finding_count; i++) {
            assert_string_equal(shared.findings[i].message, alone.findings[i].message);
            assert_int_equal(shared.findings[i].count, alone.findings[i].count);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_schedule_finds_the_fault_and_nothing_else),
                                       cmocka_unit_test(jobs_change_no_finding)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
