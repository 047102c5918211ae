// what: a block waits for another's flag with a volatile load, and reads the message with no fence after it
// expect: global-race
// group: grid
// sampled: partial
// may-warn: yes
#include "case.cuh"

template <bool Bug> __global__ void hand_over(int *out, int *message, int *ready)
{
    if (blockIdx.x == 0) {
        *message = 7; // HERE
        __threadfence();
        atomicExch(ready, 1);
        return;
    }
    while (!*static_cast<volatile int *>(ready)) {
    }
    if (!Bug)
        __threadfence();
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
