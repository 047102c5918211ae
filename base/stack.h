/* A program may launch from a thread or a fibre with a few kilobytes of stack. The engine, the demangler and libdw need
 * more. */
#ifndef BASE_STACK_H
#define BASE_STACK_H

#include <pthread.h>
#include <stdbool.h>

#define STACK_FAILURE "the launching thread's stack is small, and no other thread could be started"

struct stack_work {
    void (*work)(void *context);
    void *context;
};

/* The body of a thread that makes one struct stack_work. */
void *stack_work_run(void *argument);
/* Starts a thread that takes no signal, and has stack enough for the engine. It keeps errno. */
bool stack_spawn(pthread_t *thread, void *(*run)(void *context), void *context);
/* Calls `work` on this thread if its stack has room, else on a new one. False if it was not called. */
bool stack_call(void (*work)(void *context), void *context);

#endif
