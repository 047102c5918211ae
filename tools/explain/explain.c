/* `asynccheck explain`: a rule and its example. The examples are the tested programs in kernels/examples. */
#include "log/common/output.h"
#include "log/terminal/terminal.h"
#include "tools/cli/usage.h"

#include <unistd.h>

#define RULE(name, id, ...)             \
    extern const char example_##name[]; \
    __asm__(".pushsection .rodata\nexample_" #name ": .incbin \"kernels/examples/" id ".cu\"\n.byte 0\n.popsection");
#include "engine/rules/rules.def"
#undef RULE

static const char *const examples[RULE_COUNT] = {
#define RULE(name, id, ...) example_##name,
#include "engine/rules/rules.def"
#undef RULE
};

/* Which of an example's two versions a line belongs to. */
enum version { IN_BOTH, IN_FAULTY, IN_CORRECTED };

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

static void put_introduction(const char *example)
{
    for (const char *line = example; starts_with(line, "//"); line = next_line(line)) {
        const char *text = line + strspn(line, "/ ");
        fwrite(text, 1, (size_t)(next_line(line) - text), stdout);
    }
}

static enum version after_directive(const char *line, enum version version)
{
    if (starts_with(line, "#if"))
        return starts_with(line, "#if !") ? IN_CORRECTED : IN_FAULTY;
    return starts_with(line, "#endif") ? IN_BOTH : version == IN_FAULTY ? IN_CORRECTED : IN_FAULTY;
}

static void put_version(const struct terminal *terminal, const char *example, enum version wanted)
{
    enum style style = wanted == IN_FAULTY ? STYLE_ERROR : STYLE_GOOD;
    putchar('\n');
    terminal_put(terminal, style, wanted == IN_FAULTY ? "Faulty:" : "Corrected:");
    fputs("\n\n", stdout);
    enum version version = IN_BOTH;
    const char *line = strstr(example, "// example: begin");
    for (line = line ? next_line(line) : example; *line && !starts_with(line, "// example: end");
         line = next_line(line)) {
        if (starts_with(line, "#if FAULTY") || starts_with(line, "#if !FAULTY") ||
            (version != IN_BOTH && (starts_with(line, "#else") || starts_with(line, "#endif")))) {
            version = after_directive(line, version);
        } else if (version == IN_BOTH || version == wanted) {
            if (version == wanted)
                terminal_put(terminal, style, wanted == IN_FAULTY ? "  - " : "  + ");
            else if (*line != '\n')
                fputs("    ", stdout);
            fwrite(line, 1, (size_t)(next_line(line) - line), stdout);
        }
    }
}

static void list_rules(FILE *out)
{
    for (enum rule_id rule = 0; rule < RULE_COUNT; rule++)
        fprintf(out, "%-27s%s\n", rule_name(rule), rule_fault(rule));
}

int explain_main(int argc, char **argv)
{
    char **operands = argv + usage_parse(COMMAND_EXPLAIN, argc, argv, NULL, NULL);
    if (!operands[0]) {
        list_rules(stdout);
        return 0;
    }
    if (operands[1])
        usage_fail(COMMAND_EXPLAIN, "name one rule");
    enum rule_id rule = rule_spelled(operands[0], strlen(operands[0]));
    if (rule == RULE_COUNT) {
        say("there is no rule '%s'; the rules are:", operands[0]);
        list_rules(stderr);
        return STATUS_USAGE;
    }
    struct terminal terminal = {stdout, output_wants_colour(STDOUT_FILENO)};
    terminal_put(&terminal, STYLE_STRONG, rule_name(rule));
    printf(": %s\n\n", rule_fault(rule));
    put_introduction(examples[rule]);
    put_version(&terminal, examples[rule], IN_FAULTY);
    put_version(&terminal, examples[rule], IN_CORRECTED);
    return 0;
}
