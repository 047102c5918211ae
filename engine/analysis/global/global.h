/*
 * Global memory within one cluster. Nearly always each byte is one thread's own, and a first detect pass only checks
 * that (owners.c). The pages where it is not so are *contested*: later passes give them a shadow, like shared memory's
 * (contested.c). Reads of bytes that nothing has written are suspects too (unwritten.c).
 */
#ifndef ENGINE_ANALYSIS_GLOBAL_GLOBAL_H
#define ENGINE_ANALYSIS_GLOBAL_GLOBAL_H

#include "engine/analysis/analysis.h"

enum { GLOBAL_PAGE_BYTES = 64 };

struct contested_page {
    uint64_t address;
    const struct region *region;
};

/* A cluster's contested pages, which lie side by side in their shadow. It lasts through all passes. */
struct contest {
    struct table places; /* by page number: its place, plus 1 */
    LIST(struct contested_page) pages;
    bool *in_conflict;
};

/* ---- owners.c ---- */

void owners_note(struct cluster_record *cluster, const struct access *access);

/* ---- contested.c ---- */

void contested_start(struct cluster_record *cluster);
/* One lane's access, of which the datums may be NULL. */
void contested_access(struct cluster_record *cluster, const struct access *access, unsigned lane, uint64_t address,
                      uint32_t size_bytes, struct datum *read, const struct datum *written);
/* Its time is 0 if there is none, or if the byte is one thread's own. */
struct stamp contested_last_write(const struct cluster_record *cluster, uint64_t address);
void contested_proxy_fence(struct warp_record *warp, uint32_t lanes);
/* Whether a proxy fence for global memory lies between a write and the actor. */
bool contested_is_fenced(const struct cluster_record *cluster, const struct actor *actor, struct stamp write);
/* What a cluster leaves in global memory is as good as used. */
void contested_finish(struct cluster_record *cluster);

/* ---- epochs.c, for a program that `has_epochs` ---- */

void epochs_note_access(struct cluster_record *cluster, const struct event *event);
/* At the completion of a block's barrier. Returns whether that ends an epoch. */
bool epochs_note_barrier(struct cluster_record *cluster, const struct event *event);
void epochs_finish(struct cluster_record *cluster);

/* ---- unwritten.c ---- */

/* Before the access is made; for an atomic, after it too. */
void unwritten_note(struct cluster_record *cluster, const struct event *event);
/* In a taint pass. */
void unwritten_follow(struct cluster_record *cluster, const struct access *access, uint64_t address,
                      uint32_t size_bytes, struct datum *read, const struct datum *written);
/* In a taint pass, before any store: what was moved to its bytes is gone. */
void unwritten_replace(struct cluster_record *cluster, const struct access *access);
/* At a cluster's end in a taint pass: adds to its footprint the bytes that are left holding unwritten ones. */
void unwritten_finish(struct cluster_record *cluster);
/* Keeps the members of a class that find the same bytes unwritten as their leader. Its footprint is closed. */
void unwritten_keep_alike(struct cluster_record *cluster);

#endif
