/* What the files of the reference checker share. */
#ifndef TESTS_ORACLE_STATE_H
#define TESTS_ORACLE_STATE_H

#include "tests/oracle/random.h"
#include "tests/oracle/reference/reference.h"

enum { MAX_CALL_DEPTH = 4, MAX_ACCESS_BYTES = 8 };

/* taint.c: a graph of which values come from which reads. A read may turn out bad long after it was used. */

typedef uint32_t taint; /* a node of the graph; 0 is a value that comes from no read */

enum use {
    USE_NONE,
    USE_PASSED_ON,  /* to a call or a shared atomic, and died there. A checker need not follow it that far. */
    USE_COPIED_OUT, /* stored unchanged to global memory */
    USE_FULL,
};

struct taint_node {
    taint from[2];
    bool computed;
    enum use use;
};

/* A pointer is a number that holds its object and its offset, so it keeps its provenance wherever it is copied. */
struct value {
    uint64_t bits;
    taint taint;
};

/* A vector clock has one of these for each thread of the grid. */
typedef uint16_t tick;

struct epoch {
    uint32_t thread;
    tick time;
};

/* A thread that saw an access finish: it waited for the copy, or read the strong write. */
struct witness {
    struct epoch epoch;
    const struct witness *next;
};

/* What an acquire of a write gains: the releases of every block to the device, and of each block to itself. */
struct release {
    const tick *to_device;
    const tick *to_block[];
};

/* One element of an instruction's access (8.2.4). */
struct access {
    const struct statement *statement;
    struct epoch epoch;
    uint32_t block, iteration;
    enum space space;
    struct memory *memory;
    uint32_t offset, size_bytes;
    bool reads, writes;
    const struct copy *copy; /* if it is asynchronous */

    /* Of a write. */
    uint64_t written;
    const tick *published; /* its thread's clock, if it is a release operation */
    const struct release *release;
    const struct witness *readers;
    const struct access *next_update; /* the atomic that read it */
    struct suspicion *write_races;    /* with earlier writes: whoever reads it inherits them */
    bool replaced;                    /* by a write that it happens before */

    /* Of a read. The masks have a bit for each byte. */
    taint taint;
    uint64_t settled; /* what the writes that happen before it left there */
    unsigned unwritten, raced;
    struct suspicion *suspicions;
};

struct history {
    struct access *access;
    const struct history *earlier;
};

struct byte {
    const struct history *reads, *writes;
    taint taint;
};

/* One copy of an object. */
struct memory {
    const struct object *object;
    uint8_t *contents;
    struct byte *bytes;
};

/* Where a pointer leads. `memory` is NULL if it is out of bounds. */
struct place {
    struct memory *memory;
    uint32_t offset;
};

struct copy {
    const struct statement *statement;
    struct place to, from; /* without a source it fills with zeros */
    taint *taints;         /* of each word */
    uint32_t group;
    struct mbarrier *mbarrier;
    uint32_t phase; /* of the mbarrier, when it landed */
    bool landed;
    const struct witness *waiters;
};

struct mbarrier {
    struct place place;
    struct epoch init;
    uint32_t init_line, expected, pending, phase;
    int64_t bytes_pending;
    const tick *arrived, *completed;
};

struct proxy_fence {
    struct epoch epoch;
    const tick *clock;
};

struct barrier {
    unsigned warps_arrived, warps_waiting; /* a bit for each */
    const struct statement *first;
    tick *clock;
    struct value count;
};

struct warp {
    uint32_t live, at_barrier, at_warp_op; /* a bit for each lane */
};

struct block {
    struct thread *threads;
    struct warp warps[MAX_WARPS];
    struct barrier barriers[BARRIER_IDS];
    LIST(struct mbarrier *) mbarriers;
    LIST(struct proxy_fence) proxy_fences;
    LIST(struct copy *) bulk_loads;
};

struct async_groups {
    LIST(struct copy *) copies;
    uint32_t committed;
};

enum thread_state { THREAD_RUNNING, THREAD_WAITING, THREAD_STALLED, THREAD_EXITED };

struct thread {
    uint32_t id, block, index; /* in the grid; and its block, and its place there */
    enum thread_state state;
    uint32_t next, calls[MAX_CALL_DEPTH], depth;
    uint32_t iteration; /* backward branches taken */
    struct value *registers;

    tick *clock;
    const tick *fenced[SCOPE_COUNT];   /* its clock at its last release fence of at least that scope */
    const tick *observed[SCOPE_COUNT]; /* what an acquire fence of that scope would gain */
    struct async_groups cp_async, bulk_stores;
};

struct machine {
    const struct program *program;
    struct schedule schedule;
    struct arena *arena;
    struct random random;
    uint32_t thread_count;
    struct thread *threads;
    struct block *blocks;
    struct memory **memories; /* for each object: its copies */
    LIST(struct thread *) stalled;
    LIST(struct taint_node) taints;
    LIST(struct access *) reads, global_writes;
    struct answer answer;
};

static inline const struct statement *current(const struct machine *m, const struct thread *t)
{
    return &m->program->statements.at[t->next];
}

static inline uint32_t line_of(const struct machine *m, const struct statement *statement)
{
    return (uint32_t)(statement - m->program->statements.at) + 1;
}

static inline struct value value_of(const struct thread *t, struct operand operand)
{
    return operand.kind > OPERAND_CONSTANT ? t->registers[operand.number] : (struct value){operand.number, 0};
}

static inline void assign(struct thread *t, struct operand operand, struct value value)
{
    if (operand.kind)
        t->registers[operand.number] = value;
}

static inline struct epoch now(const struct thread *t)
{
    return (struct epoch){t->id, t->clock[t->id]};
}

static inline bool knows(const tick *clock, struct epoch epoch)
{
    return clock[epoch.thread] >= epoch.time;
}

/* run.c */
void fault_add(struct machine *m, struct fault fault);

/* step.c. False if the thread must try again later. */
bool thread_step(struct machine *m, struct thread *t);

/* taint.c */
taint taint_of_read(struct machine *m);
taint taint_gathered(struct machine *m, taint one, taint other);
taint taint_computed(struct machine *m, taint one, taint other);
void reference_use(struct machine *m, taint node, enum use use);
/* Gives each node the uses of all that came from it. */
void taint_settle(struct machine *m);

/* clocks.c. NULL is a clock that knows nothing. */
void ticks_join(const struct machine *m, tick *into, const tick *other);
const tick *ticks_joined(struct machine *m, const tick *one, const tick *other);
/* A copy of the thread's clock. What the thread does next is not in it. */
const tick *ticks_publish(struct machine *m, struct thread *t);
void witness_add(struct machine *m, const struct witness **list, const struct thread *t);
bool happens_before(const struct access *earlier, const tick *clock);
bool morally_strong(const struct access *one, const struct access *other);
void order_fence(struct machine *m, struct thread *t);
/* The release and acquire patterns that a recorded access takes part in. `latest`: the write before it, or NULL. */
void order_strong_access(struct machine *m, struct thread *t, struct access *access, struct access *latest);

/* history.c */
struct access *access_new(struct machine *m, const struct thread *t, struct place place, uint32_t size_bytes);
/* Compares it with every earlier access to its bytes, and remembers it. */
void access_record(struct machine *m, const struct thread *t, struct access *access);
/* At the end: makes faults of the bad reads whose values were used. */
void report_bad_reads(struct machine *m);
/* Likewise of the races between writes that leave global memory in doubt. */
void report_last_writes(struct machine *m);

/* memory.c */
uint64_t pointer_to(uint32_t object);
struct memory *memory_of(struct machine *m, const struct thread *t, uint32_t object);
/* Reports an address that is out of bounds or misaligned. */
struct place place_of(struct machine *m, struct thread *t, struct pointer pointer, uint32_t size_bytes, uint32_t align);
uint64_t place_peek(struct place place, uint32_t size_bytes);
/* The taint of what a recorded read gets. */
taint taint_of_loaded(struct machine *m, const struct access *read);
bool step_load(struct machine *m, struct thread *t);
void step_store(struct machine *m, struct thread *t);
bool step_atomic(struct machine *m, struct thread *t);

/* barriers.c. These leave the thread waiting; the last to come moves them all on. */
void step_barrier(struct machine *m, struct thread *t);
void step_warp_op(struct machine *m, struct thread *t);
void step_exit(struct machine *m, struct thread *t);

/* copies.c */
void step_copy(struct machine *m, struct thread *t);
void step_wait_group(struct machine *m, struct thread *t, struct async_groups *groups);
bool step_mbarrier(struct machine *m, struct thread *t);
/* When no thread can run: lands the oldest bulk load of each block. False if none was in flight. */
bool land_bulk_loads(struct machine *m);
/* At the end. */
void report_copies_in_flight(struct machine *m, struct thread *t);

#endif
