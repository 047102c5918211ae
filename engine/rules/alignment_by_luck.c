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

static void on_event(struct unit_record *unit, const struct event *event)
{
    const struct access *access = event->memory.access;
    unsigned lane = first_lane(access->mask);
    origin_id origin = origin_of(access->base, lane);
    const struct shared_variable *variable = world_origin(unit->world, origin)->variable;
    if (!variable || variable->align >= access->align || variable->is_dynamic ||
        unit_has_tested(unit->running, origin) || access->address.at[lane] % access->align)
        return;
    if (!unit->group->pedantic && !can_move(&unit->world->code->layout, variable, access->align))
        return;
    struct draft *draft = draft_begin(unit, RULE_ALIGNMENT_BY_LUCK, (uintptr_t)variable, access->step->site,
                                      __builtin_popcount(access->mask));
    if (!draft)
        return;

    draft->weight = access->align;
    draft->kind = source_api_name(access->step->insn);
    draft_site_now(draft, &unit->warps[event->warp], access->step->site, lane,
                   arena_format(draft->arena, "accessed in %u-byte units", access->align));
    draft_picture(draft, variable, (int64_t)access->address.at[lane], access->size_bytes, access->align);
    draft_message(draft, "%s needs %u-byte alignment, which `%s` has only by where the compiler happened to put it",
                  words_instruction(draft, access->step->insn), access->align, variable->name);
    draft_note(draft, "`%s` is declared with %u-byte alignment; another shared variable before it could move it",
               variable->name, variable->align);
    draft_help(draft, "declare `%s` with `__align__(%u)`", variable->name, access->align);
}

const struct rule alignment_by_luck = {ON(SHARED_ACCESS), .on_event = on_event};
