#include "log/common/text.h"

#include <assert.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

enum { TAB_WIDTH = 4 };

/* Decoded here because mbrtowc follows the locale, which belongs to the program that we live in. */
static size_t decode(const char *text, uint32_t *point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *point &= 0x7fu >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < least[length] || *point > 0x10ffff || surrogate ? 0 : length;
}

size_t utf8_length(const char *text)
{
    uint32_t point;
    return decode(text, &point);
}

size_t printable_length(const char *text)
{
    uint32_t point;
    size_t length = decode(text, &point);
    bool control = point < 0x20 || (point >= 0x7f && point <= 0x9f);
    bool reorders = (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return control || reorders || point == 0xfffe || point == 0xffff ? 0 : length;
}

void put_visible(FILE *out, const char *text)
{
    while (*text) {
        size_t run = 0;
        for (size_t length; (length = printable_length(text + run));)
            run += length;
        fwrite(text, 1, run, out);
        text += run;
        if (*text)
            fprintf(out, "\\x%02x", (unsigned char)*text++);
    }
}

void put_within(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    put_visible(out, text);
    fputs(after, out);
}

int put_code(FILE *out, const char *code, size_t offset)
{
    int cells = 0;
    for (const char *at = code; *at;) {
        size_t length = printable_length(at);
        if (out && length)
            fwrite(at, 1, length, out);
        else if (out && *at == '\t')
            fprintf(out, "%*s", TAB_WIDTH, "");
        else if (out)
            fprintf(out, "\\x%02x", (unsigned char)*at);
        if ((size_t)(at - code) < offset)
            cells += length ? 1 : *at == '\t' ? TAB_WIDTH : (int)strlen("\\xNN");
        at += length ? length : 1;
    }
    return cells;
}

void copy_shortened(char *out, size_t size_bytes, const char *text)
{
    size_t length = strnlen(text, size_bytes);
    bool fits = length < size_bytes;
    assert(fits || size_bytes >= sizeof "...");
    if (!fits)
        for (length = size_bytes - sizeof "..."; length && (text[length] & 0xc0) == 0x80;)
            length--;
    snprintf(out, size_bytes, "%.*s%s", (int)length, text, fits ? "" : "...");
}

/* Where the bracketed group that ends at `end` starts; `end` if there is none. */
static size_t before_group(const char *text, size_t end, char opening, char closing)
{
    size_t depth = 0;
    if (!end || text[end - 1] != closing)
        return end;
    for (size_t at = end; at--;) {
        depth += text[at] == closing;
        if (text[at] == opening && !--depth)
            return at ? at : end;
    }
    return end;
}

/* A return type ends at the last space outside all brackets. */
static size_t after_return_type(const char *text, size_t end)
{
    size_t start = 0;
    int depth = 0;
    for (size_t at = 0; at + 1 < end; at++) {
        depth += (strchr("(<{", text[at]) != NULL) - (strchr(")>}", text[at]) != NULL);
        if (text[at] == ' ' && !depth)
            start = at + 1;
    }
    return start;
}

struct phrase kernel_short_name(const char *kernel)
{
    const char *last = strrchr(kernel, ')'); /* " const" or " [clone .cold]" may follow a host function's parameters */
    size_t whole = last && last[1] == ' ' ? (size_t)(last + 1 - kernel) : strlen(kernel);
    size_t without_parameters = before_group(kernel, whole, '(', ')');
    size_t end = before_group(kernel, without_parameters, '<', '>');
    size_t start = end < without_parameters ? after_return_type(kernel, end) : 0;
    struct phrase name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)(end - start), kernel + start);
    return name;
}

struct phrase counted(uint64_t count, const char *one, const char *many)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 " %s", count, count == 1 ? one : many);
    return phrase;
}

struct phrase dimensions(const uint32_t size[3])
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "(%u,%u,%u)", size[0], size[1], size[2]);
    return phrase;
}

struct phrase duration(uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)nanoseconds;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < sizeof units / sizeof *units; unit++)
        value /= 1000;
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, value >= 999.5 ? "%.0f %s" : "%.3g %s", value, units[unit]);
    return phrase;
}

uint64_t hash_number(uint64_t hash, uint64_t number)
{
    hash = (hash ^ number ^ UINT64_C(0xcbf29ce484222325)) * UINT64_C(0x9e3779b97f4a7c15);
    hash ^= hash >> 32;
    return hash ? hash : 1;
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, text + at, length - at < sizeof word ? length - at : sizeof word);
        hash = hash_number(hash, word);
    }
    return hash_number(hash, length);
}
