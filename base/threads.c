#include "base/threads.h"

#include "base/stack.h"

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
    for (; started + 1 < jobs && started + 1 < MAX_JOBS; started++) {
        others[started] = (struct job){.work = work, .context = context, .index = started + 1};
        if (!stack_spawn(&others[started].thread, run_job, &others[started]))
            break;
    }
    work(context, 0);
    while (started--)
        pthread_join(others[started].thread, NULL);
}
