// what: a function that is not inlined fills one element more than its caller's array has
// expect: local-out-of-bounds
// group: address
#include "case.cuh"

__device__ __noinline__ void count_up(int *values, int count)
{
    for (int i = 0; i < count; i++)
        values[i] = i + 1; // HERE
}

__global__ void pick(int *out, int count)
{
    int values[12];
    count_up(values, count);
    out[threadIdx.x] = values[threadIdx.x];
}

int main(int argc, char **argv)
{
    int *out = to_device(std::vector<int>(12));
    pick<<<1, 12>>>(out, wants_bug(argc, argv) ? 13 : 12);
    return outcome(holds(out, 12, [](int i) { return i + 1; }));
}
