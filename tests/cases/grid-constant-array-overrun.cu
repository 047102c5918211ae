// what: a late iteration indexes a __grid_constant__ array past its end, into the next parameter
// expect: local-out-of-bounds
// group: address
#include "case.cuh"

struct Weights {
    int at[64];
};

__global__ void weigh(const __grid_constant__ Weights weights, int *out, int taps)
{
    __shared__ int row[32];
    int sum = 0;
#pragma unroll 1
    for (int tap = 0; tap < taps; tap++) {
        row[threadIdx.x] = 1;
        __syncthreads();
        sum += row[31 - threadIdx.x] * weights.at[tap]; // HERE
        __syncthreads();
    }
    out[threadIdx.x] = sum;
}

int main(int argc, char **argv)
{
    int *out = to_device(std::vector<int>(32));
    weigh<<<1, 32>>>({{1, 2, 3}}, out, wants_bug(argc, argv) ? 65 : 64);
    return outcome(holds(out, 32, [](int) { return 6; }));
}
