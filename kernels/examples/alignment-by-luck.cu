// A static shared variable is only promised the alignment that it is declared with. A wider access
// works while the compiler happens to place it well, and faults once another variable is added
// before it.
#include <cuda_pipeline.h>

#include "example.cuh"

// example: begin
__global__ void reverse(float4 *data)
{
#if FAULTY
    __shared__ char scratch[64 * sizeof(float4)];
#else
    __shared__ __align__(16) char scratch[64 * sizeof(float4)];
#endif
    float4 *staged = reinterpret_cast<float4 *>(scratch);
    __pipeline_memcpy_async(&staged[threadIdx.x], &data[threadIdx.x], sizeof(float4));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    data[threadIdx.x] = staged[63 - threadIdx.x];
}
// example: end

int main()
{
    reverse<<<1, 64>>>(reinterpret_cast<float4 *>(device_floats(256)));
    return finish();
}
