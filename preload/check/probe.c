/* Loads and runs a kernel's probe: see engine/ir/probe/probe.h. */
#include "preload/check/view.h"
#include "preload/state/streams.h"

/* A smaller launch is rehearsed in about the time that a probe's launch and wait take. */
enum { FEWEST_THREADS = 16384, MOST_NEEDLESS_ALARMS = 2 };

struct loaded_probe {
    CUfunction function;
    struct probe_range ranges[MAX_PROBE_RANGES];
    uint32_t range_count;
    void **parameters;
};

/* Loading a module may wait for every kernel of the context, and one of those may be waiting for the program. */
static bool context_is_idle(struct view *view)
{
    CUevent event = NULL;
    if (streams_are_capturing() || (!driver()->virtual_read && !readback_await(&view->readback)) ||
        driver()->cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return false;
    bool is_idle = driver()->cuCtxRecordEvent(view->check->function->context, event) == CUDA_SUCCESS &&
                   driver_await(event, NULL, 1) == CUDA_SUCCESS;
    driver()->cuEventDestroy_v2(event);
    return is_idle;
}

/* The module lasts as long as its context, as unloading it would wait too. */
static struct loaded_probe *load(struct function *function, const struct probe *probe)
{
    CUmodule module;
    struct loaded_probe *loaded = ARENA_NEW(&function->arena, struct loaded_probe, 1);
    if (!loaded || !(loaded->parameters = ARENA_NEW(&function->arena, void *, function->parameter_count + 1)) ||
        driver()->cuModuleLoadData(&module, probe->ptx) != CUDA_SUCCESS ||
        driver()->cuModuleGetFunction(&loaded->function, module, PROBE_NAME) != CUDA_SUCCESS)
        return NULL;
    memcpy(loaded->ranges, probe->ranges, sizeof loaded->ranges);
    loaded->range_count = probe->range_count;
    return loaded;
}

bool probe_is_ready(struct view *view)
{
    const struct check *check = view->check;
    struct function *function = check->function;
    const struct launch_shape *shape = &check->facts.shape;
    double threads = 1;
    for (unsigned axis = 0; axis < 3; axis++)
        threads *= (double)shape->grid[axis] * shape->block[axis];
    if (threads < FEWEST_THREADS || !check->stream || check->request->key.route == ROUTE_NODE || check->probe_witness ||
        check_blocks_wanted() != REHEARSE_CLASSES || reporter_options(process_reporter())->check_only ||
        function->needless_probe_alarms >= MOST_NEEDLESS_ALARMS || kernel_body(function->kernel)->blocks_are_clusters)
        return false;
    const struct probe *probe = function->probe || !kernel_restore(function->kernel, &(struct reason){0})
                                    ? NULL
                                    : kernel_probe(function->kernel);
    if (probe && context_is_idle(view) && !(function->probe = load(function, probe)))
        function->needless_probe_alarms = MOST_NEEDLESS_ALARMS;
    if (function->probe && !view->readback.channel)
        readback_open(&view->readback, function->context, check->stream);
    return function->probe != NULL;
}

/* Narrows a range round a pointer so that it leaves out these bytes. */
static void leave_out(struct allocation *range, uint64_t pointer, uint64_t lowest, uint64_t end)
{
    uint64_t range_end = range->base + range->size_bytes;
    if (lowest >= end || end <= range->base || lowest >= range_end)
        return;
    if (end <= pointer)
        range->base = end;
    else
        range_end = lowest > pointer ? lowest : range->base;
    range->size_bytes = range_end - range->base;
}

static uint64_t argument_at(const struct check *check, uint32_t offset)
{
    uint64_t value;
    memcpy(&value, (const uint8_t *)check->arguments + offset, sizeof value);
    return value;
}

/* The bytes round its pointer that are allocated and written, and that the launch does not write. */
static struct allocation readable_range(struct view *view, const struct rehearsal *rehearsal,
                                        const struct probe_range *loads)
{
    const struct check *check = view->check;
    struct allocation range = {0}, found;
    uint64_t pointer = 0;
    for (uint32_t i = 0; i < loads->argument_count; i++) {
        const uint64_t value = argument_at(check, function_driver_offset(check->function, loads->argument_offsets[i]));
        /* Asking the driver about a mere number is slow. */
        if (!(value >> 32) || !view->device.find(view, value, &found))
            continue;
        if (found.freed || (pointer && found.base != range.base))
            return (struct allocation){0};
        pointer = value;
        range = found;
    }
    if (range.written) {
        const uint64_t base = range.base, offset = pointer - base, size_bytes = range.size_bytes;
        if (written_find(range.written, 0, offset, false) < offset)
            leave_out(&range, pointer, base, pointer);
        leave_out(&range, pointer, base + written_find(range.written, offset, size_bytes, false), base + size_bytes);
    }
    for (const struct pointer_use *use = rehearsal->pointers; use < rehearsal->pointers + rehearsal->pointer_count;
         use++) {
        const uint64_t base = argument_at(check, use->argument_offset);
        leave_out(&range, pointer, base + (uint64_t)use->written_lowest, base + (uint64_t)use->written_end);
    }
    for (const struct allocation *pinned = rehearsal->pinned; pinned < rehearsal->pinned + rehearsal->pinned_count;
         pinned++)
        if (pinned->is_written)
            leave_out(&range, pointer, pinned->base, pinned->base + pinned->size_bytes);
    return range;
}

uint64_t probe_run(struct view *view, const struct rehearsal *rehearsal)
{
    const struct check *check = view->check;
    const struct function *function = check->function;
    const struct loaded_probe *probe = function->probe;
    const struct launch_shape *shape = &check->facts.shape;
    volatile uint64_t *witness = readback_word(&view->readback);
    struct probe_arguments own = {.witness = (uintptr_t)witness};
    if (!witness)
        return PROBE_NO_ANSWER;
    for (uint32_t i = 0; i < probe->range_count; i++) {
        const struct allocation range = readable_range(view, rehearsal, &probe->ranges[i]);
        own.ranges[i].lowest = range.base;
        own.ranges[i].room =
            range.size_bytes < probe->ranges[i].size_bytes ? 0 : range.size_bytes - probe->ranges[i].size_bytes + 1;
    }
    for (uint32_t i = 0; i < function->parameter_count; i++)
        probe->parameters[i] = (uint8_t *)check->arguments + function->parameters[i].offset;
    probe->parameters[function->parameter_count] = &own;
    *witness = 0;
    if (driver()->cuLaunchKernel(probe->function, shape->grid[0], shape->grid[1], shape->grid[2], shape->block[0],
                                 shape->block[1], shape->block[2], 0, check->stream, probe->parameters,
                                 NULL) != CUDA_SUCCESS ||
        !readback_await_more(&view->readback, check->stream))
        return PROBE_NO_ANSWER;
    return *witness;
}
