/* Adding to the verdict cache, and keeping it within bounds. */
#include "preload/cache_entry.h"
#include "preload/process.h"
#include "preload/threads.h"

#include <stdlib.h>

enum { CACHE_BYTES = 16 << 20, PATTERNS_PER_KERNEL = 8, ENTRIES_PER_KEY = 4 };

/* How much of the arguments a key holds. */
enum detail { DETAIL_LEAST, DETAIL_WHOLE_POINTERS, DETAIL_ALL };

struct entry *_Atomic cache_buckets[1 << CACHE_BUCKET_BITS];

static size_t held_bytes;
static _Atomic uint64_t last_pattern_serial;

struct findings *findings_retain(struct findings *findings)
{
    if (findings)
        findings->references++;
    return findings;
}

void findings_release(struct findings *findings)
{
    if (!findings || --findings->references)
        return;
    arena_release(&findings->arena);
    function_release(findings->function);
    free(findings);
}

static void fill_mask(const struct function *function, const struct rehearsal *rehearsal, enum detail detail,
                      uint8_t *mask)
{
    if (detail == DETAIL_ALL || !rehearsal->argument_use) {
        for (uint32_t i = 0; i < function->parameter_count; i++)
            memset(mask + function->parameters[i].offset, UINT8_MAX, function->parameters[i].size_bytes);
        return;
    }
    for (uint32_t i = 0; i < function->argument_bytes; i++) {
        uint8_t use = rehearsal->argument_use[i];
        if (use == ARGUMENT_VALUE || (use == ARGUMENT_BASE && detail == DETAIL_WHOLE_POINTERS))
            mask[i] = UINT8_MAX;
    }
    for (size_t i = 0; i < rehearsal->pointer_count; i++)
        mask[rehearsal->pointers[i].argument_offset] |= POINTER_LOW_BITS;
}

static struct pattern *make_pattern(const struct function *function, const struct rehearsal *rehearsal,
                                    enum detail detail)
{
    size_t count = rehearsal ? (function->argument_bytes + sizeof(chunk) - 1) / sizeof(chunk) : 0;
    chunk *mask = calloc(count + 1, sizeof *mask);
    struct pattern *pattern = mask ? calloc(1, sizeof *pattern + count * sizeof *pattern->chunks) : NULL;
    if (pattern && rehearsal)
        fill_mask(function, rehearsal, detail, (uint8_t *)mask);
    for (size_t i = 0; pattern && i < count; i++)
        if (mask[i][0] | mask[i][1])
            pattern->chunks[pattern->count++] = (struct masked_chunk){mask[i], i * sizeof(chunk)};
    free(mask);
    return pattern;
}

/* NULL if memory has run out. Every pattern costs each search, so a kernel with too many gets one for all the rest. */
static struct pattern *pattern_for(struct function *function, const struct rehearsal *rehearsal, enum detail detail)
{
    for (;; detail = DETAIL_ALL) {
        struct pattern *wanted = make_pattern(function, rehearsal, detail);
        if (!wanted)
            return NULL;
        size_t count = 0;
        struct pattern *known = function->patterns;
        for (; known; known = known->next, count++)
            if (known->count == wanted->count &&
                memcmp(known->chunks, wanted->chunks, known->count * sizeof *known->chunks) == 0)
                break;
        if (!known && (count < PATTERNS_PER_KERNEL || detail == DETAIL_ALL)) {
            wanted->serial = ++last_pattern_serial;
            wanted->likely = cache_buckets;
            wanted->next = function->patterns;
            function->patterns = wanted;
            return wanted;
        }
        free(wanted);
        if (known)
            return known;
    }
}

void cache_free_patterns(struct function *function)
{
    for (struct pattern *pattern = function->patterns, *next; pattern; pattern = next) {
        next = pattern->next;
        free(pattern);
    }
}

static void add_spans(struct entry *entry, const struct rehearsal *rehearsal, const uint64_t *arguments)
{
    struct pointer_span *span = entry->spans;
    for (const struct pointer_use *use = rehearsal->pointers; use < rehearsal->pointers + rehearsal->pointer_count;
         use++) {
        *span = (struct pointer_span){
            .argument_offset = use->argument_offset,
            .pointer = argument_pointer(arguments, use->argument_offset),
            .lowest = use->lowest,
            .end = use->end,
            .room_below = use->lowest < 0 ? -(uint64_t)use->lowest : 0,
            .room_above = use->end > 0 ? (uint64_t)use->end : 1,
        };
        for (const struct pointer_span *earlier = entry->spans; earlier < span; earlier++)
            entry->has_overlaps |= spans_overlap(earlier, earlier->pointer, span, span->pointer);
        span++;
    }
    entry->pins = (struct pin *)span;
    for (size_t i = 0; i < rehearsal->pinned_count; i++)
        entry->pins[i] =
            (struct pin){rehearsal->pinned[i].base, rehearsal->pinned[i].base + rehearsal->pinned[i].size_bytes};
    entry->end = entry->pins + rehearsal->pinned_count;
}

static struct entry *make_entry(const struct pattern *pattern, const union shape_key *key, const uint64_t *arguments,
                                const struct basis *basis, const struct ruling *ruling)
{
    static const struct rehearsal no_conditions = {0};
    uint64_t generation = basis->is_for_once ? NEVER_HOLDS : basis->generation;
    const struct rehearsal *rehearsal = basis->rehearsal && !generation ? basis->rehearsal : &no_conditions;
    struct entry *entry =
        malloc(sizeof *entry + pattern->count * sizeof(chunk) + rehearsal->pointer_count * sizeof(struct pointer_span) +
               rehearsal->pinned_count * sizeof(struct pin));
    if (!entry)
        return NULL;
    *entry = (struct entry){
        .pattern_serial = pattern->serial,
        .key = *key,
        .ruling = *ruling,
        .generation = generation,
        .attribute_generation = basis->attribute_generation,
        .fit = basis->fit,
        .spans = (struct pointer_span *)(entry->values + pattern->count),
        .is_conditional = generation || rehearsal->pinned_count,
    };
    entry->ruling.findings = basis->is_for_once ? NULL : findings_retain(ruling->findings);
    for (size_t i = 0; i < pattern->count; i++)
        entry->values[i] = masked_arguments(&pattern->chunks[i], arguments);
    add_spans(entry, rehearsal, arguments);
    return entry;
}

static size_t entry_bytes(const struct entry *entry)
{
    const struct findings *findings = entry->ruling.findings;
    return (size_t)((const char *)entry->end - (const char *)entry) + (findings ? findings->arena.held_bytes : 0);
}

static void discard(struct entry *entry)
{
    held_bytes -= entry_bytes(entry);
    findings_release(entry->ruling.findings);
    free(entry);
}

/* Simpler than evicting by age, and as good: what is still in use is rehearsed once more. */
static void empty(void)
{
    static struct entry *unlinked[COUNT_OF(cache_buckets)];
    for (size_t i = 0; i < COUNT_OF(cache_buckets); i++)
        unlinked[i] = atomic_exchange(&cache_buckets[i], NULL);
    threads_await_readers();
    for (size_t i = 0; i < COUNT_OF(cache_buckets); i++)
        for (struct entry *entry = unlinked[i], *next; entry; entry = next) {
            next = entry->next;
            discard(entry);
        }
}

/* The link to the oldest entry with this key, if the key has all that it may have; else NULL. */
static struct entry *_Atomic *crowded(const struct pattern *pattern, const union shape_key *key,
                                      const uint64_t *arguments)
{
    size_t count = 0;
    for (struct entry *_Atomic *link = cache_bucket(pattern, key, arguments); *link; link = &(*link)->next)
        if (entry_has_key(*link, pattern, key, arguments) && ++count == ENTRIES_PER_KEY)
            return link;
    return NULL;
}

static void insert(struct entry *entry, struct pattern *pattern, const uint64_t *arguments)
{
    struct entry *_Atomic *link = crowded(pattern, &entry->key, arguments);
    if (link) {
        struct entry *oldest = *link;
        *link = oldest->next;
        threads_await_readers();
        discard(oldest);
    }
    if (held_bytes + entry_bytes(entry) > CACHE_BYTES)
        empty();
    held_bytes += entry_bytes(entry);
    link = cache_bucket(pattern, &entry->key, arguments);
    entry->next = *link;
    *link = entry;
    pattern->likely = link;
}

void cache_add(struct function *function, const union shape_key *key, const uint64_t *arguments,
               const struct basis *basis, const struct ruling *ruling)
{
    process_lock();
    struct pattern *pattern =
        pattern_for(function, basis->rehearsal, basis->generation ? DETAIL_WHOLE_POINTERS : DETAIL_LEAST);
    /* Tensors cut from one pool differ only in their room. Their addresses tell them apart without a long search. */
    if (pattern && !basis->is_for_once && crowded(pattern, key, arguments))
        pattern = pattern_for(function, basis->rehearsal, DETAIL_WHOLE_POINTERS);
    struct entry *entry = pattern ? make_entry(pattern, key, arguments, basis, ruling) : NULL;
    if (entry)
        insert(entry, pattern, arguments);
    process_unlock();
}

uint64_t cache_recall(const struct function *function, const union shape_key *key, const uint64_t *arguments,
                      uint64_t digest)
{
    uint64_t record = 0;
    process_lock();
    for (const struct pattern *pattern = function->patterns; pattern; pattern = pattern->next)
        for (const struct entry *entry = *cache_bucket(pattern, key, arguments); entry; entry = entry->next)
            if (entry->ruling.digest == digest && entry_has_key(entry, pattern, key, arguments))
                record = entry->ruling.flight.launch;
    process_unlock();
    return record;
}
