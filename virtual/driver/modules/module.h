/* Loaded code. There is one device, so a library and its module are one object, as are a kernel and its function. */
#ifndef VIRTUAL_DRIVER_MODULES_MODULE_H
#define VIRTUAL_DRIVER_MODULES_MODULE_H

#include "engine/engine.h"
#include "virtual/driver/core/driver.h"

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct variable {
    const struct ptx_variable *declaration;
    struct region *region;
    UT_hash_handle hh;
};

struct function {
    struct handle as_function, as_kernel;
    struct module *module;
    const struct ptx_function *declaration;
    struct kernel_resources resources;
    bool assembled; /* the resources are a cubin's for this device, and not an estimate */
    /* The rest is set by function_prepare. */
    struct kernel *code;
    const struct ptx_body *body;
    int attributes[CU_FUNC_ATTRIBUTE_MAX];
    CUfunc_cache cache_config;
    bool has_run;
    UT_hash_handle hh;
};

struct module {
    struct handle as_module, as_library;
    CUcontext owner; /* NULL for a library */
    struct image *image;
    struct ptx_module *ptx;
    struct function *functions; /* by name */
    struct variable *variables; /* by declaration */
};

/* The region of a .global or .const variable. NULL if it is not defined. */
struct region *module_variable(struct module *module, const struct ptx_variable *declaration);
/* Unloads a context's modules. With `reset_libraries`, libraries become as they were when loaded. */
void modules_drop(CUcontext owner, bool reset_libraries);

/* The calls that a module and a library have alike. `kind` says which the handle must be. */
CUresult module_get_function(enum handle_kind kind, void **out, const void *module, const char *name);
CUresult module_count_functions(enum handle_kind kind, unsigned *count, const void *module);
CUresult module_list_functions(enum handle_kind kind, void **out, unsigned room, const void *module);
CUresult module_get_variable(enum handle_kind kind, CUdeviceptr *address, size_t *size_bytes, const void *handle,
                             const char *name);

/* By a CUfunction or a CUkernel. NULL if it is neither. */
struct function *function_find(const void *handle);
/* Finds a function, and decodes it if that has not been done. */
CUresult function_prepare(struct function **function, const void *handle);
void function_unprepare(struct function *function);
struct kernel_limits function_limits(const struct function *function);
/* Says that a kernel met trouble, naming it. */
void function_notice(const struct function *function, bool cannot_run, const char *text);

#endif
