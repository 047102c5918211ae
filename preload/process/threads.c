#include "preload/process/threads.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { RETIRED_BATCH = 64, STREAMS_IN_TURN = _Alignof(struct thread) };

_Thread_local struct thread *thread_own;

/* Never freed, so that the list can be walked without a lock. A new thread takes over the entry of one that ended. */
static struct thread *_Atomic all_threads;
static pthread_key_t thread_key;
static bool has_thread_key;
static void *retired[RETIRED_BATCH];
static size_t retired_count;

static void give_up(void *state)
{
    struct thread *thread = state;
    process_lock();
    thread->in_use = false;
    process_unlock();
    thread_own = NULL;
}

static struct thread *take_unused(void)
{
    struct thread *thread = all_threads;
    while (thread && thread->in_use)
        thread = thread->next;
    if (!thread) {
        thread = aligned_alloc(_Alignof(struct thread), sizeof *thread);
        if (!thread)
            return NULL;
        memset(thread, 0, sizeof *thread);
        thread->next = all_threads;
        all_threads = thread;
    }
    /* It does not take over the stream of the last, whose work may still be in flight. */
    thread->stream_id = (uintptr_t)thread + (thread->stream_id + 1) % STREAMS_IN_TURN;
    thread->in_use = true;
    return thread;
}

struct thread *threads_adopt(void)
{
    struct reporter *reporter = process_begin();
    if (!reporter)
        return NULL;
    int saved_errno = errno;
    process_lock();
    has_thread_key = has_thread_key || pthread_key_create(&thread_key, give_up) == 0;
    struct thread *thread = take_unused();
    if (thread && has_thread_key)
        pthread_setspecific(thread_key, thread);
    process_unlock();
    if (thread && !thread->flight.lane)
        thread->flight = reporter_flight_writer(reporter);
    errno = saved_errno;
    return thread_own = thread;
}

unsigned threads_count_others(void)
{
    unsigned count = 0;
    for (const struct thread *thread = all_threads; thread; thread = thread->next)
        count += thread != thread_own && thread->in_use;
    return count;
}

void rcu_synchronize(void)
{
    assert(process_is_locked());
    for (const struct thread *thread = all_threads; thread; thread = thread->next) {
        uint64_t read_sequence = atomic_load(&thread->read_sequence);
        while (read_sequence % 2 && atomic_load(&thread->read_sequence) == read_sequence)
            sched_yield();
    }
}

void rcu_free(void *memory)
{
    assert(process_is_locked());
    retired[retired_count++] = memory;
    if (retired_count < RETIRED_BATCH)
        return;
    rcu_synchronize();
    while (retired_count)
        free(retired[--retired_count]);
}

void threads_after_fork(void)
{
    for (struct thread *thread = all_threads; thread; thread = thread->next) {
        atomic_store(&thread->read_sequence, 0);
        thread->flight = (struct flight_writer){0};
        thread->in_use = false;
    }
    if (has_thread_key)
        pthread_setspecific(thread_key, NULL);
    thread_own = NULL;
}
