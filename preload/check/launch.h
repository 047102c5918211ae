/*
 * Checking launches. A hook calls check_launch before the driver's call, and check_launch_result after it.
 *
 * A launch that breaks a launch rule is handed to the driver all the same, and reported once the driver has refused
 * it. So nothing is refused on size that the driver would accept, and the program gets the driver's own code.
 */
#ifndef PRELOAD_CHECK_LAUNCH_H
#define PRELOAD_CHECK_LAUNCH_H

#include "preload/state/graphs/graphs.h"

/* The code to refuse the launch with, or CUDA_SUCCESS. */
CUresult check_launch(struct request *request);
void check_unusual_result(struct request *request, const char *call, CUresult result);

/* For a launch that is refused, in place of check_launch_result. Returns `result`. */
CUresult check_launch_end(struct request *request, CUresult result);

/* Returns `result`, the driver's. */
static inline CUresult check_launch_result(struct request *request, const char *call, CUresult result)
{
    if (__builtin_expect(result != CUDA_SUCCESS || request->stage != STAGE_COUNTED || request->is_unguarded, 0))
        check_unusual_result(request, call, result);
    return result;
}

/* Checks the graph's nodes, and calls `real` unless one is refused. `effective` is `stream`, but never 0. */
CUresult check_graph_launch(__typeof__(cuGraphLaunch) *real, const char *call, CUgraphExec handle, CUstream stream,
                            CUstream effective);
/* Counts a graph's kernels that we cannot see as one unchecked launch. */
void check_count_unseen(enum unseen unseen, CUstream stream);

/* These report the launch rule, if any, for which the driver refused a node or a graph with `result`. */
void check_explain_refusal(struct request *request, CUresult result);
void check_explain_graph_refusal(const struct graph_nodes *nodes, CUresult result);

#endif
