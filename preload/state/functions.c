#include "preload/state/functions.h"

#include "base/demangle.h"
#include "base/stack.h"
#include "base/table.h"
#include "preload/process/threads.h"
#include "preload/state/green.h"
#include "preload/state/modules.h"

#include <stdlib.h>
#include <utlist.h>

enum { DECODED_BYTES = 32 << 20 };

struct function *_Atomic function_buckets[1 << FUNCTION_BUCKET_BITS];
_Atomic uint64_t attribute_generations[ATTRIBUTE_SLOTS];

static struct function *newest;
/* Those that a child inherited. Other threads may have been changing them, so they are neither used nor freed. */
static struct function *inherited;
static uint32_t last_serial;
static struct function *oldest_decoded;
static size_t decoded_bytes;

static uint32_t attribute_slot(const char *symbol)
{
    uint64_t hash = 0;
    for (; *symbol; symbol++)
        hash = hash_mix(hash, (uint8_t)*symbol);
    return hash % ATTRIBUTE_SLOTS;
}

void functions_note_attribute_change(const char *symbol)
{
    if (symbol)
        attribute_generations[attribute_slot(symbol)]++;
    for (size_t slot = 0; !symbol && slot < ATTRIBUTE_SLOTS; slot++)
        attribute_generations[slot]++;
}

bool function_is_locked(struct function *function)
{
    return pthread_mutex_trylock(&function->lock) != 0 || pthread_mutex_unlock(&function->lock) != 0;
}

void function_release(struct function *function)
{
    if (!function || --function->references)
        return;
    if (function->kernel)
        kernel_close(function->kernel);
    module_release(function->module);
    arena_release(&function->arena);
    pthread_mutex_destroy(&function->lock);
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

/* Returns its CUfunction, or NULL. The handle may be a CUkernel, which the launch calls accept too. */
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

/* PyTorch's elementwise kernels and reductions are given each tensor's address, and follow no other. */
static bool is_plain_pytorch(const char *symbol)
{
    static const char start[] = "_ZN2at6native";
    return strncmp(symbol, start, strlen(start)) == 0 &&
           (strstr(symbol, "elementwise") || strstr(symbol, "13reduce_kernel"));
}

static void name_function(void *context)
{
    struct function *function = context;
    function->name = demangle(&function->arena, function->symbol);
    function->reaches_only_arguments = is_plain_pytorch(function->symbol);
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
    function->attribute_slot = attribute_slot(symbol);
    function->symbol = arena_string(&function->arena, symbol, strlen(symbol));
    return function->symbol && stack_call(name_function, function) && function->name;
}

static struct function *create(CUfunction handle, CUcontext context)
{
    struct function *function = malloc(sizeof *function);
    if (!function)
        return NULL;
    *function = (struct function){.handle = handle, .context = context, .references = 1, .arena.is_thrifty = true};
    pthread_mutex_init(&function->lock, NULL);
    struct context_guard guard = driver_enter(context);
    bool learned = learn(function);
    driver_leave(guard);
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

/* Offsets may differ: see repack_arguments. */
static bool parameters_agree(const struct function *function, const struct ptx_body *body)
{
    bool agrees = body->param_count == function->parameter_count;
    for (uint32_t i = 0; agrees && i < body->param_count; i++)
        agrees = body->params[i].variable && body->params[i].variable->size_bytes == function->parameters[i].size_bytes;
    return agrees;
}

static void open_kernel(void *context)
{
    struct function *function = context;
    function->is_open = true;
    struct reason *why = &function->no_kernel;
    unsigned arch = function->device->arch;
    reason_set(why, "its module was loaded by a route that is not intercepted");
    struct ptx_module *ptx = function->module ? module_ptx(function->module, arch, why) : NULL;
    struct kernel *kernel = ptx ? kernel_open(ptx, function->symbol, arch, why) : NULL;
    if (kernel && !parameters_agree(function, kernel_body(kernel))) {
        reason_set(why, "the parameters in its PTX are not those that the driver reports");
        kernel_close(kernel);
    } else if (kernel) {
        function->kernel = kernel;
        list_variables(function);
    }
}

void function_open(struct function *function)
{
    assert(function_is_locked(function));
    if (!function->is_open && !stack_call(open_kernel, function))
        reason_set(&function->no_kernel, "%s", STACK_FAILURE);
}

static void unlist_decoded(struct function *function)
{
    assert(process_is_locked());
    if (!function->decoded.held_bytes)
        return;
    DL_DELETE2(oldest_decoded, function, decoded.earlier, decoded.later);
    decoded_bytes -= function->decoded.held_bytes;
    function->decoded.held_bytes = 0;
}

/* A kernel that is being checked, as the caller's is, is passed over. */
static void shed_oldest_decoded(void)
{
    for (struct function *function = oldest_decoded, *later; function && decoded_bytes > DECODED_BYTES;
         function = later) {
        later = function->decoded.later;
        if (pthread_mutex_trylock(&function->lock) != 0)
            continue;
        unlist_decoded(function);
        kernel_shed(function->kernel);
        pthread_mutex_unlock(&function->lock);
    }
}

void function_note_rehearsal(struct function *function, bool has_findings)
{
    assert(function_is_locked(function));
    size_t held_bytes = kernel_held_bytes(function->kernel);
    process_lock();
    unlist_decoded(function);
    function->decoded.is_exempt |= has_findings;
    if (held_bytes && !function->decoded.is_exempt) {
        DL_APPEND2(oldest_decoded, function, decoded.earlier, decoded.later);
        decoded_bytes += function->decoded.held_bytes = held_bytes;
    }
    shed_oldest_decoded();
    process_unlock();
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
        unlist_decoded(function);
        function->decoded.is_exempt = true;
        *link = function->older;
        function->older = gone;
        gone = function;
    }
    if (gone)
        rcu_synchronize();
    process_unlock();
    while (gone) {
        struct function *older = gone->older;
        function_release(gone);
        gone = older;
    }
}

void functions_after_fork(void)
{
    oldest_decoded = NULL;
    decoded_bytes = 0;
    while (newest) {
        struct function *function = newest;
        newest = function->older;
        *function_bucket(function->handle) = NULL;
        function->older = inherited;
        inherited = function;
    }
}

uint32_t function_ptx_offset(const struct function *function, uint32_t parameter)
{
    return kernel_body(function->kernel)->params[parameter].variable->param_offset;
}

uint32_t function_driver_offset(const struct function *function, uint32_t offset)
{
    uint32_t parameter = 0;
    while (parameter + 1 < function->parameter_count && function_ptx_offset(function, parameter + 1) <= offset)
        parameter++;
    return offset - function_ptx_offset(function, parameter) + function->parameters[parameter].offset;
}
