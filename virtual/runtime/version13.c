/* The calls of libcudart.so.13 that CUDA 12 spells or types otherwise, and that have no equivalent in the driver. */
#include <cuda_runtime_api.h>

#include "virtual/runtime/runtime.h"

const int runtime_version = CUDART_VERSION;

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    return properties_fill(properties, device, 13);
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after,
                             const cudaGraphEdgeData *edge_data, size_t count, struct cudaGraphNodeParams *params)
{
    return graph_add_node(node, graph, after, edge_data, count, params);
}

cudaError_t cudaMemAdvise(const void *pointer, size_t size_bytes, enum cudaMemoryAdvise advice,
                          struct cudaMemLocation at)
{
    return RUNTIME_CALL(cuMemAdvise((uintptr_t)pointer, size_bytes, (CUmem_advise)advice, driver_location(at)));
}

cudaError_t cudaMemPrefetchAsync(const void *pointer, size_t size_bytes, struct cudaMemLocation at, unsigned flags,
                                 cudaStream_t stream)
{
    return RUNTIME_CALL(cuMemPrefetchAsync((uintptr_t)pointer, size_bytes, driver_location(at), flags, stream));
}
