/*
 * The stand-in runtime. It calls the driver by its public names, so the checker sees it as it sees any program.
 * The two APIs give their handles, most of their structures and their common errors the same layouts and values.
 */
#ifndef VIRTUAL_RUNTIME_RUNTIME_H
#define VIRTUAL_RUNTIME_RUNTIME_H

#include <cuda.h>
#include <driver_types.h>
#include <stdbool.h>

/* Gives the calling thread a context, if it has none. */
cudaError_t runtime_begin(void);
CUcontext runtime_context(void);
/* Notes a failure as the thread's last error. Returns it. */
cudaError_t runtime_end(int status);
/* The body of a call that needs a context. `status` may be of either API. */
#define RUNTIME_CALL(status) runtime_end((int)runtime_begin() ?: (int)(status))

/* The body of a call about `function`, in which `kernel` is the driver's handle for it. */
#define KERNEL_CALL(function, status)                                      \
    __extension__({                                                        \
        CUkernel kernel;                                                   \
        RUNTIME_CALL(registry_kernel(function, &kernel) ?: (int)(status)); \
    })

/* Takes the brackets off a list of parameters that a macro was given. */
#define SPREAD(...) __VA_ARGS__

static inline int require(bool valid)
{
    return valid ? cudaSuccess : cudaErrorInvalidValue;
}

static inline CUmemLocation driver_location(struct cudaMemLocation location)
{
    return (CUmemLocation){.type = (CUmemLocationType)location.type, .id = location.id};
}

/* For a kernel's host function or a cudaKernel_t: what to give the driver. Loads its module if need be. */
int registry_kernel(const void *function, CUkernel *kernel);
/* The other way round. NULL if it has none. */
const void *registry_host_function(CUkernel kernel);
int registry_variable(const void *symbol, CUdeviceptr *address, size_t *size_bytes);

/* 0 if there is no such array. */
size_t array_texel_bytes(cudaArray_const_t array);

int copy_from_parms(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *parms);
int copy_linear(CUDA_MEMCPY3D *copy, void *to, const void *from, size_t size_bytes, enum cudaMemcpyKind kind);
int copy_to_symbol(CUDA_MEMCPY3D *copy, const void *symbol, const void *from, size_t size_bytes, size_t offset,
                   enum cudaMemcpyKind kind);
int copy_from_symbol(CUDA_MEMCPY3D *copy, void *to, const void *symbol, size_t size_bytes, size_t offset,
                     enum cudaMemcpyKind kind);

/* cudaDeviceProp has a layout for each major version. */
CUresult properties_fill(struct cudaDeviceProp *properties, CUdevice device, int major_version);
int graph_add_node(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after,
                   const cudaGraphEdgeData *edge_data, size_t count, struct cudaGraphNodeParams *params);

/* Each version's library defines this: 13000. */
extern const int runtime_version;

#endif
