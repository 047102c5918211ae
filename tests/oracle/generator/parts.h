/*
 * A kernel is a series of parts. Each is right by construction unless a fault is planted in it, and has memory of its
 * own, so that faults in two parts are independent. A planted fault need not be observable: the reference decides.
 */
#ifndef TESTS_ORACLE_PARTS_H
#define TESTS_ORACLE_PARTS_H

#include "tests/oracle/builder.h"

struct part_kind {
    const char *name;
    void (*build)(struct builder *b);
    const char *const *faults; /* their names; the first is NULL, for no fault */
    uint32_t fault_count;
    bool between_warps;  /* it needs two or more */
    bool between_blocks; /* it needs two or more, and all take part */
    bool last;           /* threads exit in it */
};

#define FAULTS(names) .faults = (names), .fault_count = COUNT_OF(names)

extern const struct part_kind part_exchange, part_reduction, part_histogram, part_records, part_branches,
    part_early_exit, part_pipeline, part_bulk_load, part_bulk_store, part_shared_relay, part_global_relay, part_slices,
    part_bounds, part_roles, part_global_exchange, part_block_relay, part_totals, part_lock, part_ragged;

/* generate.c. A kind that is listed twice is drawn twice as often. */
extern const struct part_kind *const part_kinds[];
extern const size_t part_kind_count;

/* routes.c: ways to move a value without changing it. */
struct operand route_value(struct builder *b, struct operand value);
/* A pointer to the object that has sometimes gone such a way, or been loaded from a table. */
struct pointer route_pointer(struct builder *b, uint32_t object);
/* The same, and sometimes generic. */
struct pointer route_any_pointer(struct builder *b, uint32_t object);
/* Static or dynamic shared memory. */
uint32_t new_tile(struct builder *b, uint32_t size_bytes);
/* The block's own stretch of a global object that has one for each. */
struct pointer block_slice(struct builder *b, uint32_t object);

/* sinks.c */
/* A word that differs between threads, blocks and iterations. */
struct operand produce(struct builder *b);
/* Uses the word in one of many ways, or lets it die. */
void consume(struct builder *b, struct operand value);
/* A permutation of the block's threads, or of each warp's lanes, that leaves none in place. */
struct operand other_thread(struct builder *b, bool same_warp);

/* barrier.c: one of the ways to order a whole block, or each warp. */
enum barrier_kind { BARRIER_SYNC, BARRIER_NAMED, BARRIER_POPC, BARRIER_IN_CALL, BARRIER_MBARRIER, BARRIER_WARP };

struct group_barrier {
    enum barrier_kind kind;
    uint32_t id;
    struct pointer mbarrier;
    struct operand parity;
};

struct group_barrier barrier_new(struct builder *b, bool warp_only);
/* If `fault` is the planted one, the barrier is left out or too weak: always, or in one block or iteration. */
void barrier_unless(struct builder *b, const struct group_barrier *barrier, uint32_t fault);
/* A predicate that is false where the planted fault strikes, and the same in a whole block. */
struct operand spared(struct builder *b);
/* A fence with at least this order, which is ORDER_ACQUIRE or ORDER_RELEASE. */
void fence_for(struct builder *b, enum order order, enum scope scope);
/* Thread 0 initialises it. The caller makes that visible. */
struct pointer mbarrier_new(struct builder *b, uint32_t arrivals);

#endif
