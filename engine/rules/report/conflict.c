/* What the rules about two accesses have in common. */
#include "engine/rules/report/rule.h"

#include <string.h>

enum { MOMENTS_BEFORE = 5, MOMENTS_AFTER = 3, MAX_MOMENTS = 14 };

static size_t executions_before(const struct warp_record *warp, uint32_t site, size_t end)
{
    size_t count = 0;
    for (size_t i = 0; i < end; i++)
        count += warp->history.at[i].site == site;
    return count;
}

/* Warps that run the same code say by their own order which fill a read was meant to see, whoever ran first. */
static bool reader_issued_it_too(const struct cluster_record *cluster, const struct cause *cause)
{
    const struct warp_record *reader = &cluster->warps[cause->read.thread / WARP_LANES],
                             *writer = &cluster->warps[cause->write.thread / WARP_LANES];
    return executions_before(reader, cause->write.site, conflict_moment(cluster, cause->read)) >
           executions_before(writer, cause->write.site, conflict_moment(cluster, cause->write));
}

/* The rule that a misused read falls under. */
static enum rule_id conflict_rule(const struct cluster_record *cluster, const struct cause *cause)
{
    if (cause->rank == GLOBAL_RANK)
        return cause->kind == CAUSE_UNFENCED && !insn_of(cluster->state, cause->read.site)->memory.noncoherent
                   ? RULE_MISSING_PROXY_FENCE
               : cause->kind == CAUSE_UNORDERED && stamp_is_async(cause->write) && cause->write_begun
                   ? RULE_READ_BEFORE_WAIT
                   : RULE_GLOBAL_RACE;
    switch (cause->kind) {
    case CAUSE_GLOBAL_UNWRITTEN:
        return RULE_GLOBAL_UNINITIALIZED;
    case CAUSE_UNDEFINED:
        return insn_of(cluster->state, cause->read.site)->op == OP_QUERY_CANCEL ? RULE_CANCEL_MISUSE : RULE_WARP_MASK;
    case CAUSE_UNWRITTEN:
        return RULE_SHARED_UNINITIALIZED;
    case CAUSE_UNFENCED:
        return RULE_MISSING_PROXY_FENCE;
    case CAUSE_CLASH: {
        bool at_once = cause->write.site == cause->earlier_write.site &&
                       cause->write.issued == cause->earlier_write.issued &&
                       cause->write.thread != cause->earlier_write.thread;
        return (stamp_is_async(cause->write) || stamp_is_async(cause->earlier_write)) && !at_once
                   ? RULE_OVERWRITE_IN_FLIGHT
                   : RULE_SHARED_RACE;
    }
    default:
        if (stamp_is_async(cause->write))
            return cause->write_begun || !cause->had_value || reader_issued_it_too(cluster, cause)
                       ? RULE_READ_BEFORE_WAIT
                       : RULE_OVERWRITE_IN_FLIGHT;
        return stamp_is_async(cause->read) && cause->had_value ? RULE_OVERWRITE_IN_FLIGHT : RULE_SHARED_RACE;
    }
}

struct pending_finding *conflict_begin_any(struct cluster_record *cluster, const struct cause *cause)
{
    const enum rule_id rule = conflict_rule(cluster, cause);
    bool one_warp = cause->read.thread / WARP_LANES == cause->write.thread / WARP_LANES;
    uint64_t detail = hash_mix(hash_mix(cause->suspect->key + one_warp, cause->read.site), cause->write.site);
    return finding_begin(cluster, rule, (uintptr_t)cause_subject(cluster, cause), detail, cause->count);
}

struct pending_finding *conflict_begin(struct cluster_record *cluster, const struct cause *cause, enum rule_id rule)
{
    return conflict_rule(cluster, cause) == rule && !cause_is_in_tensor_memory(cluster, cause)
               ? conflict_begin_any(cluster, cause)
               : NULL;
}

size_t conflict_moment(const struct cluster_record *cluster, struct stamp stamp)
{
    const struct warp_record *warp = &cluster->warps[stamp.thread / WARP_LANES];
    bool copy = insn_of(cluster->state, stamp.site)->op == OP_COPY;
    size_t i = 0;
    for (; i < warp->history.count; i++) {
        const struct moment *moment = &warp->history.at[i];
        if (moment->site == stamp.site && (copy ? moment->copies + 1 == stamp.time : moment->time == stamp.issued))
            break;
    }
    return i;
}

static void add_moments(struct pending_finding *finding, const struct warp_record *warp, size_t first_blamed,
                        size_t last_blamed)
{
    const char *actor = arena_format(finding->arena, "warp %u", (unsigned)(warp - warp->cta->warps));
    size_t shown = 0, after = 0, start = first_blamed;
    if (warp->cluster->state->cluster_blocks > 1)
        actor = arena_format(finding->arena, "%s of block %u", actor, warp->cta->shared.rank);
    if (last_blamed >= warp->history.count)
        return;
    for (size_t kinds = 0; start && kinds < MOMENTS_BEFORE; start--)
        kinds += insn_of(finding->state, warp->history.at[start - 1].site)->op !=
                 insn_of(finding->state, warp->history.at[start].site)->op;
    for (size_t i = start; i < warp->history.count && after < MOMENTS_AFTER; i++) {
        const struct insn *insn = insn_of(finding->state, warp->history.at[i].site);
        bool blamed = i == first_blamed || i == last_blamed;
        bool repeats = i > start && insn->op == insn_of(finding->state, warp->history.at[i - 1].site)->op;
        if (!blamed && (repeats || (shown >= MAX_MOMENTS && i < last_blamed)))
            continue;
        const struct ptx_location *frame = source_user_frame(insn);
        bool leaves_groups = insn->op == OP_COPY_WAIT || insn->op == OP_BULK_WAIT || insn->op == OP_WGMMA_WAIT;
        const char *text = leaves_groups
                               ? arena_format(finding->arena, "%s %u", insn->ptx->mnemonic->text, insn->number)
                               : insn->ptx->mnemonic->text;
        *LIST_PUSH(finding->arena, finding->timeline) =
            (struct timeline_event){actor, op_shown_as(insn->op), text, frame ? frame->line : 0, blamed};
        shown++;
        after += i > last_blamed;
    }
}

static void add_timeline(struct pending_finding *finding, const struct cluster_record *cluster, struct stamp a,
                         struct stamp b)
{
    const struct warp_record *first = &cluster->warps[a.thread / WARP_LANES],
                             *second = &cluster->warps[b.thread / WARP_LANES];
    size_t at_a = conflict_moment(cluster, a), at_b = conflict_moment(cluster, b);
    if (first == second) {
        add_moments(finding, first, at_a < at_b ? at_a : at_b, at_a < at_b ? at_b : at_a);
        return;
    }
    add_moments(finding, first, at_a, at_a);
    add_moments(finding, second, at_b, at_b);
}

void conflict_finish(struct pending_finding *finding, const struct cluster_record *cluster, const struct cause *cause)
{
    const bool is_left = cause->region && cause->read.site == cluster->warps->exit_site, has_write = cause->write.time;
    if (cause->kind == CAUSE_CLASH && !is_left)
        finding_site(finding, cause->read, "read");
    if (has_write && !is_left &&
        strcmp(words_line(finding, cause->use.site), words_line(finding, cause->read.site)) != 0)
        finding_note(finding, "the value read is used on %s", words_line(finding, cause->use.site));
    if (cause->region) {
        finding_note(finding, "%u bytes at offset %llu of %s", cause->size_bytes,
                     (unsigned long long)(cause->global_address - cause->region->allocation.base),
                     words_buffer(finding, cause->region));
    } else if (cause_is_in_tensor_memory(cluster, cause)) {
        const uint32_t offset = cause->address - cluster->state->tensor_start;
        finding_note(finding, "at lane %u, column %u of tensor memory", offset / TMEM_LANE_BYTES,
                     offset % TMEM_LANE_BYTES / TMEM_WORD_BYTES);
    } else if (cause->kind != CAUSE_UNDEFINED) {
        finding_note(finding, "%u bytes at %s", cause->size_bytes, words_shared_place(finding, cause->address));
        finding_picture(finding, launch_variable_at(finding->state, cause->address), cause->address, cause->size_bytes,
                        1);
    }
    add_timeline(finding, cluster, has_write ? cause->write : cause->read,
                 cause->kind == CAUSE_CLASH ? cause->earlier_write : cause->read);
}
