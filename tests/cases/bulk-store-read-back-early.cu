// what: a thread reads a bulk store's destination after a wait that covers only the reading of its source
// expect: read-before-wait
// group: hopper
#include "hopper.cuh"

constexpr int kWords = 4;

template <bool Bug> __global__ void read_back(int *out, int *stored)
{
    __shared__ __align__(16) int staged[kWords];
    for (int i = 0; i < kWords; i++)
        staged[i] = i + 1;
    proxy_fence();
    bulk_store(stored, staged, sizeof(staged)); // HERE
    bulk_commit();
    if (Bug)
        bulk_wait_read<0>();
    else
        bulk_wait<0>();
    *out = stored[kWords - 1]; // HERE
}

int main(int argc, char **argv)
{
    auto kernel = wants_bug(argc, argv) ? read_back<true> : read_back<false>;
    int *stored = to_device(std::vector<int>(kWords)), *out = to_device(std::vector<int>(1));
    kernel<<<1, 1>>>(out, stored);
    return outcome(to_host(out, 1)[0] == kWords);
}
