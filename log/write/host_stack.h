/* The host's call stack at a launch. */
#ifndef LOG_WRITE_HOST_STACK_H
#define LOG_WRITE_HOST_STACK_H

#include "base/arena.h"
#include "log/records/records.h"

/* This thread's frames, without the library's own. It takes the loader's lock. */
void host_stack_capture(struct diagnostic *diagnostic, struct arena *arena);

#endif
