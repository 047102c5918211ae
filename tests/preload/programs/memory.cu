// Each kind of memory: a launch that fits is clean, and one that does not is found. Run with --reject all.
#include "scenario.cuh"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>

// Reads the last vector before `end`, and then one more.
static void expect_end_at(void *end)
{
    Arguments a;
    a.source = static_cast<float *>(end) - 4 * vectors;
    expect_success(a.launch());
    a.offset = 4;
    expect_refusal(a.launch(), cudaErrorLaunchFailure);
}

SCENARIO(managed)
{
    char *buffer;
    MUST(cudaMallocManaged(&buffer, buffer_bytes));
    expect_end_at(buffer + buffer_bytes);
}

SCENARIO(pinned)
{
    char *buffer;
    MUST(cudaMallocHost(&buffer, buffer_bytes));
    expect_end_at(buffer + buffer_bytes);
}

SCENARIO(registered)
{
    constexpr size_t page_bytes = 4096;
    alignas(page_bytes) static char buffer[2 * page_bytes];
    MUST(cudaHostRegister(buffer, page_bytes, cudaHostRegisterMapped));
    expect_end_at(buffer + page_bytes);
    MUST(cudaHostUnregister(buffer));
}

SCENARIO(pitched)
{
    char *buffer;
    size_t pitch_bytes;
    MUST(cudaMallocPitch(&buffer, &pitch_bytes, 100, 40));
    MUST(cudaMemset(buffer, 0, 40 * pitch_bytes));
    expect_end_at(buffer + 40 * pitch_bytes);
}

__device__ float4 table[vectors];

SCENARIO(symbol)
{
    float4 *address;
    MUST(cudaGetSymbolAddress((void **)&address, table));
    expect_end_at(address + vectors);
}

SCENARIO(pooled)
{
    Arguments a;
    for (size_t size_bytes : {4 * buffer_bytes, buffer_bytes, 8 * buffer_bytes}) {
        char *buffer;
        MUST(cudaMallocAsync(&buffer, size_bytes, 0));
        MUST(cudaMemsetAsync(buffer, 0, size_bytes));
        expect_end_at(buffer + size_bytes);
        MUST(cudaFreeAsync(buffer, 0));
        a.source = reinterpret_cast<float *>(buffer);
    }
    EXPECT(a.launch() != cudaSuccess, true);
}

// As PyTorch grows an expandable segment.
SCENARIO(mapped)
{
    Arguments a;
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    size_t page_bytes;
    CUdeviceptr base;
    MUST(cuMemGetAllocationGranularity(&page_bytes, &where, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    MUST(cuMemAddressReserve(&base, 8 * page_bytes, 0, 0, 0));
    for (int page : {0, 1, 3}) {
        CUmemGenericAllocationHandle handle;
        MUST(cuMemCreate(&handle, page_bytes, &where, 0));
        MUST(cuMemMap(base + page * page_bytes, page_bytes, 0, handle, 0));
        MUST(cuMemSetAccess(base + page * page_bytes, page_bytes, &access, 1));
    }
    a.source = reinterpret_cast<float *>(base);
    a.offset = page_bytes / sizeof(float) - 2 * vectors; // over the seam
    expect_success(a.launch());
    a.offset = 3 * page_bytes / sizeof(float); // beyond the hole
    expect_success(a.launch());
    a.offset = 2 * page_bytes / sizeof(float); // in the hole
    expect_refusal(a.launch(), cudaErrorLaunchFailure);
    a.offset = 3 * page_bytes / sizeof(float);
    MUST(cuMemUnmap(base + 3 * page_bytes, page_bytes));
    expect_refusal(a.launch(), cudaErrorLaunchFailure);
}

SCENARIO(from_another_process)
{
    int to_child[2];
    cudaIpcMemHandle_t handle;
    MUST(pipe(to_child));
    if (fork() == 0) {
        char *buffer;
        EXPECT(read(to_child[0], &handle, sizeof handle), sizeof handle);
        MUST(cudaIpcOpenMemHandle((void **)&buffer, handle, cudaIpcMemLazyEnablePeerAccess));
        expect_end_at(buffer + (4 << 20));
        MUST(cudaIpcCloseMemHandle(buffer));
        std::exit(7);
    }
    int status;
    MUST(cudaIpcGetMemHandle(&handle, allocate(4 << 20)));
    EXPECT(write(to_child[1], &handle, sizeof handle), sizeof handle);
    wait(&status);
    EXPECT(WEXITSTATUS(status), 7);
}

__global__ void fill_from(const int *first, float *target)
{
    target[*first + threadIdx.x] = 1;
}

static std::atomic<bool> is_released;

// The stream waits for this thread, which is launching kernels whose addresses depend on device data.
SCENARIO(stream_held_by_the_host)
{
    int *first = reinterpret_cast<int *>(allocate());
    float *target = allocate();
    cudaStream_t stream;
    MUST(cudaStreamCreate(&stream));
    fill_from<<<1, threads, 0, stream>>>(first, target);
    auto hold = [](void *) {
        for (int naps = 0; !is_released; naps++) {
            EXPECT(naps < 20000, true);
            usleep(1000);
        }
    };
    MUST(cudaLaunchHostFunc(stream, hold, nullptr));
    for (int i = 0; i < 100; i++)
        fill_from<<<1, threads, 0, stream>>>(first, target);
    is_released = true;
    expect_success(cudaGetLastError());
}

__global__ void await_flag(volatile int *flag, long long patience_cycles)
{
    for (long long began = clock64(); !flag[0] && clock64() - began < patience_cycles;)
        continue;
    flag[1] = flag[0];
}

__global__ void raise_flag(const int *index, volatile int *flags)
{
    flags[*index] = 1;
}

// Nothing that we do for the second launch may wait for the first, which is waiting for it.
SCENARIO(kernel_held_by_a_later_one)
{
    constexpr long long some_seconds = 5'000'000'000;
    int *flag = reinterpret_cast<int *>(allocate()), *index = reinterpret_cast<int *>(allocate()), seen;
    cudaStream_t streams[2];
    cudaFuncAttributes loaded;
    for (cudaStream_t &stream : streams)
        MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    MUST(cudaFuncGetAttributes(&loaded, raise_flag));
    MUST(cudaDeviceSynchronize());
    await_flag<<<1, 1, 0, streams[0]>>>(flag, some_seconds);
    raise_flag<<<1, 1, 0, streams[1]>>>(index, flag);
    expect_success(cudaGetLastError());
    MUST(cudaMemcpy(&seen, flag + 1, sizeof seen, cudaMemcpyDeviceToHost));
    EXPECT(seen, 1);
}
