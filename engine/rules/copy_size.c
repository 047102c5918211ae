/* copy-size: a size breaks what the copy was promised. */
#include "engine/rules/report/rule.h"

#include <stdlib.h>
#include <string.h>

static void explain_ragged(struct pending_finding *finding, const struct insn *insn, unsigned size_bytes,
                           unsigned piece)
{
    unsigned below = size_bytes / piece * piece;
    if (insn->op == OP_BULK_COPY) {
        finding_message(finding, "%s of %u bytes is no multiple of 16, so only %u are copied",
                        words_instruction(finding, insn), size_bytes, below);
        if (insn->memory.copy.has_barrier)
            finding_note(finding, "an mbarrier that expects all %u bytes waits for ever", size_bytes);
        finding_help(finding,
                     "copy %u bytes in bulk and the last %u with ordinary accesses, pad both buffers to %u, or promise "
                     "less alignment",
                     below, size_bytes - below, below + piece);
        return;
    }
    const char *api = !insn->probe.certain    ? "a copy in whole units"
                      : insn->probe.rounds_up ? "`cuda::memcpy_async`"
                                              : "`cg::memcpy_async`";
    if (insn->probe.rounds_up)
        finding_message(finding, "%s is promised a multiple of %u bytes and given %u, so it copies %u", api, piece,
                        size_bytes, below + piece);
    else
        finding_message(finding, "%s is promised a multiple of %u bytes and given %u, so it drops the last %u", api,
                        piece, size_bytes, size_bytes - below);
    if (!insn->probe.certain) {
        finding->data.severity = SEVERITY_WARNING;
        finding_note(finding,
                     "without line information this is inferred from the code's shape; build with `-lineinfo`");
    }
    finding_help(finding,
                 "`aligned_size_t<%u>`, like a pointer to a type of that alignment, is a promise about the size too: "
                 "pass a plain size with byte pointers, or pad to %u",
                 piece, below + piece);
}

static struct pending_finding *begin(struct cluster_record *cluster, const struct event *event, unsigned lane)
{
    struct step blamed = *event->step;
    blamed.site = blamed.insn->probe.site;
    const struct ptx_location *frame = source_user_frame(insn_of(cluster->state, blamed.site));
    return finding_event(cluster, &(struct event){event->kind, event->warp, 1U << lane, .step = &blamed},
                         RULE_COPY_SIZE, frame ? frame->line : 0, "copied");
}

/* Of a bulk copy, or of the arithmetic that a library's copy makes its size with. */
static void check_size(struct cluster_record *cluster, const struct event *event)
{
    enum { BULK_SIZE = 4, BULK_UNIT_BYTES = 16 };
    const struct insn *insn = event->step->insn;
    const struct size_probe probe =
        insn->op == OP_BULK_COPY ? (struct size_probe){BULK_SIZE, BULK_UNIT_BYTES, .scale = 1} : insn->probe;
    const struct reg *size = cluster_operand(cluster->running, event->warp, event->step, probe.source);
    FOR_LANES (lane, event->lanes & ~size->unknown) {
        uint32_t size_bytes = (uint32_t)size->value.at[lane] * probe.scale + probe.bias;
        if (size_bytes % probe.unit_bytes == 0)
            continue;
        struct pending_finding *finding = begin(cluster, event, lane);
        if (finding)
            explain_ragged(finding, insn, size_bytes, probe.unit_bytes);
        return;
    }
}

static void check_source_size(struct cluster_record *cluster, const struct event *event)
{
    enum { SOURCE_SIZE = 2 };
    const struct memory_form *form = &event->step->insn->memory;
    const struct reg *size = cluster_operand(cluster->running, event->warp, event->step, SOURCE_SIZE);
    if (form->copy.ignores_source || (size->uniform && (uint32_t)size->value.at[0] <= form->element_bytes))
        return;
    FOR_LANES (lane, event->lanes & ~size->unknown) {
        struct pending_finding *finding =
            (uint32_t)size->value.at[lane] > form->element_bytes ? begin(cluster, event, lane) : NULL;
        if (!finding)
            continue;
        finding_message(finding, "a cp.async of %u bytes is given a src-size of %d", form->element_bytes,
                        (int)size->value.at[lane]);
        finding_help(finding, "clamp src-size to between 0 and %u", form->element_bytes);
    }
}

/* A constant size is folded away, so a lost tail shows only as bytes that were staged and never copied out. */
struct staged_copy {
    struct stamp read;
    const struct block_record *cta;
    uint32_t end, piece;
};

struct staged_copies {
    LIST(struct staged_copy) list;
};

static void note_staged(struct cluster_record *cluster, const struct access *access)
{
    const struct insn *insn = access->step->insn;
    if (!insn->promised_bytes || access->role != ROLE_READ)
        return;
    struct staged_copies *copies = rule_state(cluster, RULE_COPY_SIZE, sizeof *copies);
    size_t i = 0;
    while (i < copies->list.count && source_user_frame(insn_of(cluster->state, copies->list.at[i].read.site))->line !=
                                         source_user_frame(insn)->line)
        i++;
    if (i == copies->list.count)
        *LIST_PUSH(cluster->arena, copies->list) = (struct staged_copy){.read.site = access->step->site};
    FOR_LANES (lane, access->mask)
        if (access->address.at[lane] + access->size_bytes > copies->list.at[i].end)
            copies->list.at[i] = (struct staged_copy){
                stamp_now(&cluster->warps[access->warp_index], access->step->site, lane), &cluster->ctas[access->rank],
                (uint32_t)access->address.at[lane] + access->size_bytes, insn->promised_bytes};
}

static void check_staged(struct cluster_record *cluster)
{
    const struct staged_copies *copies = cluster->rule_state ? cluster->rule_state[RULE_COPY_SIZE] : NULL;
    for (size_t i = 0; copies && i < copies->list.count; i++) {
        const struct staged_copy *copy = &copies->list.at[i];
        const struct shared_variable *variable = launch_variable_at(cluster->state, copy->end - 1);
        uint32_t left = 0;
        while (left < copy->piece && variable && launch_variable_at(cluster->state, copy->end + left) == variable &&
               shadow_last_write(&copy->cta->shared.shadow, copy->end + left).time &&
               !shadow_was_read(&copy->cta->shared.shadow, copy->end + left))
            left++;
        struct pending_finding *finding =
            left && left < copy->piece
                ? finding_begin(cluster, RULE_COPY_SIZE,
                                source_user_frame(insn_of(cluster->state, copy->read.site))->line, 0, 1)
                : NULL;
        if (!finding)
            continue;
        finding_site(finding, copy->read, "copied");
        finding_site(finding, shadow_last_write(&copy->cta->shared.shadow, copy->end), "staged");
        finding_message(
            finding,
            "`cg::memcpy_async` copies whole units of %u bytes, and drops the last %u that were staged in `%s`",
            copy->piece, left, variable->name);
        finding_help(
            finding,
            "`aligned_size_t<%u>` is a promise about the size too: pass a plain size, or pad it to a multiple of %u",
            copy->piece, copy->piece);
    }
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    if (event->kind == EVENT_SHARED_ACCESS)
        note_staged(cluster, event->memory.access);
    else if (event->kind == EVENT_END && event->is_complete)
        check_staged(cluster);
    else if (event->kind == EVENT_INSTRUCTION && event->step->op == OP_COPY)
        check_source_size(cluster, event);
    else if (event->kind == EVENT_INSTRUCTION && (event->step->op == OP_BULK_COPY || event->step->op == OP_ALU))
        check_size(cluster, event);
}

static bool heeds(const struct code *code, const struct insn *insn)
{
    (void)code;
    return insn->promised_bytes || insn->op == OP_COPY || insn->op == OP_BULK_COPY || insn->op == OP_ALU;
}

const struct rule copy_size = {ON(INSTRUCTION) | ON(SHARED_ACCESS) | ON(END), .on_event = on_event, .heeds = heeds};
