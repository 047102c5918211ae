/* The table of the kernels that have been launched, by handle and context. Launches search it without a lock. */
#ifndef PRELOAD_STATE_FUNCTIONS_H
#define PRELOAD_STATE_FUNCTIONS_H

#include "engine/engine.h"
#include "log/records/records.h"
#include "preload/state/devices.h"

#include <pthread.h>

enum { FUNCTION_BUCKET_BITS = 13, ATTRIBUTE_SLOTS = 1024 };

/* The log has one record for all of a kernel's launches that go unchecked for one of these reasons. */
enum skip { SKIP_PAUSED, SKIP_RATIONED, SKIP_UNKNOWN_ARGUMENTS, SKIP_REFUSED_AGAIN, SKIP_COUNT };

/* How much of its allowance of rehearsals a kernel has used. */
struct ration {
    uint64_t rehearsals, steps;
    double spent_ms;               /* when the allowance ran out */
    _Atomic double next_ms;        /* when it may next be rehearsed; 0 until the allowance runs out */
    _Atomic uint32_t sure_denials; /* launches to pass over before the clock is read again */
};

/* The first group of fields is all that a cache hit reads. */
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
    struct {
        struct function *earlier, *later; /* in the list of decoded kernels, by last use */
        size_t held_bytes;                /* 0 if it is not listed */
        bool is_exempt;                   /* findings point into its code, or it has left the table */
    } decoded;
    bool is_library_kernel;      /* the handle is really a CUkernel */
    bool is_selected;            /* by --kernel and --kernel-exclude */
    bool reaches_only_arguments; /* though we have no PTX to show it */
    _Atomic bool has_been_rehearsed;
    const char *symbol, *name;
    const struct device *device;
    uint32_t sm_count;     /* of its context */
    struct module *module; /* NULL if we did not see it being loaded */

    /* One thread at a time checks a kernel's launches, so that a shape is rehearsed once. Guards the fields below. */
    pthread_mutex_t lock;
    struct arena arena;
    struct kernel_limits limits; /* as last seen */
    bool is_open;
    struct kernel *kernel;
    struct reason no_kernel; /* why it is NULL */
    const struct logged_variable *variables;
    size_t variable_count;
    struct launch_shape over_budget; /* the last whose rehearsal ran out of steps */
    struct stored_verdicts *stored;  /* NULL until they are read from disk */
    struct loaded_probe *probe;      /* or NULL */
    unsigned needless_probe_alarms;  /* after which a rehearsal found nothing */
};

extern HIDDEN struct function *_Atomic function_buckets[1 << FUNCTION_BUCKET_BITS];

/*
 * Counts changes to kernels' attributes, after which cached verdicts must be revalidated. A program may name one kernel
 * by several handles, so its slot is a hash of its symbol. Kernels that share a slot only revalidate needlessly.
 */
extern HIDDEN _Atomic uint64_t attribute_generations[ATTRIBUTE_SLOTS];
/* A NULL symbol stands for all kernels. */
void functions_note_attribute_change(const char *symbol);

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static inline struct function *_Atomic *function_bucket(CUfunction handle)
{
    return &function_buckets[(uintptr_t)handle * HASH_MULTIPLIER >> (64 - FUNCTION_BUCKET_BITS)];
}

/* In a read section, or under the process's lock. */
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
/* By any thread, as a helper thread may work for the holder. For assertions. */
bool function_is_locked(struct function *function);
/* Sets `kernel` or `no_kernel`, once. Needs `lock`. The kernel's decoded code may be dropped once that is released. */
void function_open(struct function *function);
/*
 * Bounds the memory of decoded kernels; call it after each rehearsal, under `lock`. A cached verdict does not need its
 * kernel's code, so the kernels rehearsed longest ago drop theirs, and are decoded again for a new shape.
 */
void function_note_rehearsal(struct function *function, bool has_findings);

/*
 * The driver and the PTX place a parameter that is aligned to more than 16 bytes, such as a tensor map, at different
 * offsets. Our tables keep arguments in the driver's layout, and the engine takes them in the PTX's.
 */
uint32_t function_ptx_offset(const struct function *function, uint32_t parameter);
uint32_t function_driver_offset(const struct function *function, uint32_t ptx_offset);

/* Once it is open. */
static inline bool function_is_rehearsed(const struct function *function)
{
    return function->is_selected && function->kernel;
}

/* Removes those of a module, or of a context. */
void functions_forget(const struct module *module, CUcontext context);
void functions_after_fork(void);

#endif
