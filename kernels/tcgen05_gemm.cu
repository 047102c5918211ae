// A persistent, warp-specialised half-precision GEMM for sm_100a. A pair of blocks makes a tile of 256 x 128. In each
// block one thread feeds a ring of stages and four warps store the results. In the first, one thread multiplies into
// two accumulators in turn, and one takes further tiles by cancelling the clusters that would have made them.
#include "blackwell.cuh"
#include "problems.cuh"

enum Fault {
    None,
    EarlyEpilogue,
    EarlyRelease,
    LoadAtRelease,
    LoadAtFree,
    NoFence,
    NeverCleared,
    OtherLanes,
    FewColumns,
    NeverFreed,
    EveryWarpAllocates,
    LoneAllocation,
    EarlyExit,
    CancelsAgain
};
enum Warp { Producer = 4, Multiplier, Scheduler, Warps };

constexpr int kRows = 128, kCols = 128, kDepth = kSwizzleRowBytes / sizeof(half), kStages = 3, kAccumulators = 2;
constexpr int kStoringWarps = Producer, kPieceCols = 8;

struct Stage {
    half a[kRows][kDepth], b[kCols / kPair][kDepth];
};

struct Ring {
    Stage stages[kStages];
    Response response;
    Mbarrier filled[kStages], drained[kStages], summed[kAccumulators], stored[kAccumulators], answered, heard;
    uint32_t first_column;
};

struct Operands {
    CUtensorMap a, b;
    half *c;
    int n, k;
};

__device__ __forceinline__ int rank()
{
    return blockIdx.x % kPair;
}

// The storing warps take part whole, and the others with one lane.
__device__ __forceinline__ int next_block(Ring &ring, int parity, bool stores)
{
    ring.answered.wait(parity);
    int block = ring.response.first_block();
    proxy_fence();
    if (stores)
        __syncwarp();
    if (threadIdx.x % 32 == 0)
        ring.heard.arrive_at(0);
    return block;
}

// Calls work(top, left) for each of this block's tiles. The storing warps come last to each, so they read the next
// response first, and keep nobody waiting for it.
template <class Work>
__device__ __forceinline__ void for_each_tile(Ring &ring, const Operands &operands, bool stores, Work work)
{
    int across = operands.n / kCols, parity = 0;
#pragma unroll 1
    for (int block = blockIdx.x; block >= 0; parity ^= 1) {
        int tile = block / kPair;
        if (stores)
            block = next_block(ring, parity, stores);
        work((tile / across * kPair + rank()) * kRows, tile % across * kCols);
        if (!stores)
            block = next_block(ring, parity, stores);
    }
}

template <Fault F> __device__ __forceinline__ void schedule(Ring &ring)
{
    int parity = 0, failures = 0;
#pragma unroll 1
    for (; failures < (F == CancelsAgain ? 2 : 1); parity ^= 1) {
        ring.response.request(ring.answered);
        ring.answered.wait(parity);
        failures += ring.response.first_block() < 0;
        proxy_fence();
        if (failures < 2)
            ring.heard.wait(parity);
    }
}

__device__ __forceinline__ void produce(Ring &ring, const Operands &operands)
{
    RingCursor<kStages> at;
    for_each_tile(ring, operands, false, [&](int top, int left) {
#pragma unroll 1
        for (int depth = 0; depth < operands.k; depth += kDepth, at.advance()) {
            Stage &stage = ring.stages[at.stage];
            ring.drained[at.stage].wait(!at.parity);
            if (rank() == 0)
                ring.filled[at.stage].arrive_expecting(kPair * sizeof(Stage));
            pair_load(stage.a, operands.a, top, depth, ring.filled[at.stage]);
            pair_load(stage.b, operands.b, left + rank() * (kCols / kPair), depth, ring.filled[at.stage]);
        }
    });
}

template <Fault F> __device__ __forceinline__ void multiply(Ring &ring, const Operands &operands)
{
    RingCursor<kStages> at;
    RingCursor<kAccumulators> sums;
    for_each_tile(ring, operands, false, [&](int, int) {
        ring.stored[sums.stage].wait(!sums.parity);
        fence_after_sync();
        if (F == EarlyEpilogue)
            pair_commit(ring.summed[sums.stage]);
#pragma unroll 1
        for (int depth = 0; depth < operands.k; depth += kDepth, at.advance()) {
            const Stage &stage = ring.stages[at.stage];
            ring.filled[at.stage].wait(at.parity);
            if (F == EarlyRelease)
                pair_commit(ring.drained[at.stage]);
#pragma unroll 1
            for (int i = 0; i < kDepth; i += 16)
                pair_multiply<kPair * kRows, kCols>(ring.first_column + sums.stage * kCols, &stage.a[0][i],
                                                    &stage.b[0][i], F == NeverCleared || depth + i > 0);
            if (F != EarlyRelease)
                pair_commit(ring.drained[at.stage]);
        }
        if (F != EarlyEpilogue)
            pair_commit(ring.summed[sums.stage]);
        sums.advance();
    });
    if (F == EarlyExit)
        pair_commit(ring.summed[sums.stage]);
}

__device__ __forceinline__ void store_piece(half *to, const float (&values)[kPieceCols])
{
    alignas(16) half2 pairs[kPieceCols / 2];
    for (int i = 0; i < kPieceCols / 2; i++)
        pairs[i] = __floats2half2_rn(values[2 * i], values[2 * i + 1]);
    *reinterpret_cast<uint4 *>(to) = *reinterpret_cast<uint4 *>(pairs);
}

template <Fault F> __device__ __forceinline__ void store(Ring &ring, const Operands &operands)
{
    RingCursor<kAccumulators> sums;
    uint32_t lanes = (F == OtherLanes ? threadIdx.x / 32 ^ 1 : threadIdx.x / 32) * 32 << 16;
    float values[kPieceCols];
    for_each_tile(ring, operands, true, [&](int top, int left) {
        half *row = operands.c + size_t(top + threadIdx.x) * operands.n + left;
        uint32_t first = ring.first_column + lanes + sums.stage * kCols;
        ring.summed[sums.stage].wait(sums.parity);
        if (F != NoFence)
            fence_after_sync();
#pragma unroll 1
        for (int col = 0; col < kCols - kPieceCols; col += kPieceCols) {
            load_columns(values, first + col);
            wait_for_loads(values);
            store_piece(row + col, values);
        }
        load_columns(values, first + kCols - kPieceCols);
        if (F != LoadAtRelease)
            wait_for_loads(values);
        fence_before_sync();
        __syncwarp();
        if (threadIdx.x % 32 == 0)
            ring.stored[sums.stage].arrive_at(0);
        if (F == LoadAtRelease)
            wait_for_loads(values);
        store_piece(row + kCols - kPieceCols, values);
        sums.advance();
    });
    if (F == LoadAtFree)
        load_columns(values, ring.first_column + lanes);
}

__device__ __forceinline__ void initialise(Ring &ring)
{
    for (int stage = 0; stage < kStages; stage++) {
        ring.filled[stage].init(1);
        ring.drained[stage].init(1);
    }
    for (int sums = 0; sums < kAccumulators; sums++) {
        ring.summed[sums].init(1);
        ring.stored[sums].init(kPair * kStoringWarps);
    }
    ring.answered.init(1);
    ring.heard.init(kPair * (kStoringWarps + 1) + 1);
}

template <Fault F>
__global__ void __cluster_dims__(kPair, 1, 1) __launch_bounds__(Warps * 32, 1)
    gemm_pair(const __grid_constant__ Operands operands)
{
    constexpr int kColumns = F == FewColumns ? kCols : kAccumulators * kCols;
    extern __shared__ unsigned char arena[];
    Ring &ring = *reinterpret_cast<Ring *>(arena + (-shared_address(arena) % kSwizzlePeriodBytes));
    int warp = threadIdx.x / 32;
    bool is_first_lane = threadIdx.x % 32 == 0;
    if (threadIdx.x == 0)
        initialise(ring);
    if (F != LoneAllocation)
        cluster_sync();
    if (warp == 0 || F == EveryWarpAllocates)
        allocate_columns(ring.first_column, kColumns);
    cluster_sync();
    if (warp < kStoringWarps)
        store<F>(ring, operands);
    else if (warp == Producer && is_first_lane)
        produce(ring, operands);
    else if (warp == Multiplier && is_first_lane && rank() == 0)
        multiply<F>(ring, operands);
    else if (warp == Scheduler && is_first_lane && rank() == 0)
        schedule<F>(ring);
    __syncwarp();
    if (F == EarlyExit)
        __syncthreads();
    else
        cluster_sync(); // the peer may still arrive at this block's barriers
    if (warp == 0 && F != NeverFreed)
        free_columns(ring.first_column, kColumns);
}

template <Fault F> Launch paired(Gemm &problem)
{
    constexpr int kBytes = sizeof(Ring) + kSwizzlePeriodBytes;
    int m = problem.m, n = problem.n, k = problem.k, blocks = m / kRows * (n / kCols);
    Operands operands = {matrix_map(problem.a.data(), m, k, kRows), matrix_map(problem.b.data(), n, k, kCols / kPair),
                         problem.c.data(), n, k};
    must(cudaFuncSetAttribute(gemm_pair<F>, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes));
    return [operands, blocks] { gemm_pair<F><<<blocks, Warps * 32, kBytes>>>(operands); };
}

int main(int argc, char **argv)
{
    Settings defaults = {{"m", {256, kRows * kPair}}, {"n", {640, kCols}}, {"k", {128, kDepth}}};
    std::vector<Variant<Gemm>> variants = {
        {"pair", paired<None>},
        {"pair-early-epilogue", paired<EarlyEpilogue>, "read-before-wait"},
        {"pair-early-release", paired<EarlyRelease>, "overwrite-in-flight"},
        {"pair-load-at-release", paired<LoadAtRelease>, "overwrite-in-flight"},
        {"pair-load-at-free", paired<LoadAtFree>, "tensor-memory"},
        {"pair-no-fence", paired<NoFence>, "missing-proxy-fence"},
        {"pair-never-cleared", paired<NeverCleared>, "shared-uninitialized"},
        {"pair-other-lanes", paired<OtherLanes>, "tensor-memory"},
        {"pair-few-columns", paired<FewColumns>, "tensor-memory", OnGpu::MayHang},
        {"pair-never-freed", paired<NeverFreed>, "tensor-memory", OnGpu::MayHang},
        {"pair-every-warp-allocates", paired<EveryWarpAllocates>, "deadlock", OnGpu::MayHang},
        {"pair-lone-allocation", paired<LoneAllocation>, "tensor-memory", OnGpu::MayHang},
        {"pair-early-exit", paired<EarlyExit>, "exit-in-flight", OnGpu::MayHang},
        {"pair-cancels-again", paired<CancelsAgain>, "cancel-misuse", OnGpu::MayHang},
    };
    return run_program(argc, argv, defaults, variants);
}
