// cudaMalloc does not clear memory. A fresh process often gets zeros, so the mistake shows only once
// a buffer is used again. Clear an accumulator before the first kernel adds to it.
#include "example.cuh"

// example: begin
__global__ void sum(float *total, const float *in)
{
    atomicAdd(total, in[blockIdx.x * blockDim.x + threadIdx.x]);
}

void launch(const float *in, int count)
{
    float *total;
    cudaMalloc(&total, sizeof(float));
#if !FAULTY
    cudaMemset(total, 0, sizeof(float));
#endif
    sum<<<count / 256, 256>>>(total, in);
}
// example: end

int main()
{
    launch(device_floats(1024), 1024);
    return finish();
}
