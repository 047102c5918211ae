/* What all blocks of one launch share: its constants, and the memory that its pointers lead to. */
#ifndef ENGINE_INTERP_LAUNCH_STATE_H
#define ENGINE_INTERP_LAUNCH_STATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/table.h"
#include "engine/interp/launch.h"
#include "engine/interp/values.h"
#include "engine/ir/program.h"

/* Generic addresses of the other state spaces: a window's base plus the address within it. No allocation lies here. */
#define SHARED_WINDOW UINT64_C(0xfff1000000000000)
#define LOCAL_WINDOW UINT64_C(0xfff2000000000000)
#define PARAM_WINDOW UINT64_C(0xfff3000000000000)
#define SYNTHETIC_BASE UINT64_C(0xfff4000000000000)
#define WINDOW_MASK UINT64_C(0xffffffff00000000)
/* A thread's stack starts at this local address. As on a GPU, a pointer to just before it does not wrap. */
#define LOCAL_START UINT64_C(0x800000)
/* Below this, an address is a null pointer plus an offset. */
#define NULL_LIMIT UINT64_C(0x400000)

/* No allocation lies above this. */
#define USER_SPACE_END (UINT64_C(1) << 57)
/*
 * The top byte of a shared address is 0 for the block's own memory, else a rank in the cluster plus 1. Kernels for
 * pairs find their peer by flipping a bit there, so in them it is the rank itself, as on a GPU.
 */
enum { RANK_SHIFT = 24, OFFSET_MASK = (1 << RANK_SHIFT) - 1 };

enum { PROVENANCES_PER_PAGE = 256, PROVENANCE_PAGES = 256 };

/* An allocation that the launch has reached. */
struct region {
    struct allocation allocation;
    uint8_t *own_bytes; /* if the engine made it up: its initial contents */
    atomic_bool read, written;
    bool tracked; /* both read and written: reads go through the overlay, and are searched for races */
    bool pinned;  /* reached other than through a base pointer */
    _Atomic provenance_id loaded_provenance;
    _Atomic uint64_t constant; /* the source of the first that is stored in it */
    atomic_bool has_other_writes;
    struct table pages; /* those fetched so far */
};

struct provenance {
    const struct shared_variable *variable; /* or */
    const struct local_array *local_array;  /* or */
    struct region *region;
    uint64_t pointer;
    uint32_t argument_offset; /* or NONE, and then: */
    const struct ptx_variable *symbol;
    bool is_no_end; /* it reaches its own allocation, so it is not the end of one that lies just before */
    bool is_loaded; /* from memory, or from a tensor map */
};

enum { ATOMIC_LOCKS = 16 };

struct launch_state {
    const struct code *code;
    const struct launch *launch;
    const struct device_view *device;

    bool executing; /* on real memory, with no observer */
    uint32_t schedule_seed;

    uint32_t block_threads, block_warps, cluster_blocks;
    uint32_t clusters[3]; /* clusters along each axis */
    uint64_t cluster_count;
    uint32_t shared_end;
    uint32_t tensor_start, on_chip_end; /* a block's tensor memory, if it has any, is kept after its shared memory */

    struct reg *constants; /* in a kernel for pairs, a set for each rank */
    struct provenance *provenance_pages[PROVENANCE_PAGES];
    uint32_t provenance_count;
    uint32_t named_provenances;          /* all but the loaded ones */
    provenance_id *argument_provenances; /* for each 8 bytes of the arguments */
    struct region *workspace;            /* of grid.sync() */
    atomic_uchar *argument_use;
    atomic_bool used_bare_address; /* an allocation was sought by an address that derives from no pointer to it */

    struct {
        _Alignas(64) pthread_spinlock_t lock;
    } atomic_locks[ATOMIC_LOCKS]; /* by address, for an execution's atomics */

    pthread_mutex_t lock; /* over the rest, and over calls to the device */
    struct arena arena;
    struct table regions, variables;
    LIST(const struct ptx_variable *) asked_variables;
    bool read_device, lacks_data;
    /* If not 0, no more pages are fetched once so many of the device's bytes have been used, and the flag is raised. */
    uint64_t data_limit_bytes;
    atomic_bool is_at_data_limit;
    uint32_t fetched_pages;
};

/* False if memory ran out. The fields of the first paragraph must be set. */
bool launch_open(struct launch_state *state);
void launch_close(struct launch_state *state);

/* The region that holds `address`, live or freed, or NULL. */
struct region *launch_region(struct launch_state *state, uint64_t address, bool pin);
/* For a pointer into the region that was found in memory. PROVENANCE_NONE if there is no room for another. */
provenance_id launch_provenance_of(struct launch_state *state, struct region *region);
/* Whether an access to an address in no region is certain to fault. */
bool launch_is_unmapped(struct launch_state *state, uint64_t address);

static inline const struct provenance *launch_provenance(const struct launch_state *state, provenance_id id)
{
    return &state->provenance_pages[id / PROVENANCES_PER_PAGE][id % PROVENANCES_PER_PAGE];
}

enum { PAGE_BYTES = 64 << 10 };

/* Bytes that the launch starts with. */
struct page {
    const uint8_t *bytes;
    atomic_uint lowest, end; /* of those that have been read */
};

/* Raises `is_at_data_limit` if it is. */
void launch_count_data(struct launch_state *state);
/* The region's page number `number`; NULL if it cannot be known. */
struct page *launch_page(struct launch_state *state, struct region *region, uint64_t number);

static inline const uint8_t *page_read(struct page *page, unsigned offset, unsigned size_bytes)
{
    for (unsigned seen = page->lowest; offset < seen && !atomic_compare_exchange_weak(&page->lowest, &seen, offset);)
        ;
    for (unsigned seen = page->end;
         offset + size_bytes > seen && !atomic_compare_exchange_weak(&page->end, &seen, offset + size_bytes);)
        ;
    return page->bytes + offset;
}

static inline void launch_use_arguments(struct launch_state *state, uint64_t offset, uint32_t size_bytes,
                                        enum argument_use use)
{
    for (atomic_uchar *byte = state->argument_use + offset, *end = byte + size_bytes; byte < end; byte++)
        for (unsigned char seen = atomic_load_explicit(byte, memory_order_relaxed);
             seen < use && !atomic_compare_exchange_weak(byte, &seen, use);)
            ;
}

static inline const struct insn *insn_of(const struct launch_state *state, uint32_t site)
{
    return &state->code->insns.at[site];
}

static inline bool region_holds(const struct region *region, uint64_t address, uint64_t size_bytes)
{
    uint64_t offset = address - region->allocation.base;
    return offset <= region->allocation.size_bytes && size_bytes <= region->allocation.size_bytes - offset;
}

bool launch_has_shared_memory(const struct launch_state *state);
/* The shared variable at an address, or NULL. */
const struct shared_variable *launch_variable_at(const struct launch_state *state, uint32_t address);
uint32_t launch_variable_bytes(const struct launch_state *state, const struct shared_variable *variable);
void launch_block_index(const struct launch_state *state, uint64_t cluster, uint32_t rank, uint32_t index[3]);
void launch_thread_index(const struct launch_state *state, uint32_t thread, uint32_t index[3]);

#endif
