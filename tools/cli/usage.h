/* The command's forms and their options, for parsing, --help, the manual page and shell completion. */
#ifndef TOOLS_CLI_USAGE_H
#define TOOLS_CLI_USAGE_H

#include "log/settings/options.h"

#include <stdio.h>

enum { STATUS_FAILED = 1, STATUS_USAGE = 2, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL_BASE = 128 };

enum command_id { COMMAND_RUN, COMMAND_REPORT, COMMAND_INSPECT, COMMAND_BUILD, COMMAND_EXPLAIN, COMMAND_COUNT };

struct command {
    const char *name; /* NULL for the wrapper */
    const char *operands, *purpose;
    const struct option_row *rows;
    size_t row_count;
};

/* In the order of the words of --format and --severity. */
enum report_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_JUNIT, FORMAT_SARIF, FORMAT_HTML };
enum wanted_severity { WANT_ERRORS, WANT_WARNINGS, WANT_ALL };

struct report_options {
    unsigned format, severity;
    const char *kernel, *kernel_exclude;
    uint32_t rules;
};

struct inspect_options {
    bool dump;
};

struct build_options {
    bool virtual_device;
    const char *device;
};

struct command command_at(enum command_id id);
/* Says what is wrong, points to --help, and exits with STATUS_USAGE. */
_Noreturn void usage_fail(enum command_id id, const char *format, ...) __attribute__((format(printf, 2, 3)));

/*
 * Parses a command's options into `settings`, and exits on --help, --version or a mistake. Returns the index of the
 * first operand. If `given` is not NULL, it gets the value of each row that was given.
 */
int usage_parse(enum command_id id, int argc, char **argv, void *settings, const char **given);
/* `status`, unless stdout could not be written. */
int finish_output(int status);

/* Each takes its own name as argv[0], and returns the exit status. */
int wrapper_main(int argc, char **argv);
int report_main(int argc, char **argv);
int inspect_main(int argc, char **argv);
int build_main(int argc, char **argv);
int explain_main(int argc, char **argv);

#endif
