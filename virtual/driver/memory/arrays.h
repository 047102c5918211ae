/* CUDA arrays, whose texels lie row after row in host memory, and the texture and surface objects that view them. */
#ifndef VIRTUAL_DRIVER_MEMORY_ARRAYS_H
#define VIRTUAL_DRIVER_MEMORY_ARRAYS_H

#include "engine/engine.h"
#include "virtual/driver/core/driver.h"

/* NULL if there is no such array. */
const struct texture *array_texels(CUarray array);
/* NULL if there is no such object, or its memory has gone. */
const struct texture *texture_of_object(uint64_t object);
void arrays_drop(CUcontext owner);

#endif
