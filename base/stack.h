/* A program may launch from a thread or a fibre with a few kilobytes of stack. The engine, the demangler and libdw need
 * more. */
#ifndef BASE_STACK_H
#define BASE_STACK_H

#include <stdbool.h>

#define STACK_FAILURE "the launching thread's stack is small, and no other thread could be started"

/* Calls `work` on this thread if its stack has room, else on a new one. False if it was not called. */
bool stack_call(void (*work)(void *context), void *context);

#endif
