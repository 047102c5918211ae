/* Run by the build: fills the templates of the manual page and the shell completion from the command's own tables. */
#include "base/arena.h"
#include "tools/cli/usage.h"
#include "virtual/models.h"

#include <stdlib.h>
#include <string.h>

static void put_roff(const char *text)
{
    for (; *text; text++)
        printf(*text == '-' ? "\\-" : *text == '\\' ? "\\e" : "%c", *text);
}

static void put_roff_options(struct command command)
{
    for (const struct option_row *row = command.rows; row && row < command.rows + command.row_count; row++) {
        fputs(".TP\n\\fB\\-\\-", stdout);
        put_roff(row->name);
        printf("\\fR%s%s%s\n\\&", row->value ? " \\fI" : "", row->value ? row->value : "", row->value ? "\\fR" : "");
        put_roff(row->help);
        putchar('\n');
    }
}

static void put_synopsis(void)
{
    for (enum command_id id = 0; id < COMMAND_COUNT; id++) {
        printf(".B asynccheck %s\n", id == COMMAND_RUN ? "" : command_at(id).name);
        put_roff(command_at(id).operands);
        puts("\n.br");
    }
}

static void put_options(void)
{
    put_roff_options(command_at(COMMAND_RUN));
}

static void put_commands(void)
{
    for (enum command_id id = COMMAND_RUN + 1; id < COMMAND_COUNT; id++) {
        printf(".SS %s\n", command_at(id).name);
        put_roff(command_at(id).purpose);
        putchar('\n');
        put_roff_options(command_at(id));
    }
}

static void put_rules(void)
{
    for (enum rule_id rule = 0; rule < RULE_COUNT; rule++) {
        fputs(".TP\n.B ", stdout);
        put_roff(rule_name(rule));
        printf("\n\\&%s\n", rule_fault(rule));
    }
}

static void put_rule_names(void)
{
    for (enum rule_id rule = 0; rule < RULE_COUNT; rule++)
        printf("%s%s", rule ? " " : "", rule_name(rule));
}

static void put_models(void)
{
    for (size_t i = 0; model_at(i); i++)
        printf("%s%s", i ? " " : "", model_at(i)->name);
}

static void put_command_names(void)
{
    for (enum command_id id = COMMAND_RUN + 1; id < COMMAND_COUNT; id++)
        printf("%s%s", id > COMMAND_RUN + 1 ? " " : "", command_at(id).name);
}

static void put_values(const struct option_row *row)
{
    if (row->kind == OPTION_CHOICE)
        for (const char *at = row->value; *at; at++)
            putchar(*at == '|' ? ' ' : *at);
    else
        fputs(row->kind == OPTION_FLAG     ? ":flag"
              : row->kind == OPTION_PATH   ? ":file"
              : row->kind == OPTION_RULES  ? ":rules"
              : row->kind == OPTION_DEVICE ? ":device"
                                           : ":text",
              stdout);
}

/* The entries of a bash associative array, from "COMMAND --option" to what follows the option. */
static void put_option_values(void)
{
    for (enum command_id id = 0; id < COMMAND_COUNT; id++) {
        struct command command = command_at(id);
        for (size_t i = 0; i < command.row_count; i++) {
            printf("        ['%s --%s']='", command.name ? command.name : "run", command.rows[i].name);
            put_values(&command.rows[i]);
            puts("'");
        }
    }
}

static void put_version(void)
{
    fputs(ASYNCCHECK_VERSION, stdout);
}

static const struct {
    const char *name;
    void (*put)(void);
    bool whole_lines;
} fields[] = {{"@SYNOPSIS@", put_synopsis, true},
              {"@OPTIONS@", put_options, true},
              {"@COMMANDS@", put_commands, true},
              {"@RULES@", put_rules, true},
              {"@OPTION_VALUES@", put_option_values, true},
              {"@RULE_NAMES@", put_rule_names, false},
              {"@MODELS@", put_models, false},
              {"@COMMAND_NAMES@", put_command_names, false},
              {"@VERSION@", put_version, false}};

/* Returns how many characters of the template it has dealt with. */
static size_t expand_one(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (strncmp(text, fields[i].name, strlen(fields[i].name)) == 0) {
            fields[i].put();
            return fields[i].whole_lines ? strlen(text) : strlen(fields[i].name);
        }
    putchar(*text);
    return 1;
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0)
        for (const char *at = line; *at;)
            at += expand_one(at);
    free(line);
    return finish_output(0);
}
