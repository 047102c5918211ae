#include "engine/analysis/order/footprint.h"

#include <stdlib.h>

enum { FIRST_COMPACTION = 8192, MAX_RUN_BYTES = 1 << 30 };

static bool absorb(struct run *into, struct run run)
{
    if (into->segment != run.segment || into->touch != run.touch || run.address < into->address ||
        run.address > into->address + into->size_bytes || into->size_bytes > MAX_RUN_BYTES)
        return false;
    uint64_t size_bytes = run.address + run.size_bytes - into->address;
    into->size_bytes = size_bytes > into->size_bytes ? (uint32_t)size_bytes : into->size_bytes;
    return true;
}

static int by_kind_then_address(const void *left, const void *right)
{
    const struct run *a = left, *b = right;
    if (a->segment != b->segment || a->touch != b->touch)
        return a->segment != b->segment ? (a->segment < b->segment ? -1 : 1) : a->touch - b->touch;
    return (a->address > b->address) - (a->address < b->address);
}

static void compact(struct footprint *footprint)
{
    struct run *runs = footprint->runs.at;
    if (footprint->runs.count < 2)
        return;
    qsort(runs, footprint->runs.count, sizeof *runs, by_kind_then_address);
    size_t kept = 1;
    for (size_t i = 1; i < footprint->runs.count; i++)
        if (!absorb(&runs[kept - 1], runs[i]))
            runs[kept++] = runs[i];
    footprint->runs.count = kept;
    footprint->compact_at = 3 * kept;
}

void footprint_add(struct footprint *footprint, struct arena *arena, struct run run)
{
    if (footprint->runs.count && absorb(&footprint->runs.at[footprint->runs.count - 1], run))
        return;
    if (footprint->runs.count >= footprint->compact_at + FIRST_COMPACTION)
        compact(footprint);
    *LIST_PUSH(arena, footprint->runs) = run;
}

static bool fold(struct run *into, struct run run)
{
    uint64_t distance = run.address - run_piece(*into, into->repeats).address;
    if (into->segment != run.segment || into->touch != run.touch || into->size_bytes != run.size_bytes ||
        distance > UINT32_MAX || (into->repeats && distance != into->stride_bytes) || !distance)
        return false;
    into->stride_bytes = (uint32_t)distance;
    into->repeats++;
    return true;
}

void footprint_close(struct footprint *footprint)
{
    compact(footprint);
    struct run *runs = footprint->runs.at;
    size_t kept = 0;
    for (size_t i = 0; i < footprint->runs.count; i++)
        if (!kept || !fold(&runs[kept - 1], runs[i]))
            runs[kept++] = runs[i];
    footprint->runs.count = kept;
}
