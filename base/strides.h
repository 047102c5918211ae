/* Sets of bytes as strided ranges. */
#ifndef BASE_STRIDES_H
#define BASE_STRIDES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `rows` ranges of one size, at equal distances. */
struct strided {
    uint64_t address, size_bytes;
    uint64_t rows, pitch_bytes;
};

static inline uint64_t strided_end(struct strided range)
{
    return range.address + (range.rows - 1) * range.pitch_bytes + range.size_bytes;
}

/* Sorts them, and joins those that one can stand for. Returns how many are left. */
size_t strides_compact(struct strided *ranges, size_t count);

enum strides_relation { STRIDES_APART, STRIDES_MEET, STRIDES_TOO_ENTANGLED };

/* Finds a byte that two compacted sets share. */
enum strides_relation strides_meet(const struct strided *a, size_t a_count, const struct strided *b, size_t b_count,
                                   uint64_t *address);

#endif
