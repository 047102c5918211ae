// what: one warp hands a shared word to another through a volatile flag, with no fence on either side
// expect: shared-race
// group: ordering
// misses: within a cluster, a flag that steers the reader orders what came before it, fence or not
#include "case.cuh"

template <bool Bug> __global__ void hand_over(int *out, const int *in)
{
    __shared__ int message;
    __shared__ volatile int ready;
    if (threadIdx.x == 0)
        ready = 0;
    __syncthreads();
    if (threadIdx.x == 0) {
        message = *in; // HERE
        if (!Bug)
            __threadfence_block();
        ready = 1;
    } else if (threadIdx.x == 32) {
        while (!ready) {
        }
        if (!Bug)
            __threadfence_block();
        *out = message; // HERE
    }
}

int main(int argc, char **argv)
{
    auto kernel = wants_bug(argc, argv) ? hand_over<true> : hand_over<false>;
    int *in = to_device(std::vector<int>{7}), *out = to_device(std::vector<int>(1));
    kernel<<<1, 64>>>(out, in);
    return outcome(to_host(out, 1)[0] == 7);
}
