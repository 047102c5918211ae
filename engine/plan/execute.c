/* Runs a launch for its results: the interpreter with no observer. */
#include <string.h>

#include "base/threads.h"
#include "engine/interp/run.h"
#include "engine/plan/kernel.h"

/* Clusters that can cancel others take their work: all that the device has no room for, and if they cannot be waiting
 * for each other, half of the grid at the least. */
static uint64_t clusters_to_start(const struct launch_state *state)
{
    const bool *uses = state->code->uses;
    const uint64_t resident = state->launch->resident_blocks / state->cluster_blocks;
    const uint64_t count = uses[OP_POLL] || uses[OP_ATOMIC] ? state->cluster_count : (state->cluster_count + 1) / 2;
    return !uses[OP_TRY_CANCEL] || !resident ? state->cluster_count : count < resident ? count : resident;
}

static void run(struct group *group, unsigned jobs)
{
    struct worker *workers[MAX_JOBS];
    unsigned count = 0;
    while (count < jobs && (workers[count] = worker_create()))
        count++;
    group->cancel_stride = clusters_to_start(group->state);
    if (count)
        group_run(group, (struct roster){.count = group->cancel_stride, .budget_steps = UINT64_MAX}, workers, count);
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
