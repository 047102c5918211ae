#include "preload/process/process.h"

#include "log/common/shield.h"
#include "preload/process/exit.h"
#include "preload/process/threads.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

_Atomic uint64_t slow_path;

static pthread_mutex_t tables = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pthread_t lock_owner;
static struct reporter *_Atomic reporter;
static _Atomic pid_t begun_pid;

void process_lock(void)
{
    shield_raise();
    /* A signal handler or a cancellation may have cut a read section short. The lock's holder would wait for it. */
    if (thread_own)
        rcu_read_end(thread_own);
    assert(!process_is_locked());
    pthread_mutex_lock(&tables);
    atomic_store_explicit(&lock_owner, pthread_self(), memory_order_relaxed);
}

void process_unlock(void)
{
    atomic_store_explicit(&lock_owner, 0, memory_order_relaxed);
    pthread_mutex_unlock(&tables);
    shield_lower();
}

bool process_is_locked(void)
{
    return pthread_equal(lock_owner, pthread_self());
}

void slow_path_count_down(uint64_t field, uint64_t one)
{
    uint64_t seen = slow_path;
    while (seen & field && !atomic_compare_exchange_weak(&slow_path, &seen, seen - one))
        continue;
}

static void before_fork(void)
{
    process_lock();
    reporter_before_fork(reporter);
}

static void after_fork_in_parent(void)
{
    reporter_after_fork(reporter, false);
    process_unlock();
}

static void after_fork_in_child(void)
{
    reporter_after_fork(reporter, true);
    begun_pid = 0;
    threads_after_fork();
    exit_after_fork();
    process_unlock();
}

static void create_reporter(void)
{
    int saved_errno = errno;
    reporter = reporter_create();
    if (reporter)
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    errno = saved_errno;
}

struct reporter *process_reporter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!reporter) {
        shield_raise();
        pthread_once(&once, create_reporter);
        shield_lower();
    }
    return reporter;
}

struct reporter *process_begin(void)
{
    if (process_reporter() && !begun_pid) {
        reporter_begin(reporter);
        begun_pid = getpid();
    }
    return reporter;
}

int process_end(bool at_once)
{
    if (!at_once)
        return reporter ? reporter_end(reporter) : 0;
    /* A child of vfork shares our memory, but has none of our findings. */
    return begun_pid && begun_pid == getpid() ? reporter_end_at_once(reporter) : 0;
}

void host_state_save(struct host_state *host)
{
    host->saved_errno = errno;
    shield_raise();
    fegetenv(&host->floating_point);
    fesetenv(FE_DFL_ENV);
}

void host_state_restore(const struct host_state *host)
{
    fesetenv(&host->floating_point);
    shield_lower();
    errno = host->saved_errno;
}

struct call {
    void (*work)(void *context);
    void *context;
};

/* This may be a helper thread. If a signal handler on the launching thread calls exit, that must wait for the work. */
static void call_inside(void *argument)
{
    const struct call *call = argument;
    exit_guard_enter();
    call->work(call->context);
    exit_guard_leave();
}

bool process_call(void (*work)(void *context), void *context)
{
    return shield_call(call_inside, &(struct call){work, context});
}

double process_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void process_nap(long nanoseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
}
