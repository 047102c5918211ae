#include "log/common/json_writer.h"

#include "log/common/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_gen.h>

static void print(void *out, const char *text, size_t length)
{
    fwrite(text, 1, length, out);
}

json_writer *json_start(FILE *out, bool indented)
{
    json_writer *json = yajl_gen_alloc(NULL);
    if (json) {
        yajl_gen_config(json, yajl_gen_print_callback, print, out);
        yajl_gen_config(json, yajl_gen_beautify, (int)indented);
        yajl_gen_config(json, yajl_gen_indent_string, "  ");
    }
    return json;
}

void json_finish(json_writer *json)
{
    yajl_gen_free(json);
}

static void put_string(json_writer *json, const char *text)
{
    if (text)
        yajl_gen_string(json, (const unsigned char *)text, strlen(text));
}

void json_open_object(json_writer *json, const char *key)
{
    put_string(json, key);
    yajl_gen_map_open(json);
}

void json_close_object(json_writer *json)
{
    yajl_gen_map_close(json);
}

void json_open_array(json_writer *json, const char *key)
{
    put_string(json, key);
    yajl_gen_array_open(json);
}

void json_close_array(json_writer *json)
{
    yajl_gen_array_close(json);
}

static bool is_utf8(const char *text)
{
    for (size_t length; *text; text += length)
        if (!(length = utf8_length(text)))
            return false;
    return true;
}

static void put_repaired(json_writer *json, const char *text)
{
    char *repaired = malloc(strlen(text) * strlen("\\xNN") + 1), *end = repaired;
    if (!repaired) {
        yajl_gen_null(json);
        return;
    }
    while (*text) {
        size_t length = utf8_length(text);
        end += length ? sprintf(end, "%.*s", (int)length, text) : sprintf(end, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    yajl_gen_string(json, (const unsigned char *)repaired, (size_t)(end - repaired));
    free(repaired);
}

void json_put_text(json_writer *json, const char *key, const char *text)
{
    put_string(json, key);
    if (!text)
        yajl_gen_null(json);
    else if (is_utf8(text))
        put_string(json, text);
    else
        put_repaired(json, text);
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

void json_put_count(json_writer *json, const char *key, uint64_t count)
{
    char digits[24];
    put_string(json, key);
    yajl_gen_number(json, digits, (size_t)snprintf(digits, sizeof digits, "%" PRIu64, count));
}

void json_put_integer(json_writer *json, const char *key, int64_t integer)
{
    put_string(json, key);
    yajl_gen_integer(json, integer);
}

void json_put_decimal(json_writer *json, const char *key, double value)
{
    char digits[32];
    uint64_t thousandths = value > 0 && value < 1e15 ? (uint64_t)llround(value * 1000) : 0;
    int length = snprintf(digits, sizeof digits, "%" PRIu64 ".%03" PRIu64, thousandths / 1000, thousandths % 1000);
    put_string(json, key);
    yajl_gen_number(json, digits, (size_t)length);
}

void json_put_flag(json_writer *json, const char *key, bool flag)
{
    put_string(json, key);
    yajl_gen_bool(json, flag);
}

void json_put_dimensions(json_writer *json, const char *key, const uint32_t size[3])
{
    json_open_array(json, key);
    for (int axis = 0; axis < 3; axis++)
        json_put_count(json, NULL, size[axis]);
    json_close_array(json);
}
