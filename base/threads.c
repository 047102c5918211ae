#include "base/threads.h"

#include <pthread.h>
#include <signal.h>

struct job {
    pthread_t thread;
    void (*work)(void *context, unsigned index);
    void *context;
    unsigned index;
};

static void *run_job(void *argument)
{
    const struct job *job = argument;
    job->work(job->context, job->index);
    return NULL;
}

void threads_run(unsigned jobs, void (*work)(void *context, unsigned index), void *context)
{
    struct job others[MAX_JOBS];
    unsigned started = 0;
    if (jobs > 1) {
        /* The host's signals must not land on our threads. */
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        for (; started + 1 < jobs && started + 1 < MAX_JOBS; started++) {
            others[started] = (struct job){.work = work, .context = context, .index = started + 1};
            if (pthread_create(&others[started].thread, NULL, run_job, &others[started]) != 0)
                break;
        }
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    work(context, 0);
    while (started--)
        pthread_join(others[started].thread, NULL);
}
