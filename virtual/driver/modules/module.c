/* Loading modules and libraries, and finding their kernels and variables. */
#include "virtual/driver/modules/module.h"

#include <errno.h>
#include <unistd.h>

#include "log/common/files.h"
#include "virtual/driver/memory/regions.h"

static uint64_t address_of(void *module, const struct ptx_variable *declaration)
{
    const struct region *region = module_variable(module, declaration);
    return region ? region->base : 0;
}

static void initialise(struct module *module, const struct variable *variable)
{
    ptx_initial_value(variable->declaration, (uint8_t *)variable->region->base, address_of, module);
    variable->region->unknown = false;
}

static bool has_storage(const struct ptx_variable *declaration)
{
    return (declaration->space == PTX_GLOBAL || declaration->space == PTX_CONST) && !declaration->is_extern &&
           declaration->size_bytes;
}

static struct variable *place(struct module *module, const struct ptx_variable *declaration)
{
    struct variable *variable = malloc(sizeof *variable);
    enum region_kind kind = declaration->is_managed ? REGION_MANAGED : REGION_DEVICE;
    struct region *region = variable ? region_allocate(kind, declaration->size_bytes, NULL) : NULL;
    if (!region) {
        free(variable);
        return NULL;
    }
    region->is_variable = true;
    *variable = (struct variable){.declaration = declaration, .region = region};
    HASH_ADD_PTR(module->variables, declaration, variable);
    return variable;
}

struct region *module_variable(struct module *module, const struct ptx_variable *declaration)
{
    struct variable *variable;
    HASH_FIND_PTR(module->variables, &declaration, variable);
    /* Those declared inside a function are only met as it is parsed. */
    if (!variable && has_storage(declaration) && (variable = place(module, declaration)))
        initialise(module, variable);
    return variable ? variable->region : NULL;
}

static void initialise_all(struct module *module)
{
    for (const struct variable *variable = module->variables; variable; variable = variable->hh.next)
        initialise(module, variable);
}

static CUresult add_variables(struct module *module)
{
    for (size_t i = 0; i < ptx_variable_count(module->ptx); i++)
        if (has_storage(ptx_variable_at(module->ptx, i)) && !place(module, ptx_variable_at(module->ptx, i)))
            return CUDA_ERROR_OUT_OF_MEMORY;
    initialise_all(module);
    return CUDA_SUCCESS;
}

static CUresult add_functions(struct module *module, struct image *cubins)
{
    for (size_t i = 0; i < ptx_function_count(module->ptx); i++) {
        const struct ptx_function *declaration = ptx_function_at(module->ptx, i);
        if (!declaration->is_kernel || !declaration->is_defined)
            continue;
        struct function *function = calloc(1, sizeof *function);
        if (!function)
            return CUDA_ERROR_OUT_OF_MEMORY;
        function->module = module;
        function->declaration = declaration;
        const char *name = declaration->name;
        function->assembled = image_resources(cubins, settings.model->architecture->number, name, &function->resources);
        /* A GPU would compile the PTX. The cubin for the PTX's own target is the nearest thing to the result. */
        if (!function->assembled && !image_resources(cubins, ptx_target(module->ptx).arch, name, &function->resources))
            function->resources = (struct kernel_resources){0};
        handle_open(&function->as_function, HANDLE_FUNCTION);
        if (!module->owner)
            handle_open(&function->as_kernel, HANDLE_KERNEL);
        HASH_ADD_KEYPTR(hh, module->functions, name, strlen(name), function);
    }
    return CUDA_SUCCESS;
}

static void unload(struct module *module)
{
    device_output_flush();
    struct function *function = module->functions;
    struct variable *variable = module->variables;
    HASH_CLEAR(hh, module->functions);
    HASH_CLEAR(hh, module->variables);
    for (struct function *next; function; function = next) {
        next = function->hh.next;
        function_unprepare(function);
        handle_close(&function->as_function);
        handle_close(&function->as_kernel);
        free(function);
    }
    for (struct variable *next; variable; variable = next) {
        next = variable->hh.next;
        region_free(variable->region);
        free(variable);
    }
    handle_close(&module->as_module);
    handle_close(&module->as_library);
    image_close(module->image);
    free(module);
}

static CUresult refuse(const struct module *module, const struct reason *why)
{
    enum image_state state = image_state(module->image, settings.model->architecture->number);
    /* A program that loads modules itself may be trying which one the device takes, and a GPU would refuse too. */
    bool expected = module->owner && state != IMAGE_NO_PTX;
    notice(!expected, "the virtual %s cannot run a module of %s: %s%s", settings.model->name,
           program_invocation_short_name, why->text,
           state == IMAGE_NO_PTX ? ". A framework's own kernels, such as PyTorch's, need a GPU" : "");
    return state == IMAGE_CORRUPT ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_NO_BINARY_FOR_GPU;
}

static CUresult read_image(struct module *module, const void *bytes, size_t size_bytes)
{
    struct reason why;
    module->image = image_open(bytes, size_bytes, false, &why);
    if (!module->image) {
        notice(false, "the virtual device cannot load a module: %s", why.text);
        return CUDA_ERROR_INVALID_IMAGE;
    }
    module->ptx = image_ptx(module->image, settings.model->architecture->number, &why);
    if (!module->ptx)
        return refuse(module, &why);
    /* The copy keeps no cubins, so they are read now, while the caller's bytes are still there. */
    struct image *cubins = image_open(bytes, size_bytes, true, &why);
    if (!cubins)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult status = add_functions(module, cubins) ?: add_variables(module);
    image_close(cubins);
    return status;
}

/* Exactly one of the first two is to be given. */
static CUresult load(CUmodule *as_module, CUlibrary *as_library, const void *bytes, size_t size_bytes)
{
    LOCKED;
    CUresult status = (as_module ? context_check() : driver_check()) ?: require(bytes && (as_module || as_library));
    if (status)
        return status;
    struct module *module = calloc(1, sizeof *module);
    if (!module)
        return CUDA_ERROR_OUT_OF_MEMORY;
    module->owner = as_module ? context_current() : NULL;
    status = read_image(module, bytes, size_bytes);
    if (status) {
        unload(module);
        return status;
    }
    handle_open(&module->as_module, HANDLE_MODULE);
    module->as_module.owner = module->owner;
    if (as_module)
        return ANSWER(as_module, (CUmodule)&module->as_module);
    handle_open(&module->as_library, HANDLE_LIBRARY);
    return ANSWER(as_library, (CUlibrary)&module->as_library);
}

static CUresult load_file(CUmodule *as_module, CUlibrary *as_library, const char *path)
{
    struct span contents;
    if (!path)
        return CUDA_ERROR_INVALID_VALUE;
    if (file_map(path, &contents))
        return access(path, R_OK) == 0 ? CUDA_ERROR_INVALID_IMAGE : CUDA_ERROR_FILE_NOT_FOUND;
    CUresult status = load(as_module, as_library, contents.at, contents.size_bytes);
    file_unmap(contents);
    return status;
}

static void drop(void *handle)
{
    unload(CONTAINER_OF(handle, struct module, as_module));
}

static void reset(void *handle)
{
    struct module *module = CONTAINER_OF(handle, struct module, as_library);
    initialise_all(module);
    for (struct function *function = module->functions; function; function = function->hh.next)
        function_unprepare(function);
}

void modules_drop(CUcontext owner, bool reset_libraries)
{
    device_output_flush();
    handle_each(HANDLE_MODULE, owner, drop);
    if (reset_libraries)
        handle_each(HANDLE_LIBRARY, NULL, reset);
}

static struct module *module_find(const void *handle)
{
    return handle_find(handle, HANDLE_MODULE)    ? CONTAINER_OF(handle, struct module, as_module)
           : handle_find(handle, HANDLE_LIBRARY) ? CONTAINER_OF(handle, struct module, as_library)
                                                 : NULL;
}

static CUresult module_check(const void *handle, enum handle_kind kind)
{
    return driver_check() ?: handle_check(handle, kind);
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    return load_file(module, NULL, path);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return load(module, NULL, image, IMAGE_SIZE_UNKNOWN);
}

/* Nothing is compiled, so the compiler's logs are empty. */
static CUresult clear_logs(unsigned count, const CUjit_option *options, void **values)
{
    if (count && (!options || !values))
        return CUDA_ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < count; i++)
        if ((options[i] == CU_JIT_INFO_LOG_BUFFER || options[i] == CU_JIT_ERROR_LOG_BUFFER) && values[i])
            *(char *)values[i] = '\0';
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values)
{
    return clear_logs(count, options, values) ?: cuModuleLoadData(module, image);
}

#define LIBRARY_OPTIONS                                                                                   \
    CUjit_option *options, void **values, unsigned count, CUlibraryOption *hints __attribute__((unused)), \
        void **hint_values __attribute__((unused)), unsigned hint_count __attribute__((unused))

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, LIBRARY_OPTIONS)
{
    return clear_logs(count, options, values) ?: load(NULL, library, image, IMAGE_SIZE_UNKNOWN);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, LIBRARY_OPTIONS)
{
    return clear_logs(count, options, values) ?: load_file(NULL, library, path);
}

CUresult cuModuleUnload(CUmodule module)
{
    LOCKED;
    return module_check(module, HANDLE_MODULE)
               ?: module_find(module)->owner ? (unload(module_find(module)), CUDA_SUCCESS)
                                             : CUDA_ERROR_NOT_PERMITTED;
}

CUresult cuLibraryUnload(CUlibrary library)
{
    LOCKED;
    return module_check(library, HANDLE_LIBRARY) ?: (unload(module_find(library)), CUDA_SUCCESS);
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    LOCKED;
    return module_check(library, HANDLE_LIBRARY) ?: ANSWER(module, (CUmodule)&module_find(library)->as_module);
}

/* The handle that a module or a library gives for a function. */
static void *handle_of(struct function *function, enum handle_kind holder)
{
    return holder == HANDLE_LIBRARY ? &function->as_kernel : &function->as_function;
}

CUresult module_get_function(enum handle_kind kind, void **out, const void *module, const char *name)
{
    LOCKED;
    CUresult status = module_check(module, kind) ?: require(name);
    if (status)
        return status;
    struct function *function, *functions = module_find(module)->functions;
    HASH_FIND_STR(functions, name, function);
    return function ? ANSWER(out, handle_of(function, kind)) : CUDA_ERROR_NOT_FOUND;
}

CUresult module_count_functions(enum handle_kind kind, unsigned *count, const void *module)
{
    LOCKED;
    return module_check(module, kind) ?: ANSWER(count, HASH_COUNT(module_find(module)->functions));
}

CUresult module_list_functions(enum handle_kind kind, void **out, unsigned room, const void *module)
{
    LOCKED;
    CUresult status = module_check(module, kind) ?: require(out);
    if (status)
        return status;
    for (struct function *function = module_find(module)->functions; function && room--; function = function->hh.next)
        *out++ = handle_of(function, kind);
    return CUDA_SUCCESS;
}

CUresult module_get_variable(enum handle_kind kind, CUdeviceptr *address, size_t *size_bytes, const void *handle,
                             const char *name)
{
    LOCKED;
    CUresult status = module_check(handle, kind) ?: require(name && (address || size_bytes));
    if (status)
        return status;
    for (const struct variable *variable = module_find(handle)->variables; variable; variable = variable->hh.next)
        if (strcmp(variable->declaration->name, name) == 0) {
            (void)ANSWER(address, variable->region->base);
            (void)ANSWER(size_bytes, variable->region->size_bytes);
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_NOT_FOUND;
}
