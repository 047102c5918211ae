// what: ordinary stores are published by a relaxed arrival on an mbarrier, which releases nothing
// expect: shared-race shared-uninitialized
// group: hopper
// may-warn: yes
#include "hopper.cuh"

constexpr int kThreads = 64;

template <bool Bug> __global__ void reverse(int *out, const int *in)
{
    __shared__ int tile[kThreads];
    __shared__ uint64_t filled;
    if (threadIdx.x == 0)
        mbar_init(&filled, kThreads);
    __syncthreads();
    tile[threadIdx.x] = in[threadIdx.x]; // HERE
    if (Bug)
        asm volatile("mbarrier.arrive.relaxed.cta.shared::cta.b64 _, [%0];" ::"r"(shared_address(&filled)) : "memory");
    else
        mbar_arrive(&filled);
    mbar_wait(&filled, 0);
    out[threadIdx.x] = tile[kThreads - 1 - threadIdx.x]; // HERE
}

int main(int argc, char **argv)
{
    auto kernel = wants_bug(argc, argv) ? reverse<true> : reverse<false>;
    int *in = to_device(ramp<int>(kThreads)), *out = to_device(std::vector<int>(kThreads));
    kernel<<<1, kThreads>>>(out, in);
    return outcome(holds(out, kThreads, [](int i) { return kThreads - i; }));
}
