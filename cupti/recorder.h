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

/* Before a launch. If true, call recorder_end after it. */
bool recorder_begin(struct reporter *reporter, const struct expected_kernel *kernel);
void recorder_end(void);
/* Logs the kernels that have ended so far. */
void recorder_flush(void);
/*
 * The program is about to call `function` of a copy of CUPTI. We stop for good. If ours must be detached,
 * `await_work` first waits for the device, and says whether that is idle.
 */
void recorder_yield(const void *function, bool (*await_work)(void));
void recorder_after_fork(void);

#endif
