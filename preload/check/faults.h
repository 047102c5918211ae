/* Faults of the GPU: the code that each raises, the post-mortem that looks for its cause, and the rule gpu-fault. */
#ifndef PRELOAD_CHECK_FAULTS_H
#define PRELOAD_CHECK_FAULTS_H

#include "engine/engine.h"
#include "preload/process/driver.h"

/* What the driver returns after a kernel has ended in this way. */
CUresult fault_code(enum gpu_fault fault);

/* If `call` was the first to return a GPU fault, says so and looks for its cause. Returns `result`. */
CUresult faults_watch(const char *call, CUresult result);
/* A context has ended, and the next may have a fault of its own. */
void faults_forget(void);

/* The context has had a launch, so it is queried for a fault before it ends. */
void faults_note_launch(CUcontext context);
/* A kernel calls printf. A query would flush what the program itself leaves unprinted, so none is made at exit. */
void faults_note_printf(void);
/* Before the driver's call that destroys or resets the context. */
void faults_query_context(CUcontext context);
/* At exit, before the runtime's handlers. */
void faults_query_all(void);
void faults_after_fork(void);

/*
 * What a post-mortem needs of a launch, beyond what the flight recorder keeps anyway.
 * Bits 0-31: the function's serial. 32-39: cooperative. 40-63: the cluster's x, y and z, a byte each.
 */
static inline uint64_t fault_token(uint32_t serial, const struct launch_shape *shape)
{
    uint32_t high = shape->cooperative | shape->cluster[0] << 8 | shape->cluster[1] << 16 | shape->cluster[2] << 24;
    return serial | (uint64_t)high << 32;
}

#endif
