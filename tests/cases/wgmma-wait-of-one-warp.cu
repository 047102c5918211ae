// what: a warp reuses an operand tile after its own wgmma wait, while the other warps' products may still read it
// expect: overwrite-in-flight
// group: hopper
#include "hopper.cuh"

constexpr int kThreads = 128;

template <bool Bug> __global__ void square(float *c, float *warp_firsts)
{
    __shared__ OperandTile ones;
    for (int i = threadIdx.x; i < kTile * kTile; i += kThreads)
        ones.at[i] = __float2half(1);
    proxy_fence();
    __syncthreads();
    float acc[32] = {};
    wgmma_fence(acc);
    wgmma_tile(acc, ones, ones); // HERE
    wgmma_commit();
    wgmma_wait<0>(acc);
    if (!Bug)
        __syncthreads();
    ones.at[threadIdx.x] = __float2half(acc[0]); // HERE
    __syncthreads();
    warp_firsts[threadIdx.x] = __half2float(ones.at[threadIdx.x / 32 * 32]);
    store_accumulator(c, kTile, acc);
}

int main(int argc, char **argv)
{
    auto kernel = wants_bug(argc, argv) ? square<true> : square<false>;
    float *c = to_device(std::vector<float>(kTile * kTile)), *warp_firsts = to_device(std::vector<float>(kThreads));
    kernel<<<1, kThreads>>>(c, warp_firsts);
    auto depth = [](int) { return float(kTile); };
    return outcome(holds(c, kTile * kTile, depth) && holds(warp_firsts, kThreads, depth));
}
