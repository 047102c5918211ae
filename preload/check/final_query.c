/*
 * A fault shows only in a later call, which a program may never make, or make through an entry point that we do not
 * hook. So before a context ends, we wait a bounded time for the launches that the program has not waited for.
 */
#include "log/common/shield.h"
#include "preload/check/faults.h"
#include "preload/process/threads.h"
#include "preload/state/streams.h"

#include <stdlib.h>

/* The querying thread polls for WAIT_MS. If it has not answered after STUCK_MS, it is stuck in the driver. */
enum { MOST_CONTEXTS = 256, WAIT_MS = 1000, STUCK_MS = 1500, NAP_NS = 200000 };

static _Atomic(CUcontext) contexts[MOST_CONTEXTS];
static _Atomic bool may_print;

void faults_note_launch(CUcontext context)
{
    for (size_t i = 0; i < MOST_CONTEXTS; i++)
        if (contexts[i] == context)
            return;
    for (size_t i = 0; i < MOST_CONTEXTS; i++) {
        CUcontext held = NULL;
        if (atomic_compare_exchange_strong(&contexts[i], &held, context) || held == context)
            return;
    }
}

void faults_note_printf(void)
{
    may_print = true;
}

void faults_after_fork(void)
{
    for (size_t i = 0; i < MOST_CONTEXTS; i++)
        contexts[i] = NULL;
}

struct query {
    CUcontext context;
    CUresult result;
    _Atomic bool is_done, is_abandoned; /* once abandoned, its context may be gone */
};

static CUresult poll_event(const struct query *query, CUevent event)
{
    double limit_ms = process_clock_ms() + WAIT_MS;
    CUresult result = CUDA_ERROR_NOT_READY;
    while (!query->is_abandoned && (result = driver()->cuEventQuery(event)) == CUDA_ERROR_NOT_READY &&
           process_clock_ms() < limit_ms)
        process_nap(NAP_NS);
    return result;
}

static void *run_query(void *argument)
{
    struct query *query = argument;
    CUevent event = NULL;
    CUresult result = driver()->cuCtxPushCurrent_v2(query->context);
    bool is_pushed = result == CUDA_SUCCESS;
    if (!result && !query->is_abandoned)
        result = driver()->cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (!result && !query->is_abandoned)
        result = driver()->cuCtxRecordEvent(query->context, event);
    query->result = result ? result : poll_event(query, event);
    if (event && !query->is_abandoned)
        driver()->cuEventDestroy_v2(event);
    if (is_pushed && !query->is_abandoned)
        driver()->cuCtxPopCurrent_v2(&(CUcontext){NULL});
    query->is_done = true;
    return NULL;
}

/* On a thread that we can abandon: ours may be in a signal handler that has interrupted the driver under its lock. */
static CUresult ask(CUcontext context)
{
    pthread_t thread;
    struct query *query = calloc(1, sizeof *query);
    if (query)
        query->context = context;
    if (!query || !shield_spawn(&thread, run_query, query)) {
        free(query);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    for (double limit_ms = process_clock_ms() + STUCK_MS; !query->is_done && process_clock_ms() < limit_ms;)
        process_nap(NAP_NS);
    if (!query->is_done) {
        query->is_abandoned = true;
        pthread_detach(thread);
        return CUDA_ERROR_NOT_READY;
    }
    pthread_join(thread, NULL);
    CUresult result = query->result;
    free(query);
    return result;
}

static bool has_unfinished_launch(CUcontext context)
{
    struct arena arena = {0};
    struct flight_entry *entries;
    size_t count = flight_read_unfinished(reporter_flight(process_reporter()), &arena, &entries);
    while (count && entries[count - 1].launch.context != (uintptr_t)context)
        count--;
    arena_release(&arena);
    return count;
}

static void query_for_fault(CUcontext context, const char *occasion)
{
    struct host_state host;
    host_state_save(&host);
    /* cuCtxRecordEvent would break a capture. */
    if (!streams_are_capturing() && has_unfinished_launch(context))
        faults_watch(occasion, ask(context));
    host_state_restore(&host);
}

void faults_query_context(CUcontext context)
{
    for (size_t i = 0; context && i < MOST_CONTEXTS; i++) {
        if (!atomic_compare_exchange_strong(&contexts[i], &(CUcontext){context}, NULL))
            continue;
        query_for_fault(context, "a query as the context ended");
        /* Its launches are no suspects for a later context's fault. */
        if (thread_self())
            flight_synchronized(&thread_own->flight, (uintptr_t)context, flight_ticks());
    }
}

void faults_query_all(void)
{
    for (size_t i = 0; i < MOST_CONTEXTS; i++) {
        CUcontext context = atomic_exchange(&contexts[i], NULL);
        if (context && !may_print)
            query_for_fault(context, "a query at exit");
    }
}
