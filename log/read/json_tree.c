#include "log/read/json_tree.h"

#include <stdlib.h>
#include <string.h>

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

static _Thread_local bool met_type_error;

static bool type_error(const struct json *value)
{
    met_type_error |= value && value->kind != JSON_NULL;
    return false;
}

bool json_take_type_error(void)
{
    bool met = met_type_error;
    met_type_error = false;
    return met;
}

/* Some tools put large numbers in quotes when they rewrite JSON. */
static bool spells_number(const struct json *value)
{
    if (is(value, JSON_OTHER_NUMBER))
        return true;
    char *end = NULL;
    if (is(value, JSON_TEXT) && !value->text[strspn(value->text, "0123456789+-.eE")])
        strtod(value->text, &end);
    return (end && end != value->text && !*end) || type_error(value);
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
    if (is(value, JSON_COUNT))
        return value->count > INT64_MAX ? INT64_MAX : (int64_t)value->count;
    if (!spells_number(value))
        return 0;
    bool is_negative = value->text[0] == '-';
    uint64_t size = magnitude(value->text + is_negative);
    return (size > INT64_MAX ? INT64_MAX : (int64_t)size) * (is_negative ? -1 : 1);
}

uint64_t json_count(const struct json *value)
{
    if (is(value, JSON_COUNT))
        return value->count;
    return spells_number(value) && (value->text[0] != '-' || type_error(value)) ? magnitude(value->text) : 0;
}

double json_decimal(const struct json *value)
{
    return is(value, JSON_COUNT) ? (double)value->count : spells_number(value) ? strtod(value->text, NULL) : 0;
}

bool json_flag(const struct json *value)
{
    return is(value, JSON_TRUE) || (!is(value, JSON_FALSE) && type_error(value));
}
