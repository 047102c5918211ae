/* The few SVG shapes that the pictures need. */
#include "log/common/text.h"
#include "log/render/html/html.h"

#include <math.h>
#include <string.h>

static const double CHARACTER_WIDTH = 7.3; /* of the 12-pixel monospaced type */

void svg_begin(FILE *out, const char *kind, double height, const char *title)
{
    fprintf(out, "<figure class=\"%s\"><svg viewBox=\"0 0 %d %.0f\" role=\"img\" aria-label=\"%s\">\n", kind,
            PICTURE_WIDTH, height, title);
}

void svg_box(FILE *out, const char *style, double x, double y, double width, double height)
{
    fprintf(out, "<rect class=\"%s\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"/>\n", style, x, y,
            fmax(width, 0.5), fmax(height, 0.5));
}

void svg_line(FILE *out, const char *style, double x1, double y1, double x2, double y2)
{
    fprintf(out, "<path class=\"%s\" d=\"M%.1f %.1fL%.1f %.1f\"/>\n", style, x1, y1, x2, y2);
}

void svg_text(FILE *out, const char *style, double x, double y, double room, const char *format, ...)
{
    char whole[512], shown[sizeof whole];
    FORMAT_ARGUMENTS(whole, format);
    size_t fitting = (size_t)fmin(fmax(room / CHARACTER_WIDTH, 0), sizeof shown - 1);
    if (fitting < strlen(whole) && fitting < sizeof "a...")
        return;
    copy_shortened(shown, fitting + 1, whole);
    fprintf(out, "<text class=\"%s\" x=\"%.1f\" y=\"%.1f\">", style, x, y);
    put_markup(out, shown);
    if (fitting < strlen(whole))
        put_between(out, "<title>", whole, "</title>");
    fputs("</text>\n", out);
}

double svg_clamp(double x, double width)
{
    return fmin(fmax(x, width / 2), PICTURE_WIDTH - width / 2);
}
