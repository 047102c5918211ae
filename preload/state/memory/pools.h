/*
 * The blocks that a caching allocator cuts from the driver's allocations, such as PyTorch's tensors. A training step
 * makes hundreds, so they have a table and a lock of their own. That lock is the last to be taken, and its holder
 * never waits, so all of this may be called in a read section, or under the allocator's own lock.
 */
#ifndef PRELOAD_STATE_POOLS_H
#define PRELOAD_STATE_POOLS_H

#include "preload/process/process.h"

enum block_state { BLOCK_VACANT, BLOCK_LIVE, BLOCK_FREED };

/* A launch with no footprint that was the first to be given a block, and so is taken to write it. */
struct first_use {
    uint64_t tick; /* 0 if there was none */
    uint64_t stream_id, record;
    unsigned slot;
};

struct block {
    uint64_t base, end;
    enum block_state state;
    uint64_t size_bytes; /* as asked for: later blocks may have taken part of a freed one */
    const char *origin;  /* the line that allocated it, or NULL */
    struct first_use first_use;
};

extern HIDDEN _Atomic bool pools_exist;
/* Whether a block is fresh: no work can have written it yet, and it is not in the table of unwritten bytes. */
extern HIDDEN _Atomic bool pools_have_fresh;

void pools_add_segment(uint64_t base, uint64_t size_bytes);
/* False if it lies in no segment, and is ignored. */
bool pools_add_block(uint64_t base, uint64_t size_bytes);
void pools_free_block(uint64_t base);
/* The text must last as long as the process. */
void pools_set_origin(uint64_t base, const char *origin);
/* These bytes belong to no pool any longer. */
void pools_forget(uint64_t base, uint64_t end);
/* CuPy reports only on the threads that have a hook. The last gives the table up, and is true, for the first other. */
void pools_follow_this_thread(void);
void pools_need_followed_threads(void);
bool pools_miss_this_thread(void);

/* False if the address lies in no segment. */
bool pools_find(uint64_t address, struct block *found);
/* Takes any fresh block. */
bool pools_take_fresh(struct block *taken);
/*
 * Takes the first fresh block that one of the addresses lies in, which gets this first use. Returns how many addresses
 * it has passed, that one included, or 0 if there is none.
 */
size_t pools_use_fresh(const uint64_t *addresses, size_t count, const struct first_use *use, struct block *taken);

/* For a word of a kernel's arguments whose type is not known. */
static inline bool may_be_address(uint64_t word)
{
    return word >= UINT64_C(1) << 32 && word < UINT64_C(1) << 47;
}

void pools_after_fork(void);

#endif
