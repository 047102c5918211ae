/*
 * Changes to kernels' attributes, after which cached verdicts must be confirmed. A program may name one kernel by
 * several handles, so changes are counted by its symbol. Kernels that share a slot only confirm theirs needlessly.
 */
#ifndef PRELOAD_ATTRIBUTES_H
#define PRELOAD_ATTRIBUTES_H

#include "preload/cuda_api.h"

#include <stdatomic.h>

enum { ATTRIBUTE_SLOTS = 1024 };

extern __attribute__((visibility("hidden"))) _Atomic uint64_t attribute_generations[ATTRIBUTE_SLOTS];

uint32_t attributes_slot(const char *symbol);

CUresult attributes_set_function(__typeof__(cuFuncSetAttribute) *real, CUfunction function,
                                 CUfunction_attribute attribute, int value);
CUresult attributes_set_kernel(__typeof__(cuKernelSetAttribute) *real, CUkernel kernel, CUdevice device,
                               CUfunction_attribute attribute, int value);
/* These are given the driver's result, and return it. A null handle stands for all kernels. */
CUresult attributes_function_changed(CUresult result, CUfunction function);
CUresult attributes_kernel_changed(CUresult result, CUkernel kernel);

#endif
