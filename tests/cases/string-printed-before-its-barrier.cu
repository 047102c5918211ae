// what: one warp prints a string in shared memory while another is still spelling it
// expect: shared-race
// group: verdict
#include "case.cuh"

template <bool Bug> __global__ void greet()
{
    __shared__ char text[8];
    if (threadIdx.x < 8)
        text[threadIdx.x] = threadIdx.x < 7 ? 'a' + threadIdx.x : 0; // HERE
    if (!Bug)
        __syncthreads();
    if (threadIdx.x == 32)
        printf("%s\n", text); // HERE
}

int main(int argc, char **argv)
{
    (wants_bug(argc, argv) ? greet<true> : greet<false>)<<<1, 64>>>();
    must(cudaDeviceSynchronize());
    return outcome(true);
}
