/* Work for the device, as a stream runs it at once or as a graph's node keeps it. */
#ifndef VIRTUAL_DRIVER_WORK_WORK_H
#define VIRTUAL_DRIVER_WORK_WORK_H

#include "virtual/driver/modules/module.h"

struct kernel_work {
    struct function *function;
    CUfunction handle; /* as the program named it: it may be a CUkernel */
    struct launch_shape shape;
    CUlaunchAttributeValue attributes[CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING + 1]; /* as they were set */
    /* One allocation that the work owns: a pointer to each argument, then the argument buffer. */
    void **params;
    uint8_t *arguments;
    size_t param_count, argument_bytes;
};

struct work {
    CUgraphNodeType type;
    union {
        struct kernel_work kernel;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS memset;
        CUDA_HOST_NODE_PARAMS host;
        CUgraph child; /* owned */
        CUevent event;
        CUdeviceptr address; /* allocated or freed */
    };
};

CUresult copy_check(const CUDA_MEMCPY3D *copy);
CUresult copy_run(const CUDA_MEMCPY3D *copy);
/* Issues a copy of one row. It is in calls/memcpy.c. */
CUresult copy_bytes(CUmemorytype from_type, CUmemorytype to_type, CUdeviceptr to, CUdeviceptr from, size_t size_bytes,
                    CUstream stream);
CUresult memset_check(const CUDA_MEMSET_NODE_PARAMS *params);
CUresult memset_run(const CUDA_MEMSET_NODE_PARAMS *params);

/* Fills in a launch's function, shape and arguments, and leaves its attributes. It owns nothing beforehand. */
CUresult launch_describe(struct kernel_work *launch, const CUDA_KERNEL_NODE_PARAMS *params);
CUresult launch_configure(struct kernel_work *launch, const CUlaunchConfig *config);
CUresult launch_take_arguments(struct kernel_work *launch, void **params, void **extra);
CUresult launch_detach(struct kernel_work *launch);
CUresult launch_set_attribute(struct kernel_work *launch, CUlaunchAttributeID id, const CUlaunchAttributeValue *value);
/* The real driver's checks, with its error codes. */
CUresult launch_check(const struct kernel_work *launch);
CUresult launch_run(const struct kernel_work *launch);
/* Interprets the kernel, and gives its fault as an error code. */
CUresult execute(struct function *function, const struct launch *launch);
CUresult fault_status(enum gpu_fault fault);

/* For a prepared function. Each is 0 if not even one fits. */
uint32_t occupancy_blocks_per_sm(const struct function *function, uint64_t threads, size_t dynamic_shared_bytes);
uint32_t occupancy_clusters(uint32_t blocks_per_sm, uint32_t cluster_blocks);

/* --check-only: which bytes the work that was skipped may have written. The checker must not trust those. */
bool unknown_within(uint64_t address, uint64_t size_bytes);
/* Notes that these bytes were just written, with values that are known or not. */
void unknown_note_write(uint64_t address, uint64_t size_bytes, bool known);
void unknown_note_skipped(const struct function *function, const uint8_t *arguments);

#endif
