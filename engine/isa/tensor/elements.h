/* The driver API's enumerations for tensor maps, and what follows from them. */
#ifndef ENGINE_ISA_TENSOR_ELEMENTS_H
#define ENGINE_ISA_TENSOR_ELEMENTS_H

#include "engine/isa/tensor/tensor_map.h"

/* Later values of each enumeration are for architectures after sm_90. */
enum { TENSOR_DATA_TYPES = 13, TENSOR_L2_PROMOTIONS = 4 };
enum { INTERLEAVE_NONE, INTERLEAVE_16B, INTERLEAVE_32B };
enum { SWIZZLE_NONE, SWIZZLE_32B, SWIZZLE_64B, SWIZZLE_128B };
enum { FILL_ZERO, FILL_NAN };

/* What the copy engine aligns, swizzles and moves. */
enum { TENSOR_CHUNK_BYTES = 16 };
/* A multiprocessor's shared memory. */
enum { MAX_BOX_BYTES = 228 * 1024 };

/* 0 for a type that is not known. */
unsigned tensor_element_bytes(const struct tensor_map *map);
/* The bytes within which a swizzle moves chunks; 0 without one. */
unsigned tensor_swizzle_span(const struct tensor_map *map);

#endif
