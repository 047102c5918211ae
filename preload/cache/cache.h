/*
 * The verdict cache. A launch's key is its kernel, its shape, and those bits of its arguments that the verdict rests
 * on. A mask that picks those bits is a pattern, and a kernel has few. An entry also lists what must hold of the
 * allocations, and of the kernel's attributes. Searches take no lock, allocation or system call: see search.h.
 */
#ifndef PRELOAD_CACHE_CACHE_H
#define PRELOAD_CACHE_CACHE_H

#include "log/records/flight.h"
#include "preload/work/effects.h"

/* Findings that outlive their rehearsal. They may point into the kernel. */
struct cached_findings {
    _Atomic unsigned references;
    struct function *function;
    struct arena arena;
    const struct finding *at;
    size_t count;
    /* The verdict holds only with this rehearsal's data and probe, which are looked at for each launch. */
    bool rests_on_data;
    struct rehearsal rehearsal;
};

/* Returns `findings`. Both accept NULL. */
struct cached_findings *cached_findings_retain(struct cached_findings *findings);
void cached_findings_release(struct cached_findings *findings);

/* A verdict with all that follows from it: what is counted, what is reported, and whether the launch is refused. */
struct launch_verdict {
    /* As the flight recorder keeps it. `launch` is the id of its record in the log. */
    struct flight_launch flight;
    struct cached_findings *findings; /* NULL if it has none */
    struct effects *effects;          /* NULL if they are not known */
    uint64_t digest;                  /* of what the log says: equal verdicts on one key share a record */
    CUresult refusal;
};

/* Of its findings and its effects. */
static inline void verdict_retain(const struct launch_verdict *verdict)
{
    cached_findings_retain(verdict->findings);
    effects_retain(verdict->effects);
}

static inline void verdict_release(const struct launch_verdict *verdict)
{
    cached_findings_release(verdict->findings);
    effects_release(verdict->effects);
}

/* All that a rehearsal takes from the attributes that a program can change. It has no padding, so memcmp works. */
struct residency {
    uint64_t resident_blocks;
    uint32_t cluster[3], has_cluster;
};

/* What a verdict rests on besides its key, and so how long the cache may use it. */
struct conditions {
    const struct rehearsal *rehearsal; /* NULL if it holds for any arguments */
    bool is_single_use;                /* it never answers a search, and only lets later launches share its record */
    uint64_t generation;               /* if not 0, it holds only for this allocations_generation, and these pointers */
    bool needs_whole_pointers;
    struct residency residency;
    uint64_t attribute_generation; /* in which the launch rules passed, and the residency was found */
};

/* The record of an earlier verdict with this key and digest, whether or not that still holds; or 0. */
uint64_t cache_find_record(const struct function *function, const union shape_key *key, const uint64_t *arguments,
                           uint64_t digest);
/* Needs the function's lock. A cache that is full is emptied first. */
void cache_add(struct function *function, const union shape_key *key, const uint64_t *arguments,
               const struct conditions *conditions, const struct launch_verdict *verdict);

#endif
