/* Why something could not be done: one line for the user, which needs no allocation. */
#ifndef BASE_REASON_H
#define BASE_REASON_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

struct reason {
    char text[320];
};

/* Always false, so that a failing function can `return reason_set(why, ...)`. Long text is cut. */
bool reason_set(struct reason *why, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* In a function like printf: formats its own arguments into an array. */
#define FORMAT_ARGUMENTS(text, format)                \
    va_list arguments;                                \
    va_start(arguments, format);                      \
    vsnprintf(text, sizeof(text), format, arguments); \
    va_end(arguments)

#endif
