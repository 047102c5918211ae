/* Reading and writing a warp's registers under a mask. */
#include "engine/interp/state.h"

#include <string.h>

void reg_fill_provenance(struct reg *reg, provenance_id provenance)
{
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        reg->provenance[lane] = provenance;
    reg->rooted = provenance != PROVENANCE_NONE;
}

void reg_set_provenance(struct reg *reg, unsigned lane, provenance_id provenance)
{
    if (provenance && !reg->rooted)
        reg_fill_provenance(reg, PROVENANCE_NONE);
    reg->provenance[lane] = provenance;
    reg->rooted |= provenance != PROVENANCE_NONE;
}

VECTOR_CLONES void reg_fill(struct reg *reg, uint64_t value, provenance_id provenance)
{
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        reg->value.at[lane] = value;
    reg_fill_provenance(reg, provenance);
    reg->uniform = true;
}

struct reg *reg_scratch(struct warp *warp, unsigned index)
{
    struct reg *reg = &warp->cluster->worker->scratch[index];
    reg->unknown = reg->suspect = reg->flight = 0;
    reg->uniform = reg->rooted = false;
    return reg;
}

VECTOR_CLONES static void blend(struct lanes *restrict into, const struct lanes *restrict from, uint64_t mask)
{
    for (uint64_t lane = 0; lane < WARP_LANES; lane++) {
        uint64_t chosen = -(mask >> lane & 1);
        into->at[lane] = (from->at[lane] & chosen) | (into->at[lane] & ~chosen);
    }
}

VECTOR_CLONES static void copy_lanes(struct reg *restrict into, const struct reg *restrict from)
{
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        into->value.at[lane] = from->value.at[lane];
    memcpy(into->provenance, from->provenance, sizeof into->provenance);
}

static void write_taint(struct warp *warp, struct reg *reg, const struct reg *value, uint32_t suspect)
{
    if (!reg->taint)
        reg->taint = ARENA_NEW(&warp->cluster->arena, struct taint, 1);
    FOR_LANES (lane, suspect) {
        reg->taint->bits.at[lane] = value->taint->bits.at[lane];
        reg->taint->causes[lane] = value->taint->causes[lane];
    }
}

static void write_some(struct reg *reg, const struct reg *value, uint32_t mask)
{
    if (mask & (mask - 1))
        blend(&reg->value, &value->value, mask);
    else
        reg->value.at[first_lane(mask)] = value->value.at[first_lane(mask)];
    if (value->rooted && !reg->rooted)
        memset(reg->provenance, PROVENANCE_NONE, sizeof reg->provenance);
    reg->rooted |= value->rooted;
    FOR_LANES (lane, reg->rooted ? mask : 0)
        reg->provenance[lane] = provenance_of(value, lane);
    reg->uniform = false;
}

void reg_write(struct warp *warp, uint32_t slot, const struct reg *value, uint32_t mask)
{
    if (slot == NONE || !mask)
        return;
    struct reg *reg = &warp->regs[slot];
    if (mask == warp->live) {
        copy_lanes(reg, value);
        reg->rooted = value->rooted;
        reg->uniform = value->uniform;
        mask = ALL_LANES;
    } else {
        write_some(reg, value, mask);
    }
    reg->unknown = (reg->unknown & ~mask) | (value->unknown & mask);
    reg->suspect = (reg->suspect & ~mask) | (value->suspect & mask);
    reg->flight = value->flight;
    if (value->suspect & mask)
        write_taint(warp, reg, value, value->suspect & mask);
}

void reg_forget(struct warp *warp, uint32_t slot, uint32_t mask)
{
    if (slot == NONE)
        return;
    struct reg *reg = &warp->regs[slot];
    /* An execution has no unknown values: what a bad read gives is whatever was there. */
    reg->unknown |= warp->cluster->state->executing ? 0 : mask;
    reg->suspect &= ~mask;
    reg->flight = 0;
    reg->rooted &= mask != warp->live;
}

VECTOR_CLONES void reg_settle(struct reg *reg)
{
    uint64_t differences = 0;
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        differences |= reg->value.at[lane] ^ reg->value.at[0];
    reg->uniform = !differences && !reg->rooted && !reg->unknown;
}

VECTOR_CLONES uint32_t reg_truth(const struct reg *reg)
{
    if (reg->uniform)
        return reg->value.at[0] & 1 ? ALL_LANES : 0;
    uint64_t truth = 0;
    for (uint64_t lane = 0; lane < WARP_LANES; lane++)
        truth |= (reg->value.at[lane] & 1) << lane;
    return (uint32_t)truth;
}

void reg_expose(struct warp *warp, const struct reg *reg, uint32_t mask)
{
    FOR_LANES (lane, !reg->rooted ? 0 : reg->uniform ? 1 : mask) {
        provenance_expose(warp->cluster, reg->provenance[lane]);
        provenance_test(warp->cluster, reg->provenance[lane]);
    }
}

bool step_has_results(const struct step *step)
{
    for (unsigned i = 0; i < step->result_count; i++)
        if (step->results[i] != NONE)
            return true;
    return false;
}

void results_begin(struct warp *warp, const struct step *step, struct reg *out[])
{
    for (unsigned i = 0; i < step->result_count; i++) {
        out[i] = reg_scratch(warp, i);
        out[i]->unknown = warp->cluster->state->executing ? 0 : ALL_LANES;
    }
}

void results_commit(struct warp *warp, const struct step *step, struct reg *const out[], uint32_t mask)
{
    for (unsigned i = 0; i < step->result_count; i++)
        reg_write(warp, step->results[i], out[i], mask);
}
