/*
 * The files of the cache on disk. Each is a list of entries that any of the user's processes may add to. An entry has a
 * checksum that includes its file's name, so one that is torn, damaged or out of place is never returned.
 */
#ifndef PRELOAD_CACHE_DISK_H
#define PRELOAD_CACHE_DISK_H

#include "engine/engine.h"

/* A file that would grow past this starts anew. */
enum { DISK_FILE_BYTES = 2 << 20 };

/* False if the user has switched the cache off, or its folder cannot be used. */
bool disk_is_usable(void);
/* Gives each whole entry of a file, in memory of the arena, which has an escape. A damaged file is removed. */
void disk_read(struct digest name, struct arena *arena, void (*visit)(void *context, struct span entry), void *context);
/* Now and then it also removes the files that were used longest ago, to keep to the size limit. */
void disk_append(struct digest name, struct span entry);

#endif
