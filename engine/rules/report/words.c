/* Phrases that many findings use. */
#include "engine/rules/report/rule.h"

#include <string.h>

#include "base/demangle.h"

const char *words_line(struct draft *draft, uint32_t site)
{
    const struct insn *insn = insn_of(draft->world, site);
    const struct ptx_location *frame = source_user_frame(insn);
    if (frame)
        return arena_format(draft->arena, "line %u", frame->line);
    return arena_format(draft->arena, "PTX line %u", insn->ptx ? insn->ptx->line : 0);
}

const char *words_variable(struct draft *draft, const struct shared_variable *variable)
{
    return variable ? arena_format(draft->arena, "`%s`", variable->name) : "shared memory";
}

const char *words_shared_place(struct draft *draft, uint32_t address)
{
    const struct shared_variable *variable = world_variable_at(draft->world, address);
    return arena_format(draft->arena, "offset %u of %s", address - (variable ? variable->offset : 0),
                        words_variable(draft, variable));
}

const char *words_origin(struct draft *draft, const struct origin *origin)
{
    const struct ptx_body *body = draft->world->code->functions.at[0].body;
    if (origin->variable)
        return words_variable(draft, origin->variable);
    if (origin->is_loaded)
        return "a pointer loaded from memory";
    if (origin->symbol)
        return arena_format(draft->arena, "`%s`", demangle(draft->arena, origin->symbol->name));
    for (uint32_t i = 0; origin->region && i < body->param_count; i++) {
        const struct ptx_variable *param = body->params[i].variable;
        uint32_t within = param ? origin->argument_offset - param->param_offset : NONE;
        if (param && within < param->size_bytes)
            return param->size_bytes == sizeof(uint64_t)
                       ? arena_format(draft->arena, "pointer argument %u", i + 1)
                       : arena_format(draft->arena, "the pointer at byte %u of argument %u", within, i + 1);
    }
    return "a computed pointer";
}

const char *words_thread(struct draft *draft, uint32_t thread)
{
    uint32_t index[3];
    world_thread_index(draft->world, thread % (draft->world->block_warps * WARP_LANES), index);
    return arena_format(draft->arena, "thread (%u,%u,%u)", index[0], index[1], index[2]);
}

const char *words_instruction(struct draft *draft, const struct insn *insn)
{
    const char *name = source_api_name(insn);
    bool vowel = strchr("aeiou", name[0]) || strncmp(name, "ld", 2) == 0 || strncmp(name, "mb", 2) == 0 ||
                 strncmp(name, "stm", 3) == 0;
    return arena_format(draft->arena, "%s %s", vowel ? "an" : "a", name);
}

const struct origin *event_origin(const struct unit_record *unit, const struct event *event)
{
    return world_origin(unit->world, origin_of(event->memory.access->base, first_lane(event->lanes)));
}

uint64_t event_address(const struct event *event)
{
    return event->memory.access->address.at[first_lane(event->lanes)];
}
