/*
 * The engine's two services: rehearse a launch to find its faults, or execute it for its results.
 * It has no global state and prints nothing. A kernel may be used by many threads at once.
 */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "engine/finding.h"
#include "engine/front/image/elf.h"
#include "engine/front/image/host.h"
#include "engine/front/image/image.h"
#include "engine/front/layout/layout.h"
#include "engine/isa/alu/formats.h"
#include "engine/isa/tensor/tensor_map.h"
#include "engine/launch/launch_rules.h"

struct kernel;

/* Parses and decodes a kernel and all that it calls. The module must outlive it. */
struct kernel *kernel_open(struct ptx_module *module, const char *name, unsigned device_arch, struct reason *why);
void kernel_close(struct kernel *kernel);
/*
 * Frees the decoded code of a kernel that no thread is using, and that no finding points into. Until it is restored,
 * it can only be closed, or asked for its body, its size and whether it may poll.
 */
void kernel_shed(struct kernel *kernel);
/* Decodes it again if it was shed. One thread at a time. */
bool kernel_restore(struct kernel *kernel, struct reason *why);
size_t kernel_held_bytes(struct kernel *kernel);
const struct shared_layout *kernel_layout(const struct kernel *kernel);
/* Its parameters and launch bounds. */
const struct ptx_body *kernel_body(const struct kernel *kernel);
/* The mnemonic of an instruction in it that is not modelled, or NULL. A launch that reaches one ends `partial`. */
const char *kernel_unmodelled(const struct kernel *kernel);
/* Whether it has an instruction by which it could wait for another writer of memory. */
bool kernel_may_poll(const struct kernel *kernel);

/* A launch that the launch rules have passed. */
struct launch {
    uint32_t grid[3], block[3], cluster[3]; /* each at least 1 */
    uint32_t dynamic_shared_bytes;
    bool cooperative, explicit_cluster;
    const uint8_t *arguments; /* the kernel's param_bytes, laid out by param_offset */
    uint32_t sm_count;
    uint32_t resident_blocks; /* how many of its blocks the device can hold at once */
};

struct allocation {
    uint64_t base, size_bytes;
    uint64_t reservation; /* if not 0, a pointer may step between all allocations that have the same */
    bool freed;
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
    /* Execution only: the device's printf (stream 1) and failed assertions (stream 2). */
    void (*print)(void *context, int stream, const char *text, size_t length);
    /* Execution only: the device's malloc and free. */
    uint64_t (*heap_allocate)(void *context, uint64_t size_bytes);
    void (*heap_free)(void *context, uint64_t address);
    /* Execution only, and may be NULL. Called again and again while the launch waits for memory that others write. */
    void (*waiting)(void *context);
    /* Rehearsal only, and may be NULL. True only if an access to this address is certain to fault. */
    bool (*unmapped)(void *context, uint64_t address);
};

enum { DEFAULT_BUDGET_STEPS = 32000000 };

struct rehearsal_options {
    bool all_blocks;       /* also lifts the budget */
    uint64_t budget_steps; /* warp instructions */
    unsigned jobs;
    bool pedantic;
    uint32_t disabled_rules; /* a bit for each enum rule_id */
    /* After a GPU fault: run as many blocks as the budget allows, and stop at the first fatal finding. */
    bool hunt_fault;
    bool every_lap;         /* tests only: laps that repeat are not cut */
    uint32_t schedule_seed; /* 0 runs warps in order; tests shuffle them with other values */
    /* May be NULL. Whether the user will not be shown a finding, which then must not absorb others. From any thread. */
    bool (*silences)(void *context, const struct finding *finding);
    /* May be NULL. Called now and then, one call at a time, from any thread. */
    void (*progress)(void *context, uint64_t blocks_done, uint64_t blocks_planned);
    void *context; /* of both */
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
    ARGUMENT_VALUE,
};

enum { POINTER_LOW_BITS = 0xff };

/*
 * The bytes [pointer + lowest, pointer + end) hold every access made through a base pointer. If the grid was sampled,
 * they are the whole of its allocation. Two pointers whose spans overlap must keep their distance, and two whose spans
 * do not must stay apart.
 */
struct pointer_use {
    uint32_t argument_offset;
    int64_t lowest, end;
};

struct rehearsal {
    enum verdict verdict;
    const char *reason;             /* what was left unchecked, also beside VERDICT_HAZARD; or NULL */
    const struct finding *findings; /* ranked, one for each cause */
    size_t finding_count;
    uint64_t blocks_rehearsed, steps; /* the latter of all passes */

    /* What the verdict rests on, for the cache. */
    bool read_device_data;       /* `read` was called: the verdict holds for this launch only */
    const uint8_t *argument_use; /* enum argument_use for each byte */
    const struct pointer_use *pointers;
    size_t pointer_count;
    /* Allocations reached other than through a base pointer (by value, tensor map or symbol): they must stay as is. */
    const struct allocation *pinned;
    size_t pinned_count;
};

/* Never fails: trouble ends as VERDICT_PARTIAL. The result lives in `arena`, and may point into the kernel. */
struct rehearsal kernel_rehearse(struct kernel *kernel, const struct launch *launch, const struct device_view *device,
                                 const struct rehearsal_options *options, struct arena *arena);

/*
 * Runs every block with real results. Device addresses are this process's own: the bytes of each allocation that
 * `find` gives are read and written in place. On a fault, `why` says what happened and where.
 */
enum gpu_fault kernel_execute(struct kernel *kernel, const struct launch *launch, const struct device_view *device,
                              unsigned jobs, struct reason *why);

#endif
