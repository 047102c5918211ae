/* Runs a launch for its results. What would fault on a GPU ends it with that fault; the rest is the checker's to say.
 */
#include <string.h>

#include "base/threads.h"
#include "engine/ir/source.h"
#include "engine/kernel.h"
#include "engine/machine/events.h"
#include "engine/machine/schedule.h"

struct execution {
    struct group group;
    enum gpu_fault fault;
    struct reason *why;
};

static void fail(struct unit *unit, const struct step *step, enum gpu_fault fault, const char *what)
{
    struct execution *execution = unit->worker->context;
    const uint32_t *block = unit->ctas[0].index;
    struct reason where = source_describe(step ? step->insn : NULL);
    pthread_mutex_lock(&unit->world->lock);
    if (!execution->fault) {
        execution->fault = fault;
        reason_set(execution->why, "%s in block (%u,%u,%u)%s%s", what, block[0], block[1], block[2], step ? " at " : "",
                   where.text);
    }
    pthread_mutex_unlock(&unit->world->lock);
    unit->halted = true;
}

static void on_incident(const struct incident *incident)
{
    static const char *const words[] = {[FAULT_MISALIGNED] = "a misaligned address",
                                        [FAULT_ILLEGAL_ADDRESS] = "an illegal address",
                                        [FAULT_ILLEGAL_INSTRUCTION] = "an illegal instruction",
                                        [FAULT_TRAP] = "a trap",
                                        [FAULT_ASSERT] = "a failed assertion"};
    enum gpu_fault fault = incident_fault(incident);
    if (incident->kind == INCIDENT_NO_MBARRIER)
        fail(incident->warp->unit, incident->step, FAULT_HANG, "a wait on an mbarrier that is not initialised");
    else if (fault)
        fail(incident->warp->unit, incident->step, fault, words[fault]);
}

static void on_standstill(const struct standstill *standstill)
{
    struct unit *unit = standstill->first;
    const struct step *step = NULL;
    for (uint32_t w = 0; w < unit->warp_count; w++)
        for (uint32_t i = 0; i < unit->warps[w].strand_count; i++)
            step = !step || unit->warps[w].strands[i].state == PARKED ? unit->warps[w].strands[i].step : step;
    fail(unit, step, FAULT_HANG, "a wait that never ends");
}

static void run(struct execution *execution, struct worker *workers[], unsigned jobs)
{
    struct group *group = &execution->group;
    unsigned count = 0;
    while (count < jobs && (workers[count] = worker_create(execution)))
        count++;
    if (count)
        group_run(group, (struct roster){.count = group->world->unit_count, .budget_steps = UINT64_MAX}, workers,
                  count);
    group->out_of_memory |= !count;
    while (count--)
        worker_destroy(workers[count]);
}

enum gpu_fault kernel_execute(struct kernel *kernel, const struct launch *launch, const struct device_view *device,
                              unsigned jobs, struct reason *why)
{
    static const struct observer observer = {.on_incident = on_incident, .on_standstill = on_standstill};
    struct store_set every_store;
    memset(&every_store, 0xff, sizeof every_store);
    struct world world = {
        .code = kernel_code(kernel), .launch = launch, .device = device, .observer = &observer, .executing = true};
    struct execution execution = {.group = {.world = &world,
                                            .program = kernel_program(kernel, PROGRAM_WHOLE, &every_store),
                                            .pass = PASS_EXECUTE},
                                  .why = why};
    struct group *group = &execution.group;
    struct worker *workers[MAX_JOBS];
    if (world_open(&world) && group->program)
        run(&execution, workers, jobs < 1 ? 1 : jobs < MAX_JOBS ? jobs : MAX_JOBS);
    else
        group->out_of_memory = true;
    world_close(&world);
    if (execution.fault)
        return execution.fault;
    if (group->out_of_steps) {
        reason_set(why, "a block ran for billions of steps, and is taken to hang");
        return FAULT_HANG;
    }
    reason_set(why, "%s", group->out_of_memory ? "the interpreter ran out of memory" : group->gap.text);
    return why->text[0] ? FAULT_UNSUPPORTED : FAULT_NONE;
}
