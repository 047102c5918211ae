/* Short-lived worker threads. None outlives the call, so the host may fork or exit at any other time. */
#ifndef BASE_THREADS_H
#define BASE_THREADS_H

enum { MAX_JOBS = 64 };

/* Calls `work` with indices below `jobs` at once, 0 on this thread. Those for which no thread can be had are left out.
 */
void threads_run(unsigned jobs, void (*work)(void *context, unsigned index), void *context);

#endif
