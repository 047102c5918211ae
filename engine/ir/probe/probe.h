/*
 * A *probe* is a small kernel that the GPU runs just before a launch, in place of rehearsing those loads and assertions
 * that depend on device data. It has only what leads to them, writes nothing of the program's, and checks that each
 * load is aligned and within a given range, and that no assertion fails. A rehearsal without them then often reads no
 * device data at all, and holds for every later launch.
 */
#ifndef ENGINE_IR_PROBE_PROBE_H
#define ENGINE_IR_PROBE_PROBE_H

#include "base/arena.h"
#include "engine/front/ptx/ptx.h"

#define PROBE_NAME "asynccheck_probe"

enum { MAX_PROBE_RANGES = 32, MAX_PROBE_BASES = 4 };

/* Loads of one size through one pointer. That is one of these arguments, of which the others must be mere numbers. */
struct probe_range {
    uint32_t argument_offsets[MAX_PROBE_BASES], argument_count;
    uint32_t size_bytes;
};

/* The probe takes the kernel's own parameters, and then this. */
struct probe_arguments {
    uint64_t witness; /* the address of a word that a failed check sets to 1 + x + 2^32 y + 2^48 z of its block */
    struct {
        uint64_t lowest, room; /* a load may start at this many addresses from there on */
    } ranges[MAX_PROBE_RANGES];
};

struct probe {
    const char *ptx;
    struct probe_range ranges[MAX_PROBE_RANGES];
    uint32_t range_count;
    /* By site. */
    const bool *checks, *runs, *fetches;
    const uint8_t *range_of;
};

struct code;

/* NULL if the kernel has no such loads, or they rest on more than arithmetic. The arena must have an escape. */
const struct probe *probe_build(const struct code *code, struct ptx_target target, struct arena *arena);

/* For probe_build. NULL if memory ran out. */
const char *probe_write(const struct code *code, const struct probe *probe, struct ptx_target target,
                        struct arena *arena);

#endif
