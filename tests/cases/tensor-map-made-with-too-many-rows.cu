// what: each block builds a map of its own matrix, and gives it the rows of a whole box instead of those that it has
// expect: global-out-of-bounds
// group: hopper
#include "hopper.cuh"

constexpr int kBoxRows = 8, kRows = 5, kCols = 32, kMatrices = 3;

#define REPLACE(field, type, operands, ...)                                                    \
    asm volatile("tensormap.replace.tile." field ".shared::cta.b1024." type " [%0], " operands \
                 ";" ::"r"(shared_address(map)),                                               \
                 __VA_ARGS__                                                                   \
                 : "memory")

// From zeros, as Triton does it.
DEVICE_INLINE void describe(CUtensorMap *map, const float *matrix, int rows)
{
    REPLACE("global_address", "b64", "%1", "l"(matrix));
    REPLACE("rank", "b32", "%1", "n"(1));
    REPLACE("box_dim", "b32", "0, %1", "r"(kCols));
    REPLACE("box_dim", "b32", "1, %1", "r"(kBoxRows));
    REPLACE("global_dim", "b32", "0, %1", "r"(kCols));
    REPLACE("global_dim", "b32", "1, %1", "r"(rows));
    REPLACE("global_stride", "b64", "0, %1", "l"(kCols * sizeof(float)));
    REPLACE("element_stride", "b32", "0, %1", "r"(1));
    REPLACE("element_stride", "b32", "1, %1", "r"(1));
    REPLACE("elemtype", "b32", "%1", "n"(8)); // f32.ftz, which the driver numbers otherwise
    REPLACE("interleave_layout", "b32", "%1", "n"(0));
    REPLACE("swizzle_mode", "b32", "%1", "n"(0));
    REPLACE("fill_mode", "b32", "%1", "n"(0));
}

// From a map of the host's, as CUTLASS does it.
DEVICE_INLINE void redirect(CUtensorMap *map, float *matrix)
{
    REPLACE("global_address", "b64", "%1", "l"(matrix));
}

DEVICE_INLINE void publish(CUtensorMap *to, const CUtensorMap *from)
{
    asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
                 " [%0], [%1], 128;" ::"l"(to),
                 "r"(shared_address(from))
                 : "memory");
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(to) : "memory");
}

// Pads each matrix with zero rows to a whole box.
__global__ void pad(const float *in, int rows, float *out, const __grid_constant__ CUtensorMap model, CUtensorMap *maps)
{
    __shared__ __align__(128) CUtensorMap source, destination;
    __shared__ __align__(128) float box[kBoxRows][kCols];
    __shared__ uint64_t landed;
    CUtensorMap *own = maps + 2 * blockIdx.x;
    reinterpret_cast<uint32_t *>(&source)[threadIdx.x] = 0;
    reinterpret_cast<uint32_t *>(&destination)[threadIdx.x] = reinterpret_cast<const uint32_t *>(&model)[threadIdx.x];
    __syncwarp();
    if (threadIdx.x == 0) {
        describe(&source, in + blockIdx.x * kRows * kCols, rows);
        redirect(&destination, out + blockIdx.x * kBoxRows * kCols);
    }
    publish(own, &source);
    publish(own + 1, &destination);
    if (threadIdx.x != 0)
        return;
    mbar_init(&landed, 1);
    mbar_init_fence();
    mbar_arrive_expect(&landed, sizeof(box));
    tma_load(box, own, 0, 0, &landed); // HERE
    mbar_wait(&landed, 0);
    tma_store(own + 1, 0, 0, box);
    bulk_commit();
    bulk_wait<0>();
}

int main(int argc, char **argv)
{
    auto input = ramp<float>(kMatrices * kRows * kCols);
    std::vector<float> want(kMatrices * kBoxRows * kCols, 1);
    float *out = to_device(want);
    CUtensorMap *maps = to_device(std::vector<CUtensorMap>(2 * kMatrices));
    pad<<<kMatrices, 32>>>(to_device(input), wants_bug(argc, argv) ? kBoxRows : kRows, out,
                           matrix_map(out, kBoxRows, kCols, kBoxRows, kCols), maps);
    for (int i = 0; i < kMatrices * kBoxRows * kCols; i++) {
        int matrix = i / (kBoxRows * kCols), within = i % (kBoxRows * kCols);
        want[i] = within < kRows * kCols ? input[matrix * kRows * kCols + within] : 0;
    }
    return outcome(to_host(out, want.size()) == want);
}
