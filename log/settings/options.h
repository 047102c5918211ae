/* Settings. One table gives --foo-bar, ASYNCCHECK_FOO_BAR, the help, the manual page and shell completion. */
#ifndef LOG_SETTINGS_OPTIONS_H
#define LOG_SETTINGS_OPTIONS_H

#include "base/reason.h"
#include "engine/engine.h"

#include <regex.h>
#include <stddef.h>
#include <stdint.h>

/* Each in the order of its option's words. */
enum reject_mode { REJECT_FATAL, REJECT_ALL, REJECT_NONE };
enum blocks_mode { BLOCKS_AUTO, BLOCKS_SAMPLE, BLOCKS_ALL, BLOCKS_BY_DEVICE };
enum ration_mode { RATION_ON, RATION_OFF };
enum cupti_mode { CUPTI_MODE_FIRST, CUPTI_MODE_ALL, CUPTI_MODE_OFF };

/* Text is borrowed from the environment or the command line, and is NULL where not given. */
struct options {
    const char *log, *device, *kernel, *kernel_exclude, *suppressions, *label, *cache_dir;
    unsigned reject; /* enum reject_mode */
    unsigned blocks; /* enum blocks_mode */
    unsigned ration; /* enum ration_mode */
    unsigned cupti;  /* enum cupti_mode */
    uint64_t budget_steps;
    uint64_t jobs;           /* 0: one for each core that the process may use */
    uint64_t error_exitcode; /* 0: errors leave the status alone */
    uint64_t background_wait_seconds;
    uint64_t cache_megabytes; /* 0: no verdict is kept on disk */
    uint32_t disabled_rules;  /* a bit for each enum rule_id */
    bool check_only, leaks, traffic, pedantic, strict;
};

enum option_kind {
    OPTION_FLAG,
    OPTION_CHOICE,
    OPTION_NUMBER,
    OPTION_PATH,
    OPTION_REGEX,
    OPTION_RULES,
    OPTION_TEXT,
    OPTION_DEVICE
};

struct option_row {
    const char *name;  /* "kernel-exclude" */
    const char *value; /* "REGEX", or a choice's words as "on|off"; NULL for a flag */
    enum option_kind kind;
    size_t offset;        /* of its field */
    uint64_t least, most; /* of a number */
    const char *help;
};

extern const struct option_row option_rows[];
extern const size_t option_row_count;

enum { MOST_OPTIONS = 32, OPTION_VARIABLE_BYTES = 48 };

/* "ASYNCCHECK_KERNEL_EXCLUDE". Returns `out`. */
const char *option_variable(const struct option_row *row, char out[OPTION_VARIABLE_BYTES]);
/* `settings` is the struct that the row describes. On failure it is unchanged, and `why` names the option as
 * `spelling`, with its valid values. */
bool option_set(void *settings, const struct option_row *row, const char *spelling, const char *value,
                struct reason *why);
/* The defaults, changed by every ASYNCCHECK_* variable that is valid. False if there is a bad one. */
bool options_from_environment(struct options *options, bool name_bad_values);

/* --kernel and --kernel-exclude. All zero selects every kernel. */
struct kernel_filter {
    bool includes, excludes;
    regex_t include, exclude;
};

/* Each pattern is NULL, or has passed option_set. */
void kernel_filter_compile(struct kernel_filter *filter, const char *include, const char *exclude);
bool kernel_filter_selects(const struct kernel_filter *filter, const char *kernel);

/* A rule's id as a user typed it, in any letter case. RULE_COUNT if there is no such rule. */
enum rule_id rule_spelled(const char *text, size_t length);

#endif
