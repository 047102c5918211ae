/* The memory that the device can reach. Device addresses are this process's own. */
#ifndef VIRTUAL_DRIVER_MEMORY_REGIONS_H
#define VIRTUAL_DRIVER_MEMORY_REGIONS_H

#include "virtual/driver/core/driver.h"

enum region_kind {
    REGION_DEVICE,
    REGION_MANAGED,
    REGION_PINNED,
    REGION_REGISTERED, /* the program's own pages */
    REGION_MAPPED,     /* by cuMemMap */
    REGION_HEAP,       /* all that malloc in kernels draws on */
};

struct region {
    uint64_t base, size_bytes;
    enum region_kind kind;
    CUcontext owner;                        /* NULL if it outlives contexts */
    bool is_variable;                       /* of a module */
    CUmemoryPool pool;                      /* or NULL */
    bool of_graph;                          /* allocated by a node: it lasts as long as its context */
    bool is_held;                           /* of a graph: its node has run, and it has not been freed since */
    unsigned flags;                         /* of host memory; of a mapping, its CUmemAccess_flags */
    uint64_t reserved_base, reserved_bytes; /* what it was mapped into, or else itself */
    unsigned long long id;
    bool freed;
    struct region *next_dropped; /* during regions_drop */
    /* Under --check-only: skipped work may have written it, apart from the bytes [known_start, known_end). */
    bool unknown;
    uint64_t known_start, known_end;
    unsigned long long last_skipped_launch;
};

static inline bool region_on_host(const struct region *region)
{
    return region->kind == REGION_PINNED || region->kind == REGION_REGISTERED;
}

static inline bool region_shared_with_host(const struct region *region)
{
    return region_on_host(region) || region->kind == REGION_MANAGED;
}

/* New zeroed memory, with a gap on both sides. NULL if the device or the host has too little. */
struct region *region_allocate(enum region_kind kind, uint64_t size_bytes, CUcontext owner);
/* Memory that exists already. NULL if it overlaps a region. */
struct region *region_adopt(enum region_kind kind, uint64_t base, uint64_t size_bytes, CUcontext owner);
/* Zeroes much of a device allocation by giving its pages back. False if the caller must write the zeros. */
bool region_clear(uint64_t address, uint64_t size_bytes);
void region_free(struct region *region);
/* The same for one that may have come from a pool. It is in calls/pools.c. */
void pool_free(struct region *region);
void regions_drop(CUcontext owner);
uint64_t regions_device_bytes(void);
bool regions_shared_with_host(void); /* whether any is */

/* The live region that holds `address`, or NULL. */
struct region *region_at(uint64_t address);
/* The same, but it may also be one that was freed lately. */
struct region *region_ever_at(uint64_t address);
/* The ends of the accessible memory that a region is part of: mappings that adjoin count as one. */
uint64_t region_start(const struct region *region);
uint64_t region_reach(const struct region *region);
bool regions_hold(uint64_t address, uint64_t size_bytes);

/* 0 if the heap is full. */
uint64_t heap_allocate(CUcontext owner, uint64_t size_bytes);
void heap_free(CUcontext owner, uint64_t address);

#endif
