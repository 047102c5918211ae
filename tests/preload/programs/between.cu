// Mistakes between launches. Each scenario makes its mistake unless FIXED is set.
#include "scenario.cuh"

static const bool fixed = std::getenv("FIXED");
constexpr int words = 1024;
constexpr size_t bytes = words * sizeof(float);

__global__ void fill(float *out)
{
    out[threadIdx.x] = threadIdx.x;
}

__global__ void twice(float *out, const float *in, bool waits)
{
    if (waits)
        asm volatile("griddepcontrol.wait;" ::: "memory");
    out[threadIdx.x] = 2 * in[threadIdx.x];
}

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static float *settled_buffer()
{
    float *buffer = allocate(bytes);
    MUST(cudaDeviceSynchronize());
    return buffer;
}

static cudaGraphExec_t graph_that_fills(float *out)
{
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    fill<<<1, words, 0, stream>>>(out);
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&executable, graph));
    return executable;
}

SCENARIO(memset_overruns)
{
    cudaMemset(settled_buffer(), 0, bytes + (fixed ? 0 : 4));
}

SCENARIO(copy_overruns)
{
    static float host[words];
    cudaMemcpy(host, settled_buffer() + (fixed ? 0 : 1), bytes, cudaMemcpyDeviceToHost);
}

SCENARIO(graph_outlives_its_memory)
{
    float *out = settled_buffer();
    cudaGraphExec_t graph = graph_that_fills(out);
    if (!fixed)
        MUST(cudaFree(out));
    cudaGraphLaunch(graph, 0);
    cudaDeviceSynchronize();
}

SCENARIO(dependent_launch_reads_early)
{
    float *first = settled_buffer(), *second = settled_buffer();
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {1, words, 0, new_stream(), &early, 1};
    fill<<<1, words, 0, config.stream>>>(first);
    expect_success(cudaLaunchKernelEx(&config, twice, second, first, fixed));
}

SCENARIO(freed_under_another_stream)
{
    cudaStream_t owner = new_stream(), user = new_stream();
    float *out;
    MUST(cudaMallocAsync(&out, bytes, owner));
    MUST(cudaStreamSynchronize(owner));
    fill<<<1, words, 0, user>>>(out);
    expect_success(cudaFreeAsync(out, fixed ? user : owner));
}

// The launches of one graph run in turn, but the kernel after them is ordered only with that on its own stream.
SCENARIO(one_graph_on_two_streams)
{
    float *out = settled_buffer(), *doubled = settled_buffer();
    cudaGraphExec_t graph = graph_that_fills(out);
    cudaStream_t first = new_stream(), second = new_stream();
    MUST(cudaGraphLaunch(graph, first));
    MUST(cudaGraphLaunch(graph, second));
    twice<<<1, words, 0, fixed ? second : first>>>(doubled, out, false);
    expect_success(cudaGetLastError());
}

SCENARIO(host_function_tells_the_host)
{
    float *out = settled_buffer(), *doubled = settled_buffer();
    static volatile bool filled;
    cudaStream_t first = new_stream();
    fill<<<1, words, 0, first>>>(out);
    if (fixed) {
        MUST(cudaLaunchHostFunc(
            first, [](void *) { filled = true; }, nullptr));
        while (!filled) {
        }
    }
    twice<<<1, words, 0, new_stream()>>>(doubled, out, false);
    expect_success(cudaGetLastError());
}

SCENARIO(host_reads_early)
{
    float *pinned;
    cudaStream_t stream = new_stream();
    MUST(cudaMallocHost(&pinned, bytes));
    MUST(cudaMemcpyAsync(pinned, settled_buffer(), bytes, cudaMemcpyDeviceToHost, stream));
    if (fixed)
        MUST(cudaStreamSynchronize(stream));
    MUST(*(volatile float *)pinned);
}

SCENARIO(host_dereferences_device_memory)
{
    float *buffer;
    MUST(fixed ? cudaMallocManaged(&buffer, bytes) : cudaMalloc(&buffer, bytes));
    *(volatile float *)buffer = 1;
}
