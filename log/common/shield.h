/*
 * Keeps the program's signal handlers, and cancellation, out of code that holds a lock or allocates. A handler may call
 * exit, whose handlers call us again; a cancelled thread would keep its locks for ever.
 *
 * Only signals that have a handler are held back, so the others still end the process at once, and a program with no
 * handler pays no system call. Long work and long waits let handlers run. No function changes errno.
 */
#ifndef LOG_COMMON_SHIELD_H
#define LOG_COMMON_SHIELD_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

/* For the calling thread. Pairs nest. */
void shield_raise(void);
void shield_lower(void);

/* The rest need the shield raised. Handlers may run within each, so shared state must be in order. */

/* Calls the program's own code, with its own signal mask. */
void shield_call_host(void (*function)(void *data), void *data);
void shield_lock(pthread_mutex_t *mutex);
void shield_wait(sem_t *semaphore);
void shield_join(pthread_t thread);
/* For long work, as stack_call: false if it could not be started. */
bool shield_call(void (*work)(void *context), void *context);

/* Whether long work must be left to another thread, as the program has a handler that would have to wait for it. */
bool shield_has_handlers(void);
/* Starts a thread that takes no signal, and has stack enough for the engine. */
bool shield_spawn(pthread_t *thread, void *(*run)(void *context), void *context);

#endif
