/* Arenas: memory that is handed out piece by piece and freed at once. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <assert.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

/* Zero-initialise, then set the first four fields as needed. One thread at a time. */
struct arena {
    size_t cap_bytes; /* 0: no cap */
    /* Where to longjmp when the cap or the system refuses. If NULL, allocations return NULL instead. */
    jmp_buf *escape;
    bool is_thrifty; /* thousands like it may be kept: it grows in small steps, to leave little unused */
    bool is_eager;   /* only a few like it live at once, and not for long: it soon takes huge pages */
    size_t held_bytes;
    struct arena_chunk *chunks, *spares;
    char *next, *end;
};

/* Zeroed memory, aligned to 16 bytes, or to 32 or 64 if the size is a multiple of that. */
void *arena_array(struct arena *arena, size_t count, size_t size_bytes);
void *arena_copy(struct arena *arena, const void *bytes, size_t size_bytes);
/* A NUL-terminated copy of `length` bytes. */
char *arena_string(struct arena *arena, const char *text, size_t length);
char *arena_text(struct arena *arena, const char *text); /* as strdup, but NULL gives NULL */
char *arena_format(struct arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* A copy of `count` items with room for as many again. */
void *arena_double(struct arena *arena, const void *items, size_t count, size_t *capacity, size_t size_bytes);

/* Returns `items`, or a larger copy of it, with room for one more than `count`. Start with NULL and 0. */
static inline void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size_bytes)
{
    if (count >= *capacity)
        return arena_double(arena, items, count, capacity, size_bytes);
    assert(items);
    return items;
}

/* Forgets what was handed out, and keeps the memory for a similar series of requests. */
void arena_reset(struct arena *arena);
/* Frees everything. The arena can be used again. */
void arena_release(struct arena *arena);

#define ARENA_NEW(arena, type, count) ((type *)arena_array((arena), (count), sizeof(type)))

/* A growing array in an arena that has an escape. LIST_PUSH gives the new last element, zeroed at first use. */
#define LIST(type)              \
    struct {                    \
        type *at;               \
        size_t count, capacity; \
    }
#define LIST_PUSH(arena, list)                                                                      \
    ((list).at = arena_grow((arena), (list).at, (list).count, &(list).capacity, sizeof *(list).at), \
     &(list).at[(list).count++])

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#endif
