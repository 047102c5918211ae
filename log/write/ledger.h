/* What a process has already said, so that it repeats nothing and its log stays bounded. One thread at a time. */
#ifndef LOG_WRITE_LEDGER_H
#define LOG_WRITE_LEDGER_H

#include "base/arena.h"
#include "log/records/records.h"

/* Zero-initialise. */
struct ledger {
    struct arena arena;
    struct ledger_entry *entries;
    struct ledger_shape *shapes;
    size_t shape_count, shape_capacity;
};

enum { SHAPES_SAID_FOR_A_CAUSE = 16 };

enum novelty {
    NOVELTY_NONE,
    NOVELTY_SHAPE, /* this test has had the cause, but in another launch shape */
    NOVELTY_CAUSE,
};

enum novelty ledger_note_finding(struct ledger *ledger, const struct diagnostic *diagnostic);
/* True the first time for each key. */
bool ledger_note_once(struct ledger *ledger, uint64_t key);
void ledger_note_launch(struct ledger *ledger, const struct launch_record *launch);
/* A record with the kernel's name and parameters only, or NULL. */
const struct launch_record *ledger_kernel_of(const struct ledger *ledger, uint64_t launch);

#endif
