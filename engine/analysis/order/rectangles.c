/*
 * Runs whose ranges all repeat at one pitch are rectangles of a matrix. They are laid down from the top, and each
 * column remembers how far down it has been touched, and by whom. A tile then costs the same whatever its height.
 */
#include "engine/analysis/order/strided.h"

enum { MOST_COLUMNS = 1 << 20 };
#define SEVERAL UINT64_MAX

/* The rows above `end` may have been touched by `cluster`. */
struct reach {
    uint64_t end, cluster;
};

struct matrix {
    uint64_t origin, pitch_bytes, column_bytes;
    struct reach (*columns)[2]; /* by reads, and by writes */
};

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static bool lay_down(struct matrix *matrix, const struct owned_run *owned)
{
    const uint64_t column_count = matrix->pitch_bytes / matrix->column_bytes;
    const uint64_t start = (owned->run.address - matrix->origin) / matrix->column_bytes;
    const uint64_t width = owned->run.size_bytes / matrix->column_bytes;
    const bool writes = touch_writes(owned->run.touch);
    uint64_t row = start / column_count, column = start % column_count;
    for (uint64_t done = 0; done < width && done < column_count; done++) {
        struct reach *reaches = matrix->columns[column], *own = &reaches[writes];
        for (unsigned kind = !writes; kind < 2; kind++)
            if (reaches[kind].end > row && reaches[kind].cluster != owned->cluster)
                return false;
        const uint64_t end = row + (width - 1 - done) / column_count + owned->run.repeats + 1;
        *own = (struct reach){end > own->end ? end : own->end,
                              own->end > row && own->cluster != owned->cluster ? SEVERAL : owned->cluster};
        if (++column == column_count) {
            column = 0;
            row++;
        }
    }
    return true;
}

bool rectangles_are_apart(const struct owned_run *runs, size_t count, struct arena *scratch)
{
    struct matrix matrix = {.origin = runs->run.address};
    uint64_t ranges = 0, bytes = 0;
    for (const struct owned_run *owned = runs; owned < runs + count; owned++) {
        const struct run *run = &owned->run;
        if (run->repeats && matrix.pitch_bytes && run->stride_bytes != matrix.pitch_bytes)
            return false;
        matrix.pitch_bytes = run->repeats ? run->stride_bytes : matrix.pitch_bytes;
        matrix.column_bytes =
            common_divisor(common_divisor(run->size_bytes, matrix.column_bytes), run->address - matrix.origin);
        ranges += run->repeats + 1;
        bytes += run->size_bytes;
    }
    if (!matrix.pitch_bytes)
        return false;
    matrix.column_bytes = common_divisor(matrix.column_bytes, matrix.pitch_bytes);
    /* A column is visited in a small part of the time that a sweep takes for a range. */
    enum { COLUMNS_PER_RANGE = 32 };
    const uint64_t column_count = matrix.pitch_bytes / matrix.column_bytes;
    if (column_count > MOST_COLUMNS || column_count + bytes / matrix.column_bytes > COLUMNS_PER_RANGE * ranges)
        return false;
    matrix.columns = arena_array(scratch, column_count, sizeof *matrix.columns);
    for (const struct owned_run *owned = runs; owned < runs + count; owned++)
        if (!lay_down(&matrix, owned))
            return false;
    return true;
}
