/*
 * Hooks in the toolkit's libraries. NVRTC and nvJitLink are asked for line information, so that cubins keep their PTX.
 * CUPTI serves one client, so the recorder steps aside when the program's own profiler calls it.
 */
#include "base/arena.h"
#include "cupti/recorder.h"
#include "preload/hooks/hooks.h"
#include "preload/process/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* All three return an int, 0 for success. Their headers are not needed for these few plain arguments. */
enum { NVRTC_INTERNAL_ERROR = 11, NVJITLINK_ERROR_INTERNAL = 6, CUPTI_NOT_INITIALIZED = 15 };

typedef int create_function(void *program, const char *source, const char *name, int header_count,
                            const char *const *headers, const char *const *header_names);
typedef int compile_function(void *program, int count, const char *const *options);

/* The source is kept for excerpts, as its file often never exists. NVRTC puts a relative name in the current folder. */
static int create_program(create_function *real, const void *caller, void *program, const char *source,
                          const char *name, int header_count, const char *const *headers,
                          const char *const *header_names)
{
    int result = real(program, source, name, header_count, headers, header_names), saved_errno = errno;
    if (result == 0 && !loader_is_vendor(caller) && process_reporter()) {
        name = name && *name ? name : "default_program";
        char *folder = *name == '/' ? NULL : getcwd(NULL, 0), *path;
        if (asprintf(&path, "%s%s%s", folder ? folder : "", folder ? "/" : "", name) >= 0) {
            reporter_source(process_reporter(), path, source);
            free(path);
        }
        free(folder);
    }
    errno = saved_errno;
    return result;
}

static bool settles_line_information(const char *option)
{
    static const char *const settling[] = {"-lineinfo", "--generate-line-info", "-G", "--device-debug",
                                           "-optix-ir", "--optix-ir",           "-g"};
    for (size_t i = 0; i < COUNT_OF(settling); i++)
        if (!option || strcmp(option, settling[i]) == 0)
            return true;
    return false;
}

/* nvJitLinkCreate takes its options in the same way. */
static int compile_program(compile_function *real, const void *caller, void *program, int count,
                           const char *const *options)
{
    bool leave_alone = count < 0 || (count && !options) || loader_is_vendor(caller);
    for (int i = 0; i < count && !leave_alone; i++)
        leave_alone = settles_line_information(options[i]);
    const char **longer = leave_alone ? NULL : calloc((size_t)count + 1, sizeof *longer);
    if (!longer)
        return real(program, count, options);
    for (int i = 0; i < count; i++)
        longer[i] = options[i];
    longer[count] = "-lineinfo";
    int result = real(program, count + 1, longer);
    free((void *)longer);
    return result;
}

/* ROW(name, result if the library is missing, parameters, result) */
#define YIELDING(call) (recorder_yield(real, loader_object_at, contexts_await_work), (call))
#define LINKER_HOOK(ROW, name)                                                                 \
    ROW(name, NVJITLINK_ERROR_INTERNAL, (void *linker, int count, const char *const *options), \
        compile_program(real, __builtin_return_address(0), linker, count, options))
#define TOOLKIT_HOOKS(ROW)                                                                                          \
    ROW(nvrtcCreateProgram, NVRTC_INTERNAL_ERROR,                                                                   \
        (void *program, const char *source, const char *name, int count, const char *const *headers,                \
         const char *const *names),                                                                                 \
        create_program(real, __builtin_return_address(0), program, source, name, count, headers, names))            \
    ROW(nvrtcCompileProgram, NVRTC_INTERNAL_ERROR, (void *program, int count, const char *const *options),          \
        compile_program(real, __builtin_return_address(0), program, count, options))                                \
    LINKER_HOOK(ROW, nvJitLinkCreate)                                                                               \
    LINKER_HOOK(ROW, __nvJitLinkCreate_13_0)                                                                        \
    ROW(cuptiActivityRegisterCallbacks, CUPTI_NOT_INITIALIZED, (void *request, void *complete),                     \
        YIELDING(real(request, complete)))                                                                          \
    ROW(cuptiActivityRegisterTimestampCallback, CUPTI_NOT_INITIALIZED, (void *clock), YIELDING(real(clock)))        \
    ROW(cuptiActivityEnable, CUPTI_NOT_INITIALIZED, (int kind), YIELDING(real(kind)))                               \
    ROW(cuptiSubscribe, CUPTI_NOT_INITIALIZED, (void *subscriber, void *callback, void *data),                      \
        YIELDING(real(subscriber, callback, data)))                                                                 \
    ROW(cuptiSubscribe_v2, CUPTI_NOT_INITIALIZED, (void *subscriber, void *callback, void *data, void *parameters), \
        YIELDING(real(subscriber, callback, data, parameters)))

static void *symbol_if_loaded(const char *path, const char *name)
{
    void *object = path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = object ? loader_symbol(object, name) : NULL;
    if (object)
        dlclose(object);
    return found;
}

/*
 * The function that our export `own` stands in for. A process may hold several versions of a library, loaded privately,
 * and the caller's own dependencies say which it means. One that jumps to us leaves no trace, and gets any version.
 */
static void *real_for(const void *caller, const char *name, const void *own)
{
    static const char *const sonames[] = {"libnvrtc.so.13", "libnvrtc.so.12",     "libcupti.so.13",
                                          "libcupti.so.12", "libnvJitLink.so.13", "libnvJitLink.so.12"};
    int saved_errno = errno;
    void *found = loader_symbol(RTLD_NEXT, name);
    if (!found)
        found = symbol_if_loaded(loader_object_at(caller), name);
    for (size_t i = 0; (!found || found == own) && i < COUNT_OF(sonames); i++)
        found = symbol_if_loaded(sonames[i], name);
    dlerror();
    errno = saved_errno;
    return found == own ? NULL : found;
}

/* Each row makes the export, for callers that are linked to the library, and a twin that dlsym hands out. */
#define DEFINE_HOOK(name, if_missing, parameters, result)                                      \
    static void *_Atomic name##_by_dlsym;                                                      \
    static int name##_twin parameters                                                          \
    {                                                                                          \
        __typeof__(name##_twin) *real = name##_by_dlsym;                                       \
        return (result);                                                                       \
    }                                                                                          \
    EXPORT int name parameters                                                                 \
    {                                                                                          \
        __typeof__(name) *real = real_for(__builtin_return_address(0), #name, (void *)(name)); \
        return real ? (result) : (if_missing);                                                 \
    }

TOOLKIT_HOOKS(DEFINE_HOOK)

static const struct toolkit_hook {
    const char *name;
    void *exported, *twin;
    void *_Atomic *real;
} toolkit_hooks[] = {
#define LIST_HOOK(name, if_missing, parameters, result) {#name, (void *)(name), (void *)name##_twin, &name##_by_dlsym},
    TOOLKIT_HOOKS(LIST_HOOK)};

static const struct toolkit_hook *hook_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(toolkit_hooks); i++)
        if (strcmp(toolkit_hooks[i].name, name) == 0)
            return &toolkit_hooks[i];
    return NULL;
}

bool toolkit_is_hooked(const char *name)
{
    return hook_named(name) != NULL;
}

/* Keeps the library that holds `function` loaded, since our twin will call it. */
static void pin(const void *function)
{
    const char *path = loader_object_at(function);
    if (path && *path)
        dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
}

void *toolkit_find(void *handle, const char *name)
{
    const struct toolkit_hook *hook = hook_named(name);
    void *found = loader_symbol(handle, name), *known = NULL;
    if (found == hook->exported)
        found = loader_symbol(RTLD_NEXT, name);
    if (!found)
        return NULL;
    if (atomic_compare_exchange_strong(hook->real, &known, found))
        pin(found);
    /* The twin serves one version of the library. A second goes unhooked. */
    return *hook->real == found ? hook->twin : found;
}
