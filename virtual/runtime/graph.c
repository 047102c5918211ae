/* Kernel and copy nodes, whose parameters differ from the driver's. */
#include <cuda_runtime_api.h>
#include <string.h>

#include "virtual/runtime/runtime.h"

#define ADDING cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count

static int kernel_params(CUDA_KERNEL_NODE_PARAMS *out, const struct cudaKernelNodeParams *params)
{
    if (!params)
        return cudaErrorInvalidValue;
    dim3 grid = params->gridDim, block = params->blockDim;
    *out = (CUDA_KERNEL_NODE_PARAMS){
        NULL,          grid.x, grid.y, grid.z, block.x, block.y, block.z, params->sharedMemBytes, params->kernelParams,
        params->extra, NULL,   NULL};
    return registry_kernel(params->func, &out->kern);
}

CUcontext runtime_context(void)
{
    CUcontext context = NULL;
    cuCtxGetCurrent(&context);
    return context;
}

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, struct cudaKernelNodeParams *params)
{
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    cudaError_t status = RUNTIME_CALL(require(params) ?: (int)cuGraphKernelNodeGetParams(node, &kernel));
    if (!status && params)
        *params = (struct cudaKernelNodeParams){
            .func = (void *)registry_host_function(kernel.kern) ?: (void *)kernel.func,
            .gridDim = {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
            .blockDim = {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ},
            .sharedMemBytes = kernel.sharedMemBytes,
            .kernelParams = kernel.kernelParams,
        };
    return status;
}

/* The calls that add a node, and that set it in a graph and in an executable graph. `describe` fills in `out`. */
#define NODE_CALLS(kind, form, type, params, describe, ...)                                                         \
    cudaError_t cudaGraphAdd##kind##Node##form(ADDING, SPREAD params)                                               \
    {                                                                                                               \
        type out;                                                                                                   \
        return RUNTIME_CALL((describe)                                                                              \
                                ?: (int)cuGraphAdd##kind##Node(node, graph, after, count, &out, ##__VA_ARGS__));    \
    }                                                                                                               \
    cudaError_t cudaGraph##kind##NodeSetParams##form(cudaGraphNode_t node, SPREAD params)                           \
    {                                                                                                               \
        type out;                                                                                                   \
        return RUNTIME_CALL((describe) ?: (int)cuGraph##kind##NodeSetParams(node, &out));                           \
    }                                                                                                               \
    cudaError_t cudaGraphExec##kind##NodeSetParams##form(cudaGraphExec_t exec, cudaGraphNode_t node, SPREAD params) \
    {                                                                                                               \
        type out;                                                                                                   \
        return RUNTIME_CALL((describe) ?: (int)cuGraphExec##kind##NodeSetParams(exec, node, &out, ##__VA_ARGS__));  \
    }
#define COPY_NODES(form, params, describe) NODE_CALLS(Memcpy, form, CUDA_MEMCPY3D, params, describe, runtime_context())

/* clang-format off */
NODE_CALLS(Kernel, , CUDA_KERNEL_NODE_PARAMS, (const struct cudaKernelNodeParams *params),
           kernel_params(&out, params))
COPY_NODES(, (const struct cudaMemcpy3DParms *parms),
           copy_from_parms(&out, parms))
COPY_NODES(1D, (void *to, const void *from, size_t size_bytes, enum cudaMemcpyKind kind),
           copy_linear(&out, to, from, size_bytes, kind))
COPY_NODES(ToSymbol, (const void *symbol, const void *from, size_t size_bytes, size_t offset, enum cudaMemcpyKind kind),
           copy_to_symbol(&out, symbol, from, size_bytes, offset, kind))
COPY_NODES(FromSymbol, (void *to, const void *symbol, size_t size_bytes, size_t offset, enum cudaMemcpyKind kind),
           copy_from_symbol(&out, to, symbol, size_bytes, offset, kind))
/* clang-format on */

cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, struct cudaMemcpy3DParms *parms)
{
    CUDA_MEMCPY3D copy = {0};
    cudaError_t status = RUNTIME_CALL(require(parms) ?: (int)cuGraphMemcpyNodeGetParams(node, &copy));
#define SIDE(end)                                                                                       \
    .end##Pos = {copy.end##XInBytes, copy.end##Y, copy.end##Z}, .end##Ptr = {                           \
        copy.end##MemoryType == CU_MEMORYTYPE_HOST ? (void *)copy.end##Host : (void *)copy.end##Device, \
        copy.end##Pitch,                                                                                \
        copy.WidthInBytes,                                                                              \
        copy.end##Height                                                                                \
    }
    if (!status && parms)
        *parms = (struct cudaMemcpy3DParms){
            SIDE(src), SIDE(dst), .extent = {copy.WidthInBytes, copy.Height, copy.Depth}, .kind = cudaMemcpyDefault};
    return status;
}

static int node_params(CUgraphNodeParams *out, const struct cudaGraphNodeParams *params)
{
    _Static_assert(sizeof *out == sizeof *params, "the APIs share the layout");
    if (!params)
        return cudaErrorInvalidValue;
    memcpy(out, params, sizeof *out);
    if (params->type == cudaGraphNodeTypeKernel) {
        out->kernel.func = NULL;
        return registry_kernel(params->kernel.func, &out->kernel.kern);
    }
    if (params->type == cudaGraphNodeTypeMemcpy) {
        out->memcpy.copyCtx = runtime_context();
        return copy_from_parms(&out->memcpy.copyParams, &params->memcpy.copyParams);
    }
    return cudaSuccess;
}

int graph_add_node(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after,
                   const cudaGraphEdgeData *edge_data, size_t count, struct cudaGraphNodeParams *params)
{
    CUgraphNodeParams converted = {0};
    int status = node_params(&converted, params)
                     ?: (int)cuGraphAddNode(node, graph, after, (const void *)edge_data, count, &converted);
    if (!status && converted.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        params->alloc.dptr = (void *)converted.alloc.dptr;
    return status;
}

cudaError_t cudaGraphNodeSetParams(cudaGraphNode_t node, struct cudaGraphNodeParams *params)
{
    CUgraphNodeParams converted;
    return RUNTIME_CALL(node_params(&converted, params) ?: (int)cuGraphNodeSetParams(node, &converted));
}

cudaError_t cudaGraphExecNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                       struct cudaGraphNodeParams *params)
{
    CUgraphNodeParams converted;
    return RUNTIME_CALL(node_params(&converted, params) ?: (int)cuGraphExecNodeSetParams(executable, node, &converted));
}
