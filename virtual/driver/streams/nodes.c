/* The parameters of nodes. The calls for each type of node go through the three that serve all types. */
#include "virtual/driver/memory/regions.h"
#include "virtual/driver/streams/stream.h"

static CUresult allocate_for_graph(struct work *work, CUDA_MEM_ALLOC_NODE_PARAMS_v2 *params)
{
    if (!params->bytesize)
        return CUDA_ERROR_INVALID_VALUE;
    struct region *region = region_allocate(REGION_DEVICE, params->bytesize, context_current());
    if (!region)
        return CUDA_ERROR_OUT_OF_MEMORY;
    region->of_graph = true;
    work->address = params->dptr = region->base;
    return CUDA_SUCCESS;
}

/* Too many registers are found only when the graph is instantiated. */
static CUresult node_launch_check(const struct kernel_work *launch)
{
    CUresult status = launch_check(launch);
    return status == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ? CUDA_SUCCESS : status;
}

/* Checks the parameters, and makes `work` own what they describe. A kernel's attributes are left as they are. */
static CUresult describe(struct work *work, CUgraphNodeParams *params)
{
    switch (work->type = params->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: {
        CUDA_KERNEL_NODE_PARAMS kernel;
        memcpy(&kernel, &params->kernel, sizeof kernel);
        return launch_describe(&work->kernel, &kernel) ?: node_launch_check(&work->kernel);
    }
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        work->copy = params->memcpy.copyParams;
        return copy_check(&work->copy);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        memcpy(&work->memset, &params->memset, sizeof work->memset);
        return memset_check(&work->memset);
    case CU_GRAPH_NODE_TYPE_HOST:
        work->host = (CUDA_HOST_NODE_PARAMS){params->host.fn, params->host.userData};
        return require(work->host.fn);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        work->child = params->graph.graph;
        return work_detach(work);
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        work->event = params->eventRecord.event;
        return require(handle_find(work->event, HANDLE_EVENT));
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return allocate_for_graph(work, &params->alloc);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        work->address = params->free.dptr;
        return require(region_at(work->address) && region_at(work->address)->of_graph);
    default:
        return UNSUPPORTED("conditional, semaphore and memory-operation nodes");
    }
}

CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edge_data,
                        size_t count, CUgraphNodeParams *params)
{
    LOCKED;
    struct work work = {.type = CU_GRAPH_NODE_TYPE_EMPTY, .copy = {0}};
    CUresult status =
        context_check() ?: require(params) ?: describe(&work, params) ?: graph_add(node, graph, after, count, &work);
    for (size_t i = 0; !status && edge_data && i < count; i++)
        status = graph_mark_edge(after[i], *node, &edge_data[i]);
    work_release(&work);
    return status;
}

static CUresult set_params(CUgraphNode node, CUgraphNodeParams *params, bool executable)
{
    CUresult status = context_check() ?: require(params) ?: node_check(node, params->type);
    if (status)
        return status;
    struct work work = node->work;
    if (work.type == CU_GRAPH_NODE_TYPE_KERNEL)
        work.kernel.params = NULL;
    status = describe(&work, params);
    if (!status && executable && work.type == CU_GRAPH_NODE_TYPE_GRAPH)
        status = graph_schedule(work.child, &(CUgraphNode){NULL});
    work_release(status ? &work : &node->work);
    if (!status)
        node->work = work;
    return status;
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *params)
{
    LOCKED;
    return set_params(node, params, false);
}

CUresult cuGraphExecNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams *params)
{
    LOCKED;
    return executable_node(executable, &node) ?: set_params(node, params, true);
}

/* The general form of one type's parameters, whose own form is a prefix of it. With none, the result is NULL. */
static CUgraphNodeParams *widen(CUgraphNodeParams *wide, CUgraphNodeType type, const void *params, size_t size_bytes)
{
    if (!params)
        return NULL;
    wide->type = type;
    memcpy(type == CU_GRAPH_NODE_TYPE_MEMCPY ? (void *)&wide->memcpy.copyParams : wide->reserved1, params, size_bytes);
    return wide;
}

#define WIDE(type, params) widen(&(CUgraphNodeParams){0}, CU_GRAPH_NODE_TYPE_##type, params, sizeof *(params))
#define ADDING CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count
#define ADD(type, params) cuGraphAddNode(node, graph, after, NULL, count, WIDE(type, params))

CUresult cuGraphAddChildGraphNode(ADDING, CUgraph child)
{
    return ADD(GRAPH, &child);
}

CUresult cuGraphAddEmptyNode(ADDING)
{
    return cuGraphAddNode(node, graph, after, NULL, count, &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_EMPTY});
}

CUresult cuGraphAddMemFreeNode(ADDING, CUdeviceptr address)
{
    return ADD(MEM_FREE, &address);
}

CUresult cuGraphAddMemAllocNode(ADDING, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    CUgraphNodeParams *wide = WIDE(MEM_ALLOC, params);
    return cuGraphAddNode(node, graph, after, NULL, count, wide) ?: (params->dptr = wide->alloc.dptr, CUDA_SUCCESS);
}

/* The calls that add a node of one type, and that set its parameters in a graph and in an executable graph. */
#define NODE_CALLS(name, setting, type, declaration, params, ...)                                                \
    CUresult cuGraphAdd##name##Node(ADDING, declaration, ##__VA_ARGS__)                                          \
    {                                                                                                            \
        return ADD(type, params);                                                                                \
    }                                                                                                            \
    CUresult cuGraph##name##NodeSet##setting(CUgraphNode node, declaration)                                      \
    {                                                                                                            \
        return cuGraphNodeSetParams(node, WIDE(type, params));                                                   \
    }                                                                                                            \
    CUresult cuGraphExec##name##NodeSet##setting(CUgraphExec exec, CUgraphNode node, declaration, ##__VA_ARGS__) \
    {                                                                                                            \
        return cuGraphExecNodeSetParams(exec, node, WIDE(type, params));                                         \
    }
#define ANY_CONTEXT CUcontext context __attribute__((unused))

NODE_CALLS(Kernel, Params, KERNEL, const CUDA_KERNEL_NODE_PARAMS *params, params)
NODE_CALLS(Memcpy, Params, MEMCPY, const CUDA_MEMCPY3D *params, params, ANY_CONTEXT)
NODE_CALLS(Memset, Params, MEMSET, const CUDA_MEMSET_NODE_PARAMS *params, params, ANY_CONTEXT)
NODE_CALLS(Host, Params, HOST, const CUDA_HOST_NODE_PARAMS *params, params)
NODE_CALLS(EventRecord, Event, EVENT_RECORD, CUevent event, &event)
NODE_CALLS(EventWait, Event, WAIT_EVENT, CUevent event, &event)

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraph child)
{
    return cuGraphExecNodeSetParams(executable, node, WIDE(GRAPH, &child));
}

#define GETTER(name, type, field)                                                            \
    CUresult name(CUgraphNode node, __typeof__(node->work.field) *out)                       \
    {                                                                                        \
        LOCKED;                                                                              \
        return node_check(node, CU_GRAPH_NODE_TYPE_##type) ?: ANSWER(out, node->work.field); \
    }

GETTER(cuGraphMemcpyNodeGetParams, MEMCPY, copy)
GETTER(cuGraphMemsetNodeGetParams, MEMSET, memset)
GETTER(cuGraphHostNodeGetParams, HOST, host)
GETTER(cuGraphChildGraphNodeGetGraph, GRAPH, child)
GETTER(cuGraphEventRecordNodeGetEvent, EVENT_RECORD, event)
GETTER(cuGraphEventWaitNodeGetEvent, WAIT_EVENT, event)
GETTER(cuGraphMemFreeNodeGetParams, MEM_FREE, address)

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    LOCKED;
    const struct region *region = node_check(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC) ? NULL : region_at(node->work.address);
    if (!region || !params)
        return CUDA_ERROR_INVALID_VALUE;
    *params = (CUDA_MEM_ALLOC_NODE_PARAMS){
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location.type = CU_MEM_LOCATION_TYPE_DEVICE},
        .bytesize = region->size_bytes,
        .dptr = region->base,
    };
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *params)
{
    LOCKED;
    if (node_check(node, CU_GRAPH_NODE_TYPE_KERNEL) || !params)
        return CUDA_ERROR_INVALID_VALUE;
    const struct kernel_work *launch = &node->work.kernel;
    struct function *function = function_find(launch->handle);
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    *params = (CUDA_KERNEL_NODE_PARAMS){
        .func = (CUfunction)&function->as_function,
        .gridDimX = launch->shape.grid[0],
        .gridDimY = launch->shape.grid[1],
        .gridDimZ = launch->shape.grid[2],
        .blockDimX = launch->shape.block[0],
        .blockDimY = launch->shape.block[1],
        .blockDimZ = launch->shape.block[2],
        .sharedMemBytes = launch->shape.dynamic_shared_bytes,
        .kernelParams = launch->params,
        .kern = handle_find(&function->as_kernel, HANDLE_KERNEL),
        .ctx = context_current(),
    };
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id, const CUkernelNodeAttrValue *value)
{
    LOCKED;
    if (node_check(node, CU_GRAPH_NODE_TYPE_KERNEL) || !value)
        return CUDA_ERROR_INVALID_VALUE;
    struct kernel_work changed = node->work.kernel;
    return launch_set_attribute(&changed, id, value) ?: node_launch_check(&changed) ?: (node->work.kernel = changed, CUDA_SUCCESS);
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id, CUkernelNodeAttrValue *value)
{
    LOCKED;
    return node_check(node, CU_GRAPH_NODE_TYPE_KERNEL) ?: require(id < COUNT_OF(node->work.kernel.attributes)) ?: ANSWER(value, node->work.kernel.attributes[id]);
}

CUresult cuGraphKernelNodeCopyAttributes(CUgraphNode to, CUgraphNode from)
{
    LOCKED;
    CUresult status = node_check(from, CU_GRAPH_NODE_TYPE_KERNEL);
    for (CUkernelNodeAttrID id = 0; !status && id < COUNT_OF(from->work.kernel.attributes); id++)
        status = cuGraphKernelNodeSetAttribute(to, id, &from->work.kernel.attributes[id]);
    return status;
}
