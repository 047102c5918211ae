// what: a __grid_constant__ table is staged with cp.async, for which it is global memory, and the last block goes one element too far
// expect: local-out-of-bounds
// group: address
#include "case.cuh"

#include <cuda_pipeline.h>

struct Table {
    int at[128];
};

__global__ void stage(int *out, int first, const __grid_constant__ Table table)
{
    __shared__ int staged[32];
    const int index = blockIdx.x * 32 + threadIdx.x;
    __pipeline_memcpy_async(&staged[threadIdx.x], &table.at[first + index], sizeof(int)); // HERE
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[index] = staged[threadIdx.x];
}

int main(int argc, char **argv)
{
    Table table;
    for (int i = 0; i < 128; i++)
        table.at[i] = i;
    int *out = to_device(std::vector<int>(128));
    stage<<<4, 32>>>(out, wants_bug(argc, argv), table);
    return outcome(holds(out, 128, [](int i) { return i; }));
}
