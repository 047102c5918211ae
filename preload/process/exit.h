/*
 * A process that exits while other threads launch. A rehearsal keeps a thread inside its launch call for long, and
 * the runtime's and CUPTI's exit handlers would free what that call is about to use. So once exit has begun, other
 * threads' launches are held back. Not for ever: an exit handler may be waiting for one of those threads.
 */
#ifndef PRELOAD_PROCESS_EXIT_H
#define PRELOAD_PROCESS_EXIT_H

#include "preload/process/driver.h"

/* An exit waits for the threads that are between these, checking a launch. Pairs nest. */
void exit_guard_enter(void);
void exit_guard_leave(void);
/* True only in a signal handler that has interrupted this thread between those, or in the exit that it called. */
bool exit_guard_is_entered(void);
/* Returns at once unless another thread is exiting. CUDA_ERROR_DEINITIALIZED if a launch can no longer be made. */
CUresult exit_hold_launch(void);

/* On the exiting thread, before the runtime's handlers. Waits a bounded time for the others to be held. */
void exit_begin(void);
/* The program is unloading a module or destroying a context. */
void exit_note_teardown(void);
void exit_after_fork(void);

#endif
