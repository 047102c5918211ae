/* mma and wmma against plain matrix products, their taint against their values, and their decoders on bad operands. */
#include <stdio.h>
#include <string.h>

#include "engine/isa/alu/formats.h"
#include "tests/matrix/support.h"

struct registers {
    struct lanes in[MMA_MAX_SOURCES], out[MMA_MAX_RESULTS];
};

static void apply(const struct mma_op *op, bool taints, struct registers *registers)
{
    const struct lanes *sources[MMA_MAX_SOURCES] = {0};
    struct lanes *results[MMA_MAX_RESULTS] = {0};
    for (unsigned i = 0; i < op->source_count; i++)
        sources[i] = &registers->in[i];
    for (unsigned i = 0; i < op->result_count; i++)
        results[i] = &registers->out[i];
    (taints ? mma_taint : mma_run)(op, results, sources);
}

static struct mma_op decoded(const char *mnemonic, const char *operands)
{
    struct mma_op op;
    assert_true(mma_decode(instruction(mnemonic, operands), &op));
    return op;
}

static uint64_t half_pair(float low, float high)
{
    return f16_from_double(low) | (uint64_t)f16_from_double(high) << 16;
}

static void m16n8k16_has_the_documented_layout(void **state)
{
    (void)state;
    float a[16][16], b[16][8];
    for (unsigned i = 0; i < 16 * 16; i++) {
        a[i / 16][i % 16] = (float)random_below(17) - 8;
        b[i / 16][i % 8] = (float)random_below(17) - 8;
    }
    struct registers registers;
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        unsigned group = lane / 4, k = lane % 4 * 2;
        uint64_t ignored = next_random() << 32;
        for (unsigned i = 0; i < 4; i++) {
            const float *pair = &a[group + i % 2 * 8][k + i / 2 * 8];
            registers.in[i].at[lane] = half_pair(pair[0], pair[1]) | ignored;
            registers.in[6 + i].at[lane] = f32_to_bits((float)(lane + i)) | ignored;
        }
        for (unsigned i = 0; i < 2; i++)
            registers.in[4 + i].at[lane] = half_pair(b[k + i * 8][group], b[k + i * 8 + 1][group]) | ignored;
    }
    struct mma_op op = decoded("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "{4}, {4}, {2}, {4}");
    apply(&op, false, &registers);
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        for (unsigned i = 0; i < 4; i++) {
            float sum = (float)(lane + i);
            for (unsigned k = 0; k < 16; k++)
                sum += a[lane / 4 + i / 2 * 8][k] * b[k][lane % 4 * 2 + i % 2];
            assert_int_equal(registers.out[i].at[lane], f32_to_bits(sum));
        }
    }
}

enum { STRIDE = 32 };

static void move_fragment(const char *action, const char *shape, bool by_rows, const char *type, void *matrix,
                          struct lanes *registers)
{
    char mnemonic[96];
    bool is_store = action[0] == 's';
    snprintf(mnemonic, sizeof mnemonic, "wmma.%s.sync.aligned.%s.%s.%s", action, by_rows ? "row" : "col", shape, type);
    struct fragment_op op;
    assert_true(fragment_decode(instruction(mnemonic, is_store ? "[%x], {8}, %r0" : "{8}, [%x], %r0"), &op));
    for (unsigned piece = 0, at = 0; piece < op.piece_count; piece++, at += op.piece_bytes) {
        struct lanes offsets;
        fragment_offsets(&op, piece, STRIDE * op.element_bits / 8, &offsets);
        for (unsigned lane = 0; lane < WARP_LANES; lane++) {
            uint8_t *held = (uint8_t *)&registers[at / op.register_bytes].at[lane] + at % op.register_bytes;
            uint8_t *stored = (uint8_t *)matrix + offsets.at[lane];
            memcpy(is_store ? stored : held, is_store ? held : stored, op.piece_bytes);
        }
    }
}

static unsigned index_of(bool by_rows, unsigned row, unsigned column)
{
    return by_rows ? row * STRIDE + column : column * STRIDE + row;
}

static void check_wmma_product(const char *shape, unsigned rows, bool a_rows, bool b_rows, bool d_rows)
{
    uint16_t a[STRIDE * STRIDE], b[STRIDE * STRIDE];
    float c[STRIDE * STRIDE], d[STRIDE * STRIDE];
    for (unsigned i = 0; i < STRIDE * STRIDE; i++) {
        a[i] = f16_from_double(random_below(9));
        b[i] = f16_from_double(random_below(9));
        c[i] = (float)random_below(999);
    }
    struct registers registers = {0};
    move_fragment("load.a", shape, a_rows, "f16", a, registers.in);
    move_fragment("load.b", shape, b_rows, "f16", b, registers.in + 8);
    move_fragment("load.c", shape, !d_rows, "f32", c, registers.in + 16);
    char mnemonic[96];
    snprintf(mnemonic, sizeof mnemonic, "wmma.mma.sync.aligned.%s.%s.%s.f32.f32", a_rows ? "row" : "col",
             b_rows ? "row" : "col", shape);
    struct mma_op op = decoded(mnemonic, "{8}, {8}, {8}, {8}");
    apply(&op, false, &registers);
    move_fragment("store.d", shape, d_rows, "f32", d, registers.out);
    for (unsigned i = 0; i < 256; i++) {
        unsigned row = i % rows, column = i / rows;
        float sum = c[index_of(!d_rows, row, column)];
        for (unsigned k = 0; k < 16; k++)
            sum += f16_to_float(a[index_of(a_rows, row, k)]) * f16_to_float(b[index_of(b_rows, k, column)]);
        assert_true(d[index_of(d_rows, row, column)] == sum);
    }
}

static void wmma_multiplies_matrices_of_every_layout(void **state)
{
    (void)state;
    for (unsigned layouts = 0; layouts < 8; layouts++) {
        check_wmma_product("m16n16k16", 16, layouts & 1, layouts & 2, layouts & 4);
        check_wmma_product("m32n8k16", 32, layouts & 1, layouts & 2, layouts & 4);
        check_wmma_product("m8n32k16", 8, layouts & 1, layouts & 2, layouts & 4);
    }
}

/* The widths of the accesses that ptxas makes for sm_80 and sm_90. */
static void fragments_need_only_the_alignment_of_their_accesses(void **state)
{
    (void)state;
    static const struct {
        const char *mnemonic, *operands;
        unsigned base_align, stride_align, stride_unit;
    } fragments[] = {
        {"wmma.load.a.sync.aligned.row.m16n16k16.shared.f16", "{8}, [%x]", 16, 16, 1},
        {"wmma.load.b.sync.aligned.row.m16n16k16.shared.bf16", "{4}, [%x]", 16, 16, 1},
        {"wmma.load.a.sync.aligned.row.m16n16k16.shared.s8", "{2}, [%x]", 16, 16, 1},
        {"wmma.load.a.sync.aligned.col.m16n16k16.shared.s8", "{2}, [%x]", 1, 1, 1},
        {"wmma.load.a.sync.aligned.row.m16n16k8.shared.tf32", "{4}, [%x]", 4, 1, 4},
        {"wmma.load.a.sync.aligned.col.m16n16k16.global.f16", "{8}, [%x]", 4, 1, 4},
        {"wmma.load.a.sync.aligned.row.m16n16k16.f16", "{8}, [%x]", 4, 1, 4},
        {"wmma.load.c.sync.aligned.row.m16n16k16.shared.f16", "{4}, [%x]", 4, 1, 4},
        {"wmma.store.d.sync.aligned.row.m16n16k16.shared.f32", "[%x], {8}", 8, 1, 8},
        {"wmma.store.d.sync.aligned.row.m8n32k16.global.f32", "[%x], {8}", 4, 1, 4},
        {"wmma.store.d.sync.aligned.row.m8n8k4.global.f64", "[%x], {2}", 16, 16, 1},
        {"wmma.load.b.sync.aligned.col.m16n16k16.global.u8", "{2}, [%x]", 4, 4, 1},
    };
    for (size_t i = 0; i < COUNT_OF(fragments); i++) {
        struct fragment_op op;
        assert_true(fragment_decode(instruction(fragments[i].mnemonic, fragments[i].operands), &op));
        assert_int_equal(op.base_align, fragments[i].base_align);
        assert_int_equal(op.stride_align, fragments[i].stride_align);
        assert_int_equal(op.stride_unit, fragments[i].stride_unit);
    }
}

/* Every register holds `filling`, and flipping `bit` of it changes one element by a visible amount. */
static const struct sample {
    const char *mnemonic, *operands;
    uint64_t filling, bit;
    unsigned result_bits;
} samples[] = {
    {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "{4}, {4}, {2}, {4}", 0x40004000, 1 << 26, 32},
    {"mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16", "{2}, {2}, {1}, {2}", 0x40004000, 1 << 26, 16},
    {"mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", "{4}, {4}, {2}, {4}", 0x40000000, 1 << 23, 32},
    {"mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32", "{4}, {4}, {2}, {4}", 0x40404040, 1 << 27, 32},
    {"mma.sync.aligned.m8n8k32.row.col.s32.s4.u4.s32", "{2}, {1}, {1}, {2}", 0x11111111, 1 << 5, 32},
    {"mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc", "{4}, {4}, {2}, {4}", 0xffffffff, 1 << 9, 32},
    {"mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64", "{4}, {8}, {4}, {4}", 1ULL << 62, 1ULL << 52, 64},
    {"mma.sync.aligned.m8n8k4.col.row.f32.f16.f16.f16", "{8}, {2}, {2}, {4}", 0x40004000, 1 << 10, 32},
    {"wmma.mma.sync.aligned.row.col.m8n32k16.f16.f32", "{4}, {8}, {8}, {8}", 0x40004000, 1 << 26, 16},
    {"wmma.mma.sync.aligned.row.col.m16n16k16.s32.u8.u8.s32", "{8}, {2}, {2}, {8}", 0x01010101, 1 << 17, 32},
    {"movmatrix.sync.aligned.m8n8.trans.b16", "%r0, %r1", 0, UINT16_MAX, 16},
};

static void check_taint(const struct sample *sample, const struct mma_op *op, unsigned source, unsigned lane)
{
    static struct registers before, after, suspect;
    for (unsigned i = 0; i < MMA_MAX_SOURCES * WARP_LANES; i++)
        before.in[i / WARP_LANES].at[i % WARP_LANES] = sample->filling;
    after = before;
    suspect = (struct registers){0};
    after.in[source].at[lane] ^= suspect.in[source].at[lane] = sample->bit;
    apply(op, false, &before);
    apply(op, false, &after);
    apply(op, true, &suspect);
    for (unsigned i = 0; i < op->result_count * WARP_LANES; i++) {
        unsigned result = i / WARP_LANES, holder = i % WARP_LANES;
        uint64_t changed = before.out[result].at[holder] ^ after.out[result].at[holder], expected = 0;
        for (unsigned shift = 0; shift < 64; shift += sample->result_bits) {
            uint64_t element = UINT64_MAX >> (64 - sample->result_bits) << shift;
            expected |= changed & element ? element : 0;
        }
        assert_int_equal(suspect.out[result].at[holder], expected);
    }
}

static void taint_marks_exactly_the_elements_that_would_change(void **state)
{
    (void)state;
    for (const struct sample *sample = samples; sample < samples + COUNT_OF(samples); sample++) {
        struct mma_op op = decoded(sample->mnemonic, sample->operands);
        for (unsigned source = 0; source < op.source_count; source++)
            for (unsigned lane = source % 3; lane < WARP_LANES; lane += 3)
                check_taint(sample, &op, source, lane);
    }
}

static void only_selected_metadata_spoils_a_row(void **state)
{
    (void)state;
    struct mma_op op = decoded("mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "{4}, {2}, {2}, {4}, %r0, 2");
    struct registers registers = {0};
    registers.in[8].at[4 * 3 + 2] = 1 << 20; /* row 11 */
    registers.in[8].at[4 * 5 + 1] = UINT32_MAX;
    apply(&op, true, &registers);
    for (unsigned i = 0; i < 4; i++)
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            assert_int_equal(registers.out[i].at[lane], i >= 2 && lane / 4 == 3 ? UINT32_MAX : 0);
}

static void malformed_instructions_are_not_decoded(void **state)
{
    (void)state;
    static const char *const malformed[][2] = {
        {"mma", ""},
        {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "{4}, {4}, {2}"},
        {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "{4}, {4}, {4}, {2}"},
        {"mma.sync.aligned.m16n8k16.row.col.f32.f16.bf16.f32", "{4}, {4}, {2}, {4}"},
        {"mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e2m1.f32", "{4}, {2}, {2}, {4}"},
        {"mma.sync.aligned.m16n8k4294967312.row.col.f32.f16.f16.f32", "{4}, {4}, {2}, {4}"},
        {"mma.sp.sync.aligned.m16n8k136.row.col.s32.s4.s4.s32", "{4}, {4}, {4}, {4}, %r0, 0"},
        {"mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "{4}, {2}, {2}, {4}, %r0, %r1"},
        {"wmma.mma.sync.aligned.row.col.m64n4k16.f32.f32", "{8}, {8}, {8}, {8}"},
        {"wmma.load.a.sync.aligned.row.m16n16k16.f16", "{4}, [%x]"},
        {"wmma.load.a.sync.aligned.row.m16n16k16.f32", "{8}, [%x]"},
        {"wmma.load.a.sync.aligned.col.m8n8k32.s4", "{1}, [%x]"},
        {"wmma.store.d.sync.aligned.row.m16n16k16.f32", "{8}, [%x]"},
        {"movmatrix.sync.aligned.m8n8.trans.b16", "%r0, [%x]"},
    };
    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        const struct ptx_insn *insn = instruction(malformed[i][0], malformed[i][1]);
        assert_false(mma_decode(insn, &(struct mma_op){0}));
        assert_false(fragment_decode(insn, &(struct fragment_op){0}));
    }
}

#define ANY(...) ((const char *const[]){__VA_ARGS__})[random_below(COUNT_OF(((const char *const[]){__VA_ARGS__})))]

/* The sanitizers are the judges here: whatever is decoded must run within the registers that it declares. */
static void whatever_is_decoded_runs_on_any_bits(void **state)
{
    (void)state;
    static struct registers registers;
    for (unsigned i = 0; i < MMA_MAX_SOURCES * WARP_LANES; i++)
        registers.in[i / WARP_LANES].at[i % WARP_LANES] = next_random();
    unsigned runs = 0;
    for (unsigned trial = 0; trial < 20000; trial++) {
        char mnemonic[96], operands[64];
        const char *opcode = ANY("mma", "mma.sp", "wmma.mma"), *sums = ANY("2", "4", "4", "8");
        snprintf(mnemonic, sizeof mnemonic, "%s.%sk%u.%s", opcode, ANY("m16n8", "m16n8", "m8n8", "m8n32"),
                 4U << random_below(7),
                 ANY("f32.f16.f16.f32", "f16.e4m3.e5m2.f16", "s32.s4.u4.s32", "s32.u8.u8.s32", "f64.f64.f64.f64",
                     "f32.tf32.tf32.f32", "s32.b1.b1.s32"));
        snprintf(operands, sizeof operands, "{%s}, {%u}, {%u}, {%s}%s", sums, 1U << random_below(4),
                 1U << random_below(3), sums, strstr(opcode, "sp") ? ", %r0, 7" : "");
        struct mma_op op;
        if (!mma_decode(instruction(mnemonic, operands), &op))
            continue;
        assert_in_range(op.source_count, 1, MMA_MAX_SOURCES);
        assert_in_range(op.result_count, 1, MMA_MAX_RESULTS);
        apply(&op, trial % 2, &registers);
        runs++;
    }
    assert_true(runs > 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(m16n8k16_has_the_documented_layout),
        cmocka_unit_test(wmma_multiplies_matrices_of_every_layout),
        cmocka_unit_test(fragments_need_only_the_alignment_of_their_accesses),
        cmocka_unit_test(taint_marks_exactly_the_elements_that_would_change),
        cmocka_unit_test(only_selected_metadata_spoils_a_row),
        cmocka_unit_test(malformed_instructions_are_not_decoded),
        cmocka_unit_test(whatever_is_decoded_runs_on_any_bits),
    };
    return cmocka_run_group_tests(tests, NULL, forget_instruction);
}
