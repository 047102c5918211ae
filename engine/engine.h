/*
 * The engine's two services: rehearse a launch to find its faults, or execute it for its results.
 * It has no global state and prints nothing. A kernel may be used by many threads at once.
 */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "base/strides.h"
#include "engine/analysis/traffic/cost.h"
#include "engine/front/image/elf.h"
#include "engine/front/image/host.h"
#include "engine/front/image/image.h"
#include "engine/front/layout/layout.h"
#include "engine/ir/probe/probe.h"
#include "engine/isa/alu/formats.h"
#include "engine/isa/tensor/tensor_map.h"
#include "engine/rules/launch/launch_rules.h"
#include "engine/rules/report/finding.h"

struct kernel;

/* Parses and decodes a kernel and all that it calls. The module must outlive it. */
struct kernel *kernel_open(struct ptx_module *module, const char *name, unsigned device_arch, struct reason *why);
void kernel_close(struct kernel *kernel);
/*
 * Frees the decoded code of a kernel that no thread is using, and that no finding points into. Until it is restored,
 * it can only be closed, or asked for its body, its size and whether it may poll or print.
 */
void kernel_shed(struct kernel *kernel);
/* Decodes it again if it was shed. One thread at a time. */
bool kernel_restore(struct kernel *kernel, struct reason *why);
size_t kernel_held_bytes(struct kernel *kernel);
const struct shared_layout *kernel_layout(const struct kernel *kernel);
/* Its parameters and launch bounds. */
const struct ptx_body *kernel_body(const struct kernel *kernel);
/* Equal for kernels that are decoded alike, in any process. */
struct digest kernel_digest(const struct kernel *kernel);
/* The mnemonic of an instruction in it that is not modelled, or NULL. A launch that reaches one ends `partial`. */
const char *kernel_unmodelled(const struct kernel *kernel);
/* Hands over its decoded instructions line by line, those of the slice marked with `*`. False if memory ran out. */
bool kernel_dump(struct kernel *kernel, void (*line)(void *context, const char *text), void *context);
/* Whether it has an instruction by which it could wait for another writer of memory. */
bool kernel_may_poll(const struct kernel *kernel);

/* Whether it calls printf. */
bool kernel_prints(const struct kernel *kernel);

/* NULL if it can have none. It lasts until the kernel is shed. */
const struct probe *kernel_probe(struct kernel *kernel);

enum { DEFAULT_BUDGET_STEPS = 32000000 };
/* A launch whose slice reads more device data than this is first tried without it: see engine/ir/worst_case. */
enum { MUCH_DATA_BYTES = 256 << 10 };

enum rehearsed_blocks {
    REHEARSE_CLASSES, /* a leader of each class, which covers them all */
    REHEARSE_SAMPLE,
    REHEARSE_ALL, /* each one, with no budget */
};

struct rehearsal_options {
    enum rehearsed_blocks blocks;
    uint64_t budget_steps; /* warp instructions */
    unsigned jobs;
    bool pedantic;
    uint32_t disabled_rules; /* a bit for each enum rule_id */
    /* After a GPU fault: run as many blocks as the budget allows, and stop at the first fatal finding. */
    bool post_mortem;
    bool expects_to_exceed;      /* the budget, as a launch like it has: only a 16th is spent */
    bool may_probe;              /* what the kernel's probe checks may be left to it */
    uint64_t probe_witness;      /* if not 0, the probe has failed and given this; that block comes first */
    const struct survey *survey; /* or NULL. It looks for no faults */
    struct meter *meter;         /* for kernel_traffic alone */
    bool every_iteration;        /* iterations that repeat are not cut */
    uint32_t schedule_seed;      /* 0 runs warps in order; tests shuffle them with other values */
    /* May be NULL. Whether the user will not be shown a finding, which then must not absorb others. From any thread. */
    bool (*silences)(void *context, const struct finding *finding);
    /* May be NULL. Called now and then, one call at a time, from any thread. */
    void (*progress)(void *context, uint64_t blocks_done, uint64_t blocks_planned);
    void *context; /* of both */
};

/*
 * The bytes [pointer + lowest, pointer + end) hold every access made through a base pointer. If not all blocks were
 * covered, they are the whole of its allocation. Two pointers whose spans overlap must keep their distance, and two
 * whose spans do not must stay apart.
 */
struct pointer_use {
    uint32_t argument_offset;
    int64_t lowest, end;
    int64_t written_lowest, written_end; /* of the writes among them; equal if there are none */
    bool is_read;
    bool is_detailed; /* its allocation had unwritten bytes, so `touched` says more */
};

struct byte_set {
    const struct strided *at;
    size_t count;
};

enum { DATA_RANGE_BYTES = 64 << 10 };

/* Device bytes that a rehearsal has read, at most that many. */
struct data_range {
    uint64_t address, size_bytes;
    const uint8_t *bytes;
};

struct rehearsal {
    enum verdict verdict;
    const char *reason;             /* what was left unchecked, also beside VERDICT_HAZARD; or NULL */
    const struct finding *findings; /* ranked, one for each cause */
    size_t finding_count;
    uint64_t blocks_covered;          /* that the verdict speaks for */
    uint64_t blocks_rehearsed, steps; /* the latter of all passes */

    bool is_whole; /* every block was followed to its end */
    bool exceeded_budget;
    /* In a survey, all its accesses. Else its writes to allocations with unwritten bytes, and the last two kinds. */
    struct byte_set touched[TOUCHED_KINDS];
    bool touched_is_inexact; /* they were too many to list */
    bool waits_for_flags;    /* in global memory, which work on another stream may raise */
    bool triggers_first;     /* every thread lets the dependent launch start before it waits for its own dependency */
    bool raises_flags;       /* it has a fence, a strong store or an atomic that could tell the host of its progress */

    /* What the verdict rests on, for the cache. */
    bool read_unwritten;           /* it holds only while just these bytes are */
    bool needs_probe;              /* it holds only if the probe passes */
    bool read_device_data;         /* `read` was called: it holds only for the same bytes, */
    const struct data_range *data; /* which are these; NULL if they are too many, or not all could be read */
    size_t data_count;
    const uint8_t *argument_use; /* enum argument_use for each byte */
    const struct pointer_use *pointers;
    size_t pointer_count;
    /* Allocations reached other than through a base pointer (by value, tensor map or symbol): they must stay as is. */
    const struct allocation *pinned;
    size_t pinned_count;
    /* Unless it has this, it holds wherever the allocations lie that its base pointers, maps and variables lead to. */
    bool rests_on_addresses;
    const struct ptx_variable *const *variables; /* all that the device was asked for */
    size_t variable_count;
};

/* Never fails: trouble ends as VERDICT_PARTIAL. The result lives in `arena`, and may point into the kernel. */
struct rehearsal kernel_rehearse(struct kernel *kernel, const struct launch *launch, const struct device_view *device,
                                 const struct rehearsal_options *options, struct arena *arena);

struct traffic_report {
    const struct traffic *lines; /* the worst first */
    size_t count;
    const char *gap; /* why it could not be measured, or NULL */
};

/* Of the options, only the jobs and the progress matter. The result lives as a rehearsal's does. */
struct traffic_report kernel_traffic(struct kernel *kernel, const struct launch *launch,
                                     const struct device_view *device, const struct rehearsal_options *options,
                                     struct arena *arena);
/* Negative if the first has more transactions to spare. */
int traffic_compare(const struct traffic *a, const struct traffic *b);

/*
 * Runs every block with real results. Device addresses are this process's own: the bytes of each allocation that
 * `find` gives are read and written in place. On a fault, `why` says what happened and where.
 */
enum gpu_fault kernel_execute(struct kernel *kernel, const struct launch *launch, const struct device_view *device,
                              unsigned jobs, struct reason *why);

#endif
