/* Kernels: their names, parameters and attributes. */
#include "base/demangle.h"
#include "virtual/driver/memory/regions.h"
#include "virtual/driver/modules/module.h"

#define A(name) CU_FUNC_ATTRIBUTE_##name

enum {
    /* Of a kernel that has no cubin at all. It limits no launch, so that none fails on a guess. */
    ASSUMED_REGISTERS = 32,
    /* A warp's registers come in steps of 8 a thread, from one of the SM's 4 partitions. */
    REGISTER_STEP = 8,
    THREADS_PER_ROUND = 4 * 32,
    FULL_CARVEOUT = 100,
};

struct function *function_find(const void *handle)
{
    return handle_find(handle, HANDLE_KERNEL)     ? CONTAINER_OF(handle, struct function, as_kernel)
           : handle_find(handle, HANDLE_FUNCTION) ? CONTAINER_OF(handle, struct function, as_function)
                                                  : NULL;
}

void function_notice(const struct function *function, bool cannot_run, const char *text)
{
    struct arena arena = {0};
    const char *name = demangle(&arena, function->declaration->name) ?: function->declaration->name;
    if (cannot_run)
        notice_failure("the virtual device cannot run `%.400s`: %s", name, text);
    else
        notice(false, "`%.400s` failed on the virtual device: %s", name, text);
    arena_release(&arena);
}

static int max_threads(const struct ptx_body *body, int registers)
{
    int allocated = (registers + REGISTER_STEP - 1) / REGISTER_STEP * REGISTER_STEP;
    uint64_t limits[] = {
        device_attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK) / allocated / THREADS_PER_ROUND *
            THREADS_PER_ROUND,
        launch_volume(body->max_threads),
    };
    uint64_t most = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        most = limits[i] && limits[i] < most ? limits[i] : most;
    return (int)most;
}

static int constant_bytes(const struct module *module)
{
    uint64_t total = 0;
    for (const struct variable *variable = module->variables; variable; variable = variable->hh.next)
        total += variable->declaration->space == PTX_CONST ? variable->region->size_bytes : 0;
    return (int)total;
}

static void set_first_attributes(struct function *function)
{
    const struct kernel_resources *resources = &function->resources;
    const struct ptx_body *body = function->body;
    int *attributes = memset(function->attributes, 0, sizeof function->attributes);
    int shared_bytes =
        function->assembled ? resources->static_shared_bytes : kernel_layout(function->code)->static_bytes;
    attributes[A(NUM_REGS)] = resources->registers ?: ASSUMED_REGISTERS;
    attributes[A(MAX_THREADS_PER_BLOCK)] = max_threads(body, attributes[A(NUM_REGS)]);
    attributes[A(SHARED_SIZE_BYTES)] = shared_bytes;
    attributes[A(CONST_SIZE_BYTES)] = constant_bytes(function->module);
    attributes[A(LOCAL_SIZE_BYTES)] = resources->local_bytes;
    attributes[A(PTX_VERSION)] = ptx_target(function->module->ptx).arch;
    attributes[A(BINARY_VERSION)] = function->assembled ? resources->arch : settings.model->architecture->number;
    int spare_bytes = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK) - shared_bytes;
    attributes[A(MAX_DYNAMIC_SHARED_SIZE_BYTES)] = spare_bytes > 0 ? spare_bytes : 0;
    attributes[A(PREFERRED_SHARED_MEMORY_CARVEOUT)] = CU_SHAREDMEM_CARVEOUT_DEFAULT;
    attributes[A(CLUSTER_SIZE_MUST_BE_SET)] = body->explicit_cluster;
    memcpy(&attributes[A(REQUIRED_CLUSTER_WIDTH)], body->required_cluster, sizeof body->required_cluster);
    function->cache_config = CU_FUNC_CACHE_PREFER_NONE;
}

CUresult function_prepare(struct function **out, const void *handle)
{
    struct function *function = *out = function_find(handle);
    if (!function || function->code)
        return function ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    struct reason why;
    function->code =
        kernel_open(function->module->ptx, function->declaration->name, settings.model->architecture->number, &why);
    if (!function->code) {
        function_notice(function, true, why.text);
        return CUDA_ERROR_INVALID_PTX;
    }
    function->body = kernel_body(function->code);
    set_first_attributes(function);
    return CUDA_SUCCESS;
}

void function_unprepare(struct function *function)
{
    if (function->code)
        kernel_close(function->code);
    function->code = NULL;
}

struct kernel_limits function_limits(const struct function *function)
{
    const int *attributes = function->attributes;
    struct kernel_limits limits = {
        .registers = attributes[A(NUM_REGS)],
        .static_shared_bytes = attributes[A(SHARED_SIZE_BYTES)],
        .max_dynamic_shared_bytes = attributes[A(MAX_DYNAMIC_SHARED_SIZE_BYTES)],
        .max_threads = attributes[A(MAX_THREADS_PER_BLOCK)],
        .max_cluster_blocks = function->body->max_cluster_blocks,
        .grid_counts_clusters = function->body->blocks_are_clusters,
        .needs_cluster = attributes[A(CLUSTER_SIZE_MUST_BE_SET)],
        .allows_large_cluster = attributes[A(NON_PORTABLE_CLUSTER_SIZE_ALLOWED)],
    };
    memcpy(limits.required_block, function->body->required_threads, sizeof limits.required_block);
    memcpy(limits.required_cluster, &attributes[A(REQUIRED_CLUSTER_WIDTH)], sizeof limits.required_cluster);
    return limits;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle)
{
    LOCKED;
    struct function *function;
    return function_prepare(&function, handle) ?: require(attribute < A(MAX)) ?: ANSWER(value, function->attributes[attribute]);
}

static CUresult setting_check(const struct function *function, CUfunction_attribute attribute, int value)
{
    switch (attribute) {
    case A(MAX_DYNAMIC_SHARED_SIZE_BYTES):
        return require(value >= 0 && value <= device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
                                                  function->attributes[A(SHARED_SIZE_BYTES)]);
    case A(PREFERRED_SHARED_MEMORY_CARVEOUT):
        return require(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT && value <= FULL_CARVEOUT);
    case A(REQUIRED_CLUSTER_WIDTH):
    case A(REQUIRED_CLUSTER_HEIGHT):
    case A(REQUIRED_CLUSTER_DEPTH):
        return require(value >= 0 && !function->body->required_cluster[0]);
    case A(NON_PORTABLE_CLUSTER_SIZE_ALLOWED):
    case A(CLUSTER_SCHEDULING_POLICY_PREFERENCE):
        return require(value >= 0);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value)
{
    LOCKED;
    struct function *function;
    return function_prepare(&function, handle)
               ?: setting_check(function, attribute, value)
               ?: (function->attributes[attribute] = value, CUDA_SUCCESS);
}

CUresult cuFuncSetCacheConfig(CUfunction handle, CUfunc_cache config)
{
    LOCKED;
    struct function *function;
    return function_prepare(&function, handle)
               ?: require(config <= CU_FUNC_CACHE_PREFER_EQUAL)
               ?: (function->cache_config = config, CUDA_SUCCESS);
}

CUresult cuFuncLoad(CUfunction handle)
{
    LOCKED;
    return function_prepare(&(struct function *){NULL}, handle);
}

CUresult cuFuncSetSharedMemConfig(CUfunction handle, CUsharedconfig config)
{
    return cuFuncLoad(handle) ?: require(config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
}

CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t *offset, size_t *size_bytes)
{
    LOCKED;
    struct function *function;
    CUresult status = function_prepare(&function, handle) ?: require(index < function->body->param_count);
    if (status)
        return status;
    const struct ptx_variable *param = function->body->params[index].variable;
    (void)ANSWER(size_bytes, param->size_bytes);
    return ANSWER(offset, param->param_offset);
}

CUresult cuFuncGetName(const char **name, CUfunction handle)
{
    LOCKED;
    const struct function *function = function_find(handle);
    return require(function) ?: ANSWER(name, function->declaration->name);
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction handle)
{
    LOCKED;
    return handle_check(handle, HANDLE_FUNCTION) ?: ANSWER(module, (CUmodule)&function_find(handle)->module->as_module);
}

CUresult cuKernelGetLibrary(CUlibrary *library, CUkernel handle)
{
    LOCKED;
    return handle_check(handle, HANDLE_KERNEL)
               ?: ANSWER(library, (CUlibrary)&function_find(handle)->module->as_library);
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel handle)
{
    LOCKED;
    return handle_check(handle, HANDLE_KERNEL) ?: ANSWER(function, (CUfunction)&function_find(handle)->as_function);
}
