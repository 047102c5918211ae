/* The parts of the HTML report that its files share. */
#ifndef LOG_RENDER_HTML_HTML_H
#define LOG_RENDER_HTML_HTML_H

#include "log/read/history.h"

#include <stdio.h>

/* One of our sentences, escaped, with what is in `backquotes` set as code. */
void html_prose(FILE *out, const char *text);
void html_cause(FILE *out, const struct cause *cause, size_t number);

#endif
