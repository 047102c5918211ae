// An array that is indexed at run time lives on the thread's stack. Nothing guards its end, so an
// overrun changes other variables, or what a caller has saved there.
#include "example.cuh"

// example: begin
#if FAULTY
constexpr int kMostTaps = 8;
#else
constexpr int kMostTaps = 64;
#endif

__global__ void delay(float *data, int taps, int lag)
{
    float window[kMostTaps];
#pragma unroll 1
    for (int i = 0; i < taps; i++)
        window[i] = data[threadIdx.x * taps + i];
    data[threadIdx.x * taps] = window[lag];
}

void launch(float *data)
{
    delay<<<1, 32>>>(data, 40, 3);
}
// example: end

int main()
{
    launch(device_floats(32 * 40));
    return finish();
}
