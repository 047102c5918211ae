/* The driver API's enumerations for tensor maps, and what follows from them. */
#ifndef ENGINE_ISA_TENSOR_ELEMENTS_H
#define ENGINE_ISA_TENSOR_ELEMENTS_H

#include "engine/isa/tensor/tensor_map.h"

/* The sub-byte types, and the swizzles after SWIZZLE_128B, came with sm_100. */
enum { TYPE_PACKED_4_BITS = 13, TYPE_PADDED_4_BITS, TYPE_PADDED_6_BITS, TENSOR_DATA_TYPES };
enum { TENSOR_L2_PROMOTIONS = 4 };
enum { INTERLEAVE_NONE, INTERLEAVE_16B, INTERLEAVE_32B };
enum {
    SWIZZLE_NONE,
    SWIZZLE_32B,
    SWIZZLE_64B,
    SWIZZLE_128B,
    SWIZZLE_ATOM_32B,
    SWIZZLE_ATOM_32B_FLIP_8B,
    SWIZZLE_ATOM_64B
};
enum { FILL_ZERO, FILL_NAN };

/* What the copy engine aligns, swizzles and moves. */
enum { TENSOR_CHUNK_BYTES = 16 };
/* A multiprocessor's shared memory. */
enum { MAX_BOX_BYTES = 228 * 1024 };

/* 0 for a type that is not known, and 1 for those of less. */
unsigned tensor_element_bytes(const struct tensor_map *map);
/* What so many elements of a row take in shared memory. */
uint64_t tensor_shared_bytes(const struct tensor_map *map, uint64_t elements);
/* The bytes that a swizzle keeps together. */
unsigned tensor_swizzle_atom(const struct tensor_map *map);
/* The bytes within which a swizzle moves chunks; 0 without one. */
unsigned tensor_swizzle_span(const struct tensor_map *map);

#endif
