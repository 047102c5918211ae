/* Executable graphs: a private clone of a graph, with its nodes in an order that respects the edges. */
#include "virtual/driver/memory/regions.h"
#include "virtual/driver/streams/stream.h"

struct CUgraphExec_st {
    struct handle handle;
    CUgraph graph;
    cuuint64_t flags;
};

static CUresult executable_check(CUgraphExec executable)
{
    return context_check() ?: require(handle_find(executable, HANDLE_EXECUTABLE));
}

CUresult executable_node(CUgraphExec executable, CUgraphNode *node)
{
    return executable_check(executable) ?: cuGraphNodeFindInClone(node, *node, executable->graph);
}

/* Kahn's algorithm, with the queue threaded through the nodes. False if there is a cycle. */
static bool order(CUgraph graph)
{
    CUgraphNode *tail = &graph->first_due;
    *tail = NULL;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode node = graph->nodes.at[i];
        node->next_due = NULL;
        node->unmet = node->dependencies.count;
        if (!node->unmet)
            *tail = node, tail = &node->next_due;
    }
    size_t ordered = 0;
    for (CUgraphNode node = graph->first_due; node; node = node->next_due, ordered++)
        for (size_t i = 0; i < node->dependents.count; i++) {
            CUgraphNode dependent = node->dependents.at[i];
            if (!--dependent->unmet)
                *tail = dependent, tail = &dependent->next_due;
        }
    return ordered == graph->nodes.count;
}

CUresult graph_schedule(CUgraph graph, CUgraphNode *error_node)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct work *work = &graph->nodes.at[i]->work;
        CUresult status = work->type == CU_GRAPH_NODE_TYPE_KERNEL  ? launch_check(&work->kernel)
                          : work->type == CU_GRAPH_NODE_TYPE_GRAPH ? graph_schedule(work->child, error_node)
                                                                   : CUDA_SUCCESS;
        if (status) {
            *error_node = graph->nodes.at[i];
            return status;
        }
    }
    return require(order(graph));
}

void graph_run(CUgraph graph)
{
    for (CUgraphNode node = graph->first_due; node; node = node->next_due)
        if (!node->disabled)
            work_run(&node->work);
}

static CUresult scheduled_clone(CUgraph *clone, CUgraph graph, CUgraphNode *error_node)
{
    CUgraphNode in_clone = NULL;
    CUresult status = graph_clone(clone, graph);
    if (status || !(status = graph_schedule(*clone, &in_clone)))
        return status;
    *error_node = in_clone ? graph->nodes.at[in_clone->index] : NULL;
    graph_destroy(*clone);
    return status;
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *out, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    LOCKED;
    CUresult status = context_check() ?: require(out && params);
    if (status)
        return status;
    params->hErrNode_out = NULL;
    params->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
    CUgraphExec executable = calloc(1, sizeof *executable);
    status = executable ? scheduled_clone(&executable->graph, graph, &params->hErrNode_out) : CUDA_ERROR_OUT_OF_MEMORY;
    if (status) {
        free(executable);
        return status;
    }
    handle_open(&executable->handle, HANDLE_EXECUTABLE);
    executable->flags = params->flags;
    params->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
    *out = executable;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
    return cuGraphInstantiateWithParams(executable, graph, &(CUDA_GRAPH_INSTANTIATE_PARAMS){.flags = flags});
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    LOCKED;
    if (!handle_find(executable, HANDLE_EXECUTABLE))
        return CUDA_ERROR_INVALID_VALUE;
    graph_destroy(executable->graph);
    handle_destroy(&executable->handle);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecGetFlags(CUgraphExec executable, cuuint64_t *flags)
{
    LOCKED;
    return executable_check(executable) ?: ANSWER(flags, executable->flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD);
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream)
{
    LOCKED;
    return executable_check(executable) ?: stream_resolve(&stream);
}

static bool holds_memory(CUgraph graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct work *work = &graph->nodes.at[i]->work;
        const struct region *region = work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? region_at(work->address) : NULL;
        if ((region && region->is_held) || (work->type == CU_GRAPH_NODE_TYPE_GRAPH && holds_memory(work->child)))
            return true;
    }
    return false;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    LOCKED;
    return executable_check(executable)
               ?: stream_resolve(&stream)
               ?: captures_forbid_stream_use(stream)
               ?: require(executable->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH || !holds_memory(executable->graph))
               ?: (graph_run(executable->graph), CUDA_SUCCESS);
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled)
{
    LOCKED;
    return executable_node(executable, &node)
               ?: require(node->work.type <= CU_GRAPH_NODE_TYPE_MEMSET)
               ?: (node->disabled = !enabled, CUDA_SUCCESS);
}

CUresult cuGraphNodeGetEnabled(CUgraphExec executable, CUgraphNode node, unsigned *enabled)
{
    LOCKED;
    return executable_node(executable, &node) ?: ANSWER(enabled, !node->disabled);
}

static CUgraphExecUpdateResult compare_graphs(CUgraph old, CUgraph new, CUgraphNode *error_node);

static CUgraphExecUpdateResult compare_nodes(CUgraphNode old, CUgraphNode new)
{
    if (!new)
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    if (old->work.type != new->work.type)
        return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    if (old->work.type == CU_GRAPH_NODE_TYPE_KERNEL &&
        old->work.kernel.shape.cooperative != new->work.kernel.shape.cooperative)
        return CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED;
    if (old->work.type == CU_GRAPH_NODE_TYPE_GRAPH)
        return compare_graphs(old->work.child, new->work.child, &(CUgraphNode){NULL});
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

static bool pair(CUgraphNode old, CUgraphNode new)
{
    if (!old->partner && !new->partner)
        old->partner = new, new->partner = old;
    return old->partner == new;
}

/* Exit nodes are paired in the order in which they were added, and a pair's dependencies in that of their edges. */
static bool pair_by_edges(CUgraph old, CUgraph new)
{
    size_t count = old->nodes.count, k = 0;
    for (size_t i = 0; i < count; i++)
        old->nodes.at[i]->partner = new->nodes.at[i]->partner = NULL;
    for (size_t i = 0; i < count; i++) {
        if (old->nodes.at[i]->dependents.count)
            continue;
        while (k < count && new->nodes.at[k]->dependents.count)
            k++;
        if (k == count)
            return false;
        pair(old->nodes.at[i], new->nodes.at[k++]);
    }
    /* Dependents come first: the schedule is walked backwards. */
    CUgraphNode last = NULL;
    for (CUgraphNode node = old->first_due; node; node = node->next_due)
        node->due_after = last, last = node;
    for (CUgraphNode node = last; node; node = node->due_after) {
        if (node->dependencies.count != node->partner->dependencies.count)
            return false;
        for (size_t i = 0; i < node->dependencies.count; i++)
            if (!pair(node->dependencies.at[i], node->partner->dependencies.at[i]))
                return false;
    }
    return true;
}

static CUgraphExecUpdateResult compare_graphs(CUgraph old, CUgraph new, CUgraphNode *error_node)
{
    if (old->nodes.count != new->nodes.count || !pair_by_edges(old, new))
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (size_t i = 0; i < old->nodes.count; i++) {
        CUgraphExecUpdateResult result = compare_nodes(old->nodes.at[i], old->nodes.at[i]->partner);
        if (result) {
            *error_node = old->nodes.at[i]->partner;
            return result;
        }
    }
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *info)
{
    LOCKED;
    CUresult status = executable_check(executable) ?: graph_check_nodes(graph, NULL, 0) ?: require(info);
    if (status)
        return status;
    CUgraph old = executable->graph, new;
    *info = (CUgraphExecUpdateResultInfo){0};
    info->result = compare_graphs(old, graph, &info->errorNode);
    if (!info->result && scheduled_clone(&new, graph, &info->errorNode))
        info->result = CU_GRAPH_EXEC_UPDATE_ERROR;
    if (info->result)
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    for (size_t i = 0; i < old->nodes.count; i++) {
        CUgraphNode successor = new->nodes.at[old->nodes.at[i]->partner->index];
        successor->original_id = old->nodes.at[i]->original_id;
        successor->disabled = old->nodes.at[i]->disabled;
    }
    executable->graph = new;
    graph_destroy(old);
    return CUDA_SUCCESS;
}
