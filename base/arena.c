#include "base/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { FIRST_CHUNK_BYTES = 8 << 10, CACHE_LINE_BYTES = 64 };
/* The faults of small pages cost an eager arena as much by then as a huge page would. */
enum { HUGE_PAGE_BYTES = 2 << 20, EAGER_BYTES = 256 << 10 };
enum { THRIFTY_FIRST_CHUNK_BYTES = 1 << 10, THRIFTY_GROWTH_DIVISOR = 8 };

struct arena_chunk {
    struct arena_chunk *older;
    size_t total_bytes;
};

enum { CHUNK_OVERHEAD_BYTES = sizeof(struct arena_chunk) + CACHE_LINE_BYTES };

static void *refuse(struct arena *arena)
{
    if (arena->escape)
        longjmp(*arena->escape, 1);
    return NULL;
}

static char *align_up(char *pointer, size_t alignment)
{
    return pointer + (-(uintptr_t)pointer & (alignment - 1));
}

static void *allocate(size_t size_bytes)
{
    if (size_bytes != HUGE_PAGE_BYTES)
        return malloc(size_bytes);
    void *page = aligned_alloc(HUGE_PAGE_BYTES, HUGE_PAGE_BYTES);
    if (page)
        madvise(page, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return page;
}

static char *add_chunk(struct arena *arena, size_t size_bytes)
{
    size_t total = CHUNK_OVERHEAD_BYTES + size_bytes;
    if (arena->cap_bytes && arena->held_bytes + total > arena->cap_bytes)
        return NULL;
    struct arena_chunk *chunk = arena->spares;
    if (chunk) {
        arena->spares = chunk->older;
        if (chunk->total_bytes != total) {
            free(chunk);
            chunk = NULL;
        }
    }
    if (!chunk && !(chunk = allocate(total)))
        return NULL;
    *chunk = (struct arena_chunk){.older = arena->chunks, .total_bytes = total};
    arena->chunks = chunk;
    arena->held_bytes += total;
    return align_up((char *)(chunk + 1), CACHE_LINE_BYTES);
}

static size_t usual_chunk_bytes(const struct arena *arena, size_t wanted_bytes)
{
    if (arena->is_eager && arena->held_bytes + wanted_bytes >= EAGER_BYTES)
        return HUGE_PAGE_BYTES - CHUNK_OVERHEAD_BYTES;
    size_t grown = arena->is_thrifty ? arena->held_bytes / THRIFTY_GROWTH_DIVISOR : arena->held_bytes;
    size_t first = arena->is_thrifty ? THRIFTY_FIRST_CHUNK_BYTES : FIRST_CHUNK_BYTES;
    return grown < HUGE_PAGE_BYTES ? grown + first : HUGE_PAGE_BYTES - CHUNK_OVERHEAD_BYTES;
}

void *arena_array(struct arena *arena, size_t count, size_t size_bytes)
{
    size_t wanted;
    if (__builtin_mul_overflow(count, size_bytes, &wanted) || wanted > SIZE_MAX / 4)
        return refuse(arena);
    size_t align = wanted % 32 ? 16 : wanted % CACHE_LINE_BYTES ? 32 : CACHE_LINE_BYTES;
    char *start = arena->next ? align_up(arena->next, align) : NULL;
    if (start && start <= arena->end && wanted <= (size_t)(arena->end - start)) {
        arena->next = start + wanted;
        return memset(start, 0, wanted);
    }
    size_t usual = usual_chunk_bytes(arena, wanted);
    /* A large request gets a chunk of its own, so that the rest of the current one is not wasted. */
    size_t chunk_bytes = wanted > usual / 4 ? wanted : usual;
    start = add_chunk(arena, chunk_bytes);
    if (!start)
        return refuse(arena);
    if (chunk_bytes > wanted) {
        arena->next = start + wanted;
        arena->end = start + chunk_bytes;
    }
    return memset(start, 0, wanted);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size_bytes)
{
    void *copy = arena_array(arena, size_bytes, 1);
    return copy && size_bytes ? memcpy(copy, bytes, size_bytes) : copy;
}

char *arena_string(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_array(arena, length + 1, 1);
    return copy && length ? memcpy(copy, text, length) : copy;
}

char *arena_text(struct arena *arena, const char *text)
{
    return text ? arena_string(arena, text, strlen(text)) : NULL;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? refuse(arena) : arena_array(arena, (size_t)length + 1, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_double(struct arena *arena, const void *items, size_t count, size_t *capacity, size_t size_bytes)
{
    size_t larger = count ? 2 * count : 8;
    void *moved = arena_array(arena, larger, size_bytes);
    if (!moved)
        return NULL;
    *capacity = larger;
    return count ? memcpy(moved, items, count * size_bytes) : moved;
}

void arena_reset(struct arena *arena)
{
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->older;
        chunk->older = arena->spares;
        arena->spares = chunk;
    }
    arena->held_bytes = 0;
    arena->next = arena->end = NULL;
}

void arena_release(struct arena *arena)
{
    arena_reset(arena);
    while (arena->spares) {
        struct arena_chunk *chunk = arena->spares;
        arena->spares = chunk->older;
        free(chunk);
    }
}
