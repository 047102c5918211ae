// A non-blocking stream does not wait for the default stream, and cudaMemset returns before it is
// done. Give both to one stream, or order them with cudaEventRecord and cudaStreamWaitEvent.
#include "example.cuh"

// example: begin
__global__ void add(float *sums, const float *in)
{
    sums[threadIdx.x] += in[threadIdx.x];
}

void launch(float *sums, const float *in)
{
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
#if FAULTY
    cudaMemset(sums, 0, 256 * sizeof(float));
#else
    cudaMemsetAsync(sums, 0, 256 * sizeof(float), stream);
#endif
    add<<<1, 256, 0, stream>>>(sums, in);
}
// example: end

int main()
{
    float *sums = device_floats(256), *in = device_floats(256);
    cudaDeviceSynchronize();
    launch(sums, in);
    return finish();
}
