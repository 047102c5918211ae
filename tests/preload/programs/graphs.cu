// CUDA graphs: nodes are checked as they are at each launch, and nothing disturbs a capture.
#include "scenario.cuh"

#include <thread>

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static cudaGraph_t capture(const std::function<void(cudaStream_t)> &work)
{
    cudaGraph_t graph;
    cudaStream_t stream = new_stream();
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work(stream);
    MUST(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static cudaGraph_t capture(Arguments &a, int offset)
{
    a.offset = offset;
    return capture([&](cudaStream_t stream) { MUST(a.launch(stream)); });
}

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t exec;
    MUST(cudaGraphInstantiate(&exec, graph));
    return exec;
}

static cudaKernelNodeParams node_parameters(Arguments &a)
{
    return {(void *)mirror, blocks, threads, 0, a.list, nullptr};
}

static void expect_misaligned(cudaGraphExec_t exec)
{
    expect_refusal(cudaGraphLaunch(exec, 0), cudaErrorMisalignedAddress);
}

SCENARIO(captured)
{
    Arguments a;
    cudaGraph_t graph = capture(a, 1);
    cudaGraphExec_t faulty = instantiate(graph), correct = instantiate(capture(a, 0));
    MUST(cudaGraphDestroy(graph));
    EXPECT(asynccheck_error_count(), 0);
    for (int round = 0; round < 2; round++) {
        expect_misaligned(faulty);
        expect_success(cudaGraphLaunch(correct, 0));
    }
    MUST(cudaGraphExecDestroy(faulty));
}

SCENARIO(node_updated)
{
    Arguments a;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaKernelNodeParams parameters = node_parameters(a);
    MUST(cudaGraphCreate(&graph, 0));
    a.offset = 1;
    MUST(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
    cudaGraphExec_t exec = instantiate(graph);
    a.offset = 0;
    MUST(cudaGraphExecKernelNodeSetParams(exec, node, &parameters));
    expect_success(cudaGraphLaunch(exec, 0));
    a.offset = 2;
    MUST(cudaGraphExecKernelNodeSetParams(exec, node, &parameters));
    MUST(cudaGraphNodeSetEnabled(exec, node, false));
    expect_success(cudaGraphLaunch(exec, 0));
    MUST(cudaGraphNodeSetEnabled(exec, node, true));
    expect_misaligned(exec);
}

SCENARIO(whole_graph_updated)
{
    Arguments a;
    cudaGraphExecUpdateResultInfo outcome;
    cudaGraphExec_t exec = instantiate(capture(a, 0));
    expect_success(cudaGraphLaunch(exec, 0));
    MUST(cudaGraphExecUpdate(exec, capture(a, 1), &outcome));
    expect_misaligned(exec);
    MUST(cudaGraphExecUpdate(exec, capture(a, 4), &outcome));
    expect_success(cudaGraphLaunch(exec, 0));
}

// Two branches that meet in one exit node. They are added in either order, but their edges always in the same.
static cudaGraph_t join_of(Arguments &a, const int offsets[2], int added_first, cudaGraphNode_t branches[2])
{
    cudaGraph_t graph;
    cudaGraphNode_t exit;
    cudaKernelNodeParams parameters = node_parameters(a);
    MUST(cudaGraphCreate(&graph, 0));
    for (int branch : {added_first, 1 - added_first}) {
        a.offset = offsets[branch];
        MUST(cudaGraphAddKernelNode(&branches[branch], graph, nullptr, 0, &parameters));
    }
    MUST(cudaGraphAddEmptyNode(&exit, graph, branches, 2));
    return graph;
}

// If we paired the nodes otherwise than the driver, the misaligned one would run.
SCENARIO(nodes_pair_by_their_edges)
{
    Arguments a;
    cudaGraphNode_t branches[2], unused[2];
    cudaGraphExecUpdateResultInfo outcome;
    const int right[] = {0, 0}, first_is_misaligned[] = {1, 0};
    cudaGraphExec_t exec = instantiate(join_of(a, right, 0, branches));
    MUST(cudaGraphExecUpdate(exec, join_of(a, first_is_misaligned, 1, unused), &outcome));
    MUST(cudaGraphNodeSetEnabled(exec, branches[0], false));
    expect_success(cudaGraphLaunch(exec, 0));
    MUST(cudaGraphNodeSetEnabled(exec, branches[0], true));
    MUST(cudaGraphNodeSetEnabled(exec, branches[1], false));
    expect_misaligned(exec);
    cudaKernelNodeParams parameters = node_parameters(a);
    a.offset = 0;
    MUST(cudaGraphExecKernelNodeSetParams(exec, branches[0], &parameters));
    expect_success(cudaGraphLaunch(exec, 0));
}

// A capture that ends in two exit nodes: the order in which the driver pairs those cannot be asked for.
SCENARIO(exit_nodes_of_a_capture)
{
    Arguments a, b;
    cudaStream_t side = new_stream();
    cudaEvent_t event;
    MUST(cudaEventCreate(&event));
    auto fork = [&](cudaStream_t stream) {
        MUST(cudaEventRecord(event, stream));
        MUST(cudaStreamWaitEvent(side, event));
        MUST(a.launch(stream));
        MUST(b.launch(side));
        MUST(cudaEventRecord(event, side));
        MUST(cudaStreamWaitEvent(stream, event));
    };
    cudaGraph_t graph = capture(fork);
    cudaGraphNode_t node;
    size_t count = 1;
    cudaGraphExecUpdateResultInfo outcome;
    cudaKernelNodeParams parameters = node_parameters(a);
    MUST(cudaGraphGetNodes(graph, &node, &count));
    cudaGraphExec_t exec = instantiate(graph);
    for (int round = 0; round < 2; round++) {
        MUST(cudaGraphExecUpdate(exec, capture(fork), &outcome));
        expect_success(cudaGraphLaunch(exec, 0));
        MUST(cudaGraphExecKernelNodeSetParams(exec, node, &parameters));
        expect_success(cudaGraphLaunch(exec, 0));
    }
}

SCENARIO(deeply_nested)
{
    Arguments a;
    cudaGraph_t graph = capture(a, 0);
    for (int depth = 1; depth <= 65; depth++) {
        cudaGraph_t child = graph;
        cudaGraphNode_t node;
        MUST(cudaGraphCreate(&graph, 0));
        MUST(cudaGraphAddChildGraphNode(&node, graph, nullptr, 0, child));
        if (depth >= 64)
            expect_success(cudaGraphLaunch(instantiate(graph), 0));
    }
}

SCENARIO(conditional)
{
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
    MUST(cudaGraphCreate(&graph, 0));
    MUST(cudaGraphConditionalHandleCreate(&parameters.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
    parameters.conditional.type = cudaGraphCondTypeIf;
    parameters.conditional.size = 1;
    MUST(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters));
    Arguments a;
    cudaKernelNodeParams kernel = node_parameters(a);
    MUST(cudaGraphAddKernelNode(&node, parameters.conditional.phGraph_out[0], nullptr, 0, &kernel));
    expect_success(cudaGraphLaunch(instantiate(graph), 0));
}

SCENARIO(child_graph)
{
    Arguments a;
    cudaGraph_t graph;
    cudaGraphNode_t child;
    MUST(cudaGraphCreate(&graph, 0));
    MUST(cudaGraphAddChildGraphNode(&child, graph, nullptr, 0, capture(a, 1)));
    cudaGraphExec_t exec = instantiate(graph);
    expect_misaligned(exec);
    MUST(cudaGraphExecChildGraphNodeSetParams(exec, child, capture(a, 0)));
    expect_success(cudaGraphLaunch(exec, 0));
}

SCENARIO(node_made_cooperative_too_large)
{
    Arguments a;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaKernelNodeParams parameters = node_parameters(a);
    cudaLaunchAttributeValue value = {.cooperative = 1};
    parameters.gridDim = 100000;
    MUST(cudaGraphCreate(&graph, 0));
    MUST(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
    EXPECT(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeCooperative, &value),
           cudaErrorCooperativeLaunchTooLarge);
}

// The second buffer may get the first one's address, and both are freed before the graph ends.
SCENARIO(allocates_and_frees)
{
    Arguments a;
    cudaGraphExec_t exec = instantiate(capture([&](cudaStream_t stream) {
        for (int offset : {4096, 0}) {
            a.offset = offset;
            MUST(cudaMallocAsync(&a.source, buffer_bytes + offset * sizeof(float), stream));
            MUST(cudaMemsetAsync(a.source + offset, 0, buffer_bytes, stream));
            MUST(a.launch(stream));
            MUST(cudaFreeAsync(a.source, stream));
        }
    }));
    for (int round = 0; round < 2; round++)
        expect_success(cudaGraphLaunch(exec, 0));
}

__global__ void fill_at(const int *first, float *target)
{
    target[*first + threadIdx.x] = 1;
}

// Reading device data for one thread's launch must not break the capture that another has begun.
SCENARIO(launch_beside_a_capture)
{
    Arguments a;
    cudaStream_t other = new_stream();
    float *target = allocate();
    MUST(cudaDeviceSynchronize());
    cudaGraph_t graph = capture([&](cudaStream_t stream) {
        MUST(a.launch(stream));
        std::thread([&] {
            fill_at<<<1, threads, 0, other>>>(reinterpret_cast<int *>(a.source), target);
            MUST(cudaGetLastError());
        }).join();
    });
    expect_success(cudaGraphLaunch(instantiate(graph), 0));
}
