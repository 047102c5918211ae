/* Runs a launch for its results: the interpreter with no observer. */
#include <string.h>

#include "base/threads.h"
#include "engine/interp/run.h"
#include "engine/plan/kernel.h"

static void run(struct group *group, unsigned jobs)
{
    struct worker *workers[MAX_JOBS];
    unsigned count = 0;
    while (count < jobs && (workers[count] = worker_create()))
        count++;
    if (count)
        group_run(group, (struct roster){.count = group->state->cluster_count, .budget_steps = UINT64_MAX}, workers,
                  count);
    group->out_of_memory |= !count;
    while (count--)
        worker_destroy(workers[count]);
}

enum gpu_fault kernel_execute(struct kernel *kernel, const struct launch *launch, const struct device_view *device,
                              unsigned jobs, struct reason *why)
{
    struct store_set every_store;
    memset(&every_store, 0xff, sizeof every_store);
    struct launch_state state = {.code = kernel_code(kernel), .launch = launch, .device = device, .executing = true};
    struct group group = {.state = &state, .program = kernel_program(kernel, PROGRAM_WHOLE, &every_store, NULL)};
    if (launch_open(&state) && group.program)
        run(&group, jobs < 1 ? 1 : jobs < MAX_JOBS ? jobs : MAX_JOBS);
    else
        group.out_of_memory = true;
    launch_close(&state);

    *why = group.gap;
    if (group.fault)
        return group.fault;
    if (group.out_of_steps) {
        reason_set(why, "a block ran for billions of steps, and is taken to hang");
        return FAULT_HANG;
    }
    if (group.out_of_memory)
        reason_set(why, "the interpreter ran out of memory");
    return why->text[0] ? FAULT_UNSUPPORTED : FAULT_NONE;
}
