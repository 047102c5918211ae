/* Reads logs into a history. What is wrong with a log becomes one of the history's problems, and the rest is read. */
#ifndef LOG_READ_READER_H
#define LOG_READ_READER_H

#include "log/read/history.h"
#include "log/settings/options.h"

/* All zero shows everything. */
struct history_filter {
    struct kernel_filter kernels;
    uint32_t rules; /* a bit for each enum rule_id */
    bool hide_errors, hide_warnings;
};

struct reader;

/* `filter` may be NULL. NULL if memory has run out. */
struct reader *reader_create(const struct history_filter *filter);
/* A log, or the logs under a folder; "-" is stdin. A process with no summary is completed from its flight ring. */
void reader_add_path(struct reader *reader, const char *path);
/* A log in memory. It opens no file. */
void reader_add_memory(struct reader *reader, const void *bytes, size_t size_bytes);
/* Call once. The history lives as long as the reader. NULL if memory ran out while reading. */
const struct history *reader_finish(struct reader *reader);
void reader_free(struct reader *reader);

#endif
