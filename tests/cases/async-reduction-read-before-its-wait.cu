// what: a peer adds to a word with red.async, which needs no proxy fence, and its owner reads it without waiting
// expect: read-before-wait shared-race
// group: hopper
#include "case.cuh"

#include <cooperative_groups.h>
#include <cuda/ptx>

template <bool Bug> __global__ __cluster_dims__(2, 1, 1) void gather(unsigned *out)
{
    __shared__ unsigned total;
    __shared__ uint64_t arrived;
    auto cluster = cooperative_groups::this_cluster();
    total = 1;
    cuda::ptx::mbarrier_init(&arrived, 1);
    cluster.sync();
    if (blockIdx.x == 1) {
        cuda::ptx::red_async(cuda::ptx::op_add, cluster.map_shared_rank(&total, 0), 2u, // HERE
                             cluster.map_shared_rank(&arrived, 0));
    } else {
        cuda::ptx::mbarrier_arrive_expect_tx(cuda::ptx::sem_release, cuda::ptx::scope_cluster, cuda::ptx::space_shared,
                                             &arrived, sizeof total);
        if (Bug)
            *out = total; // HERE
        while (!cuda::ptx::mbarrier_try_wait_parity(cuda::ptx::sem_acquire, cuda::ptx::scope_cluster, &arrived, 0)) {
        }
        if (!Bug)
            *out = total;
    }
    cluster.sync();
}

int main(int argc, char **argv)
{
    unsigned *out = to_device(std::vector<unsigned>(1));
    (wants_bug(argc, argv) ? gather<true> : gather<false>)<<<2, 1>>>(out);
    return outcome(to_host(out, 1)[0] == 3);
}
