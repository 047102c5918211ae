/* The parts of the HTML report that its files share. */
#ifndef LOG_RENDER_HTML_HTML_H
#define LOG_RENDER_HTML_HTML_H

#include "log/read/history.h"
#include "log/render/escape.h"

/* As put_between for one of our sentences, with what is in `backquotes` set as code. */
void html_prose(FILE *out, const char *before, const char *text, const char *after);
void html_cause(FILE *out, const struct cause *cause, size_t number);
void html_traffic(FILE *out, const struct history *history);

/* The pictures of the HTML report, each a <figure> of inline SVG. Their colours come from page.css. */
enum {
    PICTURE_WIDTH = 900,
    PICTURE_MARGIN = 20,
    PICTURE_INNER = PICTURE_WIDTH - 2 * PICTURE_MARGIN,
    PICTURE_COLOURS = 5
};

/* The block's shared memory, and the bytes round the access on their alignment grid. `launch` may be NULL. */
void picture_memory(FILE *out, const struct memory_picture *access, const struct launch_record *launch);
/* A column of events for each actor, with the conflicting pair joined. */
void picture_timeline(FILE *out, const struct timeline_event *events, size_t count);
/* The blocks that fit on each SM, beside those left over. */
void picture_residency(FILE *out, const struct residency_picture *residency);

/* What the pictures are drawn with. `style` is a list of CSS classes. */
void svg_begin(FILE *out, const char *kind, double height, const char *title);
#define BEGIN_CAPTION "</svg><figcaption>"
#define END_CAPTION "</figcaption></figure>\n"
void svg_box(FILE *out, const char *style, double x, double y, double width, double height);
void svg_line(FILE *out, const char *style, double x1, double y1, double x2, double y2);
/* Escaped, and shortened to fit `room`, with the whole of it as a tooltip. */
void svg_text(FILE *out, const char *style, double x, double y, double room, const char *format, ...)
    __attribute__((format(printf, 6, 7)));
/* The nearest centre to `x` at which a label of this width stays in the picture. */
double svg_clamp(double x, double width);

#endif
