#include "base/written.h"

#include "base/lanes.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { PAGE_BYTES = 64 << 10, WORD_BITS = 64, PAGE_WORDS = PAGE_BYTES / WORD_BITS, MOST_BITMAPS = 32768 };

/* A bitmap is made when the page is first written in part, and is kept, as another thread may be reading it. */
struct page {
    _Atomic uint32_t written_bytes;
    _Atomic uint64_t *_Atomic bits;
};

struct written_bytes {
    _Atomic unsigned references;
    unsigned bitmaps;
    uint64_t size_bytes;
    _Atomic uint64_t written_bytes;
    struct page pages[];
};

struct written_bytes *written_create(uint64_t size_bytes)
{
    struct written_bytes *set = calloc(1, sizeof *set + (size_bytes / PAGE_BYTES + 1) * sizeof *set->pages);
    if (set) {
        set->references = 1;
        set->size_bytes = size_bytes;
    }
    return set;
}

struct written_bytes *written_retain(struct written_bytes *set)
{
    set->references++;
    return set;
}

void written_release(struct written_bytes *set)
{
    if (!set || --set->references)
        return;
    for (struct page *page = set->pages; set->bitmaps; page++) {
        set->bitmaps -= page->bits != NULL;
        free((void *)page->bits);
    }
    free(set);
}

bool written_is_complete(const struct written_bytes *set)
{
    return set->written_bytes == set->size_bytes;
}

static uint32_t page_bytes(const struct written_bytes *set, uint64_t number)
{
    uint64_t left = set->size_bytes - number * PAGE_BYTES;
    return left < PAGE_BYTES ? (uint32_t)left : PAGE_BYTES;
}

/* Of the 64 bytes round an offset. */
static uint64_t word_at(const struct written_bytes *set, uint64_t offset)
{
    const struct page *page = &set->pages[offset / PAGE_BYTES];
    const _Atomic uint64_t *bits = page->bits;
    return bits ? atomic_load_explicit(&bits[offset % PAGE_BYTES / WORD_BITS], memory_order_relaxed)
                : -(uint64_t)(page->written_bytes != 0);
}

uint64_t written_missing(const struct written_bytes *set, uint64_t offset, unsigned count)
{
    const unsigned shift = offset % WORD_BITS;
    uint64_t bits = word_at(set, offset) >> shift;
    if (shift + count > WORD_BITS)
        bits |= word_at(set, offset + WORD_BITS - shift) << (WORD_BITS - shift);
    return ~bits & low_mask(count);
}

uint64_t written_find(const struct written_bytes *set, uint64_t offset, uint64_t end, bool is_written)
{
    while (offset < end) {
        const uint64_t number = offset / PAGE_BYTES;
        if (set->pages[number].written_bytes == (is_written ? 0 : page_bytes(set, number))) {
            offset = (number + 1) * PAGE_BYTES;
            continue;
        }
        const uint64_t found = (word_at(set, offset) ^ -(uint64_t)!is_written) >> offset % WORD_BITS;
        offset += found ? (uint64_t)__builtin_ctzll(found) : WORD_BITS - offset % WORD_BITS;
        if (found)
            break;
    }
    return offset < end ? offset : end;
}

static bool give_bitmap(struct written_bytes *set, struct page *page)
{
    _Atomic uint64_t *bits = set->bitmaps < MOST_BITMAPS ? malloc(PAGE_WORDS * sizeof *bits) : NULL;
    for (unsigned i = 0; bits && i < PAGE_WORDS; i++)
        atomic_init(&bits[i], -(uint64_t)(page->written_bytes != 0));
    set->bitmaps += bits != NULL;
    page->bits = bits;
    return bits;
}

/* Returns how many of the page's bytes are written then. */
static uint32_t mark_page(struct written_bytes *set, uint64_t number, uint32_t first, uint32_t end, bool is_written)
{
    struct page *page = &set->pages[number];
    const uint32_t size_bytes = page_bytes(set, number), goal = is_written ? size_bytes : 0;
    uint32_t count = page->written_bytes;
    if (count == goal || (!page->bits && end - first == size_bytes))
        return goal;
    if (!page->bits && !give_bitmap(set, page))
        return size_bytes;
    for (uint32_t at = first; at < end; at += WORD_BITS - at % WORD_BITS) {
        _Atomic uint64_t *word = &page->bits[at / WORD_BITS];
        const uint64_t old = atomic_load_explicit(word, memory_order_relaxed);
        const uint64_t flipped = low_mask(end - at) << at % WORD_BITS & (is_written ? ~old : old);
        atomic_store_explicit(word, old ^ flipped, memory_order_relaxed);
        count += (uint32_t)(is_written ? __builtin_popcountll(flipped) : -__builtin_popcountll(flipped));
    }
    return count;
}

bool written_mark(struct written_bytes *set, uint64_t offset, uint64_t end, bool is_written)
{
    uint64_t change = 0;
    for (uint64_t number = offset / PAGE_BYTES; offset < end; offset = ++number * PAGE_BYTES) {
        const uint64_t left = end - number * PAGE_BYTES;
        struct page *page = &set->pages[number];
        const uint32_t count =
            mark_page(set, number, offset % PAGE_BYTES, left < PAGE_BYTES ? (uint32_t)left : PAGE_BYTES, is_written);
        change += (uint64_t)count - page->written_bytes;
        atomic_store_explicit(&page->written_bytes, count, memory_order_relaxed);
    }
    if (change)
        set->written_bytes += change;
    return change;
}
