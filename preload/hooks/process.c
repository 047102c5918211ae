/* The exports that are not CUDA's: those that include/asynccheck.h looks up, and the ways a process forks and ends. */
#include "cupti/recorder.h"
#include "preload/check/between/between.h"
#include "preload/check/faults.h"
#include "preload/process/loader.h"
#include "preload/python/python.h"
#include "preload/state/functions.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STATUS_MASK = 0xff };

static void (*next_exit)(int status);

EXPORT void asynccheck_api_label(const char *label)
{
    struct reporter *reporter = process_reporter();
    if (reporter)
        reporter_set_label(reporter, label);
}

EXPORT void asynccheck_api_pause(void)
{
    slow_path += SLOW_ONE_PAUSE;
}

EXPORT void asynccheck_api_resume(void)
{
    slow_path_count_down(SLOW_PAUSES, SLOW_ONE_PAUSE);
}

EXPORT unsigned long long asynccheck_api_error_count(void)
{
    struct reporter *reporter = process_reporter();
    return reporter ? reporter_error_count(reporter) : 0;
}

/* glibc lets a handler call exit: the handlers that remain still run, streams are flushed, and the new status holds. */
static void at_exit(int status, void *unused)
{
    (void)unused;
    leaks_report(NULL);
    int ours = process_end(false);
    if (ours && (status & STATUS_MASK) == 0)
        exit(ours);
}

/* A child has a log of its own, so it must not reuse what refers to records in its parent's. */
static void forget_parent(void)
{
    functions_after_fork();
    faults_after_fork();
    leaks_after_fork();
    pools_after_fork();
    guard_pages_after_fork();
    recorder_after_fork();
}

/* at_exit is registered before the program starts, so that it runs after the program's own handlers and destructors. */
__attribute__((constructor)) static void at_load(void)
{
    next_exit = loader_symbol(RTLD_NEXT, "_exit");
    reporter_set_annotator(python_annotate);
    on_exit(at_exit, NULL);
    pthread_atfork(NULL, NULL, forget_parent);
}

/* The caller may be a signal handler or a child of vfork, so only the status changes, and no summary is written. */
__attribute__((noreturn)) static void exit_at_once(int status)
{
    int ours = process_end(true);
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
