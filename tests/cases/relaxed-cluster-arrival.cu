// what: a block reads its neighbour's shared memory after a cluster barrier at which the writers arrived relaxed
// expect: shared-race shared-uninitialized
// group: hopper
// may-warn: yes
#include "case.cuh"

constexpr int kThreads = 32;

template <bool Bug> __global__ void __cluster_dims__(2, 1, 1) swap_halves(int *out, const int *in)
{
    __shared__ int half[kThreads];
    int own = blockIdx.x * kThreads + threadIdx.x;
    half[threadIdx.x] = in[own]; // HERE
    if (Bug)
        __cluster_barrier_arrive_relaxed();
    else
        __cluster_barrier_arrive();
    __cluster_barrier_wait();
    out[own] = static_cast<int *>(__cluster_map_shared_rank(half, blockIdx.x ^ 1))[threadIdx.x]; // HERE
    __cluster_barrier_arrive();
    __cluster_barrier_wait();
}

int main(int argc, char **argv)
{
    auto kernel = wants_bug(argc, argv) ? swap_halves<true> : swap_halves<false>;
    int *in = to_device(ramp<int>(2 * kThreads)), *out = to_device(std::vector<int>(2 * kThreads));
    kernel<<<2, kThreads>>>(out, in);
    return outcome(holds(out, 2 * kThreads, [](int i) { return (i ^ kThreads) + 1; }));
}
