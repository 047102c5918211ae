/* The chunks of shared memory that a matrix descriptor names. A main loop has few descriptors, so they are remembered.
 */
#ifndef ENGINE_INTERP_MEMORY_CHUNKS_H
#define ENGINE_INTERP_MEMORY_CHUNKS_H

#include "engine/interp/memory/access.h"

struct chunk_key {
    uint64_t descriptor;
    uint64_t shape; /* all else that its chunks depend on, besides the site */
    uint64_t site;
};

struct chunk_set {
    struct chunk_key key;
    uint32_t count, highest; /* of the chunks as they were listed */
    size_t page_count;
    struct chunk_page pages[];
};

/* NULL if it is not remembered. */
const struct chunk_set *chunks_recall(const struct cluster *cluster, struct chunk_key key);
/* The result lasts until the next call. */
const struct chunk_set *chunks_remember(struct cluster *cluster, struct chunk_key key, const uint32_t *chunks,
                                        size_t count);
/* Reads them where the values do not matter. */
void chunks_touch(const struct access *access, const struct chunk_set *set);

#endif
