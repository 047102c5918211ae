/* global-race: two blocks overlap with nothing ordering them, and a taint pass of both shows that it matters. */
#include "engine/rules/report/rule.h"

enum race_outcome { RACE_HARMLESS, RACE_IN_DOUBT, RACE_PROVED };

/* Two accesses of an overlap that share bytes. */
struct witness {
    const struct sighting *writer, *other;
    uint64_t address, end;
};

static enum race_outcome compare_writes(const struct witness *witness)
{
    enum race_outcome outcome = RACE_HARMLESS;
    for (uint64_t address = witness->address; address < witness->end; address++) {
        uint64_t a = address - witness->writer->stretch.address, b = address - witness->other->stretch.address;
        if ((witness->writer->unknown >> a | witness->other->unknown >> b) & 1)
            outcome = RACE_IN_DOUBT;
        else if (witness->writer->value[a] != witness->other->value[b])
            return RACE_PROVED;
    }
    return outcome;
}

static bool has_atomic(const struct launch_state *state, const struct witness *witness)
{
    return insn_of(state, witness->writer->stamp.site)->op == OP_ATOMIC ||
           insn_of(state, witness->other->stamp.site)->op == OP_ATOMIC;
}

static enum race_outcome outcome_of(const struct launch_state *state, const struct witness *witness)
{
    const struct sighting *writer = witness->writer, *other = witness->other;
    if (touch_writes(other->stretch.touch))
        return has_atomic(state, witness) ? RACE_PROVED : compare_writes(witness);
    if (other->used || (other->peeked && !code_peeks(state->code, other->stamp.site, writer->stamp.site)))
        return RACE_PROVED;
    return other->suspect && other->suspect->maybe_used && !other->suspect->used ? RACE_IN_DOUBT : RACE_HARMLESS;
}

static void advise(struct pending_finding *finding, const struct block_race *race, bool atomic)
{
    if (race->overlap->other.segment.horizon || race->overlap->writer.segment.horizon)
        finding_help(finding,
                     "the blocks synchronise, but not between these accesses: fence or release at device scope "
                     "before the signal, and acquire after it; or put a `grid.sync()` between them");
    else if (atomic)
        finding_help(finding,
                     "blocks run in any order: initialise and read the result in other launches, and use atomics "
                     "of device scope");
    else if (touch_writes(race->overlap->other.touch))
        finding_help(finding, "give each block its own part of the output, or combine the results with atomics");
    else
        finding_help(finding,
                     "`__syncthreads()` orders one block only: write out of place, let one block swap both tiles "
                     "across the diagonal, or use a resident grid with `grid.sync()`");
}

static const char *words_buffer(struct pending_finding *finding, const struct region *region)
{
    for (uint32_t i = 1; i < finding->state->provenance_count; i++)
        if (launch_provenance(finding->state, i)->region == region && !launch_provenance(finding->state, i)->is_loaded)
            return arena_format(finding->arena, "the allocation behind %s",
                                words_provenance(finding, launch_provenance(finding->state, i)));
    return "an allocation";
}

static void report(const struct block_race *race, const struct witness *witness)
{
    const struct overlap *overlap = race->overlap;
    const struct region *region = witness->writer->region;
    bool reads = !touch_writes(overlap->other.touch);
    struct pending_finding *finding =
        finding_begin_in(race->state, race->findings, overlap->other.cluster, RULE_GLOBAL_RACE, (uintptr_t)region,
                         (uint64_t)witness->other->stamp.site << 32 | witness->writer->stamp.site, 1);
    if (!finding)
        return;
    finding->weight = reads;
    finding_site(finding, witness->other->stamp, reads ? "read" : "written");
    finding_site_in(finding, overlap->writer.cluster, witness->writer->stamp, "written");
    const uint32_t *a = finding->sites.at[0].block, *b = finding->sites.at[1].block;
    finding_message(finding, "block (%u,%u,%u) %s global bytes that block (%u,%u,%u) %s, with nothing ordering them",
                    a[0], a[1], a[2], reads ? "reads" : "writes", b[0], b[1], b[2], reads ? "writes" : "also writes");
    finding_note(finding, "at offset %llu of %s", (unsigned long long)(witness->address - region->allocation.base),
                 words_buffer(finding, region));
    advise(finding, race, has_atomic(race->state, witness));
}

bool global_race_judge(const struct block_race *race)
{
    const struct overlap *overlap = race->overlap;
    struct witness witness;
    bool seen = false, in_doubt = false;
    for (size_t i = 0;
         (witness.other = watch_next(race->watches, &overlap->other, overlap->address, overlap->end, &i));) {
        const struct stretch *other = &witness.other->stretch;
        for (size_t j = 0;
             (witness.writer = watch_next(race->watches, &overlap->writer, other->address, other->end, &j));) {
            const struct stretch *writer = &witness.writer->stretch;
            witness.address = writer->address > other->address ? writer->address : other->address;
            witness.end = writer->end < other->end ? writer->end : other->end;
            enum race_outcome outcome = outcome_of(race->state, &witness);
            if (outcome == RACE_PROVED)
                report(race, &witness);
            in_doubt |= outcome == RACE_IN_DOUBT;
            seen = true;
        }
    }
    return seen && !in_doubt;
}
