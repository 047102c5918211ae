/* Values as the interpreter holds them: with what is known of them, what they point into, and what has tainted them. */
#ifndef ENGINE_INTERP_VALUES_H
#define ENGINE_INTERP_VALUES_H

#include "engine/interp/causes.h"
#include "engine/ir/code.h"

/*
 * Each lane of a register says which variable or allocation it derives from. After these few come the shared variables,
 * the pointer arguments and the symbols, and then the allocations that pointers in memory lead to.
 */
typedef uint16_t provenance_id;
enum { PROVENANCE_NONE, PROVENANCE_WILD, PROVENANCE_RESERVED_SHARED, FIRST_SHARED_PROVENANCE };

/* The bits of a register that are tainted, and for each lane by what. */
struct taint {
    struct lanes bits;
    const struct causes *causes[WARP_LANES];
};

struct reg {
    struct lanes value;
    provenance_id provenance[WARP_LANES]; /* meaningful if `rooted` */
    struct taint *taint;                  /* meaningful in the `suspect` lanes */
    uint32_t unknown, suspect;
    uint32_t flight; /* the wgmma or tcgen05.ld that writes it, counted from 1 */
    bool uniform;    /* all lanes are equal, so that one computation will do */
    bool rooted;
};

static inline provenance_id provenance_of(const struct reg *reg, unsigned lane)
{
    return reg->rooted ? reg->provenance[lane] : PROVENANCE_NONE;
}

static inline uint32_t first_lane(uint32_t mask)
{
    return __builtin_ctz(mask);
}

enum { PROVENANCE_WORD_BYTES = 4 };

/* Up to MAX_ACCESS_BYTES on their way between memory and registers. The masks have a bit for each byte. */
struct datum {
    uint8_t value[MAX_ACCESS_BYTES], taint[MAX_ACCESS_BYTES];
    uint32_t unknown, suspect;
    const struct causes *causes;
    uint8_t rooted; /* a bit for each word that has a provenance */
    provenance_id provenances[MAX_ACCESS_BYTES / PROVENANCE_WORD_BYTES];
};

static inline uint32_t datum_bytes(uint64_t offset, uint64_t count)
{
    return (uint32_t)(((UINT64_C(1) << count) - 1) << offset);
}

#endif
