/* The launch of a graph: each kernel node is checked as a launch, and one refusal refuses the whole graph. */
#include "cupti/recorder.h"
#include "preload/check/between/between.h"
#include "preload/check/faults.h"
#include "preload/check/launch.h"
#include "preload/state/memory/unwritten.h"
#include "preload/state/streams.h"

void check_explain_graph_refusal(const struct graph_nodes *nodes, CUresult result)
{
    for (const struct kernel_node *node = nodes->kernels; node; node = node->hh.next) {
        struct request request = node->request;
        check_explain_refusal(&request, result);
    }
}

/* For a launch whose nodes are not followed: all that they allocate may be live, and may be written. */
static void revive_allocations(const struct graph_nodes *nodes)
{
    struct range known;
    for (const struct range *range = nodes->allocations; range < nodes->allocations + nodes->allocation_count; range++)
        if (allocations_find(range->base, &known) != LIVE || known.kind != MEMORY_GRAPH || known.end < range->end)
            allocations_add(*range);
}

/* The driver refuses a graph that still holds memory from its last launch, unless it is to free that itself. */
static bool holds_memory(const struct executable *executable)
{
    const struct graph_nodes *nodes = &executable->nodes;
    struct range known;
    cuuint64_t flags = 0;
    if (!nodes->allocation_count || driver()->cuGraphExecGetFlags(executable->handle, &flags) != CUDA_SUCCESS ||
        flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)
        return false;
    for (const struct range *range = nodes->allocations; range < nodes->allocations + nodes->allocation_count; range++)
        if (allocations_find(range->base, &known) == LIVE && known.kind == MEMORY_POOL && known.base == range->base)
            return true;
    return false;
}

/* Its nodes are not followed. */
static CUresult launch_unseen(__typeof__(cuGraphLaunch) *real, const struct executable *executable, CUgraphExec handle,
                              CUstream stream, CUstream effective)
{
    between_complete_stream(effective, COMPLETION_POSSIBLE);
    between_unknown_work(effective, true);
    const CUresult result = real(handle, stream);
    if (executable && result == CUDA_SUCCESS)
        revive_allocations(&executable->nodes);
    return result;
}

static CUresult count_unseen(CUresult result, enum unseen unseen, CUstream stream)
{
    if (unseen && result == CUDA_SUCCESS && !process_is_paused())
        check_count_unseen(unseen, stream);
    return result;
}

/* To other streams, a graph is its nodes one after another. Its own branches are compared once for each change, or at
 * each launch if data steers them. */
struct walk {
    const char *call;
    CUstream stream;
    struct branches branches;
    CUresult refusal;
    size_t recordings;
    bool is_opaque;
    bool knows_writes;
    struct graph_writes writes;
};

static void note_writes(struct walk *walk, const struct graph_step *step, const struct operation *operation)
{
    const bool is_disabled = step->kind == STEP_KERNEL ? step->kernel->is_disabled : step->is_disabled;
    struct graph_writes *writes = &walk->writes;
    if (!operation && !is_disabled && step->kind != STEP_EMPTY && step->kind != STEP_RECORD)
        walk->knows_writes = false;
    for (size_t i = 0; walk->knows_writes && operation && i < operation->bounds_count; i++) {
        const struct bounds *bounds = &operation->bounds[i];
        size_t at = 0;
        while (at < writes->count &&
               (writes->spans[at].lowest > bounds->written_lowest || writes->spans[at].end < bounds->written_end))
            at++;
        if (at < writes->count || bounds->written_lowest == bounds->written_end)
            continue;
        if ((walk->knows_writes = at < MOST_GRAPH_WRITES))
            writes->spans[writes->count++] = (struct written_span){bounds->written_lowest, bounds->written_end};
    }
}

static void check_kernel_node(struct walk *walk, const struct kernel_node *node, struct operation **operation)
{
    struct request request = node->request;
    request.stream = walk->stream;
    request.operation = operation;
    request.needs_comparing = operation != NULL;
    if (node->is_leading && request.key.route == ROUTE_NODE)
        request.key.route = ROUTE_LEADING_NODE;
    else if (walk->knows_writes)
        request.graph_writes = &walk->writes;
    CUresult own = check_launch(&request);
    walk->refusal = walk->refusal ? walk->refusal : own;
    if (request.stage == STAGE_RECORDED)
        walk->recordings++;
    else
        check_launch_result(&request, walk->call, CUDA_SUCCESS);
}

static void issue(const struct walk *walk, enum operation_kind kind, const struct transfer *transfer,
                  struct operation **kept)
{
    struct operation *operation = between_operation(kind, transfer, order_stream(walk->stream, NULL));
    if (kept)
        *kept = operation;
    else
        operation_release(operation);
}

static void issue_transfer(const struct walk *walk, const struct transfer *transfer, struct operation **kept)
{
    if (!transfer->width_bytes || !transfer->height || !transfer->depth)
        return;
    between_check_bounds(transfer);
    transfer_write(transfer);
    issue(walk, OPERATION_TRANSFER, transfer, kept);
}

/* As cudaMallocAsync. A pool's blocks there were those of the capture. */
static void issue_allocation(const struct walk *walk, const struct transfer *bytes, struct operation **kept)
{
    const uint64_t base = bytes->to.address, end = base + bytes->width_bytes;
    allocations_add((struct range){base, end, .kind = MEMORY_POOL, .is_captured = true});
    process_lock();
    unwritten_add(base, end);
    process_unlock();
    issue(walk, OPERATION_ALLOCATION, bytes, kept);
}

/* Returns the allocation, which is still in the table; or an empty range. */
static struct range issue_free(const struct walk *walk, uint64_t address, struct operation **kept)
{
    struct range allocation;
    if (allocations_find(address, &allocation) != LIVE || allocation.kind != MEMORY_POOL || allocation.base != address)
        return (struct range){0};
    const struct transfer bytes = transfer_of_whole(address, allocation.end - address);
    issue(walk, OPERATION_FREE, &bytes, kept);
    return allocation;
}

/* After a launch that did not take place. */
static void forget_frees(const struct graph_nodes *nodes)
{
    for (const struct graph_step *step = nodes->steps; step < nodes->steps + nodes->step_count; step++)
        if (step->kind == STEP_FREE)
            allocations_forget(step->transfer.to.address, step->transfer.to.address + 1);
}

static void walk_steps(struct walk *walk, const struct graph_nodes *nodes)
{
    for (size_t i = 0; i < nodes->step_count; i++) {
        const struct graph_step *step = &nodes->steps[i];
        struct operation *own = NULL, **operation = walk->branches.operations ? &walk->branches.operations[i]
                                                    : walk->knows_writes      ? &own
                                                                              : NULL;
        struct range freed = {0};
        if (step->kind == STEP_KERNEL && !step->kernel->is_disabled)
            check_kernel_node(walk, step->kernel, operation);
        else if (step->kind == STEP_TRANSFER && !step->is_disabled)
            issue_transfer(walk, &step->transfer, operation);
        else if (step->kind == STEP_ALLOCATION && !nodes->has_stale_transfers)
            issue_allocation(walk, &step->transfer, operation);
        else if (step->kind == STEP_FREE && !nodes->has_stale_transfers)
            freed = issue_free(walk, step->transfer.to.address, operation);
        else if (step->kind == STEP_RECORD)
            between_record(step->event, walk->stream);
        else if (step->kind == STEP_WAIT)
            between_wait(walk->stream, step->event);
        else if (step->kind == STEP_OPAQUE && step->is_hosts)
            between_host_function(walk->stream, NULL);
        else if (step->kind == STEP_OPAQUE || step->kind == STEP_UNKNOWN)
            between_unknown_work(walk->stream, step->kind == STEP_OPAQUE);
        walk->is_opaque |= step->kind == STEP_OPAQUE;
        if (operation)
            note_writes(walk, step, *operation);
        if (walk->branches.operations)
            branches_compare(&walk->branches, i);
        operation_release(own);
        if (freed.end) {
            order_forget_bytes(freed.base, freed.end);
            allocations_free(freed.base);
        }
    }
}

static void check_steps(struct walk *walk, struct executable *executable)
{
    const struct graph_nodes *nodes = &executable->nodes;
    if (nodes->unseen || nodes->has_stale_transfers) {
        between_unknown_work(walk->stream, true);
    } else if (!process_is_paused()) {
        walk->knows_writes = !atomic_exchange(&executable->is_compared, true) || executable->reads_data;
        if (walk->knows_writes && nodes->has_branches)
            branches_open(&walk->branches, nodes);
    }
    struct stream *stream = order_stream(walk->stream, NULL);
    if (stream)
        order_wait(stream, (CUevent)executable->handle);
    walk_steps(walk, nodes);
    if (!process_is_paused())
        executable->reads_data = walk->writes.has_read_beside;
    if (stream)
        order_record_graph(executable->handle, stream);
    if (walk->is_opaque)
        between_complete_stream(walk->stream, COMPLETION_POSSIBLE);
    branches_close(&walk->branches);
}

CUresult check_graph_launch(__typeof__(cuGraphLaunch) *real, const char *call, CUgraphExec handle, CUstream stream,
                            CUstream effective)
{
    if (!handle || stream_is_capturing(effective))
        return real(handle, stream);
    recorder_note_graph();
    struct executable *executable = graphs_find(handle);
    if (!executable || executable_is_in_doubt(executable) || holds_memory(executable))
        return faults_watch(call, count_unseen(launch_unseen(real, executable, handle, stream, effective),
                                               executable ? UNSEEN_UNPAIRED : UNSEEN_UNDESCRIBED, effective));
    if (executable->nodes.has_stale_transfers)
        revive_allocations(&executable->nodes);
    struct walk walk = {call, effective, .is_opaque = executable->nodes.has_stale_transfers};
    check_steps(&walk, executable);
    CUresult result = walk.refusal ? walk.refusal : real(handle, stream);
    while (walk.recordings--)
        recorder_end();
    if (result != CUDA_SUCCESS) {
        forget_frees(&executable->nodes);
        revive_allocations(&executable->nodes);
    }
    if (walk.refusal || result == CUDA_SUCCESS)
        return count_unseen(result, executable->nodes.unseen, effective);
    check_explain_graph_refusal(&executable->nodes, result);
    return faults_watch(call, result);
}
