/* One value for each lane of a warp. */
#ifndef BASE_LANES_H
#define BASE_LANES_H

#include <stdint.h>

enum { WARP_LANES = 32 };

/*
 * Every PTX scalar has a 64-bit lane. A reader ignores the bits above its operand's type. A writer clears them,
 * except that a signed `ld` or `cvt` extends the sign, as its register may be wider than its type.
 * A predicate is 0 or 1.
 */
struct lanes {
    _Alignas(32) uint64_t at[WARP_LANES];
};

#define ALL_LANES UINT32_MAX

/* Runs its body with `lane` set to each bit of `mask`, lowest first. */
#define FOR_LANES(lane, mask)                                                                            \
    for (uint32_t lane##_left = (mask), (lane); lane##_left && ((lane) = __builtin_ctz(lane##_left), 1); \
         lane##_left &= lane##_left - 1)

/* A reference build has the slow paths only, and the tests compare the two. */
#ifdef ASYNCCHECK_REFERENCE
enum { HAS_FAST_PATHS = 0 };
#else
enum { HAS_FAST_PATHS = 1 };
#endif

/* Compiles a function for several vector units. The loader picks the best one that the CPU has. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
#define VECTOR_CLONES __attribute__((target_clones("arch=x86-64-v3", "default"), flatten))
#else
#define VECTOR_CLONES
#endif

static inline uint64_t low_mask(uint64_t bits)
{
    return bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX;
}

#endif
