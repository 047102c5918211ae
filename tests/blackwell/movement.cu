// Instructions that only move data: every element must arrive where the PTX ISA says.
#include "blackwell.cuh"
#include <cuda.h>

enum Shape { S32X32B, S16X64B, S16X128B, S16X256B, S16X32BX2, SHAPES };
constexpr int COLUMNS = 32, HALF_OFFSET = 12;
constexpr uint32_t FLIP = 0x80008000;

// Loads four registers, and stores them back with bits flipped.
#define ROUND_TRIP(shape, offset, pack, unpack)                                                          \
    PTX("{ .reg .b32 v<4>; tcgen05.ld.sync.aligned." shape pack ".b32 {v0, v1, v2, v3}, [%0]" offset ";" \
        "tcgen05.wait::ld.sync.aligned; st.v4.b32 [%1], {v0, v1, v2, v3};"                               \
        "xor.b32 v0, v0, %2; xor.b32 v1, v1, %2; xor.b32 v2, v2, %2; xor.b32 v3, v3, %2;"                \
        "tcgen05.st.sync.aligned." shape unpack ".b32 [%0]" offset ", {v0, v1, v2, v3}; }",              \
        "r"(memory.warp_base), "l"(loaded + threadIdx.x * 4), "n"(FLIP), "n"(HALF_OFFSET))
#define IN_SHAPE(name, shape, offset)                            \
    if (which == name && packed)                                 \
        ROUND_TRIP(shape, offset, ".pack::16b", ".unpack::16b"); \
    else if (which == name)                                      \
    ROUND_TRIP(shape, offset, "", "")

__global__ void load_and_store(Shape which, bool packed, const uint32_t *before, uint32_t *loaded, uint32_t *after)
{
    TensorMemory<> memory;
    memory.fill(before + threadIdx.x * COLUMNS, COLUMNS);
    IN_SHAPE(S32X32B, "32x32b.x4", "");
    IN_SHAPE(S16X64B, "16x64b.x4", "");
    IN_SHAPE(S16X128B, "16x128b.x2", "");
    IN_SHAPE(S16X256B, "16x256b.x1", "");
    IN_SHAPE(S16X32BX2, "16x32bx2.x4", ", %3");
    memory.read(after + threadIdx.x * COLUMNS, COLUMNS);
}

void test_shape(Shape shape, bool packed)
{
    uint32_t *cells = random_items<uint32_t>(128 * COLUMNS), *loaded = managed<uint32_t>(512),
             *after = managed<uint32_t>(128 * COLUMNS);
    load_and_store<<<1, 128>>>(shape, packed, cells, loaded, after);
    finish();
    for (int i = 0; i < 512; i++) {
        int lane = i / 4 % 32, reg = i % 4;
        const int ROW[SHAPES] = {lane, lane % 2 * 8 + lane / 4, lane / 4 + reg % 2 * 8, lane / 4 + reg / 2 * 8,
                                 lane % 16};
        const int COLUMN[SHAPES] = {reg, lane / 2 % 2 + 2 * reg, lane % 4 + reg / 2 * 4, lane % 4 * 2 + reg % 2, reg};
        uint32_t *cell = cells + (i / 128 * 32 + ROW[shape]) * COLUMNS + (COLUMN[shape] << packed) +
                         (shape == S16X32BX2 ? lane / 16 * HALF_OFFSET : 0);
        EXPECT(loaded[i] == (packed ? (cell[0] & 0xffff) | cell[1] << 16 : cell[0]));
        for (int half = 0; half <= packed; half++)
            cell[half] ^= FLIP;
    }
    for (int i = 0; i < 128 * COLUMNS; i++)
        EXPECT(packed ? uint16_t(after[i]) == uint16_t(cells[i]) : after[i] == cells[i]);
}

enum Copy { WIDE, NARROW, WARPS_02_13, WARPS_01_23, ALL_WARPS, FROM_4_BITS, FROM_6_BITS, COPIES };
#define COPY(name, shape) \
    if (which == name)    \
    PTX("tcgen05.cp.cta_group::1." shape " [%0], %1;", "r"(memory.base), "l"(source))

__global__ void copy_to_tensor_memory(Copy which, const uint32_t *in, uint32_t *out)
{
    __shared__ __align__(1024) uint32_t tile[1024];
    __shared__ uint64_t done;
    init_barrier(&done);
    for (int i = threadIdx.x; i < 1024; i += 128)
        tile[i] = in[i];
    TensorMemory<> memory;
    if (threadIdx.x == 0) {
        uint64_t source = matrix_descriptor(shared_address(tile), 2048, 128, 0);
        COPY(WIDE, "128x256b");
        COPY(NARROW, "128x128b");
        COPY(WARPS_02_13, "64x128b.warpx2::02_13");
        COPY(WARPS_01_23, "64x128b.warpx2::01_23");
        COPY(ALL_WARPS, "32x128b.warpx4");
        COPY(FROM_4_BITS, "128x128b.b8x16.b4x16_p64");
        COPY(FROM_6_BITS, "128x128b.b8x16.b6x16_p32");
        PTX("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];", "r"(shared_address(&done)));
    }
    wait_for(&done);
    memory.read(out + threadIdx.x * 8, which == WIDE ? 8 : 4);
}

void test_copy(Copy copy)
{
    uint8_t *in = random_items<uint8_t>(4096), *out = managed<uint8_t>(4096);
    copy_to_tensor_memory<<<1, 128>>>(copy, (uint32_t *)in, (uint32_t *)out);
    finish();
    int bits = copy == FROM_4_BITS ? 4 : copy == FROM_6_BITS ? 6 : 8;
    for (int lane = 0; lane < 128; lane++) {
        const int ROW[COPIES] = {lane, lane, lane % 64, lane % 32 + lane / 64 * 32, lane % 32, lane, lane};
        for (int i = 0; i < (copy == WIDE ? 32 : 16); i++)
            EXPECT(out[lane * 32 + i] == packed_element(in + ROW[copy] * 16 + i / 16 * 2048, i % 16, bits)
                                             << (bits == 4 ? 2 : 0));
    }
}

// A tensor of 16 rows, each 256 elements long and 256 bytes apart.
CUtensorMap tensor_map(CUtensorMapDataType type, void *data, uint32_t box_rows)
{
    CUtensorMap map;
    const cuuint64_t size[] = {256, 16}, pitch[] = {256};
    const cuuint32_t box[] = {128, box_rows}, step[] = {1, 1};
    OK(cuTensorMapEncodeTiled(&map, type, 2, data, size, pitch, box, step, CU_TENSOR_MAP_INTERLEAVE_NONE,
                              CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                              CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    return map;
}

#define LOAD_TILE(mode, coordinates, bytes)                                                                 \
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%2], %3; cp.async.bulk.tensor.2d.shared::cta.global" mode \
        ".mbarrier::complete_tx::bytes [%0], [%1, " coordinates "], [%2];",                                 \
        "r"(shared_address(tile)), "l"(&from), "r"(shared_address(&done)), "r"(bytes))

__global__ void gather_and_scatter(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to)
{
    __shared__ __align__(128) uint8_t tile[512];
    __shared__ uint64_t done;
    init_barrier(&done);
    LOAD_TILE(".tile::gather4", "{128, 9, 2, 99, 2}", 512);
    wait_for(&done);
    PTX("cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group [%1, {0, 5, 0, 15, 7}], [%0];"
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
        "r"(shared_address(tile)), "l"(&to));
}

void test_gather_and_scatter()
{
    const int FROM[] = {9, 2, 99, 2}, TO[] = {5, 0, 15, 7};
    uint8_t *in = random_items<uint8_t>(4096), *out = random_items<uint8_t>(4096), wanted[4096];
    std::memcpy(wanted, out, sizeof wanted);
    for (int i = 0; i < 512; i++)
        wanted[TO[i / 128] * 256 + i % 128] = FROM[i / 128] < 16 ? in[FROM[i / 128] * 256 + 128 + i % 128] : 0;
    gather_and_scatter<<<1, 1>>>(tensor_map(CU_TENSOR_MAP_DATA_TYPE_UINT8, in, 1),
                                 tensor_map(CU_TENSOR_MAP_DATA_TYPE_UINT8, out, 1));
    finish();
    EXPECT(std::memcmp(out, wanted, sizeof wanted) == 0);
}

// Each 16 elements are `group_bytes` long, and land `group_pitch` apart. The gaps are undefined.
__global__ void load_sub_bytes(const __grid_constant__ CUtensorMap from, int group_bytes, int group_pitch, uint8_t *out)
{
    __shared__ __align__(128) uint8_t tile[1024];
    __shared__ uint64_t done;
    init_barrier(&done);
    LOAD_TILE("", "{128, 2}", 64 * group_bytes);
    wait_for(&done);
    for (int i = 0; i < 64 * group_bytes; i++)
        out[i] = tile[i / group_bytes * group_pitch + i % group_bytes];
}

void test_sub_bytes(CUtensorMapDataType type, int group_bytes, int group_pitch)
{
    uint8_t *in = random_items<uint8_t>(4096), *out = managed<uint8_t>(1024);
    load_sub_bytes<<<1, 1>>>(tensor_map(type, in, 8), group_bytes, group_pitch, out);
    finish();
    for (int row = 0, row_bytes = 8 * group_bytes; row < 8; row++)
        EXPECT(std::memcmp(out + row * row_bytes, in + (row + 2) * 256 + row_bytes, row_bytes) == 0);
}

__global__ void reverse_256_bits(const uint32_t *in, uint32_t *out)
{
    PTX("{ .reg .b32 v<8>; ld.global.v8.b32 {v0, v1, v2, v3, v4, v5, v6, v7}, [%0];"
        "st.global.v8.b32 [%1], {v7, v6, v5, v4, v3, v2, v1, v0}; }",
        "l"(in + threadIdx.x * 8), "l"(out + threadIdx.x * 8));
}

void test_256_bits()
{
    uint32_t *in = random_items<uint32_t>(256), *out = managed<uint32_t>(256);
    reverse_256_bits<<<1, 32>>>(in, out);
    finish();
    for (int i = 0; i < 256; i++)
        EXPECT(out[i] == in[i ^ 7]);
}

struct Fragments {
    uint8_t transposed[8], from_4_bits[4], from_6_bits[4];
};

__global__ void move_byte_matrices(const uint32_t *in, Fragments *loaded, uint32_t *stored)
{
    __shared__ __align__(128) uint32_t source[64], target[32];
    int lane = threadIdx.x;
    for (int i = lane; i < 64; i += 32)
        source[i] = in[i];
    __syncwarp();
    PTX("{ .reg .b32 v<4>; ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {v0, v1}, [%0];"
        "ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b4x16_p64 {v2}, [%0];"
        "ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b6x16_p32 {v3}, [%0]; st.v4.b32 [%1], {v0, v1, v2, v3}; }",
        "r"(shared_address(source) + lane % 16 * 16), "l"(loaded + lane));
    PTX("stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [%0], {%1};", "r"(shared_address(target) + lane % 8 * 16),
        "r"(in[lane]));
    __syncwarp();
    stored[lane] = target[lane];
}

void test_byte_matrices()
{
    uint8_t *in = random_items<uint8_t>(256), *stored = managed<uint8_t>(128);
    Fragments *loaded = managed<Fragments>(32);
    move_byte_matrices<<<1, 32>>>((uint32_t *)in, loaded, (uint32_t *)stored);
    finish();
    for (int i = 0; i < 128; i++) {
        int lane = i / 4, byte = i % 4;
        for (int reg = 0; reg < 2; reg++)
            EXPECT(loaded[lane].transposed[reg * 4 + byte] == in[i % 16 * 16 + lane / 4 + reg * 8]);
        EXPECT(loaded[lane].from_4_bits[byte] == packed_element(in + lane / 4 * 16, i % 16, 4));
        EXPECT(loaded[lane].from_6_bits[byte] == packed_element(in + lane / 4 * 16, i % 16, 6));
        EXPECT(stored[lane % 4 * 32 + lane / 4 + byte % 2 * 16 + byte / 2 * 8] == in[i]);
    }
}

int main()
{
    for (int shape = 0; shape < SHAPES; shape++)
        for (bool packed : {false, true})
            test_shape(Shape(shape), packed);
    for (int copy = 0; copy < COPIES; copy++)
        test_copy(Copy(copy));
    test_gather_and_scatter();
    test_sub_bytes(CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B, 8, 8);
    test_sub_bytes(CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B, 8, 16);
    test_sub_bytes(CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B, 12, 16);
    test_256_bits();
    test_byte_matrices();
}
