// what: a few blocks in the middle of a large grid overrun a table, and the test that picks them follows a shuffle
// expect: global-out-of-bounds
// group: grid
#include "case.cuh"

constexpr unsigned kBlocks = 100000, kFirstSpecial = 61803, kSpecials = 3;

__global__ void look_up(int *out, const int *specials)
{
    unsigned tile = __shfl_sync(~0u, threadIdx.x == 0 ? blockIdx.x : 0, 0);
    if (threadIdx.x == 0 && tile - kFirstSpecial < kSpecials)
        out[tile - kFirstSpecial] = specials[tile - kFirstSpecial]; // HERE
}

int main(int argc, char **argv)
{
    int *specials = to_device(ramp<int>(wants_bug(argc, argv) ? kSpecials - 1 : kSpecials));
    int *out = to_device(std::vector<int>(kSpecials));
    look_up<<<kBlocks, 32>>>(out, specials);
    return outcome(holds(out, kSpecials, [](int i) { return i + 1; }));
}
