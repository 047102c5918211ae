/*
 * What each of the program's threads keeps, and the read-copy-update (RCU) by which it reads our tables without a lock.
 * A reader never blocks between rcu_read_begin and rcu_read_end. A writer holds the process's lock, unlinks what it
 * wants to free, and frees it once every read section that was under way has ended.
 */
#ifndef PRELOAD_PROCESS_THREADS_H
#define PRELOAD_PROCESS_THREADS_H

#include "log/records/flight.h"
#include "preload/process/driver.h"

enum { MAX_ARGUMENT_BYTES = 32768 }; /* CUDA's own limit is 32764 */
enum { RECENT_ALLOCATION_BITS = 10, RECENT_LAUNCH_BITS = 10 };

/* Where a pointer lay in its allocation. It holds until any allocation changes. */
struct recent_allocation {
    _Alignas(64) uint64_t pointer;
    uint64_t generation;
    uint64_t room_below, room_above; /* both 0 if it lay in none */
    uint64_t bit;                    /* a hash of the allocation's base, as one bit set of 64 */
};

/* A launch that has been issued to its stream. To repeat it changes nothing while the two counts stay the same. */
struct recent_launch {
    _Alignas(64) uint64_t identity;
    uint64_t stream_id;
    uint64_t generation, epoch; /* allocations_generation and order_epoch */
    struct stream *stream;
    uint64_t tick; /* of its stream */
    unsigned slot;
};

struct thread {
    _Alignas(64) _Atomic uint64_t read_sequence; /* odd inside a read section */
    struct flight_writer flight;
    struct flight_launch launch; /* scratch, for a launch that the cache has no exact description of */
    uint64_t stream_id;          /* of its CU_STREAM_PER_THREAD: an address within this entry */
    struct thread *next;
    _Atomic bool in_use;
    bool checks_capture; /* and so sees the blocks that a graph will use */
    /* The arguments of the launch under way, laid out as the kernel sees them. */
    uint64_t arguments[MAX_ARGUMENT_BYTES / sizeof(uint64_t)];
    struct recent_allocation recent[1 << RECENT_ALLOCATION_BITS];
    struct recent_launch launches[1 << RECENT_LAUNCH_BITS];
};

extern __attribute__((visibility("hidden"), tls_model("initial-exec"))) _Thread_local struct thread *thread_own;

struct thread *threads_adopt(void);

/* NULL only if memory has run out. */
static inline struct thread *thread_self(void)
{
    return thread_own ? thread_own : threads_adopt();
}

static inline void rcu_read_begin(struct thread *self)
{
    atomic_fetch_add(&self->read_sequence, 1);
}

/* Does nothing outside a read section. */
static inline void rcu_read_end(struct thread *self)
{
    uint64_t read_sequence = atomic_load_explicit(&self->read_sequence, memory_order_relaxed);
    atomic_store_explicit(&self->read_sequence, (read_sequence + 1) & ~UINT64_C(1), memory_order_release);
}

/* Tells streams apart where their handles do not: every thread has its own CU_STREAM_PER_THREAD. */
static inline uint64_t thread_stream_id(const struct thread *self, CUstream stream)
{
    return stream == CU_STREAM_PER_THREAD ? self->stream_id : (uintptr_t)stream;
}

/* How many other threads have used CUDA, and have not ended. */
unsigned threads_count_others(void);

/* The rest need the process's lock. The first waits for the read sections that are under way. */
void rcu_synchronize(void);
/* Frees unlinked memory, some time after its last reader has gone. */
void rcu_free(void *memory);
void threads_after_fork(void);

#endif
