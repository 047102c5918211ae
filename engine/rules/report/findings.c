/* Builds findings, once for each subject and detail. */
#include "engine/rules/report/rule.h"

#include <stdarg.h>
#include <stdio.h>

enum { MAX_TEXT_BYTES = 1024, MAX_FRAMES = 24, CALLERS_TOLD_APART = 12 };

struct pending_finding *finding_begin_in(const struct launch_state *state, struct findings *findings, uint64_t cluster,
                                         enum rule_id rule, uint64_t subject, uint64_t detail, uint64_t count)
{
    const struct rule_row *row = &rule_rows[rule];
    uint64_t key = hash_mix(hash_mix(hash_mix(0, rule), subject), detail);
    struct pending_finding *finding = table_get(&findings->by_key, key);
    if (finding)
        finding->data.count += count;
    if (finding || findings->disabled_rules >> rule & 1)
        return NULL;
    finding = ARENA_NEW(findings->arena, struct pending_finding, 1);
    *finding = (struct pending_finding){
        .data = {.rule = rule,
                 .severity = row->severity,
                 .fault = row->refusal == AS_RAISED ? FAULT_NONE : (enum gpu_fault)row->refusal,
                 .count = count},
        .subject = subject,
        .arena = findings->arena,
        .state = state,
        .cluster = cluster,
        .sequence = findings->by_key.count,
        .older = findings->newest};
    table_put(&findings->by_key, findings->arena, key, finding);
    return findings->newest = finding;
}

struct pending_finding *finding_begin(struct cluster_record *cluster, enum rule_id rule, uint64_t subject,
                                      uint64_t detail, uint64_t count)
{
    struct pending_finding *finding = finding_begin_in(cluster->state, cluster->group->findings, cluster->id, rule,
                                                       subject, detail, cluster->group->is_repeat ? 0 : count);
    if (finding)
        finding->data.count = count;
    return finding;
}

struct pending_finding *finding_uncut(struct cluster_record *cluster, enum rule_id rule, uint64_t subject,
                                      uint64_t detail, uint64_t count)
{
    return iterations_object(cluster->running) ? NULL : finding_begin(cluster, rule, subject, detail, count);
}

struct pending_finding *finding_event(struct cluster_record *cluster, const struct event *event, enum rule_id rule,
                                      uint64_t subject, const char *label)
{
    uint64_t detail = (uint64_t)event->step->site << 24 | event->memory.problem << 16 | event->kind << 8 | event->fault;
    /* A function that is called from two places may be misused by each. */
    uint32_t callers[CALLERS_TOLD_APART];
    for (unsigned i = cluster_callers(cluster->running, event_stamp(cluster, event).thread, callers, COUNT_OF(callers));
         i--;)
        detail = hash_mix(detail, callers[i]);
    /* Cut iterations leave every address as it is. */
    struct pending_finding *finding = (event->memory.access ? finding_begin : finding_uncut)(
        cluster, rule, subject, detail, __builtin_popcount(event->lanes));
    if (!finding)
        return NULL;
    if (rule_rows[rule].refusal == AS_RAISED)
        finding->data.fault = event->fault;
    cluster->group->findings->has_fault |= finding->data.fault || rule == RULE_GLOBAL_OUT_OF_BOUNDS;
    finding_site_now(finding, &cluster->warps[event->warp], event->step->site, first_lane(event->lanes), label);
    return finding;
}

static const char *formatted(struct pending_finding *finding, const char *format, va_list arguments)
{
    char text[MAX_TEXT_BYTES];
    vsnprintf(text, sizeof text, format, arguments);
    return arena_format(finding->arena, "%s", text);
}

void finding_message(struct pending_finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    finding->data.message = formatted(finding, format, arguments);
    va_end(arguments);
}

void finding_note(struct pending_finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *note = formatted(finding, format, arguments);
    va_end(arguments);
    *LIST_PUSH(finding->arena, finding->notes) = note;
}

void finding_help(struct pending_finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    finding->data.help = formatted(finding, format, arguments);
    va_end(arguments);
}

/* Appends an instruction's frames, less the library's own until the first of the user's. */
static void add_frames(struct site *site, struct frame *frames, const struct insn *insn)
{
    const struct ptx_location *frame = site->frame_count && insn->ptx ? insn->ptx->location : source_user_frame(insn);
    for (; frame && site->frame_count < MAX_FRAMES; frame = frame->inlined_at)
        if (frame->line && frame->file)
            frames[site->frame_count++] = (struct frame){frame->file, frame->line, frame->column, NULL};
}

/* The call that leads to an instruction's function, if there is only one. */
static const struct insn *only_caller(const struct code *code, const struct insn *insn)
{
    const struct function *function = &code->functions.at[code->blocks.at[insn->block].function];
    return function->call_count == 1 ? &code->insns.at[function->last_call] : NULL;
}

static void add_site(struct pending_finding *finding, uint64_t cluster, struct stamp stamp, const char *label,
                     const struct warp_record *warp)
{
    const struct launch_state *state = finding->state;
    const struct insn *insn = insn_of(state, stamp.site);
    struct frame frames[MAX_FRAMES];
    struct site site = {
        .label = label, .ptx = insn_text(insn, finding->arena), .ptx_line = insn->ptx ? insn->ptx->line : 0};
    uint32_t padded = state->block_warps * WARP_LANES;
    add_frames(&site, frames, insn);
    uint32_t callers[MAX_FRAMES];
    for (unsigned i = 0, count = warp ? cluster_callers(warp->cluster->running, stamp.thread, callers, MAX_FRAMES) : 0;
         i < count; i++)
        add_frames(&site, frames, insn_of(state, callers[i]));
    const struct insn *call = insn;
    for (unsigned depth = 0; !warp && depth < MAX_FRAMES && (call = only_caller(state->code, call)); depth++)
        add_frames(&site, frames, call);
    /* A kernel that is all library code is blamed at the library's lines. */
    for (const struct ptx_location *frame = site.frame_count || !insn->ptx ? NULL : insn->ptx->location;
         frame && frame->file && site.frame_count < MAX_FRAMES; frame = frame->inlined_at)
        frames[site.frame_count++] = (struct frame){frame->file, frame->line, frame->column, NULL};
    site.frames = arena_copy(finding->arena, frames, site.frame_count * sizeof *frames);
    launch_block_index(state, cluster, stamp.thread / padded, site.block);
    launch_thread_index(state, stamp.thread % padded, site.thread);
    *LIST_PUSH(finding->arena, finding->sites) = site;
}

void finding_site_in(struct pending_finding *finding, uint64_t cluster, struct stamp stamp, const char *label)
{
    add_site(finding, cluster, stamp, label, NULL);
}

void finding_site(struct pending_finding *finding, struct stamp stamp, const char *label)
{
    add_site(finding, finding->cluster, stamp, label, NULL);
}

void finding_site_now(struct pending_finding *finding, const struct warp_record *warp, uint32_t site, unsigned lane,
                      const char *label)
{
    add_site(finding, warp->cluster->id, stamp_now(warp, site, lane), label, warp);
}

void finding_picture(struct pending_finding *finding, const struct shared_variable *variable, int64_t address,
                     uint32_t size_bytes, uint32_t align)
{
    struct memory_picture picture = {variable ? variable->name : NULL, address, size_bytes, align};
    finding->data.memory = arena_copy(finding->arena, &picture, sizeof picture);
}
