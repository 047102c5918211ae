#include "preload/cache/store.h"

#include "base/table.h"
#include "preload/cache/disk.h"

#include <link.h>

/* Past this, the process neither reads nor writes more verdicts. */
enum { MOST_HELD_BYTES = 32 << 20 };
/* Each pattern slows every search, and entries with one key differ only in the device's data. */
enum { MOST_PATTERNS = 16, MOST_PER_KEY = 16 };

struct held_entry {
    struct digest key;
    struct span bytes;
    const struct held_entry *older; /* of those with the same low half of the key */
    unsigned count;                 /* with those */
};

/* A kernel's file, in its function's arena. */
struct stored_verdicts {
    struct digest name;
    struct arena *arena;
    struct span patterns[MOST_PATTERNS];
    size_t pattern_count, size_bytes;
    struct table by_key;
};

static _Atomic size_t held_bytes;

/* The linker's hash of this library; empty if it has none. */
static struct span build_id(void)
{
    extern const uint8_t start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)start;
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)(start + header->e_phoff);
    for (const ElfW(Phdr) *segment = segments; segment < segments + header->e_phnum; segment++)
        for (size_t at = 0; segment->p_type == PT_NOTE && at < segment->p_filesz;) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(start + segment->p_offset + at);
            const size_t name_bytes = (note->n_namesz + 3) & ~3U;
            if (note->n_type == NT_GNU_BUILD_ID)
                return (struct span){(const uint8_t *)(note + 1) + name_bytes, note->n_descsz};
            at += sizeof *note + name_bytes + ((note->n_descsz + 3) & ~3U);
        }
    return (struct span){0};
}

/* Returns whether there was room for it. */
static bool hold(struct stored_verdicts *stored, struct span entry)
{
    struct span pattern;
    struct digest key;
    size_t index = 0;
    stored->size_bytes += entry.size_bytes;
    held_bytes += entry.size_bytes;
    if (!portable_head(entry, &pattern, &key))
        return false;
    while (index < stored->pattern_count && (stored->patterns[index].size_bytes != pattern.size_bytes ||
                                             memcmp(stored->patterns[index].at, pattern.at, pattern.size_bytes) != 0))
        index++;
    const struct held_entry *older = table_get(&stored->by_key, key.low);
    if (index == MOST_PATTERNS || (older && older->count == MOST_PER_KEY))
        return false;
    stored->patterns[index] = pattern;
    stored->pattern_count += index == stored->pattern_count;
    struct held_entry *held = ARENA_NEW(stored->arena, struct held_entry, 1);
    *held = (struct held_entry){key, entry, older, older ? older->count + 1 : 1};
    table_put(&stored->by_key, stored->arena, key.low, held);
    return true;
}

/* Processes that run side by side add the same entries. */
static void hold_if_new(void *context, struct span entry)
{
    struct stored_verdicts *stored = context;
    struct span pattern;
    struct digest key;
    const struct held_entry *held = portable_head(entry, &pattern, &key) ? table_get(&stored->by_key, key.low) : NULL;
    while (held &&
           (held->bytes.size_bytes != entry.size_bytes || memcmp(held->bytes.at, entry.at, entry.size_bytes) != 0))
        held = held->older;
    if (!held)
        hold(stored, entry);
}

static bool is_stored_kind(const struct rehearsal_options *options)
{
    return !options->survey && !options->post_mortem && !options->probe_witness && disk_is_usable();
}

static void load(struct function *function)
{
    const struct span build = build_id();
    if (function->stored || !build.size_bytes || held_bytes > MOST_HELD_BYTES)
        return;
    struct stored_verdicts *stored = function->stored = ARENA_NEW(&function->arena, struct stored_verdicts, 1);
    *stored = (struct stored_verdicts){kernel_digest(function->kernel), .arena = &function->arena};
    digest_add(&stored->name, build.at, build.size_bytes);
    disk_read(stored->name, stored->arena, hold_if_new, stored);
}

static bool search(struct function *function, const struct question *question, struct arena *arena,
                   struct rehearsal *rehearsal)
{
    load(function);
    for (size_t i = 0; function->stored && i < function->stored->pattern_count; i++) {
        struct portable_key key;
        if (!portable_key(question, function->stored->patterns[i], arena, &key))
            continue;
        for (const struct held_entry *held = table_get(&function->stored->by_key, key.digest.low); held;
             held = held->older)
            if (digests_are_equal(held->key, key.digest) &&
                portable_unpack(question, &key, held->bytes, arena, rehearsal))
                return true;
    }
    return false;
}

bool store_recall(struct function *function, const struct question *question, struct arena *arena,
                  struct rehearsal *rehearsal)
{
    jmp_buf full;
    volatile bool is_found = false;
    assert(function_is_locked(function));
    function->arena.escape = arena->escape = &full;
    if (!setjmp(full))
        is_found = is_stored_kind(question->options) && search(function, question, arena, rehearsal);
    function->arena.escape = arena->escape = NULL;
    return is_found;
}

static void keep(struct stored_verdicts *stored, const struct question *question, const struct rehearsal *rehearsal,
                 struct arena *scratch)
{
    struct span entry = portable_pack(question, rehearsal, scratch);
    if (!entry.size_bytes)
        return;
    entry.at = arena_copy(stored->arena, entry.at, entry.size_bytes);
    if (hold(stored, entry))
        disk_append(stored->name, entry);
}

void store_keep(struct function *function, const struct question *question, const struct rehearsal *rehearsal,
                struct arena *scratch)
{
    jmp_buf full;
    assert(function_is_locked(function));
    /* A kernel with endless new shapes gets one file's worth. */
    if (!function->stored || function->stored->size_bytes > 2 * DISK_FILE_BYTES || held_bytes > MOST_HELD_BYTES ||
        !is_stored_kind(question->options))
        return;
    function->arena.escape = scratch->escape = &full;
    if (!setjmp(full))
        keep(function->stored, question, rehearsal, scratch);
    function->arena.escape = scratch->escape = NULL;
}
