#include "engine/interp/memory/chunks.h"

#include <string.h>

enum { CHUNK_BYTES = 16, MOST_PAGES = 256, MOST_SETS = 4096 };

static uint64_t hash_of(struct chunk_key key)
{
    return hash_mix(hash_mix(key.site, key.shape), key.descriptor);
}

const struct chunk_set *chunks_recall(const struct cluster *cluster, struct chunk_key key)
{
    const struct chunk_set *set = HAS_FAST_PATHS ? table_get(&cluster->worker->chunk_sets, hash_of(key)) : NULL;
    return set && memcmp(&set->key, &key, sizeof key) == 0 ? set : NULL;
}

const struct chunk_set *chunks_remember(struct cluster *cluster, struct chunk_key key, const uint32_t *chunks,
                                        size_t count)
{
    struct worker *worker = cluster->worker;
    uint64_t pages[MOST_PAGES] = {0};
    if (!worker->newest_chunks)
        worker->newest_chunks =
            arena_array(&worker->arena, 1, sizeof(struct chunk_set) + MOST_PAGES * sizeof(struct chunk_page));
    struct chunk_set *set = worker->newest_chunks;
    *set = (struct chunk_set){key, .count = (uint32_t)count};
    for (size_t i = 0; i < count; i++) {
        /* One that lies beyond any shared memory keeps the set from being read. */
        pages[chunks[i] / CHUNK_PAGE_BYTES % MOST_PAGES] |= UINT64_C(1) << chunks[i] % CHUNK_PAGE_BYTES / CHUNK_BYTES;
        set->highest = chunks[i] > set->highest ? chunks[i] : set->highest;
    }
    for (uint32_t page = 0; page < MOST_PAGES && page <= set->highest / CHUNK_PAGE_BYTES; page++)
        if (pages[page])
            set->pages[set->page_count++] = (struct chunk_page){page * CHUNK_PAGE_BYTES, pages[page]};
    if (worker->chunk_sets.count < MOST_SETS && !table_get(&worker->chunk_sets, hash_of(key)))
        table_put(&worker->chunk_sets, &worker->arena, hash_of(key),
                  arena_copy(&worker->arena, set, sizeof *set + set->page_count * sizeof *set->pages));
    return set;
}

void chunks_touch(const struct access *access, const struct chunk_set *set)
{
    const struct cluster *cluster = access->warp->cluster;
    cluster->observer->on_chunks(cluster->observed, access, set->pages, set->page_count);
}
