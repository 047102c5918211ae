// what: in a grid of many groups, each consumer block waits for seven of its eight producers and reads the tiles of all
// expect: global-race
// group: grid
// sampled: partial
#include <cuda/atomic>

#include "case.cuh"

constexpr int kGroups = 12, kProducers = 8, kThreads = 32;

template <int Awaited> __global__ void sum_tiles(int *tiles, int *counts, int *sums)
{
    const int block = blockIdx.x, consumer = block - kGroups * kProducers,
              group = consumer < 0 ? block / kProducers : consumer;
    cuda::atomic_ref<int, cuda::thread_scope_device> count(counts[group]);
    if (consumer < 0) {
        tiles[block * kThreads + threadIdx.x] = 1;
        __syncthreads();
        if (threadIdx.x == 0)
            count.fetch_add(1, cuda::memory_order_release);
        return;
    }
    while (threadIdx.x == 0 && count.load(cuda::memory_order_acquire) < Awaited) {
    }
    __syncthreads();
    int sum = 0;
    for (int producer = 0; producer < kProducers; producer++)
        sum += tiles[(group * kProducers + producer) * kThreads + threadIdx.x]; // HERE
    sums[group * kThreads + threadIdx.x] = sum;
}

int main(int argc, char **argv)
{
    auto kernel = wants_bug(argc, argv) ? sum_tiles<kProducers - 1> : sum_tiles<kProducers>;
    int *tiles = to_device(std::vector<int>(kGroups * kProducers * kThreads));
    int *counts = to_device(std::vector<int>(kGroups)), *sums = to_device(std::vector<int>(kGroups * kThreads));
    kernel<<<kGroups *(kProducers + 1), kThreads>>>(tiles, counts, sums);
    return outcome(holds(sums, kGroups * kThreads, [](int) { return kProducers; }));
}
