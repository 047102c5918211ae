// Memory, streams, graphs and threads through the runtime, judged by their results.
#include <thread>
#include <vector>

#include "expect.cuh"

// Appends a digit, so that the result shows what ran and in which order.
__global__ void append(int *number, int digit)
{
    *number = *number * 10 + digit;
}

static void append_nine(void *number)
{
    *(int *)number = *(int *)number * 10 + 9;
}

static void pitched_copies()
{
    char host[3][4][5], back[2][2][3];
    for (int i = 0; i < 60; i++)
        (&host[0][0][0])[i] = i;
    cudaPitchedPtr device;
    OK(cudaMalloc3D(&device, {5, 4, 3}));
    cudaMemcpy3DParms up = {nullptr, {}, {host, 5, 5, 4}, nullptr, {}, device, {5, 4, 3}, cudaMemcpyHostToDevice};
    cudaMemcpy3DParms down = {nullptr, {2, 1, 1}, device, nullptr, {}, {back, 3, 3, 2}, {3, 2, 2}, cudaMemcpyDefault};
    OK(cudaMemcpy3D(&up));
    OK(cudaMemset3D(device, 99, {3, 2, 2}));
    OK(cudaMemcpy3D(&down));
    EXPECT(back[0][0][0] == 99 && back[0][0][1] == host[1][1][3] && back[1][1][2] == host[2][2][4]);
    OK(cudaMemcpy2D(back, 3, device.ptr, device.pitch, 3, 4, cudaMemcpyDeviceToHost));
    EXPECT(back[0][1][2] == 99 && back[1][1][1] == host[0][3][1]);
    OK(cudaFree(device.ptr));
}

static void large_memset()
{
    constexpr size_t kBytes = 5 << 20, kHead = 4099, kTail = 8197;
    std::vector<char> back(kBytes), wanted(kBytes, 7);
    char *device;
    OK(cudaMalloc(&device, kBytes));
    OK(cudaMemset(device, 7, kBytes));
    OK(cudaMemset(device + kHead, 0, kBytes - kHead - kTail));
    OK(cudaMemcpy(back.data(), device, kBytes, cudaMemcpyDeviceToHost));
    std::fill(wanted.begin() + kHead, wanted.end() - kTail, 0);
    EXPECT(back == wanted);
    OK(cudaFree(device));
}

static void streams(int *number)
{
    cudaStream_t first, second;
    cudaEvent_t start, done;
    int *scratch;
    float ms = -1;
    OK(cudaStreamCreate(&first));
    OK(cudaStreamCreateWithPriority(&second, cudaStreamNonBlocking, -1));
    OK(cudaEventCreate(&start));
    OK(cudaEventCreate(&done));
    OK(cudaEventRecord(start, first));
    OK(cudaMallocAsync(&scratch, sizeof *scratch, first));
    OK(cudaMemsetAsync(scratch, 0, sizeof *scratch, first));
    append<<<1, 1, 0, first>>>(scratch, 1);
    OK(cudaEventRecord(done, first));
    OK(cudaStreamWaitEvent(second, done));
    OK(cudaMemcpyAsync(number, scratch, sizeof *number, cudaMemcpyDeviceToHost, second));
    OK(cudaFreeAsync(scratch, second));
    OK(cudaLaunchHostFunc(second, append_nine, number));
    OK(cudaStreamSynchronize(second));
    OK(cudaEventElapsedTime(&ms, start, done));
    EXPECT(*number == 19 && ms > 0);
}

__global__ void answer_the_host(volatile int *number)
{
    while (*number != 1)
        ;
    *number = 2;
}

static void handshake(int *number)
{
    volatile int *shared = number;
    *shared = 0;
    answer_the_host<<<1, 1>>>(number);
    OK(cudaGetLastError());
    *shared = 1;
    while (*shared != 2)
        std::this_thread::yield();
    finish();
}

static int launched(cudaGraphExec_t executable, int *number)
{
    *number = 0;
    OK(cudaGraphLaunch(executable, 0));
    finish();
    return *number;
}

static cudaGraph_t captured(cudaStream_t stream, int *number, int digit)
{
    cudaStream_t side;
    cudaEvent_t event;
    cudaGraph_t graph;
    OK(cudaStreamCreate(&side));
    OK(cudaEventCreate(&event));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    append<<<1, 1, 0, stream>>>(number, 1);
    OK(cudaEventRecord(event, stream));
    OK(cudaStreamWaitEvent(side, event));
    append<<<1, 1, 0, side>>>(number, digit);
    OK(cudaEventRecord(event, side));
    OK(cudaStreamWaitEvent(stream, event));
    OK(cudaLaunchHostFunc(stream, append_nine, number));
    OK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void captured_graphs(int *number)
{
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    cudaStream_t stream = 0;
#else
    cudaStream_t stream = cudaStreamPerThread;
#endif
    cudaGraphExec_t executable;
    cudaGraphExecUpdateResultInfo info;
    size_t edges;
    *number = 0;
    cudaGraph_t graph = captured(stream, number, 2);
    OK(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
    EXPECT(*number == 0 && edges >= 2);
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphDestroy(graph));
    EXPECT(launched(executable, number) == 129);
    OK(cudaGraphExecUpdate(executable, captured(stream, number, 5), &info));
    EXPECT(launched(executable, number) == 159);
    OK(cudaGraphExecDestroy(executable));
}

static void explicit_graphs(int *number)
{
    cudaGraph_t graph, child, clone;
    cudaGraphNode_t last, first, nested, inner, found;
    cudaGraphExec_t executable;
    int digit = 3;
    void *arguments[] = {&number, &digit};
    cudaKernelNodeParams params = {(void *)append, 1, 1, 0, arguments}, back;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphCreate(&child, 0));
    OK(cudaGraphAddKernelNode(&last, graph, nullptr, 0, &params));
    digit = 1;
    OK(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &params));
    digit = 2;
    OK(cudaGraphAddKernelNode(&inner, child, nullptr, 0, &params));
    OK(cudaGraphAddChildGraphNode(&nested, graph, &first, 1, child));
    OK(cudaGraphAddDependencies(graph, &nested, &last, nullptr, 1));
    OK(cudaGraphKernelNodeGetParams(last, &back));
    EXPECT(back.func == (void *)append && *(int *)back.kernelParams[1] == 3);
    OK(cudaGraphClone(&clone, graph));
    OK(cudaGraphNodeFindInClone(&found, last, clone));
    OK(cudaGraphInstantiate(&executable, clone));
    EXPECT(launched(executable, number) == 123);
    digit = 7;
    OK(cudaGraphExecKernelNodeSetParams(executable, found, &params));
    EXPECT(launched(executable, number) == 127);
    OK(cudaGraphNodeSetEnabled(executable, found, 0));
    EXPECT(launched(executable, number) == 12);
}

static void graph_with_memory(int *number)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    int *scratch;
    cudaStream_t stream = cudaStreamPerThread;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&scratch, sizeof *scratch, stream));
    OK(cudaMemsetAsync(scratch, 0, sizeof *scratch, stream));
    append<<<1, 1, 0, stream>>>(scratch, 4);
    OK(cudaMemcpyAsync(number, scratch, sizeof *number, cudaMemcpyDefault, stream));
    OK(cudaFreeAsync(scratch, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    EXPECT(launched(executable, number) == 4 && launched(executable, number) == 4);
}

static void count_alone()
{
    int *number, result;
    OK(cudaMalloc(&number, sizeof *number));
    OK(cudaMemset(number, 0, sizeof *number));
    for (int digit = 1; digit < 9; digit++)
        append<<<1, 1>>>(number, digit);
    OK(cudaMemcpy(&result, number, sizeof result, cudaMemcpyDeviceToHost));
    OK(cudaFree(number));
    EXPECT(result == 12345678);
}

int main()
{
    std::vector<std::thread> threads(8);
    for (std::thread &thread : threads)
        thread = std::thread(count_alone);
    for (std::thread &thread : threads)
        thread.join();
    int *number;
    OK(cudaMallocHost(&number, sizeof *number));
    pitched_copies();
    large_memset();
    for (auto part : {streams, handshake, captured_graphs, explicit_graphs, graph_with_memory})
        part(number);
    OK(cudaDeviceReset());
    count_alone();
}
