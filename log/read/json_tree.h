/* Parses lines of JSON into trees that reuse the memory of earlier ones. */
#ifndef LOG_READ_JSON_TREE_H
#define LOG_READ_JSON_TREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { JSON_MOST_LINE_BYTES = 4 << 20, JSON_MOST_DEPTH = 32 };
/* A parser holds the trees of one line of any length, and of this many bytes of further lines. */
enum { JSON_MOST_FURTHER_BYTES = 256 << 10 };

enum json_kind { JSON_NULL, JSON_FALSE, JSON_TRUE, JSON_COUNT, JSON_OTHER_NUMBER, JSON_TEXT, JSON_ARRAY, JSON_OBJECT };

/* A value's members or elements follow it directly. */
struct json {
    const char *key;
    union {
        uint64_t count;   /* of a JSON_COUNT, which is a whole number with no sign */
        const char *text; /* of any other kind: a string, a number's spelling, or empty */
    };
    uint32_t span; /* itself and all within it */
    enum json_kind kind;
};

/* The parser is in json_parser.cc, the only C++ in the product. */
struct json_parser *json_parser_create(void); /* Release it with free. */
void json_parser_forget(struct json_parser *parser);
/* The line's one object, good until it is forgotten; NULL if the line is anything else, or is past a limit. */
const struct json *json_parse_line(struct json_parser *parser, const char *line, size_t length);

/* All of these take NULL or a value of another kind, and then give NULL, 0 or false. */
const struct json *json_member(const struct json *object, const char *key);
const struct json *json_first(const struct json *array);
const struct json *json_next(const struct json *array, const struct json *element);
size_t json_length(const struct json *array);
const char *json_text(const struct json *value);
int64_t json_integer(const struct json *value);
uint64_t json_count(const struct json *value);
double json_decimal(const struct json *value);
bool json_flag(const struct json *value);
/* Whether, since the last call, this thread asked for a number or a flag and met something else but null. */
bool json_take_type_error(void);

#endif
