#include "preload/process.h"

#include "cupti/recorder.h"
#include "log/common/shield.h"
#include "preload/ending.h"
#include "preload/functions.h"
#include "preload/last_look.h"
#include "preload/lookup.h"
#include "preload/threads.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { STATUS_MASK = 0xff };

static pthread_mutex_t tables = PTHREAD_MUTEX_INITIALIZER;
static struct reporter *_Atomic reporter;
static _Atomic pid_t begun_pid;
static void (*next_exit)(int status);

void process_lock(void)
{
    shield_raise();
    /* A reading is under way only if a signal handler or a cancellation cut it off. The lock's holder may await it. */
    if (thread_own)
        reading_end(thread_own);
    pthread_mutex_lock(&tables);
}

void process_unlock(void)
{
    pthread_mutex_unlock(&tables);
    shield_lower();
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

/* The child has a log of its own, so it must not reuse what refers to records in its parent's. */
static void after_fork_in_child(void)
{
    reporter_after_fork(reporter, true);
    begun_pid = 0;
    threads_after_fork();
    functions_after_fork();
    recorder_after_fork();
    ending_after_fork();
    last_look_after_fork();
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

void process_set_aside(struct host_state *host)
{
    host->saved_errno = errno;
    shield_raise();
    fegetenv(&host->floating_point);
    fesetenv(FE_DFL_ENV);
}

void process_restore(const struct host_state *host)
{
    fesetenv(&host->floating_point);
    shield_lower();
    errno = host->saved_errno;
}

struct call {
    void (*work)(void *context);
    void *context;
};

/* If a signal handler on the launching thread calls exit, that must wait for this one as for any other. */
static void call_inside(void *argument)
{
    const struct call *call = argument;
    ending_enter();
    call->work(call->context);
    ending_leave();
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

/* glibc lets a handler call exit: the handlers that remain still run, streams are flushed, and the new status holds. */
static void at_exit(int status, void *unused)
{
    (void)unused;
    int ours = reporter ? reporter_end(reporter) : 0;
    if (ours && (status & STATUS_MASK) == 0)
        exit(ours);
}

/* Registered before the program starts, so that it runs after the program's own handlers and destructors. */
__attribute__((constructor)) static void at_load(void)
{
    next_exit = lookup_real(RTLD_NEXT, "_exit");
    on_exit(at_exit, NULL);
}

/* The caller may be a signal handler or a child of vfork, so only the status changes, and no summary is written. */
__attribute__((noreturn)) static void exit_at_once(int status)
{
    int ours = begun_pid && begun_pid == getpid() ? reporter_end_at_once(reporter) : 0;
    if (ours && (status & STATUS_MASK) == 0)
        status = ours;
    if (next_exit)
        next_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are the C library's and AddressSanitizer's */
EXPORT void _exit(int status)
{
    exit_at_once(status);
}

EXPORT void _Exit(int status)
{
    exit_at_once(status);
}

/* AddressSanitizer refuses to start behind a preloaded library, lest it replace malloc. We do not. */
EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
/* NOLINTEND(bugprone-reserved-identifier) */
