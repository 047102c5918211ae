/*
 * A rehearsal in a form that holds in another process, whose allocations lie elsewhere.
 *
 * Its *pattern* says which argument bytes mattered and which variables were asked for. Its *key* is a digest of the
 * launch under that pattern, in which each base pointer, tensor map and variable is replaced by the place that it leads
 * to: which of the launch's allocations, how large and how aligned, and how far into it. Equal keys mean launches that
 * differ only in where those allocations lie. The addresses that an entry holds are counted from their allocations too.
 */
#ifndef PRELOAD_CACHE_PORTABLE_H
#define PRELOAD_CACHE_PORTABLE_H

#include "engine/engine.h"

/* All that kernel_rehearse is given. */
struct question {
    struct kernel *kernel;
    const struct launch *launch;
    const struct device_view *device;
    const struct rehearsal_options *options;
};

struct portable_key {
    struct digest digest;
    LIST(struct allocation) allocations; /* in the order in which the launch names them */
    struct data_range last_read;         /* from the device: entries with one key mostly differ in their first range */
};

/* The arenas here have an escape. */

/* An entry for a rehearsal; empty if it has findings, or rests on more than an entry can say. */
struct span portable_pack(const struct question *question, const struct rehearsal *rehearsal, struct arena *arena);
/* False if the bytes are no entry. */
bool portable_head(struct span entry, struct span *pattern, struct digest *key);
/* False if the launch cannot be described under this pattern. */
bool portable_key(const struct question *question, struct span pattern, struct arena *arena, struct portable_key *key);
/* For an entry that has this key. False if the device's data, or its unwritten bytes, are not what the entry needs. */
bool portable_unpack(const struct question *question, struct portable_key *key, struct span entry, struct arena *arena,
                     struct rehearsal *rehearsal);

#endif
