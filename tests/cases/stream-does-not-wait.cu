// what: a kernel reads what a kernel in another stream writes, and its stream does not wait for that one
// expect: stream-race
// group: graph
#include "case.cuh"

constexpr int kThreads = 32;

__global__ void add_one(int *out, const int *in)
{
    out[threadIdx.x] = in[threadIdx.x] + 1;
}

int main(int argc, char **argv)
{
    std::vector<int> zeros(kThreads);
    int *in = to_device(zeros), *middle = to_device(zeros), *out = to_device(zeros);
    cudaStream_t first, second;
    must(cudaStreamCreate(&first));
    must(cudaStreamCreate(&second));
    add_one<<<1, kThreads, 0, first>>>(middle, in);
    if (!wants_bug(argc, argv))
        must(cudaStreamSynchronize(first));
    add_one<<<1, kThreads, 0, second>>>(out, middle);
    return outcome(holds(out, kThreads, [](int) { return 2; }));
}
