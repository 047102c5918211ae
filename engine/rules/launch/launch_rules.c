/* launch-shape, shared-limit and coop-grid-too-large. Each check is true if it found its fault. */
#include "engine/rules/launch/launch_rules.h"

#include <inttypes.h>
#include <string.h>

enum { PORTABLE_CLUSTER_BLOCKS = 8, LARGEST_CLUSTER_BLOCKS = 16 };
/* Registers go to a warp in steps of 8 a thread, from one of an SM's 4 partitions. */
enum { REGISTER_STEP = 8, THREADS_PER_PARTITION_ROUND = 4 * 32 };

#define XYZ "(%" PRIu32 ",%" PRIu32 ",%" PRIu32 ")"
#define XYZ_OF(dimensions) (dimensions)[0], (dimensions)[1], (dimensions)[2]

static const char axes[] = "xyz";

uint64_t launch_volume(const uint32_t dimensions[3])
{
    uint64_t volume;
    return __builtin_mul_overflow((uint64_t)dimensions[0] * dimensions[1], dimensions[2], &volume) ? UINT64_MAX
                                                                                                   : volume;
}

static bool is_given(const uint32_t dimensions[3])
{
    return dimensions[0] || dimensions[1] || dimensions[2];
}

static bool differ(const uint32_t a[3], const uint32_t b[3])
{
    return memcmp(a, b, 3 * sizeof *a) != 0;
}

void launch_apply_directives(struct launch_facts *facts)
{
    if (launch_volume(facts->shape.block) == 1 && is_given(facts->kernel.required_block))
        memcpy(facts->shape.block, facts->kernel.required_block, sizeof facts->shape.block);
    uint32_t cluster[3];
    launch_cluster(&facts->shape, &facts->kernel, cluster);
    for (int axis = 0; facts->kernel.grid_counts_clusters && axis < 3; axis++)
        if (__builtin_mul_overflow(facts->shape.grid[axis], cluster[axis], &facts->shape.grid[axis]))
            facts->shape.grid[axis] = UINT32_MAX;
}

bool launch_cluster(const struct launch_shape *shape, const struct kernel_limits *kernel, uint32_t cluster[3])
{
    const uint32_t *chosen = is_given(shape->cluster) ? shape->cluster : kernel->required_cluster;
    for (int axis = 0; axis < 3; axis++)
        cluster[axis] = is_given(chosen) ? chosen[axis] : 1;
    return is_given(chosen);
}

const char *limiter_name(enum limiter limiter)
{
    static const char *const names[] = {
        [LIMITER_THREADS] = "threads", [LIMITER_REGISTERS] = "registers", [LIMITER_SHARED] = "shared memory",
        [LIMITER_BLOCKS] = "blocks",   [LIMITER_CLUSTERS] = "clusters",
    };
    return names[limiter];
}

static bool found(struct launch_fault *fault, enum rule_id rule, enum gpu_fault raised)
{
    fault->notes[0] = fault->note.text;
    fault->finding = (struct finding){
        .rule = rule,
        .severity = SEVERITY_ERROR,
        .fault = raised,
        .message = fault->message.text,
        .notes = fault->notes,
        .note_count = fault->note.text[0] != '\0',
        .help = fault->help.text,
        .count = 1,
        .residency = rule == RULE_COOP_GRID_TOO_LARGE ? &fault->residency : NULL,
    };
    return true;
}

static bool check_extents(const char *what, const uint32_t asked[3], const uint32_t most[3], const char *if_too_large,
                          struct launch_fault *fault)
{
    for (int axis = 0; axis < 3; axis++) {
        if (asked[axis] == 0) {
            reason_set(&fault->message, "the %s " XYZ " is empty: its %c dimension is 0", what, XYZ_OF(asked),
                       axes[axis]);
            reason_set(&fault->help, "skip the launch when there is no work, and round divisions up: (n + d - 1) / d");
            return found(fault, RULE_LAUNCH_SHAPE, FAULT_INVALID_VALUE);
        }
        if (asked[axis] > most[axis]) {
            reason_set(&fault->message, "the %s " XYZ " is too large: its %c dimension can be at most %" PRIu32, what,
                       XYZ_OF(asked), axes[axis], most[axis]);
            if (asked[axis] > INT32_MAX)
                reason_set(&fault->note, "as a signed number, it is %" PRId32, (int32_t)asked[axis]);
            reason_set(&fault->help, "%s", if_too_large);
            return found(fault, RULE_LAUNCH_SHAPE, FAULT_INVALID_VALUE);
        }
    }
    return false;
}

static bool check_grid(const struct launch_facts *facts, struct launch_fault *fault)
{
    return check_extents("grid", facts->shape.grid, facts->device.max_grid,
                         "put the longest dimension in x, or let each block loop over several tiles", fault);
}

static bool check_block(const struct launch_facts *facts, struct launch_fault *fault)
{
    static const char help[] = "use a smaller block and more of them; the order is <<<grid, block>>>";
    const uint32_t *block = facts->shape.block;
    if (check_extents("block", block, facts->device.max_block, help, fault))
        return true;
    if (launch_volume(block) <= facts->device.max_threads)
        return false;
    reason_set(&fault->message, "the block " XYZ " has %" PRIu64 " threads, and the device allows %" PRIu32,
               XYZ_OF(block), launch_volume(block), facts->device.max_threads);
    reason_set(&fault->help, "%s", help);
    return found(fault, RULE_LAUNCH_SHAPE, FAULT_INVALID_VALUE);
}

static bool check_required_block(const struct launch_facts *facts, struct launch_fault *fault)
{
    const uint32_t *required = facts->kernel.required_block;
    if (!is_given(required) || !differ(required, facts->shape.block) || launch_volume(facts->shape.block) == 1)
        return false;
    reason_set(&fault->message, "the block is " XYZ ", and the kernel was compiled for exactly " XYZ,
               XYZ_OF(facts->shape.block), XYZ_OF(required));
    reason_set(&fault->help, "launch it with the block " XYZ, XYZ_OF(required));
    return found(fault, RULE_LAUNCH_SHAPE, FAULT_INVALID_VALUE);
}

static uint64_t round_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step * step;
}

/* To the driver, a cooperative launch of which not one block fits is simply too large. */
static enum gpu_fault unless_cooperative(const struct launch_facts *facts, enum gpu_fault raised)
{
    return facts->shape.cooperative ? FAULT_COOPERATIVE_TOO_LARGE : raised;
}

static bool check_kernel_threads(const struct launch_facts *facts, struct launch_fault *fault)
{
    const struct kernel_limits *kernel = &facts->kernel;
    uint64_t threads = launch_volume(facts->shape.block);
    if (!kernel->max_threads || threads <= kernel->max_threads)
        return false;
    uint64_t served = round_up(threads, THREADS_PER_PARTITION_ROUND);
    uint64_t needed = served * round_up(kernel->registers, REGISTER_STEP);
    if (needed <= facts->device.registers_per_block) {
        reason_set(&fault->message, "the block has %" PRIu64 " threads, and the kernel's launch bounds allow %" PRIu32,
                   threads, kernel->max_threads);
        reason_set(&fault->help, "launch at most %" PRIu32 " threads, or declare __launch_bounds__(%" PRIu64 ")",
                   kernel->max_threads, threads);
        return found(fault, RULE_LAUNCH_SHAPE, FAULT_INVALID_VALUE);
    }
    reason_set(&fault->message,
               "%" PRIu64 " threads of %" PRIu32 " registers each do not fit in a block: this kernel can have %" PRIu32,
               threads, kernel->registers, kernel->max_threads);
    reason_set(&fault->note, "as they are allocated, they take %" PRIu64 " registers, and a block has %" PRIu32, needed,
               facts->device.registers_per_block);
    reason_set(&fault->help,
               "launch at most %" PRIu32 " threads, or declare __launch_bounds__(%" PRIu64
               ") so that the compiler keeps to %" PRIu64 " registers",
               kernel->max_threads, threads,
               facts->device.registers_per_block / served / REGISTER_STEP * REGISTER_STEP);
    return found(fault, RULE_LAUNCH_SHAPE, unless_cooperative(facts, FAULT_OUT_OF_RESOURCES));
}

static bool check_shared(const struct launch_facts *facts, struct launch_fault *fault)
{
    const struct device_limits *device = &facts->device;
    uint32_t dynamic = facts->shape.dynamic_shared_bytes, fixed = facts->kernel.static_shared_bytes;
    uint32_t allowed = facts->kernel.max_dynamic_shared_bytes;
    uint64_t total = (uint64_t)dynamic + fixed;
    if (dynamic <= allowed)
        return false;
    if (total > device->shared_opt_in_bytes) {
        reason_set(&fault->message,
                   "the block needs %" PRIu64 " bytes of shared memory (%" PRIu32 " dynamic + %" PRIu32
                   " static), and the device allows %" PRIu32,
                   total, dynamic, fixed, device->shared_opt_in_bytes);
        reason_set(&fault->help, "use smaller tiles or fewer stages, to ask for at most %" PRIu32 " dynamic bytes",
                   device->shared_opt_in_bytes - fixed);
        return found(fault, RULE_SHARED_LIMIT, unless_cooperative(facts, FAULT_INVALID_VALUE));
    }
    reason_set(&fault->message,
               "the launch asks for %" PRIu32 " bytes of dynamic shared memory, and the kernel's limit is %" PRIu32,
               dynamic, allowed);
    if (allowed + fixed == device->shared_default_bytes)
        reason_set(&fault->note,
                   "without an opt-in a block has %" PRIu32 " bytes, and this kernel's %" PRIu32
                   " static bytes count towards them",
                   device->shared_default_bytes, fixed);
    else
        reason_set(&fault->note, "the program set that limit, and the latest setting holds");
    reason_set(&fault->help,
               "before the launch, call cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, "
               "%" PRIu32 ")",
               dynamic);
    return found(fault, RULE_SHARED_LIMIT, unless_cooperative(facts, FAULT_INVALID_VALUE));
}

static bool check_cluster_choice(const struct launch_facts *facts, struct launch_fault *fault)
{
    const uint32_t *asked = facts->shape.cluster, *required = facts->kernel.required_cluster;
    if (is_given(asked) && !facts->device.has_clusters && launch_volume(asked) != 1) {
        reason_set(&fault->message, "the launch asks for the cluster " XYZ ", and this device has no clusters",
                   XYZ_OF(asked));
        reason_set(&fault->help, "ask for clusters only on compute capability 9.0 and later");
    } else if (is_given(asked) && is_given(required) && differ(asked, required)) {
        reason_set(&fault->message, "the launch asks for the cluster " XYZ ", and the kernel requires " XYZ,
                   XYZ_OF(asked), XYZ_OF(required));
        reason_set(&fault->help, "drop the launch's cluster attribute, or make it agree with __cluster_dims__");
    } else if (facts->kernel.needs_cluster && !is_given(asked) && !is_given(required)) {
        reason_set(&fault->message, "the kernel must run in clusters, and the launch gives no cluster size");
        reason_set(&fault->help, "launch it by cudaLaunchKernelEx, with cudaLaunchAttributeClusterDimension");
    } else {
        return false;
    }
    return found(fault, RULE_LAUNCH_SHAPE, FAULT_INVALID_CLUSTER);
}

static bool check_cluster_size(const struct launch_facts *facts, struct launch_fault *fault)
{
    uint32_t cluster[3];
    launch_cluster(&facts->shape, &facts->kernel, cluster);
    uint64_t blocks = launch_volume(cluster);
    uint32_t most = facts->kernel.allows_large_cluster ? LARGEST_CLUSTER_BLOCKS : PORTABLE_CLUSTER_BLOCKS;
    bool bounded = facts->kernel.max_cluster_blocks && facts->kernel.max_cluster_blocks < most;
    if (bounded)
        most = facts->kernel.max_cluster_blocks;
    if (blocks && blocks <= most)
        return false;
    reason_set(&fault->message, "the cluster " XYZ " has %" PRIu64 " blocks, and %s 1 to %" PRIu32, XYZ_OF(cluster),
               blocks, bounded ? "the kernel's launch bounds allow" : "this kernel can have", most);
    if (blocks && blocks <= LARGEST_CLUSTER_BLOCKS && !bounded)
        reason_set(&fault->help, "use a smaller cluster, or set cudaFuncAttributeNonPortableClusterSizeAllowed");
    else
        reason_set(&fault->help, "use a cluster of 1 to %" PRIu32 " blocks, with 1 for each unused dimension", most);
    return found(fault, RULE_LAUNCH_SHAPE, FAULT_INVALID_CLUSTER);
}

static bool check_whole_clusters(const struct launch_facts *facts, struct launch_fault *fault)
{
    const uint32_t *grid = facts->shape.grid;
    uint32_t cluster[3];
    launch_cluster(&facts->shape, &facts->kernel, cluster);
    for (int axis = 0; axis < 3; axis++) {
        if (grid[axis] % cluster[axis] == 0)
            continue;
        reason_set(&fault->message, "the grid " XYZ " is not a whole number of clusters of " XYZ, XYZ_OF(grid),
                   XYZ_OF(cluster));
        reason_set(&fault->help, "round the grid's %c dimension up to %" PRIu64 ", and let the spare blocks do no work",
                   axes[axis], round_up(grid[axis], cluster[axis]));
        return found(fault, RULE_LAUNCH_SHAPE, FAULT_INVALID_CLUSTER);
    }
    return false;
}

static void describe_limiter(const struct launch_facts *facts, struct reason *note)
{
    const char *limiter = limiter_name(facts->occupancy.limiter);
    reason_set(note,
               "%s%s%seach block has %" PRIu64 " threads of %" PRIu32 " registers, and %" PRIu32 " static + %" PRIu32
               " dynamic bytes of shared memory",
               limiter ? "limited by " : "", limiter ? limiter : "", limiter ? ": " : "",
               launch_volume(facts->shape.block), facts->kernel.registers, facts->kernel.static_shared_bytes,
               facts->shape.dynamic_shared_bytes);
}

static bool check_residency(const struct launch_facts *facts, struct launch_fault *fault)
{
    const struct occupancy *occupancy = &facts->occupancy;
    uint64_t asked = launch_volume(facts->shape.grid), resident = occupancy->resident_blocks;
    if (!facts->shape.cooperative || !resident || asked <= resident)
        return false;
    uint32_t cluster[3];
    struct reason product;
    if (launch_cluster(&facts->shape, &facts->kernel, cluster))
        reason_set(&product, "%" PRIu64 " clusters x %" PRIu64 " blocks per cluster", resident / launch_volume(cluster),
                   launch_volume(cluster));
    else
        reason_set(&product, "%" PRIu32 " SMs x %" PRIu32 " block%s per SM", facts->device.sm_count,
                   occupancy->blocks_per_sm, occupancy->blocks_per_sm == 1 ? "" : "s");
    reason_set(&fault->message,
               "a cooperative launch asks for %" PRIu64 " blocks, and only %" PRIu64 " can be resident (%s)", asked,
               resident, product.text);
    describe_limiter(facts, &fault->note);
    reason_set(&fault->help,
               "launch at most %" PRIu64 " blocks and cover the work with a grid-stride loop; if values are held "
               "across `grid.sync()`, such a loop would corrupt them: use two launches, or work out of place",
               resident);
    fault->residency = (struct residency_picture){asked, resident, facts->device.sm_count, occupancy->blocks_per_sm};
    return found(fault, RULE_COOP_GRID_TOO_LARGE, FAULT_COOPERATIVE_TOO_LARGE);
}

bool launch_breaks_rule(const struct launch_facts *facts, struct launch_fault *fault)
{
    fault->note.text[0] = '\0';
    /* In the driver's order. Each may rely on those before it. */
    return check_grid(facts, fault) || check_block(facts, fault) || check_required_block(facts, fault) ||
           check_cluster_choice(facts, fault) || check_cluster_size(facts, fault) ||
           check_whole_clusters(facts, fault) || check_shared(facts, fault) || check_kernel_threads(facts, fault) ||
           check_residency(facts, fault);
}
