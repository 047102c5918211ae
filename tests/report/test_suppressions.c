/* Suppression files: what they match, how they may be typed, and what is said of a bad line. */
#include "log/common/output.h"
#include "log/common/text.h"
#include "log/records/records.h"
#include "log/settings/suppressions.h"
#include "tests/report/scratch.h"

#include <stdlib.h>
#include <string.h>

static struct suppressions loaded;

static bool load(const char *text)
{
    arena_release(&loaded.arena);
    loaded = (struct suppressions){0};
    scratch_write("s.supp", text);
    return suppressions_load(&loaded, "s.supp");
}

static bool silenced(enum rule_id rule, const char *kernel, const char *file, uint32_t line)
{
    struct site site = {.frames = &(struct frame){.file = file, .line = line, .column = 0},
                        .frame_count = file != NULL};
    return suppressions_match(&loaded, kernel, &(struct finding){.rule = rule, .sites = &site, .site_count = 1});
}

static void reads_the_first_release_s_file(void **state)
{
    (void)state;
    const char *gemm = "void (anonymous namespace)::gemm<128, foo<2> >(float*, void (*)(int))";
    assert_true(suppressions_load(&loaded, "tests/report/fixtures/format-1.supp"));
    assert_true(silenced(RULE_SWIZZLE_OFF_PERIOD, "any()", NULL, 0));
    assert_true(silenced(RULE_SHARED_RACE, "transpose(float*, int)", "/a/b/transpose.cu", 3));
    assert_false(silenced(RULE_SHARED_RACE, "transpose(float*, int)", "/a/b/my_transpose.cu", 3));
    assert_false(silenced(RULE_SHARED_RACE, "transpose(float*, int)", NULL, 0));
    assert_false(silenced(RULE_SHARED_RACE, "transpose2(float*, int)", "transpose.cu", 3));
    assert_false(silenced(RULE_DEADLOCK, "transpose(float*, int)", "transpose.cu", 3));
    assert_true(silenced(RULE_MISALIGNED, gemm, "/p/src/mma.cuh", 14));
    assert_false(silenced(RULE_MISALIGNED, gemm, "/p/src/mma.cuh", 15));
    assert_true(silenced(RULE_DEADLOCK, "vendor_sgemm", NULL, 0));
    assert_false(silenced(RULE_DEADLOCK, NULL, NULL, 0));
}

static void accepts_lines_as_people_type_them(void **state)
{
    (void)state;
    static const char *const files[] = {"\xef\xbb\xbf"
                                        "deadlock kernel=k\r\n",
                                        "\n\n \tDeadlock\tKERNEL = k  ", "# a\rdeadlock kernel='k'\r",
                                        "deadlock kernel=\"k(int, float*)\""};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_true(load(files[i]));
        assert_true(silenced(RULE_DEADLOCK, "k(int, float*)", NULL, 0));
        assert_false(silenced(RULE_DEADLOCK, "other()", NULL, 0));
    }
}

static void names_each_bad_line_and_keeps_the_rest(void **state)
{
    (void)state;
    assert_false(load("dedlock\r\n\r\ndeadlock k\ndeadlock kernel=\"k\ndeadlock line=x\ndeadlock file=\ndeadlock "
                      "file=a file=b\ncopy-size\n"));
    const char *said = scratch_read("stderr");
    static const char *const expected[] = {"s.supp:1: bad suppression: there is no rule 'dedlock'",
                                           "s.supp:3: bad suppression: expected kernel=",
                                           "s.supp:4: bad suppression: the quote",
                                           "s.supp:5: bad suppression: line= needs",
                                           "s.supp:6: bad suppression: file= has no value",
                                           "s.supp:7: bad suppression: file= is given twice"};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_non_null(strstr(said, expected[i]));
    assert_true(silenced(RULE_COPY_SIZE, "k", NULL, 0));
    assert_false(silenced(RULE_DEADLOCK, "k", "a", 1));
}

static void the_offered_line_silences_its_finding(void **state)
{
    (void)state;
    static const char *const names[] = {"plain",          "void ns::k<1>(int)", "(anonymous namespace)::k()",
                                        "a\"b'c\\d[e]#f", "tab\there\n\xff",    "\xc3\xa9t\xc3\xa9",
                                        "<script>"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct site site = {.frames = &(struct frame){.file = names[i], .line = 1, .column = 0}, .frame_count = 1};
        struct diagnostic diagnostic = {
            {.rule = RULE_DEADLOCK, .sites = &site, .site_count = 1}, "deadlock", .kernel = names[i]};
        struct memstream buffer;
        assert_true(memstream_open(&buffer));
        suppression_write(buffer.stream, &diagnostic);
        assert_true(memstream_close(&buffer) && load(buffer.text));
        free(buffer.text);
        assert_true(silenced(RULE_DEADLOCK, names[i], names[i], 1));
        assert_false(silenced(RULE_DEADLOCK, "another", names[i], 1));
        assert_false(silenced(RULE_DEADLOCK, names[i], names[i], 2));
    }
}

static void short_names_drop_all_but_the_name(void **state)
{
    (void)state;
    static const char *const names[][2] = {{"triton_kernel", "triton_kernel"},
                                           {"a::k(int, void (*)(int))", "a::k"},
                                           {"unsigned int run<std::map<int, float> >(int) [clone .cold]", "run"},
                                           {"void (anonymous namespace)::k<(Kind)1>()", "(anonymous namespace)::k"},
                                           {"Gemm<1, 2>::run(int) const", "Gemm<1, 2>::run"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct phrase name = kernel_short_name(names[i][0]);
        assert_string_equal(name.text, names[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_names_drop_all_but_the_name), cmocka_unit_test(reads_the_first_release_s_file),
        SCRATCH_TEST(accepts_lines_as_people_type_them), SCRATCH_TEST(names_each_bad_line_and_keeps_the_rest),
        SCRATCH_TEST(the_offered_line_silences_its_finding)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
