// A shuffle reads only from lanes that are in its mask and execute it. What comes from any other lane
// is undefined. Let all lanes take part, with a neutral value, or drop what comes from beyond the edge.
#include "example.cuh"

// example: begin
__global__ void sum(float *total, const float *in, int count)
{
#if FAULTY
    if (threadIdx.x >= count)
        return;
#endif
    float value = threadIdx.x < count ? in[threadIdx.x] : 0;
    for (int distance = 16; distance; distance /= 2)
        value += __shfl_down_sync(0xffffffff, value, distance);
    if (threadIdx.x == 0)
        *total = value;
}
// example: end

int main()
{
    sum<<<1, 32>>>(device_floats(1), device_floats(20), 20);
    return finish();
}
