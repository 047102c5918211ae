// With --leaks, memory that is still allocated when its context or the program ends is reported where
// it was allocated. A leak in a function that is called at every step exhausts the device in the end.
#include "example.cuh"

// example: begin
__global__ void clear(float *scratch)
{
    scratch[threadIdx.x] = 0;
}

void step()
{
    float *scratch;
    cudaMalloc(&scratch, 256 * sizeof(float));
    clear<<<1, 256>>>(scratch);
#if !FAULTY
    cudaFree(scratch);
#endif
}
// example: end

int main()
{
    step();
    return finish();
}
