/*
 * The checks between launches. Each piece of work that the program issues marks the bytes that it writes, and is
 * compared with the work in flight that nothing orders it with. Streams are never 0 here.
 */
#ifndef PRELOAD_CHECK_BETWEEN_BETWEEN_H
#define PRELOAD_CHECK_BETWEEN_BETWEEN_H

#include "preload/process/threads.h"
#include "preload/state/graphs/graphs.h"
#include "preload/state/memory/unwritten.h"
#include "preload/work/order.h"

/* issue.c */

/* NULL effects may be any. */
static inline uint64_t launch_identity(const struct thread *self, const struct request *request,
                                       const struct effects *effects)
{
    return effects ? effects_identity(effects, self->arguments) : (uintptr_t)request->context;
}

static inline struct recent_launch *recent_launch_for(struct thread *self, uint64_t identity, uint64_t stream_id)
{
    return &self->launches[(identity + stream_id) * HASH_MULTIPLIER >> (64 - RECENT_LAUNCH_BITS)];
}

/* True if this thread has issued the same launch, and nothing that matters to it has changed. It is then issued. */
static inline bool between_repeat_launch(struct thread *self, const struct request *request,
                                         const struct effects *effects)
{
    const uint64_t identity = launch_identity(self, request, effects);
    const uint64_t stream_id = thread_stream_id(self, request->stream);
    const struct recent_launch *recent = recent_launch_for(self, identity, stream_id);
    if (recent->identity != identity || recent->stream_id != stream_id || recent->epoch != order_epoch ||
        recent->generation != allocations_generation || request->needs_comparing)
        return false;
    atomic_store_explicit(&recent->stream->last_identity, identity, memory_order_relaxed);
    return true;
}

/* The launch whose arguments this thread holds. */
void between_launch(struct request *request, struct effects *effects);
/* Returns a reference to the operation, or NULL. */
struct operation *between_operation(enum operation_kind kind, const struct transfer *transfer, struct stream *stream);
/* Work that may write anything, and that may wait for anything if `is_opaque`. */
void between_unknown_work(CUstream stream, bool is_opaque);
/* Reports what they show, and releases them. `operation` is the new one, if any. */
void between_settle(struct operation *operation, struct suspicions *suspicions);

/* first_use.c */

static inline bool between_has_unwritten(void)
{
    return unwritten_anywhere() || pools_have_fresh;
}

/* Before a launch with a footprint: enters the pools' fresh blocks in the table of unwritten bytes. */
void between_track_fresh(void);
/* The same for the two that a transfer touches. */
void between_track_transfer(const struct transfer *transfer);
/* Marks what a launch with no footprint may write. */
void between_write_unknown(const struct request *request, const struct recent_launch *issued);
/* Compares an operation with the launches that first used its blocks. */
void between_check_first_uses(const struct stream *stream, struct operation *operation);

/* calls.c. Those that take the driver's `result` return it, and do nothing during a capture. */

enum blocking { CALL_ASYNCHRONOUS, CALL_SYNCHRONOUS };

CUresult between_transfer(CUresult result, struct transfer transfer, CUstream stream, enum blocking blocking);
/* Reports a graph's transfer that leaves its allocation, or has outlived it. */
void between_check_bounds(const struct transfer *transfer);
void between_allocate_async(uint64_t address, uint64_t size_bytes, CUstream stream);
/* Before the driver's call. A NULL stream stands for a call that waits for the context. */
void between_free(uint64_t address, CUstream stream);
/* The function may tell the host that the stream has come this far, and may wait for the host. */
void between_host_function(CUstream stream, const void *function);
void between_write_value(CUstream stream, uint64_t address, uint64_t size_bytes);
void between_record(CUevent event, CUstream stream);
void between_wait(CUstream stream, CUevent event);
void between_complete_stream(CUstream stream, enum completion completion);
void between_complete_event(CUevent event, enum completion completion);
void between_complete_context(CUcontext context, enum completion completion);

/* stream_race.c */

/* Finds exactly what it touches, unless that is known. NULL if memory has run out. */
const struct touched *operation_touched(struct operation *operation);
/* "`gemm`", "the copy". */
struct phrase operation_name(const struct operation *operation);

enum rivalry { RIVALS_ON_STREAMS, RIVALS_IN_GRAPH, RIVALS_BY_EARLY_START };

void stream_race_check(struct operation *earlier, struct operation *later, enum rivalry rivalry);

/* branches.c */

/* Zero-initialise. */
struct branches {
    const struct graph_nodes *nodes;
    size_t words;                  /* in a set of steps */
    uint64_t *ancestors;           /* a set for each step */
    struct operation **operations; /* a reference, or NULL, for each step; NULL unless they are being compared */
};

void branches_open(struct branches *branches, const struct graph_nodes *nodes);
/* Call for each step in turn, once its operation is set. */
void branches_compare(const struct branches *branches, size_t index);
void branches_close(struct branches *branches);

/* host_race.c */

void host_race_report_refill(const struct operation *copy);
/* A NULL operation stands for device memory. */
void host_race_report_access(const struct operation *operation, uint64_t address, bool is_write,
                             const struct host_calls *calls);

/* guard_pages.c */

/*
 * On a virtual device, pages that the host must not touch are protected. The driver, and our own reads of device data,
 * must run between these two. Pairs nest, and do nothing on a GPU.
 */
void guard_pages_lift(void);
/* For a call that touches no device memory but this transfer's. */
void guard_pages_lift_for(const struct transfer *transfer);
#define NO_TRANSFER (&(const struct transfer){0})
void guard_pages_restore(void);
void guard_pages_restore_after_launch(void);
void guard_pages_after_fork(void);

/* leaks.c. They do nothing without --leaks. */

void leaks_note_allocation(uint64_t address);
void leaks_note_free(uint64_t address);
/* Reports those of a context, or all if that is NULL. */
void leaks_report(CUcontext context);
void leaks_after_fork(void);

#endif
