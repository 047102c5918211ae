/* What the blocks of a taint pass do where they overlap: which values they write, and whether they use what they read.
 */
#ifndef ENGINE_ANALYSIS_WATCH_H
#define ENGINE_ANALYSIS_WATCH_H

#include "engine/analysis/order/overlaps.h"
#include "engine/analysis/taint_pass.h"

/* Bytes that one segment of a cluster touches in one way. */
struct stretch {
    uint64_t cluster;
    uint32_t warp, time, touch;
    uint64_t address, end;
};

/* The reads of one stretch at one site; or its writes, of which the last counts. */
struct sighting {
    struct stretch stretch;
    struct stamp stamp;
    uint8_t value[MAX_ACCESS_BYTES];
    uint32_t unknown; /* a bit for each byte */
    const struct region *region;
    const struct suspect *suspect; /* of a read */
    bool used, peeked;             /* as in struct cause */
};

/* Zero-initialise, and set the arena. */
struct watches {
    struct arena *arena;
    LIST(struct stretch) stretches;
    struct byte_span span; /* of them all */
    LIST(struct sighting *) sightings;
    struct table by_stretch;
    struct table changed; /* by 64 bytes: a bit for each that some write of the launch may change */
    bool knows_changes;   /* all clusters are followed, and to their ends */
    bool overflowed;
};

/* Before the pass. Afterwards the stretches are in the order of their clusters. */
void watch_overlaps(struct watches *watches, const struct overlap *overlaps, size_t count);
/* One of the datums may be set: it is read into, or written from. */
void watch_access(struct cluster_record *cluster, const struct access *access, uint64_t address, uint32_t size_bytes,
                  struct datum *incoming, const struct datum *outgoing);
void watch_note_use(const struct cause *cause);
/* After the pass. */
void watch_finish(struct watches *watches);

/* Whether it is certain that no write of the launch changes any of these bytes. */
bool watch_stays_unchanged(const struct watches *watches, uint64_t address, uint64_t end);
/* A side's sightings that touch the bytes from `address` to `end`, one by one. Start with `*at` at 0. */
const struct sighting *watch_next(const struct watches *watches, const struct overlap_side *side, uint64_t address,
                                  uint64_t end, size_t *at);

#endif
