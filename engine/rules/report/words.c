/* Phrases that many findings use. */
#include "engine/rules/report/rule.h"

#include <string.h>

#include "base/demangle.h"

const char *words_line(struct pending_finding *finding, uint32_t site)
{
    const struct insn *insn = insn_of(finding->state, site);
    const struct ptx_location *frame = source_user_frame(insn);
    if (frame)
        return arena_format(finding->arena, "line %u", frame->line);
    return arena_format(finding->arena, "PTX line %u", insn->ptx ? insn->ptx->line : 0);
}

const char *words_variable(struct pending_finding *finding, const struct shared_variable *variable)
{
    return variable ? arena_format(finding->arena, "`%s`", variable->name) : "shared memory";
}

const char *words_shared_place(struct pending_finding *finding, uint32_t address)
{
    const struct shared_variable *variable = launch_variable_at(finding->state, address);
    return arena_format(finding->arena, "offset %u of %s", address - (variable ? variable->offset : 0),
                        words_variable(finding, variable));
}

const char *words_provenance(struct pending_finding *finding, const struct provenance *provenance)
{
    const struct ptx_body *body = finding->state->code->functions.at[0].body;
    if (provenance->variable)
        return words_variable(finding, provenance->variable);
    if (provenance->is_loaded)
        return "a pointer loaded from memory";
    if (provenance->symbol)
        return arena_format(finding->arena, "`%s`", demangle(finding->arena, provenance->symbol->name));
    for (uint32_t i = 0; provenance->region && i < body->param_count; i++) {
        const struct ptx_variable *param = body->params[i].variable;
        uint32_t within = param ? provenance->argument_offset - param->param_offset : NONE;
        if (param && within < param->size_bytes)
            return param->size_bytes == sizeof(uint64_t)
                       ? arena_format(finding->arena, "pointer argument %u", i + 1)
                       : arena_format(finding->arena, "the pointer at byte %u of argument %u", within, i + 1);
    }
    return "a computed pointer";
}

const char *words_thread(struct pending_finding *finding, uint32_t thread)
{
    uint32_t index[3];
    launch_thread_index(finding->state, thread % (finding->state->block_warps * WARP_LANES), index);
    return arena_format(finding->arena, "thread (%u,%u,%u)", index[0], index[1], index[2]);
}

const char *words_instruction(struct pending_finding *finding, const struct insn *insn)
{
    const char *name = source_api_name(insn);
    bool vowel = strchr("aeiou", name[0]) || strncmp(name, "ld", 2) == 0 || strncmp(name, "mb", 2) == 0 ||
                 strncmp(name, "stm", 3) == 0;
    return arena_format(finding->arena, "%s %s", vowel ? "an" : "a", name);
}

const struct provenance *event_provenance(const struct cluster_record *cluster, const struct event *event)
{
    return launch_provenance(cluster->state, provenance_of(event->memory.access->base, first_lane(event->lanes)));
}

uint64_t event_address(const struct event *event)
{
    return event->memory.access->address.at[first_lane(event->lanes)];
}

const char *words_buffer(struct pending_finding *finding, const struct region *region)
{
    for (uint32_t i = 1; i < finding->state->provenance_count; i++)
        if (launch_provenance(finding->state, i)->region == region && !launch_provenance(finding->state, i)->is_loaded)
            return arena_format(finding->arena, "the allocation behind %s",
                                words_provenance(finding, launch_provenance(finding->state, i)));
    return "an allocation";
}

const char *words_barrier(const struct cluster_record *cluster, struct stamp a, struct stamp b)
{
    uint32_t first = a.thread / WARP_LANES, second = b.thread / WARP_LANES;
    return first == second                                           ? "__syncwarp()"
           : cluster->warps[first].cta == cluster->warps[second].cta ? "__syncthreads()"
                                                                     : "cluster.sync()";
}
