/* What a process has already said, so that it repeats nothing and its log stays bounded. One thread at a time. */
#ifndef LOG_WRITE_DEDUP_H
#define LOG_WRITE_DEDUP_H

#include "base/arena.h"
#include "log/records/records.h"

/* Zero-initialise. */
struct dedup {
    struct arena arena;
    struct dedup_entry *entries;
};

enum { SHAPES_SAID_FOR_A_CAUSE = 16 };

enum novelty {
    NOVELTY_NONE,
    NOVELTY_SHAPE, /* this test has had the cause, but in another launch shape */
    NOVELTY_CAUSE,
};

enum novelty dedup_note_finding(struct dedup *dedup, const struct diagnostic *diagnostic);
/* True the first time for each key. */
bool dedup_note_once(struct dedup *dedup, uint64_t key);
void dedup_note_launch(struct dedup *dedup, const struct launch_record *launch);
/* A record with the kernel's name and parameters only, or NULL. */
const struct launch_record *dedup_kernel_of(const struct dedup *dedup, uint64_t launch);

#endif
