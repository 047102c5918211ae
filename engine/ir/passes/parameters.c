/* Finds the loads that index a kernel's parameter, such as an array in a __grid_constant__ structure. */
#include "engine/ir/code.h"

enum { MOST_VISITS = 64 };

struct base_search {
    const struct code *code;
    const struct ptx_variable *parameter;
    bool has_several, has_index, has_choice;
    uint32_t visited[MOST_VISITS], visits;
};

static void find_base(struct base_search *search, uint32_t operand)
{
    const struct code *code = search->code;
    if (!is_register(operand)) {
        const struct ptx_variable *variable = code->constants.at[operand & ~CONSTANT_FLAG].variable;
        search->has_several |= variable && search->parameter && variable != search->parameter;
        search->parameter = variable ? variable : search->parameter;
        return;
    }
    for (uint32_t i = 0; i < search->visits; i++)
        if (search->visited[i] == operand)
            return;
    if (search->visits == MOST_VISITS) {
        search->has_several = search->has_index = true;
        return;
    }
    search->visited[search->visits++] = operand;
    const struct insn *only = code_definition(code, operand);
    search->has_choice |= !only || (only->op == OP_ALU && only->variant == FLOW_SELECT && insn_address_carriers(only));
    search->has_index |= !only || !insn_address_carriers(only) ||
                         (only->op == OP_ALU && only->variant != FLOW_ADD && only->variant != FLOW_MOVE);
    for (uint32_t i = code->definition_start[operand]; i < code->definition_start[operand + 1]; i++)
        FOR_LANES (source, insn_address_carriers(&code->insns.at[code->definitions[i]]))
            find_base(search, code->insns.at[code->definitions[i]].sources[source]);
}

void parameters_find(struct code *code)
{
    for (struct insn *insn = code->insns.at; insn < code->insns.at + code->insns.count; insn++) {
        const bool names_space = insn->op == OP_WINDOW || insn->op == OP_LOAD;
        const enum ptx_space space = names_space ? insn->memory.addresses[0].space : PTX_GLOBAL;
        const bool is_generic = code->points_to_parameters && insn->op == OP_LOAD && space == PTX_GENERIC;
        code->points_to_parameters |= space == PTX_PARAM;
        if ((insn->op != OP_ARGUMENT_LOAD && !is_generic) || insn->source_count != 1 ||
            !is_register(insn->sources[0]) || insn->block == NONE || code->blocks.at[insn->block].function != 0)
            continue;
        struct base_search search = {code, .visits = 0};
        find_base(&search, insn->sources[0]);
        insn->memory.argument.is_indexed = search.has_index;
        /* A generic pointer may also be chosen from one that we cannot trace. */
        if (search.parameter && search.parameter->space == PTX_PARAM && !search.has_several &&
            !(is_generic && search.has_choice))
            insn->memory.argument.parameter = search.parameter;
    }
}
