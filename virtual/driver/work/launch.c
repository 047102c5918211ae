/* Launches: taking their arguments and attributes, and checking them as the real driver does. */
#include "virtual/driver/work/work.h"

#define DEVICE(name) ((uint32_t)device_attribute(CU_DEVICE_ATTRIBUTE_##name))
#define SHAPE_FROM(shape, from)                                                                                        \
    ((shape).grid[0] = (from)->gridDimX, (shape).grid[1] = (from)->gridDimY, (shape).grid[2] = (from)->gridDimZ,       \
     (shape).block[0] = (from)->blockDimX, (shape).block[1] = (from)->blockDimY, (shape).block[2] = (from)->blockDimZ, \
     (shape).dynamic_shared_bytes = (from)->sharedMemBytes)

static CUresult allocate_arguments(struct kernel_work *launch)
{
    /* The buffer is aligned for any argument that a program reads back, up to a tensor map. */
    enum { ALIGN = TENSOR_MAP_BYTES };
    size_t pointer_bytes = (launch->param_count * sizeof(void *) / ALIGN + 1) * ALIGN;
    size_t size_bytes = pointer_bytes + (launch->argument_bytes / ALIGN + 1) * ALIGN;
    launch->params = aligned_alloc(ALIGN, size_bytes);
    if (!launch->params)
        return CUDA_ERROR_OUT_OF_MEMORY;
    launch->arguments = (uint8_t *)memset((void *)launch->params, 0, size_bytes) + pointer_bytes;
    return CUDA_SUCCESS;
}

CUresult launch_detach(struct kernel_work *launch)
{
    const struct kernel_work original = *launch;
    CUresult status = allocate_arguments(launch);
    if (status)
        return status;
    memcpy(launch->arguments, original.arguments, launch->argument_bytes);
    for (size_t i = 0; i < launch->param_count; i++)
        launch->params[i] = launch->arguments + ((uint8_t *)original.params[i] - original.arguments);
    return CUDA_SUCCESS;
}

static CUresult take_buffer(struct kernel_work *launch, void **extra)
{
    const void *buffer = NULL;
    const size_t *size_bytes = NULL;
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size_bytes = extra[1];
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    if (!buffer || !size_bytes)
        return require(!launch->param_count);
    if (*size_bytes > launch->argument_bytes)
        return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    memcpy(launch->arguments, buffer, *size_bytes);
    return CUDA_SUCCESS;
}

CUresult launch_take_arguments(struct kernel_work *launch, void **params, void **extra)
{
    const struct ptx_body *body = launch->function->body;
    launch->param_count = body->param_count;
    launch->argument_bytes = body->param_bytes;
    CUresult status = require(!params || !extra) ?: allocate_arguments(launch);
    for (size_t i = 0; !status && i < body->param_count; i++) {
        const struct ptx_variable *param = body->params[i].variable;
        launch->params[i] = launch->arguments + param->param_offset;
        if (params && !(status = require(params[i])))
            memcpy(launch->params[i], params[i], param->size_bytes);
    }
    return status ?: params ? CUDA_SUCCESS : take_buffer(launch, extra);
}

CUresult launch_describe(struct kernel_work *launch, const CUDA_KERNEL_NODE_PARAMS *params)
{
    launch->handle = params->func ?: (CUfunction)params->kern;
    SHAPE_FROM(launch->shape, params);
    return function_prepare(&launch->function, launch->handle)
               ?: launch_take_arguments(launch, params->kernelParams, params->extra);
}

CUresult launch_set_attribute(struct kernel_work *launch, CUlaunchAttributeID id, const CUlaunchAttributeValue *value)
{
    if (id >= COUNT_OF(launch->attributes))
        return CUDA_ERROR_INVALID_VALUE;
    if (id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE && value->deviceUpdatableKernelNode.deviceUpdatable)
        return UNSUPPORTED("updating nodes from the device");
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        launch->shape.cooperative = value->cooperative != 0;
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        memcpy(launch->shape.cluster, &value->clusterDim, sizeof launch->shape.cluster);
    /* The rest tune speed or allow overlap, and running in order honours them. */
    launch->attributes[id] = *value;
    return CUDA_SUCCESS;
}

CUresult launch_configure(struct kernel_work *launch, const CUlaunchConfig *config)
{
    if (!config || (config->numAttrs && !config->attrs))
        return CUDA_ERROR_INVALID_VALUE;
    SHAPE_FROM(launch->shape, config);
    CUresult status = CUDA_SUCCESS;
    for (unsigned i = 0; !status && i < config->numAttrs; i++)
        status = launch_set_attribute(launch, config->attrs[i].id, &config->attrs[i].value);
    return status;
}

static struct launch_facts facts_of(const struct function *function, const struct launch_shape *shape)
{
    struct launch_facts facts = {
        .shape = *shape,
        .device =
            {
                .max_grid = {DEVICE(MAX_GRID_DIM_X), DEVICE(MAX_GRID_DIM_Y), DEVICE(MAX_GRID_DIM_Z)},
                .max_block = {DEVICE(MAX_BLOCK_DIM_X), DEVICE(MAX_BLOCK_DIM_Y), DEVICE(MAX_BLOCK_DIM_Z)},
                .max_threads = DEVICE(MAX_THREADS_PER_BLOCK),
                .sm_count = DEVICE(MULTIPROCESSOR_COUNT),
                .registers_per_block = DEVICE(MAX_REGISTERS_PER_BLOCK),
                .shared_default_bytes = DEVICE(MAX_SHARED_MEMORY_PER_BLOCK),
                .shared_opt_in_bytes = DEVICE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
                .has_clusters = DEVICE(CLUSTER_LAUNCH),
            },
        .kernel = function_limits(function),
    };
    launch_apply_directives(&facts);
    shape = &facts.shape;
    uint32_t per_sm = occupancy_blocks_per_sm(function, launch_volume(shape->block), shape->dynamic_shared_bytes);
    uint32_t cluster[3];
    launch_cluster(shape, &facts.kernel, cluster);
    uint64_t cluster_blocks = launch_volume(cluster);
    facts.occupancy.blocks_per_sm = per_sm;
    facts.occupancy.resident_blocks = cluster_blocks > 1 ? occupancy_clusters(per_sm, cluster_blocks) * cluster_blocks
                                                         : per_sm * facts.device.sm_count;
    return facts;
}

CUresult launch_check(const struct kernel_work *launch)
{
    struct function *function;
    CUresult status = function_prepare(&function, launch->handle);
    if (status)
        return status;
    struct launch_facts facts = facts_of(function, &launch->shape);
    struct launch_fault fault;
    return launch_breaks_rule(&facts, &fault) ? fault_status(fault.finding.fault) : CUDA_SUCCESS;
}

CUresult launch_run(const struct kernel_work *work)
{
    struct function *function;
    /* A graph may have outlived the kernel's module. */
    if (function_prepare(&function, work->handle) || function->body->param_bytes != work->argument_bytes)
        return CUDA_ERROR_LAUNCH_FAILED;
    if (settings.check_only) {
        unknown_note_skipped(function, work->arguments);
        return CUDA_SUCCESS;
    }
    struct launch_facts facts = facts_of(function, &work->shape);
    struct launch launch = {
        .dynamic_shared_bytes = work->shape.dynamic_shared_bytes,
        .cooperative = work->shape.cooperative,
        .arguments = work->arguments,
        .sm_count = facts.device.sm_count,
        .resident_blocks = facts.occupancy.resident_blocks ?: facts.device.sm_count,
    };
    memcpy(launch.grid, facts.shape.grid, sizeof launch.grid);
    memcpy(launch.block, facts.shape.block, sizeof launch.block);
    launch.explicit_cluster = launch_cluster(&work->shape, &facts.kernel, launch.cluster);
    return execute(function, &launch);
}
