// Number formats for the host's side of a comparison, and the instructions that several programs need.
#pragma once
#include "../virtual/programs/expect.cuh"
#include <cmath>
#include <cstdint>
#include <cstring>

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

inline uint32_t random_word()
{
    return uint32_t(std::rand()) << 16 ^ std::rand();
}

template <class T> T *random_items(size_t count)
{
    T *items = managed<T>(count);
    for (size_t i = 0; i < count; i++)
        items[i] = T(random_word());
    return items;
}

inline double small_float(uint32_t code, int exponent_bits, int fraction_bits)
{
    int bias = (1 << (exponent_bits - 1)) - 1, exponent = code >> fraction_bits & ((1 << exponent_bits) - 1);
    double fraction = std::ldexp(code & ((1 << fraction_bits) - 1), -fraction_bits);
    double size = exponent ? std::ldexp(1 + fraction, exponent - bias) : std::ldexp(fraction, 1 - bias);
    return code >> (exponent_bits + fraction_bits) & 1 ? -size : size;
}

// Scales stay near 1, so that sums are exact in any order.
inline uint32_t random_scale(bool ue4m3)
{
    return ue4m3 ? 0x34 + std::rand() % 4 * 4 : 126 + std::rand() % 3;
}

inline double scale_value(uint8_t code, bool ue4m3)
{
    return ue4m3 ? small_float(code, 4, 3) : std::ldexp(1, code - 127);
}

inline uint32_t packed_element(const void *sixteen_bytes, int index, int bits)
{
    unsigned __int128 row;
    std::memcpy(&row, sixteen_bytes, sizeof row);
    return row >> index * bits & ((1 << bits) - 1);
}

__host__ __device__ inline uint64_t matrix_descriptor(uint32_t start, uint64_t leading, uint64_t stride, uint64_t mode)
{
    return (start >> 4 & 0x3fff) | leading >> 4 << 16 | stride >> 4 << 32 | 1ull << 46 | mode << 61;
}

__device__ inline uint32_t shared_address(const void *pointer)
{
    return __cvta_generic_to_shared(pointer);
}

__device__ inline void init_barrier(uint64_t *barrier)
{
    if (threadIdx.x == 0)
        PTX("mbarrier.init.shared.b64 [%0], 1; fence.mbarrier_init.release.cluster;", "r"(shared_address(barrier)));
    __syncthreads();
}

__device__ inline void wait_for(uint64_t *barrier)
{
    PTX("{ .reg .pred done; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 done, [%0], 0;"
        "@!done bra again; }",
        "r"(shared_address(barrier)));
    __syncwarp();
}

template <int CTAS = 1> __device__ void sync_tensor_memory()
{
    PTX("fence.proxy.async; tcgen05.wait::st.sync.aligned; tcgen05.fence::before_thread_sync;");
    if (CTAS == 2)
        PTX("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;");
    else
        __syncthreads();
    PTX("tcgen05.fence::after_thread_sync;");
}

// All of a block's tensor memory, for as long as this is in scope.
template <int CTAS = 1> struct TensorMemory {
    uint32_t base, warp_base;

    __device__ TensorMemory()
    {
        __shared__ uint32_t slot;
        sync_tensor_memory<CTAS>();
        if (threadIdx.x < 32)
            PTX("tcgen05.alloc.cta_group::%1.sync.aligned.shared::cta.b32 [%0], 512;", "r"(shared_address(&slot)),
                "n"(CTAS));
        sync_tensor_memory<CTAS>();
        base = slot;
        warp_base = base + (threadIdx.x / 32 * 32 << 16);
    }
    __device__ ~TensorMemory()
    {
        sync_tensor_memory<CTAS>();
        if (threadIdx.x < 32)
            PTX("tcgen05.dealloc.cta_group::%1.sync.aligned.b32 %0, 512;", "r"(base), "n"(CTAS));
    }
    __device__ void fill(const uint32_t *row, int columns) const
    {
        for (int column = 0; column < columns; column++)
            PTX("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {%1};", "r"(warp_base + column), "r"(row[column]));
        sync_tensor_memory<CTAS>();
    }
    __device__ void read(uint32_t *row, int columns) const
    {
        sync_tensor_memory<CTAS>();
        for (int column = 0; column < columns; column++)
            asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1]; tcgen05.wait::ld.sync.aligned;"
                         : "=r"(row[column])
                         : "r"(warp_base + column)
                         : "memory");
    }
};
