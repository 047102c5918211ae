/* Keeps what a pointer derives from while it lies in memory, and finds that out for one that the launch was given. */
#include "engine/interp/memory/access.h"

void datum_take_provenances(struct datum *datum, unsigned offset, unsigned count, const provenance_id *provenances,
                            uint64_t at)
{
    if (!provenances || (offset | count | at) % PROVENANCE_WORD_BYTES)
        return;
    for (unsigned word = 0; word < count / PROVENANCE_WORD_BYTES; word++) {
        unsigned index = offset / PROVENANCE_WORD_BYTES + word;
        datum->provenances[index] = provenances[at / PROVENANCE_WORD_BYTES + word];
        datum->rooted |= (datum->provenances[index] != PROVENANCE_NONE) << index;
    }
}

void datum_give_provenances(const struct datum *datum, unsigned offset, unsigned count, provenance_id *provenances,
                            uint64_t at)
{
    bool whole_words = datum && !((offset | count | at) % PROVENANCE_WORD_BYTES);
    for (uint64_t first = at / PROVENANCE_WORD_BYTES, word = first;
         provenances && word * PROVENANCE_WORD_BYTES < at + count; word++)
        provenances[word] =
            whole_words ? datum_provenance(datum, offset / PROVENANCE_WORD_BYTES + word - first) : PROVENANCE_NONE;
}

void provenance_to_lane(const struct datum *datum, unsigned offset, unsigned size_bytes, struct reg *reg, unsigned lane)
{
    unsigned word = offset / PROVENANCE_WORD_BYTES;
    provenance_id provenance = size_bytes < PROVENANCE_WORD_BYTES ? PROVENANCE_NONE : datum_provenance(datum, word);
    if (size_bytes > PROVENANCE_WORD_BYTES && datum_provenance(datum, word + 1) != provenance)
        provenance = PROVENANCE_NONE;
    reg_set_provenance(reg, lane, provenance);
}

void provenance_from_lane(struct datum *datum, unsigned offset, unsigned size_bytes, const struct reg *reg,
                          unsigned lane)
{
    for (unsigned word = offset / PROVENANCE_WORD_BYTES; (word + 1) * PROVENANCE_WORD_BYTES <= offset + size_bytes &&
                                                         size_bytes >= PROVENANCE_WORD_BYTES && reg->provenance[lane];
         word++) {
        datum->provenances[word] = reg->provenance[lane];
        datum->rooted |= 1U << word;
    }
}

provenance_id provenance_of_pointer(struct warp *warp, const struct step *step, uint64_t pointer)
{
    if (warp->cluster->state->executing || pointer < NULL_LIMIT ||
        (pointer >= USER_SPACE_END && pointer < SYNTHETIC_BASE))
        return PROVENANCE_NONE;
    struct region *region = cluster_region_at(warp->cluster, pointer);
    provenance_id provenance = region ? launch_provenance_of(warp->cluster->state, region) : PROVENANCE_NONE;
    if (region && !provenance)
        cluster_gap(warp->cluster, step, "the kernel reaches more than 65,000 allocations");
    return provenance;
}

void provenance_of_loaded(struct access *access, struct reg *reg)
{
    const struct step *step = access->step;
    if (!step->in_slice || step->insn->memory.element_bytes != sizeof(uint64_t) ||
        ptx_type_is_float(step->insn->ptx->mnemonic->types[0]))
        return;
    FOR_LANES (lane, access->mask & ~reg->unknown)
        if (!provenance_of(reg, lane)) {
            const provenance_id found = provenance_of_pointer(access->warp, step, reg->value.at[lane]);
            if (found)
                access->warp->cluster->state->used_bare_address = true;
            reg_set_provenance(reg, lane, found);
        }
}
