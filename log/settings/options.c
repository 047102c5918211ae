#include "log/settings/options.h"

#include "engine/engine.h"
#include "log/common/output.h"
#include "log/settings/places.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FIELD(name) offsetof(struct options, name)
#define BLANKS " \t\r\n"

enum { MOST_JOBS = 1024, MOST_EXITCODE = 255, MOST_BACKGROUND_WAIT_SECONDS = 86400, MOST_CACHE_MEGABYTES = 1 << 20 };

static const struct options defaults = {.blocks = BLOCKS_BY_DEVICE,
                                        .ration = RATION_OFF,
                                        .budget_steps = DEFAULT_BUDGET_STEPS,
                                        .error_exitcode = 66,
                                        .cache_megabytes = 256,
                                        .background_wait_seconds = 30};

const struct option_row option_rows[] = {
    {"log", "PATH", OPTION_PATH, FIELD(log), 0, 0,
     "Add records to this JSON Lines log, or to a log for each process if PATH is a folder. %p stands for the process "
     "id and %q{VAR} for a variable. Default: a folder for each run under the user's state directory."},
    {"device", "auto|gpu|MODEL", OPTION_DEVICE, FIELD(device), 0, 0,
     "Where the program runs (wrapper only): the GPU, or a virtual device such as a100 or h100. Default: auto, the GPU "
     "if there is one and else a virtual device that fits the program."},
    {"reject", "fatal|all|none", OPTION_CHOICE, FIELD(reject), 0, 0,
     "Which errors refuse the launch. Default: fatal, those that would fail, fault or hang."},
    {"blocks", "auto|sample|all", OPTION_CHOICE, FIELD(blocks), 0, 0,
     "How a grid is covered: by classes of blocks, by a sample, or block by block with no budget. Default: auto, but "
     "all where a virtual device executes the launch."},
    {"budget", "STEPS", OPTION_NUMBER, FIELD(budget_steps), 1, INT64_MAX,
     "Warp instructions allowed for one launch's rehearsal. Default: 32000000."},
    {"ration", "on|off", OPTION_CHOICE, FIELD(ration), 0, 0,
     "Whether a kernel with endless new shapes is checked only now and then. Default: off."},
    {"jobs", "N", OPTION_NUMBER, FIELD(jobs), 1, MOST_JOBS, "Worker threads. Default: one for each core."},
    {"cache-dir", "FOLDER", OPTION_PATH, FIELD(cache_dir), 0, 0,
     "Where verdicts are kept for later runs. Default: asynccheck under the user's cache directory."},
    {"cache-size", "MB", OPTION_NUMBER, FIELD(cache_megabytes), 0, MOST_CACHE_MEGABYTES,
     "The size of that folder. With 0, no verdict is read from it or kept. Default: 256."},
    {"check-only", NULL, OPTION_FLAG, FIELD(check_only), 0, 0,
     "On a virtual device, check each launch but do not execute it. Its outputs are unknown, and the program's own "
     "exit status is ignored."},
    {"cupti", "first|all|off", OPTION_CHOICE, FIELD(cupti), 0, 0,
     "Which launches get a CUPTI record of what really ran. Default: first, the first launch of each shape."},
    {"kernel", "REGEX", OPTION_REGEX, FIELD(kernel), 0, 0,
     "Check only kernels whose demangled name matches this POSIX extended regular expression."},
    {"kernel-exclude", "REGEX", OPTION_REGEX, FIELD(kernel_exclude), 0, 0,
     "Leave out kernels whose demangled name matches."},
    {"disable", "RULE,...", OPTION_RULES, FIELD(disabled_rules), 0, 0, "Silence these rules everywhere."},
    {"suppressions", "FILE", OPTION_PATH, FIELD(suppressions), 0, 0,
     "Silence findings by rule, kernel and source file. Each finding comes with a line to paste into FILE."},
    {"leaks", NULL, OPTION_FLAG, FIELD(leaks), 0, 0, "Warn of allocations that are never freed."},
    {"traffic", NULL, OPTION_FLAG, FIELD(traffic), 0, 0,
     "Measure bank conflicts and global sectors for each source line, in every block of each new launch."},
    {"pedantic", NULL, OPTION_FLAG, FIELD(pedantic), 0, 0,
     "Also warn of breaches of the PTX contract that production compilers commit and hardware forgives."},
    {"strict", NULL, OPTION_FLAG, FIELD(strict), 0, 0,
     "Count as errors: warnings, selected launches left partial or unchecked, and a run with no launch."},
    {"label", "TEXT", OPTION_TEXT, FIELD(label), 0, 0,
     "The name of the test that findings carry, until the program sets another."},
    {"error-exitcode", "N", OPTION_NUMBER, FIELD(error_exitcode), 0, MOST_EXITCODE,
     "The exit status, in place of 0, of a run with errors. Default: 66."},
    {"background-wait", "SECONDS", OPTION_NUMBER, FIELD(background_wait_seconds), 0, MOST_BACKGROUND_WAIT_SECONDS,
     "How long to wait for CUDA processes that the program leaves in the background (wrapper only). Default: 30."},
};
const size_t option_row_count = COUNT_OF(option_rows);
_Static_assert(COUNT_OF(option_rows) <= MOST_OPTIONS, "callers keep an array with a place for each row");

const char *option_variable(const struct option_row *row, char out[OPTION_VARIABLE_BYTES])
{
    snprintf(out, OPTION_VARIABLE_BYTES, "ASYNCCHECK_%s", row->name);
    /* Not toupper: in a Turkish locale it has no capital for i. */
    for (char *at = out; *at; at++)
        *at = *at == '-' ? '_' : *at >= 'a' && *at <= 'z' ? (char)(*at - 'a' + 'A') : *at;
    return out;
}

/* The position of `value` among words parted by |, whatever its case and the blanks round it; or -1. */
static int position_among(const char *words, const char *value)
{
    value += strspn(value, BLANKS);
    for (int position = 0; *words; position++) {
        size_t length = strcspn(words, "|");
        if (strncasecmp(words, value, length) == 0 && !value[length + strspn(value + length, BLANKS)])
            return position;
        words += length + (words[length] == '|');
    }
    return -1;
}

static bool parse_flag(const char *value, bool *flag, struct reason *why)
{
    int position = position_among("0|1|false|true|no|yes|off|on", value);
    if (position < 0)
        return reason_set(why, "valid values are 1 and 0");
    *flag = position % 2;
    return true;
}

static bool parse_choice(const struct option_row *row, const char *value, unsigned *choice, struct reason *why)
{
    int position = position_among(row->value, value);
    if (position < 0)
        return reason_set(why, "valid values are %s", row->value);
    *choice = (unsigned)position;
    return true;
}

static bool parse_number(const struct option_row *row, const char *value, uint64_t *number, struct reason *why)
{
    char *end;
    value += strspn(value, BLANKS);
    uint64_t parsed = strtoull(value, &end, 10);
    if (!isdigit((unsigned char)*value) || end[strspn(end, BLANKS)] || parsed < row->least || parsed > row->most)
        return reason_set(why, "valid values are whole numbers from %" PRIu64 " to %" PRIu64, row->least, row->most);
    *number = parsed;
    return true;
}

enum rule_id rule_spelled(const char *text, size_t length)
{
    enum rule_id rule = 0;
    while (rule < RULE_COUNT && (strlen(rule_name(rule)) != length || strncasecmp(rule_name(rule), text, length) != 0))
        rule++;
    return rule;
}

static bool parse_rules(const char *value, uint32_t *rules, struct reason *why)
{
    uint32_t parsed = 0;
    while (*(value += strspn(value, "," BLANKS))) {
        size_t length = strcspn(value, "," BLANKS);
        enum rule_id rule = rule_spelled(value, length);
        if (rule == RULE_COUNT)
            return reason_set(why, "there is no rule '%.*s'; `asynccheck explain` lists the rules", (int)length, value);
        parsed |= UINT32_C(1) << rule;
        value += length;
    }
    *rules |= parsed;
    return true;
}

static bool check_regex(const char *value, struct reason *why)
{
    regex_t regex;
    int error = regcomp(&regex, value, REG_EXTENDED | REG_NOSUB);
    if (!error) {
        regfree(&regex);
        return true;
    }
    char text[128];
    regerror(error, &regex, text, sizeof text);
    return reason_set(why, "not a POSIX extended regular expression (%s)", text);
}

static bool check_text(const struct option_row *row, const char *value, struct reason *why)
{
    char expanded[PATH_MAX];
    if (!*value)
        return reason_set(why, "it needs a %s", row->value);
    if (row->kind == OPTION_REGEX)
        return check_regex(value, why);
    return strcmp(row->name, "log") != 0 || log_path_expand(value, expanded, why);
}

static bool parse(void *field, const struct option_row *row, const char *value, struct reason *why)
{
    switch (row->kind) {
    case OPTION_FLAG:
        return parse_flag(value, field, why);
    case OPTION_CHOICE:
        return parse_choice(row, value, field, why);
    case OPTION_NUMBER:
        return parse_number(row, value, field, why);
    case OPTION_RULES:
        return parse_rules(value, field, why);
    default:
        if (!check_text(row, value, why))
            return false;
        *(const char **)field = value;
        return true;
    }
}

bool option_set(void *settings, const struct option_row *row, const char *spelling, const char *value,
                struct reason *why)
{
    struct reason fault;
    return parse((char *)settings + row->offset, row, value, &fault) ||
           reason_set(why, "bad value '%.80s' for %s: %s", value, spelling, fault.text);
}

bool options_from_environment(struct options *options, bool name_bad_values)
{
    *options = defaults;
    bool valid = true;
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        char variable[OPTION_VARIABLE_BYTES];
        const char *value = getenv(option_variable(row, variable));
        struct reason why;
        if (!value || !*value || option_set(options, row, variable, value, &why))
            continue;
        valid = false;
        if (name_bad_values)
            say("%s", why.text);
    }
    return valid;
}

void kernel_filter_compile(struct kernel_filter *filter, const char *include, const char *exclude)
{
    /* The patterns are valid, so only a lack of memory can fail here. The pattern is then dropped. */
    filter->includes = include && regcomp(&filter->include, include, REG_EXTENDED | REG_NOSUB) == 0;
    filter->excludes = exclude && regcomp(&filter->exclude, exclude, REG_EXTENDED | REG_NOSUB) == 0;
}

bool kernel_filter_selects(const struct kernel_filter *filter, const char *kernel)
{
    return (!filter->includes || regexec(&filter->include, kernel, 0, NULL, 0) == 0) &&
           (!filter->excludes || regexec(&filter->exclude, kernel, 0, NULL, 0) != 0);
}
