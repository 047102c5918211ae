/* Lets the plain-text sentences of wording.h be written into XML, HTML and JSON, escaped as each needs. */
#ifndef LOG_RENDER_CAPTURE_H
#define LOG_RENDER_CAPTURE_H

#include "log/common/json_writer.h"
#include "log/common/output.h"

/* Writes users' text into an XML or HTML element or quoted attribute. Newlines and tabs are kept. */
void put_markup(FILE *out, const char *text);

/* Returns a stream to write plain text to; if memory has run out, the process exits. End it with one of the two below.
 */
FILE *capture_begin(struct draft *draft);
void capture_as_markup(struct draft *draft, FILE *out);
void capture_as_json(struct draft *draft, json_writer *json, const char *key);

#endif
