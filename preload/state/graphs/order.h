/*
 * A graph's nodes in an order that depends only on its edges, so that two graphs which cuGraphExecUpdate takes to have
 * one topology list their nodes in pairs. The driver pairs the exit nodes, and then each pair's dependencies in the
 * order of their edges. A node comes after all that it depends on.
 */
#ifndef PRELOAD_STATE_GRAPHS_ORDER_H
#define PRELOAD_STATE_GRAPHS_ORDER_H

#include "base/arena.h"
#include "preload/process/driver.h"

struct ordered_node {
    CUgraphNode handle;
    size_t *dependencies; /* by their places in the order */
    size_t dependency_count;
    size_t early_after; /* one of them, if its edge is programmatic; else SIZE_MAX */
};

struct graph_order {
    struct ordered_node *nodes;
    size_t count;
    bool has_one_root; /* all other nodes depend on the first */
    size_t exit_count; /* these are taken in the order in which they were added */
};

/* False if the driver does not describe the graph, or memory has run out. The arena must have no escape. */
bool graph_order_read(struct graph_order *order, CUgraph graph, struct arena *arena);

#endif
