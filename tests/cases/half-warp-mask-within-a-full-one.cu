// what: the lower half of a warp sums among itself while the upper half names the whole warp; the twin does so first, and then joins
// expect: warp-mask
// group: ordering
// hangs: yes
#include "case.cuh"

template <bool Bug> __global__ void sums(int *out)
{
    const bool is_lower = threadIdx.x < 16;
    int value = 1;
    if (Bug) {
        value = __reduce_add_sync(is_lower ? 0xffff : ~0u, value); // HERE
    } else if (is_lower) {
        value = __reduce_add_sync(0xffff, value);
        value = __reduce_add_sync(~0u, value);
    } else {
        asm volatile("redux.sync.add.s32 %0, %0, 0xffffffff;" : "+r"(value));
    }
    __syncthreads();
    out[threadIdx.x] = value;
}

int main(int argc, char **argv)
{
    int *out = to_device(std::vector<int>(32));
    (wants_bug(argc, argv) ? sums<true> : sums<false>)<<<1, 32>>>(out);
    return outcome(holds(out, 32, [](int) { return 16 * 16 + 16; }));
}
