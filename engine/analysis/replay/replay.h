/*
 * Replays, beside a leader's rehearsal, the instructions that depend on the block's index: see drift.h. The members
 * that are left at its end take the same path, make the same shared accesses, and keep within the same allocations.
 */
#ifndef ENGINE_ANALYSIS_REPLAY_REPLAY_H
#define ENGINE_ANALYSIS_REPLAY_REPLAY_H

#include "engine/analysis/replay/drift.h"

struct replay;

/* With `compares_stores`, it matters whether two threads store the same value to global memory. */
struct replay *replay_start(struct block_class *class, struct cluster *cluster, const struct program *program,
                            bool fetches_all, bool compares_stores, struct arena *arena);
/* As in struct observer. */
void replay_guard(struct replay *replay, uint32_t warp, uint32_t slot, uint32_t lanes);
void replay_step(struct replay *replay, uint32_t warp, const struct step *step, uint32_t lanes);
uint64_t replay_digest(const struct replay *replay, uint32_t warp, const uint32_t *slots, size_t count);
/* For EVENT_TENSOR_COPY, EVENT_GLOBAL_ACCESS and EVENT_BAD_ADDRESS. */
void replay_event(struct replay *replay, const struct event *event);
/* Of a lane's address in the global access in hand. */
drift_id replay_address(const struct replay *replay, const struct access *access, unsigned lane);
/* Those of the lanes whose addresses drift as the first one's does. */
uint32_t replay_alike(const struct replay *replay, const struct access *access, uint32_t lanes);
/* Keeps the members in which its copies' sources keep their distances, so that two with one source still have one. */
void replay_keep_sources_together(struct replay *replay);

#endif
