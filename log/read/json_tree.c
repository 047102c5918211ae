#include "log/read/json_tree.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum { MOST_LINE_VALUES = 1 << 18, MOST_VALUES = MOST_LINE_VALUES + JSON_MOST_FURTHER_BYTES };

/* The arrays have their largest size from the start: pages that no line reaches cost nothing. */
struct json_parser {
    yajl_handle yajl;
    const char *key;
    size_t value_count, value_limit, text_bytes, depth;
    struct json *open[JSON_MOST_DEPTH];
    struct json values[MOST_VALUES];
    char texts[JSON_MOST_LINE_BYTES + JSON_MOST_FURTHER_BYTES + 2 * MOST_VALUES];
};

static const char *keep_text(struct json_parser *parser, const void *text, size_t length)
{
    if (length >= sizeof parser->texts - parser->text_bytes)
        return NULL;
    char *kept = memcpy(parser->texts + parser->text_bytes, text, length);
    kept[length] = '\0';
    parser->text_bytes += length + 1;
    return kept;
}

static int add(struct json_parser *parser, enum json_kind kind, const char *text)
{
    if (parser->value_count == parser->value_limit || !text)
        return false;
    parser->values[parser->value_count++] = (struct json){parser->key, text, 1, kind};
    return true;
}

static int on_null(void *parser)
{
    return add(parser, JSON_NULL, "");
}

static int on_boolean(void *parser, int value)
{
    return add(parser, value ? JSON_TRUE : JSON_FALSE, "");
}

static int on_number(void *parser, const char *digits, size_t length)
{
    return add(parser, JSON_NUMBER, keep_text(parser, digits, length));
}

static int on_string(void *parser, const unsigned char *text, size_t length)
{
    return add(parser, JSON_TEXT, keep_text(parser, text, length));
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct json_parser *parser = context;
    parser->key = keep_text(parser, text, length);
    return parser->key != NULL;
}

static int open_container(struct json_parser *parser, enum json_kind kind)
{
    if (parser->depth == JSON_MOST_DEPTH)
        return false;
    parser->open[parser->depth++] = parser->values + parser->value_count;
    return add(parser, kind, "");
}

static int on_object(void *parser)
{
    return open_container(parser, JSON_OBJECT);
}

static int on_array(void *parser)
{
    return open_container(parser, JSON_ARRAY);
}

static int on_close(void *context)
{
    struct json_parser *parser = context;
    struct json *container = parser->open[--parser->depth];
    container->span = (uint32_t)(parser->values + parser->value_count - container);
    return true;
}

static void restart(struct json_parser *parser)
{
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_close,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_close};
    if (parser->yajl)
        yajl_free(parser->yajl);
    parser->yajl = yajl_alloc(&callbacks, NULL, parser);
    yajl_config(parser->yajl, yajl_allow_multiple_values, 1);
    /* Every renderer escapes bytes that are not UTF-8, so they need not cost a record. */
    yajl_config(parser->yajl, yajl_dont_validate_strings, 1);
}

struct json_parser *json_parser_create(void)
{
    struct json_parser *parser = malloc(sizeof *parser);
    if (parser) {
        parser->yajl = NULL;
        restart(parser);
        json_parser_forget(parser);
    }
    return parser;
}

void json_parser_forget(struct json_parser *parser)
{
    parser->value_count = parser->text_bytes = 0;
}

void json_parser_free(struct json_parser *parser)
{
    if (parser)
        yajl_free(parser->yajl);
    free(parser);
}

const struct json *json_parse_line(struct json_parser *parser, const char *line, size_t length)
{
    if (!length || line[0] != '{' || line[length - 1] != '}')
        return NULL;
    size_t first = parser->value_count;
    parser->value_limit = first + MOST_LINE_VALUES < MOST_VALUES ? first + MOST_LINE_VALUES : MOST_VALUES;
    parser->depth = 0;
    /* The newline is an error inside a string, so that no unfinished token runs on into the next line. */
    if (yajl_parse(parser->yajl, (const unsigned char *)line, length) == yajl_status_ok &&
        yajl_parse(parser->yajl, (const unsigned char *)"\n", 1) == yajl_status_ok && !parser->depth &&
        parser->value_count > first && parser->values[first].span == parser->value_count - first)
        return &parser->values[first];
    restart(parser);
    return NULL;
}

static bool is(const struct json *value, enum json_kind kind)
{
    return value && value->kind == kind;
}

const struct json *json_member(const struct json *object, const char *key)
{
    if (!is(object, JSON_OBJECT))
        return NULL;
    for (const struct json *member = object + 1; member < object + object->span; member += member->span)
        if (member->key[0] == key[0] && strcmp(member->key, key) == 0)
            return member;
    return NULL;
}

const struct json *json_first(const struct json *array)
{
    return is(array, JSON_ARRAY) && array->span > 1 ? array + 1 : NULL;
}

const struct json *json_next(const struct json *array, const struct json *element)
{
    return element && element + element->span < array + array->span ? element + element->span : NULL;
}

size_t json_length(const struct json *array)
{
    size_t length = 0;
    for (const struct json *element = json_first(array); element; element = json_next(array, element))
        length++;
    return length;
}

const char *json_text(const struct json *value)
{
    return is(value, JSON_TEXT) ? value->text : NULL;
}

static _Thread_local bool met_misfit;

static bool misfits(const struct json *value)
{
    met_misfit |= value && value->kind != JSON_NULL;
    return false;
}

bool json_take_misfit(void)
{
    bool met = met_misfit;
    met_misfit = false;
    return met;
}

/* Some tools put large numbers in quotes when they rewrite JSON. */
static bool is_number(const struct json *value)
{
    if (is(value, JSON_NUMBER))
        return true;
    char *end = NULL;
    if (is(value, JSON_TEXT) && !value->text[strspn(value->text, "0123456789+-.eE")])
        strtod(value->text, &end);
    return (end && end != value->text && !*end) || misfits(value);
}

/* Others write whole numbers as 1e6 or 66.0. */
static uint64_t magnitude(const char *digits)
{
    char *end;
    uint64_t whole = strtoull(digits, &end, 10);
    if (!*end)
        return whole;
    double value = strtod(digits, NULL);
    return value < (double)UINT64_MAX ? (uint64_t)value : UINT64_MAX;
}

int64_t json_integer(const struct json *value)
{
    if (!is_number(value))
        return 0;
    bool is_negative = value->text[0] == '-';
    uint64_t size = magnitude(value->text + is_negative);
    return (size > INT64_MAX ? INT64_MAX : (int64_t)size) * (is_negative ? -1 : 1);
}

uint64_t json_count(const struct json *value)
{
    return is_number(value) && (value->text[0] != '-' || misfits(value)) ? magnitude(value->text) : 0;
}

double json_decimal(const struct json *value)
{
    return is_number(value) ? strtod(value->text, NULL) : 0;
}

bool json_flag(const struct json *value)
{
    return is(value, JSON_TRUE) || (!is(value, JSON_FALSE) && misfits(value));
}
