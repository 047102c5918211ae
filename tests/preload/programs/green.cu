// Green contexts. The kernels never wait, so a launch that is let through by mistake ends all the same.
#include "scenario.cuh"

__global__ void idle()
{
}

struct Green {
    CUgreenCtx handle;
    CUcontext context;
    CUstream stream;
    unsigned sm_count;

    explicit Green(unsigned wanted)
    {
        CUdevResource all, part;
        CUdevResourceDesc description;
        unsigned groups = 1;
        MUST(cudaFree(nullptr));
        MUST(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
        MUST(cuDevSmResourceSplitByCount(&part, &groups, &all, nullptr, 0, wanted));
        MUST(cuDevResourceGenerateDesc(&description, &part, 1));
        MUST(cuGreenCtxCreate(&handle, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
        MUST(cuCtxFromGreenCtx(&context, handle));
        MUST(cuGreenCtxStreamCreate(&stream, handle, CU_STREAM_NON_BLOCKING, 0));
        sm_count = part.sm.smCount;
    }

    ~Green()
    {
        MUST(cuStreamSynchronize(stream));
        MUST(cuStreamDestroy(stream));
        MUST(cuGreenCtxDestroy(handle));
    }
};

// Prints the SMs that each launch has. The second context may get the first one's handle.
SCENARIO(sm_counts)
{
    int device_sms;
    MUST(cudaDeviceGetAttribute(&device_sms, cudaDevAttrMultiProcessorCount, 0));
    idle<<<1, threads>>>();
    std::printf("%d ", device_sms);
    for (unsigned wanted : {16, 32}) {
        Green green(wanted);
        idle<<<1, threads, 0, green.stream>>>();
        MUST(cuCtxPushCurrent(green.context));
        idle<<<2, threads>>>();
        expect_success(cudaGetLastError());
        MUST(cuCtxPopCurrent(nullptr));
        std::printf("%u %u ", green.sm_count, green.sm_count);
    }
}

__global__ void fill_at(const int *first, float *target)
{
    target[*first + threadIdx.x] = 1;
}

SCENARIO(memory_and_refusals)
{
    Arguments a;
    {
        Green green(16);
        MUST(cuCtxPushCurrent(green.context));
        a.target = allocate();
        MUST(cuCtxPopCurrent(nullptr));
        MUST(cudaDeviceSynchronize());
        fill_at<<<1, threads, 0, green.stream>>>(reinterpret_cast<int *>(a.source), a.target);
        a.offset = 1;
        expect_refusal(a.launch(green.stream), cudaErrorMisalignedAddress);
    }
    a.offset = 0;
    expect_success(a.launch());
}
