// what: the first split of a tile stores its result with a bulk copy, while the second adds to it with a bulk reduction
// expect: global-race
// group: hopper
#include "case.cuh"

constexpr int kTiles = 4, kSplits = 2, kThreads = 128, kBytes = kThreads * sizeof(float);

// It is called from two lines, and a -G build must still name the one.
__device__ void add_tile(float *to, unsigned from)
{
    asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;" ::"l"(to), "r"(from),
                 "n"(kBytes)
                 : "memory");
}

template <bool FirstStores> __global__ void epilogue(float *out, float *total)
{
    __shared__ __align__(16) float tile[kThreads];
    tile[threadIdx.x] = blockIdx.y + 1;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    float *to = out + blockIdx.x * kThreads;
    const unsigned from = __cvta_generic_to_shared(tile);
    if (FirstStores && blockIdx.y == 0)
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(from), "n"(kBytes)
                     : "memory");
    else
        add_tile(to, from); // HERE
    add_tile(total, from);
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

int main(int argc, char **argv)
{
    auto kernel = wants_bug(argc, argv) ? epilogue<true> : epilogue<false>;
    float *out = to_device(std::vector<float>(kTiles * kThreads)), *total = to_device(std::vector<float>(kThreads));
    kernel<<<dim3(kTiles, kSplits), kThreads>>>(out, total);
    return outcome(holds(out, kTiles * kThreads, [](int) { return 3.0f; }));
}
