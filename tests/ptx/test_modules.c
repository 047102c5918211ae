/* The top level: variables, source positions, linking, and text that must be refused. */
#include <stdio.h>
#include <string.h>

#include "base/arena.h"
#include "tests/ptx/support.h"

static uint64_t fixed_address(void *context, const struct ptx_variable *variable)
{
    (void)context, (void)variable;
    return 0x112200;
}

static void assert_initial_value(const struct ptx_variable *variable, const void *expected, size_t size_bytes)
{
    uint8_t value[64];
    assert_int_equal(variable->size_bytes, size_bytes);
    ptx_initial_value(variable, value, fixed_address, NULL);
    assert_memory_equal(value, expected, size_bytes);
}

static void initialisers(void **state)
{
    (void)state;
    struct ptx_module *module = module_of(".extern .func f();\n"
                                          ".const .s16 a[][3] = {{-1}, {2, 3}};\n"
                                          ".global .v2 .f32 b = {1.5, 0f40000000};\n"
                                          ".global .u64 c[3] = {generic(a) + 4, f};\n"
                                          ".global .u8 d[] = {0xff(a + 7), 0xff00(generic(a)), 0xff00(0x3400)};\n"
                                          ".global .b8 e[12] = {1, 255, 010, 7, 0x10, 2 + 3, 0, 9, // 8,\n 4,5, 6};");
    assert_initial_value(ptx_variable_at(module, 0), (int16_t[]){-1, 0, 0, 2, 3, 0}, 12);
    assert_initial_value(ptx_variable_at(module, 1), (float[]){1.5F, 2}, 8);
    assert_initial_value(ptx_variable_at(module, 2), (uint64_t[]){0x112204, PTX_FUNCTION_BASE, 0}, 24);
    assert_initial_value(ptx_variable_at(module, 3), (uint8_t[]){7, 0x22, 0x34}, 3);
    assert_initial_value(ptx_variable_at(module, 4), (uint8_t[]){1, 255, 8, 7, 16, 5, 0, 9, 4, 5, 6, 0}, 12);
    assert_int_equal(ptx_variable_at(module, 1)->align, 8);
}

static void inlined_frames_follow_the_latest_call_site(void **state)
{
    (void)state;
    struct ptx_module *module = module_of(".entry k() {\n"
                                          ".loc 1 10 1\n.loc 2 20 1, function_name $a, inlined_at 1 10 1\n"
                                          ".loc 2 30 1, function_name $b, inlined_at 2 20 1\n nop;\n"
                                          ".loc 1 11 1\n.loc 2 20 1, function_name $a, inlined_at 1 11 1\n"
                                          ".loc 2 30 1, function_name $a+1, inlined_at 2 20 1\n nop;\n"
                                          ".loc 1 0 0\n nop; }\n"
                                          ".file 1 \"a \\\"b\\\"\\303\\251.cu\", 0, 0\n.file 2 \"dir\" \"h.cuh\"\n"
                                          ".section .debug_str {\n$a:\n.b8 102,103\n.b8 0\n$b:\n.b8 104, 0 // x:\n}");
    const struct ptx_insn *insns = body_named(module, "k")->insns;
    const struct ptx_location *first = insns[0].location, *second = insns[1].location;
    assert_string_equal(first->file, "dir/h.cuh");
    assert_string_equal(first->function, "h");
    assert_string_equal(first->inlined_at->function, "fg");
    assert_string_equal(first->inlined_at->inlined_at->file, "a \"b\"\303\251.cu");
    assert_int_equal(first->inlined_at->inlined_at->line, 10);
    assert_null(first->inlined_at->inlined_at->inlined_at);
    assert_string_equal(second->function, "g");
    assert_int_equal(second->inlined_at->inlined_at->line, 11);
    assert_ptr_equal(insns[2].location, second);
}

/* A kernel on line 10 calls from there, and that callee from line 20. Then it calls from line 11. */
#define DEBUG_BUILD(last_form)                                                                                    \
    ".version 8.7\n.target sm_90, debug\n.address_size 64\n"                                                      \
    ".entry k() {\n$a: .loc 2 30 1\n nop;\n$b: .loc 2 21 1\n nop;\n$c: nop;\n$d: .loc 1 12 1\n nop; }\n"          \
    ".file 1 \"k.cu\"\n.file 2 \"h.cuh\"\n"                                                                       \
    ".section .debug_abbrev { .b8 1, 17, 1, 3, 8, 2, 10, 0, 0\n"                                                  \
    ".b8 2, 29, 1, 17, 1, 18, 1, 88, 11, 89, " last_form ", 0, 0, 0 }\n"                                          \
    ".section .debug_info { .b32 84 .b8 2, 0 .b32 .debug_abbrev .b8 8\n.b8 1, 107, 0, 9, 3 .b64 k\n"              \
    ".b8 2 .b64 $a, $c .b8 1 .b16 10\n.b8 2 .b64 $a, $b .b8 2 .b16 20 .b8 0, 0\n.b8 2 .b64 $c, $d .b8 1 .b16 11 " \
    ".b8 0, 0 }"

static void assert_frame_lines(const struct ptx_insn *insn, const uint32_t wanted[4])
{
    uint32_t lines[4] = {0};
    const struct ptx_location *frame = insn->location;
    for (size_t i = 0; frame && i < COUNT_OF(lines); i++, frame = frame->inlined_at)
        lines[i] = frame->line;
    assert_memory_equal(lines, wanted, sizeof lines);
}

static void a_debug_build_has_its_frames_from_dwarf(void **state)
{
    (void)state;
    static const char text[] = DEBUG_BUILD("5"), unknown_form[] = DEBUG_BUILD("99");
    struct ptx_module *module = ptx_open(text, sizeof text - 1, &(struct reason){0});
    const struct ptx_insn *insns = body_named(module, "k")->insns;
    assert_frame_lines(&insns[0], (uint32_t[4]){30, 20, 10});
    assert_frame_lines(&insns[1], (uint32_t[4]){21, 10});
    assert_frame_lines(&insns[2], (uint32_t[4]){21, 11});
    assert_frame_lines(&insns[3], (uint32_t[4]){12});
    assert_string_equal(insns[1].location->inlined_at->file, "k.cu");
    ptx_close(module);
    module = ptx_open(unknown_form, sizeof unknown_form - 1, &(struct reason){0});
    assert_frame_lines(body_named(module, "k")->insns, (uint32_t[4]){30});
    ptx_close(module);
}

static void cutiles_additions_are_passed_over(void **state)
{
    (void)state;
    struct ptx_module *module =
        module_of(".nv_intermediate_source_section { .code_block { .ir_name: \"tile ir\"\n"
                  ".source_begin\n%0 = view<?xf32> } \" /*\n.source_end\n} }\n"
                  ".entry k(.param .u32 n, .hidden .param .align 64 .b8 map[128]) .language 7 { ret; }");
    assert_int_equal(body_named(module, "k")->param_bytes, 192);
    assert_refused(PTX_HEADER ".nv_intermediate_source_section { .source_begin }", "has no `.source_end`");
}

static void units_share_only_their_visible_names(void **state)
{
    (void)state;
    const char *user = PTX_HEADER ".extern .global .u32 g[]; .global .u8 own; .weak .func f() { weak; }\n"
                                  ".visible .entry k() { use g, own; call f; }";
    const char *owner = PTX_HEADER ".visible .global .u32 g[4]; .global .u64 own; .visible .func f() { use own; }";
    const struct ptx_source sources[] = {{.text = user, .length = strlen(user)},
                                         {.text = owner, .length = strlen(owner)}};
    struct reason why;
    struct ptx_module *module = ptx_link(sources, COUNT_OF(sources), &why);
    const struct ptx_operand *used = body_named(module, "k")->insns[0].operands;
    assert_int_equal(used[0].variable->size_bytes, 16);
    assert_false(used[0].variable->is_extern);
    assert_int_equal(used[1].variable->size_bytes, 1);
    assert_int_equal(body_named(module, "f")->insns[0].operands[0].variable->size_bytes, 8);
    ptx_close(module);
}

static void text_as_editors_save_it(void **state)
{
    (void)state;
    const char text[] = "\xef\xbb\xbf// {\r\n.version 8.0\r\n.target sm_86, debug\r\n#line 4\r\n"
                        ".entry k()\r\n{ /* }\r\n */\r\n\r\n ret ;\r\n}\r\n\0padding";
    struct reason why;
    struct ptx_module *module = ptx_open(text, sizeof text, &why);
    assert_non_null(module);
    assert_int_equal(ptx_target(module).arch, 86);
    assert_true(ptx_target(module).debug);
    assert_int_equal(body_named(module, "k")->insns[0].line, 9);
    ptx_close(module);
}

static void a_bad_body_costs_only_its_own_function(void **state)
{
    (void)state;
    struct ptx_module *module = module_of(".entry bad() { mov.u32 1 2; } .entry good() { ret; }");
    for (int attempt = 0; attempt < 2; attempt++) {
        struct reason why = {""};
        assert_null(ptx_body(module, ptx_find_function(module, "bad"), &why));
        assert_string_equal(why.text, "cannot parse the PTX at line 4: expected `,` or `;`, found `2`");
    }
    assert_int_equal(body_named(module, "good")->insn_count, 1);
}

static void faults_are_named(void **state)
{
    (void)state;
    assert_refused("", "expected `.version`, but the text ends");
    assert_refused("\x01", "found the byte 0x01");
    assert_refused(".version 8.0", "no `.target`");
    assert_refused(".version 8.0 .target sm_90 .address_size 32", "an address size of 64");
    assert_refused(PTX_HEADER ".entry k() {\n ret;", "line 4: this `{` is never closed");
    assert_refused(PTX_HEADER ".entry k() {\n bra away;\n\n}", "line 5: `away` is not declared");
    assert_refused(PTX_HEADER ".entry k() { a: a: }", "defined twice");
    assert_refused(PTX_HEADER ".global .u8 a[1] = {1, 2};", "too many elements");
    assert_refused(PTX_HEADER ".global .u8 a[1/0];", "division by zero");
    assert_refused(PTX_HEADER ".global .u8 a[1<<32][1<<32];", "limit of 1 TB");
    assert_refused(PTX_HEADER ".global .align 3 .u8 a;", "power of two");
    assert_refused(PTX_HEADER ".entry k() { t: .branchtargets L<4000000000>; }", "more memory than its limit");
}

static void nesting_is_limited(void **state)
{
    (void)state;
    static const struct {
        const char *before;
        char opener, closer;
    } cases[] = {{"", '{', '}'}, {"mov", '{', '}'}, {"mov", '(', ')'}, {"mov", '-', ' '}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[3 * PTX_MAX_NESTING], openers[PTX_MAX_NESTING + 1] = {0}, closers[PTX_MAX_NESTING + 1] = {0};
        memset(openers, cases[i].opener, PTX_MAX_NESTING);
        memset(closers, cases[i].closer, PTX_MAX_NESTING);
        snprintf(text, sizeof text, PTX_HEADER ".entry k() { %s %s 1 %s; }", cases[i].before, openers, closers);
        assert_refused(text, "nesting is deeper than the limit");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(initialisers),
        cmocka_unit_test(inlined_frames_follow_the_latest_call_site),
        cmocka_unit_test(units_share_only_their_visible_names),
        cmocka_unit_test(a_debug_build_has_its_frames_from_dwarf),
        cmocka_unit_test(cutiles_additions_are_passed_over),
        cmocka_unit_test(text_as_editors_save_it),
        cmocka_unit_test(a_bad_body_costs_only_its_own_function),
        cmocka_unit_test(faults_are_named),
        cmocka_unit_test(nesting_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
