#include "log/render/capture.h"

#include "log/common/text.h"

#include <stdlib.h>

static const char *entity_for(char character)
{
    switch (character) {
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '&':
        return "&amp;";
    case '"':
        return "&quot;";
    case '\'':
        return "&#39;";
    default:
        return NULL;
    }
}

void put_markup(FILE *out, const char *text)
{
    while (*text) {
        size_t length = *text == '\n' || *text == '\t' ? 1 : printable_length(text);
        if (entity_for(*text))
            fputs(entity_for(*text), out);
        else if (length)
            fwrite(text, 1, length, out);
        else
            fprintf(out, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
}

/* Reports are rendered by the command only, never inside a checked program. */
static void require(bool succeeded)
{
    if (succeeded)
        return;
    say("ran out of memory while writing the report");
    exit(EXIT_FAILURE);
}

FILE *capture_begin(struct draft *draft)
{
    require(draft_open(draft));
    return draft->stream;
}

void capture_as_markup(struct draft *draft, FILE *out)
{
    require(draft_close(draft));
    put_markup(out, draft->text);
    free(draft->text);
}

void capture_as_json(struct draft *draft, json_writer *json, const char *key)
{
    require(draft_close(draft));
    json_put_text(json, key, draft->text);
    free(draft->text);
}
