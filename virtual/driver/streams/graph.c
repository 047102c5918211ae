/* The structure of graphs: nodes, edges and clones. */
#include "virtual/driver/streams/graph.h"

bool node_set_has(const struct node_set *set, CUgraphNode node)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->at[i] == node)
            return true;
    return false;
}

static CUresult reserve_one(struct node_set *set)
{
    if (set->count < set->capacity)
        return CUDA_SUCCESS;
    CUgraphNode *grown = reallocarray((void *)set->at, 2 * set->capacity + 1, sizeof *grown);
    if (!grown)
        return CUDA_ERROR_OUT_OF_MEMORY;
    set->at = grown;
    set->capacity = 2 * set->capacity + 1;
    return CUDA_SUCCESS;
}

CUresult node_set_add(struct node_set *set, const CUgraphNode *nodes, size_t count)
{
    CUresult status = CUDA_SUCCESS;
    for (size_t i = 0; i < count && !(status = reserve_one(set)); i++)
        if (!node_set_has(set, nodes[i]))
            set->at[set->count++] = nodes[i];
    return status;
}

static void node_set_remove(struct node_set *set, CUgraphNode node)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++)
        if (set->at[i] != node)
            set->at[kept++] = set->at[i];
    set->count = kept;
}

void node_set_clear(struct node_set *set)
{
    free((void *)set->at);
    *set = (struct node_set){0};
}

CUresult graph_check_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count)
{
    CUresult status = require(handle_find(graph, HANDLE_GRAPH) && (nodes || !count));
    for (size_t i = 0; !status && i < count; i++)
        status = require(handle_find(nodes[i], HANDLE_NODE) && nodes[i]->graph == graph);
    return status;
}

CUresult node_check(CUgraphNode node, CUgraphNodeType type)
{
    return require(handle_find(node, HANDLE_NODE) && node->work.type == type);
}

static CUresult connect(CUgraphNode from, CUgraphNode to)
{
    CUresult status = require(from != to && !node_set_has(&to->dependencies, from))
                          ?: reserve_one(&from->dependents)
                          ?: reserve_one(&to->dependencies);
    if (!status) {
        from->dependents.at[from->dependents.count++] = to;
        to->dependencies.at[to->dependencies.count++] = from;
    }
    return status;
}

CUresult graph_mark_edge(CUgraphNode from, CUgraphNode to, const CUgraphEdgeData *edge_data)
{
    return edge_data && edge_data->type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC
               ? node_set_add(&to->programmatic, &from, 1)
               : CUDA_SUCCESS;
}

static CUresult disconnect(CUgraphNode from, CUgraphNode to)
{
    CUresult status = require(node_set_has(&to->dependencies, from));
    node_set_remove(&from->dependents, to);
    node_set_remove(&to->dependencies, from);
    node_set_remove(&to->programmatic, from);
    return status;
}

static void node_free(CUgraphNode node)
{
    work_release(&node->work);
    node_set_clear(&node->dependencies);
    node_set_clear(&node->dependents);
    node_set_clear(&node->programmatic);
    handle_destroy(&node->handle);
}

CUresult cuGraphDestroyNode(CUgraphNode node)
{
    LOCKED;
    if (!handle_find(node, HANDLE_NODE))
        return CUDA_ERROR_INVALID_VALUE;
    while (node->dependencies.count)
        disconnect(node->dependencies.at[0], node);
    while (node->dependents.count)
        disconnect(node, node->dependents.at[0]);
    struct node_set *nodes = &node->graph->nodes;
    assert(nodes->at[node->index] == node);
    node_set_remove(nodes, node);
    for (size_t i = node->index; i < nodes->count; i++)
        nodes->at[i]->index = i;
    node_free(node);
    return CUDA_SUCCESS;
}

CUresult graph_add(CUgraphNode *out, CUgraph graph, const CUgraphNode *after, size_t count, const struct work *work)
{
    static unsigned long long last_id;
    CUresult status = require(out) ?: graph_check_nodes(graph, after, count) ?: reserve_one(&graph->nodes);
    if (status)
        return status;
    CUgraphNode node = malloc(sizeof *node);
    if (!node)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *node = (struct CUgraphNode_st){.graph = graph, .index = graph->nodes.count, .id = ++last_id, .work = *work};
    status = work_detach(&node->work);
    handle_open(&node->handle, HANDLE_NODE);
    graph->nodes.at[graph->nodes.count++] = node;
    for (size_t i = 0; !status && i < count; i++)
        status = connect(after[i], node);
    if (status)
        cuGraphDestroyNode(node);
    else
        *out = node;
    return status;
}

CUresult cuGraphCreate(CUgraph *out, unsigned flags)
{
    LOCKED;
    CUresult status = driver_check() ?: require(out && !flags);
    return status ?: (*out = handle_create(HANDLE_GRAPH, sizeof **out)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

void graph_destroy(CUgraph graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++)
        node_free(graph->nodes.at[i]);
    node_set_clear(&graph->nodes);
    handle_destroy(&graph->handle);
}

CUresult cuGraphDestroy(CUgraph graph)
{
    LOCKED;
    return graph_check_nodes(graph, NULL, 0) ?: require(!graph->held) ?: (graph_destroy(graph), CUDA_SUCCESS);
}

static CUresult copy_structure(CUgraph clone, CUgraph original)
{
    CUresult status = CUDA_SUCCESS;
    for (size_t i = 0; !status && i < original->nodes.count; i++) {
        CUgraphNode node;
        status = graph_add(&node, clone, NULL, 0, &original->nodes.at[i]->work);
        if (!status)
            node->original_id = original->nodes.at[i]->id;
    }
    for (size_t i = 0; !status && i < original->nodes.count; i++) {
        const struct node_set *before = &original->nodes.at[i]->dependencies;
        for (size_t k = 0; !status && k < before->count; k++)
            status = connect(clone->nodes.at[before->at[k]->index], clone->nodes.at[i]);
        before = &original->nodes.at[i]->programmatic;
        for (size_t k = 0; !status && k < before->count; k++)
            status = node_set_add(&clone->nodes.at[i]->programmatic, &clone->nodes.at[before->at[k]->index], 1);
    }
    return status;
}

CUresult graph_clone(CUgraph *out, CUgraph original)
{
    CUgraph clone;
    CUresult status = graph_check_nodes(original, NULL, 0) ?: cuGraphCreate(&clone, 0);
    if (status)
        return status;
    clone->held = true;
    status = copy_structure(clone, original) ?: ANSWER(out, clone);
    if (status)
        graph_destroy(clone);
    return status;
}

CUresult cuGraphClone(CUgraph *clone, CUgraph original)
{
    LOCKED;
    return graph_clone(clone, original) ?: ((*clone)->held = false, CUDA_SUCCESS);
}

CUresult cuGraphNodeFindInClone(CUgraphNode *found, CUgraphNode original, CUgraph clone)
{
    LOCKED;
    if (!handle_find(original, HANDLE_NODE) || !handle_find(clone, HANDLE_GRAPH))
        return CUDA_ERROR_INVALID_VALUE;
    /* It has the same index, unless nodes were destroyed since. */
    for (size_t i = 0; i < clone->nodes.count; i++) {
        CUgraphNode node = clone->nodes.at[(original->index + i) % clone->nodes.count];
        if (node->original_id == original->id)
            return ANSWER(found, node);
    }
    return CUDA_ERROR_INVALID_VALUE;
}

static CUresult change_edges(CUresult (*change)(CUgraphNode, CUgraphNode), CUgraph graph, const CUgraphNode *from,
                             const CUgraphNode *to, const CUgraphEdgeData *edge_data, size_t count)
{
    LOCKED;
    CUresult status = graph_check_nodes(graph, from, count) ?: graph_check_nodes(graph, to, count);
    for (size_t i = 0; !status && i < count; i++)
        status = change(from[i], to[i]) ?: graph_mark_edge(from[i], to[i], edge_data ? &edge_data[i] : NULL);
    return status;
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                const CUgraphEdgeData *edge_data, size_t count)
{
    return change_edges(connect, graph, from, to, edge_data, count);
}

CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *edge_data, size_t count)
{
    (void)edge_data;
    return change_edges(disconnect, graph, from, to, NULL, count);
}

/* The queries' convention: with no array they count, and else they fill what fits and clear the rest. */
struct listing {
    CUgraphNode *out;
    size_t room, found;
};

static struct listing listing_start(CUgraphNode *out, CUgraphEdgeData *edge_data, size_t room)
{
    for (size_t i = 0; out && i < room; i++) {
        out[i] = NULL;
        if (edge_data)
            edge_data[i] = (CUgraphEdgeData){0};
    }
    return (struct listing){out, out ? room : 0, 0};
}

static void listing_add(struct listing *listing, CUgraphNode node)
{
    if (listing->found < listing->room)
        listing->out[listing->found++] = node;
    else if (!listing->out)
        listing->found++;
}

static CUresult list_set(const struct node_set *set, bool roots_only, CUgraphNode *out, CUgraphEdgeData *edge_data,
                         size_t *count)
{
    if (!count)
        return CUDA_ERROR_INVALID_VALUE;
    struct listing listing = listing_start(out, edge_data, *count);
    for (size_t i = 0; i < set->count; i++)
        if (!roots_only || !set->at[i]->dependencies.count)
            listing_add(&listing, set->at[i]);
    *count = listing.found;
    return CUDA_SUCCESS;
}

static void describe_edge(CUgraphEdgeData *edge_data, CUgraphNode from, CUgraphNode to)
{
    if (node_set_has(&to->programmatic, from))
        *edge_data = (CUgraphEdgeData){.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                       .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    LOCKED;
    return graph_check_nodes(graph, NULL, 0) ?: list_set(&graph->nodes, false, nodes, NULL, count);
}

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    LOCKED;
    return graph_check_nodes(graph, NULL, 0) ?: list_set(&graph->nodes, true, nodes, NULL, count);
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *edge_data, size_t *count)
{
    LOCKED;
    CUresult status =
        require(handle_find(node, HANDLE_NODE)) ?: list_set(&node->dependencies, false, nodes, edge_data, count);
    for (size_t i = 0; !status && nodes && edge_data && i < *count; i++)
        describe_edge(&edge_data[i], nodes[i], node);
    return status;
}

CUresult cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *edge_data, size_t *count)
{
    LOCKED;
    CUresult status =
        require(handle_find(node, HANDLE_NODE)) ?: list_set(&node->dependents, false, nodes, edge_data, count);
    for (size_t i = 0; !status && nodes && edge_data && i < *count; i++)
        describe_edge(&edge_data[i], node, nodes[i]);
    return status;
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *edge_data, size_t *count)
{
    LOCKED;
    if (graph_check_nodes(graph, NULL, 0) || !count || !from != !to)
        return CUDA_ERROR_INVALID_VALUE;
    struct listing tails = listing_start(from, edge_data, *count), heads = listing_start(to, NULL, *count);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode node = graph->nodes.at[i];
        for (size_t k = 0; k < node->dependencies.count; k++) {
            listing_add(&tails, node->dependencies.at[k]);
            listing_add(&heads, node);
        }
    }
    *count = heads.found;
    for (size_t i = 0; from && edge_data && i < *count; i++)
        describe_edge(&edge_data[i], from[i], to[i]);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    LOCKED;
    return require(handle_find(node, HANDLE_NODE)) ?: ANSWER(type, node->work.type);
}
