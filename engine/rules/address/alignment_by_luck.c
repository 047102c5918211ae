/* alignment-by-luck: an access needs more alignment than its static shared variable was declared with. */
#include "engine/rules/report/rule.h"

/*
 * Raw bytes are put off their boundary by the smallest flag that a kernel declares. A typed array is left alone unless
 * it has a neighbour of an odd size, since no order of the others can move it.
 */
static bool can_move(const struct shared_layout *layout, const struct shared_variable *variable, uint32_t align)
{
    for (const struct shared_variable *other = layout->variables; other < layout->variables + layout->count; other++)
        if (other != variable && other->size_bytes % align)
            return true;
    return variable->align == 1;
}

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    const struct access *access = event->memory.access;
    unsigned lane = first_lane(access->mask);
    provenance_id provenance = provenance_of(access->base, lane);
    const struct shared_variable *variable = launch_provenance(cluster->state, provenance)->variable;
    if (!variable || variable->align >= access->align || variable->is_dynamic ||
        cluster_has_tested(cluster->running, provenance) || access->address.at[lane] % access->align)
        return;
    if (!cluster->group->pedantic && !can_move(&cluster->state->code->layout, variable, access->align))
        return;
    struct pending_finding *finding = finding_begin(cluster, RULE_ALIGNMENT_BY_LUCK, (uintptr_t)variable,
                                                    access->step->site, __builtin_popcount(access->mask));
    if (!finding)
        return;

    finding->weight = access->align;
    finding->kind = source_api_name(access->step->insn);
    finding_site_now(finding, &cluster->warps[event->warp], access->step->site, lane,
                     arena_format(finding->arena, "accessed in %u-byte units", access->align));
    finding_picture(finding, variable, (int64_t)access->address.at[lane], access->size_bytes, access->align);
    finding_message(finding, "%s needs %u-byte alignment, which `%s` has only by where the compiler happened to put it",
                    words_instruction(finding, access->step->insn), access->align, variable->name);
    finding_note(finding, "`%s` is declared with %u-byte alignment; another shared variable before it could move it",
                 variable->name, variable->align);
    finding_help(finding, "declare `%s` with `__align__(%u)`", variable->name, access->align);
}

static bool heeds(const struct code *code, const struct insn *insn)
{
    (void)code;
    return insn->op != OP_WGMMA;
}

const struct rule alignment_by_luck = {ON(SHARED_ACCESS), .on_event = on_event, .heeds = heeds};
