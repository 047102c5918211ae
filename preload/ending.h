/*
 * A process that exits while other threads launch. A rehearsal keeps a thread inside its launch call for long, and
 * the runtime's and CUPTI's exit handlers would free what that call is about to use. So once exit has begun, other
 * threads' launches are held back. Not for ever: an exit handler may be waiting for one of those threads.
 */
#ifndef PRELOAD_ENDING_H
#define PRELOAD_ENDING_H

#include "preload/cuda_api.h"

#include <stdbool.h>

/* Round the judging of a launch. Pairs nest. */
void ending_enter(void);
void ending_leave(void);
/* True only in a signal handler that has interrupted this thread between those, or in the exit that it called. */
bool ending_is_inside(void);
/* Returns at once unless another thread is exiting. CUDA_ERROR_DEINITIALIZED if a launch can no longer be made. */
CUresult ending_hold(void);

/* On the exiting thread, before the runtime's handlers. Waits a bounded time for the others to be held. */
void ending_begin(void);
/* The program is unloading a module or destroying a context. */
void ending_note_teardown(void);
void ending_after_fork(void);

#endif
