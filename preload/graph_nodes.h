/* The kernel nodes of a graph, with those of its children, as they are at one moment. */
#ifndef PRELOAD_GRAPH_NODES_H
#define PRELOAD_GRAPH_NODES_H

#include "preload/allocations.h"
#include "preload/hash_table.h"
#include "preload/request.h"

struct kernel_node {
    CUgraphNode handle;
    CUgraphNode top; /* the node of the outermost graph that it is, or lies in */
    struct request request;
    bool is_disabled;
    /* Our copy of its arguments, as the `extra` of a launch. */
    void *arguments;
    size_t argument_bytes;
    void *extra[5];
    UT_hash_handle hh;
};

/* Zero-initialise. */
struct graph_nodes {
    struct kernel_node *kernels; /* by handle, in the order of graph_order.h */
    struct range *allocations;   /* of its allocation nodes */
    size_t allocation_count;
    enum unseen unseen;     /* why some of its kernels are missing */
    bool has_several_exits; /* it, or a child */
};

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
