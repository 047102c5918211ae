/*
 * The bad reads that a value derives from. A value can have several, so that none hides another.
 * Lists never change, and NULL is the empty one.
 */
#ifndef ENGINE_MACHINE_CAUSES_H
#define ENGINE_MACHINE_CAUSES_H

#include "base/table.h"
#include "engine/finding.h"
#include "engine/order/shadow.h"

enum cause_kind {
    CAUSE_UNWRITTEN,
    CAUSE_UNORDERED, /* `read` and `write` */
    CAUSE_CLASH,     /* `write` and `earlier_write` */
    CAUSE_UNFENCED,
    CAUSE_WATCHED, /* a global read that another block's write may race with */
};

/* What may be one fault: the bad reads of one kind, on one variable, between the same source lines. */
struct suspect {
    uint64_t key;
    uint32_t number;  /* within its group, from 0 */
    bool is_followed; /* by the pass in hand */
    bool used;
    bool used_in_pool; /* see CAUSE_POOLED */
    bool maybe_used;
};

/* One bad read. */
struct cause {
    enum cause_kind kind;
    struct stamp read, write, earlier_write;
    uint32_t rank, address, size_bytes;
    bool had_value;            /* the read sees an older write of these bytes */
    bool write_begun;          /* the write was issued before the read, in happens-before order */
    bool in_step;              /* the two threads are lanes of one warp, at instructions that follow each other */
    struct sighting *sighting; /* of CAUSE_WATCHED */
    struct suspect *suspect;

    enum rule_id rule; /* set for the rules, once it is announced */
    struct stamp use;  /* its time is 0 until there is one */
    bool confirmed;    /* of a peek: a compare-and-swap found that the word still held this value */
    bool peeked;       /* a peek was used only as a peek may be */
    uint64_t count;
};

/* Each makes a use prove less. */
enum cause_flag {
    CAUSE_UNSURE = 1,  /* whether the value holds the bad read depends on unknown data */
    CAUSE_POOLED = 2,  /* its bits lie beside another suspect's, and may since have been dropped */
    CAUSE_PADDING = 4, /* it looks like a structure's padding, and has only been moved: it may be stored */
    CAUSE_PEEK = 8,    /* it looks ahead of an atomic update: it may steer, or be the guess of a compare-and-swap */
};

struct cause_lists {
    struct arena *arena;
    struct table by_shape;
    size_t count;
};

struct causes {
    struct cause *cause;
    const struct causes *rest;
    struct cause_lists *lists;
    uint64_t shape;    /* equal in lists that differ only in their witnesses */
    uint64_t suspects; /* a bit for each number; the last stands for all higher ones */
    uint8_t flags, common_flags, any_flags;
};

const struct causes *causes_of(struct cause_lists *lists, struct cause *cause, unsigned flags);
/* For bits that each depend on both. */
const struct causes *causes_join(const struct causes *a, const struct causes *b);
/* For bits that lie side by side. */
const struct causes *causes_pool(const struct causes *a, const struct causes *b);
const struct causes *causes_flagged(const struct causes *causes, unsigned added, unsigned removed);
/* Takes out the peeks at a word that a compare-and-swap is given, and confirms them if it succeeded. */
const struct causes *causes_after_swap(const struct causes *causes, uint64_t address, bool succeeded);

#endif
