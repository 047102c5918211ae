/* The inside of the verdict cache, shared by search.c and cache.c. */
#ifndef PRELOAD_CACHE_ENTRY_H
#define PRELOAD_CACHE_ENTRY_H

#include "preload/cache/cache.h"

enum { CACHE_BUCKET_BITS = 15 };

/* Keys are compared 16 bytes at a time. */
typedef uint64_t chunk __attribute__((vector_size(16), aligned(8), may_alias));

struct masked_chunk {
    chunk mask;
    size_t offset;
};

struct pattern {
    struct pattern *next;
    uint64_t serial; /* stands for the kernel too, and is never used again */
    /* The bucket of its newest entry. It is tried before any hashing, as most kernels have one shape. */
    struct entry *_Atomic *_Atomic likely;
    size_t count;
    struct masked_chunk chunks[];
};

/* A base pointer, and the bytes round it that the kernel may touch. Even with no bytes, it must lie in an allocation.
 */
struct pointer_span {
    uint64_t argument_offset;
    uint64_t pointer; /* as rehearsed */
    int64_t lowest, end;
    uint64_t room_below, room_above; /* what its allocation must have on either side of it */
};

/* An allocation that the kernel reaches otherwise than by a base pointer, so that it must stay exactly as it was. */
struct pin {
    uint64_t base, end;
};

struct entry {
    struct entry *_Atomic next;
    uint64_t pattern_serial;
    union shape_key key;
    struct launch_verdict verdict;
    uint64_t generation; /* 0 if any will do */
    _Atomic uint64_t attribute_generation;
    /* `values`, the spans and the pins follow each other in memory, so each list ends where the next begins. */
    struct pointer_span *spans;
    struct pin *pins;
    const void *end;
    bool is_conditional; /* on a generation or on pins */
    bool has_overlaps;
    struct residency residency;
    chunk values[]; /* one for each of the pattern's */
};

/* The generation of a single-use entry: allocations_generation never reaches it. */
#define NEVER_HOLDS UINT64_MAX

extern HIDDEN struct entry *_Atomic cache_buckets[1 << CACHE_BUCKET_BITS];

static inline chunk masked_arguments(const struct masked_chunk *masked, const uint64_t *arguments)
{
    return *(const chunk *)((const uint8_t *)arguments + masked->offset) & masked->mask;
}

static inline uint64_t hash_chunk(uint64_t hash, chunk value)
{
    return ((hash << 32 | hash >> 32) + value[0]) * HASH_MULTIPLIER + value[1];
}

static inline struct entry *_Atomic *cache_bucket(const struct pattern *pattern, const union shape_key *key,
                                                  const uint64_t *arguments)
{
    const chunk *shape = (const chunk *)key->words;
    uint64_t hash = hash_chunk(hash_chunk(pattern->serial, shape[0]), shape[1]);
    for (size_t i = 0; i < pattern->count; i++)
        hash = hash_chunk(hash, masked_arguments(&pattern->chunks[i], arguments));
    return &cache_buckets[(hash ^ hash >> 32) * HASH_MULTIPLIER >> (64 - CACHE_BUCKET_BITS)];
}

static inline bool entry_has_key(const struct entry *entry, const struct pattern *pattern, const union shape_key *key,
                                 const uint64_t *arguments)
{
    _Static_assert(sizeof *key == 3 * sizeof(chunk), "the whole shape is compared");
    if (entry->pattern_serial != pattern->serial)
        return false;
    const chunk *ours = (const chunk *)entry->key.words, *theirs = (const chunk *)key->words;
    chunk difference = (ours[0] ^ theirs[0]) | (ours[1] ^ theirs[1]) | (ours[2] ^ theirs[2]);
    const struct masked_chunk *masked = pattern->chunks;
    for (const chunk *value = entry->values; (const void *)value != entry->spans; value++)
        difference |= masked_arguments(masked++, arguments) ^ *value;
    return !(difference[0] | difference[1]);
}

static inline bool spans_overlap(const struct pointer_span *a, uint64_t at_a, const struct pointer_span *b,
                                 uint64_t at_b)
{
    return at_a + (uint64_t)a->lowest < at_b + (uint64_t)b->end && at_b + (uint64_t)b->lowest < at_a + (uint64_t)a->end;
}

#endif
