/*
 * Runs a kernel on the interpreter, and serves it memory, variables, output and a heap.
 *
 * A launch returns when its kernel has ended, or when that waits for memory that the host can write. The kernel then
 * runs on in the background, and owns the driver's state until it ends: whoever takes the lock next waits for it.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

#include "log/common/shield.h"
#include "virtual/driver/memory/arrays.h"
#include "virtual/driver/memory/regions.h"
#include "virtual/driver/work/work.h"
#include "virtual/protocol.h"

enum { ASSERT_STREAM = 2 };

struct execution {
    struct function *function;
    CUcontext context; /* the callbacks come from the engine's threads, which have none */
    struct launch launch;
    pthread_t thread;
    sem_t released; /* the launch call may return */
    bool may_wait;  /* for the host */
    atomic_bool waited;
    CUresult status;
    uint8_t arguments[];
};

static struct execution *background;
static atomic_bool is_running;

static void print(void *context, int stream, const char *text, size_t length)
{
    if (stream == ASSERT_STREAM)
        fwrite(text, 1, length, stderr);
    else
        device_output_write(((struct execution *)context)->context, text, length);
}

static bool find(void *context, uint64_t address, struct allocation *found)
{
    (void)context;
    const struct region *region = region_ever_at(address);
    uint64_t end = region ? region_reach(region) : 0;
    if (address >= end)
        return false;
    uint64_t start = region_start(region);
    *found = (struct allocation){start, end - start, .freed = region->freed,
                                 .outside_writers = region_shared_with_host(region)};
    return true;
}

static bool variable(void *context, const struct ptx_variable *declaration, uint64_t *address)
{
    const struct region *region = module_variable(((struct execution *)context)->function->module, declaration);
    if (region)
        *address = region->base;
    return region != NULL;
}

static const struct texture *texture(void *context, uint64_t object)
{
    (void)context;
    return texture_of_object(object);
}

static uint64_t allocate(void *context, uint64_t size_bytes)
{
    return heap_allocate(((struct execution *)context)->context, size_bytes);
}

static void release(void *context, uint64_t address)
{
    heap_free(((struct execution *)context)->context, address);
}

CUresult fault_status(enum gpu_fault fault)
{
    static const CUresult statuses[] = {
        [FAULT_NONE] = CUDA_SUCCESS,
        [FAULT_INVALID_VALUE] = CUDA_ERROR_INVALID_VALUE,
        [FAULT_OUT_OF_RESOURCES] = CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
        [FAULT_INVALID_CLUSTER] = CUDA_ERROR_INVALID_CLUSTER_SIZE,
        [FAULT_COOPERATIVE_TOO_LARGE] = CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
        [FAULT_MISALIGNED] = CUDA_ERROR_MISALIGNED_ADDRESS,
        [FAULT_ILLEGAL_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS,
        [FAULT_ILLEGAL_INSTRUCTION] = CUDA_ERROR_ILLEGAL_INSTRUCTION,
        [FAULT_TRAP] = CUDA_ERROR_LAUNCH_FAILED,
        [FAULT_ASSERT] = CUDA_ERROR_ASSERT,
        [FAULT_HANG] = CUDA_ERROR_LAUNCH_TIMEOUT,
        [FAULT_UNSUPPORTED] = CUDA_ERROR_NOT_SUPPORTED,
    };
    return statuses[fault];
}

static void waiting(void *context)
{
    struct execution *execution = context;
    if (execution->waited || !execution->may_wait)
        return;
    execution->waited = true;
    sem_post(&execution->released);
}

/* Most kernels of a test suite run once, so the decoded code is kept only from a second run on. */
static enum gpu_fault run_kernel(struct function *function, const struct launch *launch,
                                 const struct device_view *device, struct reason *why)
{
    if (!kernel_restore(function->code, why))
        return FAULT_UNSUPPORTED;
    enum gpu_fault fault = kernel_execute(function->code, launch, device, settings.jobs, why);
    if (!function->has_run)
        kernel_shed(function->code);
    function->has_run = true;
    return fault;
}

static void *run(void *context)
{
    struct execution *execution = context;
    struct device_view device = {
        .context = execution,
        .find = find,
        .variable = variable,
        .print = print,
        .heap_allocate = allocate,
        .heap_free = release,
        .texture = texture,
        .waiting = waiting,
    };
    struct reason why = {0};
    enum gpu_fault fault = run_kernel(execution->function, &execution->launch, &device, &why);
    if (fault == FAULT_HANG && execution->waited) {
        fault = FAULT_UNSUPPORTED;
        reason_set(&why,
                   "it waits for the host, which did not answer; no CUDA call can return here while a kernel runs");
    }
    /* A failed assertion has spoken for itself. */
    if (fault != FAULT_NONE && fault != FAULT_ASSERT)
        function_notice(execution->function, fault == FAULT_UNSUPPORTED, why.text);
    execution->status = fault_status(fault);
    is_running = false;
    sem_post(&execution->released);
    return NULL;
}

static void conclude(struct execution *execution)
{
    execution->context->fault = execution->status;
    sem_destroy(&execution->released);
    free(execution);
}

void execution_finish(void)
{
    if (!background)
        return;
    shield_join(background->thread);
    conclude(background);
    background = NULL;
}

void execution_forget(void)
{
    background = NULL;
    is_running = false;
}

bool asynccheck_virtual_is_busy(void)
{
    return is_running;
}

CUresult execute(struct function *function, const struct launch *launch)
{
    assert(!background);
    struct execution *execution = malloc(sizeof *execution + function->body->param_bytes);
    if (!execution)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *execution = (struct execution){.function = function, .context = context_current(), .launch = *launch};
    execution->launch.arguments = memcpy(execution->arguments, launch->arguments, function->body->param_bytes);
    sem_init(&execution->released, false, 0);
    execution->may_wait = regions_shared_with_host() && kernel_may_poll(function->code);
    is_running = true;
    if (!(execution->may_wait || shield_has_handlers()) || !shield_spawn(&execution->thread, run, execution)) {
        run(execution);
        conclude(execution);
    } else {
        background = execution;
        if (execution->may_wait)
            shield_wait(&execution->released);
        if (!execution->waited)
            execution_finish();
    }
    return context_current()->fault;
}
