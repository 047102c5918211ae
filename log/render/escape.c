#include "log/render/escape.h"

#include "log/common/text.h"

#include <limits.h>
#include <stdlib.h>

void put_markup(FILE *out, const char *text)
{
    static const char *const entities[UCHAR_MAX + 1] = {
        ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;", ['\''] = "&#39;"};
    while (*text) {
        size_t length = *text == '\n' || *text == '\t' ? 1 : printable_length(text);
        if (entities[(unsigned char)*text])
            fputs(entities[(unsigned char)*text], out);
        else if (length)
            fwrite(text, 1, length, out);
        else
            fprintf(out, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
}

void put_between(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    put_markup(out, text);
    fputs(after, out);
}

/* Reports are rendered by the command only, never inside a checked program. */
static void require(bool succeeded)
{
    if (succeeded)
        return;
    say("ran out of memory while writing the report");
    exit(EXIT_FAILURE);
}

FILE *escape_begin(struct memstream *buffer)
{
    require(memstream_open(buffer));
    return buffer->stream;
}

void escape_as_markup(struct memstream *buffer, FILE *out, const char *before, const char *after)
{
    require(memstream_close(buffer));
    put_between(out, before, buffer->text, after);
    free(buffer->text);
}

void escape_as_json(struct memstream *buffer, json_writer *json, const char *key)
{
    require(memstream_close(buffer));
    json_put_text(json, key, buffer->text);
    free(buffer->text);
}
