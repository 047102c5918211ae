/* copy-size: a size breaks what the copy was promised. */
#include "engine/rules/rule.h"

#include <stdlib.h>
#include <string.h>

static void explain_ragged(struct draft *draft, const struct incident *incident)
{
    const struct insn *insn = incident->step->insn;
    unsigned size_bytes = (unsigned)incident->value, unit = (unsigned)incident->limit, below = size_bytes / unit * unit;
    if (insn->op == OP_BULK_COPY) {
        draft_message(draft, "%s of %u bytes is no multiple of 16, so only %u are copied",
                      words_instruction(draft, insn), size_bytes, below);
        if (insn->memory.copy.has_barrier)
            draft_note(draft, "an mbarrier that expects all %u bytes waits for ever", size_bytes);
        draft_help(draft,
                   "copy %u bytes in bulk and the last %u with ordinary accesses, pad both buffers to %u, or promise "
                   "less alignment",
                   below, size_bytes - below, below + unit);
        return;
    }
    const char *api = !insn->probe.certain    ? "a copy in whole units"
                      : insn->probe.rounds_up ? "`cuda::memcpy_async`"
                                              : "`cg::memcpy_async`";
    if (insn->probe.rounds_up)
        draft_message(draft, "%s is promised a multiple of %u bytes and given %u, so it copies %u", api, unit,
                      size_bytes, below + unit);
    else
        draft_message(draft, "%s is promised a multiple of %u bytes and given %u, so it drops the last %u", api, unit,
                      size_bytes, size_bytes - below);
    if (!insn->probe.certain) {
        draft->finding.severity = SEVERITY_WARNING;
        draft_note(draft, "without line information this is inferred from the code's shape; build with `-lineinfo`");
    }
    draft_help(draft,
               "`aligned_size_t<%u>`, like a pointer to a type of that alignment, is a promise about the size too: "
               "pass a plain size with byte pointers, or pad to %u",
               unit, below + unit);
}

static void on_incident(const struct incident *incident)
{
    if (incident->kind != INCIDENT_RAGGED_SIZE && incident->kind != INCIDENT_SOURCE_TOO_LONG)
        return;
    struct step blamed = *incident->step;
    struct incident moved = *incident;
    blamed.site = blamed.insn->probe.site;
    moved.step = &blamed;
    const struct ptx_location *frame = source_user_frame(insn_of(incident->warp->unit->world, blamed.site));
    struct draft *draft = draft_incident(&moved, RULE_COPY_SIZE, frame ? frame->line : 0, "copied");
    if (!draft)
        return;
    if (incident->kind == INCIDENT_RAGGED_SIZE) {
        explain_ragged(draft, incident);
        return;
    }
    draft_message(draft, "a cp.async of %u bytes is given a src-size of %d", (unsigned)incident->limit,
                  (int)incident->value);
    draft_help(draft, "clamp src-size to between 0 and %u", (unsigned)incident->limit);
}

/* A constant size is folded away, so a lost tail shows only as bytes that were staged and never copied out. */
struct staged_copy {
    struct stamp read;
    const struct cta *cta;
    uint32_t end, unit;
};

struct staged_copies {
    LIST(struct staged_copy) list;
};

static void on_access(const struct access *access)
{
    const struct insn *insn = access->step->insn;
    struct unit *unit = access->warp->unit;
    if (!insn->promised_bytes || access->role != ROLE_READ || unit->trace)
        return;
    struct staged_copies *copies = rule_state(unit, RULE_COPY_SIZE, sizeof *copies);
    size_t i = 0;
    while (i < copies->list.count &&
           source_user_frame(insn_of(unit->world, copies->list.at[i].read.site))->line != source_user_frame(insn)->line)
        i++;
    if (i == copies->list.count)
        *LIST_PUSH(&unit->arena, copies->list) = (struct staged_copy){.read.site = access->step->site};
    FOR_LANES (lane, access->mask)
        if (access->address.at[lane] + access->size_bytes > copies->list.at[i].end)
            copies->list.at[i] =
                (struct staged_copy){stamp_now(access->warp, access->step, lane), access->cta,
                                     (uint32_t)access->address.at[lane] + access->size_bytes, insn->promised_bytes};
}

static void on_finish(struct unit *unit)
{
    const struct staged_copies *copies = unit->rule_state[RULE_COPY_SIZE];
    for (size_t i = 0; copies && i < copies->list.count; i++) {
        const struct staged_copy *copy = &copies->list.at[i];
        const struct shared_variable *variable = world_variable_at(unit->world, copy->end - 1);
        uint32_t left = 0;
        while (left < copy->unit && variable && world_variable_at(unit->world, copy->end + left) == variable &&
               shadow_last_write(&copy->cta->shadow, copy->end + left).time &&
               !shadow_was_read(&copy->cta->shadow, copy->end + left))
            left++;
        struct draft *draft = left && left < copy->unit
                                  ? draft_begin(unit, RULE_COPY_SIZE,
                                                source_user_frame(insn_of(unit->world, copy->read.site))->line, 0, 1)
                                  : NULL;
        if (!draft)
            continue;
        draft_site(draft, copy->read, "copied");
        draft_site(draft, shadow_last_write(&copy->cta->shadow, copy->end), "staged");
        draft_message(
            draft, "`cg::memcpy_async` copies whole units of %u bytes, and drops the last %u that were staged in `%s`",
            copy->unit, left, variable->name);
        draft_help(
            draft,
            "`aligned_size_t<%u>` is a promise about the size too: pass a plain size, or pad it to a multiple of %u",
            copy->unit, copy->unit);
    }
}

const struct observer copy_size = {.on_incident = on_incident, .on_access = on_access, .on_finish = on_finish};
