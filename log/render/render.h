/* The forms of `asynccheck report`. Each writes a whole history. */
#ifndef LOG_RENDER_RENDER_H
#define LOG_RENDER_RENDER_H

#include "log/read/history.h"
#include "log/terminal/terminal.h"

void render_text(const struct terminal *terminal, const struct history *history);
void render_json(FILE *out, const struct history *history);
void render_junit(FILE *out, const struct history *history);
void render_sarif(FILE *out, const struct history *history);
void render_html(FILE *out, const struct history *history);

#endif
