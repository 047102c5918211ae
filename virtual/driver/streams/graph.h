/* Graphs. Every edge runs as a full dependency, which the other kinds of edge also allow. */
#ifndef VIRTUAL_DRIVER_STREAMS_GRAPH_H
#define VIRTUAL_DRIVER_STREAMS_GRAPH_H

#include "virtual/driver/work/work.h"

/* The work must have passed its checks. A failure becomes the current context's fault. */
void work_run(const struct work *work);
/* Makes `work`, a plain copy of another, own copies of what that one owns. On failure it owns nothing. */
CUresult work_detach(struct work *work);
void work_release(struct work *work);

/* In order of insertion. Zero-initialise. */
struct node_set {
    CUgraphNode *at;
    size_t count, capacity;
};

bool node_set_has(const struct node_set *set, CUgraphNode node);
CUresult node_set_add(struct node_set *set, const CUgraphNode *nodes, size_t count);
void node_set_clear(struct node_set *set);

struct CUgraphNode_st {
    struct handle handle;
    CUgraph graph;
    size_t index;                       /* in its graph's nodes */
    unsigned long long id, original_id; /* the latter of the node that it is a clone of */
    struct work work;
    struct node_set dependencies, dependents;
    struct node_set programmatic; /* of its dependencies; the checker asks for them */
    CUstream captured_from;
    bool disabled;
    /* The order of running, set by graph_schedule. */
    size_t unmet;
    CUgraphNode next_due;
    CUgraphNode partner, due_after; /* during an update: its pair in the other graph, and the order backwards */
};

struct CUgraph_st {
    struct handle handle;
    struct node_set nodes;
    bool held; /* by a capture, a parent or an executable graph: the program may not destroy it */
    CUgraphNode first_due;
};

CUresult graph_check_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count);
CUresult node_check(CUgraphNode node, CUgraphNodeType type);
/* `edge_data` may be NULL. */
CUresult graph_mark_edge(CUgraphNode from, CUgraphNode to, const CUgraphEdgeData *edge_data);
/* Adds a node with a copy of the work. */
CUresult graph_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, const struct work *work);
/* The clone is held. */
CUresult graph_clone(CUgraph *clone, CUgraph original);
void graph_destroy(CUgraph graph);
/* Checks the work of a graph and its children, and orders it. On failure, `error_node` may be set to a node. */
CUresult graph_schedule(CUgraph graph, CUgraphNode *error_node);
void graph_run(CUgraph graph);
/* Finds the node of an executable graph that was made from `*node`. */
CUresult executable_node(CUgraphExec executable, CUgraphNode *node);

#endif
