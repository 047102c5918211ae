#include "preload/process/driver.h"

#include "preload/process/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

enum { SPIN_MS = 1, NAP_NS = 50000 };

const struct driver *_Atomic driver_found;

CUresult driver_unsupported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

static const struct driver no_driver = {
#define CALL(name) .name = (void *)driver_unsupported,
#include "preload/process/driver.def"
#undef CALL
};

void *driver_entry_point(void *library, const char *name)
{
    void *found = loader_symbol(library, name);
    return found ? found : (void *)driver_unsupported;
}

static void fill(struct driver *table, void *library)
{
#define CALL(name) table->name = driver_entry_point(library, #name);
#include "preload/process/driver.def"
#undef CALL
    table->library = library;
    table->virtual_read = loader_symbol(library, VIRTUAL_READ_SYMBOL);
    table->virtual_is_busy = loader_symbol(library, "asynccheck_virtual_is_busy");
}

/*
 * Takes no lock, because the caller may hold the dynamic loader's: threads that race each fill a table, and one wins.
 * The library is never closed, so the table outlives the program's own dlclose.
 */
static const struct driver *open_driver(int flags)
{
    const struct driver *known = atomic_load(&driver_found);
    if (known)
        return known;
    int saved_errno = errno;
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | flags);
    struct driver *table = library ? malloc(sizeof *table) : NULL;
    if (table) {
        fill(table, library);
        if (!atomic_compare_exchange_strong(&driver_found, &known, table))
            free(table);
    }
    dlerror();
    errno = saved_errno;
    return atomic_load(&driver_found);
}

const struct driver *driver_if_loaded(void)
{
    return open_driver(RTLD_NOLOAD);
}

const struct driver *driver_load(void)
{
    const struct driver *table = open_driver(0);
    return table ? table : &no_driver;
}

CUcontext driver_current_context(void)
{
    CUcontext context = NULL;
    driver()->cuCtxGetCurrent(&context);
    return context;
}

const char *driver_error_name(CUresult error)
{
    const char *name = NULL;
    driver()->cuGetErrorName(error, &name);
    return name ? name : "an unknown error";
}

CUresult driver_await(CUevent event, CUstream stream, double limit_ms)
{
    double began_ms = process_clock_ms();
    for (;;) {
        CUresult result = event ? driver()->cuEventQuery(event) : driver()->cuStreamQuery(stream);
        double waited_ms = process_clock_ms() - began_ms;
        if (result != CUDA_ERROR_NOT_READY || waited_ms >= limit_ms)
            return result;
        if (waited_ms > SPIN_MS)
            process_nap(NAP_NS);
    }
}

struct context_guard driver_enter(CUcontext context)
{
    assert(!process_is_locked());
    struct context_guard guard = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    guard.pushed = context != driver_current_context() && driver()->cuCtxPushCurrent_v2(context) == CUDA_SUCCESS;
    guard.relaxed = driver()->cuThreadExchangeStreamCaptureMode(&guard.mode) == CUDA_SUCCESS;
    return guard;
}

void driver_leave(struct context_guard guard)
{
    CUcontext popped;
    if (guard.relaxed)
        driver()->cuThreadExchangeStreamCaptureMode(&guard.mode);
    if (guard.pushed)
        driver()->cuCtxPopCurrent_v2(&popped);
}
