#include "tools/cli/usage.h"

#include "base/arena.h"
#include "log/common/output.h"
#include "virtual/models.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_WIDTH = 100, HELP_COLUMN = 28 };

static const struct option_row report_rows[] = {
    {"format", "text|json|junit|sarif|html", OPTION_CHOICE, offsetof(struct report_options, format), 0, 0,
     "The form of the report. Default: text."},
    {"kernel", "REGEX", OPTION_REGEX, offsetof(struct report_options, kernel), 0, 0,
     "Show only kernels whose demangled name matches."},
    {"kernel-exclude", "REGEX", OPTION_REGEX, offsetof(struct report_options, kernel_exclude), 0, 0,
     "Leave out kernels whose demangled name matches."},
    {"rule", "RULE,...", OPTION_RULES, offsetof(struct report_options, rules), 0, 0,
     "Show only findings of these rules."},
    {"severity", "error|warning|all", OPTION_CHOICE, offsetof(struct report_options, severity), 0, 0,
     "Show only findings of this severity. Default: all."},
};

static const struct option_row inspect_rows[] = {
    {"dump", NULL, OPTION_FLAG, offsetof(struct inspect_options, dump), 0, 0,
     "Also print each kernel's decoded program. A * marks the instructions of its slice, which a rehearsal runs."},
};

static const struct option_row build_rows[] = {
    {"virtual", NULL, OPTION_FLAG, offsetof(struct build_options, virtual_device), 0, 0,
     "Build for a virtual device even beside a GPU, and add -cudart shared, which a stripped program needs there."},
    {"device", "auto|gpu|MODEL", OPTION_DEVICE, offsetof(struct build_options, device), 0, 0,
     "What answers when the build asks for the native architecture. Default: auto, the GPU or else a virtual h100."},
};

struct command command_at(enum command_id id)
{
    const struct command commands[COMMAND_COUNT] = {
        {NULL, "[OPTIONS] [--] PROGRAM [ARGS]", "Run a program, and check the CUDA launches of it and its children.",
         option_rows, option_row_count},
        {"report", "[OPTIONS] [LOG|FOLDER ...]", "Merge logs into one report on stdout. Default: the latest run.",
         report_rows, COUNT_OF(report_rows)},
        {"inspect", "[--dump] FILE ...",
         "List the kernels of an executable, library, fatbin, cubin or PTX file, and whether each can be rehearsed.",
         inspect_rows, COUNT_OF(inspect_rows)},
        {"build", "[OPTIONS] [--] COMMAND [ARGS]", "Run a build with nvcc told to add -lineinfo.", build_rows,
         COUNT_OF(build_rows)},
        {"explain", "[RULE]", "Explain a rule with a faulty and a corrected example, or list the rules.", NULL, 0},
    };
    return commands[id];
}

/* Writes words from column `indent` on, and starts each further line there too. */
static void put_wrapped(FILE *out, const char *text, int indent)
{
    int column = indent;
    for (bool first = true; *text; first = false) {
        int length = (int)strcspn(text, " ");
        if (!first && column + 1 + length > LINE_WIDTH)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        else if (!first)
            column += fprintf(out, " ");
        column += fprintf(out, "%.*s", length, text);
        text += length + (text[length] == ' ');
    }
    fputc('\n', out);
}

static void put_form(FILE *out, enum command_id id)
{
    struct command command = command_at(id);
    fprintf(out, "  asynccheck %s%s%s\n      ", command.name ? command.name : "", command.name ? " " : "",
            command.operands);
    put_wrapped(out, command.purpose, 6);
}

static void put_option(FILE *out, const char *name, const char *value, const char *help)
{
    int column = fprintf(out, "  --%s%s%s", name, value ? " " : "", value ? value : "");
    if (column >= HELP_COLUMN - 1)
        column = fprintf(out, "\n") - 1;
    fprintf(out, "%*s", HELP_COLUMN - column, "");
    put_wrapped(out, help, HELP_COLUMN);
}

static void put_wrapper_notes(FILE *out)
{
    put_option(out, "version", NULL, "Show the version.");
    fputs("\nVirtual devices:", out);
    for (size_t i = 0; model_at(i); i++)
        fprintf(out, " %s", model_at(i)->name);
    fputs("\n\nEach option --foo-bar is also the variable ASYNCCHECK_FOO_BAR, which works without this command too:\n"
          "  ASYNCCHECK_STRICT=1 LD_PRELOAD=libasynccheck.so ./app\n\n"
          "Exit status: the program's if that is not 0; else 66 if there were errors; else 0.\n",
          out);
}

static void put_help(FILE *out, enum command_id id)
{
    struct command command = command_at(id);
    if (id == COMMAND_RUN)
        fputs("asynccheck finds async-copy, alignment and cooperative-launch mistakes in CUDA kernels.\n\n", out);
    fputs("Usage:\n", out);
    for (enum command_id form = 0; form < COMMAND_COUNT; form++)
        if (id == COMMAND_RUN || form == id)
            put_form(out, form);
    fputs("\nOptions:\n", out);
    for (size_t i = 0; i < command.row_count; i++)
        put_option(out, command.rows[i].name, command.rows[i].value, command.rows[i].help);
    put_option(out, "help", NULL,
               id == COMMAND_RUN ? "Show this help; after a command's name, its own." : "Show this help.");
    if (id == COMMAND_RUN)
        put_wrapper_notes(out);
}

void usage_fail(enum command_id id, const char *format, ...)
{
    char text[1024];
    FORMAT_ARGUMENTS(text, format);
    say("%s", text);
    const char *name = command_at(id).name;
    fprintf(stderr, "Try `asynccheck %s%s--help`.\n", name ? name : "", name ? " " : "");
    exit(STATUS_USAGE);
}

int finish_output(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    say("cannot write the output: %s", strerror(errno));
    return STATUS_FAILED;
}

/* Names are matched whole, unlike getopt_long's: a new option must not break a script that shortened an old one. */
static const struct option_row *find_row(enum command_id id, const char *word, size_t length)
{
    struct command command = command_at(id);
    char names[512] = "";
    for (size_t i = 0; i < command.row_count; i++) {
        const char *name = command.rows[i].name;
        if (word[1] == '-' && length == strlen(name) + 2 && strncmp(word + 2, name, length - 2) == 0)
            return &command.rows[i];
        snprintf(names + strlen(names), sizeof names - strlen(names), "--%s, ", name);
    }
    usage_fail(id, "unknown option '%.*s'; valid options are %s--help", (int)length, word, names);
}

static void answer_questions(enum command_id id, const char *word)
{
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        put_help(stdout, id);
    else if (strcmp(word, "--version") == 0)
        puts("asynccheck " ASYNCCHECK_VERSION);
    else
        return;
    exit(finish_output(0));
}

/* Returns how many words the option took. */
static int parse_option(enum command_id id, char **words, void *settings, const char **given)
{
    answer_questions(id, words[0]);
    size_t length = strcspn(words[0], "=");
    const struct option_row *row = find_row(id, words[0], length);
    bool attached = words[0][length], separate = !attached && row->kind != OPTION_FLAG;
    const char *value = attached ? words[0] + length + 1 : separate ? words[1] : "1";
    if (!value || (separate && strcmp(value, "--") == 0))
        usage_fail(id, "--%s needs a value: %s", row->name, row->value);
    char spelling[OPTION_VARIABLE_BYTES];
    snprintf(spelling, sizeof spelling, "--%s", row->name);
    struct reason why;
    if (!option_set(settings, row, spelling, value, &why))
        usage_fail(id, "%s", why.text);
    if (given)
        given[row - command_at(id).rows] = value;
    return separate ? 2 : 1;
}

int usage_parse(enum command_id id, int argc, char **argv, void *settings, const char **given)
{
    /* Where the operands are a command line, the first of them ends our options. Elsewhere the two may mix. */
    bool runs_a_program = id == COMMAND_RUN || id == COMMAND_BUILD;
    int first_operand = 1;
    for (int at = 1; at < argc;) {
        bool is_option = argv[at][0] == '-' && argv[at][1], is_end = strcmp(argv[at], "--") == 0;
        if (!is_option && runs_a_program)
            break;
        if (!is_option) {
            at++;
            continue;
        }
        int taken = is_end ? 1 : parse_option(id, argv + at, settings, given);
        memmove(argv + first_operand + taken, argv + first_operand, (size_t)(at - first_operand) * sizeof *argv);
        first_operand += taken;
        at += taken;
        if (is_end)
            break;
    }
    return first_operand;
}
