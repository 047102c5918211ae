// A fault ends all work in its context, and only a later call returns it. If the program ignores
// that call's result, it goes on with wrong data. Here the kernel's own assertion fails.
#include "example.cuh"

#include <cassert>

// example: begin
__global__ void add_pairs(float *data, int count)
{
    assert(count % 2 == 0);
    int i = 2 * threadIdx.x;
    if (i + 1 < count)
        data[i] += data[i + 1];
}

void launch(float *data, int count)
{
#if FAULTY
    add_pairs<<<1, 64>>>(data, count);
#else
    add_pairs<<<1, 64>>>(data, count - count % 2);
#endif
}
// example: end

int main()
{
    launch(device_floats(99), 99);
    return finish();
}
