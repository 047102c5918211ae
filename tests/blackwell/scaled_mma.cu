// The block-scaled mma.sync of sm_120.
#include "blackwell.cuh"

// `scales` is the length of the scale vector, which also picks the kind. The selectors say which bytes and lanes hold
// it.
struct Case {
    int scales;
    uint16_t a_byte, a_lane, b_byte, b_lane;
};
const Case CASES[] = {{1, 3, 1, 2, 3}, {2, 2, 0, 0, 1}, {4, 0, 1, 0, 2}};
struct Lane {
    uint32_t a[4], b[2], a_scales, b_scales;
    float sums[4];
};

#define MMA(form)                                                                                            \
    asm volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3}," \
                 "%10, {%12, %13}, %11, {%14, %15};"                                                         \
                 : "+f"(my.sums[0]), "+f"(my.sums[1]), "+f"(my.sums[2]), "+f"(my.sums[3])                    \
                 : "r"(my.a[0]), "r"(my.a[1]), "r"(my.a[2]), "r"(my.a[3]), "r"(my.b[0]), "r"(my.b[1]),       \
                   "r"(my.a_scales), "r"(my.b_scales), "h"(test.a_byte), "h"(test.a_lane), "h"(test.b_byte), \
                   "h"(test.b_lane))

__global__ void multiply(Case test, Lane *lanes)
{
    Lane &my = lanes[threadIdx.x];
    if (test.scales == 1)
        MMA("m16n8k32.row.col.kind::mxf8f6f4.block_scale.scale_vec::1X.f32.e2m1.e2m3.f32.ue8m0");
    else if (test.scales == 2)
        MMA("m16n8k64.row.col.kind::mxf4.block_scale.scale_vec::2X.f32.e2m1.e2m1.f32.ue8m0");
    else
        MMA("m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3");
}

double expected_sum(const Case &test, const Lane *lanes, int m, int n)
{
    bool padded = test.scales == 1, ue4m3 = test.scales == 4;
    int depth = padded ? 32 : 64, per_register = depth / 8;
    double sum = 0;
    for (int k = 0; k < depth; k++) {
        int lane = k / per_register % 4, half = 2 * k / depth, shift = k % per_register * 32 / per_register,
            block = k * test.scales / depth;
        double a = small_float(lanes[m % 8 * 4 + lane].a[half * 2 + m / 8] >> shift >> (padded ? 2 : 0), 2, 1);
        double b = small_float(lanes[n * 4 + lane].b[half] >> shift, 2, padded ? 3 : 1);
        a *= scale_value(lanes[m % 8 * 4 + test.a_lane * 2 + m / 8].a_scales >> 8 * (test.a_byte + block), ue4m3);
        b *= scale_value(lanes[n * 4 + test.b_lane].b_scales >> 8 * (test.b_byte + block), ue4m3);
        sum += a * b;
    }
    return sum;
}

int main()
{
    for (const Case &test : CASES) {
        Lane *lanes = managed<Lane>(32);
        for (int i = 0; i < 128; i++) {
            Lane &lane = lanes[i / 4];
            lane.a[i % 4] = random_word() & (test.scales == 1 ? 0x3c3c3c3c : ~0u);
            lane.b[i % 2] = random_word() & (test.scales == 1 ? 0x3f3f3f3f : ~0u);
            lane.a_scales |= random_scale(test.scales == 4) << i % 4 * 8;
            lane.b_scales |= random_scale(test.scales == 4) << i % 4 * 8;
            lane.sums[i % 4] = i;
        }
        multiply<<<1, 32>>>(test, lanes);
        finish();
        for (int i = 0; i < 128; i++)
            EXPECT(lanes[i / 4].sums[i % 4] ==
                   i + expected_sum(test, lanes, i / 16 + i / 2 % 2 * 8, i / 4 % 4 * 2 + i % 2));
    }
}
