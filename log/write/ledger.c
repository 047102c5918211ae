#include "log/write/ledger.h"

#include "log/common/text.h"

#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct ledger_entry {
    uint64_t key;
    uint32_t uses;
    const struct launch_record *kernel;
    UT_hash_handle hh;
};

struct ledger_shape {
    uint64_t launch;
    const struct launch_record *kernel;
};

static struct ledger_entry *find(const struct ledger *ledger, uint64_t key)
{
    struct ledger_entry *entry;
    HASH_FIND(hh, ledger->entries, &key, sizeof key, entry);
    return entry;
}

/* NULL if memory has run out. */
static struct ledger_entry *find_or_add(struct ledger *ledger, uint64_t key)
{
    struct ledger_entry *entry = find(ledger, key);
    if (!entry && (entry = ARENA_NEW(&ledger->arena, struct ledger_entry, 1))) {
        entry->key = key;
        HASH_ADD(hh, ledger->entries, key, sizeof key, entry);
    }
    return entry;
}

bool ledger_note_once(struct ledger *ledger, uint64_t key)
{
    if (find(ledger, key))
        return false;
    find_or_add(ledger, key);
    return true;
}

enum novelty ledger_note_finding(struct ledger *ledger, const struct diagnostic *diagnostic)
{
    uint64_t key = hash_text(diagnostic_cause(diagnostic), diagnostic->label);
    struct ledger_entry *cause = find_or_add(ledger, key);
    if (!cause)
        return NOVELTY_CAUSE;
    uint64_t instance = hash_text(hash_number(key, diagnostic->launch), diagnostic->finding.message);
    if (cause->uses == SHAPES_SAID_FOR_A_CAUSE || !ledger_note_once(ledger, instance))
        return NOVELTY_NONE;
    return cause->uses++ ? NOVELTY_SHAPE : NOVELTY_CAUSE;
}

static const struct launch_record *copy_kernel(struct arena *arena, const struct launch_record *launch)
{
    struct launch_record kernel = {
        .kernel = arena_string(arena, launch->kernel, strlen(launch->kernel)),
        .parameters = arena_copy(arena, launch->parameters, launch->parameter_count * sizeof *launch->parameters),
        .parameter_count = launch->parameter_count};
    return kernel.kernel && kernel.parameters ? arena_copy(arena, &kernel, sizeof kernel) : NULL;
}

void ledger_note_launch(struct ledger *ledger, const struct launch_record *launch)
{
    struct ledger_entry *entry = find_or_add(ledger, hash_text(launch->parameter_count, launch->kernel));
    struct ledger_shape *shapes =
        arena_grow(&ledger->arena, ledger->shapes, ledger->shape_count, &ledger->shape_capacity, sizeof *shapes);
    if (!shapes)
        return;
    ledger->shapes = shapes;
    if (entry && !entry->kernel)
        entry->kernel = copy_kernel(&ledger->arena, launch);
    shapes[ledger->shape_count++] = (struct ledger_shape){launch->id, entry ? entry->kernel : NULL};
}

const struct launch_record *ledger_kernel_of(const struct ledger *ledger, uint64_t launch)
{
    for (size_t i = ledger->shape_count; i--;)
        if (ledger->shapes[i].launch == launch)
            return ledger->shapes[i].kernel;
    return NULL;
}
