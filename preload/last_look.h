/*
 * A fault shows only in a later call, which a program may never make, or make through an entry point that we do not
 * hook. So before a context ends, we wait a bounded time for the launches that the program has not waited for.
 */
#ifndef PRELOAD_LAST_LOOK_H
#define PRELOAD_LAST_LOOK_H

#include "preload/cuda_api.h"

/* The context has had a launch. */
void last_look_note(CUcontext context);
/* Before the driver's call that ends or resets the context. */
void last_look_at(CUcontext context);
/* At exit, before the runtime's handlers. */
void last_look_at_all(void);
void last_look_after_fork(void);

#endif
