#include "base/table.h"

enum { FIRST_CAPACITY = 16 };

static struct table_entry *entry_for(const struct table *table, uint64_t key)
{
    size_t at = hash_mix(0, key) & (table->capacity - 1);
    while (table->entries[at].value && table->entries[at].key != key)
        at = (at + 1) & (table->capacity - 1);
    return &table->entries[at];
}

void *table_get(const struct table *table, uint64_t key)
{
    return table->capacity ? entry_for(table, key)->value : NULL;
}

void table_put(struct table *table, struct arena *arena, uint64_t key, void *value)
{
    if (2 * table->count >= table->capacity) {
        struct table larger = {.count = table->count,
                               .capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY};
        larger.entries = ARENA_NEW(arena, struct table_entry, larger.capacity);
        for (size_t i = 0; i < table->capacity; i++)
            if (table->entries[i].value)
                *entry_for(&larger, table->entries[i].key) = table->entries[i];
        *table = larger;
    }
    struct table_entry *entry = entry_for(table, key);
    table->count += !entry->value;
    *entry = (struct table_entry){key, value};
}
