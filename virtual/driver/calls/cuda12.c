/* Entry points that programs built with CUDA 12 call, and that CUDA 13's header has replaced. */
#include "virtual/driver/core/driver.h"

/* The header makes the plain names macros for the newest versions, so the old symbols are named apart. */
#define OLDER(symbol, params, newer)                  \
    CUresult cuda12_##symbol params __asm__(#symbol); \
    CUresult cuda12_##symbol params                   \
    {                                                 \
        return newer;                                 \
    }

static CUmemLocation location_of(CUdevice device)
{
    return (CUmemLocation){.type = device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE,
                           .id = device};
}

/* clang-format off */
OLDER(cuCtxCreate_v2, (CUcontext *context, unsigned flags, CUdevice device),
      cuCtxCreate(context, NULL, flags, device))
OLDER(cuCtxCreate_v3, (CUcontext *context, CUexecAffinityParam *affinity, int count, unsigned flags, CUdevice device),
      cuCtxCreate(context, &(CUctxCreateParams){affinity, count, NULL}, flags, device))
OLDER(cuDeviceGetUuid, (CUuuid *uuid, CUdevice device),
      cuDeviceGetUuid(uuid, device))
OLDER(cuEventElapsedTime, (float *elapsed_ms, CUevent start, CUevent end),
      cuEventElapsedTime(elapsed_ms, start, end))
OLDER(cuGetProcAddress, (const char *name, void **function, int version, cuuint64_t flags),
      cuGetProcAddress(name, function, version, flags, NULL) ?: *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND)
OLDER(cuMemAdvise, (CUdeviceptr address, size_t size_bytes, CUmem_advise advice, CUdevice device),
      cuMemAdvise(address, size_bytes, advice, location_of(device)))
OLDER(cuMemPrefetchAsync, (CUdeviceptr address, size_t size_bytes, CUdevice device, CUstream stream),
      cuMemPrefetchAsync(address, size_bytes, location_of(device), 0, stream))
OLDER(cuStreamGetCaptureInfo_v2, (CUstream stream, CUstreamCaptureStatus *state, cuuint64_t *id, CUgraph *graph,
                                  const CUgraphNode **dependencies, size_t *count),
      cuStreamGetCaptureInfo(stream, state, id, graph, dependencies, NULL, count))
OLDER(cuStreamUpdateCaptureDependencies, (CUstream stream, CUgraphNode *nodes, size_t count, unsigned flags),
      cuStreamUpdateCaptureDependencies(stream, nodes, NULL, count, flags))
OLDER(cuGraphAddNode, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, CUgraphNodeParams *p),
      cuGraphAddNode(node, graph, after, NULL, count, p))
OLDER(cuGraphAddDependencies, (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count),
      cuGraphAddDependencies(graph, from, to, NULL, count))
OLDER(cuGraphRemoveDependencies, (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count),
      cuGraphRemoveDependencies(graph, from, to, NULL, count))
OLDER(cuGraphGetEdges, (CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count),
      cuGraphGetEdges(graph, from, to, NULL, count))
OLDER(cuGraphNodeGetDependencies, (CUgraphNode node, CUgraphNode *nodes, size_t *count),
      cuGraphNodeGetDependencies(node, nodes, NULL, count))
OLDER(cuGraphNodeGetDependentNodes, (CUgraphNode node, CUgraphNode *nodes, size_t *count),
      cuGraphNodeGetDependentNodes(node, nodes, NULL, count))
/* clang-format on */
