// The sm_100a instructions of a pair of blocks: tensor memory, its products, and cluster launch control.
#pragma once
#include "hopper.cuh"

constexpr int kPair = 2;
constexpr uint16_t kBothBlocks = (1 << kPair) - 1;

__device__ __forceinline__ uint32_t address_in(uint32_t rank, const void *own)
{
    uint32_t address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(own)), "r"(rank));
    return address;
}

// One warp of each block takes part in these two.
__device__ __forceinline__ void allocate_columns(uint32_t &first, int count)
{
    asm volatile("tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(shared_address(&first)),
                 "r"(count)
                 : "memory");
}

__device__ __forceinline__ void free_columns(uint32_t first, int count)
{
    asm volatile("tcgen05.dealloc.cta_group::2.sync.aligned.b32 %0, %1;" ::"r"(first), "r"(count) : "memory");
}

__device__ __forceinline__ void fence_before_sync()
{
    asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory");
}

__device__ __forceinline__ void fence_after_sync()
{
    asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
}

// Into this block, counted at the barrier of the pair's first.
__device__ __forceinline__ void pair_load(void *to, const CUtensorMap &map, int row, int col, Mbarrier &landed)
{
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.cta_group::2"
                 " [%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(to)),
                 "l"(&map), "r"(col), "r"(row), "r"(address_in(0, &landed))
                 : "memory");
}

// Of rows with the 128-byte swizzle.
__device__ __forceinline__ uint64_t matrix_descriptor(const void *start)
{
    constexpr uint64_t kStride = uint64_t(kSwizzlePeriodBytes >> 4) << 32, kVersion = 1ull << 46, kSwizzle = 2ull << 61;
    return (shared_address(start) & 0x3ffff) >> 4 | kStride | kVersion | kSwizzle;
}

// Floats from halves, 16 deep. Each block holds half the rows of A and of the result, and half the columns of B.
template <int Rows, int Cols>
__device__ __forceinline__ void pair_multiply(uint32_t sums, const void *a, const void *b, bool adds)
{
    constexpr uint32_t kInstruction = 1 << 4 | Cols >> 3 << 17 | Rows >> 4 << 24;
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %4, 0; tcgen05.mma.cta_group::2.kind::f16 [%0], %1, %2, %3, p; }" ::"r"(sums),
        "l"(matrix_descriptor(a)), "l"(matrix_descriptor(b)), "r"(kInstruction), "r"(uint32_t(adds))
        : "memory");
}

// Arrives in both blocks once this thread's products so far are over.
__device__ __forceinline__ void pair_commit(Mbarrier &done)
{
    asm volatile(
        "tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%0], %1;" ::"r"(
            shared_address(&done)),
        "h"(kBothBlocks)
        : "memory");
}

__device__ __forceinline__ void load_columns(float (&to)[8], uint32_t from)
{
    asm volatile("tcgen05.ld.sync.aligned.32x32b.x8.b32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];"
                 : "=f"(to[0]), "=f"(to[1]), "=f"(to[2]), "=f"(to[3]), "=f"(to[4]), "=f"(to[5]), "=f"(to[6]),
                   "=f"(to[7])
                 : "r"(from));
}

// The operands keep the compiler from moving a use above it.
__device__ __forceinline__ void wait_for_loads(float (&to)[8])
{
    asm volatile("tcgen05.wait::ld.sync.aligned;"
                 : "+f"(to[0]), "+f"(to[1]), "+f"(to[2]), "+f"(to[3]), "+f"(to[4]), "+f"(to[5]), "+f"(to[6]),
                   "+f"(to[7])::"memory");
}

// What a request to cancel a cluster gets, in every block of its own.
struct alignas(16) Response {
    uint64_t halves[2];

    __device__ void request(Mbarrier &answered)
    {
        for (uint32_t rank = 0; rank < kPair; rank++)
            asm volatile("mbarrier.arrive.expect_tx.shared::cluster.b64 _, [%0], 16;" ::"r"(address_in(rank, &answered))
                         : "memory");
        asm volatile("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.multicast::"
                     "cluster::all.b128"
                     " [%0], [%1];" ::"r"(shared_address(this)),
                     "r"(shared_address(&answered))
                     : "memory");
    }
    // The first block of the cluster that was cancelled, or -1.
    __device__ int first_block() const
    {
        int block = -1;
        asm volatile("{ .reg .b128 response; .reg .pred cancelled; mov.b128 response, {%1, %2};\n\t"
                     "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 cancelled, response;\n\t"
                     "@cancelled clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %0, response; }"
                     : "+r"(block)
                     : "l"(halves[0]), "l"(halves[1]));
        return block;
    }
};
