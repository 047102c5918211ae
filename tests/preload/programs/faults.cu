// Kernels that fault, in programs that take no notice.
#include "scenario.cuh"

#include <cassert>

extern "C" __global__ void store(int *to)
{
    *to = 1;
}

extern "C" __global__ void insist(int value)
{
    assert(value);
}

static void store_astray(cudaStream_t stream = 0)
{
    store<<<1, 1, 0, stream>>>(reinterpret_cast<int *>(8));
}

SCENARIO(waited_for)
{
    store_astray();
    cudaDeviceSynchronize();
    cudaDeviceSynchronize();
}

SCENARIO(never_waited_for)
{
    cudaStream_t stream;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    store_astray(stream);
}

SCENARIO(reset_away)
{
    store_astray();
    cudaDeviceReset();
}

SCENARIO(in_a_destroyed_context)
{
    CUcontext context;
    MUST(cuInit(0));
    MUST(cuCtxCreate(&context, nullptr, 0, 0));
    store_astray();
    cuCtxDestroy(context);
}

SCENARIO(in_a_released_context)
{
    CUcontext context;
    store_astray();
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    cuDevicePrimaryCtxRelease(0);
    cuDevicePrimaryCtxRelease(0);
}

SCENARIO(among_others)
{
    MUST(Arguments().launch());
    waited_for();
}

SCENARIO(assertion)
{
    insist<<<1, 1>>>(0);
    cudaDeviceSynchronize();
}

SCENARIO(while_paused)
{
    asynccheck_pause();
    store_astray();
    asynccheck_resume();
    cudaDeviceSynchronize();
}

// The first context's error must not be taken to explain the second's fault.
SCENARIO(after_an_error_and_a_reset)
{
    Arguments a;
    a.target = a.source;
    MUST(a.launch());
    MUST(cudaDeviceReset());
    assertion();
}

__global__ void greet()
{
    printf("hello\n");
}

SCENARIO(no_fault_and_no_wait)
{
    greet<<<1, 1>>>();
}
