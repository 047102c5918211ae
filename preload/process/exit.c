#include "preload/process/exit.h"

#include "preload/process/threads.h"

/* Once the teardown has begun, a thread that we let go would crash in the runtime, and the end is near anyway. */
enum { HOLD_MS = 1000, TEARDOWN_HOLD_MS = 10000, NAP_NS = 1000000 };
/* A thread that is launching comes to us within this time. One that has not is taken to be idle. */
enum { ARRIVAL_MS = 20 };

static _Atomic unsigned threads_inside, threads_held;
static _Atomic double release_ms; /* 0 until exit has begun */
static _Atomic bool is_torn_down;
static _Thread_local unsigned own_entries;
static _Thread_local bool is_exiting;

static bool nap_until_release(void)
{
    if (process_clock_ms() >= release_ms)
        return false;
    process_nap(NAP_NS);
    return true;
}

void exit_guard_enter(void)
{
    own_entries++;
    threads_inside++;
}

void exit_guard_leave(void)
{
    threads_inside--;
    own_entries--;
}

bool exit_guard_is_entered(void)
{
    return own_entries;
}

CUresult exit_hold_launch(void)
{
    if (!release_ms || is_exiting || process_clock_ms() >= release_ms)
        return CUDA_SUCCESS;
    threads_held++;
    while (nap_until_release())
        continue;
    threads_held--;
    return is_torn_down ? CUDA_ERROR_DEINITIALIZED : CUDA_SUCCESS;
}

void exit_begin(void)
{
    is_exiting = true;
    release_ms = process_clock_ms() + HOLD_MS;
    while (threads_inside > own_entries && nap_until_release())
        continue;
    double arrival_ms = process_clock_ms() + ARRIVAL_MS;
    for (unsigned others = threads_count_others();
         threads_held < others && process_clock_ms() < arrival_ms && nap_until_release();)
        continue;
    release_ms = process_clock_ms() + HOLD_MS;
}

void exit_note_teardown(void)
{
    if (is_exiting && !atomic_exchange(&is_torn_down, true) && process_clock_ms() < release_ms)
        release_ms = process_clock_ms() + TEARDOWN_HOLD_MS;
}

void exit_after_fork(void)
{
    threads_inside = threads_held = 0;
}
