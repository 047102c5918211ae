/* Chooses what a probe checks. The choice decides what is quick, and never what is checked. */
#include "engine/ir/probe/probe.h"

#include "engine/ir/slice.h"

#include <string.h>

enum { MOST_SWEEPS = 16, MOST_VISITS = 4096 };

static bool loads_global(const struct insn *insn)
{
    enum ptx_space space = insn->memory.addresses[0].space;
    return insn->op == OP_LOAD && (space == PTX_GLOBAL || space == PTX_GENERIC);
}

static bool fails(const struct insn *insn)
{
    return insn->op == OP_TRAP || (insn->op == OP_SERVICE && insn->variant == SERVICE_ASSERT);
}

struct dependence {
    const struct code *code;
    bool *of_register, *of_block; /* on what is loaded from global memory */
};

static bool depends(const struct dependence *on_data, const struct insn *insn, unsigned sources)
{
    bool does = on_data->of_block[insn->block] || (is_register(insn->guard) && on_data->of_register[insn->guard]);
    for (unsigned i = 0; i < sources; i++)
        does |= is_register(insn->sources[i]) && on_data->of_register[insn->sources[i]];
    return does;
}

static bool spread_dependence(const struct dependence *on_data)
{
    const struct code *code = on_data->code;
    bool changed = false;
    for (uint32_t b = 0; b < code->blocks.count; b++) {
        const struct basic_block *block = &code->blocks.at[b];
        for (size_t i = 0; i < block->deciders.count && !on_data->of_block[b]; i++) {
            const struct basic_block *decider = &code->blocks.at[block->deciders.at[i]];
            changed |= on_data->of_block[b] = depends(on_data, &code->insns.at[decider->first + decider->count - 1], 1);
        }
        for (const struct insn *insn = &code->insns.at[block->first];
             insn < &code->insns.at[block->first + block->count]; insn++)
            for (unsigned r = 0; r < insn->result_count; r++)
                if (insn->results[r] != NONE && !on_data->of_register[insn->results[r]])
                    changed |= on_data->of_register[insn->results[r]] =
                        loads_global(insn) || depends(on_data, insn, insn->source_count);
    }
    return changed;
}

struct base_search {
    const struct code *code;
    struct probe_range found;
    uint32_t *marks, mark, visits; /* by register */
};

static bool add_base(struct probe_range *range, uint32_t offset)
{
    unsigned at = 0;
    while (at < range->argument_count && range->argument_offsets[at] != offset)
        at++;
    if (at == MAX_PROBE_BASES)
        return false;
    range->argument_offsets[at] = offset;
    range->argument_count += at == range->argument_count;
    return true;
}

/* Adds the arguments that a value may be the sum of, with other things. False if it may rest on any other address. */
static bool find_bases(struct base_search *search, uint32_t operand)
{
    const struct code *code = search->code;
    if (!is_register(operand))
        return !code->constants.at[operand & ~CONSTANT_FLAG].variable;
    if (search->marks[operand] == search->mark)
        return true;
    search->marks[operand] = search->mark;
    for (uint32_t i = code->definition_start[operand]; i < code->definition_start[operand + 1]; i++) {
        const struct insn *insn = &code->insns.at[code->definitions[i]];
        if (insn->op == OP_ARGUMENT_LOAD && insn->memory.element_bytes == sizeof(uint64_t)) {
            const struct constant *address =
                is_register(insn->sources[0]) ? NULL : &code->constants.at[insn->sources[0] & ~CONSTANT_FLAG];
            unsigned element = 0;
            while (insn->results[element] != operand)
                element++;
            if (!address || !address->variable ||
                !add_base(&search->found,
                          (uint32_t)(address->variable->param_offset + address->bits +
                                     (uint64_t)insn->memory.addresses[0].offset + element * sizeof(uint64_t))))
                return false;
        }
        FOR_LANES (source, insn->op == OP_WINDOW ? 1 : insn_address_carriers(insn))
            if (++search->visits > MOST_VISITS || !find_bases(search, insn->sources[source]))
                return false;
    }
    return true;
}

/* The range that a load is checked against, or MAX_PROBE_RANGES if there can be none. */
static uint8_t range_for(struct probe *probe, struct base_search *search, const struct insn *load)
{
    search->found = (struct probe_range){.size_bytes = load->memory.element_bytes * load->memory.elements};
    search->mark++;
    search->visits = 0;
    if (!find_bases(search, load->sources[0]) || !search->found.argument_count)
        return MAX_PROBE_RANGES;
    uint8_t at = 0;
    while (at < probe->range_count && memcmp(&probe->ranges[at], &search->found, sizeof search->found) != 0)
        at++;
    if (at == probe->range_count && at < MAX_PROBE_RANGES)
        probe->ranges[probe->range_count++] = search->found;
    return at;
}

/* Whether it gives a probe what it gives the kernel. */
static bool is_portable(const struct code *code, const struct insn *insn)
{
    for (unsigned i = 0; i < insn->source_count && !fails(insn); i++) {
        const struct ptx_variable *variable =
            is_register(insn->sources[i]) ? NULL : code->constants.at[insn->sources[i] & ~CONSTANT_FLAG].variable;
        if (variable && variable->space != PTX_PARAM)
            return false;
    }
    switch (insn->op) {
    case OP_SPECIAL:
        return insn->variant <= SPECIAL_NCTAID || insn->variant == SPECIAL_LANEID ||
               (insn->variant >= SPECIAL_LANEMASK_EQ && insn->variant <= SPECIAL_LANEMASK_GE);
    case OP_WINDOW:
        return insn->memory.addresses[0].space == PTX_GLOBAL;
    case OP_ALU:
    case OP_ARGUMENT_LOAD:
    case OP_EXCHANGE:
    case OP_BRANCH:
    case OP_EXIT:
        return true;
    default:
        return loads_global(insn) || fails(insn);
    }
}

static bool spares_a_fetch(const struct code *code, const struct probe *probe, struct arena *arena)
{
    const struct slice rest = slice_code(code, &(struct store_set){0}, probe->checks, arena);
    for (uint32_t site = 0; site < code->insns.count; site++)
        if (loads_global(&code->insns.at[site]) && probe->fetches[site] && !rest.with_data[site])
            return true;
    return false;
}

const struct probe *probe_build(const struct code *code, struct ptx_target target, struct arena *arena)
{
    if (code->functions.count > 1 || code->debug || code->unmodelled)
        return NULL;
    const struct dependence on_data = {code, ARENA_NEW(arena, bool, code->register_count),
                                       ARENA_NEW(arena, bool, code->blocks.count)};
    for (unsigned sweep = 0; sweep < MOST_SWEEPS && spread_dependence(&on_data);)
        sweep++;

    struct probe *probe = ARENA_NEW(arena, struct probe, 1);
    struct base_search search = {code, .marks = ARENA_NEW(arena, uint32_t, code->register_count)};
    bool *checks = ARENA_NEW(arena, bool, code->insns.count), *wanted = ARENA_NEW(arena, bool, code->insns.count);
    uint8_t *range_of = ARENA_NEW(arena, uint8_t, code->insns.count);
    for (uint32_t site = 0; site < code->insns.count; site++) {
        const struct insn *insn = &code->insns.at[site];
        checks[site] = (loads_global(insn) || fails(insn)) && depends(&on_data, insn, insn->control_count) &&
                       (fails(insn) || range_for(probe, &search, insn) < MAX_PROBE_RANGES);
        wanted[site] = checks[site] || insn->op == OP_EXIT;
    }
    const struct slice slice = slice_sites(code, wanted, arena);
    probe->runs = slice.runs;
    probe->fetches = slice.with_data;
    /* The loads that it makes itself must not fault, nor read what the launch will change. */
    for (uint32_t site = 0; site < code->insns.count; site++) {
        const struct insn *insn = &code->insns.at[site];
        if (probe->runs[site] && !is_portable(code, insn))
            return NULL;
        checks[site] |= probe->runs[site] && loads_global(insn);
        if (checks[site] && loads_global(insn) &&
            (range_of[site] = range_for(probe, &search, insn)) == MAX_PROBE_RANGES)
            return NULL;
    }
    probe->checks = checks;
    probe->range_of = range_of;
    probe->ptx = spares_a_fetch(code, probe, arena) ? probe_write(code, probe, target, arena) : NULL;
    return probe->ptx ? probe : NULL;
}
