/* Reads of global bytes that neither the host's copies nor any kernel has written. */
#include "engine/analysis/global/global.h"

#include "engine/analysis/taint_pass.h"

enum { WORD_BITS = 64 };

static uint64_t missing_at_launch(const struct region *region, uint64_t address, unsigned count)
{
    return written_missing(region->allocation.written, address - region->allocation.base, count);
}

/* Of bytes that lie in one aligned word of 64: those that the group has not stored to. */
static uint64_t not_stored(const struct analysis *group, uint64_t address, unsigned count)
{
    const uint64_t *stored = table_get(&group->stored, address / WORD_BITS);
    return ~(stored ? *stored >> address % WORD_BITS : 0) & low_mask(count);
}

static unsigned piece_at(uint64_t address, uint64_t end)
{
    return (unsigned)(end - address < WORD_BITS - address % WORD_BITS ? end - address
                                                                      : WORD_BITS - address % WORD_BITS);
}

struct stretch {
    unsigned first, count;
};

/* Clears the lowest set bits that lie side by side. */
static struct stretch take_stretch(uint64_t *bits)
{
    const uint64_t rest = *bits & (*bits + (*bits & -*bits)), taken = *bits ^ rest;
    *bits = rest;
    return (struct stretch){(unsigned)__builtin_ctzll(taken), (unsigned)__builtin_popcountll(taken)};
}

static void note_stored(struct analysis *group, uint64_t address, uint64_t end)
{
    for (; address < end; address += piece_at(address, end)) {
        uint64_t *stored = table_get(&group->stored, address / WORD_BITS);
        if (!stored)
            table_put(&group->stored, group->arena, address / WORD_BITS, stored = ARENA_NEW(group->arena, uint64_t, 1));
        *stored |= low_mask(piece_at(address, end)) << address % WORD_BITS;
    }
}

/* Blocks that were left out may have written what a sample reads. */
static bool can_tell(const struct cluster_record *cluster, const struct region *region)
{
    return !(cluster->group->lacks_writers && region->written);
}

static void note_read(struct cluster_record *cluster, const struct event *event, unsigned lane)
{
    const struct access *access = event->memory.access;
    const struct region *region = access->region;
    const uint64_t first = access->address.at[lane], end = first + access->size_bytes;
    bool is_exposed = !region->tracked, is_missing = false;
    if (is_exposed)
        is_missing = written_find(region->allocation.written, first - region->allocation.base,
                                  end - region->allocation.base, false) < end - region->allocation.base;
    for (uint64_t at = first; region->tracked && at < end; at += piece_at(at, end)) {
        const uint64_t exposed = not_stored(cluster->group, at, piece_at(at, end));
        is_exposed |= exposed != 0;
        is_missing |= (exposed & missing_at_launch(region, at, piece_at(at, end))) != 0;
    }
    if (is_exposed)
        footprint_add(
            &cluster->footprint, cluster->arena,
            (struct run){first, access->size_bytes, accesses_drift(cluster, access, lane), .touch = TOUCH_EXPOSED});
    cluster->group->read_unwritten |= is_missing;
    if (is_missing && can_tell(cluster, region))
        taint_pass_suspect(cluster, CAUSE_GLOBAL_UNWRITTEN, access->step->site);
}

void unwritten_note(struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    const bool is_after = event->kind == EVENT_FLAG_ACCESS;
    FOR_LANES (lane, access->mask) {
        if (access->role != ROLE_WRITE && !is_after && !cluster->taint_pass)
            note_read(cluster, event, lane);
        if (access->region->tracked && access->role == (is_after ? ROLE_ATOMIC : ROLE_WRITE))
            note_stored(cluster->group, access->address.at[lane], access->address.at[lane] + access->size_bytes);
    }
}

static void taint_missing(struct cluster_record *cluster, const struct access *access, uint64_t address,
                          uint32_t size_bytes, struct datum *read)
{
    uint64_t missing = 0;
    for (uint64_t at = address, end = address + size_bytes; at < end; at += piece_at(at, end))
        missing |= not_stored(cluster->group, at, piece_at(at, end)) << (at - address);
    missing &= missing_at_launch(access->region, address, size_bytes);
    while (missing) {
        const struct stretch bytes = take_stretch(&missing);
        taint_bytes_read(
            cluster, read, bytes.first, bytes.count,
            (struct cause){.kind = CAUSE_GLOBAL_UNWRITTEN,
                           .read = stamp_now(&cluster->warps[access->warp_index], access->step->site, access->lane),
                           .size_bytes = bytes.count,
                           .region = access->region,
                           .global_address = address + bytes.first},
            CAUSE_MOVED);
    }
}

/* Where that depends on unknown data, it marks the suspect as in doubt, so that a pass with the data follows. */
static bool holds_unwritten(const struct datum *datum)
{
    bool holds = false;
    for (const struct causes *at = datum->causes; at; at = at->rest) {
        const struct cause *cause = (const struct cause *)at->label;
        if (cause->kind != CAUSE_GLOBAL_UNWRITTEN || !(at->flags & CAUSE_MOVED))
            continue;
        if (at->flags & CAUSE_UNSURE)
            cause->suspect->maybe_used = true;
        else
            holds = true;
    }
    return holds;
}

/*
 * A store that only moves unwritten bytes is no use of them, so they keep their causes for when the cluster reads them
 * back. Returns where a byte's are kept; NULL if it has none, unless `makes`.
 */
static const struct causes **moved_to(struct cluster_record *cluster, uint64_t address, bool makes)
{
    struct table *moved = &cluster->taint_pass->moved;
    const struct causes **word = table_get(moved, address / WORD_BITS);
    if (!word && makes)
        table_put(moved, cluster->arena, address / WORD_BITS,
                  word = ARENA_NEW(cluster->arena, const struct causes *, WORD_BITS));
    return word ? word + address % WORD_BITS : NULL;
}

/* Bytes of one word that still hold what was moved there, and drift alike. Later launches will find them unwritten. */
struct moved_bytes {
    struct moved_bytes *next;
    uint32_t drift;
    uint64_t bits;
};

static void leave_moved(struct analysis *group, uint64_t address, uint32_t drift)
{
    struct moved_bytes *first = table_get(&group->left_moved, address / WORD_BITS), *bytes = first;
    while (bytes && bytes->drift != drift)
        bytes = bytes->next;
    if (!bytes) {
        *(bytes = ARENA_NEW(group->arena, struct moved_bytes, 1)) = (struct moved_bytes){first, drift, 0};
        table_put(&group->left_moved, group->arena, address / WORD_BITS, bytes);
    }
    bytes->bits |= UINT64_C(1) << address % WORD_BITS;
}

void unwritten_finish(struct cluster_record *cluster)
{
    struct analysis *group = cluster->group;
    /* Where clusters signal to each other, a later one may replace the bytes. */
    if (--group->clusters_left && cluster->program->coupled)
        return;
    for (size_t i = 0; i < group->left_moved.capacity; i++) {
        const struct table_entry *word = &group->left_moved.entries[i];
        for (const struct moved_bytes *bytes = word->value; bytes; bytes = bytes->next)
            for (uint64_t left = bytes->bits; left;) {
                const struct stretch moved = take_stretch(&left);
                footprint_add(
                    &cluster->footprint, cluster->arena,
                    (struct run){word->key * WORD_BITS + moved.first, moved.count, bytes->drift, .touch = TOUCH_MOVED});
            }
    }
    group->left_moved = (struct table){0};
}

static bool has_moved(const struct cluster_record *cluster)
{
    return cluster->taint_pass->moved.count || cluster->group->left_moved.count;
}

static void forget_moved(struct cluster_record *cluster, uint64_t address, uint64_t end)
{
    for (; address < end; address += piece_at(address, end)) {
        for (struct moved_bytes *bytes = table_get(&cluster->group->left_moved, address / WORD_BITS); bytes;
             bytes = bytes->next)
            bytes->bits &= ~(low_mask(piece_at(address, end)) << address % WORD_BITS);
        const struct causes **causes = moved_to(cluster, address, false);
        for (unsigned i = 0; causes && i < piece_at(address, end); i++)
            causes[i] = NULL;
    }
}

void unwritten_replace(struct cluster_record *cluster, const struct access *access)
{
    FOR_LANES (lane, has_moved(cluster) ? access->mask : 0)
        forget_moved(cluster, access->address.at[lane], access->address.at[lane] + access->size_bytes);
}

static void taint_moved(struct cluster_record *cluster, uint64_t address, uint32_t size_bytes, struct datum *read)
{
    for (uint32_t byte = 0; byte < size_bytes; byte++) {
        const struct causes **causes = moved_to(cluster, address + byte, false);
        if (!causes || !*causes)
            continue;
        read->causes = causes_pool(read->causes, *causes);
        read->suspect |= 1U << byte;
        read->taint[byte] = UINT8_MAX;
    }
}

void unwritten_follow(struct cluster_record *cluster, const struct access *access, uint64_t address,
                      uint32_t size_bytes, struct datum *read, const struct datum *written)
{
    if (read && access->region->allocation.written && can_tell(cluster, access->region))
        taint_missing(cluster, access, address, size_bytes, read);
    if (read && has_moved(cluster)) {
        taint_moved(cluster, address, size_bytes, read);
        if (access->role == ROLE_ATOMIC)
            forget_moved(cluster, address, address + size_bytes);
    }
    FOR_LANES (byte, written && holds_unwritten(written) ? written->suspect & datum_bytes(0, size_bytes) : 0) {
        if (written->taint[byte] != UINT8_MAX)
            continue;
        *moved_to(cluster, address + byte, true) = written->causes;
        leave_moved(cluster->group, address + byte, accesses_drift(cluster, access, access->lane));
    }
}

struct comparison {
    struct cluster_record *cluster;
    const struct region *region;
    struct run run;
    struct table answers; /* by distance; members mostly share a few */
};

static bool finds_the_same(void *context, int64_t distance)
{
    struct comparison *comparison = context;
    const void *known = table_get(&comparison->answers, (uint64_t)distance);
    bool is_same = true;
    if (known)
        return known == comparison;
    for (uint64_t piece = 0; is_same && piece <= comparison->run.repeats; piece++) {
        const struct run range = run_piece(comparison->run, piece);
        comparison->cluster->group->class->effort += range.size_bytes / WORD_BITS + 1;
        for (uint64_t at = range.address; is_same && at < run_end(range); at += piece_at(at, run_end(range)))
            is_same = missing_at_launch(comparison->region, at, piece_at(at, run_end(range))) ==
                      missing_at_launch(comparison->region, at + (uint64_t)distance, piece_at(at, run_end(range)));
    }
    table_put(&comparison->answers, comparison->cluster->arena, (uint64_t)distance,
              is_same ? (void *)comparison : (void *)comparison->cluster);
    return is_same;
}

void unwritten_keep_alike(struct cluster_record *cluster)
{
    struct block_class *class = cluster->group->class;
    for (size_t i = 0; i < cluster->footprint.runs.count && !class->is_dissolved; i++) {
        const struct run run = cluster->footprint.runs.at[i];
        if (run.touch != TOUCH_EXPOSED || !run.segment)
            continue;
        const struct region *region = launch_region(class->state, run.address, false);
        const struct drift *drift = &class->drifts.at[run.segment];
        const uint64_t lowest = run.address + (uint64_t)drift->least - (region ? region->allocation.base : 0);
        const uint64_t end =
            lowest + (uint64_t)(drift->most - drift->least) + run_end(run_piece(run, run.repeats)) - run.address;
        /* A run may have been joined from two allocations. */
        if (!region || !region->allocation.written ||
            !region_holds(region, region->allocation.base + lowest, end - lowest)) {
            class_pin(class, (drift_id)run.segment);
            continue;
        }
        const bool has_missing = written_find(region->allocation.written, lowest, end, false) < end;
        if (has_missing && written_find(region->allocation.written, lowest, end, true) < end)
            class_keep_if(class, (drift_id)run.segment, finds_the_same,
                          &(struct comparison){cluster, region, .run = run});
    }
}
