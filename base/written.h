/* Which bytes of an allocation have been written. Any thread may ask while one at a time marks. */
#ifndef BASE_WRITTEN_H
#define BASE_WRITTEN_H

#include <stdbool.h>
#include <stdint.h>

struct written_bytes;

/* None has yet. It starts with one reference; NULL if memory has run out. */
struct written_bytes *written_create(uint64_t size_bytes);
struct written_bytes *written_retain(struct written_bytes *set);
/* Accepts NULL. */
void written_release(struct written_bytes *set);

bool written_is_complete(const struct written_bytes *set);
/* A bit for each of up to 64 bytes that has not been written. Offsets are within the allocation. */
uint64_t written_missing(const struct written_bytes *set, uint64_t offset, unsigned count);
/* The first byte from `offset` on that has been written, or that has not; `end` if there is none before that. */
uint64_t written_find(const struct written_bytes *set, uint64_t offset, uint64_t end, bool is_written);
/* Returns whether that changed anything. Where the pattern is too fine for its memory, more counts as written. */
bool written_mark(struct written_bytes *set, uint64_t offset, uint64_t end, bool is_written);

#endif
