// what: a kernel writes past its tensor into the next one, which a pool cut from the same allocation
// expect: global-out-of-bounds
// group: address
// misses: allocations are those that the driver sees
#include "case.cuh"

constexpr int kCount = 100, kThreads = 128;

template <bool Bug> __global__ void fill(int *tensor)
{
    if (Bug || threadIdx.x < kCount)
        tensor[threadIdx.x] = 1; // HERE
}

int main(int argc, char **argv)
{
    auto kernel = wants_bug(argc, argv) ? fill<true> : fill<false>;
    int *pool = to_device(std::vector<int>(2 * kCount)), *first = pool, *second = pool + kCount;
    kernel<<<1, kThreads>>>(first);
    return outcome(holds(first, kCount, [](int) { return 1; }) && holds(second, kCount, [](int) { return 0; }));
}
