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

/* Each launch allocates the memory of the allocation nodes anew, even if the program freed them after the last. */
static void revive_allocations(const struct graph_nodes *nodes)
{
    struct range known;
    for (const struct range *range = nodes->allocations; range < nodes->allocations + nodes->allocation_count; range++)
        if (allocations_find(range->base, &known) != LIVE || known.end < range->end)
            allocations_add(*range);
}

static CUresult count_unseen(CUresult result, enum unseen unseen, CUstream stream)
{
    if (unseen && result == CUDA_SUCCESS && !process_is_paused())
        check_count_unseen(unseen, stream);
    return result;
}

/* To other streams, a graph is its nodes one after another. Its own branches are compared once for each change. */
struct walk {
    const char *call;
    CUstream stream;
    struct operation **operations; /* for each step, or NULL if they are not wanted */
    CUresult refusal;
    size_t recordings;
    bool is_opaque;
};

static void check_kernel_node(struct walk *walk, const struct kernel_node *node, struct operation **operation)
{
    struct request request = node->request;
    request.stream = walk->stream;
    request.operation = operation;
    request.needs_comparing = operation != NULL;
    if (node->is_leading && request.key.route == ROUTE_NODE)
        request.key.route = ROUTE_LEADING_NODE;
    CUresult own = check_launch(&request);
    walk->refusal = walk->refusal ? walk->refusal : own;
    if (request.stage == STAGE_RECORDED)
        walk->recordings++;
    else
        check_launch_result(&request, walk->call, CUDA_SUCCESS);
}

static void issue_transfer(const struct walk *walk, const struct transfer *transfer, struct operation **kept)
{
    if (!transfer->width_bytes || !transfer->height || !transfer->depth)
        return;
    between_check_bounds(transfer);
    transfer_write(transfer);
    struct operation *operation = between_operation(OPERATION_TRANSFER, transfer, order_stream(walk->stream, NULL));
    if (kept)
        *kept = operation;
    else
        operation_release(operation);
}

static void walk_steps(struct walk *walk, const struct graph_nodes *nodes)
{
    for (size_t i = 0; i < nodes->step_count; i++) {
        const struct graph_step *step = &nodes->steps[i];
        struct operation **operation = walk->operations ? &walk->operations[i] : NULL;
        if (step->kind == STEP_KERNEL && !step->kernel->is_disabled)
            check_kernel_node(walk, step->kernel, operation);
        else if (step->kind == STEP_TRANSFER && !step->is_disabled)
            issue_transfer(walk, &step->transfer, operation);
        else if (step->kind == STEP_OPAQUE && step->is_hosts)
            between_host_function(walk->stream, NULL);
        else if (step->kind == STEP_OPAQUE || step->kind == STEP_UNKNOWN)
            between_unknown_work(walk->stream, step->kind == STEP_OPAQUE);
        walk->is_opaque |= step->kind == STEP_OPAQUE;
    }
}

static void check_steps(struct walk *walk, struct executable *executable)
{
    const struct graph_nodes *nodes = &executable->nodes;
    if (nodes->unseen || nodes->has_stale_transfers)
        between_unknown_work(walk->stream, true);
    else if (nodes->has_branches && !process_is_paused() && !atomic_exchange(&executable->is_compared, true))
        walk->operations = (struct operation **)calloc(nodes->step_count, sizeof *walk->operations);
    struct stream *stream = order_stream(walk->stream, NULL);
    if (stream)
        order_wait(stream, (CUevent)executable->handle);
    walk_steps(walk, nodes);
    if (stream)
        order_record_graph(executable->handle, stream);
    if (walk->is_opaque)
        between_complete_stream(walk->stream, COMPLETION_POSSIBLE);
    if (walk->operations)
        stream_race_check_graph(nodes, walk->operations);
    for (size_t i = 0; walk->operations && i < nodes->step_count; i++)
        operation_release(walk->operations[i]);
    free((void *)walk->operations);
}

CUresult check_graph_launch(__typeof__(cuGraphLaunch) *real, const char *call, CUgraphExec handle, CUstream stream,
                            CUstream effective)
{
    if (!handle || stream_is_capturing(effective))
        return real(handle, stream);
    struct executable *executable = graphs_find(handle);
    if (executable)
        revive_allocations(&executable->nodes);
    if (!executable || executable_is_in_doubt(executable)) {
        between_complete_stream(effective, COMPLETION_POSSIBLE);
        between_unknown_work(effective, true);
        return faults_watch(
            call, count_unseen(real(handle, stream), executable ? UNSEEN_UNPAIRED : UNSEEN_UNDESCRIBED, effective));
    }
    struct walk walk = {call, effective, .refusal = CUDA_SUCCESS};
    check_steps(&walk, executable);
    CUresult result = walk.refusal ? walk.refusal : real(handle, stream);
    while (walk.recordings--)
        recorder_end();
    if (walk.refusal || result == CUDA_SUCCESS)
        return count_unseen(result, executable->nodes.unseen, effective);
    check_explain_graph_refusal(&executable->nodes, result);
    return faults_watch(call, result);
}
