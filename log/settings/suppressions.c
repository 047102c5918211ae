#include "log/settings/suppressions.h"

#include "log/common/output.h"
#include "log/common/text.h"
#include "log/records/records.h"
#include "log/settings/options.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

enum { MOST_COMPLAINTS = 10 };

/* Ends the value at *cursor, which may be in quotes, and moves past it. NULL if a quote is not closed. */
static char *take_value(char **cursor)
{
    char *value = *cursor, *end;
    if (*value == '"' || *value == '\'') {
        end = strchr(value + 1, *value);
        value++;
    } else {
        end = value + strcspn(value, BLANKS);
    }
    if (!end)
        return NULL;
    *cursor = end + (*end != '\0');
    *end = '\0';
    return value;
}

static bool is_key(const char *key, size_t length, const char *name)
{
    return length == strlen(name) && strncasecmp(key, name, length) == 0;
}

static bool parse_field(char **cursor, struct suppression *entry, struct reason *why)
{
    const char *key = *cursor;
    size_t length = strcspn(key, "=" BLANKS);
    bool is_kernel = is_key(key, length, "kernel"), is_file = is_key(key, length, "file");
    *cursor += length + strspn(key + length, BLANKS);
    if (**cursor != '=' || !(is_kernel || is_file || is_key(key, length, "line")))
        return reason_set(why, "expected kernel=, file= or line=, not '%.*s' (a value with spaces needs quotes)",
                          (int)length, key);
    *cursor += 1 + strspn(*cursor + 1, BLANKS);
    char *value = take_value(cursor), *end;
    if (!value || !*value)
        return reason_set(why, value ? "%.*s= has no value" : "the quote after %.*s= is not closed", (int)length, key);
    if (is_kernel ? entry->kernel != NULL : is_file ? entry->file != NULL : entry->line != 0)
        return reason_set(why, "%.*s= is given twice; use a line for each", (int)length, key);
    if (is_kernel || is_file) {
        *(is_kernel ? &entry->kernel : &entry->file) = value;
        return true;
    }
    unsigned long line = strtoul(value, &end, 10);
    entry->line = (uint32_t)line;
    return (!*end && line && line <= UINT32_MAX) || reason_set(why, "line= needs a line number, not '%s'", value);
}

static bool parse_line(struct suppressions *suppressions, char *line, struct reason *why)
{
    line += strspn(line, BLANKS);
    if (!*line || *line == '#')
        return true;
    size_t length = strcspn(line, BLANKS);
    struct suppression entry = {.rule = rule_spelled(line, length), .next = suppressions->first};
    if (entry.rule == RULE_COUNT && !is_key(line, length, "*"))
        return reason_set(why, "there is no rule '%.*s'; `asynccheck explain` lists the rules", (int)length, line);
    for (line += length; *(line += strspn(line, BLANKS)) && *line != '#';)
        if (!parse_field(&line, &entry, why))
            return false;
    struct suppression *kept = arena_copy(&suppressions->arena, &entry, sizeof entry);
    if (!kept)
        return reason_set(why, "out of memory");
    suppressions->first = kept;
    return true;
}

static char *read_text(struct arena *arena, const char *path, struct reason *why)
{
    FILE *file = fopen(path, "re");
    char *bytes = file ? malloc(SUPPRESSIONS_MOST_BYTES + 1) : NULL, *text = NULL;
    size_t length = bytes ? fread(bytes, 1, SUPPRESSIONS_MOST_BYTES + 1, file) : 0;
    if (bytes && length > SUPPRESSIONS_MOST_BYTES)
        reason_set(why, "it is over the limit of %d MB", SUPPRESSIONS_MOST_BYTES >> 20);
    else if (bytes && memchr(bytes, '\0', length))
        reason_set(why, "it holds NUL bytes, as UTF-16 does; save it as UTF-8");
    else if (!bytes || ferror(file) || !(text = arena_string(arena, bytes, length)))
        reason_set(why, "%s", strerror(errno));
    free(bytes);
    if (file)
        fclose(file);
    return text;
}

bool suppressions_load(struct suppressions *suppressions, const char *path)
{
    struct reason why;
    char *line = read_text(&suppressions->arena, path, &why);
    if (!line) {
        say("cannot read the suppression file %s: %s", path, why.text);
        return false;
    }
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    size_t complaints = 0;
    for (size_t number = 1; *line; number++) {
        char *end = line + strcspn(line, "\r\n"), *next = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        *end = '\0';
        if (!parse_line(suppressions, line, &why) && ++complaints <= MOST_COMPLAINTS)
            say("%s:%zu: bad suppression: %s", path, number, why.text);
        line = next;
    }
    if (complaints > MOST_COMPLAINTS)
        say("%s: %zu more bad suppressions", path, complaints - MOST_COMPLAINTS);
    return !complaints;
}

static bool pattern_matches(const char *pattern, const char *text)
{
    return strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

/* A pattern may leave out any leading folders. */
static bool file_matches(const char *pattern, const char *path)
{
    if (strncmp(pattern, "./", 2) == 0)
        pattern += 2;
    while (!pattern_matches(pattern, path)) {
        if (!(path = strchr(path, '/')))
            return false;
        path++;
    }
    return true;
}

static bool place_matches(const struct suppression *entry, const struct finding *finding)
{
    for (const struct site *site = finding->sites; site < finding->sites + finding->site_count; site++)
        for (size_t i = 0; i < site->frame_count; i++) {
            const struct frame *frame = &site->frames[i];
            if ((!entry->file || file_matches(entry->file, frame->file)) &&
                (!entry->line || entry->line == frame->line))
                return true;
        }
    return !entry->file && !entry->line;
}

static bool kernel_matches(const char *pattern, const char *kernel)
{
    return kernel && (pattern_matches(pattern, kernel) || pattern_matches(pattern, kernel_short_name(kernel).text));
}

bool suppressions_match(const struct suppressions *suppressions, const char *kernel, const struct finding *finding)
{
    for (const struct suppression *entry = suppressions->first; entry; entry = entry->next)
        if ((entry->rule == RULE_COUNT || entry->rule == finding->rule) &&
            (!entry->kernel || kernel_matches(entry->kernel, kernel)) && place_matches(entry, finding))
            return true;
    return false;
}

/* A character that a pattern cannot hold as itself becomes a wildcard. */
static void put_pattern(FILE *out, const char *text)
{
    const char *quote = strchr(text, ' ') ? "\"" : "";
    fputs(quote, out);
    while (*text) {
        size_t length = strchr("\"'\\[", *text) ? 0 : printable_length(text);
        fwrite(length ? text : "*", 1, length ? length : 1, out);
        text += length ? length : 1;
    }
    fputs(quote, out);
}

void suppression_write(FILE *out, const struct diagnostic *diagnostic)
{
    const struct finding *finding = &diagnostic->finding;
    put_visible(out, diagnostic->rule);
    if (diagnostic->kernel && *diagnostic->kernel) {
        fputs(" kernel=", out);
        put_pattern(out, kernel_short_name(diagnostic->kernel).text);
    }
    if (finding->site_count && finding->sites[0].frame_count && *basename(finding->sites[0].frames[0].file)) {
        fputs(" file=", out);
        put_pattern(out, basename(finding->sites[0].frames[0].file));
        /* Without it, the line would silence this rule's other faults in the kernel too. */
        if (site_line(&finding->sites[0]))
            fprintf(out, " line=%u", site_line(&finding->sites[0]));
    }
}
