/* Writes JSON to a stream. `key` is the member's name, or NULL in an array and at the top. */
#ifndef LOG_COMMON_JSON_WRITER_H
#define LOG_COMMON_JSON_WRITER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set `out`, and `indented` if a person may read the result. A newline follows each outermost object or array. */
typedef struct {
    FILE *out;
    bool indented, needs_comma;
    int depth;
} json_writer;

void json_open_object(json_writer *json, const char *key);
void json_close_object(json_writer *json);
void json_open_array(json_writer *json, const char *key);
void json_close_array(json_writer *json);

/* NULL is null. A byte that is not UTF-8 is kept as the text \xNN. */
void json_put_text(json_writer *json, const char *key, const char *text);
/* Leaves the member out if `text` is NULL. */
void json_put_text_if_any(json_writer *json, const char *key, const char *text);
void json_put_texts(json_writer *json, const char *key, const char *const *texts, size_t count);
void json_put_count(json_writer *json, const char *key, uint64_t count);
void json_put_integer(json_writer *json, const char *key, int64_t integer);
/* To three decimal places, whatever the locale. */
void json_put_decimal(json_writer *json, const char *key, double value);
void json_put_flag(json_writer *json, const char *key, bool flag);
void json_put_dimensions(json_writer *json, const char *key, const uint32_t size[3]);

#endif
