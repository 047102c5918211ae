#include "cupti/recorder.h"

#include "base/table.h"
#include "cupti/library.h"
#include "cupti/tasks.h"
#include "log/common/shield.h"
#include "log/records/flight.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum { BUFFER_BYTES = 256 << 10, MAX_AWAITED = 1 << 15 };
/* To detach and attach again takes about what this many launches lose to CUPTI. */
enum { FIRST_QUIET_TICKS = 1 << 15 };

/* CUPTI_ACTIVITY_KIND_KERNEL would serialise the program's streams. */
#define ACTIVITY CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL

/* Guards the state, and makes our calls to CUPTI one at a time. */
static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum { UNTRIED, RUNNING, DETACHED, STOPPED } state;
static struct cupti cupti;
static struct reporter *log_to;
static unsigned open_recordings;
static bool is_enabled;
static _Atomic bool has_seen_graph;
/* When to try to detach, by flight_clock; 0 for never. Each try doubles the wait for the next. */
static _Atomic uint64_t rest_ticks;
static uint64_t quiet_ticks = FIRST_QUIET_TICKS;
/* The program's only thread and CUPTI's; none if the program had more when CUPTI was attached. */
static struct tasks known_tasks;
/* Records lost for lack of room, in CUPTI's buffers or in our ring. */
static _Atomic size_t dropped_records;
/* This thread holds `control`. CUPTI may call its own hooked exports, and must not be taken for the program then. */
static _Thread_local bool is_in_control;

/*
 * Launches that await their activity record, in a ring. Without the callback API, which only one client can have,
 * a record is joined to the oldest launch of the same kernel and geometry.
 */
static pthread_mutex_t joining = PTHREAD_MUTEX_INITIALIZER;
static struct awaited {
    uint64_t signature, record; /* the latter is 0 once it has been joined */
} awaited[MAX_AWAITED];
static uint64_t first_awaited, end_awaited;

static uint64_t signature_of(const char *symbol, const uint32_t grid[3], const uint32_t block[3],
                             uint32_t dynamic_bytes)
{
    uint64_t hash = hash_mix(1, dynamic_bytes);
    for (int axis = 0; axis < 3; axis++)
        hash = hash_mix(hash_mix(hash, grid[axis]), block[axis]);
    for (; symbol && *symbol; symbol++)
        hash = hash_mix(hash, (uint8_t)*symbol);
    return hash;
}

static void expect(const struct expected_kernel *kernel)
{
    const struct launch_shape *shape = kernel->shape;
    uint64_t signature = signature_of(kernel->symbol, shape->grid, shape->block, shape->dynamic_shared_bytes);
    pthread_mutex_lock(&joining);
    if (end_awaited - first_awaited == MAX_AWAITED)
        dropped_records += awaited[first_awaited++ % MAX_AWAITED].record != 0;
    awaited[end_awaited++ % MAX_AWAITED] = (struct awaited){signature, kernel->record};
    pthread_mutex_unlock(&joining);
}

/* 0 if no launch awaits it: another thread launched it while the activity was on. */
static uint64_t join(uint64_t signature)
{
    uint64_t record = 0;
    pthread_mutex_lock(&joining);
    for (uint64_t i = first_awaited; !record && i < end_awaited; i++) {
        struct awaited *launch = &awaited[i % MAX_AWAITED];
        if (launch->signature == signature) {
            record = launch->record;
            launch->record = 0;
        }
    }
    while (first_awaited < end_awaited && !awaited[first_awaited % MAX_AWAITED].record)
        first_awaited++;
    pthread_mutex_unlock(&joining);
    return record;
}

/* Later versions of the structure only add fields at its end. */
static void log_kernel(const CUpti_ActivityKernel9 *kernel)
{
    struct cupti_record record = {
        .grid = {(uint32_t)kernel->gridX, (uint32_t)kernel->gridY, (uint32_t)kernel->gridZ},
        .block = {(uint32_t)kernel->blockX, (uint32_t)kernel->blockY, (uint32_t)kernel->blockZ},
        .registers = kernel->registersPerThread,
        .static_shared_bytes = (uint32_t)kernel->staticSharedMemory,
        .dynamic_shared_bytes = (uint32_t)kernel->dynamicSharedMemory,
        .duration_ns = kernel->end - kernel->start,
    };
    record.launch = join(signature_of(kernel->name, record.grid, record.block, record.dynamic_shared_bytes));
    /* A kernel that has not ended, or whose context faulted, has no times. */
    if (record.launch && kernel->start && kernel->end >= kernel->start)
        reporter_cupti(log_to, &record);
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size_bytes, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *size_bytes = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
}

/* Asking resets CUPTI's count. */
static void count_dropped(CUcontext context, uint32_t stream)
{
    size_t count = 0;
    if (cupti.cuptiActivityGetNumDroppedRecords(context, stream, &count) == CUPTI_SUCCESS)
        dropped_records += count;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                                 size_t valid_bytes)
{
    (void)size_bytes;
    CUpti_Activity *record = NULL;
    while (valid_bytes && cupti.cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS)
        if (record->kind == ACTIVITY)
            log_kernel((const CUpti_ActivityKernel9 *)record);
    free(buffer);
    count_dropped(context, stream);
}

static int take_control(void)
{
    shield_raise();
    pthread_mutex_lock(&control);
    is_in_control = true;
    return errno;
}

static void give_up_control(int saved_errno)
{
    is_in_control = false;
    pthread_mutex_unlock(&control);
    shield_lower();
    errno = saved_errno;
}

static void disable(void)
{
    assert(is_in_control);
    if (is_enabled)
        cupti.cuptiActivityDisable(ACTIVITY);
    is_enabled = false;
}

/* True if we were running. */
static bool stop(void)
{
    bool was_running = state == RUNNING;
    state = STOPPED;
    if (was_running)
        disable();
    return was_running;
}

static void take_last_records(void)
{
    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    count_dropped(NULL, 0);
    if (dropped_records)
        reporter_note(log_to, "%zu CUPTI records were dropped for lack of room; no verdict rests on them",
                      atomic_exchange(&dropped_records, 0));
}

static void stop_at_exit(void)
{
    if (state != RUNNING)
        return;
    int saved_errno = take_control();
    if (stop())
        take_last_records();
    give_up_control(saved_errno);
}

static void attach(void)
{
    const bool is_alone = tasks_list().count == 1;
    is_enabled = cupti.cuptiActivityRegisterCallbacks(give_buffer, take_buffer) == CUPTI_SUCCESS &&
                 cupti.cuptiActivityEnable(ACTIVITY) == CUPTI_SUCCESS;
    known_tasks = is_alone ? tasks_list() : (struct tasks){0};
    /* Registered after the runtime's and CUPTI's own handlers, so that it runs while they are still alive. */
    state = is_enabled && atexit(stop_at_exit) == 0 ? RUNNING : STOPPED;
}

static void start(struct reporter *reporter, const struct cupti *loaded)
{
    state = loaded ? DETACHED : STOPPED;
    if (loaded)
        cupti = *loaded;
    log_to = reporter;
}

/* Nsight and compute-sanitizer attach by these variables, and have the device's instrumentation to themselves. */
static bool is_under_a_tool(void)
{
    return getenv("CUDA_INJECTION64_PATH") || getenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR") ||
           getenv("NV_SANITIZER_INJECTION_PORT_BASE");
}

bool recorder_begin(struct reporter *reporter, symbol_finder *find_symbol, const struct expected_kernel *kernel)
{
    if (state == STOPPED)
        return false;
    /* Load before locking: dlopen takes the dynamic loader's lock, whose holder may be waiting for ours. */
    struct cupti loaded;
    bool is_loaded = state == UNTRIED && !is_under_a_tool() && cupti_load(&loaded, find_symbol);
    int saved_errno = take_control();
    if (state == UNTRIED)
        start(reporter, is_loaded ? &loaded : NULL);
    if (state == DETACHED)
        attach();
    if (state == RUNNING && !is_enabled)
        is_enabled = cupti.cuptiActivityEnable(ACTIVITY) == CUPTI_SUCCESS;
    bool is_recording = state == RUNNING && is_enabled;
    if (is_recording) {
        open_recordings++;
        expect(kernel);
        rest_ticks = known_tasks.count ? flight_clock + quiet_ticks : 0;
    }
    give_up_control(saved_errno);
    return is_recording;
}

void recorder_end(void)
{
    int saved_errno = take_control();
    assert(open_recordings > 0);
    if (--open_recordings == 0 && reporter_options(log_to)->cupti != CUPTI_MODE_ALL)
        disable();
    give_up_control(saved_errno);
}

void recorder_flush(void)
{
    if (state != RUNNING)
        return;
    int saved_errno = take_control();
    if (state == RUNNING)
        cupti.cuptiActivityFlushAll(0);
    give_up_control(saved_errno);
}

void recorder_note_graph(void)
{
    if (!has_seen_graph)
        has_seen_graph = true;
}

/* cuptiFinalize frees what a recorded kernel writes to, so the device must be idle and the buffers flushed. */
static bool detach(bool (*await_work)(void))
{
    if (has_seen_graph || !await_work())
        return false;
    take_last_records();
    cupti.cuptiFinalize();
    return true;
}

/* Another thread could be inside CUPTI, or launch a kernel that cuptiFinalize would wait for. */
static bool is_alone(void)
{
    const struct tasks tasks = tasks_list();
    return tasks_are_among(&tasks, &known_tasks);
}

void recorder_rest(bool (*is_idle)(void))
{
    if (!rest_ticks || flight_clock < rest_ticks || is_in_control)
        return;
    int saved_errno = take_control();
    if (state == RUNNING && !is_enabled && is_alone() && detach(is_idle))
        state = DETACHED;
    quiet_ticks *= 2;
    rest_ticks = state == RUNNING ? flight_clock + quiet_ticks : 0;
    give_up_control(saved_errno);
}

void recorder_yield(const void *function, const char *(*object_at)(const void *), bool (*await_work)(void))
{
    if (is_in_control || state == STOPPED)
        return;
    int saved_errno = take_control();
    bool was_running = stop();
    /* The program's calls replace our callbacks in the same copy of CUPTI. Another copy needs ours detached. */
    const bool is_another_copy = was_running && object_at(function) != object_at(cupti.cuptiFinalize);
    if (was_running && !(is_another_copy && detach(await_work))) {
        take_last_records();
        if (is_another_copy)
            reporter_note(log_to, "our copy of CUPTI stays attached, as the device is busy or graphs are in use; "
                                  "if the program's profiler does not start, use --cupti off");
    }
    give_up_control(saved_errno);
}

void recorder_after_fork(void)
{
    if (state != UNTRIED)
        state = STOPPED;
    pthread_mutex_init(&control, NULL);
}
