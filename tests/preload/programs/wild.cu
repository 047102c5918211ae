// Addresses in no allocation of the program's. Each scenario prints what its launches and their waits returned.
#include "scenario.cuh"

#include <sys/mman.h>

constexpr size_t page_bytes = 4096;

__global__ void fill(float *target)
{
    target[threadIdx.x] = 1;
}

static void launch(void *target)
{
    fill<<<1, threads>>>(static_cast<float *>(target));
    cudaError_t launched = cudaGetLastError(), waited = cudaDeviceSynchronize();
    cudaGetLastError();
    std::printf("%d/%d ", launched, waited);
}

// Far from all other memory, so that no later mapping takes its place by chance.
static void *const lone_page = reinterpret_cast<void *>(0x3a5000000000);

static void *map_lone_page()
{
    EXPECT(
        mmap(lone_page, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
        lone_page);
    return lone_page;
}

SCENARIO(nothing)
{
    launch(lone_page);
}

SCENARIO(cut_to_32_bits)
{
    launch(reinterpret_cast<void *>(uintptr_t(unsigned(uintptr_t(allocate())) | 1u << 31)));
}

SCENARIO(garbage)
{
    launch(reinterpret_cast<void *>(0xdeadbeefdeadbe00));
}

SCENARIO(pageable)
{
    launch(map_lone_page());
}

__global__ void take_from_heap(float **block)
{
    *block = static_cast<float *>(malloc(page_bytes));
}

SCENARIO(device_heap)
{
    float **block = reinterpret_cast<float **>(allocate()), *on_heap;
    take_from_heap<<<1, 1>>>(block);
    MUST(cudaMemcpy(&on_heap, block, sizeof on_heap, cudaMemcpyDeviceToHost));
    launch(on_heap);
}

SCENARIO(live_and_wild_in_turn)
{
    launch(allocate());
    for (int round = 0; round < 2; round++) {
        launch(lone_page);
        MUST(cudaHostRegister(map_lone_page(), page_bytes, cudaHostRegisterMapped));
        launch(lone_page);
        MUST(cudaHostUnregister(lone_page));
        MUST(munmap(lone_page, page_bytes));
    }
}

SCENARIO(wild_more_often_than_the_ration_allows)
{
    MUST(cudaFree(nullptr));
    for (int i = 0; i < 5000; i++) {
        fill<<<1, threads>>>(static_cast<float *>(lone_page));
        EXPECT(cudaGetLastError(), cudaErrorIllegalAddress);
    }
}
