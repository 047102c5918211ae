/* A kernel written as PTX text, its launch, and a mock device to run it on. */
#ifndef TESTS_ENGINE_SCENE_H
#define TESTS_ENGINE_SCENE_H

#include "engine/engine.h"
#include "tests/engine/support.h"

/* The kernel finds these in %a, %b, %n and %m. */
struct arguments {
    uint64_t a, b;
    uint32_t n, m;
};

struct buffer {
    struct allocation allocation;
    uint32_t *words; /* NULL: its contents cannot be known */
};

enum { MAX_BUFFERS = 4, RESIDENT_BLOCKS = 16 };

struct scene {
    struct arguments arguments;
    struct launch launch;
    struct rehearsal_options options;
    struct buffer buffers[MAX_BUFFERS];
    size_t buffer_count;
    bool knows_all_memory; /* so that an address in no buffer is certain to fault */
    unsigned device_reads;

    char *text;
    struct ptx_module *module;
    struct kernel *kernel;
    struct arena arena;
};

/*
 * `body` also has %t (%tid.x), %c (%ctaid.x), %i (the thread's index in the grid), and the registers %r<16>, %rd<16>
 * and %p<16>. The scene and its results live until the next call.
 */
struct scene *scene_open(const char *top_level, const char *body, uint32_t blocks, uint32_t threads);

/* Zeroed words, in memory that an execution can use. */
struct buffer *scene_buffer(struct scene *scene, size_t words);
/* An allocation that is only a range of addresses. */
struct buffer *scene_range(struct scene *scene, uint64_t words);

struct rehearsal scene_rehearse(struct scene *scene);
enum gpu_fault scene_execute(struct scene *scene, unsigned jobs);

/* Prints the PTX and the outcome, to explain a failure. `result` may be NULL. */
void scene_show(const struct scene *scene, const struct rehearsal *result);

/* Each of these rehearses, and fails the test on any other outcome. */
struct rehearsal expect_clean(struct scene *scene);
struct rehearsal expect_partial(struct scene *scene, const char *in_reason);
/* The rule's finding must be the only one. */
struct rehearsal expect_hazard(struct scene *scene, enum rule_id rule);
/* The outcome must be that of a rehearsal which runs every iteration. */
struct rehearsal expect_same_uncut(struct scene *scene, unsigned seed, bool *was_cut);

#endif
