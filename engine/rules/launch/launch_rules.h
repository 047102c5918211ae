/* The launch rules: what a launch's geometry alone shows, given the limits of the device and of the kernel. */
#ifndef ENGINE_RULES_LAUNCH_LAUNCH_RULES_H
#define ENGINE_RULES_LAUNCH_LAUNCH_RULES_H

#include "base/reason.h"
#include "engine/rules/report/finding.h"

/* As the program asked for it. */
struct launch_shape {
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared_bytes;
    uint32_t cooperative; /* 0 or 1; as wide as the rest, so that the structure has no padding */
    uint32_t cluster[3];  /* all 0 if the launch names none */
};

struct device_limits {
    uint32_t max_grid[3], max_block[3], max_threads;
    uint32_t sm_count, registers_per_block;
    uint32_t shared_default_bytes, shared_opt_in_bytes; /* of a block, static and dynamic together */
    bool has_clusters;
};

/* 0 where there is no such limit, or it is not known. */
struct kernel_limits {
    uint32_t registers, static_shared_bytes;
    uint32_t max_dynamic_shared_bytes; /* always known */
    uint32_t max_threads;              /* what its registers and launch bounds together allow */
    uint32_t required_block[3], required_cluster[3];
    uint32_t max_cluster_blocks;
    bool needs_cluster, allows_large_cluster;
    bool grid_counts_clusters; /* .blocksareclusters */
};

enum limiter { LIMITER_UNKNOWN, LIMITER_THREADS, LIMITER_REGISTERS, LIMITER_SHARED, LIMITER_BLOCKS, LIMITER_CLUSTERS };

struct occupancy {
    uint32_t blocks_per_sm;
    uint64_t resident_blocks; /* on the whole device; 0 if not known */
    enum limiter limiter;
};

struct launch_facts {
    struct launch_shape shape;
    struct device_limits device;
    struct kernel_limits kernel;
    struct occupancy occupancy;
};

/* A finding and the text that it points to. It cannot be copied. */
struct launch_fault {
    struct finding finding;
    struct reason message, note, help;
    const char *notes[1];
    struct residency_picture residency;
};

/* True, with the first rule that is broken in `fault`, if the driver will not take the launch. */
bool launch_breaks_rule(const struct launch_facts *facts, struct launch_fault *fault);

/*
 * Makes facts->shape the shape that runs, once: a block of one thread stands for the kernel's required block, and a
 * grid may count clusters.
 */
void launch_apply_directives(struct launch_facts *facts);
/* The cluster that the launch runs with, from its attribute or its kernel. False, and 1x1x1, if it has none. */
bool launch_cluster(const struct launch_shape *shape, const struct kernel_limits *kernel, uint32_t cluster[3]);
/* x * y * z, or UINT64_MAX if that overflows. */
uint64_t launch_volume(const uint32_t dimensions[3]);
/* "shared memory"; NULL for LIMITER_UNKNOWN. */
const char *limiter_name(enum limiter limiter);

#endif
