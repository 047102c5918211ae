/* Faults of the GPU: the code that each raises, the hunt for its cause, and the rule gpu-fault. */
#ifndef PRELOAD_FAULTS_H
#define PRELOAD_FAULTS_H

#include "engine/engine.h"
#include "preload/cuda_api.h"

/* What the driver returns after a kernel has ended in this way. */
CUresult fault_code(enum gpu_fault fault);

/* If `call` was the first to return a GPU fault, says so and looks for its cause. Returns `result`. */
CUresult faults_watch(const char *call, CUresult result);
/* A context has ended, and the next may have a fault of its own. */
void faults_forget(void);

/*
 * What a hunt needs of a launch, beyond what the flight recorder keeps anyway.
 * Bits 0-31: the function's serial. 32-39: cooperative. 40-63: the cluster's x, y and z, a byte each.
 */
static inline uint64_t fault_token(uint32_t serial, const struct launch_shape *shape)
{
    uint32_t high = shape->cooperative | shape->cluster[0] << 8 | shape->cluster[1] << 16 | shape->cluster[2] << 24;
    return serial | (uint64_t)high << 32;
}

#endif
