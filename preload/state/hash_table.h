/* uthash, told never to end the process. If memory runs out an item is not added, which HASH_HOLDS reveals. */
#ifndef PRELOAD_STATE_HASH_TABLE_H
#define PRELOAD_STATE_HASH_TABLE_H

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define HASH_HOLDS(item) ((item)->hh.tbl != NULL)

#endif
