// what: the blocks of a cluster count in the first one's shared memory with atomicAdd_block
// expect: shared-race
// group: hopper
#include "case.cuh"

#include <cooperative_groups.h>

template <bool Bug> __global__ __cluster_dims__(2, 1, 1) void count(int *out)
{
    __shared__ int total;
    auto cluster = cooperative_groups::this_cluster();
    if (threadIdx.x == 0)
        total = 0;
    cluster.sync();
    int *first = cluster.map_shared_rank(&total, 0);
    Bug ? atomicAdd_block(first, 1) : atomicAdd(first, 1); // HERE
    cluster.sync();
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *out = total;
}

int main(int argc, char **argv)
{
    int *out = to_device(std::vector<int>(1));
    (wants_bug(argc, argv) ? count<true> : count<false>)<<<2, 32>>>(out);
    return outcome(to_host(out, 1)[0] == 64);
}
