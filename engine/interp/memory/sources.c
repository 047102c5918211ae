/* Two copies of the same bytes agree only if nothing has written those bytes in between. */
#include "engine/interp/memory/access.h"

enum { WORD_BYTES = 4, CHUNK_WORDS = 4 };

static uint64_t memory_key(const struct warp *warp, const struct cta *cta)
{
    return cta ? hash_mix(warp->cluster->id + 1, cta->rank + 1) : 0;
}

uint64_t source_as_of_now(struct warp *warp, const struct cta *cta, uint64_t address, uint32_t size_bytes,
                          uint64_t source)
{
    struct group *group = warp->cluster->group;
    const uint64_t memory = memory_key(warp, cta);
    if (!group->follows_taint || !source)
        return 0;
    for (uint64_t word = address / WORD_BYTES; word * WORD_BYTES < address + size_bytes; word++) {
        uint32_t *writes = table_get(&group->copied, memory + word / CHUNK_WORDS);
        if (!writes)
            table_put(&group->copied, &group->arena, memory + word / CHUNK_WORDS,
                      writes = ARENA_NEW(&group->arena, uint32_t, CHUNK_WORDS));
        if (writes[word % CHUNK_WORDS])
            source = hash_mix(source, writes[word % CHUNK_WORDS]);
    }
    return (source + memory) | 1;
}

void source_note_write(const struct access *access, uint64_t address, uint32_t size_bytes)
{
    if (access->space != PTX_GLOBAL && access->space != PTX_SHARED)
        return;
    const uint64_t memory = memory_key(access->warp, access->space == PTX_SHARED ? access->cta : NULL);
    for (uint64_t word = address / WORD_BYTES; word * WORD_BYTES < address + size_bytes; word++) {
        uint32_t *writes = table_get(&access->warp->cluster->group->copied, memory + word / CHUNK_WORDS);
        if (writes)
            writes[word % CHUNK_WORDS]++;
    }
}
