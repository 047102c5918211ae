/* wgmma against a plain product, and its lists of chunks against what it really reads. */
#include <string.h>

#include "engine/isa/alu/formats.h"
#include "tests/matrix/support.h"

#define MNEMONIC "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16"

enum { ROWS = 64, COLUMNS = 16, DEPTH = 16, ACCUMULATORS = 8, B_START = 8192, SHARED_BYTES = 12288 };

static uint16_t shared[SHARED_BYTES / 2];
static struct lanes accumulators[WARPGROUP_WARPS][ACCUMULATORS];

static struct wgmma_op decoded(const char *operands)
{
    struct wgmma_op op;
    assert_true(wgmma_decode(instruction(MNEMONIC, operands), &op));
    return op;
}

/* Swizzle 0 is none, and 1 to 3 are 128, 64 and 32 bytes. */
static uint64_t descriptor(uint64_t start, uint64_t swizzle)
{
    return start >> 4 | 256 >> 4 << 16 | UINT64_C(1024) >> 4 << 32 | swizzle << 62;
}

static struct wgmma_operands operands_for(uint64_t a_descriptor, uint64_t b_descriptor)
{
    struct wgmma_operands operands = {.shared = (const uint8_t *)shared,
                                      .shared_bytes = sizeof shared,
                                      .a_descriptor = a_descriptor,
                                      .b_descriptor = b_descriptor};
    for (unsigned warp = 0; warp < WARPGROUP_WARPS; warp++)
        for (unsigned i = 0; i < ACCUMULATORS; i++)
            operands.accumulators[warp][i] = &accumulators[warp][i];
    return operands;
}

static uint64_t *accumulator(unsigned row, unsigned column)
{
    return &accumulators[row / 16][column / 8 * 4 + row / 8 % 2 * 2 + column % 2].at[row % 8 * 4 + column % 8 / 2];
}

/* K-major with a 128-byte swizzle, as a tensor copy leaves it. */
static uint16_t *element(unsigned start, unsigned line, unsigned k)
{
    return &shared[start / 2 + line * 64 + (k / 8 ^ line % 8) * 8 + k % 8];
}

static void a_swizzled_tile_is_multiplied_in_steps(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        shared[i] = f16_from_double(random_below(9));
    memset(accumulators, 0xff, sizeof accumulators);
    struct wgmma_op op = decoded("{8}, %x, %x, %p, 1, -1, 0, 0");
    for (unsigned step = 0; step < 4; step++) {
        struct wgmma_operands operands = operands_for(descriptor(32 * step, 1), descriptor(B_START + 32 * step, 1));
        operands.scale_d = step > 0;
        wgmma_run(&op, &operands);
    }
    for (unsigned i = 0; i < ROWS * COLUMNS; i++) {
        float sum = 0;
        for (unsigned k = 0; k < 4 * DEPTH; k++)
            sum -= f16_to_float(*element(0, i / COLUMNS, k)) * f16_to_float(*element(B_START, i % COLUMNS, k));
        assert_int_equal(*accumulator(i / COLUMNS, i % COLUMNS), f32_to_bits(sum));
    }
}

static void taint_spoils_one_row_one_column_and_one_element(void **state)
{
    (void)state;
    struct wgmma_op op = decoded("{8}, %x, %x, %p, -1, 1, 0, 0");
    struct wgmma_operands operands = operands_for(descriptor(0, 1), descriptor(B_START, 1));
    for (int keeps = 0; keeps < 2; keeps++) {
        memset(shared, 0, sizeof shared);
        memset(accumulators, 0, sizeof accumulators);
        *element(0, 43, 9) = *element(B_START, 13, 2) = *element(0, 5, DEPTH) = 1;
        *accumulator(20, 3) = 1;
        operands.scale_d = keeps;
        wgmma_taint(&op, &operands);
        for (unsigned i = 0; i < ROWS * COLUMNS; i++) {
            unsigned row = i / COLUMNS, column = i % COLUMNS;
            bool spoilt = row == 43 || column == 13 || (keeps && row == 20 && column == 3);
            assert_int_equal(*accumulator(row, column), spoilt ? UINT32_MAX : 0);
        }
    }
}

static bool lists(const uint32_t *chunks, size_t count, uint32_t address)
{
    while (count && chunks[count - 1] != address)
        count--;
    return count;
}

static void check_chunks(const struct wgmma_op *op, const struct wgmma_operands *operands, unsigned warp)
{
    static const struct lanes clean[ACCUMULATORS];
    uint32_t a[WGMMA_MAX_CHUNKS], b[WGMMA_MAX_CHUNKS];
    size_t a_count = wgmma_a_chunks(op, operands->a_descriptor, warp, a);
    size_t b_count = wgmma_b_chunks(op, operands->b_descriptor, b);
    assert_int_equal(a_count * WGMMA_CHUNK_BYTES, 16 * DEPTH * 2);
    assert_int_equal(b_count * WGMMA_CHUNK_BYTES, COLUMNS * DEPTH * 2);
    memset(shared, 0, sizeof shared);
    for (uint32_t address = 0; address < sizeof shared; address += WGMMA_CHUNK_BYTES) {
        uint16_t *suspect = &shared[address / 2 + random_below(8)];
        *suspect = 1;
        wgmma_taint(op, operands);
        *suspect = 0;
        assert_int_equal(memcmp(accumulators[warp], clean, sizeof clean) != 0,
                         lists(a, a_count, address) || lists(b, b_count, address));
    }
}

static void the_listed_chunks_are_those_that_reach_a_warp(void **state)
{
    (void)state;
    for (unsigned swizzle = 0; swizzle < 4; swizzle++) {
        struct wgmma_operands operands = operands_for(descriptor(32, swizzle), descriptor(B_START, 3 - swizzle));
        struct wgmma_op plain = decoded("{8}, %x, %x, %p, 1, 1, 0, 0");
        struct wgmma_op transposed = decoded("{8}, %x, %x, %p, 1, 1, 1, 1");
        check_chunks(&plain, &operands, swizzle);
        check_chunks(&transposed, &operands, 3 - swizzle);
    }
}

static void any_descriptor_reads_zeros_past_the_window(void **state)
{
    (void)state;
    memset(shared, 0, sizeof shared);
    struct wgmma_op op = decoded("{8}, %x, %x, %p, 1, 1, 0, 1");
    for (unsigned trial = 0; trial < 2000; trial++) {
        struct wgmma_operands operands = operands_for(next_random(), next_random());
        uint32_t skipped = random_below(sizeof shared);
        operands.shared += skipped;
        operands.shared_bytes -= skipped;
        wgmma_run(&op, &operands);
        assert_int_equal(*accumulator(trial % ROWS, trial % COLUMNS), 0);
    }
}

static void malformed_instructions_are_not_decoded(void **state)
{
    (void)state;
    static const char *const malformed[][2] = {
        {MNEMONIC, ""},
        {MNEMONIC, "{8}, %x, %x, %p"},
        {MNEMONIC, "{4}, %x, %x, %p, 1, 1, 0, 0"},
        {MNEMONIC, "{8}, {2}, %x, %p, 1, 1, 0"},
        {MNEMONIC, "{8}, {4}, %x, %p, 1, 1, 0, 0"},
        {MNEMONIC, "{8}, %x, %x, %p, %r0, 1, 0, 0"},
        {"wgmma.mma_async.sync.aligned.m64n264k16.f32.f16.f16", "{132}, %x, %x, %p, 1, 1, 0, 0"},
        {"wgmma.mma_async.sync.aligned.m64n16k32.f32.f16.f16", "{8}, %x, %x, %p, 1, 1, 0, 0"},
        {"wgmma.mma_async.sp.sync.aligned.m64n16k32.f32.f16.f16", "{8}, %x, %x, %r0"},
        {"wgmma.fence.sync.aligned", ""},
    };
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_false(wgmma_decode(instruction(malformed[i][0], malformed[i][1]), &(struct wgmma_op){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_swizzled_tile_is_multiplied_in_steps),
        cmocka_unit_test(taint_spoils_one_row_one_column_and_one_element),
        cmocka_unit_test(the_listed_chunks_are_those_that_reach_a_warp),
        cmocka_unit_test(any_descriptor_reads_zeros_past_the_window),
        cmocka_unit_test(malformed_instructions_are_not_decoded),
    };
    return cmocka_run_group_tests(tests, NULL, forget_instruction);
}
