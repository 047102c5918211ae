#include "log/write/dedup.h"

#include "log/common/text.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct dedup_entry {
    uint64_t key;
    uint32_t uses;
    const struct launch_record *kernel;
    UT_hash_handle hh;
};

static struct dedup_entry *find(const struct dedup *dedup, uint64_t key)
{
    struct dedup_entry *entry;
    HASH_FIND(hh, dedup->entries, &key, sizeof key, entry);
    return entry;
}

/* NULL if memory has run out. */
static struct dedup_entry *find_or_add(struct dedup *dedup, uint64_t key)
{
    struct dedup_entry *entry = find(dedup, key);
    if (!entry && (entry = ARENA_NEW(&dedup->arena, struct dedup_entry, 1))) {
        entry->key = key;
        HASH_ADD(hh, dedup->entries, key, sizeof key, entry);
    }
    return entry;
}

bool dedup_note_once(struct dedup *dedup, uint64_t key)
{
    if (find(dedup, key))
        return false;
    find_or_add(dedup, key);
    return true;
}

enum novelty dedup_note_finding(struct dedup *dedup, const struct diagnostic *diagnostic)
{
    uint64_t key = hash_text(diagnostic_cause(diagnostic), diagnostic->label);
    struct dedup_entry *cause = find_or_add(dedup, key);
    if (!cause)
        return NOVELTY_CAUSE;
    uint64_t instance = hash_text(hash_number(key, diagnostic->launch), diagnostic->finding.message);
    if (cause->uses == SHAPES_SAID_FOR_A_CAUSE || !dedup_note_once(dedup, instance))
        return NOVELTY_NONE;
    return cause->uses++ ? NOVELTY_SHAPE : NOVELTY_CAUSE;
}

static const struct launch_record *copy_kernel(struct arena *arena, const struct launch_record *launch)
{
    struct launch_record kernel = {
        .kernel = arena_text(arena, launch->kernel),
        .parameters = arena_copy(arena, launch->parameters, launch->parameter_count * sizeof *launch->parameters),
        .parameter_count = launch->parameter_count};
    return kernel.kernel && kernel.parameters ? arena_copy(arena, &kernel, sizeof kernel) : NULL;
}

void dedup_note_launch(struct dedup *dedup, const struct launch_record *launch)
{
    struct dedup_entry *named = find_or_add(dedup, hash_text(launch->parameter_count, launch->kernel));
    struct dedup_entry *numbered = find_or_add(dedup, hash_number(0, launch->id));
    if (named && !named->kernel)
        named->kernel = copy_kernel(&dedup->arena, launch);
    if (named && numbered)
        numbered->kernel = named->kernel;
}

const struct launch_record *dedup_kernel_of(const struct dedup *dedup, uint64_t launch)
{
    const struct dedup_entry *numbered = find(dedup, hash_number(0, launch));
    return numbered ? numbered->kernel : NULL;
}
