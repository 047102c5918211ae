// what: a helper that adds atomically is given the address of a local variable
// expect: local-out-of-bounds
// group: address
#include "case.cuh"

__device__ __noinline__ void tally(int *total, int value) // HERE
{
    atomicAdd(total, value); // HERE
}

template <bool Bug> __global__ void sum(int *total)
{
    int own = 0;
    if (Bug)
        tally(&own, 1);
    else
        own++;
    tally(total, own);
}

int main(int argc, char **argv)
{
    int *total = to_device(std::vector<int>(1));
    (wants_bug(argc, argv) ? sum<true> : sum<false>)<<<1, 32>>>(total);
    return outcome(to_host(total, 1)[0] == 32);
}
