/* Output that cannot harm the process: a closed pipe or a file-size limit gives an error, and no signal. */
#ifndef LOG_COMMON_OUTPUT_H
#define LOG_COMMON_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

/* Each is false, with errno set, on failure. */
bool output_write(int descriptor, const char *bytes, size_t size_bytes);
/* Gives a file real blocks, so that a store to its mapping cannot raise SIGBUS on a full disk. */
bool output_reserve(int descriptor, size_t size_bytes);

/* Text that is put together in memory, to go out in one write and so stay whole among other processes' output. */
struct memstream {
    FILE *stream;
    char *text;
    size_t length;
};

bool memstream_open(struct memstream *buffer);
/* Ends the stream. The text is then complete, and the caller's to free. */
bool memstream_close(struct memstream *buffer);
/* Ends the stream, and writes the text to stderr. */
void memstream_print(struct memstream *buffer);

/* One line on stderr: "asynccheck: ...", with control characters escaped. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
bool output_is_terminal(int descriptor);
bool output_wants_colour(int descriptor);

#endif
