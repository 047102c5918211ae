#include "engine/front/ptx/names.h"

#define uthash_malloc(size_bytes) arena_array(arena, (size_bytes), 1)
#define uthash_free(pointer, size_bytes) ((void)0)
/* Most names are registers of a few characters, for which FNV is the quickest. */
#define HASH_FUNCTION HASH_FNV
#include <uthash.h>

struct names {
    UT_hash_handle hh;
    void *value;
};

void *names_find(const struct names *table, const void *name, size_t length)
{
    const struct names *entry;
    HASH_FIND(hh, table, name, length, entry);
    return entry ? entry->value : NULL;
}

void **names_slot(struct names **table, struct arena *arena, const void *name, size_t length)
{
    struct names *entry;
    HASH_FIND(hh, *table, name, length, entry);
    if (!entry) {
        entry = ARENA_NEW(arena, struct names, 1);
        HASH_ADD_KEYPTR(hh, *table, name, length, entry);
    }
    return &entry->value;
}
