/*
 * The CUPTI recorder: what really ran, joined to the launch's record in the log. Kernel activity is on only round the
 * launches that are wanted. If CUPTI is missing, or the program uses it itself, there are simply no such records.
 */
#ifndef CUPTI_RECORDER_H
#define CUPTI_RECORDER_H

#include "engine/engine.h"
#include "log/write/reporter.h"

struct expected_kernel {
    uint64_t record;
    const char *symbol;
    const struct launch_shape *shape;
};

/* A dlsym that is not interposed: CUPTI's own functions are wanted, and not the hooks that stand in for them. */
typedef void *symbol_finder(void *library, const char *name);

/* Before a launch. If true, call recorder_end after it. */
bool recorder_begin(struct reporter *reporter, symbol_finder *find_symbol, const struct expected_kernel *kernel);
void recorder_end(void);
/* Logs the kernels that have ended so far. */
void recorder_flush(void);
/* Before a graph's launch. One that CUPTI has seen can fault once CUPTI is gone, so it then stays attached. */
void recorder_note_graph(void);
/*
 * After a wait of the program's. Attached, CUPTI slows every launch, so it is detached if nothing has been recorded for
 * long and that is safe. `is_idle` says whether the device is. The next recording attaches it again.
 */
void recorder_rest(bool (*is_idle)(void));
/*
 * Stops for good, as the program is about to call `function` of some copy of CUPTI. `object_at` names the library that
 * holds an address. If that copy is not ours, `await_work` waits for the device and says whether it is idle.
 */
void recorder_yield(const void *function, const char *(*object_at)(const void *), bool (*await_work)(void));
void recorder_after_fork(void);

#endif
