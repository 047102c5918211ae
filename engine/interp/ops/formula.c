/*
 * Runs formulas (engine/ir/formulas.c). The warps of a block mostly work out the same values, and each turn of a ring
 * does so again. So a cluster remembers results by their operands. All else that a part does is to note how an address
 * was used, which need not be noted twice.
 */
#include "engine/interp/state.h"

#include <string.h>

enum { REMEMBERED_RESULTS = 512, STEPS_BEFORE_REMEMBERING = 1000 };

struct formula_key {
    const struct step *step;
    uint64_t values[MAX_FORMULA_INPUTS], provenances;
};

struct remembered_result {
    struct formula_key key;
    uint64_t value;
    provenance_id provenance;
};

/* Its place among the remembered results; or NULL unless the lanes have the same known operands. */
static struct remembered_result *place_of(struct warp *warp, const struct step *step, uint32_t mask,
                                          struct formula_key *key)
{
    struct cluster *cluster = warp->cluster;
    const unsigned lane = first_lane(mask);
    uint64_t hash = hash_mix(1, step->site);
    *key = (struct formula_key){.step = step};
    for (unsigned i = 0; i < step->source_count; i++) {
        const struct reg *reg = &warp->regs[step->sources[i]];
        if ((reg->unknown | reg->suspect) & mask || !(reg->uniform || mask == 1U << lane))
            return NULL;
        key->values[i] = reg->value.at[lane];
        key->provenances = key->provenances << 16 | provenance_of(reg, lane);
        hash = hash_mix(hash, key->values[i]);
    }
    if (!cluster->results && cluster->steps_run > STEPS_BEFORE_REMEMBERING)
        cluster->results = ARENA_NEW(&cluster->arena, struct remembered_result, REMEMBERED_RESULTS);
    return cluster->results ? &cluster->results[hash % REMEMBERED_RESULTS] : NULL;
}

static void recall(struct warp *warp, const struct step *step, uint32_t mask, const struct remembered_result *result)
{
    struct reg *out = mask == warp->live ? &warp->regs[step->results[0]] : warp->cluster->worker->scratch;
    out->unknown = out->suspect = out->flight = 0;
    reg_fill(out, result->value, result->provenance);
    if (mask != warp->live)
        reg_write(warp, step->results[0], out, mask);
}

void exec_formula(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct cluster *cluster = warp->cluster;
    const bool shows_parts = cluster->shows_parts;
    struct formula_key key;
    struct remembered_result *result = shows_parts ? NULL : place_of(warp, step, mask, &key);
    cluster->steps_run += step->further_parts;
    cluster->shows_parts = false;
    if (result && memcmp(&result->key, &key, sizeof key) == 0) {
        recall(warp, step, mask, result);
        return;
    }
    for (unsigned part = 0; part <= step->further_parts; part++)
        (shows_parts ? warp_run_step : exec_alu)(warp, formula_part(step, part), mask);
    const struct reg *out = &warp->regs[step->results[0]];
    if (result && !(out->unknown & mask))
        *result =
            (struct remembered_result){key, out->value.at[first_lane(mask)], provenance_of(out, first_lane(mask))};
}
