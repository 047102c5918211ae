#include "preload/state/graphs/graphs.h"

static struct executable *executables;
static _Atomic bool exits_may_be_reordered;

struct executable *graphs_find(CUgraphExec handle)
{
    struct executable *executable;
    process_lock();
    HASH_FIND_PTR(executables, &handle, executable);
    process_unlock();
    return executable;
}

struct kernel_node *graphs_find_node(CUgraphExec handle, CUgraphNode node)
{
    const struct executable *executable = graphs_find(handle);
    struct kernel_node *found = NULL;
    if (executable)
        HASH_FIND_PTR(executable->nodes.kernels, &node, found);
    return found;
}

void graphs_note_reordering(void)
{
    exits_may_be_reordered = true;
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

bool graphs_add(CUgraphExec handle, const struct graph_nodes *nodes)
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

/* Both lists are in the order in which the driver pairs them. Nodes keep their handles, as later calls use those. */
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

/* The steps of a child follow the one that has its handle. */
static void update_transfers(struct graph_nodes *nodes, CUgraphNode child, const struct graph_nodes *fresh)
{
    size_t first = 0;
    while (child && first < nodes->step_count && nodes->steps[first++].handle != child)
        continue;
    nodes->has_stale_transfers = (child && nodes->has_stale_transfers) || first + fresh->step_count > nodes->step_count;
    for (size_t i = 0; i < fresh->step_count && !nodes->has_stale_transfers; i++) {
        nodes->has_stale_transfers = nodes->steps[first + i].kind != fresh->steps[i].kind;
        nodes->steps[first + i].transfer = fresh->steps[i].transfer;
        nodes->steps[first + i].event = fresh->steps[i].event;
    }
}

/* Also notes that the graph changes. */
static struct graph_step *step_to_change(CUgraphExec handle, CUgraphNode node)
{
    struct executable *executable = graphs_find(handle);
    if (!executable)
        return NULL;
    struct graph_nodes *nodes = &executable->nodes;
    executable->is_compared = false;
    nodes->has_stale_transfers |= executable->may_be_mispaired;
    for (struct graph_step *step = nodes->steps; step < nodes->steps + nodes->step_count; step++)
        if (step->handle == node)
            return step;
    nodes->has_stale_transfers = true;
    return NULL;
}

void graphs_set_transfer(CUgraphExec handle, CUgraphNode node, struct transfer transfer)
{
    struct graph_step *step = step_to_change(handle, node);
    if (step)
        step->transfer = transfer;
}

void graphs_set_event(CUgraphExec handle, CUgraphNode node, CUevent event)
{
    struct graph_step *step = step_to_change(handle, node);
    if (step)
        step->event = event;
}

void graphs_update(CUgraphExec handle, CUgraphNode child, CUgraph graph)
{
    struct executable *executable = graphs_find(handle);
    if (!executable)
        return;
    struct graph_nodes fresh = {0};
    graph_nodes_read(&fresh, graph);
    /* An update of one child cannot mispair: the driver demands that its nodes were added in the same order. */
    executable->may_be_mispaired |= !child && fresh.has_several_exits && exits_may_be_reordered;
    executable->is_stale = child && (executable->is_stale || executable->may_be_mispaired);
    executable->is_compared = false;
    update_transfers(&executable->nodes, child, &fresh);
    if (fresh.unseen)
        executable->nodes.unseen = fresh.unseen;
    if (!update(&executable->nodes, child, &fresh))
        graphs_forget(handle);
    graph_nodes_free(&fresh);
}

void graphs_set_kernel(CUgraphExec handle, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    struct kernel_node *known = graphs_find_node(handle, node);
    if (known) {
        struct executable *executable = graphs_find(handle);
        node_set(known, parameters);
        executable->is_compared = false;
        executable->is_stale |= executable->may_be_mispaired;
    } else {
        graphs_forget(handle); /* our copy is out of date, and must not cause a refusal */
    }
}

void graphs_enable_node(CUgraphExec handle, CUgraphNode node, bool is_enabled)
{
    struct kernel_node *known = graphs_find_node(handle, node);
    struct graph_step *step = step_to_change(handle, node);
    if (known)
        known->is_disabled = !is_enabled;
    if (step)
        step->is_disabled = !is_enabled;
}

bool executable_is_in_doubt(const struct executable *executable)
{
    bool has_disabled = false;
    for (const struct kernel_node *node = executable->nodes.kernels; executable->may_be_mispaired && node;
         node = node->hh.next)
        has_disabled |= node->is_disabled;
    return executable->is_stale || has_disabled;
}
