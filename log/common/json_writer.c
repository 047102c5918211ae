#include "log/common/json_writer.h"

#include "log/common/text.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* How many bytes at the start of `text` a JSON string can hold as they are. */
static size_t plain_length(const char *text)
{
    const char *at = text;
    for (size_t length;
         (unsigned char)*at >= ' ' && *at != '"' && *at != '\\' && (length = isascii(*at) ? 1 : utf8_length(at));)
        at += length;
    return (size_t)(at - text);
}

static void put_string(FILE *out, const char *text)
{
    static const char specials[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    fputc_unlocked('"', out);
    for (;;) {
        /* Most are keys, too short to be worth a call. */
        for (const char *end = text + plain_length(text); text < end; text++)
            fputc_unlocked(*text, out);
        if (!*text)
            break;
        const char *special = strchr(specials, *text);
        unsigned char byte = (unsigned char)*text++;
        if (special)
            fprintf(out, "\\%c", letters[special - specials]);
        else
            fprintf(out, byte < ' ' ? "\\u%04X" : "\\\\x%02x", byte);
    }
    fputc_unlocked('"', out);
}

static void break_line(const json_writer *json)
{
    if (json->indented)
        fprintf(json->out, "\n%*s", 2 * json->depth, "");
}

/* Writes all that comes before a value, and returns the stream for the value itself. */
static FILE *begin_value(json_writer *json, const char *key)
{
    if (json->needs_comma)
        fputc_unlocked(',', json->out);
    if (json->depth)
        break_line(json);
    if (key) {
        put_string(json->out, key);
        fputc_unlocked(':', json->out);
        if (json->indented)
            fputc_unlocked(' ', json->out);
    }
    json->needs_comma = true;
    return json->out;
}

static void open_container(json_writer *json, const char *key, char bracket)
{
    fputc_unlocked(bracket, begin_value(json, key));
    json->depth++;
    json->needs_comma = false;
}

static void close_container(json_writer *json, char bracket)
{
    assert(json->depth > 0);
    json->depth--;
    if (json->needs_comma)
        break_line(json);
    fputc_unlocked(bracket, json->out);
    if (!json->depth)
        fputc_unlocked('\n', json->out);
    json->needs_comma = json->depth > 0;
}

void json_open_object(json_writer *json, const char *key)
{
    open_container(json, key, '{');
}

void json_close_object(json_writer *json)
{
    close_container(json, '}');
}

void json_open_array(json_writer *json, const char *key)
{
    open_container(json, key, '[');
}

void json_close_array(json_writer *json)
{
    close_container(json, ']');
}

void json_put_text(json_writer *json, const char *key, const char *text)
{
    if (text)
        put_string(begin_value(json, key), text);
    else
        fputs_unlocked("null", begin_value(json, key));
}

void json_put_text_if_any(json_writer *json, const char *key, const char *text)
{
    if (text)
        json_put_text(json, key, text);
}

void json_put_texts(json_writer *json, const char *key, const char *const *texts, size_t count)
{
    json_open_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_put_text(json, NULL, texts[i]);
    json_close_array(json);
}

/* A launch's record has dozens of numbers, and fprintf would take a sixth of the time of a recalled verdict. */
static void put_digits(FILE *out, uint64_t count)
{
    if (count >= 10)
        put_digits(out, count / 10);
    fputc_unlocked('0' + (int)(count % 10), out);
}

void json_put_count(json_writer *json, const char *key, uint64_t count)
{
    put_digits(begin_value(json, key), count);
}

void json_put_integer(json_writer *json, const char *key, int64_t integer)
{
    fprintf(begin_value(json, key), "%" PRId64, integer);
}

void json_put_decimal(json_writer *json, const char *key, double value)
{
    uint64_t thousandths = value > 0 && value < 1e15 ? (uint64_t)llround(value * 1000) : 0;
    fprintf(begin_value(json, key), "%" PRIu64 ".%03" PRIu64, thousandths / 1000, thousandths % 1000);
}

void json_put_flag(json_writer *json, const char *key, bool flag)
{
    fputs_unlocked(flag ? "true" : "false", begin_value(json, key));
}

void json_put_dimensions(json_writer *json, const char *key, const uint32_t size[3])
{
    json_open_array(json, key);
    for (int axis = 0; axis < 3; axis++)
        json_put_count(json, NULL, size[axis]);
    json_close_array(json);
}
