/* The launch of a graph: each kernel node is checked as a launch, and one refusal refuses the whole graph. */
#include "cupti/recorder.h"
#include "preload/check/faults.h"
#include "preload/check/launch.h"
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

CUresult check_graph_launch(__typeof__(cuGraphLaunch) *real, const char *call, CUgraphExec handle, CUstream stream,
                            CUstream effective)
{
    if (!handle || stream_is_capturing(effective))
        return real(handle, stream);
    const struct executable *executable = graphs_find(handle);
    if (!executable)
        return faults_watch(call, count_unseen(real(handle, stream), UNSEEN_UNDESCRIBED, effective));
    revive_allocations(&executable->nodes);
    if (executable_is_in_doubt(executable))
        return faults_watch(call, count_unseen(real(handle, stream), UNSEEN_UNPAIRED, effective));
    CUresult refusal = CUDA_SUCCESS;
    size_t recordings = 0;
    for (const struct kernel_node *node = executable->nodes.kernels; node; node = node->hh.next) {
        if (node->is_disabled)
            continue;
        struct request request = node->request;
        request.stream = effective;
        if (node->is_leading && request.key.route == ROUTE_NODE)
            request.key.route = ROUTE_LEADING_NODE;
        CUresult own = check_launch(&request);
        refusal = refusal ? refusal : own;
        if (request.stage == STAGE_RECORDED)
            recordings++;
        else
            check_launch_result(&request, call, CUDA_SUCCESS);
    }
    CUresult result = refusal ? refusal : real(handle, stream);
    while (recordings--)
        recorder_end();
    if (refusal || result == CUDA_SUCCESS)
        return count_unseen(result, executable->nodes.unseen, effective);
    check_explain_graph_refusal(&executable->nodes, result);
    return faults_watch(call, result);
}
