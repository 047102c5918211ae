#include "preload/functions.h"

#include "base/demangle.h"
#include "base/stack.h"
#include "preload/attributes.h"
#include "preload/cache.h"
#include "preload/driver.h"
#include "preload/green.h"
#include "preload/modules.h"
#include "preload/process.h"
#include "preload/repack.h"
#include "preload/threads.h"

#include <stdlib.h>

struct function *_Atomic function_buckets[1 << FUNCTION_BUCKET_BITS];

static struct function *newest;
/* Those that a child inherited. Other threads may have been changing them, so they are neither used nor freed. */
static struct function *inherited;
static uint32_t last_serial;

void function_release(struct function *function)
{
    if (!function || --function->references)
        return;
    cache_free_patterns(function);
    if (function->kernel)
        kernel_close(function->kernel);
    module_release(function->module);
    arena_release(&function->arena);
    pthread_mutex_destroy(&function->judging);
    free(function);
}

CUfunction function_resolve(const struct function *function)
{
    CUfunction resolved = function->handle;
    if (function->is_library_kernel &&
        driver()->cuKernelGetFunction(&resolved, (CUkernel)function->handle) != CUDA_SUCCESS)
        return NULL;
    return resolved;
}

static bool learn_parameters(struct function *function, CUfunction resolved)
{
    struct logged_parameter *parameters = NULL;
    size_t capacity = 0, offset, size_bytes;
    CUresult result;
    function->has_plain_parameters = true;
    while ((result = driver()->cuFuncGetParamInfo(resolved, function->parameter_count, &offset, &size_bytes)) ==
           CUDA_SUCCESS) {
        parameters = arena_grow(&function->arena, parameters, function->parameter_count, &capacity, sizeof *parameters);
        if (!parameters || offset + size_bytes > MAX_ARGUMENT_BYTES)
            return false;
        parameters[function->parameter_count++] = (struct logged_parameter){(uint32_t)offset, (uint32_t)size_bytes};
        function->has_plain_parameters &= size_bytes == sizeof(uint32_t) || size_bytes == sizeof(uint64_t);
        if (offset + size_bytes > function->argument_bytes)
            function->argument_bytes = (uint32_t)(offset + size_bytes);
    }
    function->parameters = parameters;
    return result == CUDA_ERROR_INVALID_VALUE; /* past the last one */
}

/* Its CUfunction, or NULL. The launch calls take a CUkernel in the place of a CUfunction. */
static CUfunction learn_module(struct function *function)
{
    CUmodule module;
    CUlibrary library;
    if (driver()->cuFuncGetModule(&module, function->handle) == CUDA_SUCCESS &&
        (function->module = modules_find(module)))
        return function->handle;
    function->is_library_kernel = driver()->cuKernelGetLibrary(&library, (CUkernel)function->handle) == CUDA_SUCCESS;
    if (function->is_library_kernel)
        function->module = modules_find(library);
    return function_resolve(function);
}

static void name_function(void *context)
{
    struct function *function = context;
    function->name = demangle(&function->arena, function->symbol);
    function->is_selected = function->name && reporter_selects(process_reporter(), function->name);
}

static bool learn(struct function *function)
{
    const char *symbol;
    CUfunction resolved = learn_module(function);
    function->device = devices_current();
    if (!resolved || !function->device || driver()->cuFuncGetName(&symbol, resolved) != CUDA_SUCCESS ||
        !learn_parameters(function, resolved))
        return false;
    uint32_t green_sm_count = green_find(function->context).sm_count;
    function->sm_count = green_sm_count ? green_sm_count : function->device->limits.sm_count;
    function->attribute_slot = attributes_slot(symbol);
    function->symbol = arena_string(&function->arena, symbol, strlen(symbol));
    return function->symbol && stack_call(name_function, function) && function->name;
}

static struct function *create(CUfunction handle, CUcontext context)
{
    struct function *function = malloc(sizeof *function);
    if (!function)
        return NULL;
    *function = (struct function){.handle = handle, .context = context, .references = 1, .arena.is_thrifty = true};
    pthread_mutex_init(&function->judging, NULL);
    struct visit visit = driver_enter(context);
    bool learned = learn(function);
    driver_leave(visit);
    if (learned)
        return function;
    function_release(function);
    return NULL;
}

/* Adds `candidate`, if there is one and no other thread was quicker. */
static struct function *find_or_add(CUfunction handle, CUcontext context, struct function *candidate)
{
    process_lock();
    struct function *function = functions_find(handle, context);
    if (!function && candidate) {
        function = candidate;
        candidate = NULL; /* its reference is now the table's */
        function->serial = ++last_serial;
        function->older = newest;
        function->next = *function_bucket(handle);
        *function_bucket(handle) = newest = function;
    }
    if (function)
        function->references++;
    process_unlock();
    function_release(candidate);
    return function;
}

struct function *functions_get(CUfunction handle, CUcontext context)
{
    if (!handle || !context)
        return NULL;
    struct function *function = find_or_add(handle, context, NULL);
    return function ? function : find_or_add(handle, context, create(handle, context));
}

struct function *functions_by_serial(uint32_t serial)
{
    process_lock();
    struct function *function = newest;
    while (function && function->serial != serial)
        function = function->older;
    if (function)
        function->references++;
    process_unlock();
    return function;
}

CUcontext functions_next_context(CUcontext after)
{
    CUcontext next = NULL;
    process_lock();
    for (const struct function *function = newest; function; function = function->older)
        if ((uintptr_t)function->context > (uintptr_t)after &&
            (!next || (uintptr_t)function->context < (uintptr_t)next))
            next = function->context;
    process_unlock();
    return next;
}

static void list_variables(struct function *function)
{
    const struct shared_layout *layout = kernel_layout(function->kernel);
    struct logged_variable *variables = ARENA_NEW(&function->arena, struct logged_variable, layout->count);
    for (size_t i = 0; variables && i < layout->count; i++) {
        const struct shared_variable *variable = &layout->variables[i];
        const char *name = arena_string(&function->arena, variable->name, strlen(variable->name));
        variables[i] = (struct logged_variable){name, variable->offset, variable->size_bytes, variable->align};
        if (!name)
            return;
    }
    function->variables = variables;
    function->variable_count = variables ? layout->count : 0;
}

void function_open(struct function *function)
{
    if (function->is_open)
        return;
    function->is_open = true;
    struct reason *why = &function->no_kernel;
    unsigned arch = function->device->arch;
    reason_set(why, "its module was loaded by a route that is not intercepted");
    struct ptx_module *ptx = function->module ? module_ptx(function->module, arch, why) : NULL;
    struct kernel *kernel = ptx ? kernel_open(ptx, function->symbol, arch, why) : NULL;
    if (kernel && !repack_agrees(function, kernel)) {
        reason_set(why, "the parameters in its PTX are not those that the driver reports");
        kernel_close(kernel);
    } else if (kernel) {
        function->kernel = kernel;
        list_variables(function);
    }
}

static void leave_bucket(const struct function *function)
{
    struct function *_Atomic *link = function_bucket(function->handle);
    while (*link != function)
        link = &(*link)->next;
    *link = function->next;
}

void functions_forget(const struct module *module, CUcontext context)
{
    struct function *gone = NULL;
    process_lock();
    for (struct function **link = &newest, *function; (function = *link);) {
        if (module ? function->module != module : function->context != context) {
            link = &function->older;
            continue;
        }
        leave_bucket(function);
        decoded_exempt(function);
        *link = function->older;
        function->older = gone;
        gone = function;
    }
    if (gone)
        threads_await_readers();
    process_unlock();
    while (gone) {
        struct function *older = gone->older;
        function_release(gone);
        gone = older;
    }
}

void functions_after_fork(void)
{
    decoded_after_fork();
    while (newest) {
        struct function *function = newest;
        newest = function->older;
        *function_bucket(function->handle) = NULL;
        function->older = inherited;
        inherited = function;
    }
}
