/* The table in docs/options.md says what the table in the code does: the same rows, values and defaults. */
#include "log/settings/options.h"
#include "tests/report/scratch.h"

#include <stdio.h>
#include <string.h>

enum { CELL_BYTES = 256 };

/* Copies a cell of a Markdown row without its markup, and returns where the next one starts. */
static const char *take_cell(const char *at, char cell[CELL_BYTES])
{
    size_t length = 0;
    for (at++; *at && (*at != '|' || at[-1] == '\\') && length + 1 < CELL_BYTES; at++)
        if (*at != '`' && *at != '\\')
            cell[length++] = *at;
    cell[length ? length - 1 : 0] = '\0';
    return at + 1;
}

/* Whether the option is left to be decided later: its field is zero, or is none of a choice's words. */
static bool is_unset(const struct options *options, const struct option_row *row)
{
    const void *field = (const char *)options + row->offset;
    unsigned words = 1;
    switch (row->kind) {
    case OPTION_FLAG:
        return !*(const bool *)field;
    case OPTION_NUMBER:
        return !*(const uint64_t *)field;
    case OPTION_RULES:
        return !*(const uint32_t *)field;
    case OPTION_CHOICE:
        for (const char *at = row->value; *at; at++)
            words += *at == '|';
        return *(const unsigned *)field == words;
    default:
        return !*(const char *const *)field;
    }
}

static void check_default(const struct option_row *row, const char *documented)
{
    struct options defaults, changed;
    assert_true(options_from_environment(&defaults, true));
    changed = defaults;
    bool is_choice = row->kind == OPTION_CHOICE;
    if ((!is_choice && row->kind != OPTION_NUMBER) ||
        !option_set(&changed, row, row->name, documented, &(struct reason){0})) {
        if (!is_unset(&defaults, row))
            fail_msg("--%s has a default, but the manual gives '%s'", row->name, documented);
        return;
    }
    if (memcmp((char *)&changed + row->offset, (char *)&defaults + row->offset,
               is_choice ? sizeof(unsigned) : sizeof(uint64_t)) != 0)
        fail_msg("the default of --%s is not %s", row->name, documented);
    const char *in_help = strstr(row->help, "Default: ");
    if (!in_help || strncmp(in_help + strlen("Default: "), documented, strlen(documented)) != 0)
        fail_msg("the help for --%s does not give the default %s", row->name, documented);
}

static const char *manual;

static void the_manual_has_each_row_with_its_default(void **state)
{
    (void)state;
    assert_int_equal(occurrences(manual, "\n| `--") - occurrences(manual, "\n| `--log` |"), option_row_count);
    const char *at = manual;
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        char cell[CELL_BYTES], expected[CELL_BYTES];
        at = take_cell(strstr(at, "\n| `--") + strlen("\n|"), cell);
        snprintf(expected, sizeof expected, "--%s%s%s", row->name, row->value ? " " : "", row->value ? row->value : "");
        assert_string_equal(cell, expected);
        at = take_cell(at, cell);
        check_default(row, cell);
    }
}

static int read_manual(void **state)
{
    (void)state;
    manual = scratch_read("docs/options.md");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(the_manual_has_each_row_with_its_default)};
    return cmocka_run_group_tests(tests, read_manual, NULL);
}
