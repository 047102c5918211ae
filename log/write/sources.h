/* The source lines round a finding's sites. One thread at a time. */
#ifndef LOG_WRITE_SOURCES_H
#define LOG_WRITE_SOURCES_H

#include "base/arena.h"
#include "log/records/records.h"

/* The text of programs compiled at run time, which has no file. Zero-initialise. */
struct sources {
    struct arena arena;
    struct remembered_source *newest;
};

/* Copies the text, while the copies together are under a limit. */
void sources_remember(struct sources *sources, const char *path, const char *text);
/* Leaves out what it cannot find. */
void sources_add_excerpts(const struct sources *sources, struct diagnostic *diagnostic, struct arena *arena);

#endif
