/*
 * Executable graphs. We keep a copy of each one's kernel nodes, follow its updates, and send the nodes through the gate
 * when it is launched. Nothing is refused earlier, so a capture is never disturbed.
 * All but graphs_forget and graphs_launch are given the driver's result, and return it.
 */
#ifndef PRELOAD_GRAPHS_H
#define PRELOAD_GRAPHS_H

#include "preload/cuda_api.h"

/* If the driver turned these down, the launch rules say why. `node` is NULL for one that is being added. */
CUresult graphs_node_offered(CUresult result, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *parameters);
CUresult graphs_attribute_offered(CUresult result, CUgraphNode node, CUlaunchAttributeID id,
                                  const CUlaunchAttributeValue *value);

CUresult graphs_instantiated(CUresult result, const CUgraphExec *handle, CUgraph graph);
/* The whole of it was updated from `graph`; or, if `child` is not NULL, that node was. */
CUresult graphs_updated(CUresult result, CUgraphExec handle, CUgraphNode child, CUgraph graph);
CUresult graphs_kernel_set(CUresult result, CUgraphExec handle, CUgraphNode node,
                           const CUDA_KERNEL_NODE_PARAMS *parameters);
CUresult graphs_kernel_set_v1(CUresult result, CUgraphExec handle, CUgraphNode node,
                              const CUDA_KERNEL_NODE_PARAMS_v1 *parameters);
CUresult graphs_node_set(CUresult result, CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *parameters);
CUresult graphs_node_enabled(CUresult result, CUgraphExec handle, CUgraphNode node, unsigned is_enabled);

/* A capture has ended, or edges were removed. The driver may now order exit nodes otherwise than they were added. */
CUresult graphs_exits_reordered(CUresult result);

void graphs_forget(CUgraphExec handle);
/* `stream` is as the program gave it, and `meant` is never 0. */
CUresult graphs_launch(__typeof__(cuGraphLaunch) *real, const char *call, CUgraphExec handle, CUstream stream,
                       CUstream meant);

#endif
