#include "base/strides.h"

#include <stdlib.h>

enum { MOST_STEPS = 200000000 };

static int by_address(const void *left, const void *right)
{
    const struct strided *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static struct strided simplest(struct strided range)
{
    return range.rows > 1 && range.pitch_bytes > range.size_bytes
               ? range
               : (struct strided){range.address, strided_end(range) - range.address, 1, 0};
}

static bool join_beside(struct strided *into, struct strided next)
{
    if (into->rows != next.rows || into->pitch_bytes != next.pitch_bytes ||
        next.address > into->address + into->size_bytes)
        return into->rows == 1 && strided_end(next) <= strided_end(*into);
    const uint64_t size_bytes = next.address + next.size_bytes - into->address;
    into->size_bytes = size_bytes > into->size_bytes ? size_bytes : into->size_bytes;
    return true;
}

static bool join_below(struct strided *into, struct strided next)
{
    const uint64_t pitch_bytes = into->rows > 1 ? into->pitch_bytes : next.address - into->address;
    if (into->size_bytes != next.size_bytes || next.address != into->address + into->rows * pitch_bytes ||
        (next.rows > 1 && next.pitch_bytes != pitch_bytes))
        return false;
    *into = (struct strided){into->address, into->size_bytes, into->rows + next.rows, pitch_bytes};
    return true;
}

static size_t join_all(struct strided *ranges, size_t count, bool (*join)(struct strided *into, struct strided next))
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const struct strided next = simplest(ranges[i]);
        if (!kept || !join(&ranges[kept - 1], next))
            ranges[kept++] = next;
    }
    return kept;
}

size_t strides_compact(struct strided *ranges, size_t count)
{
    if (count)
        qsort(ranges, count, sizeof *ranges, by_address);
    /* Tiles make bands, whole bands make one range, and what is left may repeat. */
    count = join_all(ranges, join_all(ranges, count, join_beside), join_beside);
    return join_all(ranges, count, join_below);
}

/* The start of its first row that ends after an address, which must lie before its own end. */
static uint64_t row_after(struct strided range, uint64_t address)
{
    return address < range.address + range.size_bytes
               ? range.address
               : range.address +
                     ((address - range.address - range.size_bytes) / range.pitch_bytes + 1) * range.pitch_bytes;
}

static bool pair_meets(struct strided a, struct strided b, uint64_t *address, uint64_t *steps)
{
    const uint64_t end = strided_end(a) < strided_end(b) ? strided_end(a) : strided_end(b);
    const uint64_t first = a.address > b.address ? a.address : b.address;
    /* With one pitch, the pattern repeats. */
    const bool repeats = a.rows > 1 && b.rows > 1 && a.pitch_bytes == b.pitch_bytes;
    for (uint64_t at = first; at < end && !(repeats && at > first + 2 * a.pitch_bytes) && ++*steps < MOST_STEPS;) {
        const uint64_t in_a = row_after(a, at), in_b = row_after(b, at);
        if (in_a <= at && in_b <= at) {
            *address = at;
            return true;
        }
        at = in_a > in_b ? in_a : in_b;
    }
    return false;
}

enum strides_relation strides_meet(const struct strided *a, size_t a_count, const struct strided *b, size_t b_count,
                                   uint64_t *address)
{
    uint64_t steps = 0;
    for (size_t i = 0, passed = 0; i < a_count; i++) {
        while (passed < b_count && strided_end(b[passed]) <= a[i].address)
            passed++;
        for (size_t j = passed; j < b_count && b[j].address < strided_end(a[i]) && ++steps < MOST_STEPS; j++)
            if (pair_meets(a[i], b[j], address, &steps))
                return STRIDES_MEET;
    }
    return steps < MOST_STEPS ? STRIDES_APART : STRIDES_TOO_ENTANGLED;
}
