/* Findings, launches and the closing summary, as text for a terminal or a CI log. */
#ifndef LOG_TERMINAL_TERMINAL_H
#define LOG_TERMINAL_TERMINAL_H

#include "log/records/flight.h"
#include "log/records/records.h"

#include <stdio.h>

struct terminal {
    FILE *out;
    bool colour;
};

enum style { STYLE_STRONG, STYLE_ERROR, STYLE_WARNING, STYLE_MARGIN, STYLE_GOOD };

/* Users' text in a style. */
void terminal_put(const struct terminal *terminal, enum style style, const char *text);

void terminal_diagnostic(const struct terminal *terminal, const struct diagnostic *diagnostic);
/* In short, for a cause that has been shown in full. */
void terminal_repeat(const struct terminal *terminal, const struct diagnostic *diagnostic);
void terminal_traffic(const struct terminal *terminal, const struct traffic_record *record);
/* "shared load: 32.0 wavefronts for each of 2048 requests, where 1.0 would do" */
void put_traffic_cost(FILE *out, const struct traffic *traffic);
/* NULL if there is none to give. */
const char *traffic_advice(const struct traffic *traffic);
/* The source text at a site, or NULL. */
const char *diagnostic_source_line(const struct diagnostic *diagnostic, size_t site);
/* "written by thread (0,1,0)", with the block if the sites are in different ones. */
void put_site_label(FILE *out, const struct finding *finding, const struct site *site);
/* "main at app.cu:40" */
void put_host_frame(FILE *out, const struct host_frame *frame);
/* The `object` of a Python frame. */
#define PYTHON_OBJECT "<python>"
/* Whether a native frame is the Python interpreter's. */
bool host_frame_is_interpreters(const struct host_frame *frame);
/* Whether a Python file is not the standard library's, a framework's or a test runner's. */
bool python_file_is_users(const char *path);
/* Whether the frame is the program's own, and not the CUDA runtime's, a compiler's stub or the C library's. */
bool host_frame_is_users(const struct host_frame *frame, const char *kernel);

/* Where the user's code made the launch: its innermost frame with a source line, or else its innermost. Or NULL. */
const struct host_frame *launch_frame(const struct diagnostic *diagnostic);

/* A launch from the flight recorder, as a call. `shape` names its kernel and parameters, and may be NULL. */
void put_flight_entry(FILE *out, const struct flight_entry *entry, const struct launch_record *shape);

/* "3 launches: 2 clean, 1 hazard; 1 error, 0 warnings" */
void put_totals(FILE *out, const struct totals *totals);
/* Nothing if every verdict speaks for its whole grid. */
void put_partial_coverage(FILE *out, const char *before, const struct totals *totals, const char *after);
/* With what to do. NULL if some kernel was rehearsed, or if the launch rules refused them all. */
const char *why_nothing_was_rehearsed(const struct totals *totals);
/* Quoted so that it can be pasted into a shell, whatever it holds. */
void put_shell_word(FILE *out, const char *word);
/* `logs` is what to pass to `asynccheck report`, or NULL if there is no log. */
void terminal_summary(const struct terminal *terminal, const struct tally *tally, bool strict, const char *logs);

#endif
