/* global-race. Within a cluster its shadow finds it. Between blocks, a taint pass of both shows that an overlap
 * matters. */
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

static bool is_update(const struct insn *insn)
{
    return insn->op == OP_ATOMIC || (op_is_copy(insn->op) && insn->memory.reduces);
}

static bool has_atomic(const struct launch_state *state, const struct witness *witness)
{
    return is_update(insn_of(state, witness->writer->stamp.site)) ||
           is_update(insn_of(state, witness->other->stamp.site));
}

static enum race_outcome outcome_of(const struct block_race *race, const struct witness *witness)
{
    const struct launch_state *state = race->state;
    const struct sighting *writer = witness->writer, *other = witness->other;
    if (touch_writes(other->stretch.touch))
        return has_atomic(state, witness) ? RACE_PROVED : compare_writes(witness);
    /* As when a compaction in place finds nothing to remove, and stores each element where it was. */
    if (watch_stays_unchanged(race->watches, witness->address, witness->end))
        return RACE_HARMLESS;
    /* An atomic of block scope is none to another block, so nothing peeks ahead of it. */
    const bool may_peek =
        writer->stretch.touch == TOUCH_STRONG_WRITE && code_peeks(state->code, other->stamp.site, writer->stamp.site);
    if (other->used || (other->peeked && !may_peek))
        return RACE_PROVED;
    return other->suspect && other->suspect->maybe_used && !other->suspect->used ? RACE_IN_DOUBT : RACE_HARMLESS;
}

#define SOURCE_HELP                                                                                              \
    "a copy may read its source at any time from its issue to its wait: synchronise with the writer before the " \
    "issue, or after the wait"

static void advise(struct pending_finding *finding, const struct block_race *race, const struct witness *witness)
{
    const bool atomic = has_atomic(race->state, witness);
    const struct segment *written = &race->overlap->writer.segment;
    if (written->path == PATH_ASYNC && written->done_time > written->time)
        finding_help(finding, "wait for the bulk store with `cp.async.bulk.wait_group 0` before the signal: with "
                              "`.read` it waits only until the source has been read");
    else if (op_is_copy(insn_of(race->state, witness->other->stamp.site)->op) &&
             race->overlap->writer.segment.horizon && !touch_writes(race->overlap->other.touch) &&
             race->overlap->other.segment.done_time != race->overlap->other.segment.time)
        finding_help(finding, SOURCE_HELP);
    else if (insn_of(race->state, witness->other->stamp.site)->memory.strength == VOLATILE)
        finding_help(
            finding,
            "`volatile` orders nothing and makes no update atomic: use an atomic, or a flag with release and acquire");
    else if (race->overlap->other.segment.horizon || race->overlap->writer.segment.horizon)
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

#define COHERENCE_HELP \
    "drop `__ldg`, or `const __restrict__`, for memory that the launch writes: that path may keep old bytes"

static void explain_lack(struct pending_finding *finding, enum lack lack)
{
    const uint32_t *a = finding->sites.at[0].block, *b = finding->sites.at[1].block;
    static const char *const ways[] = {[LACKS_COHERENCE] = "by a non-coherent load",
                                       [LACKS_PROXY_FENCE] =
                                           "by a bulk copy, with no `fence.proxy.async` for global memory",
                                       [LACKS_ACQUIRE] = "after seeing its signal, with no acquire"};
    finding_message(finding, "block (%u,%u,%u) reads global bytes that block (%u,%u,%u) has written, %s", a[0], a[1],
                    a[2], b[0], b[1], b[2], ways[lack]);
    finding_help(finding, lack == LACKS_COHERENCE ? COHERENCE_HELP
                          : lack == LACKS_PROXY_FENCE
                              ? "execute `fence.proxy.async.global` between the write and the copy"
                              : "call `__threadfence()` after the signal has been seen, or load it with acquire order: "
                                "the read may get old bytes from the SM's cache");
    if (lack == LACKS_ACQUIRE)
        finding->data.severity = SEVERITY_WARNING;
}

static void report(const struct block_race *race, const struct witness *witness)
{
    const struct overlap *overlap = race->overlap;
    const struct region *region = witness->writer->region;
    bool reads = !touch_writes(overlap->other.touch);
    struct pending_finding *finding = finding_begin_in(
        race->state, race->findings, overlap->other.cluster,
        overlap->lack == LACKS_PROXY_FENCE ? RULE_MISSING_PROXY_FENCE : RULE_GLOBAL_RACE, (uintptr_t)region,
        (uint64_t)witness->other->stamp.site << 34 | (uint64_t)witness->writer->stamp.site << 2 | overlap->lack, 1);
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
    if (overlap->lack == LACKS_ORDER)
        advise(finding, race, witness);
    else
        explain_lack(finding, overlap->lack);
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
            if (overlap->lack == LACKS_COHERENCE &&
                !insn_of(race->state, witness.other->stamp.site)->memory.noncoherent)
                continue;
            enum race_outcome outcome = outcome_of(race, &witness);
            if (outcome == RACE_PROVED)
                report(race, &witness);
            in_doubt |= outcome == RACE_IN_DOUBT;
            seen = true;
        }
    }
    return (seen && !in_doubt) || overlap->lack == LACKS_ACQUIRE;
}

static void on_misuse(struct cluster_record *cluster, const struct cause *cause)
{
    struct pending_finding *finding = conflict_begin(cluster, cause, RULE_GLOBAL_RACE);
    if (!finding)
        return;
    const bool clashes = cause->kind == CAUSE_CLASH;
    const struct stamp other = clashes ? cause->earlier_write : cause->read;
    finding->weight = !clashes;
    finding_site(finding, other, clashes ? "written" : "read");
    finding_site(finding, cause->write, clashes ? "also written" : "written");
    if (cause->kind == CAUSE_UNFENCED) {
        finding_message(finding, "a non-coherent load reads global bytes that this launch has written");
        finding_help(finding, COHERENCE_HELP);
    } else if (!clashes && stamp_is_async(cause->read)) {
        finding_message(finding,
                        "an asynchronous copy reads global bytes that a thread writes, with nothing ordering them");
        finding_help(finding, SOURCE_HELP);
    } else if (cluster->warps[other.thread / WARP_LANES].cta != cluster->warps[cause->write.thread / WARP_LANES].cta) {
        finding_message(
            finding,
            clashes
                ? "two blocks of a cluster write different values to the same global bytes, with nothing ordering them"
                : "a thread reads global bytes that another block of its cluster writes, with nothing ordering them");
        finding_help(finding, "call `%s` between the two; or use atomics whose scope is the cluster or wider",
                     words_barrier(cluster, other, cause->write));
    } else {
        finding_message(
            finding,
            clashes
                ? "two threads of a block write different values to the same global bytes, with nothing ordering them"
                : "a thread reads global bytes that another of its block writes, with nothing ordering them");
        finding_help(finding, "call `%s` between the two; or give each thread its own element, or use an atomic",
                     words_barrier(cluster, other, cause->write));
    }
    if (cause->in_step) {
        finding->data.severity = SEVERITY_WARNING;
        finding_note(
            finding,
            "both threads are in one warp, whose lanes need not run in step; shuffles and votes order no memory");
    }
    conflict_finish(finding, cluster, cause);
}

const struct rule global_race = {.on_misuse = on_misuse};
