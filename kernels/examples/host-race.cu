// An asynchronous copy reads pinned memory when its stream gets to it, which may be long after the
// call. Wait for the copy before the buffer is filled again, or take turns among several buffers.
#include "example.cuh"

// example: begin
__global__ void scale(float *batch)
{
    batch[threadIdx.x] *= 2;
}

void run_batches(float *device, float *pinned, cudaStream_t stream)
{
    for (int batch = 0; batch < 3; batch++) {
        std::iota(pinned, pinned + 256, batch);
        cudaMemcpyAsync(device, pinned, 256 * sizeof(float), cudaMemcpyHostToDevice, stream);
        scale<<<1, 256, 0, stream>>>(device);
#if !FAULTY
        cudaStreamSynchronize(stream);
#endif
    }
}
// example: end

int main()
{
    float *pinned = nullptr;
    cudaMallocHost(&pinned, 256 * sizeof(float));
    run_batches(device_floats(256), pinned, cudaStreamPerThread);
    return finish();
}
