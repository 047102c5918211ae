#include "engine/analysis/watch.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SIGHTINGS = 1000000, MASK_BYTES = 64 };

static struct stretch stretch_of(const struct overlap_side *side, uint64_t address, uint64_t end)
{
    return (struct stretch){side->cluster, side->segment.warp, side->segment.time, side->touch, address, end};
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_owners(const struct stretch *a, const struct stretch *b)
{
    return a->cluster != b->cluster ? compare_numbers(a->cluster, b->cluster)
           : a->warp != b->warp     ? compare_numbers(a->warp, b->warp)
           : a->time != b->time     ? compare_numbers(a->time, b->time)
                                    : compare_numbers(a->touch, b->touch);
}

static int compare_stretches(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    int owners = compare_owners(a, b);
    return owners                     ? owners
           : a->address != b->address ? compare_numbers(a->address, b->address)
                                      : compare_numbers(a->end, b->end);
}

void watch_overlaps(struct watches *watches, const struct overlap *overlaps, size_t count)
{
    watches->span = (struct byte_span){UINT64_MAX, 0};
    for (const struct overlap *overlap = overlaps; overlap < overlaps + count; overlap++) {
        watches->span.lowest = overlap->address < watches->span.lowest ? overlap->address : watches->span.lowest;
        watches->span.end = overlap->end > watches->span.end ? overlap->end : watches->span.end;
        *LIST_PUSH(watches->arena, watches->stretches) = stretch_of(&overlap->writer, overlap->address, overlap->end);
        *LIST_PUSH(watches->arena, watches->stretches) = stretch_of(&overlap->other, overlap->address, overlap->end);
    }
    struct stretch *stretches = watches->stretches.at, *last = stretches;
    qsort(stretches, watches->stretches.count, sizeof *stretches, compare_stretches);
    for (const struct stretch *next = stretches + 1; next < stretches + watches->stretches.count; next++)
        if (compare_owners(last, next) || next->address > last->end)
            *++last = *next;
        else if (next->end > last->end)
            last->end = next->end;
    watches->stretches.count = (size_t)(last - stretches) + 1;
}

/* The first watched stretch that may reach the one given. */
static const struct stretch *first_reaching(const struct watches *watches, const struct stretch *touched)
{
    size_t low = 0;
    for (size_t high = watches->stretches.count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct stretch *stretch = &watches->stretches.at[middle];
        int owners = compare_owners(stretch, touched);
        if (owners < 0 || (!owners && stretch->end <= touched->address))
            low = middle + 1;
        else
            high = middle;
    }
    return watches->stretches.at + low;
}

static struct sighting *sighting_for(struct watches *watches, const struct stretch *stretch, uint32_t site)
{
    const uint64_t parts[] = {touch_writes(stretch->touch) ? 0 : site,
                              stretch->cluster,
                              stretch->warp,
                              stretch->time,
                              stretch->touch,
                              stretch->address,
                              stretch->end};
    uint64_t key = 1;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = hash_mix(key, parts[i]);
    struct sighting *sighting = table_get(&watches->by_stretch, key);
    watches->overflowed |= !sighting && watches->sightings.count == MAX_SIGHTINGS;
    if (sighting || watches->overflowed)
        return sighting;
    sighting = arena_copy(watches->arena, &(struct sighting){.stretch = *stretch}, sizeof *sighting);
    table_put(&watches->by_stretch, watches->arena, key, sighting);
    return *LIST_PUSH(watches->arena, watches->sightings) = sighting;
}

static void note_changes(struct watches *watches, const struct access *access, uint64_t address, uint32_t size_bytes,
                         const struct datum *outgoing)
{
    const uint32_t changed = cluster_changed_bytes(access, address, size_bytes, outgoing);
    for (uint32_t i = 0; i < size_bytes; i++) {
        if (i < MAX_ACCESS_BYTES && !(changed >> i & 1))
            continue;
        uint64_t *mask = table_get(&watches->changed, (address + i) / MASK_BYTES);
        if (!mask)
            table_put(&watches->changed, watches->arena, (address + i) / MASK_BYTES,
                      mask = ARENA_NEW(watches->arena, uint64_t, 1));
        *mask |= UINT64_C(1) << (address + i) % MASK_BYTES;
    }
}

bool watch_stays_unchanged(const struct watches *watches, uint64_t address, uint64_t end)
{
    for (; watches->knows_changes && address < end; address++) {
        const uint64_t *mask = table_get(&watches->changed, address / MASK_BYTES);
        if (mask && *mask >> address % MASK_BYTES & 1)
            return false;
    }
    return watches->knows_changes;
}

void watch_access(struct cluster_record *cluster, const struct access *access, uint64_t address, uint32_t size_bytes,
                  struct datum *incoming, const struct datum *outgoing)
{
    const struct warp_record *warp = &cluster->warps[access->warp_index];
    struct watches *watches = cluster->group->watched;
    if (address >= watches->span.end || address + size_bytes <= watches->span.lowest)
        return;
    bool coupled = cluster->program->coupled;
    if (coupled && access->role >= ROLE_ATOMIC)
        note_changes(watches, access, address, size_bytes, access->role == ROLE_WRITE ? outgoing : NULL);
    struct stretch touched = {
        cluster->id, coupled ? warp->index : 0, coupled ? warp->order->now : 0, access_touch_kind(access),
        address,     address + size_bytes};
    const struct stretch *stretch = first_reaching(watches, &touched),
                         *last = watches->stretches.at + watches->stretches.count;
    for (; stretch < last && !compare_owners(stretch, &touched) && stretch->address < touched.end; stretch++) {
        struct stretch common = *stretch;
        common.address = address > common.address ? address : common.address;
        common.end = touched.end < common.end ? touched.end : common.end;
        uint64_t first = common.address - address, count = common.end - common.address;
        struct sighting *sighting =
            count <= MAX_ACCESS_BYTES ? sighting_for(watches, &common, access->step->site) : NULL;
        if (!sighting)
            continue;
        struct stamp now = stamp_now(warp, access->step->site, access->lane);
        sighting->region = access->region;
        sighting->stamp = sighting->used ? sighting->stamp : now;
        sighting->unknown = outgoing ? outgoing->unknown >> first : UINT32_MAX;
        if (outgoing)
            memcpy(sighting->value, outgoing->value + first, count);
        if (incoming && access->role < ROLE_ATOMIC)
            taint_bytes_read(
                cluster, incoming, first, count,
                (struct cause){
                    .kind = CAUSE_WATCHED, .read = now, .address = (uint32_t)common.address, .sighting = sighting},
                access->step->insn->memory.peeks ? CAUSE_GUESS : 0);
    }
}

void watch_note_use(const struct cause *cause)
{
    struct sighting *sighting = cause->sighting;
    sighting->suspect = cause->suspect;
    sighting->peeked |= cause->peeked;
    sighting->used |= cause->use.time != 0;
    if (cause->use.time)
        sighting->stamp = cause->read;
}

static int compare_sightings(const void *left, const void *right)
{
    return compare_stretches(&(*(struct sighting *const *)left)->stretch, &(*(struct sighting *const *)right)->stretch);
}

void watch_finish(struct watches *watches)
{
    if (watches->sightings.count)
        qsort(watches->sightings.at, watches->sightings.count, sizeof(struct sighting *), compare_sightings);
}

const struct sighting *watch_next(const struct watches *watches, const struct overlap_side *side, uint64_t address,
                                  uint64_t end, size_t *at)
{
    struct stretch earliest = stretch_of(side, address - MAX_ACCESS_BYTES, 0);
    for (size_t high = *at ? 0 : watches->sightings.count; *at < high;) {
        size_t middle = (*at + high) / 2;
        if (compare_stretches(&watches->sightings.at[middle]->stretch, &earliest) < 0)
            *at = middle + 1;
        else
            high = middle;
    }
    while (*at < watches->sightings.count) {
        const struct sighting *sighting = watches->sightings.at[(*at)++];
        if (compare_owners(&sighting->stretch, &earliest) || sighting->stretch.address >= end)
            break;
        if (sighting->stretch.end > address)
            return sighting;
    }
    return NULL;
}
