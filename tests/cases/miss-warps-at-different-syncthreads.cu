// what: two warps call __syncthreads() in different arms of a branch; PTX wants the whole block at one instruction
// expect: barrier-divergence
// group: ordering
// may-warn: yes
// misses: warps are only required to use the same barrier, as on the hardware
#include "case.cuh"

template <bool Bug> __global__ void hand_over(int *out, const int *in)
{
    __shared__ int row[32];
    if (threadIdx.x < 32) {
        row[threadIdx.x] = in[threadIdx.x];
        if (Bug)
            __syncthreads(); // HERE
        else
            __barrier_sync(0);
    } else {
        if (Bug)
            __syncthreads(); // HERE
        else
            __barrier_sync(0);
        out[threadIdx.x - 32] = row[threadIdx.x - 32];
    }
}

int main(int argc, char **argv)
{
    auto kernel = wants_bug(argc, argv) ? hand_over<true> : hand_over<false>;
    int *in = to_device(ramp<int>(32)), *out = to_device(std::vector<int>(32));
    kernel<<<1, 64>>>(out, in);
    return outcome(holds(out, 32, [](int i) { return i + 1; }));
}
