/*
 * Random runs of shared loads, stores, copies and barriers. A rehearsal must report something exactly when a load
 * whose value is used could see other than one certain write, as worked out from every pair of accesses.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/lanes.h"
#include "tests/engine/scene.h"

enum { THREADS = 64, WORDS = 64, MAX_STEPS = 16, WIDEST_WORDS = 4, SCHEDULES = 3 };
enum { MAX_EVENTS = MAX_STEPS * WIDEST_WORDS }; /* at one word */

enum kind { STORE, COPY, USED_LOAD, DROPPED_LOAD, WAIT, SYNC_WARP, SYNC_BLOCK, KINDS };

/* The threads with `t & chosen_bits == chosen` access element `t ^ twist` of the tile, which wraps round. */
struct step {
    enum kind kind;
    uint32_t words, chosen_bits, chosen, twist;
};

struct run {
    struct step steps[MAX_STEPS];
    unsigned count;
};

struct event {
    unsigned step, thread;
};

static bool touches(const struct step *step, unsigned thread, unsigned word)
{
    return (thread & step->chosen_bits) == step->chosen &&
           (thread ^ step->twist) % (WORDS / step->words) == word / step->words;
}

static bool comes_before(const struct run *run, struct event first, struct event second)
{
    bool landed = run->steps[first.step].kind != COPY, shared = first.thread == second.thread;
    bool one_warp = first.thread / WARP_LANES == second.thread / WARP_LANES;
    for (unsigned i = first.step + 1; i < second.step; i++) {
        enum kind kind = run->steps[i].kind;
        landed |= kind == WAIT;
        shared |= landed && (kind == SYNC_BLOCK || (kind == SYNC_WARP && one_warp));
    }
    return first.step < second.step && landed && shared;
}

enum judgement { CORRECT, FAULTY };

struct writes {
    struct event at[MAX_EVENTS];
    size_t count;
};

static enum judgement judge_load(const struct run *run, struct event load, const struct writes *writes)
{
    const struct event *meant = NULL, *end = writes->at + writes->count;
    for (const struct event *write = writes->at; write < end; write++)
        meant = comes_before(run, *write, load) ? write : meant;
    enum judgement judgement = meant ? CORRECT : FAULTY;
    for (const struct event *write = writes->at; write < end && judgement != FAULTY; write++)
        if (write != meant && !comes_before(run, *write, *meant) && !comes_before(run, load, *write))
            judgement = FAULTY;
    return judgement;
}

static size_t events_at(const struct run *run, unsigned word, unsigned kinds, struct event *events)
{
    size_t count = 0;
    for (unsigned step = 0; step < run->count; step++)
        for (unsigned thread = 0; kinds >> run->steps[step].kind & 1 && thread < THREADS; thread++)
            if (touches(&run->steps[step], thread, word))
                events[count++] = (struct event){step, thread};
    return count;
}

static enum judgement judge(const struct run *run)
{
    enum judgement worst = CORRECT;
    for (unsigned word = 0; word < WORDS && worst != FAULTY; word++) {
        struct writes writes;
        struct event loads[MAX_EVENTS];
        writes.count = events_at(run, word, 1 << STORE | 1 << COPY, writes.at);
        for (size_t i = events_at(run, word, 1 << USED_LOAD, loads); i--;) {
            enum judgement judgement = judge_load(run, loads[i], &writes);
            worst = judgement > worst ? judgement : worst;
        }
    }
    return worst;
}

static struct step random_step(void)
{
    static const uint32_t twists[] = {0, 0, 1, WARP_LANES};
    struct step step = {.kind = one_in(4) ? USED_LOAD : random_below(KINDS)};
    step.words = one_in(2) ? 1 : 2U << random_below(2);
    step.chosen_bits = (one_in(3) ? random_below(THREADS) : 0) | (one_in(8) ? 0 : THREADS - WORDS / step.words);
    step.chosen = random_bits() & step.chosen_bits;
    step.twist = one_in(4) ? random_below(THREADS) : twists[random_below(COUNT_OF(twists))];
    return step;
}

/* A correct run, with one step changed at random if `mutated`. */
static struct run random_run(bool mutated)
{
    struct run run = {0};
    for (unsigned length = MAX_STEPS / 2 + random_below(MAX_STEPS / 2); run.count < length;) {
        run.steps[run.count++] = random_step();
        run.count -= judge(&run) != CORRECT;
    }
    if (mutated) {
        unsigned changed = random_below(run.count);
        run.steps[changed] = random_step();
    }
    return run;
}

/* No two writes have the same value: each comes from %r2, or from the address %rd0, which are unique to it. */
static void print_access(FILE *out, const struct step *step, unsigned number)
{
    static const char *const types[] = {[1] = "u32", [2] = "v2.u32", [4] = "v4.u32"},
                             *const stored[] = {[1] = "%r2", [2] = "{%r2, %r2}", [4] = "{%r2, %r2, %r2, %r2}"},
                             *const loaded[] = {[1] = "%r4", [2] = "{%r4, %r5}", [4] = "{%r4, %r5, %r6, %r7}"};
    fprintf(out,
            "and.b32 %%r1, %%t, %u; setp.eq.u32 %%p0, %%r1, %u; xor.b32 %%r1, %%t, %u; and.b32 %%r1, %%r1, %u; "
            "mad.lo.u32 %%r1, %%r1, %u, %%r0; add.u32 %%r2, %%t, %u; mad.wide.u32 %%rd0, %%r2, 16, %%%c;\n",
            step->chosen_bits, step->chosen, step->twist, WORDS / step->words - 1, 4 * step->words, number * THREADS,
            step->kind == COPY ? 'b' : 'a');
    if (step->kind == STORE)
        fprintf(out, "@%%p0 st.shared.%s [%%r1], %s;\n", types[step->words], stored[step->words]);
    else if (step->kind == COPY)
        fprintf(out, "@%%p0 cp.async.ca.shared.global [%%r1], [%%rd0], %u;\n", 4 * step->words);
    else
        fprintf(out, "@%%p0 ld.shared.%s %s, [%%r1];\n", types[step->words], loaded[step->words]);
    if (step->kind == USED_LOAD)
        fprintf(out, "@%%p0 st.global.%s [%%rd0], %s;\n", types[step->words], loaded[step->words]);
}

static struct scene *open_run(const struct run *run)
{
    enum { BUFFER_WORDS = MAX_STEPS * THREADS * WIDEST_WORDS };
    static const char *const texts[KINDS] = {
        [WAIT] = "cp.async.wait_all;\n", [SYNC_WARP] = "bar.warp.sync -1;\n", [SYNC_BLOCK] = "bar.sync 0;\n"};
    char *body;
    size_t length;
    FILE *out = open_memstream(&body, &length);
    fprintf(out, ".shared .align 16 .u32 tile[%u]; mov.u32 %%r0, tile;\n", WORDS);
    for (unsigned i = 0; i < run->count; i++)
        if (texts[run->steps[i].kind])
            fputs(texts[run->steps[i].kind], out);
        else
            print_access(out, &run->steps[i], i);
    fputs(texts[WAIT], out);
    fclose(out);
    struct scene *scene = scene_open("", body, 1, THREADS);
    free(body);
    const struct buffer *source = scene_buffer(scene, BUFFER_WORDS);
    for (uint32_t i = 0; i < BUFFER_WORDS; i++)
        source->words[i] = ~i;
    scene->arguments.a = scene_range(scene, BUFFER_WORDS)->allocation.base;
    scene->arguments.b = source->allocation.base;
    return scene;
}

static void a_finding_means_an_uncertain_load_and_the_reverse(void **state)
{
    unsigned faulty = 0;
    (void)state;
    FOR_SEEDS (seed, 1000) {
        struct run run = random_run(seed % 4);
        struct scene *scene = open_run(&run);
        enum judgement judgement = judge(&run);
        faulty += judgement == FAULTY;
        for (; scene->options.schedule_seed < SCHEDULES; scene->options.schedule_seed++) {
            struct rehearsal result = scene_rehearse(scene);
            if (result.reason || judgement == (result.finding_count ? CORRECT : FAULTY)) {
                scene_show(scene, &result);
                fail_msg("seed %u: the run is %s", seed, judgement == CORRECT ? "correct" : "faulty");
            }
        }
    }
    assert_true(faulty);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_finding_means_an_uncertain_load_and_the_reverse)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
