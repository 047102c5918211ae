/* The table of the kernels that have been launched, by handle and context. Launches search it without a lock. */
#ifndef PRELOAD_FUNCTIONS_H
#define PRELOAD_FUNCTIONS_H

#include "engine/engine.h"
#include "log/records/records.h"
#include "preload/decoded.h"
#include "preload/devices.h"
#include "preload/ration.h"

#include <pthread.h>

enum { FUNCTION_BUCKET_BITS = 13 };

/* The log has one record for all of a kernel's launches that go unchecked for one of these reasons. */
enum skip { SKIP_PAUSED, SKIP_RATIONED, SKIP_UNKNOWABLE, SKIP_REFUSED_AGAIN, SKIP_COUNT };

struct function {
    struct function *_Atomic next; /* in its bucket */
    CUfunction handle;             /* as the program launches it */
    CUcontext context;
    const struct logged_parameter *parameters;
    uint32_t parameter_count, argument_bytes;
    bool has_plain_parameters; /* of 4 or 8 bytes each */
    uint32_t serial;           /* never used again, unlike the handle */
    uint32_t attribute_slot;
    struct pattern *_Atomic patterns;
    struct ration ration;
    _Atomic uint64_t skip_records[SKIP_COUNT];

    _Atomic unsigned references;
    struct function *older;
    struct decoded decoded;
    bool is_library_kernel; /* the handle is really a CUkernel */
    bool is_selected;       /* by --kernel and --kernel-exclude */
    const char *symbol, *name;
    const struct device *device;
    uint32_t sm_count;     /* of its context */
    struct module *module; /* NULL if we did not see it being loaded */

    /* One thread at a time judges a kernel's launches, so that a shape is rehearsed once. It guards the rest. */
    pthread_mutex_t judging;
    struct arena arena;
    struct kernel_limits limits; /* as last seen */
    bool is_open;
    struct kernel *kernel;
    struct reason no_kernel; /* why it is NULL */
    const struct logged_variable *variables;
    size_t variable_count;
};

extern __attribute__((visibility("hidden"))) struct function *_Atomic function_buckets[1 << FUNCTION_BUCKET_BITS];

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static inline struct function *_Atomic *function_bucket(CUfunction handle)
{
    return &function_buckets[(uintptr_t)handle * HASH_MULTIPLIER >> (64 - FUNCTION_BUCKET_BITS)];
}

/* During a reading, or under the process's lock. */
static inline struct function *functions_find(CUfunction handle, CUcontext context)
{
    struct function *function = *function_bucket(handle);
    while (function && (function->handle != handle || function->context != context))
        function = function->next;
    return function;
}

/* A new reference. A kernel that is new is added; NULL if the driver cannot describe it. */
struct function *functions_get(CUfunction handle, CUcontext context);
/* A new reference, or NULL. */
struct function *functions_by_serial(uint32_t serial);
/* The lowest context above `after` in which a kernel has been launched, or NULL. */
CUcontext functions_next_context(CUcontext after);
void function_release(struct function *function);

/* Its CUfunction in the current context, or NULL. */
CUfunction function_resolve(const struct function *function);
/* Sets `kernel` or `no_kernel`, once. Needs `judging`, and a large stack. The kernel may be shed after that lock. */
void function_open(struct function *function);

/* Once it is open. */
static inline bool function_is_rehearsed(const struct function *function)
{
    return function->is_selected && function->kernel;
}

/* Removes those of a module, or of a context. */
void functions_forget(const struct module *module, CUcontext context);
void functions_after_fork(void);

#endif
