/* Keeps what a pointer derives from while it lies in memory, and finds that out for one that the launch was given. */
#include "engine/interp/memory/access.h"

void datum_take_origins(struct datum *datum, unsigned offset, unsigned count, const origin_id *origins, uint64_t at)
{
    if (!origins || (offset | count | at) % ORIGIN_WORD_BYTES)
        return;
    for (unsigned word = 0; word < count / ORIGIN_WORD_BYTES; word++) {
        unsigned index = offset / ORIGIN_WORD_BYTES + word;
        datum->origins[index] = origins[at / ORIGIN_WORD_BYTES + word];
        datum->rooted |= (datum->origins[index] != ORIGIN_NONE) << index;
    }
}

void datum_give_origins(const struct datum *datum, unsigned offset, unsigned count, origin_id *origins, uint64_t at)
{
    bool whole_words = datum && !((offset | count | at) % ORIGIN_WORD_BYTES);
    for (uint64_t first = at / ORIGIN_WORD_BYTES, word = first; origins && word * ORIGIN_WORD_BYTES < at + count;
         word++)
        origins[word] = whole_words ? datum_origin(datum, offset / ORIGIN_WORD_BYTES + word - first) : ORIGIN_NONE;
}

void provenance_to_lane(const struct datum *datum, unsigned offset, unsigned size_bytes, struct reg *reg, unsigned lane)
{
    unsigned word = offset / ORIGIN_WORD_BYTES;
    origin_id origin = size_bytes < ORIGIN_WORD_BYTES ? ORIGIN_NONE : datum_origin(datum, word);
    if (size_bytes > ORIGIN_WORD_BYTES && datum_origin(datum, word + 1) != origin)
        origin = ORIGIN_NONE;
    reg_set_origin(reg, lane, origin);
}

void provenance_from_lane(struct datum *datum, unsigned offset, unsigned size_bytes, const struct reg *reg,
                          unsigned lane)
{
    for (unsigned word = offset / ORIGIN_WORD_BYTES;
         (word + 1) * ORIGIN_WORD_BYTES <= offset + size_bytes && size_bytes >= ORIGIN_WORD_BYTES && reg->origin[lane];
         word++) {
        datum->origins[word] = reg->origin[lane];
        datum->rooted |= 1U << word;
    }
}

origin_id provenance_of(struct warp *warp, const struct step *step, uint64_t pointer)
{
    if (warp->unit->world->executing || pointer < NULL_LIMIT || (pointer >= USER_SPACE_END && pointer < SYNTHETIC_BASE))
        return ORIGIN_NONE;
    struct region *region = unit_region_at(warp->unit, pointer);
    origin_id origin = region ? world_origin_of(warp->unit->world, region) : ORIGIN_NONE;
    if (region && !origin)
        unit_gap(warp->unit, step, "the kernel reaches more than 65,000 allocations");
    return origin;
}

void provenance_of_loaded(struct access *access, struct reg *reg)
{
    const struct step *step = access->step;
    if (!step->in_slice || step->insn->memory.element_bytes != sizeof(uint64_t) ||
        ptx_type_is_float(step->insn->ptx->mnemonic->types[0]))
        return;
    FOR_LANES (lane, access->mask & ~reg->unknown)
        if (!origin_of(reg, lane))
            reg_set_origin(reg, lane, provenance_of(access->warp, step, reg->value.at[lane]));
}
