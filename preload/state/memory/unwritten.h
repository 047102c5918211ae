/*
 * The allocations that have bytes which nothing has written. Most programs soon have none, and then pay nothing.
 * Work counts from when it is issued: whether it has run by the time of a later launch is the matter of `stream-race`.
 */
#ifndef PRELOAD_STATE_UNWRITTEN_H
#define PRELOAD_STATE_UNWRITTEN_H

#include "base/strides.h"
#include "base/written.h"
#include "preload/state/memory/allocations.h"

extern HIDDEN struct range_set unwritten_allocations;

static inline bool unwritten_anywhere(void)
{
    return atomic_load_explicit(&unwritten_allocations.directory, memory_order_relaxed) != NULL;
}

/* A new reference to the state of the allocation that begins there; NULL if all of it is written. */
struct written_bytes *unwritten_get(uint64_t base);
/* From now on, all bytes of the allocations that overlap these count as written. */
void unwritten_give_up(uint64_t base, uint64_t end);
/* For work that may write anything. */
void unwritten_give_up_all(void);

/* In a read section, or under the process's lock. */
bool unwritten_within(struct strided bytes);

/* The rest need the process's lock. Each change raises allocations_generation. */
void unwritten_add(uint64_t base, uint64_t end);
void unwritten_remove(uint64_t base, uint64_t end);
void unwritten_mark_written(struct strided bytes);
/* For a kernel's stores of bytes that were themselves never written. */
void unwritten_mark_moved(struct strided bytes);
uint64_t unwritten_count(struct strided bytes);
/* Passes on the state of one row. */
void unwritten_copy(uint64_t to, uint64_t from, uint64_t size_bytes);
/* Whether none of these bytes is written, though a kernel has stored to their allocation from such bytes. */
bool unwritten_by_moves(uint64_t address, uint64_t size_bytes);

#endif
