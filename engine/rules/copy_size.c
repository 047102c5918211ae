/* copy-size: a size breaks what the copy was promised. */
#include "engine/rules/report/rule.h"

#include <stdlib.h>
#include <string.h>

static void explain_ragged(struct draft *draft, const struct insn *insn, unsigned size_bytes, unsigned unit)
{
    unsigned below = size_bytes / unit * unit;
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

static struct draft *begin(struct unit_record *unit, const struct event *event, unsigned lane)
{
    struct step blamed = *event->step;
    blamed.site = blamed.insn->probe.site;
    const struct ptx_location *frame = source_user_frame(insn_of(unit->world, blamed.site));
    return draft_event(unit, &(struct event){event->kind, event->warp, 1U << lane, .step = &blamed}, RULE_COPY_SIZE,
                       frame ? frame->line : 0, "copied");
}

/* Of a bulk copy, or of the arithmetic that a library's copy makes its size with. */
static void check_size(struct unit_record *unit, const struct event *event)
{
    enum { BULK_SIZE = 4, BULK_UNIT_BYTES = 16 };
    const struct insn *insn = event->step->insn;
    const struct size_probe probe =
        insn->op == OP_BULK_COPY ? (struct size_probe){BULK_SIZE, BULK_UNIT_BYTES, .scale = 1} : insn->probe;
    const struct reg *size = unit_operand(unit->running, event->warp, event->step, probe.source);
    FOR_LANES (lane, event->lanes & ~size->unknown) {
        uint32_t size_bytes = (uint32_t)size->value.at[lane] * probe.scale + probe.bias;
        if (size_bytes % probe.unit_bytes == 0)
            continue;
        struct draft *draft = begin(unit, event, lane);
        if (draft)
            explain_ragged(draft, insn, size_bytes, probe.unit_bytes);
        return;
    }
}

static void check_source_size(struct unit_record *unit, const struct event *event)
{
    enum { SOURCE_SIZE = 2 };
    const struct memory_form *form = &event->step->insn->memory;
    const struct reg *size = unit_operand(unit->running, event->warp, event->step, SOURCE_SIZE);
    if (form->copy.ignores_source || (size->uniform && (uint32_t)size->value.at[0] <= form->element_bytes))
        return;
    FOR_LANES (lane, event->lanes & ~size->unknown) {
        struct draft *draft = (uint32_t)size->value.at[lane] > form->element_bytes ? begin(unit, event, lane) : NULL;
        if (!draft)
            continue;
        draft_message(draft, "a cp.async of %u bytes is given a src-size of %d", form->element_bytes,
                      (int)size->value.at[lane]);
        draft_help(draft, "clamp src-size to between 0 and %u", form->element_bytes);
    }
}

/* A constant size is folded away, so a lost tail shows only as bytes that were staged and never copied out. */
struct staged_copy {
    struct stamp read;
    const struct block_record *cta;
    uint32_t end, unit;
};

struct staged_copies {
    LIST(struct staged_copy) list;
};

static void note_staged(struct unit_record *unit, const struct access *access)
{
    const struct insn *insn = access->step->insn;
    if (!insn->promised_bytes || access->role != ROLE_READ)
        return;
    struct staged_copies *copies = rule_state(unit, RULE_COPY_SIZE, sizeof *copies);
    size_t i = 0;
    while (i < copies->list.count &&
           source_user_frame(insn_of(unit->world, copies->list.at[i].read.site))->line != source_user_frame(insn)->line)
        i++;
    if (i == copies->list.count)
        *LIST_PUSH(unit->arena, copies->list) = (struct staged_copy){.read.site = access->step->site};
    FOR_LANES (lane, access->mask)
        if (access->address.at[lane] + access->size_bytes > copies->list.at[i].end)
            copies->list.at[i] = (struct staged_copy){
                stamp_now(&unit->warps[access->warp_index], access->step->site, lane), &unit->ctas[access->rank],
                (uint32_t)access->address.at[lane] + access->size_bytes, insn->promised_bytes};
}

static void check_staged(struct unit_record *unit)
{
    const struct staged_copies *copies = unit->rule_state ? unit->rule_state[RULE_COPY_SIZE] : NULL;
    for (size_t i = 0; copies && i < copies->list.count; i++) {
        const struct staged_copy *copy = &copies->list.at[i];
        const struct shared_variable *variable = world_variable_at(unit->world, copy->end - 1);
        uint32_t left = 0;
        while (left < copy->unit && variable && world_variable_at(unit->world, copy->end + left) == variable &&
               shadow_last_write(&copy->cta->shared.shadow, copy->end + left).time &&
               !shadow_was_read(&copy->cta->shared.shadow, copy->end + left))
            left++;
        struct draft *draft = left && left < copy->unit
                                  ? draft_begin(unit, RULE_COPY_SIZE,
                                                source_user_frame(insn_of(unit->world, copy->read.site))->line, 0, 1)
                                  : NULL;
        if (!draft)
            continue;
        draft_site(draft, copy->read, "copied");
        draft_site(draft, shadow_last_write(&copy->cta->shared.shadow, copy->end), "staged");
        draft_message(
            draft, "`cg::memcpy_async` copies whole units of %u bytes, and drops the last %u that were staged in `%s`",
            copy->unit, left, variable->name);
        draft_help(
            draft,
            "`aligned_size_t<%u>` is a promise about the size too: pass a plain size, or pad it to a multiple of %u",
            copy->unit, copy->unit);
    }
}

static void on_event(struct unit_record *unit, const struct event *event)
{
    if (event->kind == EVENT_SHARED_ACCESS)
        note_staged(unit, event->memory.access);
    else if (event->kind == EVENT_END && event->is_complete)
        check_staged(unit);
    else if (event->kind == EVENT_INSTRUCTION && event->step->op == OP_COPY)
        check_source_size(unit, event);
    else if (event->kind == EVENT_INSTRUCTION && (event->step->op == OP_BULK_COPY || event->step->op == OP_ALU))
        check_size(unit, event);
}

const struct rule copy_size = {ON(INSTRUCTION) | ON(SHARED_ACCESS) | ON(END), .on_event = on_event};
