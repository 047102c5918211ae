// what: the warps of one block pass values through global memory with no barrier between the write and the read
// expect: global-race
// group: ordering
#include "case.cuh"

constexpr int kThreads = 64;

template <bool Bug> __global__ void reverse(int *out, int *scratch)
{
    scratch[threadIdx.x] = threadIdx.x + 1; // HERE
    if (!Bug)
        __syncthreads();
    out[threadIdx.x] = scratch[kThreads - 1 - threadIdx.x]; // HERE
}

int main(int argc, char **argv)
{
    auto kernel = wants_bug(argc, argv) ? reverse<true> : reverse<false>;
    int *scratch = to_device(std::vector<int>(kThreads)), *out = to_device(std::vector<int>(kThreads));
    kernel<<<1, kThreads>>>(out, scratch);
    return outcome(holds(out, kThreads, [](int i) { return kThreads - i; }));
}
