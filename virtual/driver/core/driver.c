/* Initialisation, the lock and the table of handles. */
#include "virtual/driver/core/driver.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>

#include "log/common/shield.h"
#include "log/settings/options.h"
#include "virtual/protocol.h"

struct settings settings;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct handle *handles;
static bool forked;

int driver_lock(void)
{
    shield_raise();
    shield_lock(&lock);
    execution_finish();
    return 0;
}

void driver_unlock(const int *guard)
{
    (void)guard;
    pthread_mutex_unlock(&lock);
    shield_lower();
}

/* As with a GPU, a child forked after cuInit cannot use the device. */
static void after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    execution_forget();
    handles = NULL;
    forked = true;
}

CUresult driver_check(void)
{
    return settings.model && !forked ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

static unsigned usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

CUresult cuInit(unsigned flags)
{
    LOCKED;
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (settings.model)
        return driver_check();
    const char *name = getenv(VIRTUAL_MODEL_VARIABLE);
    const struct device_model *model = name ? model_named(name) : model_at(0);
    if (!model) {
        notice_failure("%s names no virtual device: %s", VIRTUAL_MODEL_VARIABLE, name);
        return CUDA_ERROR_NO_DEVICE;
    }
    struct options options;
    options_from_environment(&options, false); /* The checker reads the same variables, and names the bad ones. */
    settings = (struct settings){model, options.jobs ? options.jobs : usable_cores(), options.check_only};
    pthread_atfork(NULL, NULL, after_fork);
    return CUDA_SUCCESS;
}

/* NVIDIA's private interfaces. Some callers, such as NVRTC, do without; the runtime, in any library, cannot. */
CUresult cuGetExportTable(const void **table, const CUuuid *id)
{
    static atomic_flag once;
    static const CUuuid of_runtime = {"\x6b\xd5\xfb\x6c\x5b\xf4\xe7\x4a\x89\x87\xd9\x39\x12\xfd\x9d\xf9"};
    if (table)
        *table = NULL;
    if (id && memcmp(id, &of_runtime, sizeof *id) == 0 && !atomic_flag_test_and_set(&once))
        notice_failure(
            "%s uses a stripped CUDA runtime, or one of NVIDIA's libraries, which cannot run on the virtual device: "
            "keep its symbols, or relink it with `-cudart shared`",
            program_invocation_name);
    return CUDA_ERROR_NOT_SUPPORTED;
}

void handle_open(struct handle *handle, enum handle_kind kind)
{
    *handle = (struct handle){.self = handle, .kind = kind};
    HASH_ADD_PTR(handles, self, handle);
}

static struct handle *any_handle(const void *pointer)
{
    struct handle *found;
    HASH_FIND_PTR(handles, &pointer, found);
    return found;
}

void handle_close(struct handle *handle)
{
    if (any_handle(handle))
        HASH_DEL(handles, handle);
}

void *handle_create(enum handle_kind kind, size_t size_bytes)
{
    struct handle *handle = calloc(1, size_bytes);
    if (handle)
        handle_open(handle, kind);
    return handle;
}

void handle_destroy(struct handle *handle)
{
    handle_close(handle);
    free(handle);
}

CUresult handle_check(const void *pointer, enum handle_kind kind)
{
    return handle_find(pointer, kind) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

void *handle_find(const void *pointer, enum handle_kind kind)
{
    struct handle *found = any_handle(pointer);
    return found && found->kind == kind ? found : NULL;
}

void handle_each(enum handle_kind kind, CUcontext owner, void (*visit)(void *handle))
{
    /* A visit may close other kinds of handle too, so the next one is chosen among its own kind. */
    struct handle *due = NULL;
    for (struct handle *handle = handles; handle; handle = handle->hh.next) {
        if (handle->kind != kind || handle->owner != owner)
            continue;
        if (due)
            visit(due);
        due = handle;
    }
    if (due)
        visit(due);
}
