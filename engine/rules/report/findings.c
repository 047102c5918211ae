/* Builds drafts, once for each subject and detail. */
#include "engine/rules/report/rule.h"

#include <stdarg.h>
#include <stdio.h>

enum { MAX_TEXT_BYTES = 1024, MAX_FRAMES = 24, CALLERS_TOLD_APART = 12 };

struct draft *draft_begin_in(const struct world *world, struct notebook *notebook, uint64_t unit, enum rule_id rule,
                             uint64_t subject, uint64_t detail, uint64_t count)
{
    const struct rule_row *row = &rule_rows[rule];
    uint64_t key = hash_mix(hash_mix(hash_mix(0, rule), subject), detail);
    struct draft *draft = table_get(&notebook->by_key, key);
    if (draft)
        draft->finding.count += count;
    if (draft || notebook->disabled_rules >> rule & 1)
        return NULL;
    draft = ARENA_NEW(notebook->arena, struct draft, 1);
    *draft = (struct draft){.finding = {.rule = rule,
                                        .severity = row->severity,
                                        .fault = row->refusal == AS_RAISED ? FAULT_NONE : (enum gpu_fault)row->refusal,
                                        .count = count},
                            .subject = subject,
                            .arena = notebook->arena,
                            .world = world,
                            .unit = unit,
                            .sequence = notebook->by_key.count,
                            .older = notebook->newest};
    table_put(&notebook->by_key, notebook->arena, key, draft);
    return notebook->newest = draft;
}

struct draft *draft_begin(struct unit_record *unit, enum rule_id rule, uint64_t subject, uint64_t detail,
                          uint64_t count)
{
    struct draft *draft = draft_begin_in(unit->world, unit->group->notebook, unit->id, rule, subject, detail,
                                         unit->group->is_rescan ? 0 : count);
    if (draft)
        draft->finding.count = count;
    return draft;
}

struct draft *draft_uncut(struct unit_record *unit, enum rule_id rule, uint64_t subject, uint64_t detail,
                          uint64_t count)
{
    return laps_object(unit->running) ? NULL : draft_begin(unit, rule, subject, detail, count);
}

struct draft *draft_event(struct unit_record *unit, const struct event *event, enum rule_id rule, uint64_t subject,
                          const char *label)
{
    uint64_t detail = (uint64_t)event->step->site << 24 | event->memory.problem << 16 | event->kind << 8 | event->fault;
    /* A function that is called from two places may be misused by each. */
    uint32_t callers[CALLERS_TOLD_APART];
    for (unsigned i = unit_callers(unit->running, event_stamp(unit, event).thread, callers, COUNT_OF(callers)); i--;)
        detail = hash_mix(detail, callers[i]);
    /* Cut laps leave every address as it is. */
    struct draft *draft = (event->memory.access ? draft_begin : draft_uncut)(unit, rule, subject, detail,
                                                                             __builtin_popcount(event->lanes));
    if (!draft)
        return NULL;
    if (rule_rows[rule].refusal == AS_RAISED)
        draft->finding.fault = event->fault;
    unit->group->notebook->has_fault |= draft->finding.fault || rule == RULE_GLOBAL_OUT_OF_BOUNDS;
    draft_site_now(draft, &unit->warps[event->warp], event->step->site, first_lane(event->lanes), label);
    return draft;
}

static const char *formatted(struct draft *draft, const char *format, va_list arguments)
{
    char text[MAX_TEXT_BYTES];
    vsnprintf(text, sizeof text, format, arguments);
    return arena_format(draft->arena, "%s", text);
}

void draft_message(struct draft *draft, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    draft->finding.message = formatted(draft, format, arguments);
    va_end(arguments);
}

void draft_note(struct draft *draft, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *note = formatted(draft, format, arguments);
    va_end(arguments);
    *LIST_PUSH(draft->arena, draft->notes) = note;
}

void draft_help(struct draft *draft, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    draft->finding.help = formatted(draft, format, arguments);
    va_end(arguments);
}

/* Appends an instruction's frames, less the library's own until the first of the user's. */
static void add_frames(struct site *site, struct frame *frames, const struct insn *insn)
{
    const struct ptx_location *frame = site->frame_count && insn->ptx ? insn->ptx->location : source_user_frame(insn);
    for (; frame && site->frame_count < MAX_FRAMES; frame = frame->inlined_at)
        if (frame->line && frame->file)
            frames[site->frame_count++] = (struct frame){frame->file, frame->line, frame->column};
}

/* The call that leads to an instruction's function, if there is only one. */
static const struct insn *only_caller(const struct code *code, const struct insn *insn)
{
    const struct insn *found = NULL;
    uint32_t function = code->blocks.at[insn->block].function;
    for (const struct insn *call = code->insns.at; function && call < code->insns.at + code->insns.count; call++) {
        if (call->op != OP_CALL || call->number != function || call->block == NONE)
            continue;
        if (found)
            return NULL;
        found = call;
    }
    return code->functions.at[function].address_taken ? NULL : found;
}

static void add_site(struct draft *draft, uint64_t unit, struct stamp stamp, const char *label,
                     const struct warp_record *warp)
{
    const struct world *world = draft->world;
    const struct insn *insn = insn_of(world, stamp.site);
    struct frame frames[MAX_FRAMES];
    struct site site = {
        .label = label, .ptx = insn_text(insn, draft->arena), .ptx_line = insn->ptx ? insn->ptx->line : 0};
    uint32_t padded = world->block_warps * WARP_LANES;
    add_frames(&site, frames, insn);
    uint32_t callers[MAX_FRAMES];
    for (unsigned i = 0, count = warp ? unit_callers(warp->unit->running, stamp.thread, callers, MAX_FRAMES) : 0;
         i < count; i++)
        add_frames(&site, frames, insn_of(world, callers[i]));
    const struct insn *call = insn;
    for (unsigned depth = 0; !warp && depth < MAX_FRAMES && (call = only_caller(world->code, call)); depth++)
        add_frames(&site, frames, call);
    /* A kernel that is all library code is blamed at the library's lines. */
    for (const struct ptx_location *frame = site.frame_count || !insn->ptx ? NULL : insn->ptx->location;
         frame && frame->file && site.frame_count < MAX_FRAMES; frame = frame->inlined_at)
        frames[site.frame_count++] = (struct frame){frame->file, frame->line, frame->column};
    site.frames = arena_copy(draft->arena, frames, site.frame_count * sizeof *frames);
    world_block_index(world, unit, stamp.thread / padded, site.block);
    world_thread_index(world, stamp.thread % padded, site.thread);
    *LIST_PUSH(draft->arena, draft->sites) = site;
}

void draft_site_in(struct draft *draft, uint64_t unit, struct stamp stamp, const char *label)
{
    add_site(draft, unit, stamp, label, NULL);
}

void draft_site(struct draft *draft, struct stamp stamp, const char *label)
{
    add_site(draft, draft->unit, stamp, label, NULL);
}

void draft_site_now(struct draft *draft, const struct warp_record *warp, uint32_t site, unsigned lane,
                    const char *label)
{
    add_site(draft, warp->unit->id, stamp_now(warp, site, lane), label, warp);
}

void draft_picture(struct draft *draft, const struct shared_variable *variable, int64_t address, uint32_t size_bytes,
                   uint32_t align)
{
    struct memory_picture picture = {variable ? variable->name : NULL, address, size_bytes, align};
    draft->finding.memory = arena_copy(draft->arena, &picture, sizeof picture);
}
