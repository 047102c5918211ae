// Tensors of the allocator in c10_cuda.cu. Each scenario makes its mistake unless FIXED is set.
#include "scenario.cuh"

extern "C" float *tensor_at(size_t offset, size_t size, cudaStream_t stream = nullptr);
extern "C" void tensor_free(float *tensor);

static const bool fixed = std::getenv("FIXED");
constexpr int words = 128;
constexpr size_t bytes = words * sizeof(float);

__global__ void fill(float *out)
{
    out[threadIdx.x] = 1;
}

__global__ void increment(float *out)
{
    out[threadIdx.x] += 1;
}

__global__ void fill_from_one(float *out, int first)
{
    out[first + threadIdx.x] = 1;
}

static void run(void (*kernel)(float *), float *tensor)
{
    kernel<<<1, words>>>(tensor);
    expect_success(cudaGetLastError());
}

// In each, the last launch has the arguments of an earlier clean one.
SCENARIO(overrun)
{
    tensor_at(bytes, bytes);
    run(fill, tensor_at(0, bytes));
    run(fill, tensor_at(0, bytes - (fixed ? 0 : 4)));
}

SCENARIO(use_after_free)
{
    float *tensor = tensor_at(0, bytes);
    run(fill, tensor);
    if (!fixed)
        tensor_free(tensor);
    run(fill, tensor);
}

SCENARIO(reused_and_unwritten)
{
    for (int round = 0; round < 3; round++) {
        float *tensor = tensor_at(0, bytes);
        if (fixed || round < 2)
            run(fill, tensor);
        run(increment, tensor);
        tensor_free(tensor);
    }
}

// The pointer lies in the tensor before the one that it reaches.
SCENARIO(indices_from_one)
{
    tensor_at(0, bytes);
    fill_from_one<<<1, words>>>(tensor_at(bytes, bytes) - 1, fixed ? 1 : 0);
    expect_success(cudaGetLastError());
}

SCENARIO(copy_into_the_next)
{
    static float host[words];
    MUST(cudaMemcpy(tensor_at(0, bytes - (fixed ? 0 : 4)), host, bytes, cudaMemcpyHostToDevice));
}

// At its launch the graph's tensor has been freed, and a smaller one has its place.
SCENARIO(captured)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    tensor_free(tensor_at(0, 4));
    MUST(cudaStreamCreate(&stream));
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    float *tensor = tensor_at(0, bytes - (fixed ? 0 : 4), stream);
    fill<<<1, words, 0, stream>>>(tensor);
    tensor_free(tensor);
    tensor_at(0, 4, stream);
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&executable, graph));
    expect_success(cudaGraphLaunch(executable, stream));
}
