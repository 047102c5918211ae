/* Splits a stream into lines and parses them, on several threads if it is long. Private to the reader. */
#ifndef LOG_READ_LINES_H
#define LOG_READ_LINES_H

#include "log/read/json_tree.h"

#include <stdio.h>

enum line_end { LINE_WHOLE, LINE_UNENDED, LINE_TOO_LONG };

struct line {
    const char *text; /* without the blanks round it, and not NUL-terminated */
    size_t length;
    const struct json *object; /* NULL if the line is anything else */
    enum line_end end;
};

/* Gets the lines in their order, from one thread at a time. They are good until it returns. False stops the reading. */
typedef bool line_taker(void *context, const struct line *lines, size_t count);

/* 0, or the errno of what failed. */
int lines_read(FILE *file, line_taker *take, void *context);

#endif
