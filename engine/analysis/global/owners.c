/* Finds the pages of global memory that a cluster's threads may race on: see global.h. */
#include "engine/analysis/global/global.h"

#include <string.h>

enum { MOST_CONTESTED_PAGES = 1 << 20, MOST_COPIED_SPANS = 8 };
/* A byte's owner is a thread plus 1, or one of these; with WRITTEN if it has been. */
enum { BLOCK_ATOMICS = 0x7f00 /* plus the rank */, READERS = 0x7ffd, ATOMICS, COPY_ENGINE, WRITTEN = 0x8000 };

struct owners {
    struct table pages;
    uint64_t last_number;
    uint16_t *last;
    /* Copies read far more than a cluster writes, so only the spans of both are kept. */
    struct byte_span written, copied[MOST_COPIED_SPANS];
};

static void contest(struct cluster_record *cluster, const struct region *region, uint64_t number)
{
    struct contests *contests = cluster->group->contests;
    struct contest *own = table_get(&contests->by_cluster, cluster->id);
    if (!own)
        table_put(&contests->by_cluster, &contests->arena, cluster->id,
                  own = ARENA_NEW(&contests->arena, struct contest, 1));
    /* Even if the page is listed: the pass that listed it may have been abandoned. */
    cluster->group->found_conflict = true;
    if (table_get(&own->places, number))
        return;
    if (own->pages.count == MOST_CONTESTED_PAGES) {
        contests->overflowed = true;
        return;
    }
    *LIST_PUSH(&contests->arena, own->pages) = (struct contested_page){number * GLOBAL_PAGE_BYTES, region};
    table_put(&own->places, &contests->arena, number, (void *)(uintptr_t)own->pages.count);
}

static inline uint16_t *page_of(struct cluster_record *cluster, uint64_t number, bool makes)
{
    struct owners *owners = cluster->owners;
    if (owners->last && owners->last_number == number)
        return owners->last;
    owners->last_number = number;
    owners->last = table_get(&owners->pages, number);
    if (!owners->last && makes)
        table_put(&owners->pages, cluster->arena, number,
                  owners->last = ARENA_NEW(cluster->arena, uint16_t, GLOBAL_PAGE_BYTES));
    return owners->last;
}

/* Returns whether one of the bytes was another's, and either writes. */
static inline bool claim(uint16_t *bytes, unsigned count, uint16_t claimant, uint16_t writes)
{
    enum { AT_ONCE = sizeof(uint64_t) / sizeof *bytes };
    static const uint16_t untouched[GLOBAL_PAGE_BYTES];
    const uint64_t each = UINT64_C(0x0001000100010001);
    bool is_contested = false;
    unsigned i = 0;
    if (HAS_FAST_PATHS && count == GLOBAL_PAGE_BYTES && memcmp(bytes, untouched, sizeof untouched) == 0)
        for (; i < GLOBAL_PAGE_BYTES; i++)
            bytes[i] = claimant | writes;
    /* Most bytes are touched once, by one thread alone, or only by readers. */
    for (uint64_t old; HAS_FAST_PATHS && i + AT_ONCE <= count; i += AT_ONCE) {
        memcpy(&old, bytes + i, sizeof old);
        if (!old || ((old & ~(WRITTEN * each)) == claimant * each && claimant != COPY_ENGINE))
            memcpy(bytes + i, &(uint64_t){old | (claimant | writes) * each}, sizeof old);
        else if (writes || old != READERS * each)
            break;
    }
    for (; i < count; i++) {
        const uint16_t old = bytes[i];
        const bool is_other = old && ((old & ~WRITTEN) != claimant || claimant == COPY_ENGINE);
        is_contested |= is_other && (old | writes) & WRITTEN;
        bytes[i] = (is_other ? READERS : claimant) | (old & WRITTEN) | writes;
    }
    return is_contested;
}

static bool meets(struct byte_span a, struct byte_span b)
{
    return a.lowest < b.end && b.lowest < a.end;
}

static void widen(struct byte_span *span, struct byte_span by)
{
    span->lowest = !span->end || by.lowest < span->lowest ? by.lowest : span->lowest;
    span->end = by.end > span->end ? by.end : span->end;
}

/* A read that does not go the thread's own way to memory may conflict with its own writes too. */
static void note_copied(struct cluster_record *cluster, const struct access *access, struct byte_span span)
{
    struct owners *owners = cluster->owners;
    if (!access->step->insn->memory.noncoherent)
        widen(&owners->copied[access->step->site % MOST_COPIED_SPANS], span);
    for (uint64_t at = span.lowest; at < span.end && meets(span, owners->written); at++) {
        const uint16_t *page = page_of(cluster, at / GLOBAL_PAGE_BYTES, false);
        const bool is_written = page && page[at % GLOBAL_PAGE_BYTES] & WRITTEN;
        if (is_written)
            contest(cluster, access->region, at / GLOBAL_PAGE_BYTES);
        if (is_written || !page)
            at |= GLOBAL_PAGE_BYTES - 1;
    }
}

static bool was_copied(const struct owners *owners, struct byte_span span)
{
    bool was = false;
    for (unsigned i = 0; i < MOST_COPIED_SPANS; i++)
        was |= meets(span, owners->copied[i]);
    return was;
}

/* The claimant of the warp's first lane. Those of the others follow it, if it is a thread. */
static uint16_t claimant_of(const struct cluster_record *cluster, const struct access *access, bool is_narrow)
{
    if (access_is_strong(access))
        return is_narrow ? (uint16_t)(BLOCK_ATOMICS + access->warp_index / cluster->state->block_warps) : ATOMICS;
    return access->performer != BY_THREAD ? COPY_ENGINE : (uint16_t)(access->warp_index * WARP_LANES + 1);
}

static void note_claims(struct cluster_record *cluster, const struct access *access, uint16_t claimant)
{
    struct owners *owners = cluster->owners;
    const uint16_t writes = access->role >= ROLE_ATOMIC ? WRITTEN : 0;
    const struct byte_span all = access_span(access, access->mask);
    const bool may_be_copied = writes && access->region->tracked && was_copied(owners, all);
    if (writes)
        widen(&owners->written, all);
    for (uint32_t left = access->mask; left;)
        FOR_LANES (lane, access_take_neighbours(access, &left)) {
            const struct byte_span span = {access->address.at[lane], access->address.at[lane] + access->size_bytes};
            for (uint64_t at = span.lowest, end; at < span.end; at = end) {
                end = (at | (GLOBAL_PAGE_BYTES - 1)) + 1;
                end = end < span.end ? end : span.end;
                if (claim(page_of(cluster, at / GLOBAL_PAGE_BYTES, true) + at % GLOBAL_PAGE_BYTES, (unsigned)(end - at),
                          (uint16_t)(claimant + (claimant < BLOCK_ATOMICS ? lane : 0)), writes) ||
                    (may_be_copied && was_copied(owners, span)))
                    contest(cluster, access->region, at / GLOBAL_PAGE_BYTES);
            }
        }
}

void owners_note(struct cluster_record *cluster, const struct access *access)
{
    const bool is_copied = access->role < ROLE_ATOMIC && access->performer != BY_THREAD;
    const struct memory_form *form = &access->step->insn->memory;
    const bool is_narrow = cluster->state->cluster_blocks > 1 && form->strength == STRONG && form->scope == SCOPE_BLOCK;
    cluster->group->contests->has_narrow_scopes |= is_narrow;
    if (!cluster->owners)
        cluster->owners = ARENA_NEW(cluster->arena, struct owners, 1);
    FOR_LANES (lane, is_copied || form->noncoherent ? access->mask : 0)
        note_copied(cluster, access, access_span(access, 1U << lane));
    if (!is_copied)
        note_claims(cluster, access, claimant_of(cluster, access, is_narrow));
}
