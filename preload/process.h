/* What belongs to the process as a whole: its reporter, the lock on our tables, fork and exit. */
#ifndef PRELOAD_PROCESS_H
#define PRELOAD_PROCESS_H

#include "log/write/reporter.h"

#include <fenv.h>

/* NULL only if memory has run out; then nothing is checked. */
struct reporter *process_reporter(void);
/* As above, for a process that uses CUDA: from now on it has a log, and a summary when it ends. */
struct reporter *process_begin(void);

/* Guards every change to our tables. It is never held across a call to the driver or the reporter, or a rehearsal. */
void process_lock(void);
void process_unlock(void);

/* Between these we may block, compute in floating point and call the C library, and the host will not notice. */
struct host_state {
    int saved_errno;
    fenv_t floating_point;
};
void process_set_aside(struct host_state *host);
void process_restore(const struct host_state *host);
/* Between those, for long work: it gets stack enough, and the host's signal handlers can run. False if not started. */
bool process_call(void (*work)(void *context), void *context);

/* Milliseconds on a clock that never goes back. */
double process_clock_ms(void);

#endif
