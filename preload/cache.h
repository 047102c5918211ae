/*
 * The verdict cache. A launch's key is its kernel, its shape, and the argument bits that the verdict rests on. Which
 * bits those are is a pattern, and a kernel has few. An entry also lists what must hold of the allocations,
 * and of the kernel's attributes. Searches take no lock, allocation or system call: see cache_search.h.
 */
#ifndef PRELOAD_CACHE_H
#define PRELOAD_CACHE_H

#include "log/records/flight.h"
#include "preload/functions.h"

/* Findings that outlive their rehearsal. They may point into the kernel. */
struct findings {
    _Atomic unsigned references;
    struct function *function;
    struct arena arena;
    const struct finding *at;
    size_t count;
};

/* Returns `findings`. Both accept NULL. */
struct findings *findings_retain(struct findings *findings);
void findings_release(struct findings *findings);

/* What becomes of a launch. */
struct ruling {
    /* As the flight recorder keeps it. `launch` is the id of its record in the log. */
    struct flight_launch flight;
    struct findings *findings; /* NULL if it has none */
    uint64_t digest;           /* of what the log says: equal rulings on one key share a record */
    CUresult refusal;
};

/* The same shape is judged apart in each. */
enum setting {
    SETTING_STREAM,
    SETTING_NODE,
    SETTING_UPDATABLE_NODE, /* kernels can change it behind our back */
    SETTING_DRIVER_REFUSED,
};

enum { SHAPE_WORDS = 6 };

union shape_key {
    struct {
        struct launch_shape shape;
        uint32_t setting;
    };
    uint64_t words[SHAPE_WORDS];
};

/* All that a rehearsal takes from the attributes that a program can change. It has no padding. */
struct fit {
    uint64_t resident_blocks;
    uint32_t cluster[3], has_cluster;
};

/* What a ruling rests on. */
struct basis {
    const struct rehearsal *rehearsal; /* NULL if it holds for any arguments */
    bool is_for_once;                  /* it never answers a search, and only lets later launches share its record */
    uint64_t generation;               /* if not 0, it holds only for this allocations_generation, and these pointers */
    struct fit fit;
    uint64_t attribute_generation; /* in which the launch rules passed, and the fit was found */
};

/* The record of an earlier ruling with this key and digest, whether or not that still holds; or 0. */
uint64_t cache_recall(const struct function *function, const union shape_key *key, const uint64_t *arguments,
                      uint64_t digest);
/* Needs the function's `judging`. A cache that is full is emptied first. */
void cache_add(struct function *function, const union shape_key *key, const uint64_t *arguments,
               const struct basis *basis, const struct ruling *ruling);
void cache_free_patterns(struct function *function);

#endif
