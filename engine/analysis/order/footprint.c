#include "engine/analysis/order/footprint.h"

#include <stdlib.h>

enum { FIRST_COMPACTION = 8192, MAX_RUN_BYTES = 1 << 30, RUNS_WORTH_HINTS = 64, HINTS = 4096, HINT_BYTES = 64 };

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

static uint32_t *hint_for(const struct footprint *footprint, struct run run, uint64_t address)
{
    return &footprint->hints[hash_mix((uint64_t)run.segment << 3 | run.touch, address / HINT_BYTES) % HINTS];
}

/* A tile is often written a few bytes of each row at a time, and a thread may go over its row again. */
static struct run *continued_by(struct footprint *footprint, struct run run)
{
    if (footprint->runs.count && absorb(&footprint->runs.at[footprint->runs.count - 1], run))
        return &footprint->runs.at[footprint->runs.count - 1];
    const uint32_t index = footprint->hints ? *hint_for(footprint, run, run.address) : NONE;
    return index < footprint->runs.count && absorb(&footprint->runs.at[index], run) ? &footprint->runs.at[index] : NULL;
}

void footprint_add(struct footprint *footprint, struct arena *arena, struct run run)
{
    struct run *kept = continued_by(footprint, run);
    if (!kept && footprint->runs.count >= footprint->compact_at + FIRST_COMPACTION)
        compact(footprint);
    if (!kept)
        *(kept = LIST_PUSH(arena, footprint->runs)) = run;
    if (HAS_FAST_PATHS && !footprint->hints && footprint->runs.count >= RUNS_WORTH_HINTS)
        footprint->hints = ARENA_NEW(arena, uint32_t, HINTS);
    if (footprint->hints)
        *hint_for(footprint, run, run.address) = *hint_for(footprint, run, run_end(run)) =
            (uint32_t)(kept - footprint->runs.at);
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
    footprint->hints = NULL;
}
