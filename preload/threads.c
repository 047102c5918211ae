#include "preload/threads.h"

#include "preload/process.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { RETIRED_BATCH = 64 };

_Thread_local struct thread *thread_own;

/* Never freed: that of a thread that has ended goes to the next new one. */
static struct thread *_Atomic all_threads;
static pthread_key_t ending_key;
static bool has_ending_key;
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
    has_ending_key = has_ending_key || pthread_key_create(&ending_key, give_up) == 0;
    struct thread *thread = take_unused();
    if (thread && has_ending_key)
        pthread_setspecific(ending_key, thread);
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

void threads_await_readers(void)
{
    for (const struct thread *thread = all_threads; thread; thread = thread->next) {
        uint64_t readings = atomic_load(&thread->readings);
        while (readings % 2 && atomic_load(&thread->readings) == readings)
            sched_yield();
    }
}

void threads_retire(void *memory)
{
    retired[retired_count++] = memory;
    if (retired_count < RETIRED_BATCH)
        return;
    threads_await_readers();
    while (retired_count)
        free(retired[--retired_count]);
}

void threads_after_fork(void)
{
    for (struct thread *thread = all_threads; thread; thread = thread->next) {
        atomic_store(&thread->readings, 0);
        thread->flight = (struct flight_writer){0};
        thread->in_use = false;
    }
    if (has_ending_key)
        pthread_setspecific(ending_key, NULL);
    thread_own = NULL;
}
