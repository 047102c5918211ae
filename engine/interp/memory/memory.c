/* Moves bytes in and out of each state space, with what is known of them, and tells the observer. */
#include "engine/interp/memory/access.h"

#include <string.h>

#include "engine/isa/tensor/sub_byte.h"

static struct plane *plane_of(const struct access *access, uint64_t *address)
{
    if (access->space == PTX_SHARED)
        return &access->cta->shared;
    *address += (uint64_t)access->lane * access->warp->local_stride;
    return &access->warp->local;
}

uint8_t *memory_bytes(const struct access *access, uint64_t address)
{
    if (access->space == PTX_GLOBAL)
        return (uint8_t *)(uintptr_t)address;
    if (access->space == PTX_PARAM)
        return (uint8_t *)access->warp->cluster->state->launch->arguments + address;
    const struct plane *plane = plane_of(access, &address);
    return plane->value + address;
}

bool memory_fetches(const struct access *access)
{
    return access->step->fetches || access->warp->cluster->group->fetches_all;
}

void datum_take_states(struct access *access, const uint8_t *states, unsigned offset, unsigned count,
                       struct datum *datum)
{
    for (unsigned i = 0; i < count; i++) {
        if (states[i] == BYTE_KNOWN)
            continue;
        datum->unknown |= 1U << (offset + i);
        if (states[i] >= BYTE_SKIPPED)
            store_set_add(&access->warp->cluster->group->wanted, states[i] - BYTE_SKIPPED);
    }
}

void datum_give_states(const struct access *access, uint8_t *states, unsigned offset, unsigned count,
                       const struct datum *datum)
{
    if (!datum || !datum->unknown) {
        memset(states, datum ? BYTE_KNOWN : BYTE_SKIPPED + access->step->insn->memory.store_class, count);
        return;
    }
    for (unsigned i = 0; i < count; i++)
        states[i] = datum->unknown >> (offset + i) & 1 ? BYTE_UNKNOWN : BYTE_KNOWN;
}

/* Unwritten bytes may hold anything, so any value will show that a write made from them differs from another. */
static void invent_unwritten(const uint8_t *states, uint32_t size_bytes, struct datum *datum)
{
    enum { UNLIKELY_BYTE = 0xa5 };
    for (unsigned i = 0; i < size_bytes; i++)
        if (states[i] == BYTE_UNTOUCHED) {
            datum->value[i] = UNLIKELY_BYTE;
            datum->unknown &= ~(1U << i);
        }
}

static void get_from_plane(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *datum)
{
    const struct plane *plane = plane_of(access, &address);
    if (!plane->value || (access->space == PTX_SHARED && access->cta->shared_unsure)) {
        datum->unknown = datum_bytes(0, size_bytes);
        return;
    }
    memcpy(datum->value, plane->value + address, size_bytes);
    datum_take_states(access, plane->state + address, 0, size_bytes, datum);
    datum_take_provenances(datum, 0, size_bytes, plane->provenances, address);
    /* Compilers copy local structures whole, padding and all. */
    for (unsigned i = 0; datum->unknown && access->space == PTX_LOCAL && i < size_bytes; i++)
        datum->unknown &= ~((uint32_t)(plane->state[address + i] == BYTE_UNTOUCHED) << i);
    if (datum->unknown && access->space == PTX_SHARED && access->warp->cluster->group->fetches_all &&
        !access->step->fetches)
        invent_unwritten(plane->state + address, size_bytes, datum);
    for (unsigned i = 0; plane->taint && i < size_bytes; i++)
        if (plane->taint[address + i]) {
            datum->taint[i] = plane->taint[address + i];
            datum->suspect |= 1U << i;
            datum->causes = causes_pool(datum->causes, plane->causes[address + i]);
        }
}

static void get_arguments(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *datum)
{
    struct launch_state *state = access->warp->cluster->state;
    memcpy(datum->value, state->launch->arguments + address, size_bytes);
    launch_use_arguments(state, address, size_bytes,
                         access->step->op == OP_TENSOR_COPY ? ARGUMENT_MAP : ARGUMENT_VALUE);
}

void memory_get(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *datum)
{
    datum_clear(datum);
    if (access->warp->cluster->state->executing)
        memcpy(datum->value, memory_bytes(access, address), size_bytes);
    else if (access->space == PTX_GLOBAL)
        overlay_get(access, address, size_bytes, datum);
    else if (access->space == PTX_PARAM)
        get_arguments(access, address, size_bytes, datum);
    else
        get_from_plane(access, address, size_bytes, datum);
}

static void put_in_plane(struct access *access, uint64_t address, uint32_t size_bytes, const struct datum *datum)
{
    struct plane *plane = plane_of(access, &address);
    if (!plane->value)
        return;
    if (datum && datum->rooted && !plane->provenances)
        plane->provenances =
            ARENA_NEW(&access->warp->cluster->arena, provenance_id, plane->size_bytes / PROVENANCE_WORD_BYTES + 1);
    datum_give_provenances(datum, 0, size_bytes, plane->provenances, address);
    if (datum)
        memcpy(plane->value + address, datum->value, size_bytes);
    datum_give_states(access, plane->state + address, 0, size_bytes, datum);
    if (plane->taint)
        memset(plane->taint + address, 0, size_bytes);
    FOR_LANES (byte, plane->taint && datum ? datum->suspect & datum_bytes(0, size_bytes) : 0) {
        plane->taint[address + byte] = datum->taint[byte];
        plane->causes[address + byte] = datum->causes;
    }
}

void memory_put(struct access *access, uint64_t address, uint32_t size_bytes, const struct datum *datum)
{
    if (access->warp->cluster->group->copied.count)
        source_note_write(access, address, size_bytes);
    if (access->warp->cluster->state->executing) {
        if (datum)
            memcpy(memory_bytes(access, address), datum->value, size_bytes);
    } else if (access->space != PTX_GLOBAL) {
        put_in_plane(access, address, size_bytes, datum);
    } else {
        if (datum && datum->suspect)
            taint_use(access->warp, access->step, access->lane, datum->causes, USE_STORED);
        overlay_put(access, address, size_bytes, datum);
    }
}

static void announce_bytes(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *read,
                           const struct datum *written)
{
    const struct cluster *cluster = access->warp->cluster;
    if (cluster->observer &&
        (access->space == PTX_SHARED || (access->space == PTX_GLOBAL && cluster->group->shows_global)))
        cluster->observer->on_bytes(cluster->observed, access, address, size_bytes, read, written);
}

void memory_read(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *datum)
{
    if (datum)
        memory_get(access, address, size_bytes, datum);
    announce_bytes(access, address, size_bytes, datum, NULL);
}

void memory_read_for_update(struct access *access, uint64_t address, uint32_t size_bytes, struct datum *old,
                            const struct datum *replacement)
{
    memory_get(access, address, size_bytes, old);
    announce_bytes(access, address, size_bytes, old, replacement);
}

void memory_write(struct access *access, uint64_t address, uint32_t size_bytes, const struct datum *datum)
{
    announce_bytes(access, address, size_bytes, NULL, datum);
    memory_put(access, address, size_bytes, datum);
}

void access_announce_lanes(const struct access *access)
{
    const struct cluster *cluster = access->warp->cluster;
    if (cluster->observer &&
        (access->space == PTX_SHARED || (access->space == PTX_GLOBAL && cluster->group->shows_global)))
        cluster->observer->on_lanes(cluster->observed, access);
}

void access_touch(struct access *access)
{
    const struct cluster *cluster = access->warp->cluster;
    const struct program *program = cluster->program;
    access_announce_lanes(access);
    bool kept = access->space == PTX_SHARED   ? program->reads_shared
                : access->space == PTX_GLOBAL ? program->reads_global && overlay_covers(access)
                                              : true;
    FOR_LANES (lane, kept && access->role >= ROLE_ATOMIC ? access->mask : 0)
        memory_put(access, access_lane(access, lane), access->size_bytes, NULL);
    FOR_LANES (lane, !kept && access->role >= ROLE_ATOMIC && cluster->group->copied.count ? access->mask : 0)
        source_note_write(access, access->address.at[lane], access->size_bytes);
}

static uint64_t little_endian(const uint8_t *bytes, unsigned size_bytes)
{
    uint64_t value = 0;
    switch (size_bytes) {
    case 4:
        memcpy(&value, bytes, 4);
        return value;
    case 8:
        memcpy(&value, bytes, 8);
        return value;
    default:
        return size_bytes == 1 ? bytes[0] : bytes[0] | bytes[1] << 8;
    }
}

void datum_to_lane(const struct datum *datum, unsigned offset, unsigned size_bytes, struct reg *reg, unsigned lane)
{
    uint32_t bytes = datum_bytes(offset, size_bytes);
    reg->value.at[lane] = little_endian(datum->value + offset, size_bytes);
    reg->unknown = (reg->unknown & ~(1U << lane)) | (uint32_t) !!(datum->unknown & bytes) << lane;
    if (datum->rooted || reg->rooted)
        provenance_to_lane(datum, offset, size_bytes, reg, lane);
    if (!(datum->suspect & bytes))
        return;
    uint64_t bits = 0;
    FOR_LANES (byte, datum->suspect & bytes)
        bits |= (uint64_t)datum->taint[byte] << 8 * (byte - offset);
    taint_lane(reg, lane, bits, datum->causes);
}

void datum_from_lane(struct datum *datum, unsigned offset, unsigned size_bytes, const struct reg *reg, unsigned lane)
{
    if (size_bytes == 4)
        memcpy(datum->value + offset, &reg->value.at[lane], 4);
    else
        memcpy(datum->value + offset, &reg->value.at[lane], size_bytes);
    if (reg->rooted)
        provenance_from_lane(datum, offset, size_bytes, reg, lane);
    if (reg->unknown >> lane & 1)
        datum->unknown |= datum_bytes(offset, size_bytes);
    for (unsigned i = 0; reg->suspect >> lane & 1 && i < size_bytes; i++) {
        datum->taint[offset + i] = (uint8_t)(reg->taint->bits.at[lane] >> 8 * i);
        if (datum->taint[offset + i]) {
            datum->suspect |= 1U << (offset + i);
            datum->causes = causes_pool(datum->causes, reg->taint->causes[lane]);
        }
    }
}

void datum_copy(struct datum *to, unsigned at, const struct datum *from, unsigned start, unsigned size_bytes)
{
    uint32_t bytes = datum_bytes(0, size_bytes);
    memcpy(to->value + at, from->value + start, size_bytes);
    to->unknown |= (from->unknown >> start & bytes) << at;
    if (from->suspect >> start & bytes) {
        memcpy(to->taint + at, from->taint + start, size_bytes);
        to->suspect |= (from->suspect >> start & bytes) << at;
        to->causes = causes_pool(to->causes, from->causes);
    }
}

void datum_repack(struct datum *datum, unsigned bits, bool expands, unsigned shift)
{
    const uint32_t used = datum_bytes(0, expands ? SUB_BYTE_ELEMENTS * bits / 8 : SUB_BYTE_ELEMENTS);
    for (unsigned i = 0; i < SUB_BYTE_ELEMENTS; i++)
        datum->taint[i] = datum->suspect >> i & 1 ? datum->taint[i] : 0;
    if (expands) {
        sub_byte_expand(datum->value, bits, shift);
        sub_byte_expand(datum->taint, bits, shift);
    } else {
        sub_byte_pack(datum->value, bits);
        sub_byte_pack(datum->taint, bits);
    }
    datum->unknown = datum->unknown & used ? datum_bytes(0, SUB_BYTE_ELEMENTS) : 0;
    datum->suspect = datum->rooted = 0;
    for (unsigned i = 0; i < SUB_BYTE_ELEMENTS; i++)
        datum->suspect |= (uint32_t)(datum->taint[i] != 0) << i;
}
