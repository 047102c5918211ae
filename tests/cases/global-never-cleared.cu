// what: a kernel adds to an allocation that nothing has written
// expect: global-uninitialized
// group: address
#include "case.cuh"

constexpr int kThreads = 32;

__global__ void increment(int *counts)
{
    counts[threadIdx.x] += 1; // HERE
}

int main(int argc, char **argv)
{
    int *counts = nullptr;
    must(cudaMalloc(&counts, kThreads * sizeof(int)));
    if (!wants_bug(argc, argv))
        must(cudaMemset(counts, 0, kThreads * sizeof(int)));
    increment<<<1, kThreads>>>(counts);
    return outcome(holds(counts, kThreads, [](int) { return 1; }));
}
