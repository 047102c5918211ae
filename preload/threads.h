/*
 * What each of the program's threads keeps, and how it reads our tables without a lock. A reader brackets its reads
 * with reading_begin and reading_end, and never blocks between them. A writer holds the process's lock, unlinks what
 * it wants to free, and frees it once every reading that was under way has ended.
 */
#ifndef PRELOAD_THREADS_H
#define PRELOAD_THREADS_H

#include "log/records/flight.h"
#include "preload/cuda_api.h"

enum { MAX_ARGUMENT_BYTES = 32768 }; /* CUDA's own limit is 32764 */
enum { RECENT_ALLOCATION_BITS = 10 };

/* Where a pointer lay in its allocation. It holds until any allocation changes. */
struct recent_allocation {
    _Alignas(64) uint64_t pointer;
    uint64_t generation;
    uint64_t room_below, room_above; /* both 0 if it lay in none */
    uint64_t bit;                    /* one of 64, by the allocation's address */
};

struct thread {
    _Alignas(64) _Atomic uint64_t readings; /* odd during a reading */
    struct flight_writer flight;
    struct flight_launch launch; /* one that is rationed, or a cached one moved to another stream */
    struct thread *next;
    _Atomic bool in_use;
    /* Those of the launch under way, laid out as the kernel sees them. */
    uint64_t arguments[MAX_ARGUMENT_BYTES / sizeof(uint64_t)];
    struct recent_allocation recent[1 << RECENT_ALLOCATION_BITS];
};

extern __attribute__((visibility("hidden"), tls_model("initial-exec"))) _Thread_local struct thread *thread_own;

struct thread *threads_adopt(void);

/* NULL only if memory has run out. */
static inline struct thread *thread_self(void)
{
    return thread_own ? thread_own : threads_adopt();
}

static inline void reading_begin(struct thread *self)
{
    atomic_fetch_add(&self->readings, 1);
}

/* Does nothing outside a reading. */
static inline void reading_end(struct thread *self)
{
    uint64_t readings = atomic_load_explicit(&self->readings, memory_order_relaxed);
    atomic_store_explicit(&self->readings, (readings + 1) & ~UINT64_C(1), memory_order_release);
}

/* Tells streams apart where their handles do not: every thread has its own CU_STREAM_PER_THREAD. */
static inline uint64_t thread_stream_id(const struct thread *self, CUstream stream)
{
    return stream == CU_STREAM_PER_THREAD ? (uintptr_t)self : (uintptr_t)stream;
}

/* How many other threads have used CUDA, and have not ended. */
unsigned threads_count_others(void);

/* The rest need the process's lock. */
void threads_await_readers(void);
/* Frees unlinked memory, some time after its last reader has gone. */
void threads_retire(void *memory);
void threads_after_fork(void);

#endif
