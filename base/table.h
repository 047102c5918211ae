/* A hash table from 64-bit keys to pointers, in an arena that has an escape. Zero-initialise it. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include <stdint.h>

#include "base/arena.h"

struct table {
    struct table_entry {
        uint64_t key;
        void *value; /* NULL: the entry is free */
    } * entries;
    size_t count, capacity;
};

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

void *table_get(const struct table *table, uint64_t key);
/* Adds or replaces. `value` is not NULL. */
void table_put(struct table *table, struct arena *arena, uint64_t key, void *value);

#endif
