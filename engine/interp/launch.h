/* A launch, and the device that it is made on. */
#ifndef ENGINE_INTERP_LAUNCH_H
#define ENGINE_INTERP_LAUNCH_H

#include "base/strides.h"
#include "base/written.h"
#include "engine/front/ptx/ptx.h"
#include "engine/interp/touch.h"
#include "engine/isa/tensor/tensor_map.h"
#include "engine/isa/texture/texture.h"

/* How a launch ends on a GPU. */
enum gpu_fault {
    FAULT_NONE,
    /* Raised by the launch call. */
    FAULT_INVALID_VALUE,
    FAULT_OUT_OF_RESOURCES,
    FAULT_INVALID_CLUSTER,
    FAULT_COOPERATIVE_TOO_LARGE,
    /* Raised while the kernel runs. */
    FAULT_MISALIGNED,
    FAULT_ILLEGAL_ADDRESS,
    FAULT_ILLEGAL_INSTRUCTION,
    FAULT_TRAP,
    FAULT_ASSERT,
    FAULT_HANG,
    /* The interpreter's own: it met something that it does not model, or ran out of memory. */
    FAULT_UNSUPPORTED,
};

/* A launch that the launch rules have passed. */
struct launch {
    uint32_t grid[3], block[3], cluster[3]; /* each at least 1 */
    uint32_t dynamic_shared_bytes;
    bool cooperative, explicit_cluster;
    const uint8_t *arguments; /* the kernel's param_bytes, laid out by param_offset */
    uint32_t sm_count;
    uint32_t registers; /* of each thread; 0 if not known */

    uint32_t resident_blocks; /* how many of its blocks the device can hold at once */
};

struct allocation {
    uint64_t base, size_bytes;
    uint64_t reservation;                /* if not 0, a pointer may step between all allocations that have the same */
    const struct written_bytes *written; /* NULL if all its bytes count as written */
    bool freed;
    bool is_written;      /* by the launch; only in what a rehearsal returns */
    bool outside_writers; /* host, managed, peer or IPC memory: others may write it while the kernel runs */
};

/* The device as the engine sees it. Calls are made one at a time, but from any thread. */
struct device_view {
    void *context;
    /* The live allocation that holds `address`, else a freed one that held it and has not been mapped again. */
    bool (*find)(void *context, uint64_t address, struct allocation *found);
    /* Rehearsal only. Copies bytes of one live allocation as the kernel will find them; false if not knowable. */
    bool (*read)(void *context, uint64_t address, void *out, size_t size_bytes);
    /* The address of a .global or .const variable. If false, a rehearsal uses its initial value. */
    bool (*variable)(void *context, const struct ptx_variable *variable, uint64_t *address);
    /* What the driver's TENSOR_MAP_BYTES opaque bytes stand for. Not needed for those of tensor_map_pack. */
    bool (*tensor_map)(void *context, const uint8_t *opaque, struct tensor_map *map);
    /*
     * Rehearsal only, and may be NULL. Steps through the live texture objects: just `object`, or all if that is 0.
     * Returns the one that follows `after`, which is 0 at first, with its global bytes, of which an array has none; or
     * 0.
     */
    uint64_t (*viewed)(void *context, uint64_t object, uint64_t after, struct strided *bytes);
    /* Execution only: the device's printf (stream 1) and failed assertions (stream 2). */
    void (*print)(void *context, int stream, const char *text, size_t length);
    /* Execution only: the device's malloc and free. */
    uint64_t (*heap_allocate)(void *context, uint64_t size_bytes);
    void (*heap_free)(void *context, uint64_t address);
    /* Execution only, and may be NULL. What a texture or surface object stands for, or NULL. */
    const struct texture *(*texture)(void *context, uint64_t object);
    /* Execution only, and may be NULL. Called again and again while the launch waits for memory that others write. */
    void (*waiting)(void *context);
    /* Rehearsal only, and may be NULL. True only if an access to this address is certain to fault. */
    bool (*unmapped)(void *context, uint64_t address);
};

/* How a verdict depends on one byte of the arguments. */
enum argument_use {
    ARGUMENT_UNUSED,
    /*
     * One of the 8 bytes of a pointer into an allocation that served only as a base. The verdict holds for any
     * pointer with the same bits under POINTER_LOW_BITS, at least the room given in its `struct pointer_use` within a
     * live allocation, and the same overlaps with the others: see there.
     */
    ARGUMENT_BASE,
    /* For the rest it holds only for the same byte. */
    ARGUMENT_PINNED_BASE, /* as a base, but its allocation is also reached otherwise */
    ARGUMENT_MAP,         /* of a tensor map that served only as one */
    ARGUMENT_VALUE,
};

enum { POINTER_LOW_BITS = 0xff };

#endif
