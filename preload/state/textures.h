/* The live texture objects, and the global memory that they view. */
#ifndef PRELOAD_STATE_TEXTURES_H
#define PRELOAD_STATE_TEXTURES_H

#include "base/strides.h"
#include "preload/process/driver.h"

void textures_add(CUtexObject object, const CUDA_RESOURCE_DESC *resource);
/* All of the context's if `object` is 0. */
void textures_forget(CUcontext context, CUtexObject object);
/* As the engine's `viewed`. */
uint64_t textures_next(CUcontext context, CUtexObject object, uint64_t after, struct strided *bytes);

#endif
