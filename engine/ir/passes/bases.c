#include "engine/ir/passes/bases.h"

enum { MOST_VISITS = 32 };

struct search {
    struct base base;
    bool is_unsure;
    uint32_t visited[MOST_VISITS], visits;
};

const struct insn *base_frame(const struct code *code, uint32_t operand)
{
    const struct insn *insn = code_definition(code, operand);
    if (insn && insn->op == OP_WINDOW && insn->variant == WINDOW_TO_GENERIC)
        insn = code_definition(code, insn->sources[0]);
    if (insn && insn->op == OP_ALU && insn->variant == FLOW_MOVE)
        insn = code_definition(code, insn->sources[0]);
    return insn && insn->op == OP_FRAME ? insn : NULL;
}

static bool visit(struct search *search, uint32_t operand)
{
    for (uint32_t i = 0; i < search->visits; i++)
        if (search->visited[i] == operand)
            return false;
    search->is_unsure |= search->visits == MOST_VISITS;
    if (!search->is_unsure)
        search->visited[search->visits++] = operand;
    return !search->is_unsure;
}

static void trace(const struct code *code, struct search *search, uint32_t operand)
{
    struct base *base = &search->base;
    if (!is_register(operand)) {
        const struct ptx_variable *variable = code->constants.at[operand & ~CONSTANT_FLAG].variable;
        search->is_unsure |= variable && base->variable && variable != base->variable;
        base->variable = variable ? variable : base->variable;
        return;
    }
    if (!visit(search, operand))
        return;
    for (uint32_t i = code->definition_start[operand]; i < code->definition_start[operand + 1]; i++) {
        const struct insn *insn = &code->insns.at[code->definitions[i]];
        const uint32_t carriers =
            insn->op == OP_WINDOW && insn->variant == WINDOW_FROM_GENERIC ? 1 : insn_address_carriers(insn);
        uint64_t offset;
        if (carriers && insn->op == OP_ALU && insn->variant == FLOW_ADD && base_frame(code, insn->sources[0]) &&
            code_literal(code, insn->sources[1], &offset)) {
            search->is_unsure |= base->in_frame && offset != base->frame_offset;
            *base = (struct base){base->variable, true, offset};
            continue;
        }
        /* Anything but arithmetic might bring in another pointer. */
        search->is_unsure |= insn->op == OP_ALU ? insn->variant == FLOW_SELECT : !carriers;
        FOR_LANES (source, carriers)
            if (insn->op != OP_ALU || ptx_type_bits(insn->alu.op.source_types[source]) == 64)
                trace(code, search, insn->sources[source]);
    }
}

struct base base_of(const struct code *code, const struct insn *insn)
{
    struct search search = {.visits = 0};
    if ((insn->op == OP_LOAD || insn->op == OP_STORE) && insn->block != NONE)
        trace(code, &search, insn->sources[0]);
    return search.is_unsure || (search.base.in_frame && search.base.variable) ? (struct base){0} : search.base;
}
