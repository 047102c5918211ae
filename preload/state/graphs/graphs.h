/*
 * Executable graphs. We keep a copy of each one's kernel nodes, with those of its children, and follow its updates, so
 * that the nodes can be checked when it is launched. Nothing is refused earlier, so a capture is never disturbed.
 */
#ifndef PRELOAD_STATE_GRAPHS_GRAPHS_H
#define PRELOAD_STATE_GRAPHS_GRAPHS_H

#include "preload/state/hash_table.h"
#include "preload/state/memory/allocations.h"
#include "preload/state/request.h"
#include "preload/work/transfer.h"

/* Why kernels run that cannot be checked one by one. */
enum unseen {
    UNSEEN_NONE,
    UNSEEN_CONDITIONAL,
    UNSEEN_TOO_DEEP,
    UNSEEN_UNDESCRIBED,
    UNSEEN_UNPAIRED,
    UNSEEN_KERNEL, /* not a graph's: a kernel that the driver does not describe */
    UNSEEN_COUNT
};

struct kernel_node {
    CUgraphNode handle;
    CUgraphNode top; /* the node of the outermost graph that it is, or lies in */
    struct request request;
    bool is_disabled;
    bool is_leading; /* all other nodes come after it */
    /* Our copy of its arguments, as the `extra` of a launch. */
    void *arguments;
    size_t argument_bytes;
    void *extra[5];
    UT_hash_handle hh;
};

enum step_kind {
    STEP_EMPTY,
    STEP_KERNEL,
    STEP_TRANSFER,
    STEP_ALLOCATION, /* of the bytes that its transfer writes */
    STEP_FREE,       /* of the allocation at its transfer's destination */
    STEP_RECORD,     /* of an external event */
    STEP_WAIT,
    STEP_UNKNOWN, /* it may write anything */
    STEP_OPAQUE,  /* it may also wait for anything, and tell the host how far the graph has come */
};

/* Any node, as work for a stream. A child graph has a step before its own nodes, and one after them. */
struct graph_step {
    CUgraphNode handle;
    enum step_kind kind;
    bool is_disabled;
    bool is_hosts; /* a host function: it writes no device memory */
    struct kernel_node *kernel;
    struct transfer transfer;
    CUevent event;
    size_t *dependencies; /* earlier steps */
    size_t dependency_count;
    size_t early_after; /* see struct ordered_node */
};

/* Zero-initialise. */
struct graph_nodes {
    struct graph_step *steps; /* each after all that it depends on */
    size_t step_count, step_capacity;
    bool has_branches;           /* or programmatic edges */
    bool has_stale_transfers;    /* after an update that we could not follow */
    struct kernel_node *kernels; /* by handle, in the order of order.h */
    struct range *allocations;   /* of its allocation nodes */
    size_t allocation_count;
    enum unseen unseen;     /* why some of its kernels are missing */
    bool has_several_exits; /* it, or a child */
    bool may_have_written;  /* a node that has been read so far, or that may run beside the next */
};

/* CUDA leaves it to the program not to update or destroy a graph while another thread uses it, and so do we. */
struct executable {
    CUgraphExec handle;
    struct graph_nodes nodes;
    /* After an update our copy has the right kernels, but perhaps not under the handles that the driver gave them. */
    bool may_be_mispaired;
    bool is_stale; /* a node of a mispaired graph was given new parameters, and we may have changed the wrong one */
    _Atomic bool is_compared; /* its nodes, with each other, since its last change */
    _Atomic bool reads_data;  /* a later node's verdict rested on data at its last launch */
    UT_hash_handle hh;
};

/* Takes over the nodes, unless it fails for lack of memory. */
bool graphs_add(CUgraphExec handle, const struct graph_nodes *nodes);
/* These two return NULL if we have no copy. */
struct executable *graphs_find(CUgraphExec handle);
struct kernel_node *graphs_find_node(CUgraphExec handle, CUgraphNode node);
void graphs_forget(CUgraphExec handle);
/* The whole of it was updated from `graph`; or, if `child` is not NULL, that node was. */
void graphs_update(CUgraphExec handle, CUgraphNode child, CUgraph graph);
void graphs_set_kernel(CUgraphExec handle, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *parameters);
void graphs_set_transfer(CUgraphExec handle, CUgraphNode node, struct transfer transfer);
void graphs_set_event(CUgraphExec handle, CUgraphNode node, CUevent event);
void graphs_enable_node(CUgraphExec handle, CUgraphNode node, bool is_enabled);
/* After a capture or the removal of an edge, the driver may order exit nodes otherwise than they were added. */
void graphs_note_reordering(void);
/* Whether our copy may differ from what will run. */
bool executable_is_in_doubt(const struct executable *executable);

void graph_nodes_read(struct graph_nodes *nodes, CUgraph graph);
void graph_nodes_free(struct graph_nodes *nodes);

/* False if it is no kernel node. */
bool node_parameters(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters);
/* The launch that these parameters ask for. It borrows their arguments, and has the attributes of `node`, if any. */
struct request node_request(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *parameters);
/* Gives a node a new kernel, geometry and arguments. Its attributes stay. */
void node_set(struct kernel_node *node, const CUDA_KERNEL_NODE_PARAMS *parameters);
/* Gives `node` all that `from` has but its identity. `from` is left fit only to be freed. */
void node_take_over(struct kernel_node *node, struct kernel_node *from);

#endif
