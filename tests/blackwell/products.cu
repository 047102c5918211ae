// tcgen05.mma, one product for each row of a table. The host lays out shared and tensor memory, and predicts the sums.
#include "blackwell.cuh"
#include <cuda_fp16.h>
#include <vector>

enum Kind { KIND_F16, KIND_TF32, KIND_I8, KIND_F8F6F4, KIND_MXF8F6F4, KIND_MXF4, KIND_MXF4NVF4 };
// `id` is the instruction descriptor's. Random codes are `ones | (random & free)`, which keeps every sum exact.
struct Type {
    int id, bits, exponent_bits, fraction_bits;
    uint32_t ones, free;
};
constexpr Type F16{0, 16, 5, 10, 0x4000, 0x8600}, BF16{1, 16, 8, 7, 0x4000, 0x80e0},
    TF32{2, 32, 8, 23, 0x40000000, 0x80e00000}, U8{0, 8, 0, 0, 0, 255}, S8{1, 8, 0, 0, 0, 255},
    E4M3{0, 8, 4, 3, 0x30, 0x8f}, E5M2{1, 8, 5, 2, 0x38, 0x87}, E2M3{3, 6, 2, 3, 0, 63}, E3M2{4, 6, 3, 2, 0, 47},
    E2M1{5, 4, 2, 1, 0, 15};
struct Operand {
    Type type = F16;
    int swizzle_bytes = 128;
    bool transposed = false;
};
enum Option { SPARSE = 1, A_IN_TMEM = 2, F16_SUMS = 4, DISABLE_LANES = 8, SCALE_D = 16, WS = 32, ZERO_COLUMNS = 64 };
constexpr int N = 64, B_OFFSET = 16384, SHARED_BYTES = 32768;
constexpr int A_COLUMN = 64, METADATA_COLUMN = 72, A_SCALE_COLUMN = 80, B_SCALE_COLUMN = 88, COLUMNS = 96;

struct Case {
    const char *name;
    Kind kind;
    Operand a, b;
    int options = 0, m = 128, ctas = 1;
};
const Case CASES[] = {
    {"f16", KIND_F16},
    {"f16 sums", KIND_F16, {F16, 64}, {F16, 16}, F16_SUMS},
    {"bf16", KIND_F16, {BF16, 16}, {BF16, 32}},
    {"tf32", KIND_TF32, {TF32}, {TF32}},
    {"i8", KIND_I8, {S8}, {U8, 64, true}},
    {"f8", KIND_F8F6F4, {E4M3, 128, true}, {E5M2}},
    {"f6 by f4", KIND_F8F6F4, {E2M3}, {E2M1}},
    {"mxf8f6f4", KIND_MXF8F6F4, {E4M3}, {E2M1}},
    {"mxf4", KIND_MXF4, {E2M1}, {E2M1}},
    {"mxf4nvf4", KIND_MXF4NVF4, {E2M1}, {E2M1}},
    {"transposed", KIND_F16, {F16, 128, true}, {F16, 16, true}},
    {"transposed, narrow swizzles", KIND_F16, {F16, 64, true}, {F16, 32, true}},
    {"transposed tf32", KIND_TF32, {TF32, 128, true}, {TF32, 128, true}},
    {"A in tensor memory", KIND_F16, {}, {}, A_IN_TMEM},
    {"f4 in tensor memory", KIND_F8F6F4, {E2M1}, {E3M2}, A_IN_TMEM},
    {"disabled lanes", KIND_F16, {}, {}, DISABLE_LANES},
    {"scale-input-d", KIND_F16, {}, {}, SCALE_D},
    {"M = 64", KIND_F16, {}, {}, 0, 64},
    {"sparse f16", KIND_F16, {}, {}, SPARSE},
    {"sparse tf32", KIND_TF32, {TF32}, {TF32}, SPARSE},
    {"sparse i8", KIND_I8, {U8}, {S8, 16}, SPARSE | A_IN_TMEM},
    {"sparse mxf4nvf4", KIND_MXF4NVF4, {E2M1}, {E2M1}, SPARSE},
    {".ws, M = 32", KIND_F16, {}, {}, WS, 32},
    {".ws, zero columns", KIND_F16, {}, {}, WS | ZERO_COLUMNS},
    {"pair, M = 128", KIND_F16, {}, {}, 0, 128, 2},
    {"pair, M = 256", KIND_F16, {}, {}, DISABLE_LANES | A_IN_TMEM, 256, 2},
};

struct Product : Case {
    uint8_t shared[2][SHARED_BYTES];
    uint32_t tensor[2][128][COLUMNS], instruction, disabled;
    uint64_t a_descriptor, b_descriptor, zero_columns;
    double a_values[256][128], b_values[N][128];

    __host__ __device__ bool has(Option option) const
    {
        return options & option;
    }
    int rows() const
    {
        return m / ctas;
    }
    int stored_k() const
    {
        return kind >= KIND_MXF4 ? 64 : 256 / std::max(a.type.bits, 8);
    }
    int k() const
    {
        return has(SPARSE) ? 2 * stored_k() : stored_k();
    }
    // A lone block's 64 rows take half of each warp's lanes. Other short products fold N over the spare lanes.
    bool half_lanes() const
    {
        return m == 64 && !has(WS);
    }
    int sum_columns() const
    {
        return half_lanes() ? N : N * rows() / 128;
    }
    int lane(int row) const
    {
        return half_lanes() ? row % 16 + row / 16 * 32 : row % rows();
    }
};

#define MMA(modifiers, operands)                                                                                     \
    PTX("{ .reg .pred add; setp.eq.u32 add, 0, 0; tcgen05.mma" modifiers " [%0], " operands "; }", "r"(base),        \
        "l"(p.a_descriptor + start), "r"(base + A_COLUMN), "l"(p.b_descriptor + start), "r"(base + METADATA_COLUMN), \
        "r"(p.instruction), "r"(p.disabled), "r"(base + A_SCALE_COLUMN), "r"(base + B_SCALE_COLUMN),                 \
        "l"(p.zero_columns))
#define MMA_WITH_A(modifiers, rest)        \
    if (p.has(A_IN_TMEM))                  \
        MMA(modifiers, "[%2], %3, " rest); \
    else                                   \
        MMA(modifiers, "%1, %3, " rest)
#define ANY_MMA(kind, rest)                                            \
    if (p.has(SPARSE))                                                 \
        MMA_WITH_A(".sp.cta_group::1.kind::" kind, "[%4], %5, " rest); \
    else                                                               \
        MMA_WITH_A(".cta_group::1.kind::" kind, "%5, " rest)

__device__ void issue_for_one_block(const Product &p, uint32_t base, uint32_t start)
{
    if (p.has(WS))
        MMA(".ws.cta_group::1.kind::f16", "%1, %3, %5, add, %9");
    else if (p.has(SCALE_D))
        MMA(".cta_group::1.kind::f16", "%1, %3, %5, add, 3");
    else if (p.kind == KIND_F16)
        ANY_MMA("f16", "{%6, %6, %6, %6}, add");
    else if (p.kind == KIND_TF32)
        ANY_MMA("tf32", "add");
    else if (p.kind == KIND_I8)
        ANY_MMA("i8", "add");
    else if (p.kind == KIND_F8F6F4)
        ANY_MMA("f8f6f4", "add");
    else if (p.kind == KIND_MXF8F6F4)
        ANY_MMA("mxf8f6f4.block_scale", "[%7], [%8], add");
    else if (p.kind == KIND_MXF4)
        ANY_MMA("mxf4.block_scale.block32", "[%7], [%8], add");
    else
        ANY_MMA("mxf4nvf4.block_scale.block16", "[%7], [%8], add");
}

template <int CTAS> __global__ void __cluster_dims__(CTAS) multiply(const Product &p, uint32_t *sums)
{
    __shared__ __align__(1024) uint32_t operands[SHARED_BYTES / 4];
    __shared__ uint64_t done;
    init_barrier(&done);
    TensorMemory<CTAS> memory;
    for (int i = threadIdx.x; i < SHARED_BYTES / 4; i += 128)
        operands[i] = reinterpret_cast<const uint32_t *>(p.shared[blockIdx.x])[i];
    memory.fill(p.tensor[blockIdx.x][threadIdx.x], COLUMNS);
    if (threadIdx.x == 0 && blockIdx.x == 0) {
        uint32_t base = memory.base, start = shared_address(operands) >> 4 & 0x3fff;
        if constexpr (CTAS == 1)
            issue_for_one_block(p, base, start);
        else
            MMA_WITH_A(".cta_group::2.kind::f16", "%5, {%6, %6, %6, %6, %6, %6, %6, %6}, add");
        PTX("tcgen05.commit.cta_group::%1.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%0], %2;",
            "r"(shared_address(&done)), "n"(CTAS), "h"(uint16_t((1 << CTAS) - 1)));
    }
    wait_for(&done);
    memory.read(sums + (blockIdx.x * 128 + threadIdx.x) * N, N);
}

uint32_t random_element(const Type &type, double &value)
{
    uint32_t code = type.ones | (random_word() & type.free);
    value = type.exponent_bits ? small_float(code, type.exponent_bits, type.fraction_bits)
            : type.id == S8.id ? int8_t(code)
                               : int(code);
    return code;
}

// The canonical layouts of the PTX ISA, "Shared Memory Layout and Swizzling". Returns the matrix descriptor.
uint64_t place(uint8_t *shared, int start, Kind kind, const Operand &operand, int rows, int depth,
               const uint32_t *codes)
{
    int bits = operand.type.bits, per_chunk = kind >= KIND_MXF4 ? 32 : 128 / std::max(bits, 8);
    int width = operand.swizzle_bytes, row_bytes = rows * 16 / per_chunk;
    bool wide_atoms = operand.transposed && bits == 32;
    int atom_rows = wide_atoms ? 4 : 8, leading = operand.transposed ? atom_rows * width : 16;
    int stride = operand.transposed ? leading * ((row_bytes + width - 1) / width) : 8 * width;
    if (width == 16)
        stride = 128, leading = operand.transposed ? row_bytes * 8 : rows * 16;
    bool swapped = operand.transposed && width == 16;
    for (int i = 0; i < rows * depth; i++) {
        int along = operand.transposed ? i / depth : i % depth, across = operand.transposed ? i % depth : i / depth;
        int chunk = along / per_chunk * 16;
        int offset = chunk % width + chunk / width * (swapped ? stride : leading) + across % atom_rows * width +
                     across / atom_rows * (swapped ? leading : stride);
        offset ^= wide_atoms ? (offset >> 7 & 3) << 5 : (offset >> 7 & (width / 16 - 1)) << 4;
        for (int bit = 0, to = along % per_chunk * bits; bit < bits; bit++, to++)
            shared[start + offset + to / 8] |= (codes[i] >> bit & 1) << to % 8;
    }
    return matrix_descriptor(start, leading, stride,
                             wide_atoms     ? 1
                             : width == 16  ? 0
                             : width == 128 ? 2
                             : width == 64  ? 4
                                            : 6);
}

// Half of each group is stored. Four bits of metadata name the two quarters that it fills.
void fill_sparse_row(Product &p, int row, uint32_t *codes)
{
    const uint32_t CHOICES[] = {0b0100, 0b1110, 0b1000, 0b1100, 0b1001, 0b1101};
    int size = p.kind == KIND_TF32 ? 2 : p.kind >= KIND_MXF4 ? 8 : 4, lane = p.lane(row);
    for (int group = 0; group < p.k() / size; group++) {
        uint32_t choice = CHOICES[std::rand() % (size == 2 ? 2 : 6)];
        for (int i = 0; i < size / 2; i++) {
            int quarter = choice >> i * 4 / size * 2 & 3, place = quarter * size / 4 + (size == 8 ? i % 2 : 0);
            *codes++ = random_element(p.a.type, p.a_values[row][group * size + place]);
        }
        if (p.kind <= KIND_TF32)
            p.tensor[0][lane % 8 + lane / 16 * 16 + group / 4 * 8][METADATA_COLUMN] |=
                choice << (group % 4 * 4 + lane / 8 % 2 * 16);
        else
            p.tensor[0][lane][METADATA_COLUMN + group / 8] |= choice << group % 8 * 4;
    }
}

void fill_operands(Product &p, int cta)
{
    int depth = p.stored_k(), width = 256 / depth, b_rows = N / p.ctas;
    int padding = width == 8 && p.a.type.bits == 4 ? 2 : 0;
    std::vector<uint32_t> a(p.rows() * depth), b(b_rows * p.k());
    for (int row = 0; row < p.rows(); row++) {
        if (p.has(SPARSE))
            fill_sparse_row(p, row, &a[row * depth]);
        for (int k = 0; k < depth; k++) {
            if (!p.has(SPARSE))
                a[row * depth + k] = random_element(p.a.type, p.a_values[cta * p.rows() + row][k]);
            if (p.has(A_IN_TMEM))
                p.tensor[cta][p.lane(row)][A_COLUMN + k * width / 32] |= a[row * depth + k] << padding
                                                                                            << k * width % 32;
        }
    }
    for (size_t i = 0; i < b.size(); i++)
        b[i] = random_element(p.b.type, p.b_values[cta * b_rows + i / p.k()][i % p.k()]);
    if (!p.has(A_IN_TMEM))
        p.a_descriptor = place(p.shared[cta], 0, p.kind, p.a, p.rows(), depth, a.data());
    p.b_descriptor = place(p.shared[cta], B_OFFSET, p.kind, p.b, b_rows, p.k(), b.data());
}

void fill_scales(Product &p, double (*values)[128], int rows, int column)
{
    int blocks = 1 << (p.kind - KIND_MXF8F6F4), size = p.k() / blocks;
    for (int row = 0; row < rows; row++)
        for (int block = 0; block < blocks; block++) {
            uint32_t code = random_scale(p.kind == KIND_MXF4NVF4);
            for (int k = 0; k < size; k++)
                values[row][block * size + k] *= scale_value(code, p.kind == KIND_MXF4NVF4);
            for (int lane = row % 32; lane < 128; lane += 32)
                p.tensor[0][lane][column + row / 32] |= code << 8 * block;
        }
}

uint32_t instruction_descriptor(const Product &p)
{
    uint32_t shape = p.has(SPARSE) << 2 | p.a.transposed << 15 | p.b.transposed << 16 | N / 8 << 17 | p.m / 16 << 24;
    uint32_t types = p.kind >= KIND_MXF4 ? 1 << 7 | 1 << 10 : p.a.type.id << 7 | p.b.type.id << 10;
    if (p.kind >= KIND_MXF8F6F4)
        return shape | types | (p.kind != KIND_MXF4NVF4) << 23;
    return shape | types | (p.kind == KIND_I8 ? 2 : !p.has(F16_SUMS)) << 4;
}

uint32_t encode_sum(const Product &p, double sum)
{
    return p.kind == KIND_I8 ? int(sum)
           : p.has(F16_SUMS) ? __half_as_ushort(__double2half(sum))
                             : __builtin_bit_cast(uint32_t, float(sum));
}

double first_sum(int lane, int column)
{
    return (lane * 5 + column) % 61 + 1;
}

void check_sums(const Product &p, const uint32_t *sums)
{
    for (int row = 0; row < p.m; row++)
        for (int n = 0; n < N; n++) {
            int lane = p.lane(row) + n / p.sum_columns() * p.rows(), column = n % p.sum_columns();
            double sum = first_sum(lane, column) / (p.has(SCALE_D) ? 8 : 1);
            bool skipped = (p.disabled >> lane % 32 & 1) || (p.has(ZERO_COLUMNS) && column % 7 >= 4);
            for (int k = 0; k < p.k() && !skipped; k++)
                sum += p.a_values[row][k] * p.b_values[n][k];
            uint32_t got = sums[(row / p.rows() * 128 + lane) * N + column];
            expect((p.has(F16_SUMS) ? got & 0xffff : got) == encode_sum(p, sum), p.name, __LINE__);
        }
}

int main()
{
    for (const Case &test : CASES) {
        Product &p = *managed<Product>(1);
        static_cast<Case &>(p) = test;
        p.instruction = instruction_descriptor(p);
        p.disabled = p.has(DISABLE_LANES) ? 0x8421f00d : 0;
        // Spans are stored less one: four columns are used, then three are skipped.
        p.zero_columns = p.has(ZERO_COLUMNS) ? 1ull << 39 | 2ull << 40 | 3ull << 48 : 0;
        for (int cta = 0; cta < p.ctas; cta++) {
            fill_operands(p, cta);
            for (int i = 0; i < 128 * N; i++)
                p.tensor[cta][i / N][i % N] = encode_sum(p, first_sum(i / N, i % N));
        }
        if (p.kind >= KIND_MXF8F6F4) {
            fill_scales(p, p.a_values, p.m, A_SCALE_COLUMN);
            fill_scales(p, p.b_values, N, B_SCALE_COLUMN);
        }
        uint32_t *sums = managed<uint32_t>(2 * 128 * N);
        (p.ctas == 2 ? multiply<2> : multiply<1>)<<<p.ctas, 128>>>(p, sums);
        finish();
        check_sums(p, sums);
    }
}
