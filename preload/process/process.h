/* What belongs to the process as a whole: its reporter, the lock on our tables, and the state of the host. */
#ifndef PRELOAD_PROCESS_PROCESS_H
#define PRELOAD_PROCESS_PROCESS_H

#include "log/write/reporter.h"

#include <assert.h>
#include <fenv.h>
#include <stdatomic.h>

#define EXPORT __attribute__((visibility("default")))
/* On the declaration of a variable that a cache hit reads, which then needs no look-up of its address. */
#define HIDDEN __attribute__((visibility("hidden")))

/* NULL only if memory has run out; then nothing is checked. */
struct reporter *process_reporter(void);
/* As above, for a process that uses CUDA: from now on it has a log, and a summary when it ends. */
struct reporter *process_begin(void);
/* The status that our findings give the process, or 0. A summary is written, unless it ends `at_once`, by _exit. */
int process_end(bool at_once);

/* Guards every change to our tables. It is never held across a call to the driver or the reporter, or a rehearsal. */
void process_lock(void);
void process_unlock(void);
/* By this thread. For assertions. */
bool process_is_locked(void);

/*
 * Why no launch may take the fast path just now: a count of pauses, a count of captures, guard pages, and a flag that
 * is never cleared. They share one word so that a launch tests them all at once.
 */
extern HIDDEN _Atomic uint64_t slow_path;
#define SLOW_ONE_PAUSE UINT64_C(1)
#define SLOW_ONE_CAPTURE (UINT64_C(1) << 32)
#define SLOW_GUARDS (UINT64_C(1) << 62)
#define SLOW_FOR_GOOD (UINT64_C(1) << 63)
#define SLOW_PAUSES (SLOW_ONE_CAPTURE - 1)
#define SLOW_CAPTURES (SLOW_GUARDS - SLOW_ONE_CAPTURE)
/* Subtracts `one` unless the count in `field` is 0 already. */
void slow_path_count_down(uint64_t field, uint64_t one);

/* By asynccheck_pause(). */
static inline bool process_is_paused(void)
{
    return slow_path & SLOW_PAUSES;
}

/* Between these we may block, compute in floating point and call the C library, and the host will not notice. */
struct host_state {
    int saved_errno;
    fenv_t floating_point;
};
void host_state_save(struct host_state *host);
void host_state_restore(const struct host_state *host);
/* For long work between those: it gets stack enough, and the host's signal handlers can run. False if not started. */
bool process_call(void (*work)(void *context), void *context);

/* Milliseconds on a clock that never goes back. */
double process_clock_ms(void);
void process_nap(long nanoseconds);

#endif
