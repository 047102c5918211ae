#include "preload/process/loader.h"
#include "preload/state/graphs/graphs.h"
#include "preload/state/graphs/order.h"
#include "preload/state/modules.h"

enum { MAX_NESTING = 64 };

static void apply_parameters(struct request *request, const CUDA_KERNEL_NODE_PARAMS *given)
{
    struct launch_shape *shape = &request->key.shape;
    request->handle = given->func ? given->func : (CUfunction)given->kern;
    if (!given->func && given->ctx)
        request->context = given->ctx;
    request->parameters = given->kernelParams;
    request->extra = given->extra;
    memcpy(shape->grid, (uint32_t[]){given->gridDimX, given->gridDimY, given->gridDimZ}, sizeof shape->grid);
    memcpy(shape->block, (uint32_t[]){given->blockDimX, given->blockDimY, given->blockDimZ}, sizeof shape->block);
    shape->dynamic_shared_bytes = given->sharedMemBytes;
}

bool node_parameters(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters)
{
    *parameters = (CUDA_KERNEL_NODE_PARAMS){0};
    CUresult result = driver()->cuGraphKernelNodeGetParams_v2(node, parameters);
    /* The driver has turned a library's kernel into its function. */
    if (result == CUDA_SUCCESS && parameters->func && parameters->kern)
        modules_note_function(parameters->func, parameters->kern);
    return result == CUDA_SUCCESS;
}

struct request node_request(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    static const CUlaunchAttributeID wanted[] = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                                 CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE};
    struct request request = {.key.route = ROUTE_NODE, .stream = CU_STREAM_LEGACY};
    request.context = driver_current_context();
    apply_parameters(&request, parameters);
    for (size_t i = 0; node && i < COUNT_OF(wanted); i++) {
        CUlaunchAttributeValue value = {0};
        if (driver()->cuGraphKernelNodeGetAttribute(node, wanted[i], &value) != CUDA_SUCCESS)
            continue;
        request_apply(&request, wanted[i], &value);
        if (wanted[i] == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE &&
            value.deviceUpdatableKernelNode.deviceUpdatable)
            request.key.route = ROUTE_UPDATABLE_NODE;
    }
    return request;
}

static void point_at_arguments(struct kernel_node *node)
{
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, node->arguments, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &node->argument_bytes, CU_LAUNCH_PARAM_END};
    memcpy(node->extra, extra, sizeof extra);
    node->request.parameters = NULL;
    node->request.extra = node->extra;
}

/* If the copy fails, the node has no arguments, and goes unchecked. */
static void copy_arguments(struct kernel_node *node)
{
    struct function *function = functions_get(node->request.handle, node->request.context);
    free(node->arguments);
    node->arguments = function ? calloc(1, function->argument_bytes + 1) : NULL;
    bool copied = node->arguments && request_arguments(&node->request, function, node->arguments);
    node->argument_bytes = copied ? function->argument_bytes : 0;
    point_at_arguments(node);
    function_release(function);
}

void node_set(struct kernel_node *node, const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    apply_parameters(&node->request, parameters);
    copy_arguments(node);
}

void node_take_over(struct kernel_node *node, struct kernel_node *from)
{
    free(node->arguments);
    node->request = from->request;
    node->arguments = from->arguments;
    node->argument_bytes = from->argument_bytes;
    from->arguments = NULL;
    point_at_arguments(node);
}

static bool add_kernel(struct graph_nodes *nodes, struct graph_step *step, CUgraphNode top)
{
    CUgraphNode handle = step->handle;
    CUDA_KERNEL_NODE_PARAMS parameters;
    if (!node_parameters(handle, &parameters))
        return false;
    struct kernel_node *node = malloc(sizeof *node);
    if (!node)
        return false;
    *node = (struct kernel_node){.handle = handle,
                                 .top = top,
                                 .request = node_request(handle, &parameters),
                                 .is_leading = !nodes->may_have_written};
    if (parameters.ctx)
        node->request.context = parameters.ctx;

    HASH_ADD_PTR(nodes->kernels, handle, node);
    if (!HASH_HOLDS(node)) {
        free(node);
        return false;
    }
    copy_arguments(node);
    step->kernel = node;
    step->kind = STEP_KERNEL;
    return true;
}

static bool add_allocation(struct graph_nodes *nodes, struct graph_step *step)
{
    CUDA_MEM_ALLOC_NODE_PARAMS parameters = {0};
    if (driver()->cuGraphMemAllocNodeGetParams(step->handle, &parameters) != CUDA_SUCCESS)
        return false;
    step->kind = STEP_ALLOCATION;
    step->transfer = transfer_of_whole(parameters.dptr, parameters.bytesize);
    struct range *grown = reallocarray(nodes->allocations, nodes->allocation_count + 1, sizeof *grown);
    if (!grown)
        return false;
    grown[nodes->allocation_count++] =
        (struct range){.base = parameters.dptr, .end = parameters.dptr + parameters.bytesize, .kind = MEMORY_GRAPH};
    nodes->allocations = grown;
    return true;
}

/* NULL if memory has run out. It is good until the next is added. */
static struct graph_step *add_step(struct graph_nodes *nodes, CUgraphNode handle, size_t dependency_count)
{
    if (nodes->step_count == nodes->step_capacity) {
        struct graph_step *grown = reallocarray(nodes->steps, 2 * nodes->step_capacity + 1, sizeof *grown);
        if (!grown)
            return NULL;
        nodes->steps = grown;
        nodes->step_capacity = 2 * nodes->step_capacity + 1;
    }
    size_t *dependencies = calloc(dependency_count + 1, sizeof *dependencies);
    if (!dependencies)
        return NULL;
    nodes->steps[nodes->step_count] =
        (struct graph_step){.handle = handle, .dependencies = dependencies, .early_after = SIZE_MAX};
    return &nodes->steps[nodes->step_count++];
}

static void add_graph(struct graph_nodes *nodes, CUgraph graph, CUgraphNode top, unsigned depth);

static bool add_child(struct graph_nodes *nodes, CUgraphNode handle, CUgraphNode top, unsigned depth)
{
    CUgraph child;
    const size_t entry = nodes->step_count - 1;
    if (driver()->cuGraphChildGraphNodeGetGraph(handle, &child) != CUDA_SUCCESS)
        return false;
    add_graph(nodes, child, top, depth + 1);
    struct graph_step *after = add_step(nodes, NULL, nodes->step_count - entry);
    for (size_t i = entry; after && i + 1 < nodes->step_count; i++)
        after->dependencies[after->dependency_count++] = i;
    return after != NULL;
}

/* False if the driver does not describe it. */
static bool add_node(struct graph_nodes *nodes, struct graph_step *step, CUgraphNode top, unsigned depth)
{
    CUgraphNodeType type;
    CUDA_MEMCPY3D copy = {0};
    CUDA_MEMSET_NODE_PARAMS set = {0};
    CUDA_HOST_NODE_PARAMS host = {0};
    CUdeviceptr freed = 0;
    if (driver()->cuGraphNodeGetType(step->handle, &type) != CUDA_SUCCESS)
        return false;
    switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return add_kernel(nodes, step, top);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        step->kind = driver()->cuGraphMemcpyNodeGetParams(step->handle, &copy) ? STEP_UNKNOWN : STEP_TRANSFER;
        step->transfer = transfer_of_3d(&copy);
        return true;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        step->kind = driver()->cuGraphMemsetNodeGetParams(step->handle, &set) ? STEP_UNKNOWN : STEP_TRANSFER;
        step->transfer = transfer_of_memset(&set);
        return true;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return add_allocation(nodes, step);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        step->kind = driver()->cuGraphMemFreeNodeGetParams(step->handle, &freed) ? STEP_EMPTY : STEP_FREE;
        step->transfer = transfer_of_whole(freed, 0);
        return true;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        step->kind = driver()->cuGraphEventRecordNodeGetEvent(step->handle, &step->event) ? STEP_OPAQUE : STEP_RECORD;
        return true;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        step->kind = driver()->cuGraphEventWaitNodeGetEvent(step->handle, &step->event) ? STEP_OPAQUE : STEP_WAIT;
        return true;
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return add_child(nodes, step->handle, top, depth);
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return true;
    case CU_GRAPH_NODE_TYPE_HOST:
        driver()->cuGraphHostNodeGetParams(step->handle, &host);
        step->is_hosts = !loader_stands_in_for_kernel((void *)host.fn);
        step->kind = step->is_hosts ? STEP_OPAQUE : STEP_UNKNOWN;
        return true;
    default:
        /* The driver does not give a conditional node's body, and whether that runs is decided on the device. */
        if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
            nodes->unseen = UNSEEN_CONDITIONAL;
        step->kind = STEP_OPAQUE;
        return true;
    }
}

/* `ends` has the last step of each earlier node of its graph, whose roots come after `entry`, unless that is SIZE_MAX.
 */
static struct graph_step *add_linked_step(struct graph_nodes *nodes, const struct ordered_node *node,
                                          const size_t *ends, size_t entry)
{
    struct graph_step *step = add_step(nodes, node->handle, node->dependency_count);
    if (!step)
        return NULL;
    for (size_t i = 0; i < node->dependency_count; i++)
        step->dependencies[step->dependency_count++] = ends[node->dependencies[i]];
    if (!node->dependency_count && entry != SIZE_MAX)
        step->dependencies[step->dependency_count++] = entry;
    if (node->early_after != SIZE_MAX)
        step->early_after = ends[node->early_after];
    nodes->has_branches |= node->early_after != SIZE_MAX || node->dependency_count > 1;
    return step;
}

static void add_graph(struct graph_nodes *nodes, CUgraph graph, CUgraphNode top, unsigned depth)
{
    struct arena arena = {0};
    struct graph_order order = {0};
    const size_t entry = depth ? nodes->step_count - 1 : SIZE_MAX;
    size_t *ends = NULL;
    if (depth > MAX_NESTING)
        nodes->unseen = UNSEEN_TOO_DEEP;
    else if (!graph_order_read(&order, graph, &arena) || !(ends = ARENA_NEW(&arena, size_t, order.count + 1)))
        nodes->unseen = UNSEEN_UNDESCRIBED;
    nodes->has_several_exits |= order.exit_count > 1;
    nodes->has_branches |= order.exit_count > 1;
    for (size_t i = 0; ends && i < order.count; i++) {
        nodes->may_have_written |= i || !order.has_one_root;
        struct graph_step *step = add_linked_step(nodes, &order.nodes[i], ends, entry);
        if (!step || !add_node(nodes, step, top ? top : step->handle, depth))
            nodes->unseen = UNSEEN_UNDESCRIBED;
        if (!step)
            break;
        ends[i] = nodes->step_count - 1;
    }
    arena_release(&arena);
}

void graph_nodes_read(struct graph_nodes *nodes, CUgraph graph)
{
    add_graph(nodes, graph, NULL, 0);
}

void graph_nodes_free(struct graph_nodes *nodes)
{
    struct kernel_node *node = nodes->kernels;
    HASH_CLEAR(hh, nodes->kernels);
    while (node) {
        struct kernel_node *next = node->hh.next;
        free(node->arguments);
        free(node);
        node = next;
    }
    for (size_t i = 0; i < nodes->step_count; i++)
        free(nodes->steps[i].dependencies);
    free(nodes->steps);
    free(nodes->allocations);
    *nodes = (struct graph_nodes){0};
}
