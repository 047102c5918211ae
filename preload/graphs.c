#include "preload/graphs.h"

#include "cupti/recorder.h"
#include "preload/faults.h"
#include "preload/gate.h"
#include "preload/graph_nodes.h"
#include "preload/judge.h"
#include "preload/process.h"

/* CUDA leaves it to the program not to update or destroy a graph while another thread uses it, and so do we. */
struct executable {
    CUgraphExec handle;
    struct graph_nodes nodes;
    /* After an update our copy has the right kernels, but perhaps not under the driver's handles. */
    bool may_be_mispaired;
    bool is_stale; /* one of those handles has then been given new parameters */
    UT_hash_handle hh;
};

static struct executable *executables;
static _Atomic bool exits_may_be_reordered;

static struct executable *find(CUgraphExec handle)
{
    struct executable *executable;
    process_lock();
    HASH_FIND_PTR(executables, &handle, executable);
    process_unlock();
    return executable;
}

static struct kernel_node *find_node(const struct executable *executable, CUgraphNode node)
{
    struct kernel_node *found = NULL;
    if (executable)
        HASH_FIND_PTR(executable->nodes.kernels, &node, found);
    return found;
}

CUresult graphs_exits_reordered(CUresult result)
{
    exits_may_be_reordered = true;
    return result;
}

void graphs_forget(CUgraphExec handle)
{
    struct executable *executable;
    process_lock();
    HASH_FIND_PTR(executables, &handle, executable);
    if (executable)
        HASH_DEL(executables, executable);
    process_unlock();
    if (executable)
        graph_nodes_free(&executable->nodes);
    free(executable);
}

/* Takes over the nodes. */
static bool add(CUgraphExec handle, const struct graph_nodes *nodes)
{
    graphs_forget(handle);
    struct executable *executable = malloc(sizeof *executable);
    if (!executable)
        return false;
    *executable = (struct executable){.handle = handle, .nodes = *nodes};
    process_lock();
    HASH_ADD_PTR(executables, handle, executable);
    bool added = HASH_HOLDS(executable);
    process_unlock();
    if (!added)
        free(executable);
    return added;
}

CUresult graphs_node_offered(CUresult result, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    if (result != CUDA_SUCCESS && parameters) {
        struct request request = node_request(node, parameters);
        gate_explain(&request, result);
    }
    return result;
}

CUresult graphs_attribute_offered(CUresult result, CUgraphNode node, CUlaunchAttributeID id,
                                  const CUlaunchAttributeValue *value)
{
    CUDA_KERNEL_NODE_PARAMS parameters;
    if (result != CUDA_SUCCESS && value && node_parameters(node, &parameters)) {
        struct request request = node_request(node, &parameters);
        request_apply(&request, id, value);
        gate_explain(&request, result);
    }
    return result;
}

static void explain(const struct graph_nodes *nodes, CUresult result)
{
    for (const struct kernel_node *node = nodes->kernels; node; node = node->hh.next) {
        struct request request = node->request;
        gate_explain(&request, result);
    }
}

CUresult graphs_instantiated(CUresult result, const CUgraphExec *handle, CUgraph graph)
{
    if (!graph || !process_begin())
        return result;
    struct graph_nodes nodes = {0};
    graph_nodes_read(&nodes, graph);
    if (result != CUDA_SUCCESS)
        explain(&nodes, result);
    if (result != CUDA_SUCCESS || !add(*handle, &nodes))
        graph_nodes_free(&nodes);
    return result;
}

/* Later calls name nodes by their first handles. Both lists are in the order in which the driver pairs them. */
static bool update(struct graph_nodes *nodes, CUgraphNode child, struct graph_nodes *fresh)
{
    struct kernel_node *from = fresh->kernels;
    for (struct kernel_node *node = nodes->kernels; node; node = node->hh.next) {
        if (child && node->top != child)
            continue;
        if (!from)
            return false;
        node_take_over(node, from);
        from = from->hh.next;
    }
    if (!child) {
        free(nodes->allocations);
        nodes->allocations = fresh->allocations;
        nodes->allocation_count = fresh->allocation_count;
        fresh->allocations = NULL;
    }
    return !from;
}

CUresult graphs_updated(CUresult result, CUgraphExec handle, CUgraphNode child, CUgraph graph)
{
    struct executable *executable = result == CUDA_SUCCESS ? find(handle) : NULL;
    if (!executable)
        return result;
    struct graph_nodes fresh = {0};
    graph_nodes_read(&fresh, graph);
    /* The driver asks that a child's nodes were added in the same order. */
    executable->may_be_mispaired |= !child && fresh.has_several_exits && exits_may_be_reordered;
    executable->is_stale = child && (executable->is_stale || executable->may_be_mispaired);
    if (fresh.unseen)
        executable->nodes.unseen = fresh.unseen;
    if (!update(&executable->nodes, child, &fresh))
        graphs_forget(handle);
    graph_nodes_free(&fresh);
    return result;
}

CUresult graphs_kernel_set(CUresult result, CUgraphExec handle, CUgraphNode node,
                           const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    struct executable *executable = find(handle);
    struct kernel_node *known = find_node(executable, node);
    if (result != CUDA_SUCCESS)
        return graphs_node_offered(result, known ? node : NULL, parameters);
    if (known) {
        node_set(known, parameters);
        executable->is_stale |= executable->may_be_mispaired;
    } else {
        graphs_forget(handle); /* our copy is stale, and must not cause a refusal */
    }
    return result;
}

CUresult graphs_kernel_set_v1(CUresult result, CUgraphExec handle, CUgraphNode node,
                              const CUDA_KERNEL_NODE_PARAMS_v1 *parameters)
{
    CUDA_KERNEL_NODE_PARAMS widened = {0};
    if (parameters)
        memcpy(&widened, parameters, sizeof *parameters);
    return graphs_kernel_set(result, handle, node, &widened);
}

CUresult graphs_node_set(CUresult result, CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *parameters)
{
    if (parameters && parameters->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return graphs_updated(result, handle, node, parameters->graph.graph);
    if (!parameters || parameters->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return result;
    CUDA_KERNEL_NODE_PARAMS kernel;
    _Static_assert(sizeof kernel == sizeof parameters->kernel, "versions 2 and 3 have the same fields");
    memcpy(&kernel, &parameters->kernel, sizeof kernel);
    return graphs_kernel_set(result, handle, node, &kernel);
}

CUresult graphs_node_enabled(CUresult result, CUgraphExec handle, CUgraphNode node, unsigned is_enabled)
{
    struct kernel_node *known = result == CUDA_SUCCESS ? find_node(find(handle), node) : NULL;
    if (known)
        known->is_disabled = !is_enabled;
    return result;
}

/* Each launch allocates them anew, also if the program freed them after the last. */
static void revive_allocations(const struct graph_nodes *nodes)
{
    struct range known;
    for (const struct range *range = nodes->allocations; range < nodes->allocations + nodes->allocation_count; range++)
        if (allocations_find(range->base, &known) != LIVE || known.end < range->end)
            allocations_add(*range);
}

/* Whether our copy may differ from what will run. */
static bool is_in_doubt(const struct executable *executable)
{
    bool has_disabled = false;
    for (const struct kernel_node *node = executable->nodes.kernels; executable->may_be_mispaired && node;
         node = node->hh.next)
        has_disabled |= node->is_disabled;
    return executable->is_stale || has_disabled;
}

static CUresult count_unseen(CUresult result, enum unseen unseen, CUstream stream)
{
    if (unseen && result == CUDA_SUCCESS && !gate_is_paused())
        judge_unseen(unseen, stream);
    return result;
}

CUresult graphs_launch(__typeof__(cuGraphLaunch) *real, const char *call, CUgraphExec handle, CUstream stream,
                       CUstream meant)
{
    if (!handle || gate_is_capturing(meant))
        return real(handle, stream);
    const struct executable *executable = find(handle);
    if (!executable)
        return faults_watch(call, count_unseen(real(handle, stream), UNSEEN_UNDESCRIBED, meant));
    revive_allocations(&executable->nodes);
    if (is_in_doubt(executable))
        return faults_watch(call, count_unseen(real(handle, stream), UNSEEN_UNPAIRED, meant));
    CUresult refusal = CUDA_SUCCESS;
    size_t recordings = 0;
    for (const struct kernel_node *node = executable->nodes.kernels; node; node = node->hh.next) {
        if (node->is_disabled)
            continue;
        struct request request = node->request;
        request.stream = meant;
        CUresult own = gate_admit(&request);
        refusal = refusal ? refusal : own;
        if (request.stage == STAGE_RECORDED)
            recordings++;
        else
            gate_finish(&request, call, CUDA_SUCCESS);
    }
    CUresult result = refusal ? refusal : real(handle, stream);
    while (recordings--)
        recorder_end();
    if (refusal || result == CUDA_SUCCESS)
        return count_unseen(result, executable->nodes.unseen, meant);
    explain(&executable->nodes, result);
    return faults_watch(call, result);
}
