/* Instructions, operands, constants and scopes. */
#include <stdio.h>
#include <string.h>

#include "base/arena.h"
#include "tests/ptx/support.h"

static void mnemonics_are_split_and_shared(void **state)
{
    (void)state;
    const struct ptx_body *body = body_of("@!%p1 ld.shared::cta.v2.f32 {%r1, _}, [tile+-8]; // why\n"
                                          "ld .shared::cta .v2.f32 {%r1, %r2}, [%r3];\n"
                                          "tcgen05.mma.cta_group::1.kind::f16 [%r1], %rd1, %rd2, %r2, %p1;");
    const struct ptx_insn *load = &body->insns[0];
    assert_string_equal(load->mnemonic->opcode, "ld");
    assert_true(ptx_has(load->mnemonic, "shared::cta") && !ptx_has(load->mnemonic, "shared"));
    assert_int_equal(load->mnemonic->types[0], PTX_F32);
    assert_ptr_equal(load->mnemonic, body->insns[1].mnemonic);
    assert_int_equal(body->mnemonic_count, 2);
    assert_true(load->guard->negated);
    assert_int_equal(load->line, 5);
    assert_int_equal(load->text_length, strlen("@!%p1 ld.shared::cta.v2.f32 {%r1, _}, [tile+-8];"));
    assert_int_equal(load->operands[0].items[1].kind, PTX_SINK);
    assert_string_equal(load->operands[1].items[0].variable->name, "tile");
    assert_int_equal(load->operands[1].bits, -8);
}

static void constants_follow_the_isa(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum ptx_operand_kind kind;
        uint64_t bits;
    } cases[] = {
        {"1 + 2*3 << 1", PTX_INTEGER, 14},
        {"010 + 0b11 + 0x1fU", PTX_INTEGER, 42},
        {"-8 >> 1", PTX_INTEGER, -4},
        {"(.u64)-8 >> 62", PTX_INTEGER, 3},
        {"-1 < 1U ? 5 : WARP_SZ", PTX_INTEGER, 32},
        {"7 % 4 - -7 / 2", PTX_INTEGER, 6},
        {"!0 && ~0 != 0", PTX_INTEGER, 1},
        {"(.s64)0x8000000000000000 / -1", PTX_INTEGER, INT64_MIN},
        {"-0f3F800000", PTX_SINGLE, 0xbf800000},
        {"0d4000000000000000", PTX_DOUBLE, 0x4000000000000000},
        {".5 * 1e1", PTX_DOUBLE, 0x4014000000000000},
        {"tile + 4*3", PTX_SYMBOL, 12},
        {"tile[3]", PTX_SYMBOL, 12},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char line[100];
        snprintf(line, sizeof line, "mov.b64 %%rd1, %s;", cases[i].text);
        const struct ptx_operand *value = &body_of(line)->insns[0].operands[1];
        assert_int_equal(value->kind, cases[i].kind);
        assert_int_equal(value->bits, cases[i].bits);
    }
}

static void compound_operands(void **state)
{
    (void)state;
    const struct ptx_insn *insns = body_of(".reg .v2 .f32 v; .reg .b128 wide;\n"
                                           "setp.lt.and.s32 %p1|%p2, %tid.x, 4, !%p3;\n"
                                           "prefetch [%rd1 + 16, {%r1, %r2}];\n"
                                           "vmad.u32.u32.u32 %r1, -%r2.b1, v.y, v;\n"
                                           "mov.b128 wide, {%rd1, %rd2};")
                                       ->insns;
    assert_int_equal(insns[0].operands[0].kind, PTX_PAIR);
    assert_string_equal(insns[0].operands[1].name, "%tid.x");
    assert_true(insns[0].operands[3].negated);
    assert_int_equal(insns[1].operands[0].bits, 16);
    assert_int_equal(insns[1].operands[0].items[1].item_count, 2);
    assert_true(insns[2].operands[1].negated);
    assert_string_equal(insns[2].operands[1].name, "b1");
    assert_int_equal(insns[2].operands[2].index, insns[2].operands[3].items[1].index);
    assert_int_equal(insns[3].operands[0].item_count, 2);
}

static void inner_scopes_hide_registers(void **state)
{
    (void)state;
    const struct ptx_body *body = body_of("mov.u32 %r1, %r5;\n"
                                          "{ .reg .b16 %r<2>; mov.u32 %r1, %r5; }\n"
                                          "{ .reg .f32 %r1; mov.u32 %r1, %r5; }\n"
                                          "mov.u32 %r1, %r5;");
    const enum ptx_type expected[] = {PTX_B32, PTX_B16, PTX_F32, PTX_B32};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(body->register_types[body->insns[i].operands[0].index], expected[i]);
        assert_int_equal(body->insns[i].operands[1].index, body->insns[0].operands[1].index);
    }
    assert_int_equal(body->register_count, 4);
}

static void only_mentioned_registers_are_numbered(void **state)
{
    (void)state;
    assert_int_equal(body_of(".reg .b32 a<4000000000>, b2<3>; mov.u32 a3999999999, b21;")->register_count, 2);
}

static void labels_bind_to_the_innermost_scope_even_forwards(void **state)
{
    (void)state;
    const struct ptx_insn *insns = body_of("WAIT: { bra WAIT; WAIT: bra k; }\n"
                                           "{ bra WAIT; }\n"
                                           "table: .branchtargets L<2>, WAIT;\n"
                                           "L0: brx.idx %r1, table;\n"
                                           "L1: k:")
                                       ->insns;
    assert_int_equal(insns[0].operands[0].index, 1);
    assert_int_equal(insns[1].operands[0].index, 4);
    assert_int_equal(insns[2].operands[0].index, 0);
    const struct ptx_operand *table = &insns[3].operands[1];
    assert_int_equal(table->item_count, 3);
    assert_int_equal(table->items[0].index, 3);
    assert_int_equal(table->items[1].index, 4);
}

static void calls(void **state)
{
    (void)state;
    struct ptx_module *module = module_of(".func (.reg .b32 r) f(.reg .b32 x) { ret; }\n"
                                          ".func (.reg .b32 r) g(.reg .b32 x); .alias g, f;\n"
                                          ".entry k() { .reg .b64 to; .param .b32 a; call (a), g, (1);\n"
                                          "p: .callprototype (.param .b32 _) _ (); call (a), to, (), p;\n"
                                          "t: .calltargets f; call to, t; }");
    const struct ptx_insn *insns = body_named(module, "k")->insns;
    assert_int_equal(insns[0].operands[0].kind, PTX_LIST);
    assert_string_equal(insns[0].operands[1].function->name, "f");
    assert_int_equal(insns[1].operands[3].kind, PTX_PROTOTYPE);
    assert_string_equal(insns[2].operands[1].items[0].function->name, "f");
    assert_ptr_equal(body_named(module, "g"), body_named(module, "f"));
    assert_int_equal(body_named(module, "f")->results[0].kind, PTX_REGISTER);
}

static void kernel_parameters_and_directives(void **state)
{
    (void)state;
    const struct ptx_body *body = body_named(
        module_of(".entry k(.param .u8 a, .param .u64 .ptr .global .align 1 b, .param .align 16 .b8 c[20])\n"
                  ".maxntid 128 .reqnctapercluster 2, 4 .explicitcluster .pragma \"{\"; .maxnreg 40 { ret; }"),
        "k");
    assert_int_equal(body->params[1].variable->param_offset, 8);
    assert_int_equal(body->params[2].variable->param_offset, 16);
    assert_int_equal(body->param_bytes, 36);
    assert_memory_equal(body->max_threads, ((uint32_t[]){128, 1, 1}), sizeof body->max_threads);
    assert_memory_equal(body->required_cluster, ((uint32_t[]){2, 4, 1}), sizeof body->required_cluster);
    assert_true(body->explicit_cluster);
    assert_int_equal(body->max_registers, 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mnemonics_are_split_and_shared),
        cmocka_unit_test(constants_follow_the_isa),
        cmocka_unit_test(compound_operands),
        cmocka_unit_test(inner_scopes_hide_registers),
        cmocka_unit_test(only_mentioned_registers_are_numbered),
        cmocka_unit_test(labels_bind_to_the_innermost_scope_even_forwards),
        cmocka_unit_test(calls),
        cmocka_unit_test(kernel_parameters_and_directives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
