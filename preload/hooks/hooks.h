/*
 * What the rows of hooks.def call, where a row needs more than one line. A function that takes the driver's `result`
 * returns it. One that takes `real` makes the driver's call itself. `effective` is the stream, but never 0.
 */
#ifndef PRELOAD_HOOKS_HOOKS_H
#define PRELOAD_HOOKS_HOOKS_H

#include "preload/process/driver.h"
#include "preload/state/memory/allocations.h"

enum hook_id {
#define HOOK_VARIANT(name, null_stream, parameters, result) HOOK_##name,
#include "preload/hooks/hooks.def"
    HOOK_COUNT
};

struct hook {
    const char *name;
    void *function;
};

extern const struct hook hooks[HOOK_COUNT];

/* lookup.c */

/* The driver's own function for each hook. NULL until lookup_real has been called for any. */
extern HIDDEN void *_Atomic hook_reals[HOOK_COUNT];
void *lookup_real(enum hook_id hook);
/* If the driver found one of the functions that we hook, puts ours in its place. */
void lookup_swap(void **found);

/* toolkit.c */

bool toolkit_is_hooked(const char *name);
/* dlsym, for such a name. */
void *toolkit_find(void *handle, const char *name);

/* contexts.c */

void contexts_retained(CUcontext context, CUdevice device);
void contexts_green_created(CUgreenCtx handle, CUdevice device);
CUresult contexts_destroy_green(__typeof__(cuGreenCtxDestroy) *real, CUgreenCtx handle);
CUresult contexts_destroy(__typeof__(cuCtxDestroy_v2) *real, CUcontext context);
CUresult contexts_release(__typeof__(cuDevicePrimaryCtxRelease_v2) *real, CUdevice device);
CUresult contexts_reset(__typeof__(cuDevicePrimaryCtxReset_v2) *real, CUdevice device);
/* Waits a few seconds for the work of every context that has launched a kernel. False if some may be left. */
bool contexts_await_work(void);
/* The same, with no more wait than an idle device needs to answer. */
bool contexts_are_idle(void);

/* kernels.c */

CUresult attributes_set_function(__typeof__(cuFuncSetAttribute) *real, CUfunction function,
                                 CUfunction_attribute attribute, int value);
CUresult attributes_set_kernel(__typeof__(cuKernelSetAttribute) *real, CUkernel kernel, CUdevice device,
                               CUfunction_attribute attribute, int value);
/* A null handle stands for all kernels. */
CUresult attributes_function_changed(CUresult result, CUfunction function);
CUresult attributes_kernel_changed(CUresult result, CUkernel kernel);

/* The arguments of cuLinkAddData and cuLinkAddFile. */
struct link_input {
    const void *caller;
    CUlinkState state;
    CUjitInputType type;
    unsigned count;
    CUjit_option *options;
    void **values;
};

CUresult linking_add_data(__typeof__(cuLinkAddData_v2) *real, const struct link_input *input, void *data,
                          size_t size_bytes, const char *name);
CUresult linking_add_file(__typeof__(cuLinkAddFile_v2) *real, const struct link_input *input, const char *path);

/* memory.c */

/* `address` points to a CUdeviceptr or to a host pointer. */
void memory_allocated(const void *address, size_t size_bytes, enum memory_kind kind);
void memory_allocated_async(const CUdeviceptr *address, size_t size_bytes, CUstream effective);
/* A module has been, which waits for the device and takes its variables with it. */
void memory_unloaded(void);
/* The program has asked where a variable is, so copies and kernels can now reach it by its address. */
void memory_variable_found(const CUdeviceptr *address, const size_t *size_bytes);
void memory_imported(const CUdeviceptr *address);
void memory_exported(CUdeviceptr address);
void memory_reserved(CUdeviceptr address, size_t size_bytes);
/* Another process may map it, and we do not know where it is mapped here. */
void memory_handle_exported(void);
/* Call before the resources are unmapped. */
void memory_forget_graphics(const CUgraphicsResource *resources, unsigned count);
CUresult memory_free(__typeof__(cuMemFree_v2) *real, CUdeviceptr address);
CUresult memory_free_host(__typeof__(cuMemFreeHost) *real, void *address);
CUresult memory_free_async(__typeof__(cuMemFreeAsync) *real, CUdeviceptr address, CUstream stream, CUstream effective);
CUresult memory_unmap(__typeof__(cuMemUnmap) *real, CUdeviceptr address, size_t size_bytes);

CUresult copies_batched(CUresult result, const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes_bytes,
                        size_t count, CUstream effective);

/* pools.c. The first two are false if those bytes are no allocation's, or no segment's. */

bool pool_segment_added(uint64_t base, uint64_t size_bytes);
bool pool_block_allocated(uint64_t base, uint64_t size_bytes, CUstream stream);
void pool_block_freed(uint64_t base);

/* pytorch.c and cupy.c: each begins to follow its allocator, when the time has come. */

void pytorch_note_allocation(void);
/* Python is about to start an extension module. */
void cupy_note_import(void);

/* tensor_maps.c */

/* The arguments of cuTensorMapEncode*. */
struct encoding {
    const CUtensorMap *map;
    uint32_t data_type, rank;
    const void *address;
    const cuuint64_t *extents, *strides_bytes;
    const cuuint32_t *element_strides;
    uint32_t interleave, swizzle, l2_promotion, oob_fill;
    const cuuint32_t *box;    /* tiled */
    const int *lower, *upper; /* im2col */
    uint32_t channels, pixels;
};

CUresult tensor_maps_encoded(CUresult result, const char *call, const struct encoding *encoding);
CUresult tensor_maps_replace_address(__typeof__(cuTensorMapReplaceAddress) *real, CUtensorMap *map, void *address);

/* graphs.c */

CUresult graphs_end_capture(__typeof__(cuStreamEndCapture) *real, CUstream stream, CUstream effective, CUgraph *graph);
/* `node` is NULL for one that is being added. */
CUresult graphs_node_offered(CUresult result, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *parameters);
CUresult graphs_attribute_offered(CUresult result, CUgraphNode node, CUlaunchAttributeID id,
                                  const CUlaunchAttributeValue *value);
CUresult graphs_instantiated(CUresult result, const CUgraphExec *handle, CUgraph graph);
/* `parameters` is any version of CUDA_KERNEL_NODE_PARAMS: later ones only add fields at the end. */
CUresult graphs_kernel_set(CUresult result, CUgraphExec handle, CUgraphNode node, const void *parameters,
                           size_t size_bytes);
CUresult graphs_node_set(CUresult result, CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *parameters);

#endif
