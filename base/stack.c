#include "base/stack.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>

enum { NEEDED_BYTES = 2 << 20, OWN_STACK_BYTES = 8 << 20 };

static bool has_room(void)
{
    /* Asked once, as the main thread's answer comes from /proc. */
    static _Thread_local struct {
        bool asked;
        void *lowest;
        size_t size_bytes;
    } stack;
    pthread_attr_t attributes;
    if (!stack.asked && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &stack.lowest, &stack.size_bytes);
        pthread_attr_destroy(&attributes);
    }
    stack.asked = true;
    uintptr_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack.lowest;
    return room >= NEEDED_BYTES && room < stack.size_bytes;
}

void *stack_work_run(void *argument)
{
    const struct stack_work *call = argument;
    call->work(call->context);
    return NULL;
}

bool stack_spawn(pthread_t *thread, void *(*run)(void *context), void *context)
{
    int saved_errno = errno;
    pthread_attr_t attributes;
    sigset_t all, hosts;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, OWN_STACK_BYTES);
    /* The program's signals must go to its own threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &hosts);
    bool started = pthread_create(thread, &attributes, run, context) == 0;
    pthread_sigmask(SIG_SETMASK, &hosts, NULL);
    pthread_attr_destroy(&attributes);
    errno = saved_errno;
    return started;
}

bool stack_call(void (*work)(void *context), void *context)
{
    if (has_room()) {
        work(context);
        return true;
    }
    struct stack_work call = {work, context};
    pthread_t thread;
    return stack_spawn(&thread, stack_work_run, &call) && pthread_join(thread, NULL) == 0;
}
