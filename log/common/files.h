/* Paths, which are PATH_MAX bytes, and files that are read whole. */
#ifndef LOG_COMMON_FILES_H
#define LOG_COMMON_FILES_H

#include "engine/engine.h"

#include <limits.h>

/* False, with errno set, if the result is too long. */
bool path_format(char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Makes the folders that lead to `path`, or returns false with errno set. */
bool path_make_parents(const char *path, unsigned mode);
bool path_has_suffix(const char *path, const char *suffix);

/* Maps a file for reading. Returns what is wrong, or NULL. */
const char *file_map(const char *path, struct span *contents);
void file_unmap(struct span contents);

#endif
