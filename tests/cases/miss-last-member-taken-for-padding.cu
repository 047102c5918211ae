// what: pixels are copied out whole, and their fourth channel was never written
// expect: shared-uninitialized
// group: verdict
// misses: PTX does not tell a float4 without its w from three floats and their padding
#include "case.cuh"

constexpr int kThreads = 64;

template <bool Bug> __global__ void mirror(float4 *out)
{
    __shared__ float4 pixels[kThreads];
    float4 &own = pixels[threadIdx.x];
    own.x = own.y = own.z = threadIdx.x;
    if (!Bug)
        own.w = 1;
    __syncthreads();
    out[threadIdx.x] = pixels[kThreads - 1 - threadIdx.x]; // HERE
}

int main(int argc, char **argv)
{
    float4 *out = to_device(std::vector<float4>(kThreads));
    (wants_bug(argc, argv) ? mirror<true> : mirror<false>)<<<1, kThreads>>>(out);
    return outcome(to_host(out, kThreads)[0].w == 1);
}
