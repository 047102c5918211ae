/* The calls of libcudart.so.12 that CUDA 13 dropped or changed. Its header would clash, and is not included. */
#include "virtual/runtime/runtime.h"

const int runtime_version = 12090;

#define CALL(name, params, status)   \
    cudaError_t name params          \
    {                                \
        return RUNTIME_CALL(status); \
    }
/* A call on `stream`, and its form for the per-thread default stream. */
#define STREAM_CALL(name, params, status) \
    CALL(name, params, status)            \
    CALL(name##_ptsz, params, (stream = stream ?: CU_STREAM_PER_THREAD, status))
/* A call that gained the data of edges in its second version. */
#define EDGE_CALLS(name, before, after, status)                             \
    CALL(name##_v2, (SPREAD before, void *edge_data, SPREAD after), status) \
    cudaError_t name(SPREAD before, SPREAD after)                           \
    {                                                                       \
        void *edge_data = NULL;                                             \
        return RUNTIME_CALL(status);                                        \
    }

static CUmemLocation location_of(int device)
{
    return (CUmemLocation){.type = device == cudaCpuDeviceId ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE,
                           .id = device};
}

/* clang-format off */
CALL(cudaGetDeviceProperties, (void *properties, int device), properties_fill(properties, device, 12))
CALL(cudaGetDeviceProperties_v2, (void *properties, int device), properties_fill(properties, device, 12))
CALL(cudaEventElapsedTime_v2, (float *elapsed_ms, CUevent start, CUevent end),
     cuEventElapsedTime(elapsed_ms, start, end))

CALL(cudaThreadSynchronize, (void), cuCtxSynchronize())
CALL(cudaThreadExit, (void), cuDevicePrimaryCtxReset(0))
CALL(cudaThreadGetLimit, (size_t *value, CUlimit limit), cuCtxGetLimit(value, limit))
CALL(cudaThreadSetLimit, (CUlimit limit, size_t value), cuCtxSetLimit(limit, value))
CALL(cudaThreadGetCacheConfig, (CUfunc_cache *config), cuCtxGetCacheConfig(config))
CALL(cudaThreadSetCacheConfig, (CUfunc_cache config), cuCtxSetCacheConfig(config))

CALL(cudaMemAdvise, (CUdeviceptr address, size_t size_bytes, CUmem_advise advice, int device),
     cuMemAdvise(address, size_bytes, advice, location_of(device)))
CALL(cudaMemAdvise_v2, (CUdeviceptr address, size_t size_bytes, CUmem_advise advice, CUmemLocation at),
     cuMemAdvise(address, size_bytes, advice, at))
STREAM_CALL(cudaMemPrefetchAsync, (CUdeviceptr address, size_t size_bytes, int device, CUstream stream),
            cuMemPrefetchAsync(address, size_bytes, location_of(device), 0, stream))
STREAM_CALL(cudaMemPrefetchAsync_v2,
            (CUdeviceptr address, size_t size_bytes, CUmemLocation at, unsigned flags, CUstream stream),
            cuMemPrefetchAsync(address, size_bytes, at, flags, stream))

STREAM_CALL(cudaStreamGetCaptureInfo, (CUstream stream, CUstreamCaptureStatus *state, cuuint64_t *id),
            cuStreamGetCaptureInfo(stream, state, id, NULL, NULL, NULL, NULL))
STREAM_CALL(cudaStreamGetCaptureInfo_v2, (CUstream stream, CUstreamCaptureStatus *state, cuuint64_t *id, CUgraph *graph,
                                          const CUgraphNode **frontier, size_t *count),
            cuStreamGetCaptureInfo(stream, state, id, graph, frontier, NULL, count))
STREAM_CALL(cudaStreamGetCaptureInfo_v3, (CUstream stream, CUstreamCaptureStatus *state, cuuint64_t *id, CUgraph *graph,
                                          const CUgraphNode **frontier, void *edge_data, size_t *count),
            cuStreamGetCaptureInfo(stream, state, id, graph, frontier, edge_data, count))
STREAM_CALL(cudaStreamUpdateCaptureDependencies, (CUstream stream, CUgraphNode *nodes, size_t count, unsigned flags),
            cuStreamUpdateCaptureDependencies(stream, nodes, NULL, count, flags))
STREAM_CALL(cudaStreamUpdateCaptureDependencies_v2,
            (CUstream stream, CUgraphNode *nodes, void *edge_data, size_t count, unsigned flags),
            cuStreamUpdateCaptureDependencies(stream, nodes, edge_data, count, flags))

EDGE_CALLS(cudaGraphAddNode, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after), (size_t count, void *params),
           graph_add_node(node, graph, after, edge_data, count, params))
EDGE_CALLS(cudaGraphAddDependencies, (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to), (size_t count),
           cuGraphAddDependencies(graph, from, to, edge_data, count))
EDGE_CALLS(cudaGraphRemoveDependencies, (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to), (size_t count),
           cuGraphRemoveDependencies(graph, from, to, edge_data, count))
EDGE_CALLS(cudaGraphGetEdges, (CUgraph graph, CUgraphNode *from, CUgraphNode *to), (size_t *count),
           cuGraphGetEdges(graph, from, to, edge_data, count))
EDGE_CALLS(cudaGraphNodeGetDependencies, (CUgraphNode node, CUgraphNode *nodes), (size_t *count),
           cuGraphNodeGetDependencies(node, nodes, edge_data, count))
EDGE_CALLS(cudaGraphNodeGetDependentNodes, (CUgraphNode node, CUgraphNode *nodes), (size_t *count),
           cuGraphNodeGetDependentNodes(node, nodes, edge_data, count))
/* clang-format on */
