#include "log/common/shield.h"

#include "base/stack.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

enum { NS_PER_MS = 1000000, MS_PER_S = 1000 };
/* The longest that a wait keeps a handler waiting, and that a new handler goes unnoticed. */
enum { PERIOD_MS = 20 };

#define BIT(number) (UINT64_C(1) << ((number)-1))
/* A thread raises these at itself, and would die of one that it had blocked. */
#define SYNCHRONOUS (BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGABRT) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGSEGV) | BIT(SIGSYS))

static _Thread_local struct shield {
    unsigned depth;
    int cancel_state;
    bool is_masking;
    sigset_t hosts_mask;
} own;

static _Atomic uint64_t handled_signals, next_look_ms;

static uint64_t look_for_handlers(int last_number)
{
    int saved_errno = errno;
    uint64_t found = 0;
    struct sigaction action;
    for (int number = 1; number <= last_number; number++)
        if (!(BIT(number) & SYNCHRONOUS) && sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
            action.sa_handler != SIG_IGN)
            found |= BIT(number);
    errno = saved_errno;
    return found;
}

/* Asking takes a system call for each signal, so the answer is kept for a while. */
static uint64_t handled(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    uint64_t now_ms = (uint64_t)now.tv_sec * MS_PER_S + (uint64_t)now.tv_nsec / NS_PER_MS;
    if (now_ms >= next_look_ms) {
        handled_signals = look_for_handlers(SIGRTMAX);
        next_look_ms = now_ms + PERIOD_MS;
    }
    return handled_signals;
}

static void mask(uint64_t signals)
{
    if (!signals)
        return;
    sigset_t blocked;
    sigemptyset(&blocked);
    for (; signals; signals &= signals - 1)
        sigaddset(&blocked, __builtin_ctzll(signals) + 1);
    pthread_sigmask(SIG_BLOCK, &blocked, own.is_masking ? NULL : &own.hosts_mask);
    own.is_masking = true;
}

/* The thread is left with no shield, so that a handler which runs at once can raise its own. */
static struct shield unmask(void)
{
    struct shield was = own;
    own.depth = 0;
    own.is_masking = false;
    if (was.is_masking)
        pthread_sigmask(SIG_SETMASK, &was.hosts_mask, NULL);
    return was;
}

void shield_raise(void)
{
    if (own.depth++)
        return;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &own.cancel_state);
    mask(handled());
}

void shield_lower(void)
{
    assert(own.depth > 0);
    if (own.depth > 1)
        own.depth--;
    else
        pthread_setcancelstate(unmask().cancel_state, NULL);
}

void shield_call_host(void (*function)(void *data), void *data)
{
    struct shield was = unmask();
    if (function)
        function(data);
    own.depth = was.depth;
    own.cancel_state = was.cancel_state;
    mask(handled());
}

/* Repeats a wait with a time limit until it returns something else than ETIMEDOUT, and lets handlers run between. */
static void wait_in_turns(int (*wait)(void *object, const struct timespec *limit), void *object)
{
    int saved_errno = errno;
    for (;;) {
        struct timespec limit;
        clock_gettime(CLOCK_REALTIME, &limit);
        long nanoseconds = limit.tv_nsec + (long)PERIOD_MS * NS_PER_MS, second = (long)MS_PER_S * NS_PER_MS;
        limit = (struct timespec){limit.tv_sec + nanoseconds / second, nanoseconds % second};
        if (wait(object, &limit) != ETIMEDOUT)
            break;
        shield_call_host(NULL, NULL);
    }
    errno = saved_errno;
}

static int try_mutex(void *mutex, const struct timespec *limit)
{
    return pthread_mutex_timedlock(mutex, limit);
}

static int try_semaphore(void *semaphore, const struct timespec *limit)
{
    return sem_timedwait(semaphore, limit) == 0 ? 0 : ETIMEDOUT;
}

static int try_thread(void *thread, const struct timespec *limit)
{
    return pthread_timedjoin_np(*(pthread_t *)thread, NULL, limit);
}

void shield_lock(pthread_mutex_t *mutex)
{
    if (pthread_mutex_trylock(mutex) != 0)
        wait_in_turns(try_mutex, mutex);
}

void shield_wait(sem_t *semaphore)
{
    wait_in_turns(try_semaphore, semaphore);
}

void shield_join(pthread_t thread)
{
    wait_in_turns(try_thread, &thread);
}

bool shield_has_handlers(void)
{
    /* A program may set its watchdog just before a launch, so the usual signals are looked at afresh. */
    if (!handled()) {
        handled_signals |= look_for_handlers(SIGTERM);
        mask(handled_signals);
    }
    return handled_signals;
}

bool shield_spawn(pthread_t *thread, void *(*run)(void *context), void *context)
{
    return stack_spawn(thread, run, context);
}

bool shield_call(void (*work)(void *context), void *context)
{
    struct stack_work call = {work, context};
    pthread_t thread;
    if (!shield_has_handlers() || !stack_spawn(&thread, stack_work_run, &call))
        return stack_call(work, context);
    shield_join(thread);
    return true;
}
