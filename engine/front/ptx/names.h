/* Tables from names to pointers, kept in an arena that has an escape. An empty table is NULL. */
#ifndef ENGINE_FRONT_PTX_NAMES_H
#define ENGINE_FRONT_PTX_NAMES_H

#include "base/arena.h"

struct names;

/* NULL if the name has no value. */
void *names_find(const struct names *table, const void *name, size_t length);
/* The place of the name's value, which starts as NULL. The name's bytes must outlive the table. */
void **names_slot(struct names **table, struct arena *arena, const void *name, size_t length);

#endif
