// what: printf is given a string in shared memory, three of whose characters were never written
// expect: shared-uninitialized
// group: verdict
#include "case.cuh"

template <bool Bug> __global__ void greet()
{
    __shared__ char text[8];
    if (threadIdx.x < (Bug ? 4 : 7))
        text[threadIdx.x] = 'a' + threadIdx.x;
    if (threadIdx.x == 7)
        text[7] = 0;
    __syncthreads();
    if (threadIdx.x == 0)
        printf("%s\n", text); // HERE
}

int main(int argc, char **argv)
{
    (wants_bug(argc, argv) ? greet<true> : greet<false>)<<<1, 32>>>();
    must(cudaDeviceSynchronize());
    return outcome(true);
}
