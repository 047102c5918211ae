/* Adding to the verdict cache, and keeping it within bounds. */
#include "preload/cache/entry.h"
#include "preload/process/threads.h"

#include <stdlib.h>

enum { CACHE_BYTES = 16 << 20, PATTERNS_PER_KERNEL = 8, ENTRIES_PER_KEY = 4 };

/* How much of the arguments a key holds. */
enum detail { DETAIL_LEAST, DETAIL_WHOLE_POINTERS, DETAIL_ALL };

struct entry *_Atomic cache_buckets[1 << CACHE_BUCKET_BITS];

static size_t held_bytes;
static uint64_t last_pattern_serial;

struct cached_findings *cached_findings_retain(struct cached_findings *findings)
{
    if (findings)
        findings->references++;
    return findings;
}

void cached_findings_release(struct cached_findings *findings)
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
        if (use > ARGUMENT_BASE || (use == ARGUMENT_BASE && detail == DETAIL_WHOLE_POINTERS))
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

/* Patterns live as long as their function, in its arena. */
static struct pattern *add_pattern(struct function *function, const struct pattern *wanted)
{
    struct pattern *pattern =
        arena_copy(&function->arena, wanted, sizeof *wanted + wanted->count * sizeof *wanted->chunks);
    if (pattern) {
        pattern->serial = ++last_pattern_serial;
        pattern->likely = cache_buckets;
        pattern->next = function->patterns;
        function->patterns = pattern;
    }
    return pattern;
}

/* NULL if memory has run out. Each pattern slows every search, so past a few, one of all the bits serves the rest. */
static struct pattern *pattern_for(struct function *function, const struct rehearsal *rehearsal, enum detail detail)
{
    struct pattern *wanted = make_pattern(function, rehearsal, detail), *known = function->patterns;
    if (!wanted)
        return NULL;
    size_t count = 0;
    for (; known; known = known->next, count++)
        if (known->count == wanted->count &&
            memcmp(known->chunks, wanted->chunks, known->count * sizeof *known->chunks) == 0)
            break;
    if (!known)
        known = count < PATTERNS_PER_KERNEL || detail == DETAIL_ALL ? add_pattern(function, wanted)
                                                                    : pattern_for(function, rehearsal, DETAIL_ALL);
    free(wanted);
    return known;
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
                                const struct conditions *conditions, const struct launch_verdict *verdict)
{
    static const struct rehearsal no_conditions = {0};
    uint64_t generation = conditions->is_single_use ? NEVER_HOLDS : conditions->generation;
    const struct rehearsal *rehearsal = conditions->rehearsal && !generation ? conditions->rehearsal : &no_conditions;
    struct entry *entry =
        malloc(sizeof *entry + pattern->count * sizeof(chunk) + rehearsal->pointer_count * sizeof(struct pointer_span) +
               rehearsal->pinned_count * sizeof(struct pin));
    if (!entry)
        return NULL;
    *entry = (struct entry){
        .pattern_serial = pattern->serial,
        .key = *key,
        .verdict = *verdict,
        .generation = generation,
        .attribute_generation = conditions->attribute_generation,
        .residency = conditions->residency,
        .spans = (struct pointer_span *)(entry->values + pattern->count),
        .is_conditional = generation || rehearsal->pinned_count,
    };
    if (conditions->is_single_use) {
        entry->verdict.findings = NULL;
        entry->verdict.effects = NULL;
    }
    verdict_retain(&entry->verdict);
    for (size_t i = 0; i < pattern->count; i++)
        entry->values[i] = masked_arguments(&pattern->chunks[i], arguments);
    add_spans(entry, rehearsal, arguments);
    return entry;
}

static size_t entry_bytes(const struct entry *entry)
{
    const struct cached_findings *findings = entry->verdict.findings;
    return (size_t)((const char *)entry->end - (const char *)entry) + (findings ? findings->arena.held_bytes : 0) +
           effects_held_bytes(entry->verdict.effects);
}

static void discard(struct entry *entry)
{
    assert(held_bytes >= entry_bytes(entry));
    held_bytes -= entry_bytes(entry);
    verdict_release(&entry->verdict);
    free(entry);
}

/* Simpler than evicting by age, and as good: what is still in use is rehearsed once more. */
static void empty(void)
{
    static struct entry *unlinked[COUNT_OF(cache_buckets)];
    for (size_t i = 0; i < COUNT_OF(cache_buckets); i++)
        unlinked[i] = atomic_exchange(&cache_buckets[i], NULL);
    rcu_synchronize();
    for (size_t i = 0; i < COUNT_OF(cache_buckets); i++)
        for (struct entry *entry = unlinked[i], *next; entry; entry = next) {
            next = entry->next;
            discard(entry);
        }
}

/* If this key already has ENTRIES_PER_KEY entries, the link to the oldest of them; else NULL. */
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
        rcu_synchronize();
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
               const struct conditions *conditions, const struct launch_verdict *verdict)
{
    assert(function_is_locked(function));
    process_lock();
    struct pattern *pattern =
        pattern_for(function, conditions->rehearsal,
                    conditions->generation || conditions->needs_whole_pointers ? DETAIL_WHOLE_POINTERS : DETAIL_LEAST);
    /* Tensors cut from one pool share a key, and would evict each other. Their whole addresses tell them apart. */
    if (pattern && !conditions->is_single_use && crowded(pattern, key, arguments))
        pattern = pattern_for(function, conditions->rehearsal, DETAIL_WHOLE_POINTERS);
    struct entry *entry = pattern ? make_entry(pattern, key, arguments, conditions, verdict) : NULL;
    if (entry)
        insert(entry, pattern, arguments);
    process_unlock();
}

uint64_t cache_find_record(const struct function *function, const union shape_key *key, const uint64_t *arguments,
                           uint64_t digest)
{
    uint64_t record = 0;
    process_lock();
    for (const struct pattern *pattern = function->patterns; pattern; pattern = pattern->next)
        for (const struct entry *entry = *cache_bucket(pattern, key, arguments); entry; entry = entry->next)
            if (entry->verdict.digest == digest && entry_has_key(entry, pattern, key, arguments))
                record = entry->verdict.flight.launch;
    process_unlock();
    return record;
}
