/* The driver's calls that capture, build and update graphs. Where it refuses a node, the launch rules say why. */
#include "preload/check/launch.h"
#include "preload/hooks/hooks.h"
#include "preload/state/streams.h"

CUresult graphs_end_capture(__typeof__(cuStreamEndCapture) *real, CUstream stream, CUstream effective, CUgraph *graph)
{
    bool was_capturing = stream_is_capturing(effective);
    CUresult result = real(stream, graph);
    if (was_capturing && !stream_is_capturing(effective))
        slow_path_count_down(SLOW_CAPTURES, SLOW_ONE_CAPTURE);
    graphs_note_reordering();
    return result;
}

CUresult graphs_node_offered(CUresult result, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    if (result != CUDA_SUCCESS && parameters) {
        struct request request = node_request(node, parameters);
        check_explain_refusal(&request, result);
    }
    return result;
}

CUresult graphs_attribute_offered(CUresult result, CUgraphNode node, CUlaunchAttributeID id,
                                  const CUlaunchAttributeValue *value)
{
    CUDA_KERNEL_NODE_PARAMS parameters;
    if (result != CUDA_SUCCESS && value && node_parameters(node, &parameters)) {
        struct request request = node_request(node, &parameters);
        request_apply(&request, id, value);
        check_explain_refusal(&request, result);
    }
    return result;
}

CUresult graphs_instantiated(CUresult result, const CUgraphExec *handle, CUgraph graph)
{
    if (!graph || !process_begin())
        return result;
    struct graph_nodes nodes = {0};
    graph_nodes_read(&nodes, graph);
    if (result != CUDA_SUCCESS)
        check_explain_graph_refusal(&nodes, result);
    if (result != CUDA_SUCCESS || !graphs_add(*handle, &nodes))
        graph_nodes_free(&nodes);
    return result;
}

CUresult graphs_kernel_set(CUresult result, CUgraphExec handle, CUgraphNode node, const void *parameters,
                           size_t size_bytes)
{
    _Static_assert(sizeof(CUDA_KERNEL_NODE_PARAMS) == sizeof(CUDA_KERNEL_NODE_PARAMS_v3), "the same fields");
    CUDA_KERNEL_NODE_PARAMS widened = {0};
    if (!parameters)
        return result;
    memcpy(&widened, parameters, size_bytes);
    if (result != CUDA_SUCCESS)
        return graphs_node_offered(result, graphs_find_node(handle, node) ? node : NULL, &widened);
    graphs_set_kernel(handle, node, &widened);
    return result;
}

CUresult graphs_node_set(CUresult result, CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *parameters)
{
    if (parameters && parameters->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return graphs_kernel_set(result, handle, node, &parameters->kernel, sizeof parameters->kernel);
    if (parameters && parameters->type == CU_GRAPH_NODE_TYPE_GRAPH && result == CUDA_SUCCESS)
        graphs_update(handle, node, parameters->graph.graph);
    if (parameters && parameters->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD && result == CUDA_SUCCESS)
        graphs_set_event(handle, node, parameters->eventRecord.event);
    if (parameters && parameters->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT && result == CUDA_SUCCESS)
        graphs_set_event(handle, node, parameters->eventWait.event);
    if (parameters && parameters->type == CU_GRAPH_NODE_TYPE_MEMCPY && result == CUDA_SUCCESS)
        graphs_set_transfer(handle, node, transfer_of_3d(&parameters->memcpy.copyParams));
    if (parameters && parameters->type == CU_GRAPH_NODE_TYPE_MEMSET && result == CUDA_SUCCESS) {
        const CUDA_MEMSET_NODE_PARAMS_v2 *set = &parameters->memset;
        graphs_set_transfer(handle, node,
                            transfer_of_memset(&(CUDA_MEMSET_NODE_PARAMS){set->dst, set->pitch, set->value,
                                                                          set->elementSize, set->width, set->height}));
    }
    return result;
}
