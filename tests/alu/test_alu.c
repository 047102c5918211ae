/*
 * What the interpreter relies on in every handler, and what the decoder refuses. The values themselves are compared
 * with a GPU's in tests/differential.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/isa/alu/handlers.h"

#include <assert.h>

static struct ptx_module *parse(const char *instruction, const struct ptx_insn **insn)
{
    char text[512];
    int length = snprintf(text, sizeof text,
                          ".version 8.5\n.target sm_90\n.address_size 64\n"
                          ".entry k() { .reg .b64 %%r<9>; .reg .pred %%p<3>; here: %s; }",
                          instruction);
    struct reason why = {{0}};
    struct ptx_module *module = ptx_open(text, length, &why);
    const struct ptx_body *body = module ? ptx_body(module, ptx_find_function(module, "k"), &why) : NULL;
    if (!body)
        fail_msg("%s: %s", instruction, why.text);
    *insn = body ? body->insns : NULL;
    return module;
}

static bool decode(const char *instruction, struct alu_op *op)
{
    const struct ptx_insn *insn;
    struct ptx_module *module = parse(instruction, &insn);
    bool decoded = insn && alu_decode(insn, op);
    ptx_close(module);
    return decoded;
}

static void refuses_what_it_does_not_model(void **state)
{
    (void)state;
    static const char *const instructions[] = {
        "add.s32",
        "add.s32 %r0",
        "add.s32 %r0, %r1",
        "add.s32 %r0, %r1, %r2, %r3",
        "add %r0, %r1, %r2",
        "add.s32 7, %r1, %r2",
        "add.s32 %r0, _, %r2",
        "add.s32 %r0, [%r1], %r2",
        "add.s32 %r0, here, %r2",
        "add.s32 %r0, %r1.b0, %r2",
        "add.s32.s32 %r0, %r1, %r2",
        "add.novel.s32 %r0, %r1, %r2",
        "add.sat.u32 %r0, %r1, %r2",
        "add.sat.f32x2 %r0, %r1, %r2",
        "mul.s32 %r0, %r1, %r2",
        "mul.wide.s64 %r0, %r1, %r2",
        "min.f64 %r0, %r1, %r2, %r3",
        "setp.s32 %p0, %r1, %r2",
        "setp.lt.s32 %p0, %r1, %r2, %p1",
        "cvt.rs.f16x2.f32 %r0, %r1, %r2, %r3",
        "cvt.rn.satfinite.s2f6x2.f32 %r0, %r1, %r2",
        "mov.b64 %r0, {%r1, %r2, %r3}",
        "mov.b64 {%r0, %r1, %r2, %r3, %r4}, %r5",
        "lop3.b32 %r0, {%r1, %r2, %r3, %r4}, {%r5, %r6}, 1",
        "vadd.s32.s32.s32 %r0, %r1.h2, %r2",
        "vadd.u32.u32.u32.sat %r0, %r1, %r2",
        "vadd4.s32.s32.s32 %r0, %r1.b0, %r2, %r3",
        "vadd2.s32.s32.s32 %r0.h2, %r1, %r2, %r3",
        "an_opcode_longer_than_any_known.s32 %r0, %r1",
        "ld.global.b32 %r0, [%r1]",
    };
    for (size_t i = 0; i < sizeof instructions / sizeof *instructions; i++) {
        struct alu_op op = {0};
        if (decode(instructions[i], &op))
            fail_msg("accepted %s", instructions[i]);
    }
}

static void describes_operands(void **state)
{
    (void)state;
    struct alu_op op = {0};
    assert_true(decode("mad.wide.s32 %r0, %r1, 4, %r2", &op));
    assert_int_equal(op.result_type, PTX_S64);
    assert_memory_equal(op.source_types, ((uint8_t[]){PTX_S32, PTX_S32, PTX_S64}), 3);

    assert_true(decode("addc.cc.u64 %r0, %r1, %r2", &op));
    assert_true(op.reads_carry && op.writes_carry);
    assert_int_equal(op.result_count, 2);
    assert_int_equal(op.source_count, 3);

    assert_true(decode("mov.b64 {_, %r0}, %r1", &op));
    assert_int_equal(op.result_count, 2);
    assert_int_equal(op.result_type, PTX_B32);
}

/* No GPU at hand has these, so the ISA's text is the reference: a NaN loses to any number, and +0 is above -0. */
static void extremes_of_three(void **state)
{
    (void)state;
    enum { ONE = 0x3f800000, TWO = 0x40000000, QUIET = 0x7fc00000, CANONICAL = 0x7fffffff };
    static const uint32_t rows[][5] = {{ONE, TWO, 0, 0, TWO},
                                       {QUIET, TWO, ONE, ONE, TWO},
                                       {0, QUIET, 0x80000000, 0x80000000, 0},
                                       {QUIET, QUIET, QUIET, CANONICAL, CANONICAL}};
    for (size_t i = 0; i < 2 * sizeof rows / sizeof *rows; i++) {
        const uint32_t *row = rows[i / 2];
        struct lanes in[] = {{{row[0]}}, {{row[1]}}, {{row[2]}}}, out;
        struct alu_op op = {0};
        assert_true(decode(i % 2 ? "max.f32 %r0, %r1, %r2, %r3" : "min.f32 %r0, %r1, %r2, %r3", &op));
        assert(op.run);
        op.run(&op, (struct lanes *[]){&out}, (const struct lanes *[]){in, in + 1, in + 2}, 1);
        assert_int_equal(out.at[0], row[3 + i % 2]);
    }
}

static uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return *seed ^ *seed >> 29;
}

static uint64_t random_operand(uint64_t *seed, unsigned bits)
{
    uint64_t top = UINT64_C(1) << (bits - 1);
    const uint64_t choices[] = {
        0, UINT64_MAX, top, top - 1, next_random(seed) % 70, next_random(seed), next_random(seed)};
    return low_bits(choices[next_random(seed) % (sizeof choices / sizeof *choices)], bits);
}

/* Runs a warp with noise above each operand, and then each lane alone without it. */
static void check_handler(const char *instruction, const struct alu_op *op, uint64_t *seed)
{
    struct lanes clean[ALU_MAX_SOURCES], noisy[ALU_MAX_SOURCES], single[ALU_MAX_SOURCES];
    struct lanes together[ALU_MAX_RESULTS], alone[ALU_MAX_RESULTS];
    for (unsigned i = 0; i < op->source_count; i++) {
        bool is_predicate = op->source_types[i] == PTX_PRED, is_table = op->run == alu_look_up && i == 3;
        unsigned bits = is_predicate ? 1 : ptx_type_bits(op->source_types[i]);
        FOR_LANES (lane, ALL_LANES) {
            clean[i].at[lane] = is_table ? 0x96 : random_operand(seed, bits);
            noisy[i].at[lane] = clean[i].at[lane] | (is_predicate ? 0 : next_random(seed) << (bits - 1) << 1);
        }
    }
    op->run(op, (struct lanes *[]){together, together + 1, together + 2, together + 3},
            (const struct lanes *[]){noisy, noisy + 1, noisy + 2, noisy + 3, noisy + 4}, WARP_LANES);
    bool extends_sign = strncmp(instruction, "cvt", 3) == 0 && ptx_type_is_signed(op->result_type);
    FOR_LANES (lane, ALL_LANES) {
        for (unsigned i = 0; i < op->source_count; i++)
            single[i].at[0] = clean[i].at[lane];
        op->run(op, (struct lanes *[]){alone, alone + 1, alone + 2, alone + 3},
                (const struct lanes *[]){single, single + 1, single + 2, single + 3, single + 4}, 1);
        for (unsigned i = 0; i < op->result_count; i++) {
            uint64_t value = together[i].at[lane];
            if (value != alone[i].at[0] || value != (uint64_t)extend(value, op->result_bits, extends_sign))
                fail_msg("%s: %#lx in a warp, %#lx alone", instruction, value, alone[i].at[0]);
        }
    }
}

static const struct row {
    const char *opcode, *operands;
    uint32_t needs, allows;
    alu_function *run;
} rows[] = {
#define OP(opcode, first, second, needs, allows, operands, handler) {opcode, operands, needs, allows, handler},
#include "engine/isa/alu/ops.def"
#undef OP
};

/* Spells each of the flags with one of its modifiers, and gives the row its number of operands. */
static void spell(const struct row *row, uint32_t flags, const char *types, char *text, size_t size)
{
    FILE *out = fmemopen(text, size, "w");
    fputs(row->opcode, out);
    static const struct {
        const char *text;
        uint32_t flag;
        uint8_t rounding, variant, secondary;
    } modifiers[] = {
#define MODIFIER(spelling, ...) {.text = spelling, .flag = __VA_ARGS__},
#include "engine/isa/alu/modifiers.def"
#undef MODIFIER
    };
    for (size_t i = 0; i < sizeof modifiers / sizeof *modifiers; flags &= ~modifiers[i++].flag)
        if (flags & modifiers[i].flag)
            fprintf(out, ".%s", modifiers[i].text);
    fprintf(out, "%s {%%r0", types);
    for (size_t i = 1; i < strcspn(row->operands, "c="); i++)
        fputs(", %r0", out);
    fputs("}", out);
    for (size_t i = strcspn(strchr(row->operands, '=') + 1, "c"); i > 0; i--)
        fputs(", %r1", out);
    fclose(out);
}

/* How many of a row's spellings with these types reach its handler. */
static unsigned check_row(const struct row *row, const char *types, uint64_t *seed)
{
    unsigned reached = 0;
    const uint32_t flag_sets[] = {row->needs & -row->needs, row->needs | row->allows};
    for (unsigned i = 0; i < 2; i++) {
        char instruction[200];
        struct alu_op op = {0};
        spell(row, flag_sets[i], types, instruction, sizeof instruction);
        if (!decode(instruction, &op))
            break;
        for (unsigned round = 0; round < 4; round++)
            check_handler(instruction, &op, seed);
        reached += op.run == row->run;
    }
    return reached;
}

static void every_row_is_reached_and_keeps_the_contract(void **state)
{
    (void)state;
    static const char *const type_lists[] = {
        ".pred",
        ".b16",
        ".b32",
        ".b64",
        ".b128",
        ".u16",
        ".u32",
        ".u64",
        ".s16",
        ".s32",
        ".s64",
        ".s16x2",
        ".f16",
        ".f16x2",
        ".bf16",
        ".f32",
        ".f64",
        ".u32.u32",
        ".s32.s32",
        ".u32.s64",
        ".s64.s32",
        ".s8.u64",
        ".u16.s32",
        ".s8.s32",
        ".u4.s32",
        ".s2.s32",
        ".f32.s32",
        ".f64.u64",
        ".s64.f64",
        ".u8.f32",
        ".f32.f16",
        ".f32.bf16",
        ".f16.f32",
        ".bf16.f32",
        ".f32.f64",
        ".f64.f32",
        ".f32.f32",
        ".f64.f64",
        ".tf32.f32",
        ".f16x2.f32",
        ".bf16x2.f32",
        ".e4m3x2.f16x2",
        ".f16x2.e5m2x2",
        ".ue8m0x2.f32",
        ".ue8m0x2.bf16x2",
        ".bf16x2.ue8m0x2",
        ".f32x2",
    };
    uint64_t seed = 1;
    for (const struct row *row = rows; row < rows + sizeof rows / sizeof *rows; row++) {
        unsigned reached = 0;
        for (size_t i = 0; i < sizeof type_lists / sizeof *type_lists; i++)
            reached += check_row(row, type_lists[i], &seed);
        if (!reached)
            fail_msg("nothing reaches row %td, %s %s", row - rows, row->opcode, row->operands);
    }
}

static bool decode_atomic(const char *instruction, enum ptx_type type, struct atomic_op *op)
{
    const struct ptx_insn *insn;
    struct ptx_module *module = parse(instruction, &insn);
    bool decoded = insn && atomic_decode(insn->mnemonic, type, op);
    ptx_close(module);
    return decoded;
}

static uint64_t reduce(const char *instruction, enum ptx_type type, uint64_t old, uint64_t operand)
{
    struct atomic_op op;
    return decode_atomic(instruction, type, &op) ? op.combine(&op, old, operand, 0, true) : 0;
}

static void atomics_take_their_type_from_the_caller(void **state)
{
    (void)state;
    const char *reduction = "cp.reduce.async.bulk.tensor.1d.global.shared::cta.min.bulk_group";
    struct atomic_op op;
    assert_int_equal(reduce(reduction, PTX_S32, 1, UINT32_MAX), UINT32_MAX);
    assert_int_equal(reduce(reduction, PTX_U32, 1, UINT32_MAX), 1);
    assert_false(decode_atomic(reduction, PTX_U8, &op));
    assert_false(decode_atomic(reduction, PTX_E4M3X2, &op));
    assert_false(decode_atomic("atom.xor.f32", PTX_F32, &op));
    assert_false(decode_atomic("atom.global.u32", PTX_U32, &op));
}

static void every_narrow_number_survives_widening(void **state)
{
    (void)state;
    static const unsigned bits[] = {
        [FORMAT_F16] = 16, [FORMAT_BF16] = 16, [FORMAT_TF32] = 19, [FORMAT_E4M3] = 8, [FORMAT_E5M2] = 8};
    for (unsigned format = 0; format < sizeof bits / sizeof *bits; format++) {
        for (uint32_t value = 0; bits[format] && value >> bits[format] == 0; value++) {
            float wide = format_widen(format, value);
            uint32_t expected = isnan(wide) ? low_bits(UINT32_MAX, bits[format] - 1) : value;
            assert_int_equal(format_narrow(format, wide, value % (ROUND_NEAREST_AWAY + 1), false), expected);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_what_it_does_not_model),
        cmocka_unit_test(describes_operands),
        cmocka_unit_test(extremes_of_three),
        cmocka_unit_test(every_row_is_reached_and_keeps_the_contract),
        cmocka_unit_test(atomics_take_their_type_from_the_caller),
        cmocka_unit_test(every_narrow_number_survives_widening),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
