/* Stream capture: work becomes nodes, and events between streams become edges. */
#include <pthread.h>
#include <utlist.h>

#include "virtual/driver/streams/stream.h"

struct capture {
    unsigned long long id;
    CUgraph graph;
    bool owns_graph, invalidated;
    CUstreamCaptureMode mode;
    CUstream origin;
    pthread_t thread;
};

static CUstream capturing; /* every stream that is in a capture */
static _Thread_local CUstreamCaptureMode thread_mode;

static CUresult invalidate(struct capture *capture, CUresult status)
{
    capture->invalidated = true;
    return status;
}

static CUresult capture_check(const struct capture *capture)
{
    return capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

static struct capture *capture_of_event(CUevent event)
{
    for (CUstream stream = capturing; stream; stream = stream->next_capturing)
        if (stream->capture->id == event->capture_id)
            return stream->capture;
    return NULL;
}

/* The legacy stream synchronises with every blocking stream, and so cannot be used while one is captured. */
static struct capture *capture_blocking(CUstream user)
{
    if (user == &legacy_stream)
        for (CUstream stream = capturing; stream; stream = stream->next_capturing)
            if (!(stream->flags & CU_STREAM_NON_BLOCKING))
                return stream->capture;
    return NULL;
}

CUresult captures_forbid_context_wait(void)
{
    return capturing ? invalidate(capturing->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) : CUDA_SUCCESS;
}

CUresult captures_forbid_unsafe_call(void)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_SUCCESS;
    for (CUstream stream = capturing; stream; stream = stream->next_capturing) {
        struct capture *capture = stream->capture;
        bool both_global =
            capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (pthread_equal(capture->thread, pthread_self()) ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                                                           : both_global)
            return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return CUDA_SUCCESS;
}

CUresult captures_forbid_stream_use(CUstream stream)
{
    if (stream->capture)
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    struct capture *capture = capture_blocking(stream);
    return capture ? invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) : CUDA_SUCCESS;
}

CUresult captures_forbid_event_use(CUevent event)
{
    struct capture *capture = capture_of_event(event);
    return capture ? invalidate(capture, CUDA_ERROR_CAPTURED_EVENT) : CUDA_SUCCESS;
}

static void join(CUstream stream, struct capture *capture)
{
    assert(!stream->capture);
    stream->capture = capture;
    LL_PREPEND2(capturing, stream, next_capturing);
}

static void leave(CUstream stream)
{
    LL_DELETE2(capturing, stream, next_capturing);
    stream->capture = NULL;
    node_set_clear(&stream->dependencies);
}

static void finish(struct capture *capture, bool keep_graph)
{
    for (CUstream stream = capturing, next; stream; stream = next) {
        next = stream->next_capturing;
        if (stream->capture == capture)
            leave(stream);
    }
    capture->graph->held = false;
    if (capture->owns_graph && !keep_graph)
        graph_destroy(capture->graph);
    free(capture);
}

void capture_abandon(CUstream stream)
{
    if (stream->capture && stream->capture->origin == stream)
        finish(stream->capture, false);
    else if (stream->capture)
        leave(stream);
}

/* Whether it is a programmatic dependent launch, and follows only a kernel of its own stream. */
static bool starts_early(CUgraphNode node)
{
    const struct CUgraphNode_st *before = node->dependencies.count == 1 ? node->dependencies.at[0] : NULL;
    return before && before->captured_from == node->captured_from && before->work.type == CU_GRAPH_NODE_TYPE_KERNEL &&
           node->work.type == CU_GRAPH_NODE_TYPE_KERNEL &&
           node->work.kernel.attributes[CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION]
               .programmaticStreamSerializationAllowed;
}

CUresult capture_add(CUstream stream, const struct work *work)
{
    CUgraphNode node;
    CUresult status =
        capture_check(stream->capture)
            ?: graph_add(&node, stream->capture->graph, stream->dependencies.at, stream->dependencies.count, work);
    if (status)
        return status;
    node->captured_from = stream;
    node_set_clear(&stream->dependencies);
    return (starts_early(node) ? node_set_add(&node->programmatic, node->dependencies.at, 1) : CUDA_SUCCESS)
               ?: node_set_add(&stream->dependencies, &node, 1);
}

CUresult capture_record(CUstream stream, CUevent event)
{
    event->capture_id = stream->capture->id;
    node_set_clear(&event->dependencies);
    return capture_check(stream->capture)
               ?: node_set_add(&event->dependencies, stream->dependencies.at, stream->dependencies.count);
}

CUresult capture_wait(CUstream stream, CUevent event)
{
    struct capture *capture = capture_of_event(event);
    if (!capture && event->capture_id)
        return CUDA_ERROR_INVALID_VALUE;
    if (!capture)
        return event->recorded_ms ? invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION) : CUDA_SUCCESS;
    if (stream == &legacy_stream)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    if (!stream->capture)
        join(stream, capture);
    return capture_check(capture)
               ?: node_set_add(&stream->dependencies, event->dependencies.at, event->dependencies.count);
}

static CUresult begin(CUstream stream, CUgraph graph, CUstreamCaptureMode mode)
{
    static unsigned long long last_id;
    if (stream == &legacy_stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_ERROR_INVALID_VALUE;
    struct capture *capture = malloc(sizeof *capture);
    if (!capture)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *capture = (struct capture){++last_id, graph, !graph, false, mode, stream, pthread_self()};
    CUresult status = graph ? CUDA_SUCCESS : cuGraphCreate(&capture->graph, 0);
    if (status) {
        free(capture);
        return status;
    }
    capture->graph->held = true;
    join(stream, capture);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    LOCKED;
    return stream_resolve(&stream) ?: begin(stream, NULL, mode);
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                     const CUgraphEdgeData *edge_data, size_t count, CUstreamCaptureMode mode)
{
    LOCKED;
    (void)edge_data;
    return stream_resolve(&stream)
               ?: graph_check_nodes(graph, after, count)
               ?: begin(stream, graph, mode)
               ?: node_set_add(&stream->dependencies, after, count);
}

/* Whether the origin has waited for all the work of the streams that joined. */
static CUresult joined_check(const struct capture *capture)
{
    for (CUstream stream = capturing; stream; stream = stream->next_capturing)
        for (size_t i = 0; stream->capture == capture && i < stream->dependencies.count; i++) {
            CUgraphNode node = stream->dependencies.at[i];
            if (handle_find(node, HANDLE_NODE) && !node->dependents.count &&
                !node_set_has(&capture->origin->dependencies, node))
                return CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
        }
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    LOCKED;
    CUresult status = stream_resolve(&stream);
    if (status || !stream->capture)
        return status ?: CUDA_ERROR_ILLEGAL_STATE;
    struct capture *capture = stream->capture;
    if (capture->origin != stream)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && !pthread_equal(capture->thread, pthread_self()))
        return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    status = capture_check(capture) ?: joined_check(capture);
    if (graph)
        *graph = status ? NULL : capture->graph;
    finish(capture, graph && !status);
    return status;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *state, cuuint64_t *id, CUgraph *graph,
                                const CUgraphNode **dependencies, const CUgraphEdgeData **edge_data, size_t *count)
{
    LOCKED;
    CUresult status = stream_resolve(&stream) ?: ANSWER(state, CU_STREAM_CAPTURE_STATUS_NONE);
    if (status || !stream->capture)
        return status ?: capture_blocking(stream) ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
    *state = stream->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    (void)ANSWER(id, stream->capture->id);
    (void)ANSWER(graph, stream->capture->graph);
    (void)ANSWER(dependencies, stream->dependencies.at);
    (void)ANSWER(edge_data, NULL);
    (void)ANSWER(count, stream->dependencies.count);
    return CUDA_SUCCESS;
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *nodes, const CUgraphEdgeData *edge_data,
                                           size_t count, unsigned flags)
{
    LOCKED;
    (void)edge_data;
    CUresult status = stream_resolve(&stream);
    if (status || !stream->capture)
        return status ?: CUDA_ERROR_ILLEGAL_STATE;
    /* Built apart, because `nodes` may be the very array that is replaced. */
    struct node_set updated = {0};
    size_t kept = flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES ? 0 : stream->dependencies.count;
    status = graph_check_nodes(stream->capture->graph, nodes, count)
                 ?: node_set_add(&updated, stream->dependencies.at, kept)
                 ?: node_set_add(&updated, nodes, count);
    node_set_clear(status ? &updated : &stream->dependencies);
    if (!status)
        stream->dependencies = updated;
    return status;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    if (!mode || *mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_ERROR_INVALID_VALUE;
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
