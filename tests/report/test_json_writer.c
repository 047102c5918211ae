/* The JSON writer's escapes, commas and indentation. */
#include "log/common/json_writer.h"
#include "log/common/output.h"
#include "tests/report/scratch.h"

#include <stdlib.h>

static void expect_written(bool indented, const char *text, const char *expected)
{
    struct memstream buffer;
    assert_true(memstream_open(&buffer));
    json_writer json = {buffer.stream, .indented = indented};
    json_open_object(&json, NULL);
    json_put_texts(&json, "none", NULL, 0);
    json_put_texts(&json, "two", (const char *[]){text, NULL}, 2);
    json_close_object(&json);
    assert_true(memstream_close(&buffer));
    assert_string_equal(buffer.text, expected);
    free(buffer.text);
}

static void escapes_what_json_forbids_and_spells_out_bytes_that_are_not_utf8(void **state)
{
    (void)state;
    expect_written(
        false, "\"\\\n\t\x1b/\xc3\xa9\xff\xed\xa0\x80\xc3",
        "{\"none\":[],\"two\":[\"\\\"\\\\\\n\\t\\u001B/\xc3\xa9\\\\xff\\\\xed\\\\xa0\\\\x80\\\\xc3\",null]}\n");
}

static void indents_each_level(void **state)
{
    (void)state;
    expect_written(true, "", "{\n  \"none\": [],\n  \"two\": [\n    \"\",\n    null\n  ]\n}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_what_json_forbids_and_spells_out_bytes_that_are_not_utf8),
        cmocka_unit_test(indents_each_level)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
