// what: a flag is awaited and reset by one relaxed compare-and-swap; the faulty writer raises it with no fence
// expect: global-race
// group: grid
// sampled: partial
#include "case.cuh"

template <bool Bug> __global__ void hand_over(int *out, int *message, int *ready)
{
    if (blockIdx.x == 0) {
        *message = 7; // HERE
        if (!Bug)
            __threadfence();
        atomicAdd(ready, 1);
        return;
    }
    while (atomicCAS(ready, 1, 0) != 1) {
    }
    *out = *message; // HERE
}

int main(int argc, char **argv)
{
    auto kernel = wants_bug(argc, argv) ? hand_over<true> : hand_over<false>;
    std::vector<int> zero(1);
    int *out = to_device(zero);
    kernel<<<2, 1>>>(out, to_device(zero), to_device(zero));
    return outcome(to_host(out, 1)[0] == 7);
}
