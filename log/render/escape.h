/* Lets the plain-text sentences of wording.h be written into XML, HTML and JSON, escaped as each needs. */
#ifndef LOG_RENDER_ESCAPE_H
#define LOG_RENDER_ESCAPE_H

#include "log/common/json_writer.h"
#include "log/common/output.h"

/* Writes users' text into an XML or HTML element or quoted attribute. Newlines and tabs are kept. */
void put_markup(FILE *out, const char *text);
/* The same, between two pieces of our own markup. */
void put_between(FILE *out, const char *before, const char *text, const char *after);

/* A stream for plain text, which one of the next two functions ends. If memory has run out, the process exits. */
FILE *escape_begin(struct memstream *buffer);
void escape_as_markup(struct memstream *buffer, FILE *out, const char *before, const char *after);
void escape_as_json(struct memstream *buffer, json_writer *json, const char *key);

/* As put_between, for the text that `put(stream, ...)` writes. */
#define PUT_BETWEEN(out, before, after, put, ...)     \
    do {                                              \
        struct memstream plain;                       \
        put(escape_begin(&plain), __VA_ARGS__);       \
        escape_as_markup(&plain, out, before, after); \
    } while (0)

#endif
