/* alignment-by-luck: an access needs more alignment than its static shared variable was declared with. */
#include "engine/rules/rule.h"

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

static void on_access(const struct access *access)
{
    struct unit *unit = access->warp->unit;
    unsigned lane = first_lane(access->mask);
    origin_id origin = origin_of(access->base, lane);
    const struct shared_variable *variable = world_origin(unit->world, origin)->variable;
    if (!variable || variable->align >= access->align || variable->is_dynamic || unit->address_tested[origin] ||
        unit->trace || access->address.at[lane] % access->align)
        return;
    if (!unit->world->pedantic && !can_move(&unit->world->code->layout, variable, access->align))
        return;
    struct draft *draft = draft_begin(unit, RULE_ALIGNMENT_BY_LUCK, (uintptr_t)variable, access->step->site,
                                      __builtin_popcount(access->mask));
    if (!draft)
        return;
    draft->finding.severity = SEVERITY_WARNING;
    draft->weight = access->align;
    draft->kind = source_api_name(access->step->insn);
    draft_site_now(draft, access->warp, access->step, lane,
                   arena_format(draft->arena, "accessed in %u-byte units", access->align));
    draft_picture(draft, variable, (int64_t)access->address.at[lane], access->size_bytes, access->align);
    draft_message(draft, "%s needs %u-byte alignment, which `%s` has only by where the compiler happened to put it",
                  words_instruction(draft, access->step->insn), access->align, variable->name);
    draft_note(draft, "`%s` is declared with %u-byte alignment; another shared variable before it could move it",
               variable->name, variable->align);
    draft_help(draft, "declare `%s` with `__align__(%u)`", variable->name, access->align);
}

const struct observer alignment_by_luck = {.on_access = on_access};
