/* The real driver. We do not link against it: its entry points are fetched once, when the program first needs one. */
#ifndef PRELOAD_PROCESS_DRIVER_H
#define PRELOAD_PROCESS_DRIVER_H

/* Declares every version of each entry point under its own name, with no macro that picks one. */
#define __CUDA_API_VERSION_INTERNAL /* NOLINT(bugprone-reserved-identifier): cuda.h asks for this name */
#include <cuda.h>

#include "preload/process/process.h"
#include "virtual/protocol.h"

/* An entry point that this driver lacks returns CUDA_ERROR_NOT_SUPPORTED. */
struct driver {
#define CALL(name) __typeof__(name) *(name);
#include "preload/process/driver.def"
#undef CALL
    void *library;                       /* for dlsym; NULL if there is no driver */
    virtual_read_function *virtual_read; /* NULL on a GPU, as is the next */
    __typeof__(asynccheck_virtual_is_busy) *virtual_is_busy;
};

extern HIDDEN const struct driver *_Atomic driver_found;

/* NULL unless the program has loaded the driver itself. */
const struct driver *driver_if_loaded(void);
const struct driver *driver_load(void);
/* Stands in for an entry point that the driver lacks. */
CUresult driver_unsupported(void);
void *driver_entry_point(void *library, const char *name);

static inline const struct driver *driver(void)
{
    const struct driver *found = atomic_load_explicit(&driver_found, memory_order_acquire);
    return __builtin_expect(found != NULL, 1) ? found : driver_load();
}

/* NULL if there is none. */
CUcontext driver_current_context(void);
/* Such as "CUDA_ERROR_ILLEGAL_ADDRESS". */
const char *driver_error_name(CUresult error);
/* Polls the event, or if that is NULL the stream, for at most `limit_ms`. */
CUresult driver_await(CUevent event, CUstream stream, double limit_ms);

/* Between these, `context` is current, and our calls cannot break a capture that is going on in any thread. */
struct context_guard {
    bool pushed, relaxed;
    CUstreamCaptureMode mode;
};
struct context_guard driver_enter(CUcontext context);
void driver_leave(struct context_guard guard);

#endif
