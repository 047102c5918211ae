/* What a taint pass knows of each bad read, and of the faults that they may belong to. */
#ifndef ENGINE_ANALYSIS_SUSPECTS_H
#define ENGINE_ANALYSIS_SUSPECTS_H

#include "engine/analysis/shadow/shadow.h"

enum cause_kind {
    CAUSE_UNWRITTEN,
    CAUSE_UNORDERED, /* `read` and `write` */
    CAUSE_CLASH,     /* `write` and `earlier_write` */
    CAUSE_UNFENCED,
    CAUSE_GLOBAL_UNWRITTEN,
    CAUSE_UNDEFINED, /* a result that the ISA leaves open; of a shuffle, `address` is the absent lane */
    CAUSE_WATCHED,   /* a global read that another block's write may race with */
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
    struct label label; /* that taints what it loaded */
    enum cause_kind kind;
    struct stamp read, write, earlier_write;
    uint32_t rank, address, size_bytes;
    const struct region *region; /* if it is of global memory, with: */
    uint64_t global_address;
    bool had_value;            /* the read sees an older write of these bytes */
    bool write_begun;          /* the write was issued before the read, in happens-before order */
    bool in_step;              /* the two threads are lanes of one warp, at instructions that follow each other */
    struct sighting *sighting; /* of CAUSE_WATCHED */
    struct suspect *suspect;

    struct stamp use; /* its time is 0 until there is one */

    bool peeked; /* a peek was used only as a peek may be */
    uint64_t count;
};

/* Those of a group, which last through its taint passes. */
struct suspects {
    LIST(struct suspect *) all;
    struct table by_key;
    bool follows_new;
    /* False in a first taint pass, which takes every late write for harmful while it learns their values. It proves
     * nothing.
     */
    bool knows_late_values;
};

#endif
