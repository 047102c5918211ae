/* What is done alike for each kind of work. */
#include "log/common/shield.h"
#include "virtual/driver/memory/regions.h"
#include "virtual/driver/streams/stream.h"

static CUresult run(const struct work *work)
{
    switch (work->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return launch_run(&work->kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return copy_run(&work->copy);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return memset_run(&work->memset);
    case CU_GRAPH_NODE_TYPE_HOST:
        shield_call_host(work->host.fn, work->host.userData);
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_GRAPH:
        graph_run(work->child);
        return context_current()->fault;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        if (region_at(work->address))
            region_at(work->address)->is_held = work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        event_stamp(work->event);
        return CUDA_SUCCESS;
    default: /* all earlier work is done, so there is never anything to wait for */
        return CUDA_SUCCESS;
    }
}

void work_run(const struct work *work)
{
    CUcontext context = context_current();
    execution_finish();
    if (!context->fault)
        context->fault = run(work);
}

CUresult work_detach(struct work *work)
{
    CUresult status = work->type == CU_GRAPH_NODE_TYPE_KERNEL  ? launch_detach(&work->kernel)
                      : work->type == CU_GRAPH_NODE_TYPE_GRAPH ? graph_clone(&work->child, work->child)
                                                               : CUDA_SUCCESS;
    if (status)
        work->type = CU_GRAPH_NODE_TYPE_EMPTY;
    return status;
}

void work_release(struct work *work)
{
    if (work->type == CU_GRAPH_NODE_TYPE_KERNEL)
        free((void *)work->kernel.params);
    else if (work->type == CU_GRAPH_NODE_TYPE_GRAPH)
        graph_destroy(work->child);
    work->type = CU_GRAPH_NODE_TYPE_EMPTY;
}
